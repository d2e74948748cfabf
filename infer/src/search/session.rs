//! One batch in the middle of being decoded.

use anyhow::{Result, ensure};
use emend_engine::{
    Candidate, Choices, DeviceSearch, Pass, Prompt, SearchSettings, Strategy, Tensor, Weights,
};
use emend_models::Seq2Seq;
use emend_models::seq2seq::{Cache, Config, FIRST_POSITION, Memory, Run, Source};

use super::{Hypothesis, length_limit};
use crate::ensemble::Ensemble;

const NOT_FINITE: &str = "the model's output is not finite";

pub(crate) struct Session<'a> {
    config: &'a Config,
    pass: Pass,
    /// Each model of the ensemble, and what its encoder made of the batch.
    members: Vec<(&'a Seq2Seq, Memory)>,
    /// Framed, and without any prefix.
    pub(super) sources: Vec<&'a [u32]>,
}

impl<'a> Session<'a> {
    /// Each sentence comes as one source for each member.
    pub fn start(ensemble: &'a Ensemble, mut pass: Pass, batch: &[&'a [Source]]) -> Result<Self> {
        let mut members = Vec::new();
        for (index, member) in ensemble.members.iter().enumerate() {
            let sources: Vec<&Source> = batch.iter().map(|sources| &sources[index]).collect();
            members.push((&member.model, member.model.encode(&mut pass, &sources)?));
        }
        let sources = batch.iter().map(|sources| sources[0].copy()).collect();
        Ok(Self { config: ensemble.config(), pass, members, sources })
    }

    pub(super) fn is_on_gpu(&self) -> bool {
        self.pass.device().is_gpu()
    }

    /// One for each member. A token has the same row in all of them.
    pub(super) fn new_caches(&self, rows: usize) -> Result<Vec<Cache>> {
        self.members
            .iter()
            .map(|(model, _)| Ok(model.new_cache(self.pass.device(), rows)?))
            .collect()
    }

    pub(super) fn prompt(&self) -> Prompt {
        self.config.prompt()
    }

    pub(super) fn end_token(&self) -> u32 {
        self.config.eos_token_id
    }

    pub(super) fn length_limit(&self, source: usize) -> usize {
        length_limit(self.config, self.sources[source].len())
    }

    /// Feeds the runs to the decoder, and returns the `k` likeliest successors of each token fed.
    /// A token has none if the prompt forces the next.
    pub(super) fn advance(
        &mut self,
        runs: &[Run],
        caches: &[Cache],
        k: usize,
    ) -> Result<Vec<Candidate>> {
        let _scope = emend_engine::profile::scope("step");
        let positions = runs
            .iter()
            .flat_map(|run| run.cache_rows.len() - run.tokens.len()..run.cache_rows.len());
        let forced = self.prompt().length() - 1;
        let rows = (0..).zip(positions).filter_map(|(row, at)| (at >= forced).then_some(row));
        let rows = self.pass.device().indices(&rows.collect::<Vec<u32>>())?;
        let mut hidden = Vec::with_capacity(caches.len());
        for ((model, memory), cache) in self.members.iter().zip(caches) {
            let all = model.decode(&mut self.pass, runs, memory, Some(cache))?;
            hidden.push(self.pass.embed(&Weights::Dense(all), &rows, 1.0)?);
        }
        let candidates = self.predict(&hidden, k)?.to_vec()?;
        ensure!(candidates.iter().all(|choice| choice.log_prob.is_finite()), NOT_FINITE);
        Ok(candidates)
    }

    /// The `k` likeliest next tokens after each row, given each member's decoder output.
    fn predict(&self, hidden: &[Tensor], k: usize) -> emend_engine::Result<Choices> {
        let members = self.members.iter().zip(hidden);
        let logits: Vec<_> = members.map(|((model, _), hidden)| model.logits(hidden)).collect();
        self.pass.ensemble_top_k(logits[0], &logits[1..], k)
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
        let caches = self.new_caches(search.cache_rows())?;
        // A sentence's rows attend to its source together, which fills a tensor-core tile.
        let groups = indices.map(|index| (index, strategy.width()));
        let plan = |(_, memory): &(_, Memory)| memory.plan(self.pass.device(), groups.clone());
        let plans = self.members.iter().map(plan).collect::<emend_engine::Result<Vec<_>>>()?;

        let found = search.run(|inputs| {
            let mut hidden = Vec::with_capacity(caches.len());
            for (((model, memory), plan), cache) in self.members.iter().zip(&plans).zip(&caches) {
                hidden.push(model.decode_inputs(
                    &mut self.pass,
                    inputs,
                    (memory, plan),
                    Some(cache),
                )?);
            }
            self.predict(&hidden, strategy.choices())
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
