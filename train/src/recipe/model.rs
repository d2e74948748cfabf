//! A recipe's `[model]` table: what training starts from, and which weights learn.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use emend_models::syntax::Settings;
use emend_models::tensor_file::Storage;
use emend_models::{DEFAULT_PARSER, Lora, TransformerSizes, Tuning};
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Model {
    /// Empty for a `transformer`, which starts from random weights.
    pub base: String,
    pub revision: Option<String>,
    pub transformer: Option<TransformerSizes>,
    /// What a corrector reads before each sentence, in place of the base's own prefix.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    pub lora: Option<Lora>,
    /// Only DepGCN learns.
    pub frozen: bool,
    pub syntax: Option<Syntax>,
    /// Gives a Chinese base a token for each character of the data that it lacks.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub add_characters: bool,
    pub save_as: Storage,
}

/// Adds a DepGCN to the model.
#[derive(Serialize, Deserialize)]
#[serde(try_from = "toml::Table")]
pub(crate) struct Syntax {
    pub parser: String,
    /// Where parsed trees are kept. It decides no weight.
    #[serde(skip)]
    pub cache: Option<PathBuf>,
    #[serde(flatten)]
    pub settings: Settings,
}

/// By hand, because serde would let a misspelt key through a flattened table.
impl TryFrom<toml::Table> for Syntax {
    type Error = toml::de::Error;

    fn try_from(mut table: toml::Table) -> Result<Self, Self::Error> {
        let mut text = |key| table.remove(key).map(toml::Value::try_into::<String>).transpose();
        let parser = text("parser")?.unwrap_or_else(|| DEFAULT_PARSER.into());
        Ok(Self { parser, cache: text("cache")?.map(PathBuf::from), settings: table.try_into()? })
    }
}

/// Without the paths, which may differ between the processes of one run.
impl std::fmt::Debug for Syntax {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.settings.fmt(formatter)
    }
}

impl Model {
    pub(super) fn check(&self, is_parser: bool) -> Result<()> {
        let is_new = self.transformer.is_some();
        ensure!(self.base.is_empty() == is_new, "[model] needs one of base and transformer");
        ensure!(
            !is_new || (self.revision.is_none() && !self.has_frozen_weights()),
            "a new transformer trains every weight: it takes no revision, lora or frozen"
        );
        ensure!(!self.frozen || self.lora.is_none(), "set frozen or lora, not both");
        ensure!(
            !is_parser || !(is_new || self.frozen || self.syntax.is_some()),
            "transformer, frozen and syntax are for correctors, not with [parser]"
        );
        ensure!(
            !self.add_characters || !(is_new || is_parser || self.has_frozen_weights()),
            "add_characters needs a corrector's base, all of whose weights learn"
        );
        if let Some(lora) = self.lora {
            ensure!(
                (1..=1024).contains(&lora.rank) && lora.alpha > 0.0,
                "lora needs a rank from 1 to 1024 and an alpha above 0"
            );
        }
        self.transformer
            .iter()
            .try_for_each(TransformerSizes::check)
            .context("model.transformer")?;
        self.syntax.iter().try_for_each(|syntax| syntax.settings.check()).context("model.syntax")
    }

    /// A DepGCN of no blocks is none at all.
    pub fn new_syntax(&self) -> Option<&Syntax> {
        self.syntax.as_ref().filter(|syntax| syntax.settings.blocks > 0)
    }

    pub fn tuning(&self, seed: u64) -> Tuning {
        match self.lora {
            Some(lora) => Tuning::Lora { lora, seed },
            None if self.frozen => Tuning::Heads,
            None => Tuning::Full,
        }
    }

    pub(super) fn has_frozen_weights(&self) -> bool {
        self.lora.is_some() || self.frozen
    }
}
