//! The seven numbers by which a candidate is ranked.

use serde::{Deserialize, Serialize};

pub(super) const COUNT: usize = 7;
/// Stands in for the logarithm of zero, which no weight could be multiplied by.
const LOWEST_LOG: f64 = -1e6;

/// A candidate's features, or a weight for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Features {
    pub corrector: f64,
    pub language_model: f64,
    pub classifier: f64,
    pub substitutions: f64,
    pub deletions: f64,
    pub insertions: f64,
    pub length: f64,
}

/// Why a candidate has its place in a re-ranked list.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Ranking {
    pub features: Features,
    /// Their weighted sum.
    pub total: f64,
}

/// The models' natural log-probabilities of a candidate. A model that is left out gives 0.
pub struct Scores {
    /// The mean per token.
    pub corrector: f64,
    /// Of the whole sentence.
    pub language_model: f64,
    /// That it is correct.
    pub classifier: f64,
}

impl Features {
    /// The weights that keep the corrector's own order.
    pub const CORRECTOR_ALONE: Self = Self::from_array([1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]);

    /// The features of `words`, a version of `source`. Unless the corrector's and the language
    /// model's are `per_word`, an edit moves them as far in a long sentence as in a short one.
    pub fn new(source: &[&str], words: &[&str], scores: Scores, per_word: bool) -> Self {
        let [substitutions, deletions, insertions] = count_edits(source, words).map(f64::from);
        // The end of the sentence is predicted too.
        let (corrector, language_model) = match per_word {
            true => (scores.corrector, scores.language_model / (words.len() + 1) as f64),
            false => (scores.corrector * (source.len() + 1) as f64, scores.language_model),
        };
        Self {
            corrector: corrector.max(LOWEST_LOG),
            language_model: language_model.max(LOWEST_LOG),
            classifier: scores.classifier.max(LOWEST_LOG),
            substitutions,
            deletions,
            insertions,
            length: words.len() as f64,
        }
    }

    pub fn weigh(&self, weights: &Self) -> f64 {
        self.to_array().iter().zip(weights.to_array()).map(|(value, weight)| value * weight).sum()
    }

    pub fn to_array(self) -> [f64; COUNT] {
        let Self { substitutions, deletions, insertions, length, .. } = self;
        let Self { corrector, language_model, classifier, .. } = self;
        [corrector, language_model, classifier, substitutions, deletions, insertions, length]
    }

    pub(super) const fn from_array(values: [f64; COUNT]) -> Self {
        let [corrector, language_model, classifier, substitutions, deletions, insertions, length] =
            values;
        Self { corrector, language_model, classifier, substitutions, deletions, insertions, length }
    }
}

/// The substitutions, deletions and insertions of a cheapest alignment. As in Chollampatt and Ng
/// (2018), the way back from its end prefers a deletion, and then an insertion.
fn count_edits(source: &[&str], target: &[&str]) -> [u32; 3] {
    let mut row: Vec<[u32; 3]> = (0..=target.len() as u32).map(|count| [0, 0, count]).collect();
    for old in source {
        let mut diagonal = row[0];
        row[0][1] += 1;
        for (at, new) in target.iter().enumerate() {
            let (mut deleted, mut inserted, mut paired) = (row[at + 1], row[at], diagonal);
            deleted[1] += 1;
            inserted[2] += 1;
            paired[0] += u32::from(old != new);
            diagonal = row[at + 1];
            let ways = [deleted, inserted, paired].into_iter();
            row[at + 1] = ways.min_by_key(|way| way.iter().sum::<u32>()).unwrap_or(paired);
        }
    }
    row[target.len()]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn letters(text: &str) -> Vec<&str> {
        (0..text.len()).map(|at| &text[at..=at]).collect()
    }

    #[test]
    fn a_swap_is_a_deletion_and_an_insertion() {
        assert_eq!(count_edits(&letters("ab"), &letters("ba")), [0, 1, 1]);
        assert_eq!(count_edits(&letters("kitten"), &letters("sitting")), [2, 0, 1]);
    }

    #[test]
    fn log_probabilities_are_means_or_grow_with_the_sentence() {
        let features = |per_word| {
            let scores =
                Scores { corrector: -0.5, language_model: -6.0, classifier: f64::NEG_INFINITY };
            Features::new(&letters("abc"), &letters("xb"), scores, per_word).to_array()
        };
        assert_eq!(features(true), [-0.5, -2.0, LOWEST_LOG, 1.0, 1.0, 0.0, 2.0]);
        assert_eq!(features(false)[..2], [-2.0, -6.0]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_counts_add_up_to_the_edit_distance(old in "[abc]{0,8}", new in "[abc]{0,8}") {
            let [swapped, lost, gained] =
                count_edits(&letters(&old), &letters(&new)).map(|count| count as usize);
            prop_assert_eq!(swapped + lost + gained, strsim::levenshtein(&old, &new));
            prop_assert_eq!(old.len() + gained, new.len() + lost);
        }
    }
}
