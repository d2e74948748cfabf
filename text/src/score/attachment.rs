//! Attachment scores as in the CoNLL 2018 shared task, for trees over the gold words: punctuation
//! counts, and relation subtypes are ignored.

use crate::tree::Tree;

/// How many words there are, and how many of them a parser got right.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attachment {
    pub words: usize,
    /// Those with the right head.
    pub attached: usize,
    /// Those with the right head and the right relation.
    pub labelled: usize,
}

/// Why two trees cannot be compared.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Mismatch {
    #[error("word {word} is {hypothesis:?} in the hypothesis, but {gold:?} in the gold tree")]
    Form { word: usize, hypothesis: String, gold: String },
    #[error("word counts differ: {hypothesis} in the hypothesis, {gold} in the gold tree")]
    Length { hypothesis: usize, gold: usize },
}

impl Attachment {
    /// Counts one more sentence.
    pub fn add(&mut self, hypothesis: &Tree, gold: &Tree) -> Result<(), Mismatch> {
        let pairs = || hypothesis.words.iter().zip(&gold.words);
        if let Some((word, (ours, gold))) = (1..).zip(pairs()).find(|(_, (a, b))| a.form != b.form)
        {
            return Err(Mismatch::Form {
                word,
                hypothesis: ours.form.clone(),
                gold: gold.form.clone(),
            });
        }
        if hypothesis.words.len() != gold.words.len() {
            return Err(Mismatch::Length {
                hypothesis: hypothesis.words.len(),
                gold: gold.words.len(),
            });
        }
        self.words += gold.words.len();
        for (ours, gold) in pairs().filter(|(ours, gold)| ours.head == gold.head) {
            self.attached += 1;
            self.labelled += usize::from(ours.universal_relation() == gold.universal_relation());
        }
        Ok(())
    }

    /// The unlabelled attachment score, from 0 to 1.
    pub fn uas(&self) -> f64 {
        self.attached as f64 / self.words.max(1) as f64
    }

    /// The labelled attachment score, from 0 to 1.
    pub fn las(&self) -> f64 {
        self.labelled as f64 / self.words.max(1) as f64
    }
}
