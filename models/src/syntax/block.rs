//! One block of DepGCN: an encoder layer with a graph convolution in place of its attention.

use emend_engine::{Activation, GraphPlan, LinearOptions, Messages, Pass, Result, Tensor, Weights};

use super::{Form, Layout};
use crate::Loader;
use crate::layers::{FeedForwardBlock, LayerNorm};
use crate::loader::Start;

/// One direction's `W [h; e] + b`. `W` is kept as its two halves, so that each word and each label
/// is multiplied once, and not once for every pair of words.
struct Sender {
    words: Weights,
    labels: Option<Weights>,
    bias: Tensor,
}

impl Sender {
    fn load(loader: &mut Loader, name: &str, layout: &Layout) -> anyhow::Result<Self> {
        let width = layout.width;
        let mut half = |part| {
            loader.head_matrix(&format!("{name}.{part}"), [width, width], layout.start(2 * width))
        };
        Ok(Self {
            words: half("words")?,
            labels: layout.has_labels.then(|| half("labels")).transpose()?,
            bias: loader.head_vector(&format!("{name}.bias"), width, Start::ZERO)?,
        })
    }

    fn project(
        &self,
        pass: &mut Pass,
        x: &Tensor,
        labels: &Tensor,
        bias: Option<&Tensor>,
    ) -> Result<[Tensor; 2]> {
        let words = pass.linear(x, &self.words, LinearOptions { bias, ..Default::default() })?;
        let labels = match &self.labels {
            Some(weights) => pass.linear(labels, weights, LinearOptions::default())?,
            None => labels.clone(),
        };
        Ok([words, labels])
    }
}

fn messages([nodes, labels]: &[Tensor; 2]) -> Messages<'_> {
    Messages { nodes, labels }
}

pub(super) struct Block {
    heads: Sender,
    /// Only in the code's form.
    dependents: Option<Sender>,
    norm: LayerNorm,
    feed_forward: FeedForwardBlock,
}

impl Block {
    pub fn load(loader: &mut Loader, index: usize, layout: &Layout) -> anyhow::Result<Self> {
        let name = |part: &str| format!("blocks.{index}.{part}");
        let &Layout { width, inner, activation, .. } = layout;
        Ok(Self {
            heads: Sender::load(loader, &name("heads"), layout)?,
            dependents: (layout.form == Form::Code)
                .then(|| Sender::load(loader, &name("dependents"), layout))
                .transpose()?,
            norm: loader.head_norm(&name("norm"), width, 1.0)?,
            feed_forward: FeedForwardBlock {
                widen: loader.head_linear(&name("fc1"), [inner, width], layout.start(width))?,
                narrow: loader.head_linear(&name("fc2"), [width, inner], layout.start(inner))?,
                norm: loader.head_norm(&name("final_norm"), width, 1.0)?,
                activation,
            },
        })
    }

    /// `labels` has the labels' vectors for each direction.
    pub fn forward(
        &self,
        pass: &mut Pass,
        x: &Tensor,
        graph: &GraphPlan,
        [head_labels, dependent_labels]: &[Tensor; 2],
    ) -> Result<Tensor> {
        let heads = &self.heads;
        let gathered = match &self.dependents {
            Some(dependents) => {
                let down = heads.project(pass, x, head_labels, Some(&heads.bias))?;
                let up = dependents.project(pass, x, dependent_labels, Some(&dependents.bias))?;
                let activation = Some(self.feed_forward.activation);
                pass.gcn(graph, messages(&down), Some(messages(&up)), activation)?
            }
            None => {
                let down = heads.project(pass, x, head_labels, None)?;
                let sums = pass.gcn(graph, messages(&down), None, None)?;
                let first_row = pass.device().indices(&vec![0; x.rows()])?;
                let biases = pass.embed(&Weights::Dense(heads.bias.clone()), &first_row, 1.0)?;
                let sums = pass.add(&sums, &biases)?;
                pass.activate(&sums, Activation::Relu)?
            }
        };
        let dropped = pass.dropout(&gathered)?;
        let sum = pass.add(x, &dropped)?;
        let normalised = self.norm.forward(pass, &sum)?;
        self.feed_forward.forward(pass, &normalised)
    }
}
