#!/bin/sh
# One page: each region's revenue and best seller.
set -eu
{
  echo "Sales for $1"
  sort -t, -k1,1 -k3,3nr data/total-*.csv | awk -F, '
    !($1 in best) { best[$1] = $2; regions[++count] = $1 }
    { revenue[$1] += $3 }
    END { for (i = 1; i <= count; i++) printf "%-6s %10.2f  best seller: %s\n", regions[i], revenue[regions[i]] / 100, best[regions[i]] }'
} > data/report.txt
cat data/report.txt
