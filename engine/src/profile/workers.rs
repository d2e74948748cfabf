//! What the CPU pool's workers did for a kernel.
//!
//! A task lasts microseconds, so a slice for each would swamp the trace. A worker only extends its
//! own stint, and the kernel's caller turns that into one slice.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::trace::{Category, Slice, Trace, Track};
use super::{Work, depth, is_on};

struct Stint {
    start: Instant,
    end: Instant,
    tasks: usize,
    busy: Duration,
}

struct Worker {
    track: Arc<Track>,
    stint: Mutex<Option<Stint>>,
}

static WORKERS: Mutex<Vec<Weak<Worker>>> = Mutex::new(Vec::new());

thread_local! {
    static THIS_WORKER: Arc<Worker> = {
        let worker = Arc::new(Worker { track: Track::of_this_thread(), stint: Mutex::default() });
        WORKERS.lock().push(Arc::downgrade(&worker));
        worker
    };
}

pub(super) fn note_task(start: Instant) {
    // The caller takes tasks too, but it has the kernel's own slice.
    if !is_on() || depth() > 0 {
        return;
    }
    let end = Instant::now();
    THIS_WORKER.with(|worker| {
        let mut stint = worker.stint.lock();
        let stint = stint.get_or_insert(Stint { start, end, tasks: 0, busy: Duration::ZERO });
        (stint.end, stint.tasks, stint.busy) = (end, stint.tasks + 1, stint.busy + (end - start));
    });
}

/// Credits the scope that has just closed with what the workers did in it.
pub(super) fn report(&Slice { label, start: opened, .. }: &Slice, trace: &mut Trace) {
    WORKERS.lock().retain(|worker| {
        let Some(worker) = worker.upgrade() else { return false };
        let stint = worker.stint.lock().take().filter(|stint| stint.start >= opened);
        if let Some(Stint { start, end, tasks, busy }) = stint {
            let work =
                Work::default().with("tasks", tasks).with("busy_ns", busy.as_nanos() as usize);
            trace
                .add(&worker.track, &Slice { label, category: Category::Worker, work, start, end });
        }
        true
    });
}
