//! The two uses of the vocabulary projection: the loss, and the choice of the next token.

use emend_kernels::Candidate;

use crate::backend::{Projection, ProjectionGradients};
use crate::buffer::Buffer;
use crate::{Error, Indices, Pass, Result, Tensor, Weights};

#[derive(Clone, Copy)]
pub struct Loss {
    pub label_smoothing: f32,
    /// Multiplies the gradients, usually by one over the tokens in an update.
    pub gradient_scale: f32,
}

/// The likeliest tokens of each row, best first, in device memory.
pub struct Choices {
    pub(crate) buffer: Buffer,
}

impl Choices {
    /// Copies them to the host.
    pub fn to_vec(&self) -> Result<Vec<Candidate>> {
        self.buffer.to_vec()
    }
}

impl Pass {
    /// The cross-entropy of `x·Wᵀ + bias`, summed over rows. [`Pass::backward`] starts from here.
    pub fn cross_entropy(
        &mut self,
        x: &Tensor,
        vocabulary: &Weights,
        bias: Option<&Tensor>,
        targets: &Indices,
        loss: Loss,
    ) -> Result<f64> {
        let [tokens, depth] = vocabulary.shape();
        x.expect_shape("the projection's input", [targets.count(), depth])?;
        targets.expect_below(tokens)?;
        if self.tracks(bias) {
            return Err(Error::NoGradient("the vocabulary's bias"));
        }
        let (device, precision) = (&self.device, self.precision);
        let logits = Projection { x, vocabulary: &vocabulary.packed(device, precision)?, bias };
        if !self.tracks([x].into_iter().chain(vocabulary.trainable())) {
            return device.kernels().cross_entropy(logits, targets, loss, None);
        }

        // The gradients are computed now, while the logits exist; the tape only delivers them.
        let d_x = device.allocate(x.shape())?;
        let trained = match vocabulary.trainable() {
            Some(table) => Some((table.gradient_id, device.allocate(table.shape())?)),
            None => None,
        };
        let gradients = ProjectionGradients {
            transposed: &vocabulary.packed_transpose(device, precision)?,
            d_x: &d_x,
            d_weights: trained.as_ref().map(|(_, gradient)| (gradient, precision)),
        };
        let total = device.kernels().cross_entropy(logits, targets, loss, Some(gradients))?;
        let mut ready = [(x.gradient_id, d_x)].into_iter().chain(trained);
        self.push(move |gradients| {
            ready.try_for_each(|(id, gradient)| gradients.add(id, gradient))
        });
        Ok(total)
    }

    /// The `k` likeliest tokens of each row.
    pub fn top_k(
        &self,
        x: &Tensor,
        vocabulary: &Weights,
        bias: Option<&Tensor>,
        k: usize,
    ) -> Result<Choices> {
        let [tokens, depth] = vocabulary.shape();
        x.expect_shape("the projection's input", [x.rows(), depth])?;
        if k > tokens {
            return Err(Error::Index { index: k - 1, rows: tokens });
        }
        let kernels = self.device.kernels();
        let vocabulary = &vocabulary.packed(&self.device, self.precision)?;
        let buffer = kernels.allocate(x.rows() * k * size_of::<Candidate>() / size_of::<u32>())?;
        kernels.top_k(Projection { x, vocabulary, bias }, k, &buffer)?;
        Ok(Choices { buffer })
    }
}
