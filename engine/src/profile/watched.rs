//! A back end that passes each call on to another, and tells a watcher about it.
//!
//! A new kernel needs one entry here: its signature, then `=>` and anything that turns into a
//! [`Work`], which is most often its output tensor.

use std::fmt;
use std::sync::Arc;

use emend_kernels::cpu::{Cpu, SharedBytes};
use emend_kernels::cuda::Cuda;
use emend_kernels::{Activation, AdamW, Direction, Dropout, Matrix, Precision};

use super::{OperationCount, Work};
use crate::backend::syntax::{Arcs, Gcn, Gold, Labels, SyntaxBackend};
use crate::backend::{
    Attention, Backend, LayerNorm, Operand, Output, Packed, Projection, ProjectionGradients,
};
use crate::buffer::Buffer;
use crate::{Biaffine, Indices, Loss, Messages, Result, Shape, Tensor};

pub(crate) enum Watcher {
    Profiler,
    Count(OperationCount),
}

pub(crate) struct Watched {
    pub inner: Arc<dyn Backend>,
    pub watcher: Watcher,
}

impl Watched {
    fn watch<T>(&self, name: &'static str, work: Work, run: impl FnOnce() -> T) -> T {
        match &self.watcher {
            Watcher::Profiler => super::kernel(self.inner.cuda(), name, work, run),
            Watcher::Count(count) => {
                count.add(work);
                run()
            }
        }
    }
}

impl fmt::Display for Watched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}

/// An entry without `=>` is no kernel, and is passed on unwatched.
macro_rules! pass_on {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $(=> $work:expr)?;)*) => {$(
        fn $name(&self, $($argument: $type),*) -> $result {
            pass_on!(self, $name, self.inner.$name($($argument),*) $(, $work)?)
        }
    )*};
    ($self:ident, $name:ident, $call:expr) => { $call };
    ($self:ident, $name:ident, $call:expr, $work:expr) => {
        $self.watch(stringify!($name), $work.into(), || $call)
    };
}

impl Backend for Watched {
    pass_on! {
        fn cuda() -> Option<&Cuda>;
        fn cpu() -> Option<&Cpu>;
        fn expect_precision(precision: Precision) -> Result<()>;
        fn inference_precision() -> Precision;
        fn training_precision() -> Precision;
        fn allocate(words: usize) -> Result<Buffer>;
        fn layout_name() -> String;
        fn adopt(bytes: SharedBytes, shape: Shape, precision: Precision) -> Result<Option<Packed>>;

        fn pack(weights: Operand, precision: Precision) -> Result<Packed> => weights.shape();
        fn pack_host(weights: Matrix, precision: Precision) -> Result<Packed>
            => [weights.rows(), weights.columns()];
        fn matmul(x: Operand, weights: &Packed, out: Output) -> Result<()>
            => Work::product(out.tensor.rows(), weights);

        fn attention(attention: Attention, out: &Tensor) -> Result<()> => attention;
        fn attention_backward(
            attention: Attention, d_out: &Tensor, d_inputs: [&Tensor; 3], d_bias: Option<&Tensor>
        ) -> Result<()> => attention;
        fn layer_norm(norm: LayerNorm, out: &Tensor) -> Result<()> => out;
        fn layer_norm_backward(norm: LayerNorm, gradient: &Tensor, d_gain: Option<&Tensor>)
            -> Result<()> => gradient;

        fn cross_entropy(
            logits: Projection, ids: &Indices, loss: Loss, gradients: Option<ProjectionGradients>
        ) -> Result<f64> => Work::loss(logits, gradients.as_ref());
        fn logit_losses(
            logits: &Tensor, ids: &Indices, smoothing: f32, with_gradient: bool, losses: &Tensor
        ) -> Result<()> => logits;
        fn top_k(logits: Projection, k: usize, out: &Buffer) -> Result<()>
            => Work::from(logits).with("k", k);
        fn ensemble_top_k(members: &[Projection], k: usize, out: &Buffer) -> Result<()>
            => Work::ensemble(members).with("k", k);

        fn embed(table: &Tensor, ids: &Indices, scale: f32, out: &Tensor) -> Result<()> => out;
        fn embed_packed(table: &Packed, ids: &Indices, scale: f32, out: &Tensor) -> Result<()>
            => out;
        fn embed_backward(d_out: &Tensor, ids: &Indices, scale: f32, d_table: &Tensor)
            -> Result<()> => d_out;
        fn scatter_rows(x: &Tensor, rows: &Indices, table: &Tensor) -> Result<()> => x;

        fn fill(value: f32, out: &Tensor) -> Result<()> => out;
        fn copy(x: &Tensor, out: &Tensor) -> Result<()> => out;
        fn add(x: &Tensor, out: &Tensor) -> Result<()> => out;
        fn activate(activation: Activation, x: &Tensor, out: &Tensor) -> Result<()> => out;
        fn activate_backward(activation: Activation, x: &Tensor, gradient: &Tensor) -> Result<()>
            => gradient;
        fn gated_gelu(inputs: [&Tensor; 2], out: &Tensor) -> Result<()> => out;
        fn gated_gelu_backward(inputs: [&Tensor; 2], gradient: &Tensor, d_x: &Tensor) -> Result<()>
            => gradient;
        fn tanh(x: &Tensor, out: &Tensor) -> Result<()> => out;
        fn tanh_backward(out: &Tensor, gradient: &Tensor) -> Result<()> => gradient;
        fn dropout(dropout: Dropout, x: &Tensor, out: &Tensor) -> Result<()> => out;

        fn add_column_sums(x: &Tensor, out: &Tensor) -> Result<()> => x;
        fn sum_of_squares(tensors: &[&Tensor]) -> Result<f64> => Work::values(tensors);
        fn adamw(adam: AdamW, gradient: &Tensor, moments: [&Tensor; 2], weights: &Tensor)
            -> Result<()> => weights;
    }
}

impl SyntaxBackend for Watched {
    pass_on! {
        fn arc_log_probs(arcs: Arcs, out: &Tensor) -> Result<()> => arcs.inputs;
        fn arc_loss(arcs: Arcs, gold: Gold, d_scores: &Tensor) -> Result<()> => arcs.inputs;
        fn arc_backward(inputs: Biaffine, d_scores: &Tensor, gradients: [&Tensor; 2])
            -> Result<()> => inputs;
        fn label_scores(labels: Labels, out: &Tensor) -> Result<()> => labels.inputs;
        fn label_loss(labels: Labels, gold: Gold, gradients: Option<[&Tensor; 2]>) -> Result<()>
            => labels.inputs;
        fn gcn(gcn: Gcn, from_heads: Messages, from_dependents: Option<Messages>, out: &Tensor)
            -> Result<()> => Work::graph(gcn.graph, out);
        fn gcn_backward(
            gcn: Gcn, direction: Direction, sent: Messages, d_out: &Tensor, gradients: [&Tensor; 2]
        ) -> Result<()> => Work::graph(gcn.graph, d_out);
    }
}
