//! The general steps from which a framework would compose our fused kernels.

use emend_kernels::Factor;

use super::Hardware;
use crate::{Device, Result, Tensor};

pub(super) fn plain(values: &Tensor) -> Factor<&Tensor> {
    Factor { values, transposed: false }
}

pub(super) fn transposed(values: &Tensor) -> Factor<&Tensor> {
    Factor { values, transposed: true }
}

impl Device {
    /// `x·Wᵀ` in f32 for each item of a batch. `shape` is one item's rows, outputs and depth.
    pub(super) fn batched_product(
        &self,
        [x, weights]: [Factor<&Tensor>; 2],
        shape: [usize; 3],
        out: &Tensor,
    ) -> Result<()> {
        match self.hardware() {
            Hardware::Cpu(cpu) => {
                let (left, right) = (x.values.read(), weights.values.read());
                let factors = [x.with(&left[..]), weights.with(&right[..])];
                cpu.batched_product(factors, shape, &mut out.write());
            }
            Hardware::Gpu(gpu) => {
                let factors = [x, weights].map(|factor| factor.with(factor.values.memory()));
                gpu.batched_product(factors, shape, out.memory())?;
            }
        }
        Ok(())
    }

    /// Replaces each row by `softmax(scale · row)`.
    pub(super) fn softmax(&self, x: &Tensor, scale: f32) -> Result<()> {
        match self.hardware() {
            Hardware::Cpu(cpu) => cpu.softmax(&mut x.write(), x.columns(), scale),
            Hardware::Gpu(gpu) => gpu.softmax(x.memory(), x.columns(), scale)?,
        }
        Ok(())
    }

    /// Turns the gradient of that softmax's output, `out`, into its input's.
    pub(super) fn softmax_backward(
        &self,
        out: &Tensor,
        gradient: &Tensor,
        scale: f32,
    ) -> Result<()> {
        let width = out.columns();
        match self.hardware() {
            Hardware::Cpu(cpu) => {
                cpu.softmax_backward(&out.read(), &mut gradient.write(), width, scale)
            }
            Hardware::Gpu(gpu) => {
                gpu.softmax_backward(out.memory(), gradient.memory(), width, scale)?
            }
        }
        Ok(())
    }
}
