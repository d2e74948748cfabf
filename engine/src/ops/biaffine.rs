//! A biaffine parser's scores and losses (Dozat and Manning, 2017).
//!
//! A head is given as a place in its dependent's sentence. `None` marks a word that has none, such
//! as the root, or one to be ignored: it adds nothing to a loss.

use super::sentences::{expect_below, expect_length};
use crate::backend::syntax::{Arcs, Gold, Labels};
use crate::buffer::Buffer;
use crate::{Device, Error, Pass, Result, SentencePlan, Tensor};

/// The two sides of `[d; 1]ᵀ U h`, each with a row for every word.
#[derive(Clone, Copy)]
pub struct Biaffine<'a> {
    pub sentences: &'a SentencePlan,
    /// `[d; 1]ᵀ U`, which is a [`Pass::linear`] with a bias. For arcs it is as wide as `heads`.
    /// Labels meet `[h; 1]`, so it has that width and one more for each label in turn.
    pub projected: &'a Tensor,
    pub heads: &'a Tensor,
}

impl Biaffine<'_> {
    fn tensors(&self) -> [&Tensor; 2] {
        [self.projected, self.heads]
    }

    fn expect_projected(&self, columns: usize) -> Result<()> {
        let rows = self.sentences.rows();
        self.heads.expect_shape("the head matrix", [rows, self.heads.columns().max(1)])?;
        self.projected.expect_shape("the projected dependents", [rows, columns])
    }

    /// Checks the shapes for arcs, and puts the mask on the device.
    fn arc_mask(&self, device: &Device, may_be_head: Option<&[bool]>) -> Result<Option<Buffer>> {
        self.expect_projected(self.heads.columns())?;
        let Some(flags) = may_be_head else { return Ok(None) };
        expect_length("the mask of heads", flags, self.sentences.rows())?;
        device.buffer_of(&flags.iter().map(|&flag| u32::from(flag)).collect::<Vec<_>>()).map(Some)
    }

    /// Checks the shapes for labels, and puts the heads on the device.
    fn label_heads(&self, device: &Device, heads: &[Option<u32>]) -> Result<Buffer> {
        let columns = self.projected.columns().max(1);
        self.expect_projected(columns.next_multiple_of(self.heads.columns() + 1))?;
        device.buffer_of(&self.sentences.head_rows(heads)?)
    }

    fn allocate_gradients(&self, device: &Device) -> Result<[Tensor; 2]> {
        Ok([device.allocate(self.projected.shape())?, device.allocate(self.heads.shape())?])
    }
}

fn total(losses: &Tensor) -> Result<f64> {
    Ok(losses.to_vec()?.into_iter().map(f64::from).sum())
}

impl Pass {
    /// Each pair's log-probability that its head is its dependent's, as one row in the order of
    /// [`SentencePlan`]. It is −∞ for a head that `may_be_head` masks.
    pub fn arc_log_probs(&self, inputs: Biaffine, may_be_head: Option<&[bool]>) -> Result<Tensor> {
        if self.tracks(inputs.tensors()) {
            return Err(Error::NoGradient("a table of arc probabilities"));
        }
        let mask = inputs.arc_mask(&self.device, may_be_head)?;
        let out = self.device.allocate([1, inputs.sentences.pairs()])?;
        self.device.kernels().arc_log_probs(Arcs { inputs, may_be_head: mask.as_ref() }, &out)?;
        Ok(out)
    }

    /// The cross-entropy of the gold heads, summed over the words whose head is given and not
    /// masked. [`Pass::backward`] starts from here, with gradients times `gradient_scale`.
    pub fn arc_loss(
        &mut self,
        inputs: Biaffine,
        may_be_head: Option<&[bool]>,
        gold_heads: &[Option<u32>],
        gradient_scale: f32,
    ) -> Result<f64> {
        let (device, sentences) = (&self.device, inputs.sentences);
        let mask = inputs.arc_mask(device, may_be_head)?;
        let targets = &device.buffer_of(&sentences.head_rows(gold_heads)?)?;
        let losses = &device.allocate([sentences.rows(), 1])?;
        let d_scores = device.allocate([1, sentences.pairs()])?;
        let arcs = Arcs { inputs, may_be_head: mask.as_ref() };
        device.kernels().arc_loss(arcs, Gold { targets, gradient_scale, losses }, &d_scores)?;

        if self.tracks(inputs.tensors()) {
            let (sentences, [projected, heads]) =
                (sentences.clone(), inputs.tensors().map(Tensor::clone));
            self.push(move |gradients| {
                let inputs =
                    Biaffine { sentences: &sentences, projected: &projected, heads: &heads };
                let [d_projected, d_heads] = inputs.allocate_gradients(&gradients.device)?;
                let kernels = gradients.device.kernels();
                kernels.arc_backward(inputs, &d_scores, [&d_projected, &d_heads])?;
                gradients.add(projected.gradient_id, d_projected)?;
                gradients.add(heads.gradient_id, d_heads)
            });
        }
        total(losses)
    }

