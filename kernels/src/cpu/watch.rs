//! Lets a profiler see when the pool's threads are at work.

use std::sync::OnceLock;
use std::time::Instant;

static WATCHER: OnceLock<fn(Instant)> = OnceLock::new();

/// From now on, a thread that ends a shared task tells `watcher` when it began. The first stays.
pub fn watch_tasks(watcher: fn(Instant)) {
    WATCHER.get_or_init(|| watcher);
}

#[inline(always)]
pub(super) fn watched(task: impl FnOnce()) {
    let watch = WATCHER.get().map(|watcher| (watcher, Instant::now()));
    task();
    if let Some((watcher, started)) = watch {
        watcher(started);
    }
}
