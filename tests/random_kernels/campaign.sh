#!/bin/sh
# Runs many seeds on every device: campaign.sh RANDOM_KERNELS_TEST FIRST_SEED COUNT PROCESSES
set -eu
each=$((($3 + $4 - 1) / $4))
seq "$2" "$each" $(($2 + $3 - 1)) |
  xargs -P "$4" -I {} env FIRST_SEED={} SEED_COUNT="$each" "$1" --gtest_filter='*.OnDevices' --gtest_brief=1
