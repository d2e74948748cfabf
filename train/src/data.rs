//! From examples to an epoch's batches.

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::task::Example;

pub(crate) type Batch<E> = Vec<E>;

pub(crate) fn target_tokens(batches: &[Batch<impl Example>]) -> usize {
    batches.iter().flatten().map(Example::targets).sum()
}

/// A seed for one purpose, unrelated to the seeds for others.
pub(crate) fn derive_seed(seed: u64, purpose: &[u64]) -> u64 {
    purpose.iter().fold(seed, |seed, part| {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(*part);
        rand::RngCore::next_u64(&mut rng)
    })
}

pub(crate) struct Epoch<E> {
    pub batches: Vec<Batch<E>>,
    /// Examples that were too long.
    pub skipped: usize,
}

impl<E: Example> Epoch<E> {
    /// Shuffles the examples of at most `limit` tokens into batches.
    pub fn new(
        mut examples: Vec<E>,
        limit: usize,
        batch_tokens: usize,
        seed: u64,
        epoch: u64,
    ) -> Result<Self> {
        let all = examples.len();
        examples.retain(|example| example.length() <= limit);
        ensure!(!examples.is_empty(), "the data has no sentence of at most {limit} tokens");
        examples.shuffle(&mut ChaCha8Rng::seed_from_u64(derive_seed(seed, &[u64::MAX, epoch])));
        Ok(Self { skipped: all - examples.len(), batches: fill_batches(examples, batch_tokens) })
    }
}

/// Nothing is padded, so there is no need to sort by length and batches stay random.
fn fill_batches<E: Example>(examples: Vec<E>, batch_tokens: usize) -> Vec<Batch<E>> {
    let mut batches: Vec<Batch<E>> = Vec::new();
    let mut tokens = 0;
    for example in examples {
        tokens += example.length();
        match batches.last_mut() {
            Some(batch) if tokens <= batch_tokens => batch.push(example),
            _ => {
                tokens = example.length();
                batches.push(vec![example]);
            }
        }
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_keep_every_example_and_their_budget() {
        let examples: Vec<(Vec<u32>, Vec<u32>)> =
            [3, 4, 2, 12, 1, 9].map(|length| (vec![0; length], vec![0; 1])).into();
        let batches = fill_batches(examples.clone(), 10);
        assert_eq!(batches.iter().map(Vec::len).collect::<Vec<_>>(), [3, 1, 2]);
        assert_eq!(batches.concat(), examples);
    }
}
