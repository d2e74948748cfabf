//! Layer normalisation.

use emend_kernels::cpu::LayerNorm;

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
        let out = self.device.allocate(x.shape());
        self.device.kernels().layer_norm(
            LayerNorm { gain: &gain.read(), bias: &bias.read(), epsilon },
            &x.read(),
            &mut out.write(),
        );
        if !self.tracks([x, gain, bias]) {
            return Ok(out);
        }

        let (device, x, gain, bias) = (self.device.clone(), x.clone(), gain.clone(), bias.clone());
        Ok(self.record(out, move |gradient, gradients| {
            let kernels = device.kernels();
            let norm = LayerNorm { gain: &gain.read(), bias: &bias.read(), epsilon };
            if let Some(id) = gain.gradient_id {
                let d_gain = gradients.sum_to_add_to(id, gain.shape());
                kernels.layer_norm_gain_backward(
                    norm,
                    &x.read(),
                    &gradient.read(),
                    &mut d_gain.write(),
                );
            }
            if let Some(id) = bias.gradient_id {
                let d_bias = gradients.sum_to_add_to(id, bias.shape());
                kernels.add_column_sums(&gradient.read(), &mut d_bias.write());
            }
            kernels.layer_norm_backward(norm, &x.read(), &mut gradient.write());
            gradients.add(x.gradient_id, gradient);
            Ok(())
        }))
    }
}
