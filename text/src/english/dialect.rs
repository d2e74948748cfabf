//! British and American spellings, of which the writer's is kept.

use super::lexicon::{self, REGIONAL};

/// Letters that differ between regular pairs such as `colour` and `color`.
const PATTERNS: [(&str, &str); 17] = [
    ("our", "or"),
    ("is", "iz"),
    ("ys", "yz"),
    ("re", "er"),
    ("red", "ered"),
    ("ring", "ering"),
    ("ll", "l"),
    ("enc", "ens"),
    ("ogue", "og"),
    ("ae", "e"),
    ("oe", "e"),
    ("mme", "m"),
    ("gem", "gm"),
    ("gei", "gi"),
    ("oul", "ol"),
    ("sce", "ske"),
    ("ph", "f"),
];

/// Beginnings of the words that follow no pattern.
const STEMS: [(&str, &str); 33] = [
    ("aeroplane", "airplane"),
    ("afterwards", "afterward"),
    ("aluminium", "aluminum"),
    ("amongst", "among"),
    ("artefact", "artifact"),
    ("backwards", "backward"),
    ("burnt", "burned"),
    ("cheque", "check"),
    ("cosy", "cozy"),
    ("doughnut", "donut"),
    ("draught", "draft"),
    ("dreamt", "dreamed"),
    ("enquir", "inquir"),
    ("grey", "gray"),
    ("jewellery", "jewelry"),
    ("kerb", "curb"),
    ("knelt", "kneeled"),
    ("leant", "leaned"),
    ("leapt", "leaped"),
    ("learnt", "learned"),
    ("maths", "math"),
    ("moustache", "mustache"),
    ("mum", "mom"),
    ("plough", "plow"),
    ("practis", "practic"),
    ("pyjama", "pajama"),
    ("smelt", "smelled"),
    ("spelt", "spelled"),
    ("spilt", "spilled"),
    ("spoilt", "spoiled"),
    ("towards", "toward"),
    ("tyre", "tire"),
    ("whilst", "while"),
];

/// `proposed` in the regional spelling of the `written` word, if it has left that spelling.
///
/// The model may answer `colour` with `colors`. The plural is wanted, so this gives `colours`.
pub(crate) fn respell(proposed: &str, written: &str) -> Option<String> {
    let (word, written) = (proposed.to_ascii_lowercase(), written.to_ascii_lowercase());
    let shared =
        |other: &str| other.bytes().zip(written.bytes()).take_while(|(a, b)| a == b).count();
    let mut candidates = Vec::new();
    for (from, to) in both_ways(&STEMS) {
        if let Some(ending) = word.strip_prefix(from).filter(|_| written.starts_with(to)) {
            candidates.push(format!("{to}{ending}"));
        }
    }
    if REGIONAL.contains(&written) && REGIONAL.contains(&word) {
        for (from, to) in both_ways(&PATTERNS) {
            let variants = word
                .match_indices(from)
                .map(|(at, _)| [&word[..at], to, &word[at + from.len()..]].concat());
            candidates.extend(variants.filter(|variant| REGIONAL.contains(variant)));
        }
    }
    let mut best = candidates.into_iter().find(|variant| {
        *variant == written || (shared(variant) > shared(&word) && lexicon::is_vocabulary(variant))
    })?;
    if proposed.starts_with(|c: char| c.is_ascii_uppercase()) {
        best[..1].make_ascii_uppercase();
    }
    Some(best)
}

fn both_ways<'a>(pairs: &'a [(&'a str, &'a str)]) -> impl Iterator<Item = (&'a str, &'a str)> {
    pairs.iter().flat_map(|&(british, american)| [(british, american), (american, british)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_writers_region_is_restored() {
        for (written, proposed, expected) in [
            ("colour", "colors", "colours"),
            ("organize", "Organised", "Organized"),
            ("centre", "center", "centre"),
            ("traveled", "travelled", "traveled"),
            ("grey", "gray", "grey"),
            ("toward", "towards", "toward"),
        ] {
            assert_eq!(respell(proposed, written).as_deref(), Some(expected));
        }
    }

    #[test]
    fn real_corrections_are_left_alone() {
        for (written, proposed) in
            [("four", "for"), ("filed", "filled"), ("colour", "colours"), ("untill", "until")]
        {
            assert_eq!(respell(proposed, written), None, "{written}");
        }
    }
}
