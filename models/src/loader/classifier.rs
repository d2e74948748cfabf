//! A classifier's head. It learns in full however the encoder is tuned, and is stored where
//! transformers and PEFT keep it: with the encoder's weights, or with the adapter's.

use anyhow::{Result, ensure};
use emend_engine::{Shape, Tensor, Weights};

use super::{Loader, Start, Tuning};
use crate::adapter;
use crate::layers::Linear;

/// Gives BERT's first standard deviation, 0.02.
const REACH: f32 = 0.035;

impl Loader<'_> {
    /// One row a sentence is too little work to be worth packing, so these weights stay in f32.
    pub(crate) fn classifier_linear(
        &mut self,
        layer: &str,
        shape: Shape,
        seed: u64,
    ) -> Result<Linear> {
        self.parameters.classifies = true;
        let [weight, bias] = ["weight", "bias"].map(|part| format!("{layer}.{part}"));
        let mut weights = self.stored_or(&weight, &shape, Start::Uniform { reach: REACH, seed })?;
        if let Some(adapter) = &self.files.adapter {
            self.known.extend(adapter.lora.factors(layer, shape).map(|(name, _)| name));
            adapter.merge_into(layer, shape, &mut weights)?;
        }
        let biases = self.stored_or(&bias, &shape[..1], Start::ZERO)?;
        Ok(Linear {
            weights: Weights::Dense(self.upload_whole(&weight, &shape, &weights)?),
            bias: Some(self.upload_whole(&bias, &shape[..1], &biases)?),
            low_rank: None,
        })
    }

    /// The adapter's values, or else the base's, or else new ones.
    fn stored_or(&mut self, name: &str, shape: &[usize], start: Start) -> Result<Vec<f32>> {
        let (files, adapted) = (self.files, format!("{}{name}", adapter::PREFIX));
        if let Some(adapter) = files.adapter.as_ref().filter(|a| a.tensors.contains(&adapted)) {
            self.known.insert(adapted.clone());
            return adapter.tensors.read(&adapted, shape);
        }
        if let Ok(stored) = self.stored_name(&[name]) {
            return files.weights.read(&stored, shape);
        }
        ensure!(
            !matches!(self.tuning, Tuning::Frozen),
            "the model has no {name}, so it is not a classifier: train one with [classifier]"
        );
        Ok(start.values(shape, self.parameters.all.len()))
    }

    fn upload_whole(&mut self, name: &str, shape: &[usize], values: &[f32]) -> Result<Tensor> {
        let prefix = if self.parameters.lora.is_some() { adapter::PREFIX } else { "" };
        let learns = !matches!(self.tuning, Tuning::Frozen);
        self.upload(&format!("{prefix}{name}"), shape, values, learns)
    }
}
