//! The layers that emend adds to a model: a parser's own, or DepGCN. They learn in full, however
//! the model under them is tuned.

use anyhow::{Context, Result};
use emend_engine::{Shape, Tensor, Weights};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use super::{Loader, Tuning};
use crate::layers::{LayerNorm, Linear};
use crate::{Pretrained, parser, syntax};

/// Where the added layers are saved.
pub(crate) struct HeadFiles {
    pub config_file: &'static str,
    pub config: Value,
    pub weights_file: &'static str,
    /// Starts the name of each tensor.
    prefix: &'static str,
}

/// The values of a tensor that has not been trained yet.
#[derive(Clone, Copy)]
pub(crate) enum Start {
    Constant(f32),
    /// Rows of about unit length, and so nearly orthogonal.
    Random {
        seed: u64,
    },
    /// Values up to `reach` from zero.
    Uniform {
        reach: f32,
        seed: u64,
    },
}

impl Start {
    pub const ZERO: Self = Self::Constant(0.0);

    /// Each `stream` gives other random values.
    pub(super) fn values(self, shape: &[usize], stream: usize) -> Vec<f32> {
        let count = shape.iter().product();
        let draw = |reach: f32, seed| {
            let mut rng = ChaCha8Rng::seed_from_u64(seed);
            rng.set_stream(stream as u64);
            (0..count).map(|_| rng.random_range(-reach..reach)).collect()
        };
        match self {
            Self::Constant(value) => vec![value; count],
            Self::Random { seed } => draw((3.0 / shape[shape.len() - 1] as f32).sqrt(), seed),
            Self::Uniform { reach, seed } => draw(reach, seed),
        }
    }
}

impl Loader<'_> {
    /// Says that the heads to come are a parser's, and has their configuration saved with them.
    pub(crate) fn describe_heads(&mut self, config: &parser::Config) {
        self.parameters.heads = Some(HeadFiles {
            config_file: parser::CONFIG_FILE,
            config: serde_json::json!(config),
            weights_file: parser::WEIGHTS_FILE,
            prefix: parser::PREFIX,
        });
    }

    /// As [`Loader::describe_heads`], for DepGCN.
    pub(crate) fn describe_syntax(&mut self, config: &syntax::Config) {
        self.parameters.heads = Some(HeadFiles {
            config_file: syntax::CONFIG_FILE,
            config: serde_json::json!(config),
            weights_file: syntax::WEIGHTS_FILE,
            prefix: syntax::PREFIX,
        });
    }

    /// Has the model saved with a copy of the `parser` whose trees it reads.
    pub fn carry(&mut self, parser: Pretrained) {
        self.parameters.parser = Some(parser);
    }

    pub(crate) fn head_matrix(
        &mut self,
        name: &str,
        shape: Shape,
        start: Start,
    ) -> Result<Weights> {
        let (name, values) = self.head_values(name, &shape, start)?;
        match self.tuning {
            // DepGCN stays out of the packed cache, which its corrector then shares with a plain one.
            Tuning::Frozen if name.starts_with(syntax::PREFIX) => {
                Ok(Weights::Frozen(self.device.freeze(&values, shape, self.precision)?))
            }
            Tuning::Frozen => self.weights(&name, shape, || Ok(values)),
            _ => Ok(Weights::Dense(self.upload(&name, &shape, &values, true)?)),
        }
    }

    /// A vector or table that stays in f32.
    pub(crate) fn head_tensor(
        &mut self,
        name: &str,
        shape: &[usize],
        start: Start,
    ) -> Result<Tensor> {
        let (name, values) = self.head_values(name, shape, start)?;
        self.upload(&name, shape, &values, !matches!(self.tuning, Tuning::Frozen))
    }

    pub(crate) fn head_vector(&mut self, name: &str, width: usize, start: Start) -> Result<Tensor> {
        self.head_tensor(name, &[width], start)
    }

    pub(crate) fn head_linear(
        &mut self,
        layer: &str,
        shape: Shape,
        start: Start,
    ) -> Result<Linear> {
        Ok(Linear {
            weights: self.head_matrix(&format!("{layer}.weight"), shape, start)?,
            bias: Some(self.head_vector(&format!("{layer}.bias"), shape[0], Start::ZERO)?),
            low_rank: None,
        })
    }

    pub(crate) fn head_norm(&mut self, layer: &str, width: usize, gain: f32) -> Result<LayerNorm> {
        Ok(LayerNorm {
            gain: self.head_vector(&format!("{layer}.weight"), width, Start::Constant(gain))?,
            bias: self.head_vector(&format!("{layer}.bias"), width, Start::ZERO)?,
            epsilon: 1e-5,
        })
    }

    /// A tensor's full name, and its stored or first values.
    fn head_values(&self, name: &str, shape: &[usize], start: Start) -> Result<(String, Vec<f32>)> {
        let prefix =
            self.parameters.heads.as_ref().context("the heads have no description")?.prefix;
        let name = format!("{prefix}{name}");
        let stored = match prefix {
            syntax::PREFIX => self.files.syntax.as_ref().map(|syntax| &syntax.tensors),
            _ => self.files.heads.as_ref().map(|heads| &heads.tensors),
        };
        let values = match stored.is_some() || matches!(self.tuning, Tuning::Frozen) {
            true => {
                stored.with_context(|| format!("the model has no {name}"))?.read(&name, shape)?
            }
            false => start.values(shape, self.parameters.all.len()),
        };
        Ok((name, values))
    }
}
