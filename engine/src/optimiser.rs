//! AdamW's state for one parameter.

use emend_kernels::AdamW;
use emend_kernels::cpu::Moments;

use crate::{Device, Gradients, Tensor};

pub struct OptimiserState {
    pub parameter: Tensor,
    pub first_moment: Tensor,
    pub second_moment: Tensor,
}

impl OptimiserState {
    pub fn new(device: &Device, parameter: &Tensor) -> Self {
        Self {
            parameter: parameter.clone(),
            first_moment: device.zeros(parameter.shape()),
            second_moment: device.zeros(parameter.shape()),
        }
    }

    /// Updates the parameter in place. One that the loss did not reach is left alone.
    pub fn update(&self, adam: AdamW, gradients: &Gradients) {
        let Some(gradient) = gradients.of(&self.parameter) else { return };
        let (mut first, mut second) = (self.first_moment.write(), self.second_moment.write());
        let moments = Moments { first: &mut first, second: &mut second };
        gradients.device.kernels().adamw(
            adam,
            &gradient.read(),
            moments,
            &mut self.parameter.write(),
        );
    }
}
