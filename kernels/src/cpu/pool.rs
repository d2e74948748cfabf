//! A fork-join thread pool for jobs that last microseconds.
//!
//! One decoder step is over a hundred short jobs in a row, and waking a sleeping thread takes
//! longer than many of them. So workers spin between jobs, and sleep only after a real pause.
//! Tasks are claimed one at a time, and a job never waits for a worker that has claimed none.

use std::marker::PhantomData;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

/// Polls before a waiting thread starts to offer its core to others.
const SPINS: u32 = 2_000;
/// Further polls before an idle worker sleeps.
const YIELDS: u32 = 200;

struct Job<'a> {
    task: &'a (dyn Fn(usize) + Sync),
    tasks: usize,
}

#[derive(Default)]
struct Board {
    /// The `Job` in progress, on its caller's stack.
    job: AtomicPtr<()>,
    unclaimed: AtomicUsize,
    unfinished: AtomicUsize,
    /// Threads of [`Pool::side_by_side`], each of which has taken a worker's core.
    guests: AtomicUsize,
    panicked: AtomicBool,
    closed: AtomicBool,
}

impl Board {
    /// Claims and runs one task, if any is left.
    fn help(&self) -> bool {
        let claim = |left: usize| left.checked_sub(1);
        let Ok(left) = self.unclaimed.fetch_update(Ordering::Acquire, Ordering::Relaxed, claim)
        else {
            return false;
        };
        // SAFETY: the job was posted before its tasks could be claimed, and `Pool::for_each` keeps
        // it alive until every claimed task has finished.
        let job = unsafe { &*self.job.load(Ordering::Relaxed).cast::<Job>() };
        if catch_unwind(AssertUnwindSafe(|| (job.task)(job.tasks - left))).is_err() {
            self.panicked.store(true, Ordering::Relaxed);
        }
        self.unfinished.fetch_sub(1, Ordering::Release);
        true
    }

    fn serve(&self, worker: usize) {
        let mut idle = 0;
        while !self.closed.load(Ordering::Relaxed) {
            let has_core = worker >= self.guests.load(Ordering::Relaxed);
            if has_core && self.help() {
                idle = 0;
            } else if has_core && idle < SPINS + YIELDS {
                pause(&mut idle);
            } else {
                thread::park();
                idle = 0;
            }
        }
    }
}

fn pause(polls: &mut u32) {
    *polls = polls.saturating_add(1);
    if *polls < SPINS { std::hint::spin_loop() } else { thread::yield_now() }
}

pub(super) struct Pool {
    board: Arc<Board>,
    workers: Vec<JoinHandle<()>>,
    posting: Mutex<()>,
}

impl Pool {
    pub fn new(threads: usize) -> std::io::Result<Self> {
        let mut pool = Self { board: Arc::default(), workers: Vec::new(), posting: Mutex::new(()) };
        for index in 1..threads {
            let board = Arc::clone(&pool.board);
            let worker = thread::Builder::new().name(format!("emend-{index}"));
            pool.workers.push(worker.spawn(move || board.serve(index - 1))?);
        }
        Ok(pool)
    }

    pub fn threads(&self) -> usize {
        self.workers.len() + 1
    }

    /// The workers whose cores no guest has taken.
    fn free_workers(&self) -> &[JoinHandle<()>] {
        self.workers.get(self.board.guests.load(Ordering::Relaxed)..).unwrap_or_default()
    }

    /// How many threads would share a job that was posted now.
    pub fn free_threads(&self) -> usize {
        self.free_workers().len() + 1
    }

    /// Runs `task(0)` to `task(tasks - 1)`, each once. A caller that finds the pool busy works alone.
    pub fn for_each(&self, tasks: usize, task: impl Fn(usize) + Sync) {
        let workers = self.free_workers();
        let worth_sharing = tasks > 1 && !workers.is_empty();
        let Some(Ok(turn)) = worth_sharing.then(|| self.posting.try_lock()) else {
            return (0..tasks).for_each(task);
        };
        let board = &*self.board;
        let job = Job { task: &super::watch::watched(task), tasks };
        board.job.store((&raw const job).cast_mut().cast(), Ordering::Relaxed);
        board.unfinished.store(tasks, Ordering::Relaxed);
        board.unclaimed.store(tasks, Ordering::Release);
        workers.iter().take(tasks - 1).for_each(|worker| worker.thread().unpark());

        while board.help() {}
        let mut polls = 0;
        while board.unfinished.load(Ordering::Acquire) > 0 {
            pause(&mut polls);
        }
        let panicked = board.panicked.swap(false, Ordering::Relaxed);
        drop(turn);
        assert!(!panicked, "a kernel task panicked");
    }

