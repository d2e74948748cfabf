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

/// `x·Wᵀ + bias`, yet to be computed.
#[derive(Clone, Copy)]
pub struct Logits<'a> {
    pub x: &'a Tensor,
    pub vocabulary: &'a Weights,
    pub bias: Option<&'a Tensor>,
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
        self.ensemble_top_k(Logits { x, vocabulary, bias }, &[], k)
    }

    /// The `k` likeliest tokens of each row, by the mean of several models' probabilities.
    pub fn ensemble_top_k(&self, first: Logits, others: &[Logits], k: usize) -> Result<Choices> {
        let (rows, tokens) = (first.x.rows(), first.vocabulary.shape()[0]);
        if k > tokens {
            return Err(Error::Index { index: k - 1, rows: tokens });
        }
        let members = || [&first].into_iter().chain(others);
        let pack = |Logits { x, vocabulary, .. }: &Logits| {
            let actual @ [_, depth] = vocabulary.shape();
            x.expect_shape("the projection's input", [rows, depth])?;
            if actual != [tokens, depth] {
                return Err(Error::Shape {
                    what: "a vocabulary",
                    expected: [tokens, depth],
                    actual,
                });
            }
            vocabulary.packed(&self.device, self.precision)
        };
        let packed = members().map(pack).collect::<Result<Vec<_>>>()?;
        let projections: Vec<_> = members()
            .zip(&packed)
            .map(|(&Logits { x, bias, .. }, vocabulary)| Projection { x, vocabulary, bias })
            .collect();
        let kernels = self.device.kernels();
        let buffer = kernels.allocate(rows * k * size_of::<Candidate>() / size_of::<u32>())?;
        match projections[..] {
            [alone] => kernels.top_k(alone, k, &buffer)?,
            _ => kernels.ensemble_top_k(&projections, k, &buffer)?,
        }
        Ok(Choices { buffer })
    }
}
