//! Timing the kernels alone, against what the device could do at best. See docs/kernels.md.
//!
//! [`cases`] lists the shapes. Each kernel has a builder, which takes its inputs from a
//! [`Setup`](setup::Setup) and tells it what the results must be. [`Bench`] does the rest.
//! `benches/gpu_check` builds the same work in PyTorch from a case's fields.

mod attention;
mod biaffine;
mod cases;
mod ceilings;
mod checks;
mod gcn;
mod layers;
mod measure;
mod products;
mod search;
mod setup;
mod timing;
mod unfused;
mod vocabulary;

use std::fmt;

use emend_kernels::Precision;
use emend_kernels::cpu::Cpu;
use emend_kernels::cuda::Cuda;
pub use emend_kernels::cuda::Occupancy;
pub use emend_kernels::heap::CountingAllocator;

use crate::{Device, Error, Result};
pub use cases::{BART_BASE, BART_LARGE, Size, TINY};
pub use ceilings::{BEYOND_CACHES, Bandwidths, compute_ceiling, memory_ceiling};
pub use measure::{Bench, Measurement, Profile, Roofline};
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

    /// `None` for a GPU.
    pub fn threads(&self) -> Option<usize> {
        self.kernels().cpu().map(Cpu::threads)
    }

    /// Whether this is the CUDA simulator, whose times say nothing about a GPU.
    pub fn is_simulated(&self) -> bool {
        self.kernels().cuda().is_some_and(Cuda::is_simulated)
    }
}

/// One call of the kernels under test. Inputs are made beforehand, and it can be repeated.
type Work = Box<dyn FnMut() -> Result<()>>;

/// Puts a case's inputs on the device.
type Builder = fn(&mut setup::Setup) -> Result<Work>;

/// Where a kernel's operands take the precision that is asked for. Elsewhere they are f32.
#[derive(Clone, Copy)]
enum Rounding {
    Always,
    OnGpu,
    Never,
}

/// An operation at one shape.
#[derive(Clone)]
pub struct Case {
    pub operation: &'static str,
    /// Whether the backward pass is timed along with the forward one.
    pub backward: bool,
    pub model: &'static str,
    pub dimensions: Vec<(&'static str, usize)>,
    /// Whether a product's weights, or any other kernel's data, come from main memory.
    pub cold: bool,
    rounding: Rounding,
    build: Builder,
}

/// Checking a sentence takes time in the square of its length.
const LONGEST_SENTENCE: usize = 512;
/// Of all the dimensions' product: a minute's arithmetic for a processor, and far from overflow.
const LARGEST_VOLUME: usize = 1 << 42;

impl Case {
    /// The precision that the case computes in when it is asked for `precision`.
    pub fn precision(&self, device: &Device, precision: Precision) -> Precision {
        match self.rounding {
            Rounding::Always => precision,
            Rounding::OnGpu if device.is_gpu() => precision,
            _ => Precision::F32,
        }
    }

    pub fn with_cold(&self, cold: bool) -> Self {
        Self { cold, ..self.clone() }
    }

    fn size(&self, name: &str) -> Option<usize> {
        self.dimensions.iter().find(|(own, _)| *own == name).map(|&(_, size)| size)
    }

    /// Fails for dimensions that the kernel does not take.
    pub fn validate(&self) -> Result<()> {
        let volume = self.dimensions.iter().fold(1, |all, (_, size)| size.saturating_mul(all));
        let faults = [
            (volume == 0, "a dimension is zero".to_owned()),
            (volume > LARGEST_VOLUME, "the dimensions multiply to more than 2⁴²".into()),
            (
                self.size("length") > Some(LONGEST_SENTENCE),
                format!("`length` is more than {LONGEST_SENTENCE}"),
            ),
            (self.size("labels") == Some(1), "`labels` is less than 2".into()),
            (self.size("beams") > Some(64), "`beams` is more than 64".into()),
            (self.size("k") > self.size("vocabulary"), "`k` is more than `vocabulary`".into()),
        ];
        faults.into_iter().find(|fault| fault.0).map_or(Ok(()), |fault| Err(Error::Bench(fault.1)))
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let passes = if self.backward { "forward+backward" } else { "forward" };
        let sizes: Vec<String> = self.dimensions.iter().map(|(_, size)| size.to_string()).collect();
        let cache = if self.cold { " cold" } else { "" };
        write!(f, "{} {passes} {} {}{cache}", self.operation, self.model, sizes.join("x"))
    }
}
