//! Timing work on the GPU's own clock.

use std::ptr::null_mut;

use cudarc::driver::sys;

use super::Cuda;
use super::error::{Error, Result, check};

const ACTION: &str = "time its work";

/// A point in the stream, which notes when the GPU reaches it.
pub(super) struct Event(sys::CUevent);

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the handle is ours. An event that is still pending is freed when it is reached.
        let _ = unsafe { sys::cuEventDestroy_v2(self.0) };
    }
}

impl Event {
    /// The context must be current.
    pub fn record(stream: sys::CUstream) -> Result<Self> {
        let mut handle = null_mut();
        // SAFETY: the call only writes its output.
        check(unsafe { sys::cuEventCreate(&mut handle, 0) }, ACTION)?;
        let event = Self(handle);
        // SAFETY: the event and the stream are alive.
        check(unsafe { sys::cuEventRecord(event.0, stream) }, ACTION)?;
        Ok(event)
    }

    /// Both events must have been reached.
    pub fn seconds_until(&self, end: &Self) -> Result<f64> {
        let mut milliseconds = 0.0;
        // SAFETY: the call only writes its output.
        check(unsafe { sys::cuEventElapsedTime(&mut milliseconds, self.0, end.0) }, ACTION)?;
        Ok(f64::from(milliseconds) / 1e3)
    }
}

impl Cuda {
    /// The seconds that each of `samples` runs of `work` takes, after one that is not timed.
    ///
    /// A launch costs the host more than a small kernel costs the GPU, so the work is replayed as
    /// a graph. It must have run once already, so that its buffers are in the pool, and must copy
    /// nothing to or from the host.
    pub fn time_replays<E: From<Error>>(
        &self,
        samples: usize,
        work: impl FnOnce() -> std::result::Result<(), E>,
    ) -> std::result::Result<Vec<f64>, E> {
        let _turn = self.context.enter()?;
        let graph = self.capture(work)?;
        // Everything is queued before the first wait, so the GPU is never idle between two events.
        let replay = |_| self.replay(&graph).and_then(|()| Event::record(self.context.stream));
        let events: Vec<Event> = (0..=samples).map(replay).collect::<Result<_>>()?;
        self.synchronise()?;
        events.windows(2).map(|pair| Ok(pair[0].seconds_until(&pair[1])?)).collect()
    }

    /// As [`Cuda::time_replays`] with plain launches, so `work` may copy and wait. `before`
    /// precedes each run, and is not timed.
    pub fn time_each<E: From<Error>>(
        &self,
        samples: usize,
        mut before: impl FnMut() -> std::result::Result<(), E>,
        mut work: impl FnMut() -> std::result::Result<(), E>,
    ) -> std::result::Result<Vec<f64>, E> {
        let _turn = self.context.enter()?;
        let mut events = Vec::new();
        for _ in 0..samples {
            before()?;
            let start = Event::record(self.context.stream)?;
            work()?;
            events.push((start, Event::record(self.context.stream)?));
        }
        self.synchronise()?;
        events.iter().map(|(start, end)| Ok(start.seconds_until(end)?)).collect()
    }
}
