#!/bin/sh
# Runs many seeds on every device: campaign.sh RANDOM_KERNELS_TEST FIRST_SEED COUNT PROCESSES
# Each process writes seeds-FIRST.log here. If one crashes, its last line names the seed.
set -eu
each=$((($3 + $4 - 1) / $4))
seq "$2" "$each" $(($2 + $3 - 1)) |
  SEED_COUNT=$each xargs -P "$4" -I {} sh -c '
    FIRST_SEED=$1 "$0" --gtest_filter="*.OnDevices" --gtest_brief=1 > "seeds-$1.log" 2>&1 && exit
    echo "failed: see seeds-$1.log"
    exit 1' "$1" {}
