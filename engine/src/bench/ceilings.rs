//! The most that a device can compute and read in a second, as measured by loops that do nothing
//! else. Whatever disturbs such a loop only slows it, so the best of several runs counts.

use std::collections::HashMap;

use emend_kernels::Precision;

use super::Hardware;
use super::timing::time_each;
use crate::{Device, Result, Tensor};

/// Long enough to hide a launch, and short enough that some run is not interrupted.
const RUN_SECONDS: f64 = 1e-3;
const RUNS: usize = 32;
const QUICK_RUNS: usize = 3;
/// Many times any processor's or GPU's last cache.
pub const BEYOND_CACHES: usize = 512 << 20;
/// Less than this is read too quickly for the loop to reach its pace.
const FEWEST_BYTES: usize = 32 << 10;

/// Operations a second, a multiply-add being two, with the instructions that the device's matrix
/// product uses in this precision.
pub fn compute_ceiling(device: &Device, precision: Precision) -> Result<f64> {
    best_rate(device, |rounds| match device.hardware() {
        Hardware::Cpu(cpu) => Ok(cpu.probe_arithmetic(precision, rounds)),
        Hardware::Gpu(gpu) => Ok(gpu.probe_arithmetic(precision, rounds)?),
    })
}

/// Bytes a second, when the same `bytes` are read over and over. [`BEYOND_CACHES`] gives the rate
/// of main memory.
pub fn memory_ceiling(device: &Device, bytes: usize) -> Result<f64> {
    Bandwidths::new(device, bytes)?.ceiling(bytes)
}

/// The memory ceilings for working sets up to some size, each measured when it is first wanted.
pub struct Bandwidths {
    device: Device,
    memory: Tensor,
    measured: HashMap<usize, f64>,
}

impl Bandwidths {
    pub fn new(device: &Device, most_bytes: usize) -> Result<Self> {
        let memory = device.allocate([1, Self::class(most_bytes) / size_of::<f32>()])?;
        // Pages that were never written are all the same page.
        device.kernels().fill(0.3, &memory)?;
        Ok(Self { device: device.clone(), memory, measured: HashMap::new() })
    }

    /// Rounded down, since a smaller set is never slower to read.
    fn class(bytes: usize) -> usize {
        1 << bytes.max(FEWEST_BYTES).ilog2()
    }

    fn most_bytes(&self) -> usize {
        self.memory.columns() * size_of::<f32>()
    }

    /// Bytes a second for a working set of `bytes`.
    pub fn ceiling(&mut self, bytes: usize) -> Result<f64> {
        let bytes = Self::class(bytes).min(self.most_bytes());
        if !self.measured.contains_key(&bytes) {
            let read = |passes| self.read(&self.device, bytes, passes).map(|()| passes * bytes);
            self.measured.insert(bytes, best_rate(&self.device, read)?);
        }
        Ok(self.measured[&bytes])
    }

    /// The rate of main memory on `device`'s threads, wherever they run at this moment. Two cores of
    /// one chiplet share a link to memory, so moving a thread can nearly double the rate.
    pub(super) fn main_memory_now(&self, device: &Device) -> Result<f64> {
        let seconds = time_each(device, QUICK_RUNS, || Ok(()), || self.evict(device))?;
        Ok(self.most_bytes() as f64 / seconds.into_iter().fold(f64::INFINITY, f64::min))
    }

    /// Pushes everything else out of the caches of `device`'s threads.
    pub(super) fn evict(&self, device: &Device) -> Result<()> {
        self.read(device, self.most_bytes(), 1)
    }

    fn read(&self, device: &Device, bytes: usize, passes: usize) -> Result<()> {
        let words = bytes / size_of::<f32>();
        match device.hardware() {
            Hardware::Cpu(cpu) => {
                cpu.probe_reading(bytemuck::cast_slice(&self.memory.read()[..words]), passes);
            }
            Hardware::Gpu(gpu) => gpu.probe_reading(self.memory.memory(), words, passes)?,
        }
        Ok(())
    }
}

/// `probe` repeats its loop as often as it is told, and returns the amount of work that this was.
fn best_rate(device: &Device, probe: impl Fn(usize) -> Result<usize>) -> Result<f64> {
    let best_of = |runs, repeats| -> Result<_> {
        let mut amount = 0;
        let run = || probe(repeats).map(|done| amount = done);
        let seconds = time_each(device, runs, || Ok(()), run)?;
        Ok((amount as f64, seconds.into_iter().fold(f64::INFINITY, f64::min)))
    };
    let mut repeats = 1;
    while best_of(3, repeats)?.1 < RUN_SECONDS && repeats < 1 << 28 {
        repeats *= 2;
    }
    let (amount, seconds) = best_of(RUNS, repeats)?;
    Ok(amount / seconds)
}
