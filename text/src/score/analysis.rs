//! What lies behind a corpus score: its uncertainty, and how it varies with length and error type.

use std::collections::BTreeMap;
use std::iter::Sum;

use rand_mt::Mt64;

use super::Counts;

/// What a metric sums over sentences before it computes its score.
pub trait Tally: Copy + Sum {
    /// From 0 to 1.
    fn score(self) -> f64;
}

impl Tally for Counts {
    fn score(self) -> f64 {
        self.f()
    }
}

/// How one system's lead over another varies with the choice of test sentences.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bootstrap {
    /// The ends of the middle 95% of the samples' differences.
    pub interval: [f64; 2],
    /// The share of samples in which the first system scores higher.
    pub ahead: f64,
}

/// The paired bootstrap (Koehn, 2004). Each sample draws as many sentences as there are, with
/// replacement, and scores both systems on the same ones. `None` without sentences or samples.
pub fn paired_bootstrap<T: Tally>(
    pairs: &[[T; 2]],
    samples: usize,
    seed: u64,
) -> Option<Bootstrap> {
    pairs.first()?;
    let mut rng = Mt64::new(seed);
    let difference = |_| {
        let draw = |_| &pairs[(rng.next_u64() % pairs.len() as u64) as usize];
        let drawn: Vec<&[T; 2]> = (0..pairs.len()).map(draw).collect();
        let score = |system: usize| drawn.iter().map(|pair| pair[system]).sum::<T>().score();
        score(0) - score(1)
    };
    let mut differences: Vec<f64> = (0..samples).map(difference).collect();
    differences.sort_by(f64::total_cmp);
    let tail = samples / 40;
    Some(Bootstrap {
        interval: [*differences.get(tail)?, differences[samples - 1 - tail]],
        ahead: differences.iter().filter(|&&lead| lead > 0.0).count() as f64 / samples as f64,
    })
}

/// The sentences of one range of lengths.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Band<T> {
    pub shortest: usize,
    /// The last band has no end.
    pub longest: Option<usize>,
    pub sentences: usize,
    pub total: T,
}

/// Sums the sentences in bands of `width` lengths, leaving out the bands that have none.
pub fn by_length<T: Tally>(sentences: &[T], lengths: &[usize], width: usize) -> Vec<Band<T>> {
    const LAST: usize = 5;
    let mut bands: BTreeMap<usize, Vec<T>> = BTreeMap::new();
    for (&sentence, length) in sentences.iter().zip(lengths) {
        bands.entry(LAST.min(length.saturating_sub(1) / width)).or_default().push(sentence);
    }
    let band = |(index, members): (usize, Vec<T>)| Band {
        shortest: index * width + 1,
        longest: (index < LAST).then_some((index + 1) * width),
        sentences: members.len(),
        total: members.into_iter().sum(),
    };
    bands.into_iter().map(band).collect()
}

/// ERRANT's types without their operations: `M:DET`, `R:DET` and `U:DET` all count as `DET`.
pub fn by_category(by_type: &BTreeMap<String, Counts>) -> BTreeMap<&str, Counts> {
    let mut categories: BTreeMap<&str, Counts> = BTreeMap::new();
    for (kind, &counts) in by_type {
        let category = ["M:", "R:", "U:"].iter().find_map(|operation| kind.strip_prefix(operation));
        let total = categories.entry(category.unwrap_or(kind)).or_default();
        *total = *total + counts;
    }
    categories
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One proposed edit and one gold edit, so that F0.5 is the share of sentences that are right.
    fn sentence(right: bool) -> Counts {
        Counts { correct: right.into(), proposed: 1, gold: 1 }
    }

    #[test]
    fn the_interval_is_the_binomials_and_ignores_what_both_systems_share() {
        // The first system alone is right in a tenth of the sentences, and both are in half.
        let pairs = Vec::from_iter((0..400).map(|at| [at % 10 < 6, at % 10 < 5].map(sentence)));
        let Bootstrap { interval, ahead } = paired_bootstrap(&pairs, 2000, 1).unwrap();
        let reach = 1.96 * (0.1_f64 * 0.9 / 400.0).sqrt();
        assert!((interval[0] - (0.1 - reach)).abs() < 0.004, "{interval:?}");
        assert!((interval[1] - (0.1 + reach)).abs() < 0.004, "{interval:?}");
        assert_eq!(ahead, 1.0);
    }

    #[test]
    fn a_seed_decides_the_samples_and_a_tie_is_no_lead() {
        let pairs = Vec::from_iter((0..99).map(|at| [at % 2 == 0, at % 7 < 3].map(sentence)));
        let [one, again, other] = [1, 1, 2].map(|seed| paired_bootstrap(&pairs, 100, seed));
        assert!(one == again && one != other);
        let tie = paired_bootstrap(&[[sentence(true); 2], [sentence(false); 2]], 100, 1);
        assert_eq!(tie, Some(Bootstrap { interval: [0.0; 2], ahead: 0.0 }));
        assert_eq!(paired_bootstrap(&pairs, 0, 1), None);
    }

    #[test]
    fn bands_end_at_multiples_of_their_width() {
        let bands = by_length(&[sentence(true); 5], &[0, 10, 11, 51, 900], 10);
        let spans = bands.iter().map(|band| (band.shortest, band.longest, band.total.correct));
        assert_eq!(Vec::from_iter(spans), [(1, Some(10), 2), (11, Some(20), 1), (51, None, 2)]);
    }
}
