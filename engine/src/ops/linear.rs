//! The matrix product, with its fused output stage.

use emend_kernels::Activation;

use crate::backend::Output;
use crate::{Pass, Result, Tensor, Weights};

/// `activation(scale · x·Wᵀ + bias) + residual`
#[derive(Clone, Copy)]
pub struct LinearOptions<'a> {
    pub scale: f32,
    pub bias: Option<&'a Tensor>,
    pub activation: Option<Activation>,
    pub residual: Option<&'a Tensor>,
}

impl Default for LinearOptions<'_> {
    fn default() -> Self {
        Self { scale: 1.0, bias: None, activation: None, residual: None }
    }
}

impl Pass {
    pub fn linear(
        &mut self,
        x: &Tensor,
        weights: &Weights,
        options: LinearOptions,
    ) -> Result<Tensor> {
        let LinearOptions { scale, bias, activation, residual } = options;
        let [outputs, depth] = weights.shape();
        let shape = [x.rows(), outputs];
        x.expect_shape("a product's input", [x.rows(), depth])?;
        bias.map_or(Ok(()), |bias| bias.expect_shape("a bias", [1, outputs]))?;
        residual.map_or(Ok(()), |residual| residual.expect_shape("a residual", shape))?;

        let recording =
            self.tracks([Some(x), weights.trainable(), bias, residual].into_iter().flatten());
        if let (true, Some(activation)) = (recording, activation) {
            // The gradient needs the activation's input, which fusing would not keep.
            let sums =
                self.linear(x, weights, LinearOptions { scale, bias, ..Default::default() })?;
            let activated = self.activate(&sums, activation)?;
            return match residual {
                Some(residual) => self.add(&activated, residual),
                None => Ok(activated),
            };
        }

        let out = self.device.allocate(shape)?;
        let packed = weights.packed(&self.device, self.precision)?;
        self.device.kernels().matmul(x.operand(), &packed, Output::new(&out, options))?;
        if !recording {
            return Ok(out);
        }

        let (device, precision, weights) = (self.device.clone(), self.precision, weights.clone());
        let x_id = x.gradient_id;
        let [bias_id, residual_id] = [bias, residual].map(|tensor| tensor?.gradient_id);
        // Frozen weights need no gradient, so their input is not kept alive for one.
        let trained = weights.trainable().and_then(|tensor| Some((tensor.gradient_id?, x.clone())));
        Ok(self.record(out, move |d_out, gradients| {
            let kernels = device.kernels();
            let options = LinearOptions { scale, ..Default::default() };
            if let Some(id) = x_id {
                let (tensor, accumulate) = gradients.sum_to_write(id, [shape[0], depth])?;
                let d_x = Output { tensor: &tensor, accumulate, options };
                kernels.matmul(
                    d_out.operand(),
                    &weights.packed_transpose(&device, precision)?,
                    d_x,
                )?;
            }
            if let Some((id, x)) = trained {
                let (tensor, accumulate) = gradients.sum_to_write(id, [outputs, depth])?;
                let d_weights = Output { tensor: &tensor, accumulate, options };
                let x = kernels.pack(x.transposed(), precision)?;
                kernels.matmul(d_out.transposed(), &x, d_weights)?;
            }
            gradients.add_column_sums(bias_id, &d_out)?;
            gradients.add(residual_id, d_out)
        }))
    }
}
