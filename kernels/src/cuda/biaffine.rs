//! Biaffine scores and losses, for arcs and for labels.

use super::launch::{Argument, Grid};
use super::{Cuda, Memory, Result, Strips};

/// What arc and label scores are made from; see [`crate::cpu::ArcInputs`] and
/// [`crate::cpu::LabelInputs`].
#[derive(Clone, Copy)]
pub struct Biaffine<'a> {
    pub strips: Strips<'a>,
    pub projected: &'a Memory,
    pub heads: &'a Memory,
    pub width: usize,
}

/// As [`crate::cpu::Gold`].
#[derive(Clone, Copy)]
pub struct Gold<'a> {
    pub targets: &'a Memory,
    pub gradient_scale: f32,
}

impl Biaffine<'_> {
    fn check_arcs(&self, may_be_head: Option<&Memory>, pairs: &Memory) {
        let Strips { rows, .. } = self.strips;
        assert!([self.projected, self.heads].iter().all(|x| x.words() == rows * self.width));
        assert!(may_be_head.is_none_or(|flags| flags.words() == rows));
        assert_eq!(pairs.words(), self.strips.pairs);
    }

    fn check_labels(&self, chosen_heads: &Memory, labels: usize) {
        let Strips { rows, .. } = self.strips;
        assert_eq!(self.projected.words(), rows * labels * (self.width + 1));
        assert_eq!([self.heads.words(), chosen_heads.words()], [rows * self.width, rows]);
    }

    /// Gradients are of the projected dependents and of the heads.
    fn check_gradients(&self, gradients: [&Memory; 2]) {
        assert_eq!(gradients.map(Memory::words), [self.projected.words(), self.heads.words()]);
    }
}

impl Cuda {
    pub fn biaffine_arc_log_probs(
        &self,
        inputs: Biaffine,
        may_be_head: Option<&Memory>,
        out: &Memory,
    ) -> Result<()> {
        inputs.check_arcs(may_be_head, out);
        let Biaffine { strips, projected, heads, width } = inputs;
        self.launch(
            "biaffine_arc_log_probs",
            Grid::line(strips.count()),
            &[strips.list, &may_be_head, projected, heads, &width, out],
        )
    }

    /// Writes each row's loss and each pair's gradient.
    pub fn biaffine_arc_loss(
        &self,
        inputs: Biaffine,
        may_be_head: Option<&Memory>,
        Gold { targets, gradient_scale }: Gold,
        [losses, d_scores]: [&Memory; 2],
    ) -> Result<()> {
        inputs.check_arcs(may_be_head, d_scores);
        let Biaffine { strips, projected, heads, width } = inputs;
        assert_eq!([targets.words(), losses.words()], [strips.rows; 2]);
        let scoring: [&dyn Argument; 5] = [strips.list, &may_be_head, projected, heads, &width];
        let loss: [&dyn Argument; 4] = [targets, &gradient_scale, losses, d_scores];
        self.launch(
            "biaffine_arc_loss",
            Grid::line(strips.count()),
            &[&scoring[..], &loss].concat(),
        )
    }

    /// Overwrites the gradients of the projected dependents and of the heads.
    pub fn biaffine_arc_backward(
        &self,
        inputs: Biaffine,
        d_scores: &Memory,
        gradients: [&Memory; 2],
    ) -> Result<()> {
        inputs.check_arcs(None, d_scores);
        inputs.check_gradients(gradients);
        let Biaffine { strips, projected, heads, width } = inputs;
        self.launch(
            "biaffine_arc_backward",
            strips.grid(width, gradients.len()),
            &[strips.list, projected, heads, &width, d_scores, &gradients],
        )
    }

    pub fn biaffine_label_scores(
        &self,
        inputs: Biaffine,
        chosen_heads: &Memory,
        labels: usize,
        out: &Memory,
    ) -> Result<()> {
        inputs.check_labels(chosen_heads, labels);
        let Biaffine { strips, projected, heads, width } = inputs;
        assert_eq!(out.words(), strips.rows * labels);
        self.launch(
            "biaffine_label_scores",
            Grid::line(strips.rows),
            &[chosen_heads, projected, heads, &width, &labels, out],
        )
    }

    /// Writes each row's loss, and overwrites the gradients if there are any.
    pub fn biaffine_label_loss(
        &self,
        inputs: Biaffine,
        chosen_heads: &Memory,
        labels: usize,
        Gold { targets, gradient_scale }: Gold,
        losses: &Memory,
        gradients: Option<[&Memory; 2]>,
    ) -> Result<()> {
        inputs.check_labels(chosen_heads, labels);
        let Biaffine { strips, projected, heads, width } = inputs;
        assert_eq!([targets.words(), losses.words()], [strips.rows; 2]);
        let scores = self.allocate(strips.rows * labels)?;
        let launch = |d_projected: Option<&Memory>, d_chosen: Option<&Memory>| {
            let scoring: [&dyn Argument; 5] = [chosen_heads, projected, heads, &width, &labels];
            let loss: [&dyn Argument; 6] =
                [targets, &gradient_scale, &scores, losses, &d_projected, &d_chosen];
            let arguments = [&scoring[..], &loss].concat();
            self.launch("biaffine_label_loss", Grid::line(strips.rows), &arguments)
        };
        let Some(gradients @ [d_projected, d_heads]) = gradients else { return launch(None, None) };

        inputs.check_gradients(gradients);
        let d_chosen = self.allocate(heads.words())?;
        launch(Some(d_projected), Some(&d_chosen))?;
        self.launch(
            "biaffine_label_gather",
            strips.grid(width, 1),
            &[strips.list, chosen_heads, &d_chosen, &width, d_heads],
        )
    }
}
