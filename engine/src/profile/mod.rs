//! The profiler: a trace of scopes and kernels, and each kernel's total time.
//!
//! Models name their layers with [`scope`] and [`numbered`]. A device that is opened after [`start`]
//! has its back end wrapped, so that every kernel is a slice too. With the profiler off, a scope
//! costs one load and a branch, and a kernel nothing.
//!
//! Names are `&'static str` and sizes are numbers, so a user's text cannot reach the trace.

mod gpu;
mod scope;
mod summary;
mod trace;
mod watched;
mod work;
mod workers;

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use emend_kernels::cuda::Cuda;
use parking_lot::Mutex;

use crate::backend::Backend;
pub(crate) use scope::{Path, Retraced, depth};
pub use scope::{Scope, numbered, scope};
pub use summary::{Clock, Summary, Total};
use trace::{Category, Trace};
pub use trace::{MOST_SLICES, OPENING};
pub(crate) use watched::{Watched, Watcher};
pub use work::OperationCount;
pub(crate) use work::Work;

static ON: AtomicBool = AtomicBool::new(false);
static RECORDER: Mutex<Option<Recorder>> = Mutex::new(None);

struct Recorder {
    trace: Trace,
    summary: Summary,
}

/// Starts to record the whole process into `file`, which must be empty. From here on the file is
/// a complete JSON document between any two writes, however the process ends.
pub fn start(file: File) -> io::Result<()> {
    let trace = Trace::begin(file, MOST_SLICES)?;
    *RECORDER.lock() = Some(Recorder { trace, summary: Summary::default() });
    emend_kernels::cpu::watch_tasks(workers::note_task);
    ON.store(true, Ordering::Relaxed);
    Ok(())
}

/// Writes what is left. It fails if any write has.
pub fn finish() -> io::Result<Summary> {
    gpu::collect();
    ON.store(false, Ordering::Relaxed);
    let Some(Recorder { trace, summary }) = RECORDER.lock().take() else {
        return Ok(Summary::default());
    };
    let (elapsed, left_out) = (trace.elapsed(), trace.left_out());
    trace.end().map(|()| summary.over(elapsed, left_out))
}

#[inline]
pub(crate) fn is_on() -> bool {
    ON.load(Ordering::Relaxed)
}

fn record(entry: impl FnOnce(&mut Recorder)) {
    if let Some(recorder) = &mut *RECORDER.lock() {
        entry(recorder);
    }
}

pub(crate) fn introduce(device: &dyn Backend) {
    if device.cuda().is_some() {
        gpu::load_nvtx();
    }
    record(|recorder| recorder.trace.name_process(&format!("emend on {device}")));
}

/// Runs a kernel as a slice. On a `gpu` that slice is only the launch, and the GPU's track gets
/// another.
pub(crate) fn kernel<T>(
    gpu: Option<&Cuda>,
    name: &'static str,
    work: Work,
    run: impl FnOnce() -> T,
) -> T {
    let Some(gpu) = gpu else {
        let _slice = Scope::of_kernel(name, work, Category::Kernel);
        return run();
    };
    gpu::collect_if_many();
    let _slice = Scope::of_kernel(name, work, Category::Launch);
    gpu::timed(gpu, name, work, run)
}
