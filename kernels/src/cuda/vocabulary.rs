//! The vocabulary projection, followed by the loss or by the choice of tokens.
//!
//! Logits take 200 KB a token with BART's vocabulary, so they exist for one run of rows at a time.

use std::ops::Range;

use super::launch::Grid;
use super::{Cuda, Epilogue, Matrix, Memory, Packed, Result};

/// Enough rows to fill a large GPU in the product that gives the input's gradient.
const ROWS_AT_ONCE: usize = 2048;

/// As [`crate::CrossEntropy`].
pub struct CrossEntropy<'a> {
    pub targets: &'a Memory,
    pub smoothing: f32,
    pub gradient_scale: f32,
}

/// Where the gradients of a projection go. Both are overwritten.
pub struct ProjectionGradients<'a> {
    /// The vocabulary's weights, transposed.
    pub transposed: &'a Packed,
    pub d_x: &'a Memory,
    pub d_weights: Option<&'a Memory>,
}

fn rows_of(matrix: &Memory, width: usize, rows: &Range<usize>) -> Memory {
    matrix.part(rows.start * width..rows.end * width)
}

impl Cuda {
    /// Shows `task` each run of rows, with its logits.
    fn for_logits(
        &self,
        x: &Memory,
        vocabulary: &Packed,
        bias: Option<&Memory>,
        task: impl Fn(Range<usize>, Memory) -> Result<()>,
    ) -> Result<()> {
        let [tokens, depth] = vocabulary.shape();
        let count = x.words() / depth;
        for first in (0..count).step_by(ROWS_AT_ONCE) {
            let rows = first..count.min(first + ROWS_AT_ONCE);
            let logits = self.allocate(rows.len() * tokens)?;
            let x = Matrix::new(&rows_of(x, depth, &rows), depth);
            self.matmul(x, vocabulary, Epilogue { bias, ..Epilogue::default() }, &logits)?;
            task(rows, logits)?;
        }
        Ok(())
    }

    /// The loss of the logits `x·Wᵀ + bias`, summed over rows.
    pub fn cross_entropy(
        &self,
        x: &Memory,
        vocabulary: &Packed,
        bias: Option<&Memory>,
        loss: CrossEntropy,
        gradients: Option<ProjectionGradients>,
    ) -> Result<f64> {
        let [tokens, depth] = vocabulary.shape();
        assert_eq!(x.words(), loss.targets.words() * depth);
        let losses = self.allocate(loss.targets.words())?;
        self.for_logits(x, vocabulary, bias, |rows, logits| {
            let (targets, losses) = (loss.targets.part(rows.clone()), losses.part(rows.clone()));
            self.logit_losses(&logits, &targets, loss.smoothing, gradients.is_some(), &losses)?;
            let Some(ProjectionGradients { transposed, d_x, d_weights }) = gradients else {
                return Ok(());
            };
            let d_logits = Matrix::new(&logits, tokens);
            let scaled = Epilogue { scale: loss.gradient_scale, ..Epilogue::default() };
            self.matmul(d_logits.clone(), transposed, scaled, &rows_of(d_x, depth, &rows))?;
            let Some(d_weights) = d_weights else { return Ok(()) };
            let x = Matrix::new(&rows_of(x, depth, &rows), depth).transpose();
            let x = self.pack(x, vocabulary.precision())?;
            let added = Epilogue { accumulate: rows.start > 0, ..scaled };
            self.matmul(d_logits.transpose(), &x, added, d_weights)
        })?;
        Ok(losses.download::<f32>()?.into_iter().map(f64::from).sum())
    }

    /// Writes each row's loss. `with_gradient` also replaces the logits by their gradient.
    pub fn logit_losses(
        &self,
        logits: &Memory,
        targets: &Memory,
        smoothing: f32,
        with_gradient: bool,
        losses: &Memory,
    ) -> Result<()> {
        let rows = targets.words();
        assert!(losses.words() == rows && logits.words().is_multiple_of(rows));
        let tokens = logits.words() / rows;
        self.launch(
            "cross_entropy",
            Grid::line(rows),
            &[logits, &tokens, targets, &smoothing, &with_gradient, losses],
        )
    }

    /// Writes the `k` likeliest tokens of each row as [`crate::Candidate`]s, best first.
    pub fn top_k(
        &self,
        x: &Memory,
        vocabulary: &Packed,
        bias: Option<&Memory>,
        k: usize,
        out: &Memory,
    ) -> Result<()> {
        let tokens = vocabulary.shape()[0];
        self.for_logits(x, vocabulary, bias, |rows, logits| {
            let out = rows_of(out, 2 * k, &rows);
            self.launch("top_k", Grid::line(rows.len()), &[&logits, &tokens, &k, &out])
        })
    }

    /// As [`Cuda::top_k`], by the mean of the members' probabilities. Each member is its input,
    /// vocabulary and bias.
    pub fn ensemble_top_k(
        &self,
        members: &[(&Memory, &Packed, Option<&Memory>)],
        k: usize,
        out: &Memory,
    ) -> Result<()> {
        let (tokens, count) = (members[0].1.shape()[0], out.words() / (2 * k));
        let at_once = ROWS_AT_ONCE / 2;
        for first in (0..count).step_by(at_once) {
            let rows = first..count.min(first + at_once);
            // Each member's logits are as well aligned as a buffer of their own.
            let stride = (rows.len() * tokens).next_multiple_of(64);
            let logits = self.allocate(members.len() * stride)?;
            for (start, &(x, vocabulary, bias)) in (0..).step_by(stride).zip(members) {
                let depth = vocabulary.shape()[1];
                let x = Matrix::new(&rows_of(x, depth, &rows), depth);
                let own = logits.part(start..start + rows.len() * tokens);
                self.matmul(x, vocabulary, Epilogue { bias, ..Epilogue::default() }, &own)?;
            }
            self.launch(
                "ensemble_top_k",
                Grid::line(rows.len()),
                &[
                    &logits,
                    &(stride as u64),
                    &members.len(),
                    &tokens,
                    &k,
                    &rows_of(out, 2 * k, &rows),
                ],
            )?;
        }
        Ok(())
    }
}
