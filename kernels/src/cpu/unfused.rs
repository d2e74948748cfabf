//! The general steps that the benchmarks' unfused equivalents are made of. No model uses them.

use super::{Cpu, math};
use crate::{Epilogue, Factor, Matrix, Precision};

impl<'a> Factor<&'a [f32]> {
    fn item(self, index: usize, rows: usize, depth: usize) -> Matrix<'a> {
        let values = &self.values[index * rows * depth..][..rows * depth];
        if self.transposed {
            Matrix::new(values, rows).transpose()
        } else {
            Matrix::new(values, depth)
        }
    }
}

impl Cpu {
    /// `x·Wᵀ` for each item of a batch, by the tuned product. An item is one task.
    pub fn batched_product(
        &self,
        [x, weights]: [Factor<&[f32]>; 2],
        [rows, outputs, depth]: [usize; 3],
        out: &mut [f32],
    ) {
        self.pool.for_chunks(out, rows * outputs, |index, out| {
            let weights = self.pack(weights.item(index, outputs, depth), Precision::F32);
            self.matmul(x.item(index, rows, depth), &weights, Epilogue::default(), out);
        });
    }

    /// Replaces each row by `softmax(scale · row)`.
    pub fn softmax(&self, x: &mut [f32], width: usize, scale: f32) {
        self.for_rows(
            x,
            width,
            #[inline(always)]
            |_, rows| {
                rows.iter_mut().for_each(|x| *x *= scale);
                for row in rows.chunks_exact_mut(width) {
                    math::softmax(row);
                }
            },
        );
    }

    /// Turns the gradient of that softmax's output, `out`, into its input's.
    pub fn softmax_backward(&self, out: &[f32], gradient: &mut [f32], width: usize, scale: f32) {
        self.for_rows(
            gradient,
            width,
            #[inline(always)]
            |rows, gradients| {
                let outs = out[rows.start * width..].chunks_exact(width);
                for (gradient, out) in gradients.chunks_exact_mut(width).zip(outs) {
                    let mean = math::dot(out, gradient);
                    gradient.iter_mut().zip(out).for_each(|(g, p)| *g = scale * p * (*g - mean));
                }
            },
        );
    }
}
