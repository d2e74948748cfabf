//! Operations on each value alone.

use emend_kernels::Activation;

use crate::{Device, Pass, Result, Tensor};

impl Device {
    fn copy(&self, x: &Tensor) -> Tensor {
        let copy = self.allocate(x.shape());
        copy.write().copy_from_slice(&x.read());
        copy
    }
}

impl Pass {
    pub fn add(&mut self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        b.expect_shape("an addend", a.shape())?;
        let out = self.device.copy(a);
        self.device.kernels().add(&b.read(), &mut out.write());
        if !self.tracks([a, b]) {
            return Ok(out);
        }
        let (a_id, b_id) = (a.gradient_id, b.gradient_id);
        Ok(self.record(out, move |d_out, gradients| {
            gradients.add(a_id, gradients.device.copy(&d_out));
            gradients.add(b_id, d_out);
            Ok(())
        }))
    }

    pub fn activate(&mut self, x: &Tensor, activation: Activation) -> Tensor {
        let out = self.device.allocate(x.shape());
        self.device.kernels().activate(activation, &x.read(), &mut out.write());
        if !self.tracks([x]) {
            return out;
        }
        let x = x.clone();
        self.record(out, move |gradient, gradients| {
            gradients.device.kernels().activate_backward(
                activation,
                &x.read(),
                &mut gradient.write(),
            );
            gradients.add(x.gradient_id, gradient);
            Ok(())
        })
    }

    /// The identity, unless this is a training pass with dropout.
    pub fn dropout(&mut self, x: &Tensor) -> Tensor {
        let Some(mask) = self.next_dropout() else { return x.clone() };
        let apply = move |device: &Device, x: &Tensor| {
            let out = device.allocate(x.shape());
            device.kernels().dropout(mask, &x.read(), &mut out.write());
            out
        };
        let out = apply(&self.device, x);
        if !self.tracks([x]) {
            return out;
        }
        let x_id = x.gradient_id;
        self.record(out, move |d_out, gradients| {
            gradients.add(x_id, apply(&gradients.device, &d_out));
            Ok(())
        })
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
        let dropped = self.dropout(&branch);
        self.add(&dropped, residual)
    }
}
