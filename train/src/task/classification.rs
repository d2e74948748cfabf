//! Training a classifier to tell a correction from the sentence that needed it.

use std::ops::Range;

use anyhow::{Context, Result};
use emend_corpus::source::Source as Corpus;
use emend_engine::{Loss, Pass};
use emend_models::{BertClassifier, Loader, Pretrained};

use super::correction::read;
use super::{Example, Task};
use crate::Recipe;
use crate::data::{Batch, Epoch, derive_seed};
use crate::recipe::Stage;
use crate::team::fingerprint;

#[derive(Clone, Hash)]
pub(crate) struct Labelled {
    /// Framed.
    tokens: Vec<u32>,
    is_correct: bool,
}

impl Example for Labelled {
    fn length(&self) -> usize {
        self.tokens.len()
    }

    fn work(&self) -> usize {
        self.tokens.len()
    }

    fn targets(&self) -> usize {
        1
    }
}

pub(crate) struct Classification<'a> {
    recipe: &'a Recipe,
    model: BertClassifier,
    /// For each stage.
    training: Vec<Vec<Corpus>>,
    validation: Vec<Vec<Batch<Labelled>>>,
}

impl<'a> Classification<'a> {
    pub fn load(recipe: &'a Recipe, files: &Pretrained, loader: &mut Loader) -> Result<Self> {
        let training = recipe.stages.iter().map(|stage| read(recipe, &stage.data));
        let training = training.collect::<Result<_>>()?;
        let model = BertClassifier::load(loader, files, recipe.seed)?;
        let mut task = Self { recipe, model, training, validation: Vec::new() };
        for stage in &recipe.stages {
            let corpora = read(recipe, &stage.validation)?;
            task.validation.push(match corpora.is_empty() {
                true => Vec::new(),
                false => task.mix(&corpora, stage, recipe.seed, 0).context("validation")?.batches,
            });
        }
        Ok(task)
    }

    fn mix(
        &self,
        corpora: &[Corpus],
        stage: &Stage,
        seed: u64,
        epoch: u64,
    ) -> Result<Epoch<Labelled>> {
        let mut examples = Vec::new();
        for (index, corpus) in (0..).zip(corpora) {
            for pair in corpus.pairs(derive_seed(seed, &[index]), epoch) {
                let source = self.model.frame(&pair.source)?;
                let target = self.model.frame(&pair.target)?;
                // Tokens and not texts: an uncased model cannot see an error of case.
                if source != target {
                    examples.push(Labelled { tokens: source, is_correct: false });
                }
                examples.push(Labelled { tokens: target, is_correct: true });
            }
        }
        let limit = stage.max_tokens.min(self.model.max_tokens());
        Epoch::new(examples, limit, stage.batch_tokens, seed, epoch)
    }
}

impl Task for Classification<'_> {
    type Example = Labelled;

    fn fingerprint(&self) -> u64 {
        let pairs = self.training.iter().flatten().flat_map(|corpus| corpus.pairs(0, 0));
        let start = fingerprint(&self.validation);
        pairs.fold(start, |so_far, pair| fingerprint((so_far, pair.source, pair.target)))
    }

    fn begin_stage(&mut self, stage: usize) -> Result<Vec<Batch<Labelled>>> {
        Ok(self.validation[stage].clone())
    }

    fn epoch(&self, stage: usize, seed: u64, epoch: u64) -> Result<Epoch<Labelled>> {
        self.mix(&self.training[stage], &self.recipe.stages[stage], seed, epoch)
    }

    fn loss(
        &self,
        pass: &mut Pass,
        batch: &[Labelled],
        part: Range<usize>,
        objective: Loss,
    ) -> Result<f64> {
        let examples: Vec<_> =
            batch.iter().map(|each| (&each.tokens[..], each.is_correct)).collect();
        Ok(self.model.loss_of_part(pass, &examples, part, objective)?)
    }
}
