//! Ranks each sentence's reviewed candidates by a weighted sum of their features.

mod file;
#[cfg(test)]
mod tests;

use anyhow::{Result, ensure};
use emend_lm::LanguageModel;
use emend_text::correction::{Checked, Correction};
use emend_text::rerank::{self, Features, Listing, Ranking, Reading, Scores};
use emend_text::review::Thresholds;
use emend_text::segment::{Layout, Sentence};
pub use file::RerankerFile;

use crate::Classifier;

/// A model that tells correct sentences from erroneous ones.
pub trait Judge {
    /// The natural logarithm of each sentence's probability of being correct.
    fn log_probs(&self, sentences: &[&str]) -> Result<Vec<f32>>;
}

impl Judge for Classifier {
    fn log_probs(&self, sentences: &[&str]) -> Result<Vec<f32>> {
        Classifier::log_probs(self, sentences)
    }
}

pub struct Reranker {
    pub language_model: Option<LanguageModel>,
    pub classifier: Option<Box<dyn Judge>>,
    /// Whether the spell checker adds candidates.
    pub spelling: bool,
    /// See [`Features::new`].
    pub per_word: bool,
    pub weights: Features,
}

/// How the corrector that calls a re-ranker is set.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub layout: Layout,
    pub thresholds: Thresholds,
    /// How many candidates each list keeps.
    pub nbest: usize,
}

/// A sentence's candidates, and how they and their source read.
struct List<'a> {
    checked: &'a mut Checked,
    source: Reading,
    readings: Vec<Reading>,
}

impl Reranker {
    /// `sentences` has, for each correction, those of the passage that it was made from.
    pub(crate) fn rerank(
        &self,
        corrections: &mut [Correction],
        sentences: &[Vec<Sentence>],
        Call { layout, thresholds, nbest }: Call,
    ) -> Result<()> {
        let spelling = self.spelling.then_some(thresholds.spelling);
        let mut lists = Vec::new();
        for (correction, sentences) in corrections.iter_mut().zip(sentences) {
            for checked in &mut correction.sentences {
                let index = sentences.partition_point(|one| one.span.start < checked.span.start);
                let (text, sentence) = (&correction.source, &sentences[index]);
                let listing = Listing { text, sentence, layout };
                let hypotheses = std::mem::take(&mut checked.candidates);
                checked.candidates = listing.candidates(hypotheses, spelling);
                // Most good sentences are left with nothing to choose, and nothing to show.
                if checked.candidates.len() > 1 || nbest > 1 {
                    let readings = checked.candidates.iter().map(|one| listing.read(&one.edits));
                    lists.push(List {
                        readings: readings.collect(),
                        source: listing.read(&[]),
                        checked,
                    });
                }
            }
        }
        let mut verdicts = self.judge(&lists)?.into_iter();
        for List { checked, source, readings } in lists {
            let source = source.words();
            for ((candidate, reading), verdict) in
                checked.candidates.iter_mut().zip(&readings).zip(&mut verdicts)
            {
                let (words, model) = (reading.words(), self.language_model.as_ref());
                let scores = Scores {
                    corrector: candidate.score.into(),
                    language_model: model.map_or(0.0, |model| model.log_prob(&words)),
                    classifier: verdict.into(),
                };
                let features = Features::new(&source, &words, scores, self.per_word);
                candidate.ranking = Some(Box::new(Ranking { features, total: 0.0 }));
            }
            rerank::sort(&mut checked.candidates, &self.weights);
            checked.candidates.truncate(nbest);
        }
        Ok(())
    }

    /// The classifier reads all the lists at once, so that its batches are full.
    fn judge(&self, lists: &[List]) -> Result<Vec<f32>> {
        let texts = Vec::from_iter(lists.iter().flat_map(|list| &list.readings).map(Reading::text));
        let Some(classifier) = &self.classifier else { return Ok(vec![0.0; texts.len()]) };
        let verdicts = classifier.log_probs(&texts)?;
        let (answered, asked) = (verdicts.len(), texts.len());
        ensure!(answered == asked, "the classifier answered {answered} of {asked} sentences");
        Ok(verdicts)
    }
}
