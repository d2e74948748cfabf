//! One request's text, which is segmented no further ahead than the models need.

use std::collections::VecDeque;
use std::mem;
use std::time::{Duration, Instant};

use emend_infer::Rewriter;
use emend_text::segment::{Passage, Segmenter};

use super::worker::{Part, Work, Worker};
use crate::queue::{Answer, Request, Task};
use crate::reply::Refusal;

const READ_BYTES: usize = 4096;
/// The parser takes a sentence of any length, and would hold up everyone else meanwhile.
const LONGEST_PARSED_SENTENCE: usize = 4096;

pub struct Job<'a> {
    pub request: Request,
    /// How much of the text the segmenter has read.
    read: usize,
    /// `None` once it has read everything.
    segmenter: Option<Segmenter<'a>>,
    ready: VecDeque<Work>,
    /// What this turn has taken from `ready`.
    pub turn: Vec<Part>,
    /// The answer for all that earlier turns took.
    pub outcome: Result<Answer, Refusal>,
}

impl<'a> Job<'a> {
    pub fn new(request: Request, segmenter: Segmenter<'a>) -> Self {
        Self {
            request,
            read: 0,
            segmenter: Some(segmenter),
            ready: VecDeque::new(),
            turn: Vec::new(),
            outcome: Ok(Answer::default()),
        }
    }

    /// Whether there is nothing more to give to a turn.
    pub fn is_spent(&self) -> bool {
        self.outcome.is_err() || (self.segmenter.is_none() && self.ready.is_empty())
    }

    /// Gives the turn one sentence that needs the models, and returns the time that it will take.
    /// All that needs no model on either side of it goes too, as far as `deadline` allows.
    pub fn give_sentence<R: Rewriter>(
        &mut self,
        worker: &mut Worker<R>,
        deadline: Instant,
    ) -> anyhow::Result<Duration> {
        let mut estimate = None;
        while !self.is_spent() && Instant::now() < deadline {
            let Some(work) = self.ready.pop_front() else {
                self.read_more()?;
                continue;
            };
            if let Some(answer) = worker.recall(&work) {
                self.turn.push(Part::Done(answer));
            } else if estimate.is_some() {
                self.ready.push_front(work);
                break;
            } else if matches!(work.task, Task::Parse { .. })
                && work.passage.text.len() > LONGEST_PARSED_SENTENCE
            {
                self.outcome = Err(Refusal::too_long("a sentence", LONGEST_PARSED_SENTENCE));
            } else {
                estimate = Some(worker.estimate(&work));
                self.turn.push(Part::Waiting(work));
            }
        }
        Ok(estimate.unwrap_or_default())
    }

    fn read_more(&mut self) -> anyhow::Result<()> {
        let Some(mut segmenter) = self.segmenter.take() else { return Ok(()) };
        let passages = match self.request.text.as_bytes()[self.read..].chunks(READ_BYTES).next() {
            None => segmenter.finish()?,
            Some(bytes) => {
                self.read += bytes.len();
                let passages = segmenter.push(bytes)?;
                self.segmenter = Some(segmenter);
                passages
            }
        };
        let (pieces, task) = (passages.into_iter().flat_map(Passage::split), self.request.task);
        self.ready.extend(pieces.map(|passage| Work { passage, task }));
        Ok(())
    }

    pub fn end_turn(&mut self) {
        for part in mem::take(&mut self.turn) {
            if let (Ok(whole), Part::Done(answer)) = (&mut self.outcome, part) {
                whole.append(answer);
            }
        }
    }
}
