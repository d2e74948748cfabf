//! Greedy search, sped up by verifying a draft.
//!
//! One decoder pass reads the last chosen token and a guess at those after it. Each row's best
//! token is then what greedy search would choose there, for as long as the guess was right. So
//! the output is exactly greedy search's, in fewer passes.

use std::ops::RangeFrom;

use anyhow::Result;
use emend_engine::Candidate;
use emend_models::seq2seq::Run;

use super::draft::{Drafter, Footing, Record};
use super::{Hypothesis, Session};

/// A GPU's pass has a fixed shape. Up to some thousand rows, their arithmetic is estimated to take
/// no longer than starting the pass's kernels, so the sentences share that many.
pub(super) fn gpu_draft_length(sources: &[&[u32]]) -> usize {
    let longest = sources.iter().map(|source| source.len()).max().unwrap_or(0);
    (1024 / sources.len().max(1)).max(3).min(longest)
}

struct Sentence {
    index: usize,
    drafter: Drafter,
    /// The prompt, the tokens chosen so far and, during a pass, the draft.
    tokens: Vec<u32>,
    /// How many of `tokens` the cache holds.
    cached: usize,
    /// A cache row for every position so far. A rejected draft's rows are simply written again.
    rows: Vec<u32>,
    length_limit: usize,
    output: Hypothesis,
}

impl Sentence {
    /// Appends as many guessed tokens as the `budget` for their footing allows, and returns both.
    fn add_draft(
        &mut self,
        budget: impl Fn(Footing) -> usize,
        free_rows: &mut RangeFrom<u32>,
    ) -> (Footing, usize) {
        let chosen = self.tokens.len();
        let room = self.length_limit - chosen;
        let footing = self.drafter.extend(&mut self.tokens, |footing| budget(footing).min(room));
        // Rows are taken only when needed, so the rest of the cache never costs real memory.
        self.rows.extend(free_rows.take(self.tokens.len().saturating_sub(self.rows.len())));
        (footing, self.tokens.len() - chosen)
    }

    /// Keeps the choices up to the first that departs from the draft or ends, that one included.
    /// Returns how many guesses were right.
    fn accept(&mut self, choices: &[Candidate], end_token: u32) -> usize {
        let draft_start = self.tokens.len() + 1 - choices.len();
        let agreed = choices
            .iter()
            .zip(&self.tokens[draft_start..])
            .take_while(|(choice, guess)| choice.token == **guess && choice.token != end_token)
            .count();
        choices[..=agreed].iter().for_each(|&choice| self.output.push(choice, end_token));
        self.drafter.review(&self.tokens[draft_start..], choices, agreed);
        self.cached = draft_start + agreed;
        self.tokens.truncate(self.cached);
        self.tokens.push(choices[agreed].token);
        agreed
    }

    fn is_over(&self) -> bool {
        self.output.finished || self.tokens.len() > self.length_limit
    }
}

pub(super) fn search(
    mut session: Session,
    cache_rows: usize,
    draft: bool,
) -> Result<Vec<Hypothesis>> {
    let caches = session.new_caches(cache_rows)?;
    let mut free_rows = 0..;
    let start = |(index, source): (usize, &&[u32])| Sentence {
        index,
        drafter: Drafter::new(session.prompt(), source),
        tokens: session.prompt().tokens(),
        cached: 0,
        rows: Vec::new(),
        length_limit: session.length_limit(index),
        output: Hypothesis::default(),
    };
    let mut live: Vec<Sentence> = session.sources.iter().enumerate().map(start).collect();
    let mut outputs = vec![Hypothesis::default(); live.len()];
    let mut record = Record::default();

    while !live.is_empty() {
        let sentences = live.len();
        let budget = |footing| if draft { record.best_length(footing, sentences) } else { 0 };
        let drafted: Vec<_> =
            live.iter_mut().map(|sentence| sentence.add_draft(budget, &mut free_rows)).collect();
        let runs: Vec<Run> = live
            .iter()
            .map(|s| Run {
                source: s.index,
                tokens: &s.tokens[s.cached..],
                cache_rows: &s.rows[..s.tokens.len()],
            })
            .collect();
        let choices = session.advance(&runs, &caches, 1)?;

        let mut rest = &choices[..];
        for (sentence, (footing, drafted)) in live.iter_mut().zip(drafted) {
            let own;
            (own, rest) = rest.split_at(drafted + 1);
            record.add(footing, drafted, sentence.accept(own, session.end_token()));
        }
        for sentence in live.extract_if(.., |sentence| sentence.is_over()) {
            outputs[sentence.index] = sentence.output;
        }
    }
    Ok(outputs)
}