    /// Each word's score for each label at its chosen head, or zeros if it has none.
    pub fn label_scores(&self, inputs: Biaffine, chosen_heads: &[Option<u32>]) -> Result<Tensor> {
        if self.tracks(inputs.tensors()) {
            return Err(Error::NoGradient("a table of label scores"));
        }
        let labels =
            Labels { inputs, chosen_heads: &inputs.label_heads(&self.device, chosen_heads)? };
        let out = self.device.allocate([inputs.sentences.rows(), labels.count()])?;
        self.device.kernels().label_scores(labels, &out)?;
        Ok(out)
    }

    /// The cross-entropy of the gold labels at the gold heads, summed over the words that have one.
    /// [`Pass::backward`] starts from here, with gradients times `gradient_scale`.
    pub fn label_loss(
        &mut self,
        inputs: Biaffine,
        gold_heads: &[Option<u32>],
        gold_labels: &[u32],
        gradient_scale: f32,
    ) -> Result<f64> {
        let device = &self.device;
        let labels = Labels { inputs, chosen_heads: &inputs.label_heads(device, gold_heads)? };
        expect_length("the list of labels", gold_labels, gold_heads.len())?;
        let mut counted = gold_labels.iter().zip(gold_heads).filter(|(_, head)| head.is_some());
        counted.try_for_each(|(&label, _)| expect_below(label, labels.count()))?;
        let losses = &device.allocate([gold_labels.len(), 1])?;
        let gold = Gold { targets: &device.buffer_of(gold_labels)?, gradient_scale, losses };
        if !self.tracks(inputs.tensors()) {
            device.kernels().label_loss(labels, gold, None)?;
            return total(losses);
        }

        // The gradients are computed now, while each row is in cache; the tape only delivers them.
        let ready = inputs.allocate_gradients(device)?;
        device.kernels().label_loss(labels, gold, Some(ready.each_ref()))?;
        let mut ready = inputs.tensors().map(|input| input.gradient_id).into_iter().zip(ready);
        self.push(move |gradients| {
            ready.try_for_each(|(id, gradient)| gradients.add(id, gradient))
        });
        total(losses)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Gradients, Isa, Precision};

    #[test]
    fn wrong_heads_labels_and_shapes_are_errors() -> Result<()> {
        let device = Device::cpu(Isa::best(), 1)?;
        let mut pass = Pass::training(&device, Precision::F32, 0.0, 0);
        let (sentences, heads) =
            (&device.sentence_plan(&[1, 2])?, &device.zeros([3, 4])?.tracked());
        let arcs = Biaffine { sentences, projected: heads, heads };
        let labels = Biaffine { projected: &device.zeros([3, 10])?, ..arcs };
        let gold = [None, None, Some(0)];

        let in_another_sentence = pass.arc_loss(arcs, None, &[Some(1), None, None], 1.0);
        assert!(matches!(in_another_sentence, Err(Error::Index { index: 1, rows: 1 })));
        let unknown_label = pass.label_loss(labels, &gold, &[0, 0, 2], 1.0);
        assert!(matches!(unknown_label, Err(Error::Index { index: 2, rows: 2 })));
        for misshapen in [
            pass.arc_loss(arcs, None, &gold[1..], 1.0),
            pass.arc_loss(arcs, Some(&[true]), &gold, 1.0),
            pass.arc_loss(labels, None, &gold, 1.0),
            pass.label_loss(arcs, &gold, &[0; 3], 1.0),
            pass.label_loss(labels, &gold, &[0], 1.0),
        ] {
            assert!(matches!(misshapen, Err(Error::Shape { .. })));
        }
        assert!(matches!(pass.arc_log_probs(arcs, None), Err(Error::NoGradient(_))));
        // The label of a word without a head is never read.
        assert!((pass.label_loss(labels, &gold, &[9, 9, 1], 1.0)? - 2f64.ln()).abs() < 1e-6);
        Ok(())
    }

    #[test]
    fn an_empty_batch_has_no_loss() -> Result<()> {
        let device = Device::cpu(Isa::best(), 1)?;
        let mut pass = Pass::training(&device, Precision::F32, 0.0, 0);
        let (sentences, heads) = (&device.sentence_plan(&[])?, &device.zeros([0, 4])?.tracked());
        let arcs = Biaffine { sentences, projected: heads, heads };
        let labels = Biaffine { projected: &device.zeros([0, 10])?, ..arcs };
        assert_eq!(pass.arc_loss(arcs, None, &[], 1.0)?, 0.0);
        assert_eq!(pass.label_loss(labels, &[], &[], 1.0)?, 0.0);
        pass.backward(&mut Gradients::new(&device))
    }
}
