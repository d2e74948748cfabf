//! A parser's own layers. They learn in full, however the encoder under them is tuned.

use anyhow::{Context, Result};
use emend_engine::{Shape, Tensor, Weights};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Loader, Tuning};
use crate::parser::{Config, PREFIX};

/// The values of a tensor that has not been trained yet.
#[derive(Clone, Copy)]
pub(crate) enum Start {
    Constant(f32),
    /// Rows of about unit length, and so nearly orthogonal.
    Random {
        seed: u64,
    },
}

impl Start {
    pub const ZERO: Self = Self::Constant(0.0);
}

impl Loader<'_> {
    /// Has the configuration saved with the parameters.
    pub(crate) fn describe_heads(&mut self, config: &Config) {
        self.parameters.heads = Some(config.clone());
    }

    pub(crate) fn head_matrix(
        &mut self,
        name: &str,
        shape: Shape,
        start: Start,
    ) -> Result<Weights> {
        let name = format!("{PREFIX}{name}");
        let values = self.head_values(&name, &shape, start)?;
        match self.tuning {
            Tuning::Frozen => self.weights(&name, shape, || Ok(values)),
            _ => Ok(Weights::Dense(self.upload(&name, &shape, &values, true)?)),
        }
    }

    pub(crate) fn head_vector(&mut self, name: &str, width: usize, start: Start) -> Result<Tensor> {
        let name = format!("{PREFIX}{name}");
        let values = self.head_values(&name, &[width], start)?;
        self.upload(&name, &[width], &values, !matches!(self.tuning, Tuning::Frozen))
    }

    fn head_values(&self, name: &str, shape: &[usize], start: Start) -> Result<Vec<f32>> {
        if self.files.heads.is_some() || matches!(self.tuning, Tuning::Frozen) {
            let heads = self.files.heads.as_ref().context("the model is not a parser")?;
            return heads.tensors.read(name, shape);
        }
        let count = shape.iter().product();
        Ok(match start {
            Start::Constant(value) => vec![value; count],
            Start::Random { seed } => {
                let mut rng = ChaCha8Rng::seed_from_u64(seed);
                rng.set_stream(self.parameters.all.len() as u64);
                let reach = (3.0 / shape[shape.len() - 1] as f32).sqrt();
                (0..count).map(|_| rng.random_range(-reach..reach)).collect()
            }
        })
    }
}
