//! Text in, corrections out: segmentation, the model and the review of its edits, joined up.

#[cfg(test)]
mod tests;

use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};
use emend_engine::profile;
use emend_text::correction::Correction;
use emend_text::language::Language;
use emend_text::review::{Thresholds, review, review_chinese};
use emend_text::rewrite::Rewrite;
use emend_text::segment::{Mode, Passage, Segmenter};

use crate::reranker::Call;
use crate::windows::Windows;
use crate::{Generator, Reranker, Search};

/// Sentences given to the model at once: enough to fill its batches with similar lengths.
const WINDOW_SENTENCES: usize = 512;

/// A model that proposes corrected sentences.
pub trait Rewriter {
    /// One n-best list for each sentence, best first.
    fn rewrite(&self, sentences: &[&str], search: &Search) -> Result<Vec<Vec<Rewrite>>>;

    /// Whether `sentence` is short enough for the model.
    fn fits(&self, sentence: &str) -> bool;

    fn language(&self) -> Language {
        Language::English
    }

    /// What a Chinese model writes to copy `text`, which its tokenizer may fold or lack.
    fn reading(&self, text: &str) -> String {
        text.to_owned()
    }
}

impl Rewriter for Generator {
    fn rewrite(&self, sentences: &[&str], search: &Search) -> Result<Vec<Vec<Rewrite>>> {
        Generator::rewrite(self, sentences, search)
    }

    fn fits(&self, sentence: &str) -> bool {
        Generator::fits(self, sentence)
    }

    fn language(&self) -> Language {
        Generator::language(self)
    }

    fn reading(&self, text: &str) -> String {
        Generator::reading(self, text)
    }
}

/// Corrects text, changing only the words that are wrong.
pub struct Corrector<R = Generator> {
    pub rewriter: R,
    pub mode: Mode,
    pub search: Search,
    pub thresholds: Thresholds,
    /// Reorders the whole beam, after which `search.nbest` may exceed its width.
    pub reranker: Option<Reranker>,
}

impl<R: Rewriter> Corrector<R> {
    /// A corrector of prose, with greedy search and the default thresholds.
    pub fn new(rewriter: R) -> Self {
        Self {
            rewriter,
            mode: Mode::default(),
            search: Search::default(),
            thresholds: Thresholds::default(),
            reranker: None,
        }
    }

    /// Corrects a whole text.
    pub fn correct(&self, text: &str) -> Result<Correction> {
        Ok(self.correct_each(&[text])?.remove(0))
    }

    /// Corrects several texts, whose sentences share the model's batches.
    pub fn correct_each(&self, texts: &[&str]) -> Result<Vec<Correction>> {
        let fits = |sentence: &str| self.rewriter.fits(sentence);
        let (mut passages, mut owners) = (Vec::new(), Vec::new());
        for (index, text) in texts.iter().enumerate() {
            let mut segmenter = self.segmenter(&fits);
            passages.extend(segmenter.push(text.as_bytes())?);
            passages.extend(segmenter.finish()?);
            owners.resize(passages.len(), index);
        }
        let mut wholes = vec![Correction::default(); texts.len()];
        for (part, owner) in self.check(passages)?.into_iter().zip(owners) {
            wholes[owner].append(part);
        }
        Ok(wholes)
    }

    /// Corrects `input` in bounded memory, passing consecutive stretches of it to `deliver`.
    ///
    /// Each call to `deliver` has a full window of sentences or, if the input pauses, all that are
    /// complete. The corrections do not depend on that timing. Errors call the input `path`.
    pub fn stream(
        &self,
        input: impl Read + Send + 'static,
        path: &Path,
        mut deliver: impl FnMut(Vec<Correction>) -> Result<()>,
    ) -> Result<()> {
        let fits = |sentence: &str| self.rewriter.fits(sentence);
        let mut windows = Windows::new(input, path, self.segmenter(&fits));
        while let Some(passages) = windows.next(self.window_sentences())? {
            deliver(self.check(passages)?)?;
        }
        Ok(())
    }

    fn segmenter<'a>(&self, fits: &'a dyn Fn(&str) -> bool) -> Segmenter<'a> {
        Segmenter::new(self.mode, fits).in_language(self.rewriter.language())
    }

    fn window_sentences(&self) -> usize {
        WINDOW_SENTENCES.max(self.search.batch_size.unwrap_or(0))
    }

    /// Corrects passages that a [`Segmenter`] made with this corrector's mode and model.
    pub fn check(&self, passages: Vec<Passage>) -> Result<Vec<Correction>> {
        let Some(reranker) = &self.reranker else { return self.review(passages, &self.search) };
        ensure!(self.rewriter.language().is_english(), "re-ranking is for English correctors");
        let sentences = Vec::from_iter(passages.iter().map(|passage| passage.sentences.clone()));
        let Search { beam, nbest, .. } = self.search;
        ensure!(nbest > 0, "a list needs at least one candidate");
        let mut corrections = self.review(passages, &Search { nbest: beam, ..self.search })?;
        let call = Call { layout: self.mode.layout, thresholds: self.thresholds, nbest };
        let _scope = profile::scope("rerank");
        reranker.rerank(&mut corrections, &sentences, call)?;
        Ok(corrections)
    }

    fn review(&self, passages: Vec<Passage>, search: &Search) -> Result<Vec<Correction>> {
        let sentences = passages.iter().flat_map(|passage| &passage.sentences);
        let inputs: Vec<&str> = sentences.map(|sentence| sentence.input.as_str()).collect();
        let mut rewrites = Vec::with_capacity(inputs.len());
        for window in inputs.chunks(self.window_sentences()) {
            rewrites.extend(self.rewriter.rewrite(window, search)?);
        }
        ensure!(
            rewrites.len() == inputs.len(),
            "the model answered {} of {} sentences",
            rewrites.len(),
            inputs.len()
        );
        let _scope = profile::scope("review");
        let mut rewrites = rewrites.into_iter();
        let (mode, thresholds) = (self.mode, self.thresholds);
        let reading = |text: &str| self.rewriter.reading(text);
        let review = |passage: Passage| match passage.language {
            Language::English => review(passage, &mut rewrites, mode, thresholds),
            Language::Chinese => review_chinese(passage, &mut rewrites, mode, thresholds, &reading),
        };
        Ok(passages.into_iter().map(review).collect())
    }
}
