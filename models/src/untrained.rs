//! A Transformer that has yet to be trained: its sizes, and its first weights.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use crate::architecture::Architecture;
use crate::bpe::SMALLEST_VOCABULARY;
use crate::pretrained::{BaseWeights, TokenizerFile};
use crate::{Pretrained, Tokenizer, fast_text};

/// By default, those of Vaswani et al.'s base model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TransformerSizes {
    /// In the encoder, and again in the decoder.
    pub layers: usize,
    pub width: usize,
    pub heads: usize,
    pub feed_forward: usize,
    /// The most tokens to learn.
    pub vocabulary: usize,
    /// A fastText `.vec` file for the embeddings to start from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub embeddings: Option<PathBuf>,
}

impl Default for TransformerSizes {
    fn default() -> Self {
        Self {
            layers: 6,
            width: 512,
            heads: 8,
            feed_forward: 2048,
            vocabulary: 32_000,
            embeddings: None,
        }
    }
}

impl TransformerSizes {
    pub fn check(&self) -> Result<()> {
        for (key, value, range) in [
            ("layers", self.layers, 1..=64),
            ("width", self.width, 4..=4096),
            ("feed_forward", self.feed_forward, 1..=16_384),
            ("vocabulary", self.vocabulary, SMALLEST_VOCABULARY..=500_000),
        ] {
            let (least, most) = (range.start(), range.end());
            ensure!(range.contains(&value), "{key} must be from {least} to {most}, not {value}");
        }
        let (width, heads) = (self.width, self.heads);
        ensure!(
            width.is_multiple_of(2) && width.is_multiple_of(heads),
            "width {width} must be even, and divide into {heads} heads"
        );
        Ok(())
    }

    fn config_json(&self, tokens: usize) -> Value {
        json!({
            "model_type": "fsmt",
            "langs": ["source", "target"],
            "src_vocab_size": tokens,
            "tgt_vocab_size": tokens,
            "tie_word_embeddings": true,
            "scale_embedding": true,
            "activation_function": "relu",
            "max_position_embeddings": 1024,
            "d_model": self.width,
            "encoder_layers": self.layers,
            "decoder_layers": self.layers,
            "encoder_attention_heads": self.heads,
            "decoder_attention_heads": self.heads,
            "encoder_ffn_dim": self.feed_forward,
            "decoder_ffn_dim": self.feed_forward,
            "bos_token_id": 0,
            "pad_token_id": 1,
            "eos_token_id": 2,
            "decoder_start_token_id": 2,
        })
    }
}

impl Pretrained {
    /// A Transformer with random weights. Its `tokenizer` starts with fairseq's special tokens.
    pub fn untrained(sizes: &TransformerSizes, tokenizer: &Value, seed: u64) -> Result<Self> {
        let bytes = tokenizer.to_string().into_bytes();
        let config = sizes.config_json(Tokenizer::from_json(&bytes)?.vocab_size());
        let (architecture, config_json) = Architecture::parse(config.to_string().as_bytes())?;
        Ok(Self {
            base: "the new Transformer".into(),
            revision: None,
            architecture,
            config_json,
            tokenizer: TokenizerFile { name: "the learned vocabulary".into(), bytes },
            weights: BaseWeights::Random(Untrained { seed, vectors: Vec::new() }),
            adapter: None,
            heads: None,
            syntax: None,
            cache_key: None,
        })
    }

    /// Starts an untrained model's embeddings from the vectors in a fastText `.vec` file.
    pub fn with_word_vectors(mut self, path: &Path) -> Result<Self> {
        let (tokenizer, width) = (self.tokenizer()?, self.config()?.d_model);
        let BaseWeights::Random(untrained) = &mut self.weights else {
            bail!("{} has embeddings already", self.base);
        };
        untrained.vectors = fast_text::token_vectors(path, &tokenizer, width)?;
        Ok(self)
    }
}

/// Weights that are drawn when they are asked for.
pub(crate) struct Untrained {
    seed: u64,
    /// By token, the embeddings that are given instead.
    vectors: Vec<Option<Vec<f32>>>,
}

impl Untrained {
    pub fn read(&self, name: &str, shape: &[usize]) -> Vec<f32> {
        let mut values = first_values(name, shape, self.seed);
        if name.contains("embed_tokens") {
            for (row, vector) in values.chunks_mut(shape[1]).zip(&self.vectors) {
                vector.iter().for_each(|vector| row.copy_from_slice(vector));
            }
        }
        values
    }
}

/// A tensor's first values. Matrices start as in fairseq, and biases at zero.
pub(crate) fn first_values(name: &str, shape: &[usize], seed: u64) -> Vec<f32> {
    let &[outputs, inputs] = shape else {
        return vec![if name.ends_with("norm.weight") { 1.0 } else { 0.0 }; shape.iter().product()];
    };
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    rng.set_stream(xxh3_64(name.as_bytes()));
    let xavier = (6.0 / (inputs + outputs) as f32).sqrt();
    let by_inputs = (inputs as f32).sqrt().recip();
    let draw = |_| match name {
        _ if name.contains("embed_tokens") => by_inputs * normal(&mut rng),
        _ if name.contains("out_proj") => xavier * rng.random_range(-1.0..1.0),
        _ if name.contains("_proj") => xavier / 2f32.sqrt() * rng.random_range(-1.0..1.0),
        _ => by_inputs * rng.random_range(-1.0..1.0),
    };
    (0..outputs * inputs).map(draw).collect()
}

/// Nearly standard normal. Sums round alike on every machine, which logarithms need not.
fn normal(rng: &mut impl Rng) -> f32 {
    (0..12).map(|_| rng.random::<f32>()).sum::<f32>() - 6.0
}
