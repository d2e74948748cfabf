//! Lets a profiler see when the pool's workers are at work.

use std::sync::OnceLock;
use std::thread::{self, ThreadId};
use std::time::Instant;

/// Is told, by a thread that ends another's task, whose it was and when it began.
type Watcher = fn(ThreadId, Instant);

static WATCHER: OnceLock<Watcher> = OnceLock::new();

/// The first watcher stays for good.
pub fn watch_tasks(watcher: Watcher) {
    WATCHER.get_or_init(|| watcher);
}

/// Wraps the `task` of a job that this thread is about to share.
pub(super) fn watched(task: impl Fn(usize) + Sync) -> impl Fn(usize) + Sync {
    let watch = WATCHER.get().map(|watcher| (watcher, thread::current().id()));
    move |index| {
        let helping = watch.filter(|&(_, caller)| caller != thread::current().id());
        let begun = helping.map(|watch| (watch, Instant::now()));
        task(index);
        if let Some(((watcher, caller), start)) = begun {
            watcher(caller, start);
        }
    }
}
