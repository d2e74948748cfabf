//! From tokens to the first layer's input.

use emend_engine::{Indices, Pass, Result, Tensor, Weights};

use super::{Config, Family};
use crate::Loader;
use crate::layers::LayerNorm;
use crate::seq2seq::FIRST_POSITION;

/// The shared token embeddings, and what one side adds to them.
pub(super) struct InputLayer {
    vocabulary: Weights,
    scale: f32,
    positions: Weights,
    norm: Option<LayerNorm>,
}

impl InputLayer {
    pub fn load(
        loader: &mut Loader,
        side: &str,
        config: &Config,
        vocabulary: &Weights,
    ) -> anyhow::Result<Self> {
        let width = config.d_model;
        let shape = [config.max_position_embeddings.saturating_add(FIRST_POSITION as usize), width];
        let (positions, norm) = match config.family {
            Family::Bart => (
                loader.tensor(&format!("model.{side}.embed_positions.weight"), &shape)?,
                Some(loader.layer_norm(&format!("model.{side}.layernorm_embedding"), width)?),
            ),
            Family::Transformer => (loader.device().upload(&sinusoids(shape), shape)?, None),
        };
        Ok(Self {
            vocabulary: vocabulary.clone(),
            scale: if config.scale_embedding { (width as f32).sqrt() } else { 1.0 },
            positions: Weights::Dense(positions),
            norm,
        })
    }

    pub fn width(&self) -> usize {
        self.positions.shape()[1]
    }

    pub fn embed(&self, pass: &mut Pass, tokens: &Indices) -> Result<Tensor> {
        pass.embed(&self.vocabulary, tokens, self.scale)
    }

    pub fn place(&self, pass: &mut Pass, embedded: &Tensor, positions: &Indices) -> Result<Tensor> {
        let positions = pass.embed(&self.positions, positions, 1.0)?;
        let mut x = pass.add(embedded, &positions)?;
        if let Some(norm) = &self.norm {
            x = norm.forward(pass, &x)?;
        }
        pass.dropout(&x)
    }
}

/// For each position, all its sines and then all its cosines, at frequencies from 1 to 1/10,000.
fn sinusoids([positions, width]: [usize; 2]) -> Vec<f32> {
    let half = width / 2;
    let frequencies: Vec<f64> =
        (0..half).map(|k| 10_000f64.powf(-(k as f64) / (half - 1) as f64)).collect();
    let mut table = Vec::with_capacity(positions * width);
    for position in 0..positions {
        for wave in [f64::sin, f64::cos] {
            table.extend(frequencies.iter().map(|each| wave(position as f64 * each) as f32));
        }
    }
    table
}

pub(super) fn load_vocabulary(loader: &mut Loader, config: &Config) -> anyhow::Result<Weights> {
    let names = [
        "model.shared.weight",
        "model.decoder.embed_tokens.weight",
        "model.encoder.embed_tokens.weight",
        "lm_head.weight",
    ];
    // The first name is the one that is saved, and FSMT has no `shared`.
    let first = usize::from(config.family == Family::Transformer);
    loader.tied(&names[first..], [config.vocab_size, config.d_model])
}
