//! Which kind of model a `config.json` describes, and what loading and saving must know of it.

use anyhow::{Result, bail};
use serde_json::Value;

use crate::seq2seq::{self, Layers};
use crate::{bart, bert};

pub(crate) enum Architecture {
    Seq2Seq(seq2seq::Config),
    Bert(bert::Config),
}

impl Architecture {
    /// Returns the whole JSON too, so that saving loses none of it.
    pub fn parse(bytes: &[u8]) -> Result<(Self, Value)> {
        let json: Value = serde_json::from_slice(bytes)?;
        let kind = &json["model_type"];
        let architecture = match kind.as_str() {
            Some("bart" | "fsmt") => Self::Seq2Seq(seq2seq::Config::of_bart(&json)?),
            Some("t5") => Self::Seq2Seq(seq2seq::Config::of_t5(&json)?),
            Some("bert" | "roberta" | "electra") => Self::Bert(bert::Config::parse(&json)?),
            _ => bail!(
                "unsupported architecture: model_type is {kind}, and emend runs \"bart\", \"fsmt\", \"t5\", \"bert\", \"roberta\" and \"electra\""
            ),
        };
        Ok((architecture, json))
    }

    pub fn vocab_size(&self) -> usize {
        match self {
            Self::Seq2Seq(config) => config.vocab_size,
            Self::Bert(config) => config.vocab_size,
        }
    }

    /// What every layer norm adds to the variance. T5 has none.
    pub fn epsilon(&self) -> f32 {
        match self {
            Self::Seq2Seq(_) => 1e-5,
            Self::Bert(config) => config.epsilon(),
        }
    }

    /// The names that files use for a tensor. They have a prefix only if the model was saved with
    /// a head, and those converted from TensorFlow keep its words for a layer norm's vectors.
    pub fn spellings(&self, name: &str) -> Vec<String> {
        match self {
            Self::Seq2Seq(_) => vec![name.into(), name.trim_start_matches("model.").into()],
            Self::Bert(config) => {
                let prefix = config.family.prefix();
                let name = name.trim_start_matches(prefix);
                let old = name.replace("Norm.weight", "Norm.gamma");
                let old = old.replace("Norm.bias", "Norm.beta");
                vec![name.into(), format!("{prefix}{name}"), format!("{prefix}{old}"), old]
            }
        }
    }

    /// An adapter's `task_type` and `target_modules`, for PEFT.
    pub fn lora_layout(&self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::Seq2Seq(config) => match &config.layers {
                Layers::Bart(_) => ("SEQ_2_SEQ_LM", bart::LORA_TARGETS),
                Layers::T5(t5) => ("SEQ_2_SEQ_LM", t5.lora_targets()),
            },
            Self::Bert(_) => ("FEATURE_EXTRACTION", bert::LORA_TARGETS),
        }
    }
}
