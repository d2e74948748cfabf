//! One batch in the middle of being decoded.

use anyhow::{Result, ensure};
use emend_engine::{Candidate, Pass};
use emend_models::Bart;
use emend_models::bart::{Cache, Memory, Run};

use super::length_limit;

pub(crate) struct Session<'a> {
    model: &'a Bart,
    pass: Pass,
    memory: Memory,
    cache: Cache,
    /// Framed.
    pub(super) sources: &'a [&'a [u32]],
}

impl<'a> Session<'a> {
    pub fn start(
        model: &'a Bart,
        mut pass: Pass,
        sources: &'a [&'a [u32]],
        cache_rows: usize,
    ) -> Result<Self> {
        let memory = model.encode(&mut pass, sources)?;
        let cache = model.new_cache(pass.device(), cache_rows);
        Ok(Self { model, pass, memory, cache, sources })
    }

    /// What every output starts with.
    pub(super) fn prompt(&self) -> [u32; 2] {
        [self.model.config().decoder_start_token_id, self.model.config().bos_token_id]
    }

    pub(super) fn end_token(&self) -> u32 {
        self.model.config().eos_token_id
    }

    pub(super) fn length_limit(&self, source: usize) -> usize {
        length_limit(self.model.config(), self.sources[source].len())
    }

    /// Feeds the runs to the decoder, and returns the `k` likeliest successors of each token fed.
    /// A prompt's first token has none, because the second is forced.
    pub(super) fn advance(&mut self, runs: &[Run], k: usize) -> Result<Vec<Candidate>> {
        let hidden = self.model.decode(&mut self.pass, runs, &self.memory, Some(&self.cache))?;
        let positions = runs
            .iter()
            .flat_map(|run| run.cache_rows.len() - run.tokens.len()..run.cache_rows.len());
        let rows = (0..).zip(positions).filter_map(|(row, position)| (position > 0).then_some(row));
        let candidates = self.model.predict(&mut self.pass, hidden, rows.collect(), k)?;
        ensure!(
            candidates.iter().all(|choice| choice.log_prob.is_finite()),
            "the model's output is not finite"
        );
        Ok(candidates)
    }
}
