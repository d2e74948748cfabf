//! Biaffine scores for arcs and labels, with their mask, softmax, loss and gradient.
//!
//! The matrix product has already made `p = [d; 1]ᵀU`, which is most of the arithmetic. That leaves
//! `p_i · h_j` for each pair of a sentence, and `p_ir · [h_j; 1]` for each label at the one head
//! that was chosen, so nothing is n × n × labels. A sentence is one task, which lets a head's
//! gradient be summed in place and in order.

use super::isa::Isa;
use super::lanes::with_lanes;
use super::mix::Share;
use super::small::View;
use super::{Cpu, math};
use crate::{NO_HEAD, Sentence};

#[derive(Clone, Copy)]
pub struct ArcInputs<'a> {
    pub sentences: &'a [Sentence],
    /// Zero for each row that is masked as a head.
    pub may_be_head: Option<&'a [u32]>,
    /// Rows of `width` values, as `heads` are.
    pub projected: &'a [f32],
    pub heads: &'a [f32],
    pub width: usize,
}

#[derive(Clone, Copy)]
pub struct LabelInputs<'a> {
    pub sentences: &'a [Sentence],
    /// For each row, a row of the same sentence or [`NO_HEAD`].
    pub chosen_heads: &'a [u32],
    /// Rows of `labels × (width + 1)` values.
    pub projected: &'a [f32],
    pub heads: &'a [f32],
    pub width: usize,
    pub labels: usize,
}

/// Each row's right answer: a head's row number, or a label.
#[derive(Clone, Copy)]
pub struct Gold<'a> {
    pub targets: &'a [u32],
    pub gradient_scale: f32,
}

/// Both are overwritten.
pub struct BiaffineGradients<'a> {
    pub projected: &'a mut [f32],
    pub heads: &'a mut [f32],
}

impl ArcInputs<'_> {
    #[inline(always)]
    fn allows(&self, head: usize) -> bool {
        self.may_be_head.is_none_or(|flags| flags[head] != 0)
    }

    /// A sentence's projected dependents, and its heads.
    fn operands(&self, sentence: &Sentence) -> [View<'_>; 2] {
        [self.projected, self.heads]
            .map(|rows| View::new(&rows[sentence.values(self.width)], self.width))
    }

    fn score(&self, isa: Isa, sentence: &Sentence, scores: &mut [f32]) {
        let ([projected, heads], length) = (self.operands(sentence), sentence.length as usize);
        with_lanes!(isa, V => projected.times_transpose::<V>(heads, scores));
        for head in sentence.rows().filter(|&head| !self.allows(head)) {
            let column = scores[head - sentence.rows().start..].iter_mut().step_by(length);
            column.for_each(|score| *score = f32::NEG_INFINITY);
        }
    }
}

impl LabelInputs<'_> {
    #[inline(always)]
    fn head_of(&self, row: usize) -> Option<&[f32]> {
        let head = self.chosen_heads[row];
        (head != NO_HEAD).then(|| &self.heads[head as usize * self.width..][..self.width])
    }

    /// A row's `width + 1` values for each label.
    #[inline(always)]
    fn lines(&self, row: usize) -> impl Iterator<Item = &[f32]> {
        let size = self.labels * (self.width + 1);
        self.projected[row * size..][..size].chunks_exact(self.width + 1)
    }

    #[inline(always)]
    fn score(&self, row: usize, head: &[f32], scores: &mut [f32]) {
        for (score, line) in scores.iter_mut().zip(self.lines(row)) {
            *score = math::dot(&line[..self.width], head) + line[self.width];
        }
    }
}

/// Replaces scores with `scale · (softmax − onehot)`, and returns the loss.
#[inline(always)]
fn loss_and_gradient(scores: &mut [f32], target: usize, scale: f32) -> f32 {
    let target_score = scores[target];
    let log_normaliser = math::softmax(scores);
    scores[target] -= 1.0;
    scores.iter_mut().for_each(|gradient| *gradient *= scale);
    log_normaliser - target_score
}

impl Cpu {
    /// Writes each pair's log-probability. That of a masked head is −∞, even if all are masked.
    pub fn biaffine_arc_log_probs(&self, inputs: ArcInputs, log_probs: &mut [f32]) {
        self.for_sentences(
            inputs.sentences,
            [Share::Pairs(log_probs)],
            #[inline(always)]
            |sentence, [scores]| {
                inputs.score(self.isa, sentence, scores);
                let mut spare = vec![0.0; sentence.length as usize];
                for scores in scores.chunks_exact_mut(spare.len()) {
                    spare.copy_from_slice(scores);
                    // Finite even for a row of −∞, since `math::max` and `math::exp` have floors.
                    let log_normaliser = math::softmax(&mut spare);
                    scores.iter_mut().for_each(|score| *score -= log_normaliser);
                }
            },
        );
    }

