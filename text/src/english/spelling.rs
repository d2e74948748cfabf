//! The word that a misspelling was meant to be, by the word lists alone.

use super::lexicon::{self, COMMON, NAMES, REGIONAL};
use super::likeness;

/// Slips allowed in a word of this length. A short word has many neighbours, and technical terms
/// such as `stdin` and `mutex` are among them.
fn most_slips(length: usize) -> usize {
    match length {
        ..7 => 0,
        7..9 => 1,
        _ => 2,
    }
}

/// The listed word nearest to an unlisted one, in lower case, unless two are equally near.
pub(crate) fn suggest(word: &str) -> Option<&'static str> {
    let slips = most_slips(word.len());
    let is_listed = lexicon::is_vocabulary(word) || NAMES.contains(word);
    if slips == 0 || is_listed || !word.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        return None;
    }
    // People rarely get the first letter wrong.
    let initial = word.as_bytes()[0].to_ascii_lowercase();
    let mut near: Vec<_> = (COMMON.starting_with(initial).chain(REGIONAL.starting_with(initial)))
        .filter(|other| other.len().abs_diff(word.len()) <= slips)
        .map(|other| (likeness::distance(word, other), other))
        .filter(|&(distance, _)| distance <= slips)
        .map(|(distance, other)| ((distance, !likeness::sound_alike(word, other)), other))
        .collect();
    near.sort_unstable();
    near.dedup();
    match near[..] {
        [(best, _), (next, _), ..] if best == next => None,
        _ => near.first().map(|&(_, other)| other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_near_miss_is_respelt() {
        assert_eq!(suggest("Libarary"), Some("library"));
        assert_eq!(suggest("hospitallety"), Some("hospitality"));
        assert_eq!(suggest("paintex"), None, "painted or painter");
        for word in ["stdin", "library", "kubernetes", "walkinh9", ""] {
            assert_eq!(suggest(word), None, "{word}");
        }
    }
}
