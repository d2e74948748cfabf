//! A recipe's `[rerank]` table: the parts of a re-ranker, and what its weights are tuned on.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use emend_corpus::source::SourceSpec;
use emend_infer::RerankerFile;
use emend_models::DEFAULT_MODEL;
use emend_text::rerank::Features;
use serde::Deserialize;

use super::test_set::PAPERS_BEAM;
use super::{Kind, Recipe, TestSet};

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Rerank {
    /// The ensemble. A recipe stands for the models of all its seeds.
    pub correctors: Vec<String>,
    pub classifier: Option<String>,
    pub language_model: Option<LanguageModel>,
    pub tuning: Option<TestSet>,
    pub restarts: usize,
    beam: usize,
    plain: bool,
    threshold: Option<f64>,
    spelling: bool,
    per_word: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LanguageModel {
    /// One that is already trained.
    pub file: Option<PathBuf>,
    /// By default, 5.
    pub order: Option<usize>,
    /// It learns from the correct side of these.
    #[serde(default)]
    pub data: Vec<SourceSpec>,
}

impl Default for Rerank {
    fn default() -> Self {
        Self {
            correctors: vec![DEFAULT_MODEL.into()],
            classifier: None,
            language_model: None,
            tuning: None,
            restarts: 20,
            beam: PAPERS_BEAM,
            plain: false,
            threshold: None,
            spelling: true,
            per_word: true,
        }
    }
}

impl Rerank {
    /// The re-ranker before it has parts or is tuned.
    pub fn untuned(&self) -> RerankerFile {
        RerankerFile {
            format_version: RerankerFile::FORMAT_VERSION,
            beam: self.beam,
            plain: self.plain,
            threshold: self.threshold,
            spelling: self.spelling,
            per_word: self.per_word,
            language_model: None,
            classifier: None,
            weights: Features::CORRECTOR_ALONE,
        }
    }

    pub fn tuning(&self) -> Result<&TestSet> {
        self.tuning.as_ref().context("it needs [rerank.tuning]")
    }

    pub(super) fn check(&self, recipe: &Recipe) -> Result<()> {
        let Recipe { model, stages, parser, classifier, seeds, .. } = recipe;
        let has_model = !model.base.is_empty() || model.transformer.is_some();
        ensure!(
            !has_model && stages.is_empty() && parser.is_none() && classifier.is_none(),
            "its parts have recipes of their own, so it takes no [model], [[stage]], [parser] or [classifier]"
        );
        ensure!(seeds.is_none(), "an ensemble's seeds belong in its corrector's recipe");
        ensure!(recipe.language.is_english(), "re-ranking is for English");
        ensure!(!self.correctors.is_empty(), "correctors names no model");
        self.untuned().check()?;
        if let Some(LanguageModel { file, order, data }) = &self.language_model {
            ensure!(file.is_some() == data.is_empty(), "language_model needs one of file and data");
            ensure!(file.is_none() || order.is_none(), "a language model's file has its own order");
            let most = emend_lm::MAX_ORDER;
            let is_in_range = order.is_none_or(|order| (1..=most).contains(&order));
            ensure!(is_in_range, "language_model.order must be from 1 to {most}");
        }
        let tuning = self.tuning()?;
        ensure!(
            matches!(tuning.kind, Kind::M2 | Kind::Errant),
            "tuning's kind must be m2 or errant"
        );
        tuning.check(false, recipe.language).context("tuning")?;
        for test in &recipe.tests {
            let name = &test.name;
            ensure!(test.file_stem() != tuning.file_stem(), "test `{name}` is named like tuning");
            ensure!(
                !test.overlaps(tuning),
                "test `{name}` has the sentences that tune the weights"
            );
        }
        let has_beam = recipe.tests.iter().chain([tuning]).any(|test| test.beam.is_some());
        ensure!(!has_beam, "every set is decoded at rerank.beam, and takes no beam of its own");
        Ok(())
    }
}
