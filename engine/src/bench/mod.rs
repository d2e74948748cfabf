//! Timing the kernels alone, on seeded inputs and with warm caches.
//!
//! `benches/gpu_check` builds the same work in PyTorch from a case's fields.

mod cases;
mod ceilings;
mod layers;
mod syntax;
mod timing;

use std::fmt;

use emend_kernels::Precision;
use emend_kernels::cpu::Cpu;
use emend_kernels::cuda::Cuda;

use crate::selftest::Inputs;
use crate::{Device, Result, Shape, Tensor};
pub use cases::{BART_BASE, BART_LARGE, Size, TINY};
pub use ceilings::{BEYOND_CACHES, Bandwidths, compute_ceiling, memory_ceiling};
pub use timing::Timing;

/// A device's own kernels, for those that only benchmarks use.
enum Hardware<'a> {
    Cpu(&'a Cpu),
    Gpu(&'a Cuda),
}

impl Device {
    fn hardware(&self) -> Hardware<'_> {
        let cpu = self.kernels().cpu().map(Hardware::Cpu);
        cpu.or(self.kernels().cuda().map(Hardware::Gpu)).expect("a device is one or the other")
    }

    /// Whether this is the CUDA simulator, whose times say nothing about a GPU.
    pub fn is_simulated(&self) -> bool {
        self.kernels().cuda().is_some_and(Cuda::is_simulated)
    }
}

/// One call of the kernels under test. Inputs are made beforehand, and it can be repeated.
type Work = Box<dyn FnMut() -> Result<()>>;

/// Puts a case's inputs on the device.
type Prepare = Box<dyn Fn(&mut Setup) -> Result<Work>>;

/// An operation at one shape.
pub struct Case {
    pub operation: &'static str,
    /// Whether the backward pass is timed along with the forward one.
    pub backward: bool,
    pub model: &'static str,
    pub dimensions: Vec<(&'static str, usize)>,
    prepare: Prepare,
}

impl Case {
    pub fn time(&self, device: &Device, precision: Precision) -> Result<Timing> {
        device.expect_precision(precision)?;
        let mut setup = Setup { device: device.clone(), precision, inputs: Inputs(1) };
        timing::measure(device, (self.prepare)(&mut setup)?)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let passes = if self.backward { "forward+backward" } else { "forward" };
        let sizes: Vec<String> = self.dimensions.iter().map(|(_, size)| size.to_string()).collect();
        write!(f, "{} {passes} {} {}", self.operation, self.model, sizes.join("x"))
    }
}

struct Setup {
    device: Device,
    precision: Precision,
    inputs: Inputs,
}

impl Setup {
    /// Never zeros: they draw less power, so a GPU multiplies them faster than real data.
    fn random(&mut self, shape: Shape) -> Result<Tensor> {
        self.device.upload(&self.inputs.values(shape[0] * shape[1], 1.0), shape)
    }
}
