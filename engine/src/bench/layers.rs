//! The work of a Transformer's kernels: products, attention and the loss.

use emend_kernels::Span;
use emend_kernels::cuda::{Epilogue, Matrix};

use super::{Setup, Work};
use crate::backend::{Attention, Output};
use crate::{Error, LinearOptions, Result, Scoring, Shape};

const LABEL_SMOOTHING: f32 = 0.1;

/// As a layer calls it: the weights are packed already, and the f32 input is rounded each time.
pub(super) fn matmul(setup: &mut Setup, [rows, outputs, depth]: [usize; 3]) -> Result<Work> {
    let (x, weights) = (setup.random([rows, depth])?, setup.random([outputs, depth])?);
    let device = setup.device.clone();
    let weights = device.kernels().pack(weights.operand(), setup.precision)?;
    let out = device.allocate([rows, outputs])?;
    Ok(Box::new(move || {
        device.kernels().matmul(x.operand(), &weights, Output::new(&out, LinearOptions::default()))
    }))
}

/// Both operands are rounded already.
pub(super) fn matmul_alone(setup: &mut Setup, [rows, outputs, depth]: [usize; 3]) -> Result<Work> {
    let gpu = setup.device.kernels().cuda().ok_or(Error::NeedsGpu("this case"))?.clone();
    let mut packed = |rows| -> Result<_> {
        let values = setup.random([rows, depth])?;
        Ok(gpu.pack(Matrix::new(values.memory(), depth), setup.precision)?)
    };
    let (x, weights) = (packed(rows)?, packed(outputs)?);
    let (tile, out) = (gpu.tile_for([rows, outputs]), gpu.allocate(rows * outputs)?);
    Ok(Box::new(move || Ok(gpu.matmul_in(tile, &x, &weights, Epilogue::default(), &out)?)))
}

#[derive(Clone, Copy)]
pub(super) struct AttentionShape {
    pub sentences: usize,
    pub length: usize,
    pub heads: usize,
    pub head_width: usize,
    pub causal: bool,
}

pub(super) fn attention(setup: &mut Setup, shape: AttentionShape, backward: bool) -> Result<Work> {
    let AttentionShape { sentences, length, heads, head_width, causal } = shape;
    let span = |sentence| {
        let (first, length) = ((sentence * length) as u32, length as u32);
        Span { first_query: first, queries: length, first_key: first, keys: length }
    };
    let (device, precision) = (setup.device.clone(), setup.precision);
    let plan =
        device.attention_plan(&(0..sentences).map(span).collect::<Vec<_>>(), causal, None)?;
    let mut matrix = || setup.random([sentences * length, heads * head_width]);
    let (inputs, out) = ([matrix()?, matrix()?, matrix()?], matrix()?);
    let (d_inputs, d_out) = ([matrix()?, matrix()?, matrix()?], matrix()?);
    Ok(Box::new(move || {
        let scoring = Scoring::scaled(head_width);
        let attention =
            Attention { inputs: inputs.each_ref(), heads, scoring, plan: &plan, precision };
        device.kernels().attention(attention, &out)?;
        if backward {
            device.kernels().attention_backward(attention, &d_out, d_inputs.each_ref(), None)?;
        }
        Ok(())
    }))
}

/// Without the projection, which is a product. Each call's gradient is the next one's logits; the
/// time does not depend on their values.
pub(super) fn cross_entropy(setup: &mut Setup, shape: Shape, backward: bool) -> Result<Work> {
    let ([rows, vocabulary], device) = (shape, setup.device.clone());
    let (logits, losses) = (setup.random(shape)?, device.allocate([rows, 1])?);
    let targets = device.indices(&setup.inputs.ids(rows, vocabulary))?;
    Ok(Box::new(move || {
        device.kernels().logit_losses(&logits, &targets, LABEL_SMOOTHING, backward, &losses)
    }))
}
