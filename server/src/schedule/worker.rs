//! The models, with a memory of their results and of their speed.

use std::mem;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use emend_infer::{Relations, Rewriter, add_types};
use emend_text::correction::Correction;
use emend_text::segment::Passage;
use lru::LruCache;

use super::pace::Pace;
use crate::Models;
use crate::metrics::Metrics;
use crate::queue::{Answer, Task};

/// With this, a count of sentences bounds the cache's memory.
const LONGEST_CACHED_SENTENCE: usize = 1024;
/// A sentence's framing tokens cost about as much as this many bytes.
const FRAME_BYTES: usize = 10;

const TYPED: Task = Task::Correct { types: true };
const UNTYPED: Task = Task::Correct { types: false };

/// One sentence, or what lies between two. Its result depends on nothing else.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Work {
    pub passage: Passage,
    pub task: Task,
}

impl Work {
    fn size(&self) -> usize {
        self.passage.sentences.iter().map(|sentence| sentence.input.len() + FRAME_BYTES).sum()
    }

    fn unchanged(&self) -> Correction {
        let Passage { text, unchecked, language, .. } = &self.passage;
        let (source, unchecked) = (text.clone(), unchecked.clone());
        Correction { source, sentences: Vec::new(), unchecked, language: *language }
    }
}

pub enum Part {
    Waiting(Work),
    Done(Answer),
}

impl Part {
    fn work(&self) -> Option<&Work> {
        match self {
            Self::Waiting(work) => Some(work),
            Self::Done(_) => None,
        }
    }
}

pub struct Worker<'a, R> {
    models: &'a Models<R>,
    cache: Option<LruCache<Work, Correction>>,
    correcting: Pace,
    typing: Pace,
    parsing: Pace,
    metrics: &'a Metrics,
}

impl<'a, R: Rewriter> Worker<'a, R> {
    pub fn new(models: &'a Models<R>, cache_sentences: usize, metrics: &'a Metrics) -> Self {
        let cache = NonZeroUsize::new(cache_sentences).map(LruCache::new);
        let (correcting, typing, parsing) = Default::default();
        Self { models, cache, correcting, typing, parsing, metrics }
    }

    /// The answer, if it needs no model.
    pub fn recall(&mut self, work: &Work) -> Option<Answer> {
        if work.passage.sentences.is_empty() {
            return Some(work.unchanged().into());
        }
        let correction = self.cache.as_mut()?.get(work)?;
        self.metrics.cache_hits.inc();
        Some(correction.clone().into())
    }

    pub fn estimate(&self, work: &Work) -> Duration {
        let bytes = work.size();
        match work.task {
            UNTYPED => self.correcting.estimate(bytes),
            TYPED => self.correcting.estimate(bytes) + self.typing.estimate(bytes),
            Task::Parse { .. } => self.parsing.estimate(bytes),
        }
    }

    /// Does all the parts that are waiting. After a failure, some still are.
    pub fn run<'p>(&mut self, parts: impl Iterator<Item = &'p mut Part>) -> Result<()> {
        let mut parts: Vec<&mut Part> = parts.filter(|part| part.work().is_some()).collect();
        if !parts.is_empty() {
            self.metrics.batch_sentences.observe(parts.len() as f64);
        }
        let mut take = |task| -> Vec<&mut Part> {
            let is_for_task = |part: &mut &mut Part| part.work().is_some_and(|w| w.task == task);
            parts.extract_if(.., is_for_task).collect()
        };
        self.correct(take(TYPED), take(UNTYPED))?;
        self.parse(take(Task::Parse { error_labels: true }), Relations::All)?;
        self.parse(take(Task::Parse { error_labels: false }), Relations::Ordinary)
    }

    fn correct(&mut self, typed: Vec<&mut Part>, untyped: Vec<&mut Part>) -> Result<()> {
        let Models { corrector, parser, .. } = self.models;
        let started = Instant::now();
        let passages = works(&typed).chain(works(&untyped)).map(|work| work.passage.clone());
        let mut corrections = corrector.check(passages.collect())?;
        self.correcting.record(size(&typed) + size(&untyped), started);

        // Chinese edits come with their types.
        if corrector.rewriter.language().is_english() {
            let started = Instant::now();
            add_types(&mut corrections[..typed.len()], corrector.mode.layout, parser.as_ref())?;
            self.typing.record(size(&typed), started);
        }
        for (part, correction) in typed.into_iter().chain(untyped).zip(corrections) {
            let done = Part::Done(correction.clone().into());
            if let (Part::Waiting(work), Some(cache)) = (mem::replace(part, done), &mut self.cache)
                && work.passage.text.len() <= LONGEST_CACHED_SENTENCE
            {
                cache.put(work, correction);
                self.metrics.cache_sentences.set(cache.len() as i64);
            }
        }
        Ok(())
    }

    fn parse(&mut self, parts: Vec<&mut Part>, relations: Relations) -> Result<()> {
        if parts.is_empty() {
            return Ok(());
        }
        let parser = self.models.parser.as_ref().context("there is no parser")?;
        let started = Instant::now();
        let span = |work: &Work| work.passage.sentences[0].span.clone();
        let tree = |work: &Work| parser.language().tree(&work.passage.text[span(work)]);
        let mut trees: Vec<_> = works(&parts).map(tree).collect();
        parser.parse(&mut trees, relations)?;
        self.parsing.record(size(&parts), started);
        for (part, tree) in parts.into_iter().zip(trees) {
            if let Part::Waiting(work) = part {
                let trees = vec![(span(work), tree)];
                *part = Part::Done(Answer { correction: work.unchanged(), trees });
            }
        }
        Ok(())
    }
}

fn works<'p>(parts: &'p [&mut Part]) -> impl Iterator<Item = &'p Work> {
    parts.iter().filter_map(|part| part.work())
}

fn size(parts: &[&mut Part]) -> usize {
    works(parts).map(Work::size).sum()
}
