//! Where tensors live and kernels run.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;
use emend_kernels::Precision;
use emend_kernels::cpu::{Cpu, Isa};
use emend_kernels::cuda::Cuda;

use crate::backend::{Backend, Host};
use crate::buffer::Buffer;
use crate::{Error, Indices, Result, Shape, Tensor};

/// A cheap handle; clones share threads and memory.
#[derive(Clone)]
pub struct Device {
    backend: Arc<dyn Backend>,
}

impl Device {
    pub fn cpu(isa: Isa, threads: usize) -> Result<Self> {
        let cpu = Cpu::new(isa, threads).map_err(Error::Threads)?;
        Ok(Self::new(Host::new(cpu)))
    }

    pub fn cuda(index: usize) -> Result<Self> {
        Ok(Self::new(Cuda::open(index)?))
    }

    pub(crate) fn new(backend: impl Backend + 'static) -> Self {
        Self { backend: Arc::new(backend) }
    }

    pub fn is_gpu(&self) -> bool {
        self.backend.cuda().is_some()
    }

    /// A tensor whose values mean nothing until they are written.
    pub fn allocate(&self, shape: Shape) -> Result<Tensor> {
        Ok(Tensor::new(self.backend.allocate(shape[0] * shape[1])?, shape))
    }

    pub fn zeros(&self, shape: Shape) -> Result<Tensor> {
        let tensor = self.allocate(shape)?;
        self.backend.fill(0.0, &tensor)?;
        Ok(tensor)
    }

    pub fn upload(&self, values: &[f32], shape: Shape) -> Result<Tensor> {
        let tensor = self.allocate(shape)?;
        tensor.assign(values)?;
        Ok(tensor)
    }

    pub fn indices(&self, values: &[u32]) -> Result<Indices> {
        let end = values.iter().max().map_or(0, |&largest| largest as usize + 1);
        Ok(Indices::new(self.buffer_of(values)?, values.len(), end))
    }

    /// Fails if the device cannot multiply in this precision.
    pub fn expect_precision(&self, precision: Precision) -> Result<()> {
        self.backend.expect_precision(precision)
    }

    /// The fastest precision that decodes well on this device.
    pub fn inference_precision(&self) -> Precision {
        self.backend.inference_precision()
    }

    /// The fastest precision that trains frozen weights' gradients well on this device.
    pub fn training_precision(&self) -> Precision {
        self.backend.training_precision()
    }

    /// As [`Cpu::side_by_side`]. A GPU runs `work` once.
    pub fn side_by_side<R: Send>(&self, most: usize, work: impl Fn() -> R + Sync) -> Vec<R> {
        match self.backend.cpu() {
            Some(cpu) => cpu.side_by_side(most, work),
            None => vec![work()],
        }
    }

    /// Waits until all work given to the device is done.
    pub fn synchronise(&self) -> Result<()> {
        Ok(self.backend.cuda().map_or(Ok(()), Cuda::synchronise)?)
    }

    pub(crate) fn buffer_of<T: Pod>(&self, values: &[T]) -> Result<Buffer> {
        let buffer = self.backend.allocate(size_of_val(values) / size_of::<u32>())?;
        buffer.assign(values)?;
        Ok(buffer)
    }

    pub(crate) fn kernels(&self) -> &dyn Backend {
        &*self.backend
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.backend.fmt(f)
    }
}
