//! What a kernel was given to do: its sizes, and the arithmetic in its products with weights.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::backend::{Attention, Packed, Projection, ProjectionGradients};
use crate::{Biaffine, GraphPlan, Shape, Tensor};

#[derive(Clone, Copy, Default)]
pub(crate) struct Work {
    sizes: [Option<(&'static str, usize)>; 5],
    /// A multiplication and an addition are two.
    pub(super) operations: u64,
}

impl Work {
    pub(super) fn sizes(&self) -> impl Iterator<Item = (&'static str, usize)> {
        self.sizes.into_iter().flatten()
    }

    pub fn with(mut self, name: &'static str, size: usize) -> Self {
        if let Some(free) = self.sizes.iter_mut().find(|place| place.is_none()) {
            *free = Some((name, size));
        }
        self
    }

    pub(super) fn product(rows: usize, weights: &Packed) -> Self {
        let [outputs, depth] = match weights {
            Packed::Cpu(packed) => [packed.outputs(), packed.depth()],
            Packed::Cuda(packed) => packed.shape(),
        };
        let sized = Self::default().with("rows", rows).with("depth", depth);
        let operations = 2 * rows as u64 * depth as u64 * outputs as u64;
        Self { operations, ..sized.with("outputs", outputs) }
    }

    /// Each gradient is another product of the same size.
    pub(super) fn loss(logits: Projection, gradients: Option<&ProjectionGradients>) -> Self {
        let products = gradients.map_or(1, |wanted| 2 + usize::from(wanted.d_weights.is_some()));
        let one = Self::from(logits);
        Self { operations: one.operations * products as u64, ..one.with("products", products) }
    }

    pub(super) fn ensemble(members: &[Projection]) -> Self {
        let each = || members.iter().map(|&member| Self::from(member));
        let first = each().next().unwrap_or_default().with("members", members.len());
        Self { operations: each().map(|member| member.operations).sum(), ..first }
    }

    pub(super) fn graph(graph: &GraphPlan, nodes: &Tensor) -> Self {
        Self::from(nodes).with("pairs", graph.sentences.pairs()).with("labels", graph.label_count)
    }

    pub(super) fn values(tensors: &[&Tensor]) -> Self {
        let values = tensors.iter().map(|tensor| tensor.rows() * tensor.columns()).sum();
        Self::default().with("tensors", tensors.len()).with("values", values)
    }
}

impl From<Shape> for Work {
    fn from([rows, columns]: Shape) -> Self {
        Self::default().with("rows", rows).with("columns", columns)
    }
}

impl From<&Tensor> for Work {
    fn from(tensor: &Tensor) -> Self {
        tensor.shape().into()
    }
}

impl From<Projection<'_>> for Work {
    fn from(logits: Projection) -> Self {
        Self::product(logits.x.rows(), logits.vocabulary)
    }
}

impl From<Attention<'_>> for Work {
    fn from(Attention { inputs: [queries, ..], heads, plan, .. }: Attention) -> Self {
        let [most_queries, most_keys] = plan.longest;
        let sized = Self::from(queries).with("heads", heads);
        sized.with("most_queries", most_queries).with("most_keys", most_keys)
    }
}

impl From<Biaffine<'_>> for Work {
    fn from(inputs: Biaffine) -> Self {
        let sized = Self::from(inputs.heads).with("projected", inputs.projected.columns());
        sized.with("pairs", inputs.sentences.pairs())
    }
}

/// The operations in the matrix products of a [counting](crate::Device::counting) device.
#[derive(Clone, Default)]
pub struct OperationCount(Arc<AtomicU64>);

impl OperationCount {
    pub(super) fn add(&self, work: Work) {
        self.0.fetch_add(work.operations, Ordering::Relaxed);
    }

    /// Those since the last call.
    pub fn take(&self) -> u64 {
        self.0.swap(0, Ordering::Relaxed)
    }
}
