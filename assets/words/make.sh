#!/bin/sh
# Rebuilds the lists from SCOWL. Usage: make.sh /usr/share/dict/scowl (Debian package `scowl`).
set -eu
export LC_ALL=C # The lists are searched in byte order.
scowl=$1
out=$(dirname "$0")
regions="american british british_z variant_1 british_variant_1"

# collect SPELLINGS KINDS SIZES: the ASCII words of those SCOWL files, without possessives.
collect() {
    for spelling in $1; do for kind in $2; do for size in $3; do
        file="$scowl/$spelling-$kind.$size"
        if [ -f "$file" ]; then cat "$file"; fi
    done; done; done | grep -E "^[A-Za-z']+$" | grep -v "'s$" | tr A-Z a-z | sort -u
}

{
    collect "english $regions" words "10 20 35"
    collect english contractions "10 35 40 50"
} | sort -u >"$out/common.txt"
collect "english $regions" words "40 50" | comm -23 - "$out/common.txt" >"$out/rare.txt"
collect "english $regions" "upper proper-names" "10 35 40 50" >"$out/names.txt"
collect "english $regions" upper "10 35" >"$out/common-names.txt"
collect "$regions" words "10 20 35 40 50 55 60" >"$out/regional.txt"