    /// Writes each row's loss and each pair's gradient. A row whose gold head is [`NO_HEAD`] or
    /// masked gets zeros.
    pub fn biaffine_arc_loss(
        &self,
        inputs: ArcInputs,
        gold: Gold,
        losses: &mut [f32],
        d_scores: &mut [f32],
    ) {
        self.for_sentences(
            inputs.sentences,
            [Share::Rows(losses, 1), Share::Pairs(d_scores)],
            #[inline(always)]
            |sentence, [losses, scores]| {
                inputs.score(self.isa, sentence, scores);
                let rows = scores.chunks_exact_mut(losses.len()).zip(losses);
                for ((scores, loss), &head) in rows.zip(&gold.targets[sentence.rows()]) {
                    if head != NO_HEAD && inputs.allows(head as usize) {
                        let target = (head - sentence.first_row) as usize;
                        *loss = loss_and_gradient(scores, target, gold.gradient_scale);
                    } else {
                        *loss = 0.0;
                        scores.fill(0.0);
                    }
                }
                // `math::exp` never quite reaches zero, and a masked head must get no gradient.
                for head in sentence.rows().filter(|&head| !inputs.allows(head)) {
                    let column = scores[head - sentence.rows().start..].iter_mut();
                    column.step_by(sentence.length as usize).for_each(|score| *score = 0.0);
                }
            },
        );
    }

    pub fn biaffine_arc_backward(
        &self,
        inputs: ArcInputs,
        d_scores: &[f32],
        out: BiaffineGradients,
    ) {
        let width = inputs.width;
        self.for_sentences(
            inputs.sentences,
            [Share::Rows(out.projected, width), Share::Rows(out.heads, width)],
            #[inline(always)]
            |sentence, [d_projected, d_heads]| {
                let d_scores = View::new(&d_scores[sentence.pairs()], sentence.length as usize);
                let [projected, heads] = inputs.operands(sentence);
                with_lanes!(self.isa, V => {
                    d_scores.times::<V, false>(heads, d_projected, width);
                    d_scores.times::<V, true>(projected, d_heads, width);
                });
            },
        );
    }

    /// Writes each row's score for each label, or zeros if it has no head.
    pub fn biaffine_label_scores(&self, inputs: LabelInputs, scores: &mut [f32]) {
        self.for_sentences(
            inputs.sentences,
            [Share::Rows(scores, inputs.labels)],
            #[inline(always)]
            |sentence, [scores]| {
                for (row, scores) in sentence.rows().zip(scores.chunks_exact_mut(inputs.labels)) {
                    match inputs.head_of(row) {
                        Some(head) => inputs.score(row, head, scores),
                        None => scores.fill(0.0),
                    }
                }
            },
        );
    }

    /// Writes each row's loss, and the gradients while the row is still in cache. A row without a
    /// head gets zeros.
    pub fn biaffine_label_loss(
        &self,
        inputs: LabelInputs,
        gold: Gold,
        losses: &mut [f32],
        gradients: Option<BiaffineGradients>,
    ) {
        let (width, size) = (inputs.width, inputs.labels * (inputs.width + 1));
        let [d_projected, d_heads] = match gradients {
            Some(out) => [Share::Rows(out.projected, size), Share::Rows(out.heads, width)],
            None => [Share::Rows(&mut [], 0), Share::Rows(&mut [], 0)],
        };
        self.for_sentences(
            inputs.sentences,
            [Share::Rows(losses, 1), d_projected, d_heads],
            #[inline(always)]
            |sentence, [losses, d_projected, d_heads]| {
                let mut scores = vec![0.0; inputs.labels];
                let mut d_rows = d_projected.chunks_exact_mut(size);
                d_heads.fill(0.0);
                for (row, loss) in sentence.rows().zip(losses) {
                    let d_row = d_rows.next().unwrap_or_default();
                    let Some(head) = inputs.head_of(row) else {
                        *loss = 0.0;
                        d_row.fill(0.0);
                        continue;
                    };
                    inputs.score(row, head, &mut scores);
                    let target = gold.targets[row] as usize;
                    *loss = loss_and_gradient(&mut scores, target, gold.gradient_scale);

                    let place = (inputs.chosen_heads[row] - sentence.first_row) as usize * width;
                    let lines = d_row.chunks_exact_mut(width + 1).zip(inputs.lines(row));
                    for ((d_line, line), &d_score) in lines.zip(&scores) {
                        math::add_scaled(&mut d_heads[place..place + width], d_score, line);
                        d_line.iter_mut().zip(head).for_each(|(d, h)| *d = d_score * h);
                        d_line[width] = d_score;
                    }
                }
            },
        );
    }
}
