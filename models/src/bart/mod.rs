//! BART (Lewis et al., 2020): a post-norm encoder-decoder with learned positions, whose input and
//! output embeddings are one matrix. One definition serves training and decoding.

mod config;
mod decoder;
mod encoder;

use std::ops::Range;

use emend_engine::{Choices, Indices, Loss, Pass, Result, Tensor, Weights};

use crate::Loader;
use crate::layers::LayerNorm;
pub use config::Config;
use decoder::DecoderLayer;
pub use decoder::{Cache, Memory, Run};
pub(crate) use encoder::BartEncoder;

/// fairseq counted positions from two, and the checkpoints keep the two unused rows.
pub const FIRST_POSITION: u32 = 2;

/// The positions of `tokens`, which follow `earlier` others.
fn positions(earlier: usize, tokens: &[u32]) -> impl Iterator<Item = u32> {
    (FIRST_POSITION + earlier as u32..).take(tokens.len())
}

/// The ends of the names of the matrices that LoRA adapts, as PEFT wants them.
pub(crate) const LORA_TARGETS: &[&str] = &["q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2"];

fn attention_names(block: &str) -> [String; 5] {
    [".q_proj", ".k_proj", ".v_proj", ".out_proj", "_layer_norm"].map(|end| format!("{block}{end}"))
}

fn feed_forward_names(layer: &str) -> [String; 3] {
    ["fc1", "fc2", "final_layer_norm"].map(|part| format!("{layer}.{part}"))
}

pub struct Bart {
    config: Config,
    vocabulary: Weights,
    vocabulary_bias: Tensor,
    encoder: BartEncoder,
    decoder_input: InputLayer,
    decoder: Vec<DecoderLayer>,
}

/// The shared token embeddings, and what one side adds to them.
struct InputLayer {
    vocabulary: Weights,
    scale: f32,
    positions: Weights,
    norm: LayerNorm,
}

impl InputLayer {
    fn load(
        loader: &mut Loader,
        side: &str,
        config: &Config,
        vocabulary: &Weights,
    ) -> anyhow::Result<Self> {
        let shape = [
            config.max_position_embeddings.saturating_add(FIRST_POSITION as usize),
            config.d_model,
        ];
        Ok(Self {
            vocabulary: vocabulary.clone(),
            scale: if config.scale_embedding { (config.d_model as f32).sqrt() } else { 1.0 },
            positions: Weights::Dense(
                loader.tensor(&format!("model.{side}.embed_positions.weight"), &shape)?,
            ),
            norm: loader
                .layer_norm(&format!("model.{side}.layernorm_embedding"), config.d_model)?,
        })
    }

    fn forward(&self, pass: &mut Pass, tokens: &Indices, positions: &Indices) -> Result<Tensor> {
        let tokens = pass.embed(&self.vocabulary, tokens, self.scale)?;
        let positions = pass.embed(&self.positions, positions, 1.0)?;
        let sum = pass.add(&tokens, &positions)?;
        let normalised = self.norm.forward(pass, &sum)?;
        pass.dropout(&normalised)
    }
}

fn load_vocabulary(loader: &mut Loader, config: &Config) -> anyhow::Result<Weights> {
    let tied = [
        "model.shared.weight",
        "model.encoder.embed_tokens.weight",
        "model.decoder.embed_tokens.weight",
        "lm_head.weight",
    ];
    loader.tied(&tied, [config.vocab_size, config.d_model])
}

impl Bart {
    pub fn load(loader: &mut Loader, config: &Config) -> anyhow::Result<Self> {
        let vocabulary = load_vocabulary(loader, config)?;
        Ok(Self {
            config: config.clone(),
            vocabulary_bias: loader.constant("final_logits_bias", config.vocab_size)?,
            encoder: BartEncoder::load(loader, config, &vocabulary)?,
            decoder_input: InputLayer::load(loader, "decoder", config, &vocabulary)?,
            decoder: (0..config.decoder_layers)
                .map(|index| DecoderLayer::load(loader, index, config))
                .collect::<anyhow::Result<_>>()?,
            vocabulary,
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The loss of framed `(source, target)` pairs, summed over the targets' tokens.
    pub fn loss(&self, pass: &mut Pass, pairs: &[(&[u32], &[u32])], loss: Loss) -> Result<f64> {
        self.loss_of_part(pass, pairs, 0..pairs.len(), loss)
    }

    /// The loss of some of the pairs, under the dropout that they would get in the whole batch.
    pub fn loss_of_part(
        &self,
        pass: &mut Pass,
        pairs: &[(&[u32], &[u32])],
        part: Range<usize>,
        loss: Loss,
    ) -> Result<f64> {
        let before = &pairs[..part.start];
        let (sources, targets): (Vec<&[u32]>, Vec<&[u32]>) = pairs[part].iter().copied().unzip();
        pass.set_rows_before(before.iter().map(|(source, _)| source.len()).sum());
        let memory = self.encode(pass, &sources)?;
        pass.set_rows_before(before.iter().map(|(_, target)| target.len()).sum());
        let start = [self.config.decoder_start_token_id];
        let shifted: Vec<Vec<u32>> =
            targets.iter().map(|target| [&start, &target[..target.len() - 1]].concat()).collect();
        let runs: Vec<Run> = shifted
            .iter()
            .enumerate()
            .map(|(source, tokens)| Run { source, tokens, cache_rows: &[] })
            .collect();
        let hidden = self.decode(pass, &runs, &memory, None)?;
        let labels = pass.device().indices(&targets.concat())?;
        pass.cross_entropy(&hidden, &self.vocabulary, Some(&self.vocabulary_bias), &labels, loss)
    }

    /// The `k` likeliest next tokens after each row of the decoder's output.
    pub fn predict(&self, pass: &Pass, hidden: &Tensor, k: usize) -> Result<Choices> {
        pass.top_k(hidden, &self.vocabulary, Some(&self.vocabulary_bias), k)
    }
}
