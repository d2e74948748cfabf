//! The part of a [`Backend`](super::Backend) that scores dependency trees and convolves over them.

mod cpu;
mod cuda;

use emend_kernels::{Activation, Direction};

use crate::buffer::Buffer;
use crate::{Biaffine, GraphPlan, Messages, Result, Tensor};

#[derive(Clone, Copy)]
pub(crate) struct Arcs<'a> {
    pub inputs: Biaffine<'a>,
    /// A flag for each row.
    pub may_be_head: Option<&'a Buffer>,
}

#[derive(Clone, Copy)]
pub(crate) struct Labels<'a> {
    pub inputs: Biaffine<'a>,
    /// Each row's head, as a row number or `NO_HEAD`.
    pub chosen_heads: &'a Buffer,
}

impl Labels<'_> {
    pub fn count(&self) -> usize {
        self.inputs.projected.columns() / (self.inputs.heads.columns() + 1)
    }
}

/// Each row's right answer, and where its loss goes.
#[derive(Clone, Copy)]
pub(crate) struct Gold<'a> {
    pub targets: &'a Buffer,
    pub gradient_scale: f32,
    pub losses: &'a Tensor,
}

#[derive(Clone, Copy)]
pub(crate) struct Gcn<'a> {
    pub graph: &'a GraphPlan,
    pub activation: Option<Activation>,
}

/// Every output is overwritten. A biaffine's `gradients` are those of `projected` and `heads`, and
/// a convolution's those of `nodes` and `labels`.
pub(crate) trait SyntaxBackend {
    fn arc_log_probs(&self, arcs: Arcs, out: &Tensor) -> Result<()>;
    fn arc_loss(&self, arcs: Arcs, gold: Gold, d_scores: &Tensor) -> Result<()>;
    fn arc_backward(
        &self,
        inputs: Biaffine,
        d_scores: &Tensor,
        gradients: [&Tensor; 2],
    ) -> Result<()>;

    fn label_scores(&self, labels: Labels, out: &Tensor) -> Result<()>;
    fn label_loss(&self, labels: Labels, gold: Gold, gradients: Option<[&Tensor; 2]>)
    -> Result<()>;

    fn gcn(
        &self,
        gcn: Gcn,
        from_heads: Messages,
        from_dependents: Option<Messages>,
        out: &Tensor,
    ) -> Result<()>;
    fn gcn_backward(
        &self,
        gcn: Gcn,
        direction: Direction,
        messages: Messages,
        d_out: &Tensor,
        gradients: [&Tensor; 2],
    ) -> Result<()>;
}
