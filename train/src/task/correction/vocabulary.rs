//! A new Transformer, with a vocabulary learned from the recipe's data.

use anyhow::Result;
use emend_models::bpe::WordCounts;
use emend_models::{Pretrained, TransformerSizes};

use crate::Recipe;

/// Only the first stage counts, since later ones may change before a run resumes. The seed does
/// not count, so that the models of an ensemble share their vocabulary.
pub(crate) fn untrained_transformer(
    recipe: &Recipe,
    sizes: &TransformerSizes,
) -> Result<Pretrained> {
    let mut words = WordCounts::default();
    for corpus in super::read(recipe, &recipe.stages[0].data)? {
        // Targets only: misspellings should not get tokens of their own.
        corpus.targets().for_each(|target| words.add(target));
    }
    Pretrained::untrained(sizes, &words.learn(sizes.vocabulary), recipe.seed)
}
