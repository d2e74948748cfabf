//! Kernels' times on the GPU's own clock, and NVTX ranges.
//!
//! A launch returns before its kernel runs, so each lies between two events. Reading those means
//! waiting for the GPU, which is done rarely and for many at once.

use std::ffi::CString;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use emend_kernels::cuda::{Cuda, Mark, Nvtx, Result};
use parking_lot::Mutex;

use super::scope::Label;
use super::trace::{Category, Slice, Track};
use super::{Clock, Work, record};

/// Bounds the live events. It also keeps their distances short, which the driver gives as f32.
const MOST_UNREAD: usize = 4096;

struct Launch {
    name: &'static str,
    work: Work,
    before: Mark,
    after: Mark,
}

/// In the stream's order. A process has one GPU.
static UNREAD: Mutex<Vec<Launch>> = Mutex::new(Vec::new());
static NVTX: OnceLock<Option<Nvtx>> = OnceLock::new();

pub(super) fn load_nvtx() {
    NVTX.get_or_init(Nvtx::load);
}

pub(super) fn open_range(label: Label) -> Option<Nvtx> {
    let nvtx = (*NVTX.get()?)?;
    nvtx.push(&CString::new(label.to_string()).ok()?);
    Some(nvtx)
}

/// A GPU that has failed fails the kernel's own calls too, so errors here only cost the slice.
pub(super) fn timed<T>(gpu: &Cuda, name: &'static str, work: Work, run: impl FnOnce() -> T) -> T {
    let before = gpu.mark();
    let result = run();
    if let (Ok(Some(before)), Ok(Some(after))) = (before, gpu.mark()) {
        UNREAD.lock().push(Launch { name, work, before, after });
    }
    result
}

pub(super) fn collect_if_many() {
    if UNREAD.lock().len() >= MOST_UNREAD {
        collect();
    }
}

/// Waits for the GPU, and gives its track a slice for each launch.
pub(super) fn collect() {
    let Some(gpu) = UNREAD.lock().first().map(|launch| launch.before.gpu().clone()) else { return };
    // During a capture, waiting is forbidden.
    let Ok(Some(_)) = gpu.mark() else { return };
    let launches = std::mem::take(&mut *UNREAD.lock());
    let Ok(times) = on_host_clock(&gpu, &launches) else { return };
    let (clock, name) = match gpu.is_simulated() {
        true => (Clock::Simulator, format!("{gpu}: the host's times, not a GPU's")),
        false => (Clock::Gpu, gpu.to_string()),
    };
    let track = Track::of_gpu(name);
    record(|recorder| {
        for (&Launch { name, work, .. }, (start, length)) in launches.iter().zip(times) {
            let (label, category) = (name.into(), Category::Device);
            recorder
                .trace
                .add(&track, &Slice { label, category, work, start, end: start + length });
            recorder.summary.add(clock, name, length, work);
        }
    });
}

/// Each launch's start and length. The clocks meet at an event that the host waits for.
fn on_host_clock(gpu: &Cuda, launches: &[Launch]) -> Result<Vec<(Instant, Duration)>> {
    let Some(meeting) = gpu.mark()? else { return Ok(Vec::new()) };
    gpu.synchronise()?;
    let now = Instant::now();
    let between = |earlier: &Mark, later: &Mark| {
        earlier.seconds_until(later).map(|seconds| Duration::from_secs_f64(seconds.max(0.0)))
    };
    let place = |Launch { before, after, .. }: &Launch| {
        Ok((now - between(before, &meeting)?, between(before, after)?))
    };
    launches.iter().map(place).collect()
}
