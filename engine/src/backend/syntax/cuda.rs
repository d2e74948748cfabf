//! Passes tensors' device memory to the launchers of the biaffine and graph kernels.

use emend_kernels::Direction;
use emend_kernels::cuda::{self, Cuda, Memory, Strips};

use super::{Arcs, Gcn, Gold, Labels, SyntaxBackend};
use crate::buffer::Buffer;
use crate::{Biaffine, Messages, Result, SentencePlan, Tensor};

impl SentencePlan {
    fn on_gpu(&self) -> Strips<'_> {
        Strips { list: self.strips.memory(), rows: self.rows(), pairs: self.pairs() }
    }
}

impl<'a> Biaffine<'a> {
    fn on_gpu(self) -> cuda::Biaffine<'a> {
        let [projected, heads] = [self.projected, self.heads].map(Tensor::memory);
        let (strips, width) = (self.sentences.on_gpu(), self.heads.columns());
        cuda::Biaffine { strips, projected, heads, width }
    }
}

impl<'a> Gold<'a> {
    fn on_gpu(self) -> cuda::Gold<'a> {
        cuda::Gold { targets: self.targets.memory(), gradient_scale: self.gradient_scale }
    }
}

impl<'a> Gcn<'a> {
    fn on_gpu(self, width: usize) -> cuda::Gcn<'a> {
        let Self { graph, activation } = self;
        let [soft, edges, starts] = [&graph.soft, &graph.edges, &graph.starts].map(Buffer::memory);
        cuda::Gcn { strips: graph.sentences.on_gpu(), soft, edges, starts, width, activation }
    }
}

impl<'a> Messages<'a> {
    fn on_gpu(self) -> [&'a Memory; 2] {
        self.tables().map(Tensor::memory)
    }
}

// Where a launcher has a method's name, the call goes to the launcher.
impl SyntaxBackend for Cuda {
    fn arc_log_probs(&self, arcs: Arcs, out: &Tensor) -> Result<()> {
        let may_be_head = arcs.may_be_head.map(Buffer::memory);
        Ok(self.biaffine_arc_log_probs(arcs.inputs.on_gpu(), may_be_head, out.memory())?)
    }

    fn arc_loss(&self, arcs: Arcs, gold: Gold, d_scores: &Tensor) -> Result<()> {
        let may_be_head = arcs.may_be_head.map(Buffer::memory);
        let outputs = [gold.losses, d_scores].map(Tensor::memory);
        Ok(self.biaffine_arc_loss(arcs.inputs.on_gpu(), may_be_head, gold.on_gpu(), outputs)?)
    }

    fn arc_backward(
        &self,
        inputs: Biaffine,
        d_scores: &Tensor,
        gradients: [&Tensor; 2],
    ) -> Result<()> {
        let gradients = gradients.map(Tensor::memory);
        Ok(self.biaffine_arc_backward(inputs.on_gpu(), d_scores.memory(), gradients)?)
    }

    fn label_scores(&self, labels: Labels, out: &Tensor) -> Result<()> {
        let (inputs, chosen_heads) = (labels.inputs.on_gpu(), labels.chosen_heads.memory());
        Ok(self.biaffine_label_scores(inputs, chosen_heads, labels.count(), out.memory())?)
    }

    fn label_loss(
        &self,
        labels: Labels,
        gold: Gold,
        gradients: Option<[&Tensor; 2]>,
    ) -> Result<()> {
        Ok(self.biaffine_label_loss(
            labels.inputs.on_gpu(),
            labels.chosen_heads.memory(),
            labels.count(),
            gold.on_gpu(),
            gold.losses.memory(),
            gradients.map(|gradients| gradients.map(Tensor::memory)),
        )?)
    }

    fn gcn(
        &self,
        gcn: Gcn,
        from_heads: Messages,
        from_dependents: Option<Messages>,
        out: &Tensor,
    ) -> Result<()> {
        let (gcn, from_dependents) =
            (gcn.on_gpu(out.columns()), from_dependents.map(Messages::on_gpu));
        Ok(self.gcn(gcn, from_heads.on_gpu(), from_dependents, out.memory())?)
    }

    fn gcn_backward(
        &self,
        gcn: Gcn,
        direction: Direction,
        messages: Messages,
        d_out: &Tensor,
        gradients: [&Tensor; 2],
    ) -> Result<()> {
        let (gcn, gradients) = (gcn.on_gpu(d_out.columns()), gradients.map(Tensor::memory));
        Ok(self.gcn_backward(gcn, direction, messages.on_gpu(), d_out.memory(), gradients)?)
    }
}
