#!/bin/sh
# Runs many seeds on every device: campaign.sh RANDOM_KERNELS_TEST FIRST_SEED COUNT PROCESSES
# Each process writes seeds-FIRST.log here, and goes on after a seed that crashes it.
set -eu

run_share() {
  next=$2
  end=$(($2 + $3))
  log=seeds-$2.log
  : > "$log"
  while [ "$next" -lt "$end" ]; do
    FIRST_SEED=$next SEED_COUNT=$((end - next)) "$1" --gtest_filter='*.OnDevices' --gtest_brief=1 >> "$log" 2>&1 || true
    crashed=$(grep -E '^(trying seed|seeds) ' "$log" | sed -n '$s/^trying seed \([0-9]*\) .*/\1/p')
    [ "${crashed:--1}" -ge "$next" ] || break
    echo "seed $crashed ended the process" >> "$log"
    next=$((crashed + 1))
  done
}

each=$((($3 + $4 - 1) / $4))
for first in $(seq "$2" "$each" $(($2 + $3 - 1))); do run_share "$1" "$first" "$each" & done
wait
tried=$(cat seeds-*.log | grep '^trying seed' | cut -d ' ' -f 3 | sort -u | wc -l)
echo "$tried seeds tried"
! grep '^seed [0-9]' seeds-*.log && [ "$tried" -ge "$3" ]
