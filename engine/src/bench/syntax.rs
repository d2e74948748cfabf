//! The work of the parser's and DepGCN's kernels, without the products that feed them.

use emend_kernels::{Activation, Adjacency, Direction};

use super::{Setup, Work};
use crate::backend::syntax::{Arcs, Gcn, Gold, Labels};
use crate::buffer::Buffer;
use crate::{Biaffine, GraphPlan, Messages, Result, SentencePlan};

#[derive(Clone, Copy)]
pub(super) struct TreeShape {
    pub sentences: usize,
    pub length: usize,
    pub width: usize,
    pub labels: usize,
}

impl TreeShape {
    fn rows(self) -> usize {
        self.sentences * self.length
    }

    fn plan(self, setup: &Setup) -> Result<SentencePlan> {
        setup.device.sentence_plan(&vec![self.length; self.sentences])
    }

    /// For each row, some row of its own sentence.
    fn head_rows(self, setup: &mut Setup) -> Result<Buffer> {
        let places = setup.inputs.ids(self.rows(), self.length);
        let head = |(row, place)| row - row % self.length as u32 + place;
        setup.device.buffer_of(&(0u32..).zip(places).map(head).collect::<Vec<u32>>())
    }

    /// Every pair has a weight and none is pruned, which is the slowest case. Each word has one
    /// labelled arc.
    fn graph(self, setup: &mut Setup) -> Result<GraphPlan> {
        let plan = self.plan(setup)?;
        let weights = setup.inputs.values(plan.pairs(), 1.0);
        let mut labels = vec![0; plan.pairs()];
        let heads = setup.inputs.ids(self.rows(), self.length);
        let relations = setup.inputs.ids(self.rows(), self.labels - 1);
        for (row, (head, relation)) in heads.into_iter().zip(relations).enumerate() {
            labels[row * self.length + head as usize] = 1 + relation;
        }
        let (weights, labels, label_count) = (&weights, &labels, self.labels);
        setup.device.graph_plan(&plan, Adjacency { weights, labels, label_count, threshold: 0.0 })
    }
}

pub(super) fn arcs(setup: &mut Setup, shape: TreeShape, backward: bool) -> Result<Work> {
    let (plan, targets) = (shape.plan(setup)?, shape.head_rows(setup)?);
    let mut matrix = || setup.random([shape.rows(), shape.width]);
    let (projected, heads, gradients) = (matrix()?, matrix()?, [matrix()?, matrix()?]);
    let device = setup.device.clone();
    let losses = device.allocate([shape.rows(), 1])?;
    let d_scores = device.allocate([1, plan.pairs()])?;
    Ok(Box::new(move || {
        let inputs = Biaffine { sentences: &plan, projected: &projected, heads: &heads };
        let gold = Gold { targets: &targets, gradient_scale: 1.0, losses: &losses };
        device.kernels().arc_loss(Arcs { inputs, may_be_head: None }, gold, &d_scores)?;
        if backward {
            device.kernels().arc_backward(inputs, &d_scores, gradients.each_ref())?;
        }
        Ok(())
    }))
}

pub(super) fn labels(setup: &mut Setup, shape: TreeShape, backward: bool) -> Result<Work> {
    let (plan, chosen_heads, rows) = (shape.plan(setup)?, shape.head_rows(setup)?, shape.rows());
    let mut matrices = || -> Result<_> {
        let projected = setup.random([rows, shape.labels * (shape.width + 1)])?;
        Ok([projected, setup.random([rows, shape.width])?])
    };
    let ([projected, heads], gradients) = (matrices()?, matrices()?);
    let device = setup.device.clone();
    let targets = device.buffer_of(&setup.inputs.ids(rows, shape.labels))?;
    let losses = device.allocate([rows, 1])?;
    Ok(Box::new(move || {
        let inputs = Biaffine { sentences: &plan, projected: &projected, heads: &heads };
        let labels = Labels { inputs, chosen_heads: &chosen_heads };
        let gold = Gold { targets: &targets, gradient_scale: 1.0, losses: &losses };
        device.kernels().label_loss(labels, gold, backward.then(|| gradients.each_ref()))
    }))
}

/// Both directions, with BART's activation.
pub(super) fn gcn(setup: &mut Setup, shape: TreeShape, backward: bool) -> Result<Work> {
    let (graph, words) = (shape.graph(setup)?, [shape.rows(), shape.width]);
    let mut tables =
        || -> Result<_> { Ok([setup.random(words)?, setup.random([shape.labels, shape.width])?]) };
    let (inputs, gradients) = ([tables()?, tables()?], [tables()?, tables()?]);
    let (out, d_out, device) = (setup.random(words)?, setup.random(words)?, setup.device.clone());
    Ok(Box::new(move || {
        let gcn = Gcn { graph: &graph, activation: Some(Activation::Gelu) };
        let messages = inputs.each_ref().map(|[nodes, labels]| Messages { nodes, labels });
        device.kernels().gcn(gcn, messages[0], Some(messages[1]), &out)?;
        if backward {
            for (index, direction) in Direction::BOTH.into_iter().enumerate() {
                let gradients = gradients[index].each_ref();
                device.kernels().gcn_backward(
                    gcn,
                    direction,
                    messages[index],
                    &d_out,
                    gradients,
                )?;
            }
        }
        Ok(())
    }))
}
