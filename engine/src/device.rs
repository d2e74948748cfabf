//! Where tensors live and kernels run.

use std::fmt;
use std::sync::Arc;

use emend_kernels::cpu::{Cpu, Isa};
use emend_kernels::{Precision, selftest};

use crate::buffer::BufferPool;
use crate::{Error, Indices, Result, Shape, Tensor};

/// A cheap handle; clones share threads and memory.
#[derive(Clone)]
pub struct Device {
    cpu: Arc<Cpu>,
    buffers: BufferPool,
}

impl Device {
    pub fn cpu(isa: Isa, threads: usize) -> Result<Self> {
        let cpu = Cpu::new(isa, threads).map_err(Error::Threads)?;
        Ok(Self { cpu: Arc::new(cpu), buffers: BufferPool::default() })
    }

    /// A tensor whose values mean nothing until they are written.
    pub fn allocate(&self, shape: Shape) -> Tensor {
        Tensor::new(self.buffers.take(shape[0] * shape[1]), shape)
    }

    pub fn zeros(&self, shape: Shape) -> Tensor {
        let tensor = self.allocate(shape);
        self.cpu.fill(&mut tensor.write(), 0.0);
        tensor
    }

    pub fn upload(&self, values: &[f32], shape: Shape) -> Result<Tensor> {
        let tensor = self.allocate(shape);
        tensor.assign(values)?;
        Ok(tensor)
    }

    pub fn indices(&self, values: Vec<u32>) -> Indices {
        Indices::new(values)
    }

    /// The fastest precision that trains frozen weights' gradients well on this device.
    pub fn training_precision(&self) -> Precision {
        self.cpu.isa().training_precision()
    }

    /// Checks every kernel against its reference, one case for each item.
    pub fn selftest(&self) -> impl Iterator<Item = selftest::Outcome> {
        selftest::run(&self.cpu)
    }

    pub(crate) fn kernels(&self) -> &Cpu {
        &self.cpu
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let threads = self.cpu.threads();
        write!(
            f,
            "cpu ({}, {threads} thread{})",
            self.cpu.isa(),
            if threads == 1 { "" } else { "s" }
        )
    }
}
