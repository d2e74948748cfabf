//! The two uses of the vocabulary projection: the loss, and the choice of the next token.

use emend_kernels::cpu::ProjectionGradients;
use emend_kernels::{Candidate, CrossEntropy, Matrix};

use crate::{Error, Indices, Pass, Result, Tensor, Weights};

#[derive(Clone, Copy)]
pub struct Loss {
    pub label_smoothing: f32,
    /// Multiplies the gradients, usually by one over the tokens in an update.
    pub gradient_scale: f32,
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
        x.expect_shape("the projection's input", [targets.values().len(), depth])?;
        targets.expect_below(tokens)?;
        if self.tracks(bias) {
            return Err(Error::NoGradient("the vocabulary's bias"));
        }
        let loss = CrossEntropy {
            targets: targets.values(),
            smoothing: loss.label_smoothing,
            gradient_scale: loss.gradient_scale,
        };
        let bias = bias.map(Tensor::read);
        let packed = vocabulary.packed(&self.device, self.precision);
        let compute = |gradients: Option<ProjectionGradients>| {
            let bias = bias.as_ref().map(|bias| &bias[..]);
            self.device.kernels().cross_entropy(&x.read(), &packed, bias, loss, gradients)
        };
        if !self.tracks([x].into_iter().chain(vocabulary.trainable())) {
            return Ok(compute(None));
        }

        // The gradients are computed now, while the logits exist; the tape only delivers them.
        let d_x = self.device.allocate(x.shape());
        let trained = vocabulary
            .trainable()
            .map(|table| (table.gradient_id, self.device.allocate(table.shape())));
        let total = {
            let mut d_weights = trained.as_ref().map(|(_, gradient)| gradient.write());
            compute(Some(ProjectionGradients {
                transposed: &vocabulary.packed_transpose(&self.device, self.precision)?,
                d_x: &mut d_x.write(),
                d_weights: d_weights.as_mut().map(|values| (&mut values[..], self.precision)),
            }))
        };
        let ready = [(x.gradient_id, d_x)].into_iter().chain(trained);
        self.push(move |gradients| {
            ready.for_each(|(id, gradient)| gradients.add(id, gradient));
            Ok(())
        });
        Ok(total)
    }

    /// Copies to the host the `k` likeliest tokens of each row, best first.
    pub fn top_k(
        &self,
        x: &Tensor,
        vocabulary: &Weights,
        bias: Option<&Tensor>,
        k: usize,
    ) -> Result<Vec<Candidate>> {
        let [tokens, depth] = vocabulary.shape();
        x.expect_shape("the projection's input", [x.rows(), depth])?;
        if k > tokens {
            return Err(Error::Index { index: k - 1, rows: tokens });
        }
        let bias = bias.map(Tensor::read);
        let bias = bias.as_ref().map(|bias| &bias[..]);
        let packed = vocabulary.packed(&self.device, self.precision);
        Ok(self.device.kernels().top_k(Matrix::new(&x.read(), depth), &packed, bias, k))
    }
}
