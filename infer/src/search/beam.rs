//! Beam search, as transformers does it with `early_stopping=True` and `length_penalty=1.0`.
//!
//! Each step ranks the best `2 × width` extensions. Those that end the sentence finish if they
//! are among the first `width`, and the best `width` others go on. The search stops once `width`
//! hypotheses have finished, or sooner if no live beam can still be among those asked for.

use std::ops::RangeFrom;

use anyhow::Result;
use emend_engine::{Candidate, Prompt};
use emend_models::bart::Run;

use super::{Hypothesis, Session};

struct Beam {
    hypothesis: Hypothesis,
    /// What the decoder reads next.
    unread: Vec<u32>,
    /// The cache row of every token. A child starts with a copy of its parent's list.
    rows: Vec<u32>,
}

struct Sentence {
    index: usize,
    length_limit: usize,
    beams: Vec<Beam>,
    ended: Vec<Hypothesis>,
}

impl Sentence {
    /// `choices` holds `2 × width` candidates for each beam.
    fn extend(
        &mut self,
        choices: &[Candidate],
        width: usize,
        end_token: u32,
        free_rows: &mut RangeFrom<u32>,
    ) {
        let parents = std::mem::take(&mut self.beams);
        let mut extensions: Vec<(&Beam, Candidate)> = parents
            .iter()
            .zip(choices.chunks(2 * width))
            .flat_map(|(parent, choices)| choices.iter().map(move |&choice| (parent, choice)))
            .collect();
        let total =
            |(parent, choice): &(&Beam, Candidate)| parent.hypothesis.log_prob + choice.log_prob;
        extensions.sort_by(|a, b| total(b).total_cmp(&total(a)));

        for (rank, (parent, choice)) in extensions.into_iter().take(2 * width).enumerate() {
            let mut hypothesis = parent.hypothesis.clone();
            hypothesis.push(choice, end_token);
            if hypothesis.finished || parent.rows.len() == self.length_limit {
                self.ended.extend((rank < width).then_some(hypothesis));
            } else if self.beams.len() < width {
                let rows = parent.rows.iter().copied().chain(free_rows.next()).collect();
                self.beams.push(Beam { hypothesis, unread: vec![choice.token], rows });
            }
        }
        if self.ended.len() >= width {
            self.beams.clear();
        }
    }

    /// Whether `nbest` finished hypotheses beat the most that a live beam can score, which is by
    /// growing to the length limit at no cost.
    fn is_settled(&self, nbest: usize, prompt: Prompt) -> bool {
        let Some(leader) = self.beams.first() else { return true };
        let bound = leader.hypothesis.log_prob / self.length_limit as f32;
        let is_safe = |ended: &&Hypothesis| ended.finished && ended.score(prompt) > bound;
        self.ended.iter().filter(is_safe).count() >= nbest
    }
}

/// Each sentence's hypotheses, in the order in which they ended.
pub(super) fn search(
    mut session: Session,
    cache_rows: usize,
    width: usize,
    nbest: usize,
) -> Result<Vec<Vec<Hypothesis>>> {
    let caches = session.new_caches(cache_rows)?;
    let mut free_rows = 0..;
    let start = |index| {
        let unread = session.prompt().tokens();
        let rows = free_rows.by_ref().take(unread.len()).collect();
        let beams = vec![Beam { hypothesis: Hypothesis::default(), unread, rows }];
        Sentence { index, length_limit: session.length_limit(index), beams, ended: Vec::new() }
    };
    let mut sentences: Vec<Sentence> = (0..session.sources.len()).map(start).collect();

    loop {
        let runs: Vec<Run> = sentences
            .iter()
            .flat_map(|s| {
                s.beams.iter().map(|beam| Run {
                    source: s.index,
                    tokens: &beam.unread,
                    cache_rows: &beam.rows,
                })
            })
            .collect();
        if runs.is_empty() {
            return Ok(sentences.into_iter().map(|sentence| sentence.ended).collect());
        }
        let choices = session.advance(&runs, &caches, 2 * width)?;

        let mut rest = &choices[..];
        for sentence in &mut sentences {
            let own;
            (own, rest) = rest.split_at(sentence.beams.len() * 2 * width);
            sentence.extend(own, width, session.end_token(), &mut free_rows);
            if sentence.is_settled(nbest, session.prompt()) {
                sentence.beams.clear();
            }
        }
    }
}
