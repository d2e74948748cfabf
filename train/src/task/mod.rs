//! What the training loop needs to know about a kind of model and its data.

mod classification;
mod correction;
mod parsing;

use std::hash::Hash;
use std::ops::Range;

use anyhow::Result;
use emend_engine::{Loss, Pass};
use emend_text::score::attachment::Attachment;

use crate::data::{Batch, Epoch};
use crate::team::Team;
pub(crate) use classification::Classification;
pub(crate) use correction::{Correction, base, untrained_transformer};
pub(crate) use parsing::{Parsing, TEACHER_FOLDER};

pub(crate) trait Example: Hash {
    /// The tokens that count towards `max_tokens` and `batch_tokens`.
    fn length(&self) -> usize;

    /// The tokens that the model computes on.
    fn work(&self) -> usize;

    /// The tokens, words or sentences that its loss is summed over.
    fn targets(&self) -> usize;
}

/// A model in training, and the corpora of every stage.
pub(crate) trait Task {
    type Example: Example;

    /// Stands for all the corpora, without the cost of tokenising them.
    fn fingerprint(&self) -> u64;

    /// Gets ready to train a stage, and returns its validation batches.
    fn begin_stage(&mut self, stage: usize) -> Result<Vec<Batch<Self::Example>>>;

    fn epoch(&self, stage: usize, seed: u64, epoch: u64) -> Result<Epoch<Self::Example>>;

    /// The summed loss of a part of `batch`.
    fn loss(
        &self,
        pass: &mut Pass,
        batch: &[Self::Example],
        part: Range<usize>,
        objective: Loss,
    ) -> Result<f64>;

    /// How well a parser does on the current stage's validation data.
    fn attachments(&self, _: &Team) -> Result<Option<Attachment>> {
        Ok(None)
    }
}

/// Source and target tokens.
#[cfg(test)]
impl Example for (Vec<u32>, Vec<u32>) {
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
