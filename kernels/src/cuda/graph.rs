//! Repeating a run of launches as a CUDA graph.
//!
//! A decoding step is some two hundred kernels of a few microseconds each, so launching them one
//! by one would take longer than running them.

use std::cell::Cell;
use std::ptr::null_mut;

use cudarc::driver::sys;

use super::Cuda;
use super::error::{Error, Result, check};

thread_local! {
    pub(super) static CAPTURING: Cell<bool> = const { Cell::new(false) };
}

pub(super) struct Graph(sys::CUgraphExec);

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the handle is ours. A graph that is still running is freed when it ends.
        let _ = unsafe { sys::cuGraphExecDestroy(self.0) };
    }
}

impl Cuda {
    /// Does `step` until `is_done`. It must make the same launches every time and copy nothing to
    /// or from the host. `is_done` must not allocate: it could be given one of the step's buffers.
    pub fn repeat<E: From<Error>>(
        &self,
        mut step: impl FnMut() -> std::result::Result<(), E>,
        mut is_done: impl FnMut() -> Result<bool>,
    ) -> std::result::Result<(), E> {
        // The graph's buffers are idle as far as the pool knows, so other threads have to wait.
        let _turn = self.context.enter()?;
        // Capture forbids allocating. A plain step first leaves every buffer in the pool, unless
        // memory ran so short that the pool was emptied on the way.
        loop {
            let releases = self.context.releases();
            step()?;
            if is_done()? {
                return Ok(());
            }
            if self.context.releases() == releases {
                break;
            }
        }
        let graph = self.capture(step)?;
        loop {
            self.replay(&graph)?;
            if is_done()? {
                return Ok(());
            }
        }
    }

    /// The caller has kept its turn since the capture.
    pub(super) fn replay(&self, graph: &Graph) -> Result<()> {
        // SAFETY: the graph and all of its buffers are alive.
        check(unsafe { sys::cuGraphLaunch(graph.0, self.context.stream) }, "replay a graph")
    }

    pub(super) fn capture<E: From<Error>>(
        &self,
        step: impl FnOnce() -> std::result::Result<(), E>,
    ) -> std::result::Result<Graph, E> {
        let captured = |status| self.context.check_memory(status, "capture a graph");
        let (stream, mut recording, mut graph) = (self.context.stream, null_mut(), null_mut());
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the stream is ours, and the capture is ended below whatever `step` returns.
        captured(unsafe { sys::cuStreamBeginCapture_v2(stream, mode) })?;
        CAPTURING.set(true);
        let outcome = step();
        CAPTURING.set(false);
        // SAFETY: each call only writes its output, and the recording is not used after this.
        unsafe {
            let mut status = sys::cuStreamEndCapture(stream, &mut recording);
            if !recording.is_null() {
                if outcome.is_ok() {
                    status = sys::cuGraphInstantiateWithFlags(&mut graph, recording, 0);
                }
                let _ = sys::cuGraphDestroy(recording);
            }
            outcome?;
            captured(status)?;
        }
        Ok(Graph(graph))
    }
}