    /// Runs `work` on up to `most` threads at once, in place of workers. As each returns, its core
    /// goes back to helping with the others' jobs.
    pub fn side_by_side<R: Send>(&self, most: usize, work: impl Fn() -> R + Sync) -> Vec<R> {
        let (guests, others) = (&self.board.guests, most.min(self.threads()).saturating_sub(1));
        let running = AtomicUsize::new(others + 1);
        let leave = || {
            if running.fetch_sub(1, Ordering::Relaxed) > 1 {
                guests.fetch_sub(1, Ordering::Relaxed);
            }
        };
        let stay = || {
            let outcome = catch_unwind(AssertUnwindSafe(&work));
            leave();
            outcome
        };
        guests.fetch_add(others, Ordering::Relaxed);
        thread::scope(|scope| {
            let start =
                |_| thread::Builder::new().spawn_scoped(scope, stay).inspect_err(|_| leave());
            let threads: Vec<_> = (0..others).flat_map(start).collect();
            let joined =
                threads.into_iter().map(|thread| thread.join().and_then(|outcome| outcome));
            let outcomes = [stay()].into_iter().chain(joined);
            outcomes.map(|outcome| outcome.unwrap_or_else(|panic| resume_unwind(panic))).collect()
        })
    }

    /// A parallel `values.chunks_mut(size).enumerate().for_each(task)`.
    pub fn for_chunks<T: Send>(
        &self,
        values: &mut [T],
        size: usize,
        task: impl Fn(usize, &mut [T]) + Sync,
    ) {
        let length = values.len();
        let values = Disjoint::new(values);
        self.for_each(length.div_ceil(size), |index| {
            // SAFETY: each index runs once, and chunks do not overlap.
            task(index, unsafe { values.part(index * size..length.min((index + 1) * size)) });
        });
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.board.closed.store(true, Ordering::Relaxed);
        for worker in self.workers.drain(..) {
            worker.thread().unpark();
            // Workers catch their tasks' panics, so there is no error to pass on.
            let _ = worker.join();
        }
    }
}

/// A slice whose separate parts are written by different tasks.
pub(super) struct Disjoint<'a, T> {
    start: *mut T,
    length: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: sharing only hands out `&mut` parts, which `part`'s contract keeps separate.
unsafe impl<T: Send> Sync for Disjoint<'_, T> {}

impl<'a, T> Disjoint<'a, T> {
    pub fn new(values: &'a mut [T]) -> Self {
        Self { start: values.as_mut_ptr(), length: values.len(), borrow: PhantomData }
    }

    /// # Safety
    /// No other live part may overlap `range`.
    #[inline(always)]
    pub unsafe fn part(&self, range: Range<usize>) -> &'a mut [T] {
        assert!(range.start <= range.end && range.end <= self.length);
        // SAFETY: in bounds by the assertion, and exclusive by the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(range.start), range.len()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_task_runs_once_even_with_several_callers() {
        let pool = Pool::new(3).unwrap();
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    for length in 0..300 {
                        let mut counts = vec![0; length];
                        pool.for_chunks(&mut counts, 7, |_, c| c.iter_mut().for_each(|n| *n += 1));
                        assert_eq!(counts, vec![1; length]);
                    }
                });
            }
        });
    }

    #[test]
    fn guests_run_at_once_and_give_their_cores_back() {
        let pool = Pool::new(3).unwrap();
        for (most, expected) in [(0, 1), (2, 2), (9, 3)] {
            let everyone = std::sync::Barrier::new(expected);
            let sums = pool.side_by_side(most, || {
                everyone.wait();
                let total = AtomicUsize::new(0);
                pool.for_each(8, |index| _ = total.fetch_add(index, Ordering::Relaxed));
                total.into_inner()
            });
            assert_eq!(sums, vec![28; expected]);
        }
        assert!(catch_unwind(AssertUnwindSafe(|| pool.side_by_side(3, || panic!()))).is_err());
        assert_eq!(pool.board.guests.load(Ordering::Relaxed), 0);
    }

    #[test]
    fn a_panic_reaches_the_caller_and_the_pool_survives() {
        let pool = Pool::new(2).unwrap();
        let job = AssertUnwindSafe(|| pool.for_each(8, |index| assert_ne!(index, 5)));
        assert!(catch_unwind(job).is_err());
        let total = AtomicUsize::new(0);
        pool.for_each(8, |index| _ = total.fetch_add(index, Ordering::Relaxed));
        assert_eq!(total.into_inner(), 28);
    }
}
