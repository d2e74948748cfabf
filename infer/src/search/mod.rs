//! Searching for the likeliest output: greedily with a draft, or with beams.

mod beam;
mod draft;
mod greedy;
mod session;

use anyhow::{Result, ensure};
use emend_engine::{Candidate, Prompt, Strategy};
use emend_models::bart::Config;

pub(crate) use session::Session;

const MAX_BEAM: usize = 64;

#[derive(Clone, Debug)]
pub struct Search {
    /// One is greedy search.
    pub beam: usize,
    /// How many hypotheses to return; at most `beam`.
    pub nbest: usize,
    /// The most sentences decoded together. Memory sets a limit of its own.
    pub batch_size: Option<usize>,
    /// Whether greedy search guesses ahead from the source. It changes only the speed.
    pub draft: bool,
}

impl Default for Search {
    fn default() -> Self {
        Self { beam: 1, nbest: 1, batch_size: None, draft: true }
    }
}

impl Search {
    pub fn check(&self) -> Result<()> {
        ensure!(
            (1..=MAX_BEAM).contains(&self.beam),
            "the beam must be from 1 to {MAX_BEAM}, not {}",
            self.beam
        );
        ensure!(
            (1..=self.beam).contains(&self.nbest),
            "a beam of {} cannot give the {} best",
            self.beam,
            self.nbest
        );
        ensure!(self.batch_size != Some(0), "the batch size must be at least 1");
        Ok(())
    }

    /// Each sentence's best hypotheses, best first. On the CPU the cache gets `cache_rows` rows.
    pub(crate) fn run(&self, session: Session, cache_rows: usize) -> Result<Vec<Vec<Hypothesis>>> {
        let prompt = session.prompt();
        let mut found = match (session.is_on_gpu(), self.beam) {
            (true, 1) => {
                let guesses =
                    if self.draft { greedy::gpu_draft_length(&session.sources) } else { 0 };
                session.search_on_device(Strategy::Draft(guesses))?
            }
            (true, width) => session.search_on_device(Strategy::Beams(width))?,
            (false, 1) => {
                let best = greedy::search(session, cache_rows, self.draft)?;
                best.into_iter().map(|best| vec![best]).collect()
            }
            (false, width) => beam::search(session, cache_rows, width, self.nbest)?,
        };
        for ended in &mut found {
            // A hypothesis that was cut off ranks below every whole one.
            ended.sort_by(|a, b| {
                b.finished.cmp(&a.finished).then(b.score(prompt).total_cmp(&a.score(prompt)))
            });
            ended.truncate(self.nbest);
        }
        Ok(found)
    }
}

/// The most tokens that the decoder reads for a framed source of this length. A correction that
/// grows by more than half is a loop.
pub(crate) fn length_limit(config: &Config, source_length: usize) -> usize {
    (source_length + source_length / 2 + 12).min(config.max_position_embeddings)
}

#[derive(Clone, Default)]
pub(crate) struct Hypothesis {
    /// What follows the decoder's prompt, with the closing `</s>` if `finished`.
    pub tokens: Vec<Candidate>,
    pub log_prob: f32,
    pub finished: bool,
}

impl Hypothesis {
    fn push(&mut self, choice: Candidate, end_token: u32) {
        self.tokens.push(choice);
        self.log_prob += choice.log_prob;
        self.finished = choice.token == end_token;
    }

    /// The mean log-probability. As in transformers, a forced `<s>` counts towards the length.
    pub fn score(&self, prompt: Prompt) -> f32 {
        self.log_prob / (self.tokens.len() + prompt.length() - 1) as f32
    }
}
