//! How a case is timed. `benches/gpu_check/stopwatch.py` does the same for PyTorch.

use std::time::Instant;

use super::Work;
use crate::{Device, Result};

/// A sample repeats the work for about this long, which hides the cost of reading the clock.
const SAMPLE_SECONDS: f64 = 2e-3;
const MOST_CALLS: usize = 256;
const SAMPLES: usize = 15;
/// Work that takes longer than this varies little, and gets fewer samples.
const SLOW_SECONDS: f64 = 0.02;
const SLOW_SAMPLES: usize = 3;

/// Seconds for one call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    pub median: f64,
    /// The distance between the quartiles, as a share of the median.
    pub spread: f64,
}

impl Timing {
    /// There must be at least one sample.
    pub fn of(mut seconds: Vec<f64>) -> Self {
        seconds.sort_by(f64::total_cmp);
        let [low, median, high] = [1, 2, 3].map(|quarter| seconds[seconds.len() * quarter / 4]);
        Self { median, spread: (high - low) / median }
    }
}

/// How a case's calls are grouped into samples.
#[derive(Clone, Copy)]
pub(super) enum Method {
    /// Back to back, and on a GPU as a graph. `copies` of some weights take turns.
    InRuns { copies: usize },
    /// One call a sample, for work that a graph cannot hold.
    Singly,
    /// One call a sample, each after the caches are emptied.
    AfterEviction,
}

/// The work has run once already, which loads its kernels and fills the memory pool.
pub(super) fn measure(
    device: &Device,
    method: Method,
    evict: impl Fn() -> Result<()>,
    mut work: Work,
) -> Result<Timing> {
    let mut sample = |calls, samples| match method {
        Method::InRuns { .. } => time_runs(device, &mut work, calls, samples),
        Method::Singly => time_each(device, samples, || Ok(()), &mut work),
        Method::AfterEviction => time_each(device, samples, &evict, &mut work),
    };
    let estimate = sample(1, 1)?[0];
    let mut calls = ((SAMPLE_SECONDS / estimate) as usize).clamp(1, MOST_CALLS);
    if let (Method::InRuns { copies }, true) = (method, device.is_gpu()) {
        // A graph replays the same calls, so they must go through all the copies.
        calls = calls.next_multiple_of(copies);
    }
    let samples = if estimate > SLOW_SECONDS { SLOW_SAMPLES } else { SAMPLES };
    Ok(Timing::of(sample(calls, samples)?))
}

/// Each sample's seconds for one call.
fn time_runs(device: &Device, work: &mut Work, calls: usize, samples: usize) -> Result<Vec<f64>> {
    let repeated = || (0..calls).try_for_each(|_| work());
    let seconds = match device.kernels().cuda() {
        Some(gpu) => gpu.time_replays(samples, repeated)?,
        None => time_each(device, samples, || Ok(()), repeated)?,
    };
    Ok(seconds.into_iter().map(|total| total / calls as f64).collect())
}

/// The seconds of each of `samples` calls of `work`. `before` precedes each, and is not timed.
pub(super) fn time_each(
    device: &Device,
    samples: usize,
    mut before: impl FnMut() -> Result<()>,
    mut work: impl FnMut() -> Result<()>,
) -> Result<Vec<f64>> {
    if let Some(gpu) = device.kernels().cuda() {
        return gpu.time_each(samples, before, work);
    }
    let time = |_| {
        before()?;
        let started = Instant::now();
        work().map(|()| started.elapsed().as_secs_f64())
    };
    (0..samples).map(time).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_moves_neither_the_median_nor_the_spread() {
        let timing = Timing::of(vec![900.0, 3.0, 4.0, 5.0, 2.0]);
        assert_eq!(timing, Timing { median: 4.0, spread: 0.5 });
        assert_eq!(Timing::of(vec![2.0]), Timing { median: 2.0, spread: 0.0 });
    }
}
