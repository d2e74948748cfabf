//! A re-ranker's language model, trained or converted once for each set of data.

use std::path::{Path, PathBuf};

use anyhow::Result;
use emend_corpus::source::{Source, SourceSpec};
use emend_lm::{Counts, LanguageModel};
use emend_text::tokenized::tokenize;

use crate::experiment::digest;
use crate::{Recipe, recipe};

const PAPERS_ORDER: usize = 5;

/// Leaves the model in `cache`, in its binary form, and returns its path.
pub(super) fn obtain(
    recipe: &Recipe,
    table: &recipe::LanguageModel,
    cache: &Path,
) -> Result<PathBuf> {
    let file = table.file.as_ref().map(|file| recipe.locate_path(file));
    let sources: Vec<SourceSpec> = table.data.iter().map(|source| recipe.locate(source)).collect();
    let order = table.order.unwrap_or(PAPERS_ORDER);

    let paths = sources.iter().flat_map(|source| source.target.iter().chain([&source.path]));
    let mut digests = digest::Inputs::default();
    let contents = paths.chain(&file).map(|path| digests.of_data(path));
    let contents = contents.collect::<Result<Vec<_>>>()?;
    let key = digest::of_text(&serde_json::to_string(&(order, &table.data, contents))?);
    let path = cache.join(format!("language-model-{key}.bin"));
    if !LanguageModel::open(&path).is_ok_and(|model| model.verify().is_ok()) {
        let model =
            file.map_or_else(|| train(&sources, order), |file| LanguageModel::open(&file))?;
        model.verify()?;
        model.write_binary(&path)?;
    }
    Ok(path)
}

/// The words are those that a candidate is read as.
fn train(sources: &[SourceSpec], order: usize) -> Result<LanguageModel> {
    let mut counts = Counts::new(order);
    for spec in sources {
        let source = Source::load(spec)?;
        let mut add = |text: &str| counts.add(&Vec::from_iter(tokenize(text).split_whitespace()));
        match spec.take {
            Some(_) => source.pairs(0, 0).iter().for_each(|pair| add(&pair.target)),
            None => source.targets().for_each(add),
        }
    }
    counts.estimate()
}
