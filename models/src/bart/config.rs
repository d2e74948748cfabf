//! The part of a Hugging Face `config.json` that defines a BART model or a plain Transformer.

use anyhow::{Result, ensure};
use emend_engine::Activation;
use serde::Deserialize;
use serde_json::Value;

use crate::layers::activation_named;

/// Sinusoids are computed and not stored, so nothing else bounds their table.
const MOST_POSITIONS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Family {
    /// Learned positions, a norm after the embeddings, an output bias, and `<s>` before a sentence.
    #[serde(rename = "bart")]
    Bart,
    /// Vaswani et al.'s (2017) as fairseq builds it: sinusoids, and none of the rest. transformers
    /// calls it FSMT.
    #[serde(rename = "fsmt")]
    Transformer,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Config {
    #[serde(rename = "model_type")]
    pub family: Family,
    #[serde(alias = "tgt_vocab_size")]
    pub vocab_size: usize,
    pub d_model: usize,
    pub max_position_embeddings: usize,
    pub encoder_layers: usize,
    pub encoder_attention_heads: usize,
    pub encoder_ffn_dim: usize,
    pub decoder_layers: usize,
    pub decoder_attention_heads: usize,
    pub decoder_ffn_dim: usize,
    activation_function: String,
    #[serde(default)]
    pub scale_embedding: bool,
    pub bos_token_id: u32,
    pub eos_token_id: u32,
    pub decoder_start_token_id: u32,
}

impl Config {
    pub(crate) fn parse(json: &Value) -> Result<Self> {
        ensure!(
            json["tie_word_embeddings"] != false,
            "unsupported architecture: the output embedding is not tied"
        );
        let config = Self::deserialize(json)?;
        config.activation()?;
        if config.family == Family::Transformer {
            ensure!(
                config.d_model >= 4 && config.d_model.is_multiple_of(2),
                "sinusoidal positions need an even d_model of at least 4"
            );
            ensure!(
                config.max_position_embeddings <= MOST_POSITIONS,
                "unsupported architecture: max_position_embeddings is over {MOST_POSITIONS}"
            );
        }
        ensure!(config.d_model <= 4096, "unsupported architecture: d_model is over 4096");
        let sizes = [config.d_model, config.encoder_ffn_dim, config.decoder_ffn_dim];
        ensure!(!sizes.contains(&0), "d_model and the feed-forward widths must be above zero");
        ensure!(
            config.max_position_embeddings >= 4,
            "max_position_embeddings leaves no room for a sentence"
        );
        for heads in [config.encoder_attention_heads, config.decoder_attention_heads] {
            ensure!(
                config.d_model.is_multiple_of(heads),
                "d_model {} does not divide into {heads} heads",
                config.d_model
            );
        }
        for token in [config.bos_token_id, config.eos_token_id, config.decoder_start_token_id] {
            ensure!(
                (token as usize) < config.vocab_size,
                "token {token} is outside a vocabulary of {}",
                config.vocab_size
            );
        }
        Ok(config)
    }

    pub(crate) fn activation(&self) -> Result<Activation> {
        activation_named("activation_function", &self.activation_function)
    }
}
