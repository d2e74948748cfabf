//! The part of a Hugging Face `config.json` that defines a BERT, RoBERTa or ELECTRA encoder.

use anyhow::{Result, ensure};
use emend_engine::Activation;
use serde::Deserialize;
use serde_json::Value;

use crate::layers::activation_named;

/// A `model_type`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Family {
    Bert,
    Roberta,
    Electra,
}

impl Family {
    /// What a checkpoint with a head puts before the encoder's names.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Bert => "bert.",
            Self::Roberta => "roberta.",
            Self::Electra => "electra.",
        }
    }

    /// transformers' class for the encoder without a head.
    pub fn class(self) -> &'static str {
        match self {
            Self::Bert => "BertModel",
            Self::Roberta => "RobertaModel",
            Self::Electra => "ElectraModel",
        }
    }

    /// The two layers of transformers' head for classifying a sequence.
    pub fn classifier_layers(self) -> [&'static str; 2] {
        match self {
            Self::Bert => ["bert.pooler.dense", "classifier"],
            Self::Roberta | Self::Electra => ["classifier.dense", "classifier.out_proj"],
        }
    }
}

/// Older files leave out the optional fields, which then have transformers' defaults.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Config {
    #[serde(rename = "model_type")]
    pub family: Family,
    pub vocab_size: usize,
    pub type_vocab_size: usize,
    pub max_position_embeddings: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    hidden_act: String,
    embedding_size: Option<usize>,
    layer_norm_eps: Option<f32>,
    pad_token_id: Option<u32>,
}

impl Config {
    pub fn parse(json: &Value) -> Result<Self> {
        let positions = &json["position_embedding_type"];
        ensure!(
            positions.is_null() || positions == "absolute",
            "unsupported architecture: position_embedding_type is {positions}, not \"absolute\""
        );
        ensure!(json["is_decoder"] != true, "unsupported architecture: is_decoder is set");
        let config = Self::deserialize(json)?;
        config.activation()?;
        for (name, size) in [
            ("vocab_size", config.vocab_size),
            ("type_vocab_size", config.type_vocab_size),
            ("hidden_size", config.hidden_size),
            ("embedding_size", config.embedding_size()),
            ("intermediate_size", config.intermediate_size),
            ("num_hidden_layers", config.num_hidden_layers),
        ] {
            ensure!(size > 0, "{name} must be above zero");
        }
        let (width, heads) = (config.hidden_size, config.num_attention_heads);
        ensure!(
            width.max(config.embedding_size()) <= 4096,
            "unsupported architecture: hidden_size or embedding_size is over 4096"
        );
        ensure!(
            width.is_multiple_of(heads),
            "hidden_size {width} does not divide into {heads} heads"
        );
        ensure!(config.max_tokens() >= 4, "max_position_embeddings leaves no room for a sentence");
        ensure!(config.epsilon() > 0.0, "layer_norm_eps must be above zero");
        Ok(config)
    }

    pub fn activation(&self) -> Result<Activation> {
        activation_named("hidden_act", &self.hidden_act)
    }

    pub fn epsilon(&self) -> f32 {
        self.layer_norm_eps.unwrap_or(1e-12)
    }

    /// Only ELECTRA's embeddings may be narrower than its layers.
    pub fn embedding_size(&self) -> usize {
        match self.family {
            Family::Electra => self.embedding_size.unwrap_or(128),
            Family::Bert | Family::Roberta => self.hidden_size,
        }
    }

    /// fairseq gave padding a position of its own, and counted from the next.
    pub fn first_position(&self) -> u32 {
        match self.family {
            Family::Roberta => self.pad_token_id.unwrap_or(1).saturating_add(1),
            Family::Bert | Family::Electra => 0,
        }
    }

    pub fn max_tokens(&self) -> usize {
        self.max_position_embeddings.saturating_sub(self.first_position() as usize)
    }
}
