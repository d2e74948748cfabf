//! Operations on each value alone.

use emend_kernels::Activation;

use crate::{Device, Pass, Result, Tensor};

impl Device {
    fn copy(&self, x: &Tensor) -> Result<Tensor> {
        let copy = self.allocate(x.shape())?;
        self.kernels().copy(x, &copy)?;
        Ok(copy)
    }
}

impl Pass {
    pub fn add(&mut self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        b.expect_shape("an addend", a.shape())?;
        let out = self.device.copy(a)?;
        self.device.kernels().add(b, &out)?;
        if !self.tracks([a, b]) {
            return Ok(out);
        }
        let (a_id, b_id) = (a.gradient_id, b.gradient_id);
        Ok(self.record(out, move |d_out, gradients| {
            gradients.add(a_id, gradients.device.copy(&d_out)?)?;
            gradients.add(b_id, d_out)
        }))
    }

    pub fn activate(&mut self, x: &Tensor, activation: Activation) -> Result<Tensor> {
        let out = self.device.allocate(x.shape())?;
        self.device.kernels().activate(activation, x, &out)?;
        if !self.tracks([x]) {
            return Ok(out);
        }
        let x = x.clone();
        Ok(self.record(out, move |gradient, gradients| {
            gradients.device.kernels().activate_backward(activation, &x, &gradient)?;
            gradients.add(x.gradient_id, gradient)
        }))
    }

    /// `gelu(gate) · x`, with GELU in its tanh form (Shazeer, 2020).
    pub fn gated_gelu(&mut self, gate: &Tensor, x: &Tensor) -> Result<Tensor> {
        gate.expect_shape("a gate", x.shape())?;
        let out = self.device.allocate(x.shape())?;
        self.device.kernels().gated_gelu([gate, x], &out)?;
        if !self.tracks([gate, x]) {
            return Ok(out);
        }
        let (gate, x) = (gate.clone(), x.clone());
        Ok(self.record(out, move |gradient, gradients| {
            let d_x = gradients.device.allocate(x.shape())?;
            gradients.device.kernels().gated_gelu_backward([&gate, &x], &gradient, &d_x)?;
            gradients.add(x.gradient_id, d_x)?;
            gradients.add(gate.gradient_id, gradient)
        }))
    }

    pub fn tanh(&mut self, x: &Tensor) -> Result<Tensor> {
        let out = self.device.allocate(x.shape())?;
        self.device.kernels().tanh(x, &out)?;
        if !self.tracks([x]) {
            return Ok(out);
        }
        let x_id = x.gradient_id;
        Ok(self.record(out.clone(), move |gradient, gradients| {
            gradients.device.kernels().tanh_backward(&out, &gradient)?;
            gradients.add(x_id, gradient)
        }))
    }

    /// The identity, unless this is a training pass with dropout.
    pub fn dropout(&mut self, x: &Tensor) -> Result<Tensor> {
        let Some(mask) = self.next_dropout() else { return Ok(x.clone()) };
        let mask = mask.skip(self.rows_before * x.columns());
        let apply = move |device: &Device, x: &Tensor| -> Result<Tensor> {
            let out = device.allocate(x.shape())?;
            device.kernels().dropout(mask, x, &out)?;
            Ok(out)
        };
        let out = apply(&self.device, x)?;
        if !self.tracks([x]) {
            return Ok(out);
        }
        let x_id = x.gradient_id;
        Ok(self.record(out, move |d_out, gradients| {
            gradients.add(x_id, apply(&gradients.device, &d_out)?)
        }))
    }

    /// `dropout(branch) + residual`. With no dropout in between, `branch` is handed the residual
    /// to add in its own last product.
    pub fn residual(
        &mut self,
        residual: &Tensor,
        branch: impl FnOnce(&mut Self, Option<&Tensor>) -> Result<Tensor>,
    ) -> Result<Tensor> {
        if !self.drops() {
            return branch(self, Some(residual));
        }
        let branch = branch(self, None)?;
        let dropped = self.dropout(&branch)?;
        self.add(&dropped, residual)
    }
}
