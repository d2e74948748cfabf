//! Points in the stream, for a profiler to time the work between them.

use super::graph::CAPTURING;
use super::timing::Event;
use super::{Cuda, Result};

pub struct Mark {
    event: Event,
    /// Keeps the context alive for as long as the event.
    gpu: Cuda,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Mark {}

impl Cuda {
    /// Marks the end of the work queued so far. Work that is being captured as a graph is not
    /// running, and so gives `None`.
    pub fn mark(&self) -> Result<Option<Mark>> {
        let _turn = self.context.enter()?;
        if CAPTURING.get() {
            return Ok(None);
        }
        Ok(Some(Mark { event: Event::record(self.context.stream)?, gpu: self.clone() }))
    }
}

impl Mark {
    pub fn gpu(&self) -> &Cuda {
        &self.gpu
    }

    /// The GPU must have reached both marks.
    pub fn seconds_until(&self, later: &Self) -> Result<f64> {
        let _turn = self.gpu.context.enter()?;
        self.event.seconds_until(&later.event)
    }
}
