//! BART (Lewis et al., 2020): a post-norm encoder-decoder with learned positions, whose input and
//! output embeddings are one matrix. One definition serves training and decoding.

mod config;
mod decoder;
mod encoder;

use emend_engine::{Candidate, Loss, Pass, Result, Tensor, Weights};

use crate::Loader;
use crate::layers::LayerNorm;
pub use config::Config;
use decoder::DecoderLayer;
pub use decoder::{Cache, Memory, Run};
use encoder::EncoderLayer;

/// fairseq counted positions from two, and the checkpoints keep the two unused rows.
const POSITION_OFFSET: usize = 2;

pub struct Bart {
    config: Config,
    vocabulary: Weights,
    vocabulary_bias: Tensor,
    encoder_input: InputLayer,
    encoder: Vec<EncoderLayer>,
    decoder_input: InputLayer,
    decoder: Vec<DecoderLayer>,
}

/// What one side adds to the shared token embeddings.
struct InputLayer {
    positions: Weights,
    norm: LayerNorm,
}

impl InputLayer {
    fn load(loader: &mut Loader, side: &str, config: &Config) -> anyhow::Result<Self> {
        let shape =
            [config.max_position_embeddings.saturating_add(POSITION_OFFSET), config.d_model];
        Ok(Self {
            positions: Weights::Dense(
                loader.tensor(&format!("model.{side}.embed_positions.weight"), &shape)?,
            ),
            norm: loader
                .layer_norm(&format!("model.{side}.layernorm_embedding"), config.d_model)?,
        })
    }
}

impl Bart {
    pub fn load(loader: &mut Loader, config: &Config) -> anyhow::Result<Self> {
        let tied = [
            "model.shared.weight",
            "model.encoder.embed_tokens.weight",
            "model.decoder.embed_tokens.weight",
            "lm_head.weight",
        ];
        Ok(Self {
            config: config.clone(),
            vocabulary: loader.tied(&tied, [config.vocab_size, config.d_model])?,
            vocabulary_bias: loader.constant("final_logits_bias", config.vocab_size)?,
            encoder_input: InputLayer::load(loader, "encoder", config)?,
            encoder: (0..config.encoder_layers)
                .map(|index| EncoderLayer::load(loader, index, config))
                .collect::<anyhow::Result<_>>()?,
            decoder_input: InputLayer::load(loader, "decoder", config)?,
            decoder: (0..config.decoder_layers)
                .map(|index| DecoderLayer::load(loader, index, config))
                .collect::<anyhow::Result<_>>()?,
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The loss of framed `(source, target)` pairs, summed over the targets' tokens.
    pub fn loss(&self, pass: &mut Pass, pairs: &[(&[u32], &[u32])], loss: Loss) -> Result<f64> {
        let (sources, targets): (Vec<&[u32]>, Vec<&[u32]>) = pairs.iter().copied().unzip();
        let memory = self.encode(pass, &sources)?;
        let start = [self.config.decoder_start_token_id];
        let shifted: Vec<Vec<u32>> =
            targets.iter().map(|target| [&start, &target[..target.len() - 1]].concat()).collect();
        let runs: Vec<Run> = shifted
            .iter()
            .enumerate()
            .map(|(source, tokens)| Run { source, tokens, cache_rows: &[] })
            .collect();
        let hidden = self.decode(pass, &runs, &memory, None)?;
        let labels = pass.device().indices(targets.concat());
        pass.cross_entropy(&hidden, &self.vocabulary, Some(&self.vocabulary_bias), &labels, loss)
    }

    /// The `k` likeliest next tokens after each of the given rows of the decoder's output.
    pub fn predict(
        &self,
        pass: &mut Pass,
        hidden: Tensor,
        rows: Vec<u32>,
        k: usize,
    ) -> Result<Vec<Candidate>> {
        let rows = pass.device().indices(rows);
        let chosen = pass.embed(&Weights::Dense(hidden), &rows, 1.0)?;
        pass.top_k(&chosen, &self.vocabulary, Some(&self.vocabulary_bias), k)
    }

    /// Embeds runs of tokens, each given with the position of its first.
    fn embed<'a>(
        &self,
        pass: &mut Pass,
        layer: &InputLayer,
        runs: impl Iterator<Item = (usize, &'a [u32])>,
    ) -> Result<Tensor> {
        let (mut tokens, mut positions) = (Vec::new(), Vec::new());
        for (first, run) in runs {
            tokens.extend(run);
            positions.extend(((first + POSITION_OFFSET) as u32..).take(run.len()));
        }
        let [tokens, positions] = [tokens, positions].map(|indices| pass.device().indices(indices));
        let scale =
            if self.config.scale_embedding { (self.config.d_model as f32).sqrt() } else { 1.0 };
        let tokens = pass.embed(&self.vocabulary, &tokens, scale)?;
        let positions = pass.embed(&layer.positions, &positions, 1.0)?;
        let sum = pass.add(&tokens, &positions)?;
        let normalised = layer.norm.forward(pass, &sum)?;
        Ok(pass.dropout(&normalised))
    }
}
