//! Training BART to rewrite a sentence as its correction.

use std::ops::Range;

use anyhow::{Context, Result};
use emend_corpus::source::{Source, SourceSpec};
use emend_engine::{Loss, Pass};
use emend_models::{Bart, Loader, Pretrained, Tokenizer};

use super::{Example, Task};
use crate::Recipe;
use crate::data::{Batch, Epoch, derive_seed};
use crate::recipe::Stage;
use crate::team::fingerprint;

/// Framed source and target tokens.
pub(crate) type Pair = (Vec<u32>, Vec<u32>);

impl Example for Pair {
    fn length(&self) -> usize {
        self.0.len().max(self.1.len())
    }

    fn work(&self) -> usize {
        self.0.len() + self.1.len()
    }

    fn targets(&self) -> usize {
        self.1.len()
    }
}

pub(crate) struct Correction<'a> {
    recipe: &'a Recipe,
    model: Bart,
    tokenizer: Tokenizer,
    /// For each stage.
    training: Vec<Vec<Source>>,
    validation: Vec<Vec<Batch<Pair>>>,
}

impl<'a> Correction<'a> {
    pub fn load(recipe: &'a Recipe, files: &Pretrained, loader: &mut Loader) -> Result<Self> {
        let read = |specs: &[SourceSpec]| -> Result<Vec<Source>> {
            specs.iter().map(|spec| Ok(Source::load(&recipe.locate(spec))?)).collect()
        };
        let mut task = Self {
            recipe,
            tokenizer: files.tokenizer()?,
            training: recipe.stages.iter().map(|stage| read(&stage.data)).collect::<Result<_>>()?,
            validation: Vec::new(),
            model: Bart::load(loader, files.config()?)?,
        };
        for stage in &recipe.stages {
            let sources = read(&stage.validation)?;
            task.validation.push(match sources.is_empty() {
                true => Vec::new(),
                false => task.mix(&sources, stage, recipe.seed, 0).context("validation")?.batches,
            });
        }
        Ok(task)
    }

    fn mix(&self, sources: &[Source], stage: &Stage, seed: u64, epoch: u64) -> Result<Epoch<Pair>> {
        let config = self.model.config();
        let encode = |text: &str| self.tokenizer.encode(text).map(|tokens| config.frame(&tokens));
        let mut examples = Vec::new();
        for (index, source) in (0..).zip(sources) {
            for pair in source.pairs(derive_seed(seed, &[index]), epoch) {
                examples.push((encode(&pair.source)?, encode(&pair.target)?));
            }
        }
        let limit = stage.max_tokens.min(config.max_position_embeddings);
        Epoch::new(examples, limit, stage.batch_tokens, seed, epoch)
    }
}

impl Task for Correction<'_> {
    type Example = Pair;

    fn fingerprint(&self) -> u64 {
        let pairs = self.training.iter().flatten().flat_map(|source| source.pairs(0, 0));
        let start = fingerprint(&self.validation);
        pairs.fold(start, |so_far, pair| fingerprint((so_far, pair.source, pair.target)))
    }

    fn begin_stage(&mut self, stage: usize) -> Result<Vec<Batch<Pair>>> {
        Ok(self.validation[stage].clone())
    }

    fn epoch(&self, stage: usize, seed: u64, epoch: u64) -> Result<Epoch<Pair>> {
        self.mix(&self.training[stage], &self.recipe.stages[stage], seed, epoch)
    }

    fn loss(
        &self,
        pass: &mut Pass,
        batch: &[Pair],
        part: Range<usize>,
        objective: Loss,
    ) -> Result<f64> {
        let pairs: Vec<_> =
            batch.iter().map(|(source, target)| (&source[..], &target[..])).collect();
        Ok(self.model.loss_of_part(pass, &pairs, part, objective)?)
    }
}
