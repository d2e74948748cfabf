//! The kernels that a device provides, in terms of tensors.
//!
//! Operations check shapes and record the tape; a back end only hands memory to its kernels. A new
//! kernel is one method here, so no device can be left without it.

mod cpu;
mod cuda;
pub(crate) mod syntax;

use std::fmt::Display;

use emend_kernels::cpu::{Cpu, SharedBytes};
use emend_kernels::cuda::Cuda;
use emend_kernels::{Activation, AdamW, Dropout, Matrix, Precision};

use crate::buffer::Buffer;
use crate::{AttentionPlan, Indices, LinearOptions, Loss, Result, Scoring, Shape, Tensor};
pub(crate) use cpu::Host;

/// A tensor as a factor of a product.
#[derive(Clone, Copy)]
pub(crate) struct Operand<'a> {
    tensor: &'a Tensor,
    transposed: bool,
}

impl Operand<'_> {
    pub fn shape(self) -> Shape {
        let [rows, columns] = self.tensor.shape();
        if self.transposed { [columns, rows] } else { [rows, columns] }
    }
}

impl Tensor {
    pub(crate) fn operand(&self) -> Operand<'_> {
        Operand { tensor: self, transposed: false }
    }

    pub(crate) fn transposed(&self) -> Operand<'_> {
        Operand { tensor: self, transposed: true }
    }
}

/// The right-hand factor of a product, rounded and laid out for one device.
#[derive(Clone)]
pub(crate) enum Packed {
    Cpu(emend_kernels::cpu::Packed),
    Cuda(emend_kernels::cuda::Packed),
}

/// Where a product goes, and what is done to it on the way.
#[derive(Clone, Copy)]
pub(crate) struct Output<'a> {
    pub tensor: &'a Tensor,
    /// Adds what the tensor already holds, before the bias.
    pub accumulate: bool,
    pub options: LinearOptions<'a>,
}

impl<'a> Output<'a> {
    pub fn new(tensor: &'a Tensor, options: LinearOptions<'a>) -> Self {
        Self { tensor, accumulate: false, options }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Attention<'a> {
    /// Queries, keys and values.
    pub inputs: [&'a Tensor; 3],
    pub heads: usize,
    pub scoring: Scoring<'a>,
    pub plan: &'a AttentionPlan,
    /// A device may round the operands of attention's products to this.
    pub precision: Precision,
}

#[derive(Clone, Copy)]
pub(crate) struct LayerNorm<'a> {
    pub x: &'a Tensor,
    pub gain: &'a Tensor,
    /// `None` makes it an RMS norm.
    pub bias: Option<&'a Tensor>,
    pub epsilon: f32,
}

/// The logits `x·Wᵀ + bias`.
#[derive(Clone, Copy)]
pub(crate) struct Projection<'a> {
    pub x: &'a Tensor,
    pub vocabulary: &'a Packed,
    pub bias: Option<&'a Tensor>,
}

/// Both gradients are overwritten.
pub(crate) struct ProjectionGradients<'a> {
    /// The vocabulary's weights, transposed.
    pub transposed: &'a Packed,
    pub d_x: &'a Tensor,
    pub d_weights: Option<(&'a Tensor, Precision)>,
}

pub(crate) trait Backend: syntax::SyntaxBackend + Display + Send + Sync {
    /// For what only a GPU does.
    fn cuda(&self) -> Option<&Cuda>;
    /// For the benchmarks' own kernels.
    fn cpu(&self) -> Option<&Cpu>;
    fn expect_precision(&self, precision: Precision) -> Result<()>;
    fn inference_precision(&self) -> Precision;
    fn training_precision(&self) -> Precision;
    fn allocate(&self, words: usize) -> Result<Buffer>;

    fn pack(&self, weights: Operand, precision: Precision) -> Result<Packed>;
    /// Packs values from the host, without making a tensor of them first.
    fn pack_host(&self, weights: Matrix, precision: Precision) -> Result<Packed>;
    /// Changes whenever the packed bytes do.
    fn layout_name(&self) -> String;
    fn adopt(
        &self,
        bytes: SharedBytes,
        shape: Shape,
        precision: Precision,
    ) -> Result<Option<Packed>>;
    /// `x·Wᵀ`
    fn matmul(&self, x: Operand, weights: &Packed, out: Output) -> Result<()>;

