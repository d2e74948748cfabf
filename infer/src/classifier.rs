//! Sentences in, how likely each is to be correct out.

use anyhow::{Context, Result, ensure};
use emend_engine::{Device, Pass, Precision, profile};
use emend_models::{BertClassifier, Loader, Pretrained, Tuning};

use crate::batch::in_batches;

/// Attention takes the square of a sentence's length, so a longer one is judged by its start.
const MOST_TOKENS: usize = 512;

/// A loaded classifier. A sentence's result never depends on the sentences sent with it.
pub struct Classifier {
    model: BertClassifier,
    device: Device,
    precision: Precision,
}

impl Classifier {
    /// `model` is a folder or a hub name.
    pub fn load(model: &str, device: &Device, precision: Precision) -> Result<Self> {
        device.expect_precision(precision)?;
        let files = Pretrained::open(model, None)?;
        let mut loader = Loader::new(&files, device, precision, Tuning::Frozen)?;
        let model =
            BertClassifier::load(&mut loader, &files, 0).with_context(|| model.to_owned())?;
        loader.finish()?;
        Ok(Self { model, device: device.clone(), precision })
    }

    /// The natural logarithm of each sentence's probability of being correct.
    pub fn log_probs(&self, sentences: &[&str]) -> Result<Vec<f32>> {
        let _scope = profile::scope("classify").with("sentences", sentences.len());
        let framed = sentences.iter().map(|text| self.frame(text)).collect::<Result<Vec<_>>>()?;
        // Hypotheses that differ only in case or spacing are often one sequence.
        let mut distinct: Vec<&[u32]> = framed.iter().map(Vec::as_slice).collect();
        distinct.sort_unstable();
        distinct.dedup();

        let mut scores = Vec::with_capacity(distinct.len());
        let lengths: Vec<usize> = distinct.iter().map(|tokens| tokens.len()).collect();
        in_batches(&self.device, &lengths, |batch| {
            let mut pass = Pass::inference(&self.device, self.precision);
            scores.extend(self.model.log_probs(&mut pass, &distinct[batch])?);
            Ok(())
        })?;
        ensure!(scores.iter().all(|x| x.is_finite()), "the classifier's output is not finite");
        let place = |tokens: &[u32]| distinct.partition_point(|&other| other < tokens);
        Ok(framed.iter().map(|tokens| scores[place(tokens)]).collect())
    }

    fn frame(&self, sentence: &str) -> Result<Vec<u32>> {
        let (mut tokens, limit) = (self.model.frame(sentence)?, self.model.max_tokens());
        let closing = tokens.len() - 1;
        tokens.drain(closing.min(limit.min(MOST_TOKENS) - 1)..closing);
        Ok(tokens)
    }
}
