//! Sentences in, the model's versions of them out.

use std::iter::repeat;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use emend_engine::{Device, Pass, Precision, profile};
use emend_models::bundle;
use emend_models::seq2seq::Source;
use emend_text::language::Language;
use emend_text::rewrite::{Piece, Rewrite};

use crate::batch::{Need, decode_in_batches};
use crate::ensemble::Ensemble;
use crate::search::{self, Hypothesis, Search, Session};

/// A loaded model, or several. A sentence's result never depends on the sentences sent with it.
pub struct Generator {
    pub(crate) ensemble: Ensemble,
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
        Self::load_with_prefix(models, None, device, precision)
    }

    /// The models read `prefix` before each sentence, in place of any that they were saved with.
    pub fn load_with_prefix(
        models: &[&str],
        prefix: Option<&str>,
        device: &Device,
        precision: Precision,
    ) -> Result<Self> {
        device.expect_precision(precision)?;
        let _scope = profile::scope("load");
        let ensemble = Ensemble::load(&bundle::members(models)?, prefix, device, precision)?;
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
        Ok(self.rewrite_timed(sentences, search)?.into_iter().map(|(ranked, _)| ranked).collect())
    }

    /// As [`Generator::rewrite`], with the time that each sentence's batch took.
    pub fn rewrite_timed(
        &self,
        sentences: &[&str],
        search: &Search,
    ) -> Result<Vec<(Vec<Rewrite>, Duration)>> {
        let _scope = profile::scope("rewrite").with("sentences", sentences.len());
        search.check()?;
        let (beam, tokens) = (search.beam, self.ensemble.config().vocab_size);
        ensure!(2 * beam <= tokens, "a beam of {beam} is too wide for a vocabulary of {tokens}");
        let sources = self.ensemble.sources(sentences)?;
        let needs = sources.iter().map(|sources| Need {
            tokens: sources[0].tokens.len(),
            cache_rows: beam
                * search::length_limit(self.ensemble.config(), sources[0].copy().len()),
        });
        let decode = |indices: &[usize], cache_rows| {
            let (_scope, started) =
                (profile::scope("batch").with("sentences", indices.len()), Instant::now());
            let batch: Vec<&[Source]> = indices.iter().map(|&index| &sources[index][..]).collect();
            let pass = Pass::inference(&self.device, self.precision);
            let found = search.run(Session::start(&self.ensemble, pass, &batch)?, cache_rows)?;
            let mut lists = Vec::with_capacity(indices.len());
            for (&index, found) in indices.iter().zip(found) {
                let spelled = found.iter().map(|hypothesis| self.spell(hypothesis));
                let mut rewrites = spelled.collect::<Result<Vec<_>>>()?;
                self.restore(&mut rewrites, sentences[index], &sources[index][0])?;
                lists.push(rewrites);
            }
            Ok(lists.into_iter().zip(repeat(started.elapsed())).collect())
        };
        decode_in_batches(&self.device, needs.collect(), search.batch_size, decode)
    }

    /// Takes out what is not the sentence's, and puts back what the tokenizer lost of it.
    fn restore(&self, rewrites: &mut [Rewrite], sentence: &str, source: &Source) -> Result<()> {
        let tokenizer = self.ensemble.tokenizer();
        for prefix in self.ensemble.prefixes() {
            let prefix = tokenizer.reading(prefix)?;
            rewrites.iter_mut().for_each(|rewrite| rewrite.remove_echo(&prefix, sentence));
        }
        if tokenizer.is_lossy() {
            let (reading, _) = tokenizer.decode(source.copy())?;
            rewrites.iter_mut().for_each(|rewrite| rewrite.restore(sentence, &reading));
        }
        Ok(())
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
