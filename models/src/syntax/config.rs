//! `syntax.json`: DepGCN's form and sizes, and the labels that it reads.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    /// As the authors' code: messages from heads and from dependents, each activated on its own.
    Code,
    /// The paper's equation 2: messages from heads, with the bias and ReLU after their sum.
    Paper,
}

/// Which of the parser's labels DepGCN sees. All but the first are the paper's ablations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Labels {
    All,
    /// The best relation outside S, R and M.
    NoErrors,
    /// S, R and M, and one label for all other relations.
    NoSyntax,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub form: Form,
    pub labels: Labels,
    pub blocks: usize,
    /// The share of the encoder's own output in what the decoder attends to.
    pub beta: f64,
    /// Makes DepGCN slim: its blocks have this width, between two projections.
    pub width: Option<usize>,
    /// By default, the encoder's.
    pub feed_forward: Option<usize>,
    /// Gives each word another word's place in the tree. It is a control for experiments.
    pub shuffled: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            form: Form::Code,
            labels: Labels::All,
            blocks: 3,
            beta: 0.5,
            width: None,
            feed_forward: None,
            shuffled: false,
        }
    }
}

impl Settings {
    pub fn check(&self) -> Result<()> {
        ensure!(self.blocks <= 64, "blocks must be at most 64, not {}", self.blocks);
        ensure!((0.0..=1.0).contains(&self.beta), "beta must be from 0 to 1, not {}", self.beta);
        for (key, size, most) in
            [("width", self.width, 4096), ("feed_forward", self.feed_forward, 16_384)]
        {
            ensure!(
                size.is_none_or(|size| (1..=most).contains(&size)),
                "{key} must be from 1 to {most}"
            );
        }
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Config {
    format_version: u32,
    pub settings: Settings,
    /// The parser's, in its order.
    pub relations: Vec<String>,
}

impl Config {
    pub fn new(settings: Settings, relations: Vec<String>) -> Self {
        Self { format_version: FORMAT_VERSION, settings, relations }
    }

    pub(crate) fn parse(bytes: &[u8]) -> Result<Self> {
        let version = &serde_json::from_slice::<Value>(bytes)?["format_version"];
        ensure!(
            version == FORMAT_VERSION,
            "it has format version {version}, and this emend reads {FORMAT_VERSION}"
        );
        let config: Self = serde_json::from_slice(bytes)?;
        config.settings.check()?;
        Ok(config)
    }
}
