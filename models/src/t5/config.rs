//! The part of a Hugging Face `config.json` that defines a T5 model.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FeedForward {
    /// The first T5's.
    Relu,
    /// That of T5 1.1 and Flan-T5.
    GatedGelu,
}

/// A missing key has transformers' default.
#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct Config {
    pub vocab_size: usize,
    pub d_model: usize,
    /// A head's width. The heads together need not be as wide as the model.
    pub d_kv: usize,
    pub d_ff: usize,
    pub num_heads: usize,
    pub num_layers: usize,
    num_decoder_layers: Option<usize>,
    pub relative_attention_num_buckets: usize,
    pub relative_attention_max_distance: usize,
    pub layer_norm_epsilon: f32,
    pub feed_forward_proj: FeedForward,
    pub tie_word_embeddings: bool,
    /// transformers 5 writes this, and then calls the embeddings tied whether or not they are.
    scale_decoder_outputs: Option<bool>,
    pub eos_token_id: u32,
    pub decoder_start_token_id: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            vocab_size: 32128,
            d_model: 512,
            d_kv: 64,
            d_ff: 2048,
            num_heads: 8,
            num_layers: 6,
            num_decoder_layers: None,
            relative_attention_num_buckets: 32,
            relative_attention_max_distance: 128,
            layer_norm_epsilon: 1e-6,
            feed_forward_proj: FeedForward::Relu,
            tie_word_embeddings: true,
            scale_decoder_outputs: None,
            eos_token_id: 1,
            decoder_start_token_id: 0,
        }
    }
}

impl Config {
    pub fn parse(json: &Value) -> Result<Self> {
        let config = Self::deserialize(json)?;
        let buckets = config.relative_attention_num_buckets;
        for (key, value, least, most) in [
            ("d_model", config.d_model, 1, 4096),
            ("d_kv", config.d_kv, 1, 4096),
            ("d_ff", config.d_ff, 1, 1 << 16),
            ("num_heads", config.num_heads, 1, 4096),
            ("num_layers", config.num_layers, 1, 4096),
            ("num_decoder_layers", config.decoder_layers(), 1, 4096),
            ("relative_attention_num_buckets", buckets, 4, 4096),
            (
                "relative_attention_max_distance",
                config.relative_attention_max_distance,
                buckets / 2 + 1,
                4096,
            ),
        ] {
            ensure!(
                (least..=most).contains(&value),
                "unsupported architecture: {key} must be from {least} to {most}, not {value}"
            );
        }
        ensure!(config.layer_norm_epsilon > 0.0, "layer_norm_epsilon must be above zero");
        for token in [config.eos_token_id, config.decoder_start_token_id] {
            ensure!(
                (token as usize) < config.vocab_size,
                "token {token} is outside a vocabulary of {}",
                config.vocab_size
            );
        }
        Ok(config)
    }

    pub fn decoder_layers(&self) -> usize {
        self.num_decoder_layers.unwrap_or(self.num_layers)
    }

    /// The width of all the heads.
    pub fn attention_width(&self) -> usize {
        self.num_heads * self.d_kv
    }

    /// Whether the decoder's output is divided by √`d_model`, as it is before tied embeddings.
    pub fn scales_output(&self) -> bool {
        self.scale_decoder_outputs.unwrap_or(self.tie_word_embeddings)
    }

    /// The ends of the names of the matrices that LoRA adapts, as PEFT wants them.
    pub fn lora_targets(&self) -> &'static [&'static str] {
        match self.feed_forward_proj {
            FeedForward::Relu => &["q", "k", "v", "o", "wi", "wo"],
            FeedForward::GatedGelu => &["q", "k", "v", "o", "wi_0", "wi_1", "wo"],
        }
    }
}
