//! A spell checker: an unknown word becomes the most frequent word within two edits.
//!
//! No model has flagged the word, so it may well be a technical term. The shorter it is, the more
//! its error has to look like a slip.

use super::lexicon::{self, ACRONYMS, COMMON, FREQUENT, NAMES};
use super::likeness::{distance, sound_alike};

const MOST_EDITS: usize = 2;
/// The shortest word that can be half of a compound.
const SHORTEST_PART: usize = 3;

/// What the lower-case `word` was meant to be, and that word's share of the uses of all that are as
/// near. Words one edit away win over those two away.
pub(crate) fn correct(word: &str) -> Option<(&'static str, f32)> {
    if word.len() < 3 || !word.bytes().all(|byte| byte.is_ascii_lowercase()) || is_known(word) {
        return None;
    }
    // People rarely get the first letter wrong.
    let mut near: Vec<(usize, &str, u32)> = (FREQUENT.starting_with(word.as_bytes()[0]))
        .filter_map(|line| line.split_once(' '))
        .filter(|(other, _)| other.len().abs_diff(word.len()) <= MOST_EDITS)
        .filter_map(|(other, uses)| Some((distance(word, other), other, uses.parse().ok()?)))
        .filter(|&(edits, other, _)| edits <= MOST_EDITS && is_slip(word, other, edits))
        .collect();
    // Doubling is the commonest slip of all: `realy` is `really`, although `real` is used more.
    let gap = |&(edits, other, _): &(usize, &str, u32)| (edits, single(word) != single(other));
    let least = near.iter().map(gap).min()?;
    near.retain(|other| gap(other) == least);
    let total: u32 = near.iter().map(|&(.., uses)| uses).sum();
    let (_, meant, uses) = near.into_iter().max_by_key(|&(.., uses)| uses)?;
    Some((meant, uses as f32 / total as f32))
}

fn is_known(word: &str) -> bool {
    lexicon::is_vocabulary(word)
        || lexicon::is_british(word)
        || lexicon::is_function_word(word)
        || NAMES.contains(word)
        || ACRONYMS.contains(word)
}

/// Whether someone who meant `other` would write `word`, which is that many `edits` from it.
fn is_slip(word: &str, other: &str, edits: usize) -> bool {
    let sounds_right = sound_alike(word, other);
    let swaps_letters = edits == 1 && sorted(word) == sorted(other);
    match word.len() {
        // `realy` and `freind` are slips, but `struct` is no attempt at `strict`.
        ..7 => swaps_letters || (edits == 1 && sounds_right && word.len() != other.len()),
        _ if sounds_right || swaps_letters => true,
        7..9 => edits == 1 && !is_compound(word),
        _ => !is_compound(word),
    }
}

fn sorted(word: &str) -> Vec<u8> {
    let mut letters = word.as_bytes().to_vec();
    letters.sort_unstable();
    letters
}

/// The letters of `word`, with none doubled.
fn single(word: &str) -> Vec<u8> {
    let mut letters = word.as_bytes().to_vec();
    letters.dedup();
    letters
}

/// Whether `word` is two words run together, as `backend` is.
fn is_compound(word: &str) -> bool {
    let mut halves = (SHORTEST_PART..=word.len() - SHORTEST_PART).map(|at| word.split_at(at));
    halves.any(|(first, second)| COMMON.contains(first) && COMMON.contains(second))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn slips_become_the_nearest_frequent_word() {
        for (word, meant) in [
            ("teh", "the"),
            ("freind", "friend"),
            ("realy", "really"),
            ("carefull", "careful"),
            ("goverment", "government"),
            ("tommorow", "tomorrow"),
            ("enviromant", "environment"),
        ] {
            assert_eq!(correct(word).map(|(meant, _)| meant), Some(meant), "{word}");
        }
    }

    #[test]
    fn of_equally_near_words_the_more_frequent_wins_by_its_share() {
        let (meant, share) = correct("studentz").unwrap();
        assert!(meant == "students" && share > 0.5 && share < 1.0, "{meant} {share}");
    }

    #[test]
    fn terms_names_and_regional_spellings_stay() {
        let words = "stdin mutex struct serde grep json backend frontend kubernetes london colour \
                     color dont Freind freind9 naïve zymurgy";
        for word in words.split(' ') {
            assert_eq!(correct(word), None, "{word}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_correction_is_a_listed_word_within_two_edits(
            word in "[a-zé]{0,3}|(inform|peop|beca|differ)[a-z]{0,5}",
        ) {
            if let Some((meant, share)) = correct(&word) {
                prop_assert!(lexicon::is_vocabulary(meant) && share > 0.0 && share <= 1.0);
                prop_assert!((1..=2).contains(&distance(&word, meant)));
            }
        }
    }
}
