//! The matrix product, with its fused output stage.

use emend_kernels::{Activation, Epilogue, Matrix};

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
            let activated = self.activate(&sums, activation);
            return match residual {
                Some(residual) => self.add(&activated, residual),
                None => Ok(activated),
            };
        }

        let out = self.device.allocate(shape);
        {
            let (bias, residual) = (bias.map(Tensor::read), residual.map(Tensor::read));
            let epilogue = Epilogue {
                scale,
                accumulate: false,
                bias: bias.as_ref().map(|bias| &bias[..]),
                activation,
                residual: residual.as_ref().map(|residual| &residual[..]),
            };
            let packed = weights.packed(&self.device, self.precision);
            self.device.kernels().matmul(
                Matrix::new(&x.read(), depth),
                &packed,
                epilogue,
                &mut out.write(),
            );
        }
        if !recording {
            return Ok(out);
        }

        let (device, precision, weights) = (self.device.clone(), self.precision, weights.clone());
        let x_id = x.gradient_id;
        let [bias_id, residual_id] = [bias, residual].map(|tensor| tensor?.gradient_id);
        // Frozen weights need no gradient, so their input is not kept alive for one.
        let trained = weights.trainable().and_then(|tensor| Some((tensor.gradient_id?, x.clone())));
        Ok(self.record(out, move |d_out, gradients| {
            let epilogue = |accumulate| Epilogue { scale, accumulate, ..Epilogue::default() };
            let values = d_out.read();
            let d_y = Matrix::new(&values, outputs);
            if let Some(id) = x_id {
                let (d_x, started) = gradients.sum_to_write(id, [shape[0], depth]);
                let transposed = weights.packed_transpose(&device, precision)?;
                device.kernels().matmul(d_y, &transposed, epilogue(started), &mut d_x.write());
            }
            if let Some((id, x)) = trained {
                let (d_weights, started) = gradients.sum_to_write(id, [outputs, depth]);
                let x = x.read();
                let x = Matrix::new(&x, depth);
                device.multiply(
                    d_y.transpose(),
                    x.transpose(),
                    precision,
                    epilogue(started),
                    &d_weights,
                );
            }
            if let Some(id) = bias_id {
                let d_bias = gradients.sum_to_add_to(id, [1, outputs]);
                device.kernels().add_column_sums(&values, &mut d_bias.write());
            }
            drop(values);
            gradients.add(residual_id, d_out);
            Ok(())
        }))
    }
}
