//! What the CPU pool's workers did for a kernel.
//!
//! A task lasts microseconds, so a slice for each would swamp the trace. A worker only extends its
//! latest stint, and the kernel's caller turns that into one slice.

use std::sync::{Arc, Weak};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::trace::{Category, Slice, Trace, Track};
use super::{Work, is_on};

/// Tasks in a row for one caller.
struct Stint {
    caller: ThreadId,
    start: Instant,
    end: Instant,
    tasks: usize,
    busy: Duration,
}

struct Worker {
    track: Arc<Track>,
    unreported: Vec<Stint>,
    last_caller: Option<ThreadId>,
}

static WORKERS: Mutex<Vec<Weak<Mutex<Worker>>>> = Mutex::new(Vec::new());

thread_local! {
    static THIS_WORKER: Arc<Mutex<Worker>> = {
        let worker = Worker { track: Track::of_this_thread(), unreported: vec![], last_caller: None };
        let worker = Arc::new(Mutex::new(worker));
        WORKERS.lock().push(Arc::downgrade(&worker));
        worker
    };
}

pub(super) fn note_task(caller: ThreadId, start: Instant) {
    if !is_on() {
        return;
    }
    let end = Instant::now();
    THIS_WORKER.with(|worker| {
        let worker = &mut *worker.lock();
        let goes_on = worker.last_caller.replace(caller) == Some(caller);
        match worker.unreported.last_mut().filter(|stint| goes_on && stint.caller == caller) {
            Some(stint) => {
                (stint.end, stint.tasks) = (end, stint.tasks + 1);
                stint.busy += end - start;
            }
            None => {
                worker.unreported.push(Stint { caller, start, end, tasks: 1, busy: end - start })
            }
        }
    });
}

/// Credits the slice that this thread has just closed with what the workers did in it.
pub(super) fn report(&Slice { label, start: opened, .. }: &Slice, trace: &mut Trace) {
    let caller = thread::current().id();
    WORKERS.lock().retain(|worker| {
        let Some(worker) = worker.upgrade() else { return false };
        let Worker { track, unreported, .. } = &mut *worker.lock();
        let stints = unreported.extract_if(.., |stint| stint.caller == caller);
        for Stint { start, end, tasks, busy, .. } in stints.filter(|stint| stint.start >= opened) {
            let work =
                Work::default().with("tasks", tasks).with("busy_ns", busy.as_nanos() as usize);
            trace.add(track, &Slice { label, category: Category::Worker, work, start, end });
        }
        true
    });
}
