//! The vocabulary projection, label-smoothed cross-entropy and their gradients, in one kernel.
//!
//! Logits are the largest tensor in training: 200 KB a token with BART's vocabulary. They exist
//! here for one run of rows at a time, and become their own gradient in place:
//! `softmax − ε/V − (1 − ε)·onehot(target)`.

use bytemuck::cast_slice_mut;

use super::{Cpu, Disjoint, Packed, math};
use crate::{CrossEntropy, Epilogue, Matrix, Precision};

/// Enough rows that reading the vocabulary's weights from memory is a small part of the time.
const ROWS_AT_ONCE: usize = 192;
/// Each run also reads and writes the whole gradient of weights that learn.
const ROWS_WHEN_LEARNING: usize = 512;

/// Where the gradients of a projection go.
pub struct ProjectionGradients<'a> {
    /// The vocabulary's weights, transposed.
    pub transposed: &'a Packed,
    /// Overwritten.
    pub d_x: &'a mut [f32],
    /// Overwritten, by a product in the given precision. `None` for frozen weights.
    pub d_weights: Option<(&'a mut [f32], Precision)>,
}

impl Cpu {
    /// The loss of the logits `x·Wᵀ + bias`, summed over rows.
    pub fn cross_entropy(
        &self,
        x: &[f32],
        vocabulary: &Packed,
        bias: Option<&[f32]>,
        loss: CrossEntropy,
        mut gradients: Option<ProjectionGradients>,
    ) -> f64 {
        let (tokens, depth) = (vocabulary.outputs(), vocabulary.depth());
        assert!(!x.is_empty() && x.len() == loss.targets.len() * depth);
        let mut losses = vec![0.0; loss.targets.len()];
        let learns = gradients.as_ref().is_some_and(|gradients| gradients.d_weights.is_some());
        let most_rows = if learns { ROWS_WHEN_LEARNING } else { ROWS_AT_ONCE };
        let rows = losses.len().div_ceil(losses.len().div_ceil(most_rows));
        // Rounded up, so that batches of many sizes reuse the same pages.
        let mut pages =
            self.spare_pages.take((size_of::<f32>() * rows * tokens).next_power_of_two());
        let spare: &mut [f32] = cast_slice_mut(pages.as_mut());

        for (run, losses) in losses.chunks_mut(rows).enumerate() {
            let first = run * rows;
            let place = first * depth..(first + losses.len()) * depth;
            let x = Matrix::new(&x[place.clone()], depth);
            let logits = &mut spare[..losses.len() * tokens];
            self.matmul(x, vocabulary, Epilogue { bias, ..Epilogue::default() }, logits);
            let targets = &loss.targets[first..][..losses.len()];
            self.logit_losses(logits, targets, loss.smoothing, losses);

            if let Some(gradients) = &mut gradients {
                let d_logits = Matrix::new(logits, tokens);
                let scaled = Epilogue { scale: loss.gradient_scale, ..Epilogue::default() };
                self.matmul(d_logits, gradients.transposed, scaled, &mut gradients.d_x[place]);
                if let Some((d_weights, precision)) = &mut gradients.d_weights {
                    let x = self.pack(x.transpose(), *precision);
                    self.matmul(
                        d_logits.transpose(),
                        &x,
                        Epilogue { accumulate: run > 0, ..scaled },
                        d_weights,
                    );
                }
            }
        }
        losses.into_iter().map(f64::from).sum()
    }

    /// Writes each row's loss, and replaces the logits by their gradient.
    pub fn logit_losses(
        &self,
        logits: &mut [f32],
        targets: &[u32],
        smoothing: f32,
        losses: &mut [f32],
    ) {
        assert!(losses.len() == targets.len() && logits.len().is_multiple_of(targets.len()));
        let (tokens, losses) = (logits.len() / targets.len(), Disjoint::new(losses));
        self.pool.for_chunks(logits, tokens, |row, logits| {
            let value = self.isa.vectorised(
                #[inline(always)]
                || loss_and_gradient(logits, targets[row] as usize, smoothing),
            );
            // SAFETY: each task has its own row.
            unsafe { losses.part(row..row + 1)[0] = value };
        });
    }
}

#[inline(always)]
fn loss_and_gradient(logits: &mut [f32], target: usize, smoothing: f32) -> f32 {
    let spread = smoothing / logits.len() as f32;
    let expected = (1.0 - smoothing) * logits[target] + spread * math::sum_of(logits, |x| x);
    let log_normaliser = math::softmax(logits);
    logits.iter_mut().for_each(|probability| *probability -= spread);
    logits[target] -= 1.0 - smoothing;
    log_normaliser - expected
}