    fn attention(&self, attention: Attention, out: &Tensor) -> Result<()>;
    /// Overwrites the inputs' gradients, and adds the position bias's to `d_bias`.
    fn attention_backward(
        &self,
        attention: Attention,
        d_out: &Tensor,
        d_inputs: [&Tensor; 3],
        d_bias: Option<&Tensor>,
    ) -> Result<()>;

    fn layer_norm(&self, norm: LayerNorm, out: &Tensor) -> Result<()>;
    /// Turns the output's gradient into the input's, and adds the gain's to `d_gain`.
    fn layer_norm_backward(
        &self,
        norm: LayerNorm,
        gradient: &Tensor,
        d_gain: Option<&Tensor>,
    ) -> Result<()>;

    /// The loss, summed over rows.
    fn cross_entropy(
        &self,
        logits: Projection,
        targets: &Indices,
        loss: Loss,
        gradients: Option<ProjectionGradients>,
    ) -> Result<f64>;
    /// The middle of `cross_entropy`, for timing it alone. It may overwrite the logits.
    fn logit_losses(
        &self,
        logits: &Tensor,
        targets: &Indices,
        smoothing: f32,
        with_gradient: bool,
        losses: &Tensor,
    ) -> Result<()>;
    /// Writes `k` candidates for each row.
    fn top_k(&self, logits: Projection, k: usize, out: &Buffer) -> Result<()>;
    /// As `top_k`, by the mean of the members' probabilities.
    fn ensemble_top_k(&self, members: &[Projection], k: usize, out: &Buffer) -> Result<()>;

    fn embed(&self, table: &Tensor, ids: &Indices, scale: f32, out: &Tensor) -> Result<()>;
    fn embed_packed(&self, table: &Packed, ids: &Indices, scale: f32, out: &Tensor) -> Result<()>;
    /// Adds to `d_table`.
    fn embed_backward(
        &self,
        d_out: &Tensor,
        ids: &Indices,
        scale: f32,
        d_table: &Tensor,
    ) -> Result<()>;
    fn scatter_rows(&self, x: &Tensor, rows: &Indices, table: &Tensor) -> Result<()>;

    fn fill(&self, value: f32, out: &Tensor) -> Result<()>;
    fn copy(&self, x: &Tensor, out: &Tensor) -> Result<()>;
    /// `out += x`
    fn add(&self, x: &Tensor, out: &Tensor) -> Result<()>;
    fn activate(&self, activation: Activation, x: &Tensor, out: &Tensor) -> Result<()>;
    /// Turns the output's gradient into the input's.
    fn activate_backward(
        &self,
        activation: Activation,
        x: &Tensor,
        gradient: &Tensor,
    ) -> Result<()>;
    /// `gelu(gate) · x`, of the inputs `[gate, x]`.
    fn gated_gelu(&self, inputs: [&Tensor; 2], out: &Tensor) -> Result<()>;
    /// Writes `x`'s gradient, and turns the output's into the gate's.
    fn gated_gelu_backward(
        &self,
        inputs: [&Tensor; 2],
        gradient: &Tensor,
        d_x: &Tensor,
    ) -> Result<()>;
    fn tanh(&self, x: &Tensor, out: &Tensor) -> Result<()>;
    /// Turns the gradient of the output, `out`, into the input's.
    fn tanh_backward(&self, out: &Tensor, gradient: &Tensor) -> Result<()>;
    fn dropout(&self, dropout: Dropout, x: &Tensor, out: &Tensor) -> Result<()>;

    fn add_column_sums(&self, x: &Tensor, out: &Tensor) -> Result<()>;
    fn sum_of_squares(&self, tensors: &[&Tensor]) -> Result<f64>;
    fn adamw(
        &self,
        adam: AdamW,
        gradient: &Tensor,
        moments: [&Tensor; 2],
        weights: &Tensor,
    ) -> Result<()>;
}
