//! The bounded way from a connection to the models, and back.

use std::ops::Range;
use std::sync::{Arc, mpsc};

use axum::http::StatusCode;
use emend_text::correction::Correction;
use emend_text::tree::Tree;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::timeout;

use crate::Limits;
use crate::metrics::Metrics;
use crate::reply::Refusal;

/// A paragraph or so. Longer texts queue apart, so that they never take a short one's place.
const LONGEST_SHORT_TEXT: usize = 2048;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Task {
    Correct { types: bool },
    Parse { error_labels: bool },
}

/// What a task found in a text.
#[derive(Default)]
pub struct Answer {
    /// After parsing, it has only the text.
    pub correction: Correction,
    /// Each parsed sentence, with its bytes.
    pub trees: Vec<(Range<usize>, Tree)>,
}

impl Answer {
    /// Adds the answer for the text that follows.
    pub fn append(&mut self, next: Self) {
        let offset = self.correction.source.len();
        let shift =
            |(span, tree): (Range<usize>, _)| (span.start + offset..span.end + offset, tree);
        self.trees.extend(next.trees.into_iter().map(shift));
        self.correction.append(next.correction);
    }
}

impl From<Correction> for Answer {
    fn from(correction: Correction) -> Self {
        Self { correction, trees: Vec::new() }
    }
}

pub struct Request {
    pub text: String,
    pub task: Task,
    pub is_long: bool,
    client: oneshot::Sender<Result<Answer, Refusal>>,
    place: Place,
}

impl Request {
    /// Whether the client has gone, or has been told that its time is up.
    pub fn is_abandoned(&self) -> bool {
        self.client.is_closed()
    }

    pub fn reply(self, outcome: Result<Answer, Refusal>) {
        // The client's next request must find this one's place free.
        drop(self.place);
        let _ = self.client.send(outcome);
    }
}

/// A request's share of the queue, given back when dropped.
struct Place {
    _permits: Vec<OwnedSemaphorePermit>,
    bytes: i64,
    metrics: Arc<Metrics>,
}

impl Drop for Place {
    fn drop(&mut self) {
        self.metrics.queued_requests.dec();
        self.metrics.queued_bytes.dec_by(self.bytes);
    }
}

pub struct Queue {
    requests: mpsc::Sender<Request>,
    short_places: Arc<Semaphore>,
    long_places: Arc<Semaphore>,
    long_bytes: Arc<Semaphore>,
    limits: Limits,
    metrics: Arc<Metrics>,
}

impl Queue {
    pub fn new(limits: Limits, metrics: Arc<Metrics>) -> (Self, mpsc::Receiver<Request>) {
        let (requests, receiver) = mpsc::channel();
        let [short_places, long_places, long_bytes] = [
            limits.queue_requests,
            limits.queue_requests,
            limits.queue_bytes.max(limits.text_bytes),
        ]
        .map(|permits| Arc::new(Semaphore::new(permits)));
        (Self { requests, short_places, long_places, long_bytes, limits, metrics }, receiver)
    }

    /// Dropping the future abandons the work.
    pub async fn ask(&self, text: String, task: Task) -> Result<Answer, Refusal> {
        if text.len() > self.limits.text_bytes {
            return Err(Refusal::too_long("the text", self.limits.text_bytes));
        }
        let is_long = text.len() > LONGEST_SHORT_TEXT;
        let place = self.take_place(text.len(), is_long).ok_or_else(Refusal::busy)?;
        let (client, answer) = oneshot::channel();
        // If the models' thread has gone, the request is dropped and `answer` says so.
        let _ = self.requests.send(Request { text, task, is_long, client, place });
        let late = |_| {
            let message = format!("the text was not finished in {:?}", self.limits.answer);
            Refusal::new(StatusCode::GATEWAY_TIMEOUT, message)
        };
        timeout(self.limits.answer, answer).await.map_err(late)?.map_err(|_| Refusal::internal())?
    }

    fn take_place(&self, bytes: usize, is_long: bool) -> Option<Place> {
        let take = |from: &Arc<Semaphore>, count| from.clone().try_acquire_many_owned(count).ok();
        let permits = match is_long {
            true => {
                vec![take(&self.long_places, 1)?, take(&self.long_bytes, bytes.try_into().ok()?)?]
            }
            false => vec![take(&self.short_places, 1)?],
        };
        self.metrics.queued_requests.inc();
        self.metrics.queued_bytes.inc_by(bytes as i64);
        Some(Place { _permits: permits, bytes: bytes as i64, metrics: self.metrics.clone() })
    }
}
