//! AdamW's state for one parameter.

use emend_kernels::AdamW;

use crate::{Device, Gradients, Result, Tensor};

pub struct OptimiserState {
    pub parameter: Tensor,
    pub first_moment: Tensor,
    pub second_moment: Tensor,
}

impl OptimiserState {
    pub fn new(device: &Device, parameter: &Tensor) -> Result<Self> {
        Ok(Self {
            parameter: parameter.clone(),
            first_moment: device.zeros(parameter.shape())?,
            second_moment: device.zeros(parameter.shape())?,
        })
    }

    /// Updates the parameter in place. One that the loss did not reach is left alone.
    pub fn update(&self, adam: AdamW, gradients: &Gradients) -> Result<()> {
        let Some(gradient) = gradients.of(&self.parameter) else { return Ok(()) };
        let moments = [&self.first_moment, &self.second_moment];
        gradients.device.kernels().adamw(adam, gradient, moments, &self.parameter)
    }
}
