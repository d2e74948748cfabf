//! Dozat and Manning's biaffine scores, summed term by term.

use super::log_softmax;
use crate::{NO_HEAD, Sentence};

/// Dependents are rows of `depth` values, and heads rows of `width`.
#[derive(Clone, Copy)]
pub struct Biaffine<'a> {
    pub depth: usize,
    pub width: usize,
    pub dependents: &'a [f64],
    pub heads: &'a [f64],
    /// Uᵀ without its last column, as a linear layer stores it. For labels, one after another.
    pub weights: &'a [f64],
    /// That last column, which meets the 1 in `[d; 1]`.
    pub bias: &'a [f64],
}

impl Biaffine<'_> {
    fn head(&self, row: usize) -> &[f64] {
        &self.heads[row * self.width..][..self.width]
    }

    /// `[d; 1]ᵀ U head`, with the `matrix`th U.
    fn score(&self, dependent: usize, matrix: usize, head: &[f64]) -> f64 {
        let dependent = &self.dependents[dependent * self.depth..][..self.depth];
        let mut score = 0.0;
        for (line, h) in (matrix * head.len()..).zip(head) {
            for (d, u) in dependent.iter().zip(&self.weights[line * self.depth..]) {
                score += d * u * h;
            }
            score += self.bias[line] * h;
        }
        score
    }

    /// For each pair, the log-probability of the head. It is −∞ for a head that is masked.
    pub fn arc_log_probs(&self, sentences: &[Sentence], may_be_head: &[bool]) -> Vec<f64> {
        let mut out = Vec::new();
        for sentence in sentences {
            for dependent in sentence.rows() {
                let allowed = sentence.rows().filter(|&head| may_be_head[head]);
                let scores: Vec<f64> =
                    allowed.map(|head| self.score(dependent, 0, self.head(head))).collect();
                let mut log_probs = log_softmax(&scores).into_iter();
                for head in sentence.rows() {
                    let log_prob = if may_be_head[head] { log_probs.next() } else { None };
                    out.push(log_prob.unwrap_or(f64::NEG_INFINITY));
                }
            }
        }
        out
    }

    /// Summed over the rows whose gold head exists and is not masked.
    pub fn arc_loss(&self, sentences: &[Sentence], may_be_head: &[bool], gold: &[u32]) -> f64 {
        let log_probs = self.arc_log_probs(sentences, may_be_head);
        let mut loss = 0.0;
        for sentence in sentences {
            let rows = log_probs[sentence.pairs()].chunks(sentence.length as usize);
            for (log_probs, &gold) in rows.zip(&gold[sentence.rows()]) {
                if gold != NO_HEAD && may_be_head[gold as usize] {
                    loss -= log_probs[(gold - sentence.first_row) as usize];
                }
            }
        }
        loss
    }

    /// `[d; 1]ᵀ U_r [h; 1]` for each row and label, at the row's chosen head. Zero without one.
    pub fn label_scores(&self, chosen_heads: &[u32]) -> Vec<f64> {
        let labels = self.bias.len() / (self.width + 1);
        let mut out = Vec::new();
        for (dependent, &head) in chosen_heads.iter().enumerate() {
            out.extend((0..labels).map(|label| match head {
                NO_HEAD => 0.0,
                _ => self.score(dependent, label, &[self.head(head as usize), &[1.0]].concat()),
            }));
        }
        out
    }

    /// Summed over the rows that have a head.
    pub fn label_loss(&self, gold_heads: &[u32], gold_labels: &[u32]) -> f64 {
        let scores = self.label_scores(gold_heads);
        let rows = scores.chunks(scores.len() / gold_heads.len()).zip(gold_labels).zip(gold_heads);
        rows.filter(|&(_, &head)| head != NO_HEAD)
            .map(|((scores, &label), _)| -log_softmax(scores)[label as usize])
            .sum()
    }
}
