#!/bin/sh
# Rebuilds frequent.txt: how often the model-written pairs use each listed word, if twice or more.
set -eu
export LC_ALL=C
out=$(dirname "$0")

sort -u "$out/common.txt" "$out/rare.txt" "$out/regional.txt" >"$out/listed.tmp"
# Only the correct side of each `{wrong|right}` counts.
grep -hv '^#' "$out"/../../recipes/pairs/*.txt | sed -E 's/\{[^{}|]*\|([^{}]*)\}/\1/g' |
    tr -cs "A-Za-z'" '\n' | tr A-Z a-z | grep -xE '[a-z]{3,}' | sort | uniq -c |
    awk '$1 > 1 { print $2, $1 }' | join - "$out/listed.tmp" >"$out/frequent.txt"
rm "$out/listed.tmp"
