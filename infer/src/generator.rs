//! Sentences in, the model's versions of them out.

use anyhow::{Result, ensure};
use emend_engine::{Device, Error, Pass, Precision};
use emend_models::bart::Source;
use emend_models::bundle;
use emend_text::language::Language;
use emend_text::rewrite::{Piece, Rewrite};

use crate::batch::{Limits, Need};
use crate::ensemble::Ensemble;
use crate::search::{self, Hypothesis, Search, Session};

/// A loaded model, or several. A sentence's result never depends on the sentences sent with it.
pub struct Generator {
    ensemble: Ensemble,
    device: Device,
    precision: Precision,
}

impl Generator {
    /// `model` is `default`, a folder or a hub name.
    pub fn load(model: &str, device: &Device, precision: Precision) -> Result<Self> {
        Self::load_ensemble(&[model], device, precision)
    }

    /// Each step follows the mean of the models' probabilities. They must share their vocabulary,
    /// and the tokens that frame a sentence.
    pub fn load_ensemble(models: &[&str], device: &Device, precision: Precision) -> Result<Self> {
        device.expect_precision(precision)?;
        let ensemble = Ensemble::load(&bundle::members(models)?, device, precision)?;
        Ok(Self { ensemble, device: device.clone(), precision })
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    pub fn language(&self) -> Language {
        self.ensemble.tokenizer().language()
    }

    /// What the model writes to copy `text`: nothing, if its tokenizer cannot take it.
    pub fn reading(&self, text: &str) -> String {
        self.ensemble.tokenizer().reading(text).unwrap_or_default()
    }

    /// Whether some model parses each sentence, and reads its tree.
    pub fn has_syntax(&self) -> bool {
        self.ensemble.has_syntax()
    }

    /// Whether the sentence is short enough for the model.
    pub fn fits(&self, sentence: &str) -> bool {
        self.ensemble.fits(sentence)
    }

    /// Each sentence's `search.nbest` best rewrites, best first.
    pub fn rewrite(&self, sentences: &[&str], search: &Search) -> Result<Vec<Vec<Rewrite>>> {
        search.check()?;
        let (beam, tokens) = (search.beam, self.ensemble.config().vocab_size);
        ensure!(2 * beam <= tokens, "a beam of {beam} is too wide for a vocabulary of {tokens}");
        let sources = self.ensemble.sources(sentences)?;
        // Sentences of one length finish together, which keeps a batch full to its end.
        let mut order: Vec<usize> = (0..sources.len()).collect();
        order.sort_by_key(|&index| sources[index][0].tokens.len());

        let mut rewrites = vec![Vec::new(); sources.len()];
        let mut limits = if self.device.is_gpu() { Limits::GPU } else { Limits::CPU };
        limits.sentences = search.batch_size.unwrap_or(limits.sentences);
        let mut waiting = &order[..];
        while !waiting.is_empty() {
            let needs =
                waiting.iter().map(|&index| sources[index][0].tokens.len()).map(|tokens| Need {
                    tokens,
                    cache_rows: beam * search::length_limit(self.ensemble.config(), tokens),
                });
            let (size, cache_rows) = limits.next_batch(needs);
            let batch: Vec<&[Source]> =
                waiting[..size].iter().map(|&index| &sources[index][..]).collect();
            let pass = Pass::inference(&self.device, self.precision);
            // One size of cache for nearly all batches, so that its buffers are reused.
            let outcome = Session::start(&self.ensemble, pass, &batch)
                .and_then(|session| search.run(session, cache_rows.max(limits.cache_rows)));
            match outcome {
                Err(error)
                    if size > 1 && error.downcast_ref().is_some_and(Error::is_out_of_memory) =>
                {
                    limits.sentences = size / 2;
                }
                outcome => {
                    for (&index, found) in waiting.iter().zip(outcome?) {
                        let spelled = found.iter().map(|hypothesis| self.spell(hypothesis));
                        rewrites[index] = spelled.collect::<Result<_>>()?;
                    }
                    waiting = &waiting[size..];
                }
            }
        }
        Ok(rewrites)
    }

    fn spell(&self, hypothesis: &Hypothesis) -> Result<Rewrite> {
        let ids: Vec<u32> = hypothesis.tokens.iter().map(|choice| choice.token).collect();
        let (text, ends) = self.ensemble.tokenizer().decode(&ids)?;
        let pieces = hypothesis
            .tokens
            .iter()
            .zip(ends)
            .map(|(choice, end)| Piece { end, log_prob: choice.log_prob });
        Ok(Rewrite {
            text,
            pieces: pieces.collect(),
            score: hypothesis.score(self.ensemble.config().prompt()),
            finished: hypothesis.finished,
        })
    }
}
