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

# The alphabetic words of SCOWL's en_GB-large, with and without accents. Debian leaves out two.
british() {
    cat "$scowl"/english-*.[1-7]? "$scowl"/british-*.[1-7]? "$scowl"/british_z-*.[1-7]? \
        "$scowl"/british_variant_1-*.[1-7]? "$scowl"/special-*.[1-7]? |
        LC_ALL=C.UTF-8 grep -xE '[[:alpha:]]+'
    printf '%s\n' mys sangs
}
# Most of them are in the lists above, so only the difference is stored.
{
    british
    british | LC_ALL=C.UTF-8 iconv -f UTF-8 -t ASCII//TRANSLIT
} | sort -u >"$out/british.tmp"
grep -hv "'" "$out/common.txt" "$out/rare.txt" | sort | comm -3 - "$out/british.tmp" | tr -d '\t' \
    >"$out/british-difference.txt"
rm "$out/british.tmp"
