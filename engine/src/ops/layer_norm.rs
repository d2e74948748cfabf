//! Layer normalisation, and RMS normalisation, which neither centres a row nor adds a bias.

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
        bias.expect_shape("a layer norm's bias", [1, x.columns()])?;
        self.normalise(LayerNorm { x, gain, bias: Some(bias), epsilon })
    }

    pub fn rms_norm(&mut self, x: &Tensor, gain: &Tensor, epsilon: f32) -> Result<Tensor> {
        self.normalise(LayerNorm { x, gain, bias: None, epsilon })
    }

    fn normalise(&mut self, norm: LayerNorm) -> Result<Tensor> {
        let LayerNorm { x, gain, bias, epsilon } = norm;
        gain.expect_shape("a layer norm's gain", [1, x.columns()])?;
        let out = self.device.allocate(x.shape())?;
        self.device.kernels().layer_norm(norm, &out)?;
        if !self.tracks([x, gain].into_iter().chain(bias)) {
            return Ok(out);
        }

        let (x, gain, bias) = (x.clone(), gain.clone(), bias.cloned());
        Ok(self.record(out, move |gradient, gradients| {
            let bias = bias.as_ref();
            gradients.add_column_sums(bias.and_then(|bias| bias.gradient_id), &gradient)?;
            let d_gain =
                gain.gradient_id.map(|id| gradients.sum_to_add_to(id, gain.shape())).transpose()?;
            let norm = LayerNorm { x: &x, gain: &gain, bias, epsilon };
            gradients.device.kernels().layer_norm_backward(norm, &gradient, d_gain.as_ref())?;
            gradients.add(x.gradient_id, gradient)
        }))
    }
}
