//! Sentences in, the model's versions of them out.

use anyhow::{Result, ensure};
use emend_engine::{Device, Pass, Precision};
use emend_models::bart::Source;
use emend_text::language::Language;
use emend_text::rewrite::{Piece, Rewrite};

use crate::batch::{Need, decode_in_batches};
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
        let ensemble = Ensemble::load(models, device, precision)?;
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
        let lengths: Vec<usize> = sources.iter().map(|sources| sources[0].tokens.len()).collect();
        let cache_rows = |tokens| beam * search::length_limit(self.ensemble.config(), tokens);
        let needs = lengths.iter().map(|&tokens| Need { tokens, cache_rows: cache_rows(tokens) });
        let decode = |batch: &[usize], cache_rows| {
            let batch: Vec<&[Source]> = batch.iter().map(|&index| &sources[index][..]).collect();
            let pass = Pass::inference(&self.device, self.precision);
            let found = search.run(Session::start(&self.ensemble, pass, &batch)?, cache_rows)?;
            let spell_all = |found: &Vec<Hypothesis>| found.iter().map(|h| self.spell(h)).collect();
            found.iter().map(spell_all).collect()
        };
        decode_in_batches(&self.device, needs.collect(), search.batch_size, decode)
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
