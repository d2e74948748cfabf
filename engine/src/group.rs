//! Tensors and gradients across the GPUs of several processes.

use emend_kernels::cuda::{Communicator, Nccl, Ticket};

use crate::{Device, Error, Gradients, Result, Tensor, profile};

/// One process's end of a group. Every process must make the same calls in the same order.
pub struct Group {
    communicator: Communicator,
    device: Device,
    rank: usize,
}

impl Group {
    /// Blocks until all `ranks` processes have called it.
    pub fn join(
        nccl: Nccl,
        device: &Device,
        ticket: Ticket,
        rank: usize,
        ranks: usize,
    ) -> Result<Self> {
        let cuda = device.kernels().cuda().ok_or(Error::NeedsGpu("NCCL"))?;
        let communicator = nccl.join(cuda, ticket, rank, ranks)?;
        Ok(Self { communicator, device: device.clone(), rank })
    }

    /// Each number's sum over all processes.
    pub fn sum(&self, numbers: &[f64]) -> Result<Vec<f64>> {
        Ok(self.communicator.sum_numbers(numbers)?)
    }

    /// Replaces each parameter's gradient with its sum over all processes.
    pub fn sum_gradients(&self, gradients: &mut Gradients, parameters: &[&Tensor]) -> Result<()> {
        // A process that lacks a gradient adds zeros. If all lack it, it has to stay absent, so
        // that the optimiser leaves the parameter alone as it does in a single process.
        let held: Vec<f64> =
            parameters.iter().map(|parameter| gradients.of(parameter).is_some().into()).collect();
        let mut sums = Vec::new();
        for (parameter, holders) in parameters.iter().zip(self.sum(&held)?) {
            if let Some(id) = parameter.gradient_id.filter(|_| holders > 0.0) {
                sums.push(gradients.sum_to_add_to(id, parameter.shape())?);
            }
        }
        self.sum_tensors(&sums)
    }

    /// Gives every process rank 0's values.
    pub fn broadcast(&self, tensors: &[&Tensor]) -> Result<()> {
        if self.rank != 0 {
            // Adding negative zero changes no number, not even a zero's sign.
            tensors.iter().try_for_each(|tensor| self.device.kernels().fill(-0.0, tensor))?;
        }
        self.sum_tensors(tensors.iter().copied())
    }

    fn sum_tensors<'a>(&self, tensors: impl IntoIterator<Item = &'a Tensor>) -> Result<()> {
        let _scope = profile::scope("all-reduce");
        let buffers: Vec<_> = tensors.into_iter().map(Tensor::memory).collect();
        Ok(self.communicator.sum(&buffers)?)
    }

    /// Leaves in good order. Dropping the group instead abandons the others.
    pub fn close(self) -> Result<()> {
        Ok(self.communicator.close()?)
    }
}
