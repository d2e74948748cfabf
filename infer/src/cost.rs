//! The arithmetic that a plain search does, against which a benchmark sets the time taken.

use anyhow::Result;
use emend_engine::{Loss, Pass, profile};
use emend_models::seq2seq::Source;

use crate::Generator;

impl Generator {
    /// The operations in products with weights, if each token of the `sentences` is encoded once
    /// and `beam` rows are decoded for each output token. SynGEC's parser is left out.
    ///
    /// A token's cost is counted by running each model, and so is right for any architecture.
    pub fn useful_operations(
        &self,
        sentences: &[&str],
        output_tokens: usize,
        beam: usize,
    ) -> Result<f64> {
        let Some(&first) = sentences.first() else { return Ok(0.0) };
        let _scope = profile::scope("count operations");
        let (device, operations) = self.device().counting();
        let mut total = 0.0;
        for (member, probe) in
            self.ensemble.members.iter().zip(&self.ensemble.sources(&[first])?[0])
        {
            let cost = |pairs: &[(&Source, &[u32])]| -> Result<f64> {
                let loss = Loss { label_smoothing: 0.0, gradient_scale: 1.0 };
                member.model.loss(&mut Pass::inference(&device, self.precision()), pairs, loss)?;
                Ok(operations.take() as f64)
            };
            // Taking differences leaves out what a whole batch shares.
            let one = cost(&[(probe, &[0])])?;
            let row = cost(&[(probe, &[0, 0])])? - one;
            let source = cost(&[(probe, &[0]), (probe, &[0])])? - one - row;
            let lengths = sentences.iter().map(|text| Ok(member.source(text)?.tokens.len()));
            total += source / probe.tokens.len() as f64 * lengths.sum::<Result<usize>>()? as f64;
            total += row * (beam * output_tokens) as f64;
        }
        Ok(total)
    }
}
