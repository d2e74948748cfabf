//! Vocabularies from the recipe's data: a new Transformer's, or what a Chinese base's lacks.

use anyhow::Result;
use emend_models::bpe::WordCounts;
use emend_models::word_piece::CharacterCounts;
use emend_models::{Pretrained, TransformerSizes};
use emend_text::language::Language;

use crate::Recipe;

/// Only the first stage counts, since later ones may change before a run resumes. The seed does
/// not count, so that the models of an ensemble share their vocabulary.
pub(crate) fn untrained_transformer(
    recipe: &Recipe,
    sizes: &TransformerSizes,
) -> Result<Pretrained> {
    if recipe.language == Language::Chinese {
        let vocabulary = characters(recipe)?.learn(sizes.vocabulary);
        return Pretrained::untrained(sizes, &vocabulary, recipe.seed);
    }
    let mut words = WordCounts::default();
    for corpus in super::read(recipe, &recipe.stages[0].data)? {
        // Targets only: misspellings should not get tokens of their own.
        corpus.targets().for_each(|target| words.add(target));
    }
    Pretrained::untrained(sizes, &words.learn(sizes.vocabulary), recipe.seed)
}

/// The recipe's base, with the characters that it lacks if the recipe adds them.
pub(crate) fn base(recipe: &Recipe) -> Result<Pretrained> {
    let base = Pretrained::open(&recipe.model.base, recipe.model.revision.as_deref())?;
    if recipe.model.add_characters { base.with_characters(&characters(recipe)?) } else { Ok(base) }
}

/// Sources count too, since a character that the model cannot read is never corrected.
fn characters(recipe: &Recipe) -> Result<CharacterCounts> {
    let mut counts = CharacterCounts::default();
    for corpus in super::read(recipe, &recipe.stages[0].data)? {
        corpus.targets().for_each(|target| counts.add(target));
        corpus.pairs(0, 0).iter().for_each(|pair| counts.add(&pair.source));
    }
    Ok(counts)
}
