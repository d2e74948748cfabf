//! From corpora to batches of tokens.

use anyhow::{Result, ensure};
use emend_corpus::source::{Source, SourceSpec};
use emend_models::Tokenizer;
use emend_models::bart::Config;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::Recipe;
use crate::recipe::Stage;
use crate::team::fingerprint;

/// Framed source and target tokens.
pub(crate) type Example = (Vec<u32>, Vec<u32>);
pub(crate) type Batch = Vec<Example>;

pub(crate) fn target_tokens(batches: &[Batch]) -> usize {
    batches.iter().flatten().map(|(_, target)| target.len()).sum()
}

/// A seed for one purpose, unrelated to the seeds for others.
pub(crate) fn derive_seed(seed: u64, purpose: &[u64]) -> u64 {
    purpose.iter().fold(seed, |seed, part| {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(*part);
        rand::RngCore::next_u64(&mut rng)
    })
}

pub(crate) struct Epoch {
    pub batches: Vec<Batch>,
    /// Pairs that were too long.
    pub skipped: usize,
}

/// Several corpora, mixed.
pub(crate) struct Mixture {
    sources: Vec<Source>,
    max_tokens: usize,
    batch_tokens: usize,
}

impl Mixture {
    pub fn load(recipe: &Recipe, stage: &Stage, sources: &[SourceSpec]) -> Result<Self> {
        let sources = sources
            .iter()
            .map(|source| Source::load(&recipe.locate(source)))
            .collect::<Result<_, _>>()?;
        Ok(Self { sources, max_tokens: stage.max_tokens, batch_tokens: stage.batch_tokens })
    }

    /// Stands for an epoch's text, without the cost of tokenising it.
    pub fn fingerprint(&self) -> u64 {
        let pairs = self.sources.iter().flat_map(|source| source.pairs(0, 0));
        pairs.fold(0, |so_far, pair| fingerprint((so_far, pair.source, pair.target)))
    }

    pub fn epoch(
        &self,
        seed: u64,
        epoch: u64,
        tokenizer: &Tokenizer,
        config: &Config,
    ) -> Result<Epoch> {
        let limit = self.max_tokens.min(config.max_position_embeddings);
        let (mut examples, mut skipped) = (Vec::new(), 0);
        for (index, source) in (0..).zip(&self.sources) {
            for pair in source.pairs(derive_seed(seed, &[index]), epoch) {
                let example = (
                    config.frame(&tokenizer.encode(&pair.source)?),
                    config.frame(&tokenizer.encode(&pair.target)?),
                );
                match longer_side(&example) <= limit {
                    true => examples.push(example),
                    false => skipped += 1,
                }
            }
        }
        ensure!(!examples.is_empty(), "the data has no pair of at most {limit} tokens");
        examples.shuffle(&mut ChaCha8Rng::seed_from_u64(derive_seed(seed, &[u64::MAX, epoch])));
        Ok(Epoch { batches: fill_batches(examples, self.batch_tokens), skipped })
    }
}

fn longer_side((source, target): &Example) -> usize {
    source.len().max(target.len())
}

/// Nothing is padded, so there is no need to sort by length and batches stay random.
fn fill_batches(examples: Vec<Example>, batch_tokens: usize) -> Vec<Batch> {
    let mut batches: Vec<Batch> = Vec::new();
    let mut tokens = 0;
    for example in examples {
        tokens += longer_side(&example);
        match batches.last_mut() {
            Some(batch) if tokens <= batch_tokens => batch.push(example),
            _ => {
                tokens = longer_side(&example);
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
        let examples: Vec<Example> =
            [3, 4, 2, 12, 1, 9].map(|length| (vec![0; length], vec![0; 1])).into();
        let batches = fill_batches(examples.clone(), 10);
        assert_eq!(batches.iter().map(Vec::len).collect::<Vec<_>>(), [3, 1, 2]);
        assert_eq!(batches.concat(), examples);
    }
}
