#!/bin/sh
# Stands in for a query on the shop's database: the same day always gives the same orders, a few of them broken.
set -eu
day=$1
mkdir -p data
awk -v seed="$(echo "$day" | tr -d -)" '
  function next_below(n) { seed = (seed * 16807) % 2147483647; return seed % n }
  BEGIN {
    split("north south west", region); split("K1 M2 T3 G4 F5", sku)
    for (order = 1; order <= 5000; order++) {
      quantity = next_below(100) ? 1 + next_below(4) : "n/a"
      print order "," region[1 + next_below(3)] "," sku[1 + next_below(5)] "," quantity
    }
  }' > data/orders.csv
rows=$(wc -l < data/orders.csv)
echo "extracted $rows orders for $day"
echo "{\"rows\": $rows}" > "$JOB_OUTPUT_PROP_FILE"
