//! Launchers for the general steps that the benchmarks' unfused equivalents are made of.

use super::launch::Grid;
use super::{Cuda, Memory, Result};
use crate::Factor;

impl Cuda {
    /// `x·Wᵀ` for each item of a batch.
    pub fn batched_product(
        &self,
        [x, weights]: [Factor<&Memory>; 2],
        [rows, outputs, depth]: [usize; 3],
        out: &Memory,
    ) -> Result<()> {
        let (count, items) = (out.words(), out.words() / (rows * outputs));
        let sizes = [x.values, weights.values, out].map(Memory::words);
        assert_eq!(sizes, [rows * depth, outputs * depth, rows * outputs].map(|n| items * n));
        let Factor { values: w, transposed: w_transposed } = weights;
        self.launch(
            "batched_product",
            Grid::Threads(count),
            &[
                x.values,
                &x.transposed,
                w,
                &w_transposed,
                &rows,
                &outputs,
                &depth,
                out,
                &(count as u64),
            ],
        )
    }

    /// Replaces each row by `softmax(scale · row)`.
    pub fn softmax(&self, x: &Memory, width: usize, scale: f32) -> Result<()> {
        let rows = x.words() / width;
        self.launch("softmax", Grid::Warps(rows), &[x, &rows, &width, &scale])
    }

    /// Turns the gradient of that softmax's output, `out`, into its input's.
    pub fn softmax_backward(
        &self,
        out: &Memory,
        gradient: &Memory,
        width: usize,
        scale: f32,
    ) -> Result<()> {
        assert_eq!(out.words(), gradient.words());
        let rows = out.words() / width;
        self.launch("softmax_backward", Grid::Warps(rows), &[out, gradient, &rows, &width, &scale])
    }
}
