//! Launchers for the loops that measure a GPU's ceilings.

use super::launch::Grid;
use super::{Cuda, Memory, Result};
use crate::Precision;

/// Half of what a multiprocessor holds on most GPUs, and all of it on the smallest.
const THREADS_FOR_EACH_MULTIPROCESSOR: usize = 1024;
const BLOCK_THREADS: usize = 256;

impl Cuda {
    /// Whether the driver is the test suite's stand-in, whose times say nothing about a GPU.
    pub fn is_simulated(&self) -> bool {
        self.context.name.contains("simulator")
    }

    /// Enough to keep the GPU busy. The simulator runs threads in turn, so one block does that.
    fn probe_threads(&self) -> usize {
        match self.is_simulated() {
            true => BLOCK_THREADS,
            false => self.context.multiprocessors * THREADS_FOR_EACH_MULTIPROCESSOR,
        }
    }

    /// As [`Cpu::probe_arithmetic`](crate::cpu::Cpu::probe_arithmetic).
    pub fn probe_arithmetic(&self, precision: Precision, rounds: usize) -> Result<usize> {
        self.expect_precision(precision)?;
        let (kernel, multiplications) = match precision {
            Precision::Bf16 => ("probe_bf16_arithmetic", 8 * (16 * 8 * 16) / 32),
            _ => ("probe_f32_arithmetic", 64),
        };
        let threads = self.probe_threads();
        self.launch(kernel, Grid::Threads(threads), &[&0.3f32, &rounds, &self.allocate(threads)?])?;
        Ok(2 * multiplications * rounds * threads)
    }

    /// Reads the first `words` of `memory`, `passes` times.
    pub fn probe_reading(&self, memory: &Memory, words: usize, passes: usize) -> Result<()> {
        assert!((4..=memory.words()).contains(&words) && words.is_power_of_two());
        let threads = self.probe_threads();
        let sums = self.allocate(threads)?;
        self.launch(
            "probe_reading",
            Grid::Threads(threads),
            &[memory, &(words / 4), &passes, &sums],
        )
    }
}
