#!/bin/sh
# Revenue by product for one region.
set -eu
region=$1
awk -F, -v region="$region" '
  FNR == NR { name[$1] = $2; cents[$1] = $3; next }
  $2 == region { revenue[$3] += $4 * cents[$3] }
  END { for (sku in revenue) print region "," name[sku] "," revenue[sku] }
' products.csv data/clean.csv | sort > "data/total-$region.csv"
echo "totalled $(wc -l < "data/total-$region.csv") products for $region"
