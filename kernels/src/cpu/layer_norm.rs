//! Layer normalisation, `gain · (x − mean) / √(variance + ε) + bias`, row by row. RMS
//! normalisation (Zhang and Sennrich, 2019) is the same with the mean and the bias taken as zero.
//!
//! A row stays in the L1 cache, so the variance takes a second pass, which is more accurate than
//! a sum of squares, and the backward pass recomputes the statistics.

use super::{Cpu, math};

#[derive(Clone, Copy)]
pub struct LayerNorm<'a> {
    pub gain: &'a [f32],
    /// `None` makes it an RMS norm.
    pub bias: Option<&'a [f32]>,
    pub epsilon: f32,
}

impl LayerNorm<'_> {
    /// What centring takes from each of these values.
    #[inline(always)]
    fn centre(&self, row: &[f32]) -> f32 {
        if self.bias.is_some() { math::sum_of(row, |x| x) / row.len() as f32 } else { 0.0 }
    }

    /// The row's mean, and one over its standard deviation.
    #[inline(always)]
    fn statistics(&self, row: &[f32]) -> (f32, f32) {
        let mean = self.centre(row);
        let variance = math::sum_of(row, |x| (x - mean) * (x - mean)) / row.len() as f32;
        (mean, 1.0 / (variance + self.epsilon).sqrt())
    }
}

impl Cpu {
    pub fn layer_norm(&self, norm: LayerNorm, x: &[f32], out: &mut [f32]) {
        let width = norm.gain.len();
        assert!(x.len() == out.len() && norm.bias.is_none_or(|bias| bias.len() == width));
        self.for_rows(
            out,
            width,
            #[inline(always)]
            |rows, out| {
                for (x, out) in x[rows.start * width..].chunks(width).zip(out.chunks_mut(width)) {
                    let (mean, inverse) = norm.statistics(x);
                    let terms = out.iter_mut().zip(x).zip(norm.gain);
                    match norm.bias {
                        Some(bias) => {
                            for (((out, x), gain), bias) in terms.zip(bias) {
                                *out = (x - mean) * inverse * gain + bias;
                            }
                        }
                        None => terms.for_each(|((out, x), gain)| *out = x * inverse * gain),
                    }
                }
            },
        );
    }

    /// Turns the output's gradient into the input's, in place.
    pub fn layer_norm_backward(&self, norm: LayerNorm, x: &[f32], gradient: &mut [f32]) {
        let width = norm.gain.len();
        assert_eq!(x.len(), gradient.len());
        self.for_rows(
            gradient,
            width,
            #[inline(always)]
            |rows, gradient| {
                for (x, d) in x[rows.start * width..].chunks(width).zip(gradient.chunks_mut(width))
                {
                    let (mean, inverse) = norm.statistics(x);
                    d.iter_mut().zip(norm.gain).for_each(|(d, gain)| *d *= gain);
                    // Normalising removes any shift or stretch of the row, so remove both here.
                    let shift = norm.centre(d);
                    d.iter_mut().for_each(|d| *d -= shift);
                    let stretch = math::dot(d, x) * inverse * inverse / width as f32;
                    d.iter_mut()
                        .zip(x)
                        .for_each(|(d, x)| *d = inverse * (*d - stretch * (x - mean)));
                }
            },
        );
    }

    /// Adds the gain's gradient to `d_gain`. The bias's is [`Cpu::add_column_sums`] of `d_out`.
    pub fn layer_norm_gain_backward(
        &self,
        norm: LayerNorm,
        x: &[f32],
        d_out: &[f32],
        d_gain: &mut [f32],
    ) {
        let width = norm.gain.len();
        self.isa.vectorised(
            #[inline(always)]
            || {
                for (x, d_out) in x.chunks(width).zip(d_out.chunks(width)) {
                    let (mean, inverse) = norm.statistics(x);
                    for ((d_gain, d_out), x) in d_gain.iter_mut().zip(d_out).zip(x) {
                        *d_gain += d_out * (x - mean) * inverse;
                    }
                }
            },
        );
    }
}
