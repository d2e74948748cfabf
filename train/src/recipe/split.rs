//! Half of a development set, so that one half can tune what the other tests.

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Half {
    First,
    Second,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Split {
    half: Half,
    #[serde(default)]
    seed: u64,
    /// The sizes of the file's consecutive parts, such as proficiency levels. Each is halved.
    strata: Option<Vec<usize>>,
}

impl Split {
    /// This half of `sentences`, in their order. The second half gets each odd one.
    pub fn of<T>(&self, sentences: Vec<T>) -> Result<Vec<T>> {
        let count = sentences.len();
        let strata = self.strata.clone().unwrap_or(vec![count]);
        let listed = strata.iter().fold(0, |sum: usize, size| sum.saturating_add(*size));
        ensure!(
            listed == count,
            "split.strata add up to {listed}, but there are {count} sentences"
        );
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        let deal = |size: usize| {
            let mut is_first = Vec::from_iter((0..size).map(|index| index < size / 2));
            is_first.shuffle(&mut rng);
            is_first
        };
        let dealt = sentences.into_iter().zip(strata.into_iter().flat_map(deal));
        let own = dealt.filter(|&(_, is_first)| is_first == (self.half == Half::First));
        let own: Vec<T> = own.map(|(sentence, _)| sentence).collect();
        ensure!(!own.is_empty(), "this half of {count} sentences is empty");
        Ok(own)
    }

    pub fn complements(&self, other: &Self) -> bool {
        self.half != other.half && (self.seed, &self.strata) == (other.seed, &other.strata)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_halves_share_out_each_stratum_as_the_seed_decides() {
        let strata = Some(vec![1037, 1290, 1069, 988]);
        let of = |half, seed, count| {
            Split { half, seed, strata: strata.clone() }.of(Vec::from_iter(0..count))
        };
        let [first, second] = [Half::First, Half::Second].map(|half| of(half, 1, 4384).unwrap());
        assert_eq!([first.len(), second.len()], [2191, 2193]);
        assert_eq!(first.partition_point(|&index| index < 1037), 518);
        assert!(second.iter().all(|index| first.binary_search(index).is_err()));
        assert_ne!(first, of(Half::First, 2, 4384).unwrap());
        assert!(of(Half::First, 1, 9).unwrap_err().to_string().contains("add up to 4384"));
    }
}
