//! Kernels that treat each value alone, and plain sums. All are bound by memory.

use super::lanes::{LANES, Lanes, with_lanes};
use super::{Cpu, TASK_VALUES, math};
use crate::{Activation, Dropout};

impl Cpu {
    pub fn fill(&self, out: &mut [f32], value: f32) {
        self.pool.for_chunks(out, TASK_VALUES, |_, out| out.fill(value));
    }

    /// `out += x`
    pub fn add(&self, x: &[f32], out: &mut [f32]) {
        assert_eq!(x.len(), out.len());
        self.for_rows(
            out,
            1,
            #[inline(always)]
            |part, out| math::add_scaled(out, 1.0, &x[part]),
        );
    }

    pub fn activate(&self, activation: Activation, x: &[f32], out: &mut [f32]) {
        assert_eq!(x.len(), out.len());
        self.pool.for_chunks(out, TASK_VALUES, |task, out| {
            let pieces = out.chunks_mut(LANES).zip(x[task * TASK_VALUES..].chunks(LANES));
            with_lanes!(self.isa, V => for (out, x) in pieces {
                V::load(x).activate(activation).store(out);
            });
        });
    }

    /// Turns the output's gradient into the input's, in place.
    pub fn activate_backward(&self, activation: Activation, x: &[f32], gradient: &mut [f32]) {
        assert_eq!(x.len(), gradient.len());
        self.pool.for_chunks(gradient, TASK_VALUES, |task, gradient| {
            let pieces = gradient.chunks_mut(LANES).zip(x[task * TASK_VALUES..].chunks(LANES));
            with_lanes!(self.isa, V => for (gradient, x) in pieces {
                (V::load(gradient) * V::load(x).slope(activation)).store(gradient);
            });
        });
    }

    /// `gelu(gate) · x`
    pub fn gated_gelu(&self, gate: &[f32], x: &[f32], out: &mut [f32]) {
        assert!(gate.len() == out.len() && x.len() == out.len());
        self.for_rows(
            out,
            1,
            #[inline(always)]
            |part, out| {
                for ((out, &gate), x) in out.iter_mut().zip(&gate[part.clone()]).zip(&x[part]) {
                    *out = math::tanh_gelu(gate).0 * x;
                }
            },
        );
    }

    /// Writes `x`'s gradient, and turns the output's into the gate's, in place.
    pub fn gated_gelu_backward(
        &self,
        gate: &[f32],
        x: &[f32],
        gradient: &mut [f32],
        d_x: &mut [f32],
    ) {
        self.gated_gelu(gate, gradient, d_x);
        assert_eq!(x.len(), gradient.len());
        self.for_rows(
            gradient,
            1,
            #[inline(always)]
            |part, gradient| {
                for ((d, &gate), x) in gradient.iter_mut().zip(&gate[part.clone()]).zip(&x[part]) {
                    *d *= math::tanh_gelu(gate).1 * x;
                }
            },
        );
    }

    /// A classifier needs one row of this for each sentence, so it is not worth vectorising.
    pub fn tanh(&self, x: &[f32], out: &mut [f32]) {
        assert_eq!(x.len(), out.len());
        out.iter_mut().zip(x).for_each(|(out, x)| *out = x.tanh());
    }

    /// Turns the gradient of tanh's output, `out`, into its input's, in place.
    pub fn tanh_backward(&self, out: &[f32], gradient: &mut [f32]) {
        assert_eq!(out.len(), gradient.len());
        gradient.iter_mut().zip(out).for_each(|(gradient, out)| *gradient *= 1.0 - out * out);
    }

    /// Zeroes the dropped values and scales up the rest. It is its own backward pass.
    pub fn dropout(&self, dropout: Dropout, x: &[f32], out: &mut [f32]) {
        assert_eq!(x.len(), out.len());
        let gain = 1.0 / (1.0 - dropout.rate);
        self.for_rows(
            out,
            1,
            #[inline(always)]
            |part, out| {
                for ((index, out), x) in part.clone().zip(out).zip(&x[part]) {
                    *out = if dropout.keeps(index) { gain * x } else { 0.0 };
                }
            },
        );
    }

    /// Adds every row of `x` to `out`: the gradient of a bias.
    pub fn add_column_sums(&self, x: &[f32], out: &mut [f32]) {
        const COLUMNS_PER_TASK: usize = 256;
        let width = out.len();
        self.pool.for_chunks(out, COLUMNS_PER_TASK, |task, out| {
            self.isa.vectorised(
                #[inline(always)]
                || {
                    for row in x.chunks_exact(width) {
                        math::add_scaled(out, 1.0, &row[task * COLUMNS_PER_TASK..]);
                    }
                },
            );
        });
    }

    pub fn sum_of_squares(&self, x: &[f32]) -> f64 {
        let mut partial = vec![0.0; x.len().div_ceil(TASK_VALUES)];
        self.pool.for_chunks(&mut partial, 1, |task, out| {
            let part = &x[task * TASK_VALUES..x.len().min((task + 1) * TASK_VALUES)];
            out[0] = f64::from(math::dot(part, part));
        });
        partial.iter().sum()
    }
}
