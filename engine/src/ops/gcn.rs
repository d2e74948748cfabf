//! The graph convolution of DepGCN (Zhang et al., 2022).

use emend_kernels::{Activation, Adjacency, Direction, FactorisedGraph};

use super::sentences::{expect_below, expect_length};
use crate::backend::syntax::Gcn;
use crate::buffer::Buffer;
use crate::{Device, Pass, Result, SentencePlan, Tensor};

/// A batch's weighted, labelled graphs. It lives on the device, and every block shares it.
#[derive(Clone)]
pub struct GraphPlan {
    pub(crate) sentences: SentencePlan,
    pub(crate) soft: Buffer,
    pub(crate) edges: Buffer,
    pub(crate) starts: Buffer,
    pub(crate) label_count: usize,
}

impl Device {
    pub fn graph_plan(&self, sentences: &SentencePlan, adjacency: Adjacency) -> Result<GraphPlan> {
        let Adjacency { weights, labels, label_count, .. } = adjacency;
        expect_length("the list of arc weights", weights, sentences.pairs())?;
        expect_length("the list of arc labels", labels, sentences.pairs())?;
        expect_below(labels.iter().copied().max().unwrap_or(0), label_count)?;
        let graph = FactorisedGraph::new(sentences.layout(), adjacency);
        Ok(GraphPlan {
            sentences: sentences.clone(),
            soft: self.buffer_of(&graph.soft)?,
            edges: self.buffer_of(&graph.edges)?,
            starts: self.buffer_of(&graph.starts)?,
            label_count,
        })
    }
}

/// One direction's `W [h; e] + b`, as its two halves. Each is a [`Pass::linear`].
#[derive(Clone, Copy)]
pub struct Messages<'a> {
    /// `U = H·W_hᵀ + b`, a row for each word.
    pub nodes: &'a Tensor,
    /// `T = E·W_eᵀ`, a row for each label.
    pub labels: &'a Tensor,
}

impl<'a> Messages<'a> {
    pub(crate) fn tables(self) -> [&'a Tensor; 2] {
        [self.nodes, self.labels]
    }
}

impl Pass {
    /// `y_i = Σ_j A_ij · φ(U_j + T[L_ij])` from heads, plus the same with A and L transposed from
    /// dependents. One direction with no activation gives the sum in the paper's equation 2.
    pub fn gcn(
        &mut self,
        graph: &GraphPlan,
        from_heads: Messages,
        from_dependents: Option<Messages>,
        activation: Option<Activation>,
    ) -> Result<Tensor> {
        let [rows, width] = [graph.sentences.rows(), from_heads.nodes.columns().max(1)];
        let given = [from_heads].into_iter().chain(from_dependents);
        for Messages { nodes, labels } in given.clone() {
            nodes.expect_shape("the words' messages", [rows, width])?;
            labels.expect_shape("the labels' messages", [graph.label_count, width])?;
        }
        let out = self.device.allocate([rows, width])?;
        self.device.kernels().gcn(Gcn { graph, activation }, from_heads, from_dependents, &out)?;
        if !self.tracks(given.clone().flat_map(Messages::tables)) {
            return Ok(out);
        }

        let graph = graph.clone();
        let saved: Vec<_> = given.map(|messages| messages.tables().map(Tensor::clone)).collect();
        Ok(self.record(out, move |d_out, gradients| {
            for (direction, [nodes, labels]) in Direction::BOTH.into_iter().zip(&saved) {
                let d_nodes = gradients.device.allocate(nodes.shape())?;
                let d_labels = gradients.device.allocate(labels.shape())?;
                gradients.device.kernels().gcn_backward(
                    Gcn { graph: &graph, activation },
                    direction,
                    Messages { nodes, labels },
                    &d_out,
                    [&d_nodes, &d_labels],
                )?;
                gradients.add(nodes.gradient_id, d_nodes)?;
                gradients.add(labels.gradient_id, d_labels)?;
            }
            Ok(())
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Error, Isa, Precision};

    #[test]
    fn wrong_labels_and_shapes_are_errors() -> Result<()> {
        let device = Device::cpu(Isa::best(), 1)?;
        let sentences = device.sentence_plan(&[2])?;
        let good =
            Adjacency { weights: &[1.0; 4], labels: &[0, 2, 0, 0], label_count: 3, threshold: 0.0 };
        let plan = |adjacency| device.graph_plan(&sentences, adjacency);
        assert!(matches!(plan(Adjacency { label_count: 2, ..good }), Err(Error::Index { .. })));
        assert!(matches!(plan(Adjacency { weights: &[1.0], ..good }), Err(Error::Shape { .. })));

        let table = &device.zeros([2, 5])?;
        let too_few_labels = Messages { nodes: table, labels: table };
        let mut pass = Pass::inference(&device, Precision::F32);
        let result = pass.gcn(&plan(good)?, too_few_labels, None, None);
        assert!(matches!(result, Err(Error::Shape { expected: [3, 5], .. })));
        Ok(())
    }
}
