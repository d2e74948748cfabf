//! Lends tensors' slices to the CPU's biaffine and graph kernels.

use emend_kernels::Direction;
use emend_kernels::cpu::{self, ArcInputs, BiaffineGradients, Graph, LabelInputs};

use super::{Arcs, Gcn, Gold, Labels, SyntaxBackend};
use crate::backend::Host;
use crate::buffer::{Buffer, Reading};
use crate::{Biaffine, Messages, Result, Tensor};

impl Arcs<'_> {
    fn lend(self, task: impl FnOnce(ArcInputs)) {
        let Biaffine { sentences, projected, heads } = self.inputs;
        task(ArcInputs {
            sentences: sentences.layout(),
            may_be_head: self.may_be_head.map(Buffer::read).as_deref(),
            projected: &projected.read(),
            heads: &heads.read(),
            width: heads.columns(),
        });
    }
}

impl Labels<'_> {
    fn lend(self, task: impl FnOnce(LabelInputs)) {
        let Biaffine { sentences, projected, heads } = self.inputs;
        task(LabelInputs {
            sentences: sentences.layout(),
            chosen_heads: &self.chosen_heads.read(),
            projected: &projected.read(),
            heads: &heads.read(),
            width: heads.columns(),
            labels: self.count(),
        });
    }
}

impl Gold<'_> {
    fn lend(self, task: impl FnOnce(cpu::Gold, &mut [f32])) {
        let gold = cpu::Gold { targets: &self.targets.read(), gradient_scale: self.gradient_scale };
        task(gold, &mut self.losses.write());
    }
}

impl Gcn<'_> {
    fn lend(self, task: impl FnOnce(Graph)) {
        task(Graph {
            sentences: self.graph.sentences.layout(),
            soft: &self.graph.soft.read(),
            edges: &self.graph.edges.read(),
            starts: &self.graph.starts.read(),
        });
    }

    fn messages<'a>(
        self,
        direction: Direction,
        [nodes, labels]: &'a [Reading<f32>; 2],
    ) -> cpu::Messages<'a> {
        let width = labels.len() / self.graph.label_count;
        cpu::Messages { direction, activation: self.activation, width, nodes, labels }
    }
}

impl SyntaxBackend for Host {
    fn arc_log_probs(&self, arcs: Arcs, out: &Tensor) -> Result<()> {
        arcs.lend(|arcs| self.cpu.biaffine_arc_log_probs(arcs, &mut out.write()));
        Ok(())
    }

    fn arc_loss(&self, arcs: Arcs, gold: Gold, d_scores: &Tensor) -> Result<()> {
        let d_scores = &mut d_scores.write();
        arcs.lend(|arcs| {
            gold.lend(|gold, losses| self.cpu.biaffine_arc_loss(arcs, gold, losses, d_scores))
        });
        Ok(())
    }

    fn arc_backward(
        &self,
        inputs: Biaffine,
        d_scores: &Tensor,
        gradients: [&Tensor; 2],
    ) -> Result<()> {
        let [projected, heads] = &mut gradients.map(Tensor::write);
        let gradients = BiaffineGradients { projected, heads };
        Arcs { inputs, may_be_head: None }
            .lend(|arcs| self.cpu.biaffine_arc_backward(arcs, &d_scores.read(), gradients));
        Ok(())
    }

    fn label_scores(&self, labels: Labels, out: &Tensor) -> Result<()> {
        labels.lend(|labels| self.cpu.biaffine_label_scores(labels, &mut out.write()));
        Ok(())
    }

    fn label_loss(
        &self,
        labels: Labels,
        gold: Gold,
        gradients: Option<[&Tensor; 2]>,
    ) -> Result<()> {
        let mut locked = gradients.map(|gradients| gradients.map(Tensor::write));
        let gradients =
            locked.as_mut().map(|[projected, heads]| BiaffineGradients { projected, heads });
        labels.lend(|labels| {
            gold.lend(|gold, losses| self.cpu.biaffine_label_loss(labels, gold, losses, gradients))
        });
        Ok(())
    }

    fn gcn(
        &self,
        gcn: Gcn,
        from_heads: Messages,
        from_dependents: Option<Messages>,
        out: &Tensor,
    ) -> Result<()> {
        let given = [from_heads].into_iter().chain(from_dependents);
        let locked: Vec<_> = given.map(|messages| messages.tables().map(Tensor::read)).collect();
        let directions = Direction::BOTH.into_iter().zip(&locked);
        let messages: Vec<_> = directions.map(|(way, tables)| gcn.messages(way, tables)).collect();
        gcn.lend(|graph| self.cpu.gcn(graph, &messages, &mut out.write()));
        Ok(())
    }

    fn gcn_backward(
        &self,
        gcn: Gcn,
        direction: Direction,
        messages: Messages,
        d_out: &Tensor,
        gradients: [&Tensor; 2],
    ) -> Result<()> {
        let locked = messages.tables().map(Tensor::read);
        let messages = gcn.messages(direction, &locked);
        let [d_nodes, d_labels] = &mut gradients.map(Tensor::write);
        gcn.lend(|graph| self.cpu.gcn_backward(graph, messages, &d_out.read(), d_nodes, d_labels));
        Ok(())
    }
}
