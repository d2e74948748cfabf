//! What the biaffine and graph cases share. Those kernels finish what a linear layer starts, so
//! they are checked together with it, against formulas that know nothing of that division.

use emend_kernels::reference::numerical_gradient;

use super::{Inputs, error, wide};
use crate::{Gradients, LinearOptions, Pass, Result, Tensor, Weights};

/// The width of a linear layer's input. It is small because the references redo it for each pair.
pub(super) const DEPTH: usize = 3;

/// One word, none, and a strip of 32 rows exactly, with a remainder, and twice over.
pub(super) const LENGTHS: &[usize] = &[1, 33, 0, 2, 32, 70, 7];

impl Inputs {
    /// Values between −1 and 1 that end the same way, whatever their count.
    pub(super) fn ending(mut self, count: usize) -> Vec<f32> {
        self.values(count, 1.0).into_iter().rev().collect()
    }
}

impl Pass {
    pub(super) fn layer(&mut self, x: &Tensor, weights: &[f32], bias: &[f32]) -> Result<Tensor> {
        let bias = self.device.rows_of(bias, bias.len())?;
        let weights = Weights::Dense(self.device.rows_of(weights, DEPTH)?);
        self.linear(x, &weights, LinearOptions { bias: Some(&bias), ..Default::default() })
    }
}

/// The error of `x`'s gradient, if that is to be the gradient of `forward(x) · d_out`.
///
/// Nudging every value in turn would take minutes at sizes that fill a tile, so this compares
/// slopes along a few random directions. A single wrong value changes all of them.
pub(super) fn slope_error(
    gradients: &Gradients,
    x: &Tensor,
    d_out: &[f64],
    forward: impl Fn(&[f64]) -> Vec<f64>,
) -> Result<f64> {
    let Some(gradient) = gradients.of(x) else { return Ok(f64::INFINITY) };
    let (x, gradient, mut inputs) = (wide(&x.to_vec()?), wide(&gradient.to_vec()?), Inputs(40));
    let directions = [(); 3].map(|()| wide(&inputs.values(x.len(), 1.0)));
    let expected = numerical_gradient(&directions.each_ref().map(|_| 0.0), d_out, |steps| {
        let shift = |index: usize| steps.iter().zip(&directions).map(move |(s, d)| s * d[index]);
        forward(&(0..x.len()).map(|i| x[i] + shift(i).sum::<f64>()).collect::<Vec<_>>())
    });
    let slope = |direction: &Vec<f64>| direction.iter().zip(&gradient).map(|(d, g)| d * g).sum();
    Ok(error(&directions.each_ref().map(slope).map(|slope: f64| slope as f32), &expected))
}

/// No error if `alone` is the end of `batch`, bit for bit, and every value of both was written.
pub(super) fn difference_from_end(batch: &[f32], alone: &[f32]) -> f64 {
    match batch.iter().any(|x| x.is_nan()) {
        true => f64::NAN,
        false => super::difference_in_bits(&batch[batch.len() - alone.len()..], alone),
    }
}
