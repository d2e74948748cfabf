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
    let vocabulary = match recipe.language {
        Language::Chinese => characters(recipe)?.learn(sizes.vocabulary),
        Language::English => words(recipe)?.learn(sizes.vocabulary),
    };
    let model = Pretrained::untrained(sizes, &vocabulary, recipe.seed)?;
    match &sizes.embeddings {
        Some(path) => model.with_word_vectors(&recipe.locate_path(path)),
        None => Ok(model),
    }
}

/// Targets only: misspellings should not get tokens of their own.
fn words(recipe: &Recipe) -> Result<WordCounts> {
    let mut words = WordCounts::default();
    for corpus in super::read(recipe, &recipe.stages[0].data)? {
        corpus.targets().for_each(|target| words.add(target));
    }
    Ok(words)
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
