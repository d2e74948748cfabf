//! Layer normalisation.

use crate::backend::LayerNorm;
use crate::{Pass, Result, Tensor};

impl Pass {
    pub fn layer_norm(
        &mut self,
        x: &Tensor,
        gain: &Tensor,
        bias: &Tensor,
        epsilon: f32,
    ) -> Result<Tensor> {
        gain.expect_shape("a layer norm's gain", [1, x.columns()])?;
        bias.expect_shape("a layer norm's bias", [1, x.columns()])?;
        let out = self.device.allocate(x.shape())?;
        self.device.kernels().layer_norm(LayerNorm { x, gain, bias, epsilon }, &out)?;
        if !self.tracks([x, gain, bias]) {
            return Ok(out);
        }

        let inputs = [x, gain, bias].map(Tensor::clone);
        Ok(self.record(out, move |gradient, gradients| {
            let [x, gain, bias] = &inputs;
            gradients.add_column_sums(bias.gradient_id, &gradient)?;
            let d_gain =
                gain.gradient_id.map(|id| gradients.sum_to_add_to(id, gain.shape())).transpose()?;
            let norm = LayerNorm { x, gain, bias, epsilon };
            gradients.device.kernels().layer_norm_backward(norm, &gradient, d_gain.as_ref())?;
            gradients.add(x.gradient_id, gradient)
        }))
    }
}
