//! Sharing the models among requests.
//!
//! Short texts and long ones wait in two lanes, which take turns. A turn is one batch, to which
//! the lane's texts each add a sentence, round and round, until it is expected to fill the turn's
//! time. So a short text waits for at most one turn of the long ones, and never shares their batch.
//! A sentence's result does not depend on its batch, so none of this shows in an answer.

mod job;
mod pace;
mod worker;

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use emend_engine::{Error, GpuError};
use emend_infer::Rewriter;
use emend_text::segment::{Mode, Segmenter};
use job::Job;
use worker::Worker;

use crate::metrics::Metrics;
use crate::queue::{Request, Task};
use crate::reply::Refusal;
use crate::{DeviceFault, Limits, Models, log};

/// On two cores, time enough for a full batch.
const SHORT_TEXTS_TURN: Duration = Duration::from_millis(800);
/// A short text is answered within a second even if this turn takes twice its estimate.
const LONG_TEXTS_TURN: Duration = Duration::from_millis(400);
/// The part of a turn's time that is then spent waiting for its clients to send again.
const PATIENCE: f32 = 0.03;

type Lane<'a> = VecDeque<Job<'a>>;

/// Answers `requests` until their senders have gone.
pub fn run<R: Rewriter>(
    models: &Models<R>,
    requests: &Receiver<Request>,
    limits: Limits,
    metrics: &Metrics,
    fault: &DeviceFault,
) {
    let rewriter = &models.corrector.rewriter;
    let fits = |sentence: &str| rewriter.fits(sentence);
    let segmenter = |task| match (task, &models.parser) {
        // As in `emend parse`, nothing is hidden and no sentence is too long.
        (Task::Parse { .. }, Some(parser)) => {
            Segmenter::new(Mode { plain: true, ..Mode::default() }, &|_| true)
                .in_language(parser.language())
        }
        _ => Segmenter::new(models.corrector.mode, &fits).in_language(rewriter.language()),
    };
    let worker = Worker::new(models, limits.cache_sentences, metrics);
    let mut scheduler = Scheduler { worker, metrics, fault };
    let mut lanes = [Lane::new(), Lane::new()];
    let mut arrivals = Vec::new();

    for (lane, time) in [SHORT_TEXTS_TURN, LONG_TEXTS_TURN].into_iter().enumerate().cycle() {
        if arrivals.is_empty() && lanes.iter().all(Lane::is_empty) {
            let Ok(request) = requests.recv() else { return };
            arrivals.push(request);
        }
        for request in arrivals.drain(..).chain(requests.try_iter()) {
            let segmenter = segmenter(request.task);
            lanes[usize::from(request.is_long)].push_back(Job::new(request, segmenter));
        }
        let started = Instant::now();
        let finished = scheduler.take_turn(&mut lanes[lane], time);
        arrivals.extend(requests.try_iter());

        // Busy clients send again at once. Without a short wait for them, they would just miss the
        // next batch, and so split into two groups with half a batch each.
        let (clients, until) =
            (finished.len(), Instant::now() + started.elapsed().mul_f32(PATIENCE));
        finished.into_iter().for_each(|job| job.request.reply(job.outcome));
        let next = |_| requests.recv_timeout(until.checked_duration_since(Instant::now())?).ok();
        arrivals.extend((0..clients).map_while(next));
    }
}

struct Scheduler<'a, R> {
    worker: Worker<'a, R>,
    metrics: &'a Metrics,
    fault: &'a DeviceFault,
}

impl<R: Rewriter> Scheduler<'_, R> {
    /// Runs one batch, and takes the jobs that it finishes out of the lane.
    fn take_turn<'j>(&mut self, lane: &mut Lane<'j>, time: Duration) -> Vec<Job<'j>> {
        let before = lane.len();
        lane.retain(|job| !job.request.is_abandoned());
        self.metrics.abandoned.inc_by((before - lane.len()) as u64);

        let mut finished = self.fill_batch(lane, time);
        let jobs = finished.iter_mut().chain(&mut *lane);
        let mut jobs: Vec<&mut Job> = jobs.filter(|job| !job.turn.is_empty()).collect();
        let parts = jobs.iter_mut().flat_map(|job| &mut job.turn);
        let has_failed = self.attempt(|worker| worker.run(parts)).is_err();
        for job in jobs {
            // One text must not fail those that happened to share its batch.
            if has_failed
                && let Err(refusal) = self.attempt(|worker| worker.run(job.turn.iter_mut()))
            {
                job.outcome = Err(refusal);
            }
            job.end_turn();
        }
        let (failed, live) = lane.drain(..).partition::<Lane, _>(Job::is_spent);
        *lane = live;
        finished.extend(failed);
        finished
    }

    /// Returns the jobs that have given all they had. Those that gave nothing are left in front.
    fn fill_batch<'j>(&mut self, lane: &mut Lane<'j>, time: Duration) -> Vec<Job<'j>> {
        let deadline = Instant::now() + time;
        let (mut spent, mut estimate) = (Vec::new(), Duration::ZERO);
        while Instant::now() + estimate < deadline
            && let Some(mut job) = lane.pop_front()
        {
            match self.attempt(|worker| job.give_sentence(worker, deadline)) {
                Ok(more) => estimate += more,
                Err(refusal) => job.outcome = Err(refusal),
            }
            if job.is_spent() { spent.push(job) } else { lane.push_back(job) }
        }
        spent
    }

    /// Only the engine's errors are logged in full, since any other might quote the text.
    fn attempt<T>(
        &mut self,
        step: impl FnOnce(&mut Worker<R>) -> anyhow::Result<T>,
    ) -> Result<T, Refusal> {
        if self.fault.get().is_some() {
            return Err(Refusal::device_fault());
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| step(&mut self.worker)));
        outcome.map_err(|_| Refusal::internal())?.map_err(|error| {
            let Some(cause) = error.downcast_ref::<Error>() else {
                log(format_args!("error: a model failed on a text"));
                return Refusal::internal();
            };
            log(format_args!("error: {cause}"));
            if !matches!(cause, Error::Gpu(GpuError::Driver { .. })) {
                return Refusal::internal();
            }
            self.fault.get_or_init(|| cause.to_string());
            self.metrics.device_failed.set(1);
            Refusal::device_fault()
        })
    }
}
