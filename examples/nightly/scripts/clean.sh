#!/bin/sh
# Sets broken orders aside, and fails if there are too many to trust the rest.
set -eu
rows=$1 max_percent=$2
awk -F, '$4 ~ /^[0-9]+$/' data/orders.csv > data/clean.csv
rejected=$((rows - $(wc -l < data/clean.csv)))
echo "rejected $rejected of $rows orders"
if [ $((rejected * 100)) -gt $((rows * max_percent)) ]; then
  echo "that is more than $max_percent%" >&2
  exit 1
fi
