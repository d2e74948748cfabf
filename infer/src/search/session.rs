//! One batch in the middle of being decoded.

use anyhow::{Result, ensure};
use emend_engine::{Candidate, DeviceSearch, Pass, Prompt, SearchSettings, Strategy, Weights};
use emend_models::Bart;
use emend_models::bart::{Cache, FIRST_POSITION, Memory, Run, Source};

use super::{Hypothesis, length_limit};

const NOT_FINITE: &str = "the model's output is not finite";

pub(crate) struct Session<'a> {
    model: &'a Bart,
    pass: Pass,
    memory: Memory,
    /// Framed.
    pub(super) sources: Vec<&'a [u32]>,
}

impl<'a> Session<'a> {
    pub fn start(model: &'a Bart, mut pass: Pass, sources: &[&'a Source]) -> Result<Self> {
        let memory = model.encode(&mut pass, sources)?;
        let sources = sources.iter().map(|source| &source.tokens[..]).collect();
        Ok(Self { model, pass, memory, sources })
    }

    pub(super) fn is_on_gpu(&self) -> bool {
        self.pass.device().is_gpu()
    }

    pub(super) fn new_cache(&self, rows: usize) -> Result<Cache> {
        Ok(self.model.new_cache(self.pass.device(), rows)?)
    }

    pub(super) fn prompt(&self) -> Prompt {
        self.model.config().prompt()
    }

    pub(super) fn end_token(&self) -> u32 {
        self.model.config().eos_token_id
    }

    pub(super) fn length_limit(&self, source: usize) -> usize {
        length_limit(self.model.config(), self.sources[source].len())
    }

    /// Feeds the runs to the decoder, and returns the `k` likeliest successors of each token fed.
    /// A token has none if the prompt forces the next.
    pub(super) fn advance(
        &mut self,
        runs: &[Run],
        cache: &Cache,
        k: usize,
    ) -> Result<Vec<Candidate>> {
        let hidden = self.model.decode(&mut self.pass, runs, &self.memory, Some(cache))?;
        let positions = runs
            .iter()
            .flat_map(|run| run.cache_rows.len() - run.tokens.len()..run.cache_rows.len());
        let forced = self.prompt().length() - 1;
        let rows = (0..).zip(positions).filter_map(|(row, at)| (at >= forced).then_some(row));
        let rows = self.pass.device().indices(&rows.collect::<Vec<u32>>())?;
        let hidden = self.pass.embed(&Weights::Dense(hidden), &rows, 1.0)?;
        let candidates = self.model.predict(&self.pass, &hidden, k)?.to_vec()?;
        ensure!(candidates.iter().all(|choice| choice.log_prob.is_finite()), NOT_FINITE);
        Ok(candidates)
    }

    /// Runs a whole search on the GPU, and returns each sentence's hypotheses as they ended.
    pub(super) fn search_on_device(mut self, strategy: Strategy) -> Result<Vec<Vec<Hypothesis>>> {
        let (prompt, end_token) = (self.prompt(), self.end_token());
        let settings =
            SearchSettings { strategy, prompt, end_token, first_position: FIRST_POSITION };
        let indices = 0..self.sources.len();
        let limited: Vec<_> =
            indices.clone().map(|index| (self.sources[index], self.length_limit(index))).collect();
        let search = DeviceSearch::start(self.pass.device(), settings, &limited)?;
        let cache = self.new_cache(search.cache_rows())?;
        // A sentence's rows attend to its source together, which fills a tensor-core tile.
        let groups = indices.map(|index| (index, strategy.width()));
        let source_plan = self.memory.plan(self.pass.device(), groups)?;

        let found = search.run(|inputs| {
            let source = (&self.memory, &source_plan);
            let hidden = self.model.decode_inputs(&mut self.pass, inputs, source, Some(&cache))?;
            self.model.predict(&self.pass, &hidden, strategy.choices())
        })?;
        let gather = |choices: Vec<Candidate>| {
            let mut hypothesis = Hypothesis::default();
            choices.into_iter().for_each(|choice| hypothesis.push(choice, end_token));
            hypothesis
        };
        let found: Vec<Vec<Hypothesis>> =
            found.into_iter().map(|ended| ended.into_iter().map(gather).collect()).collect();
        let is_sound = |ended: &Vec<Hypothesis>| {
            !ended.is_empty() && ended.iter().all(|hypothesis| hypothesis.log_prob.is_finite())
        };
        ensure!(found.iter().all(is_sound), NOT_FINITE);
        Ok(found)
    }
}
