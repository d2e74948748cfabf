//! The shapes that the kernels meet in the real models.

use super::layers::{self, AttentionShape};
use super::syntax::{self, TreeShape};
use super::{Case, Prepare, Setup, Work};
use crate::{Device, Result};

/// A model, and the batches that it is given.
#[derive(Clone, Copy)]
pub struct Size {
    name: &'static str,
    width: usize,
    heads: usize,
    vocabulary: usize,
    /// A training batch's tokens.
    tokens: usize,
    /// The rows of a decoding step.
    decoding_rows: &'static [usize],
    /// Sentence lengths, the usual one first. A batch has only one, so a peer needs no padding.
    lengths: &'static [usize],
    /// Dependency labels.
    labels: usize,
    /// The widths of the parser's arc and label vectors.
    biaffine_widths: Option<[usize; 2]>,
}

pub const BART_BASE: Size = Size {
    name: "base",
    width: 768,
    heads: 12,
    vocabulary: 50265,
    tokens: 3072,
    // A beam of 12, for 32 sentences and for one.
    decoding_rows: &[384, 12],
    lengths: &[24, 64],
    labels: 51,
    biaffine_widths: Some([500, 100]),
};

/// The biaffine widths do not grow with the encoder, so they are not timed again.
pub const BART_LARGE: Size =
    Size { name: "large", width: 1024, heads: 16, biaffine_widths: None, ..BART_BASE };

/// Small enough for the simulator.
pub const TINY: Size = Size {
    name: "tiny",
    width: 16,
    heads: 2,
    vocabulary: 50,
    tokens: 10,
    decoding_rows: &[],
    lengths: &[5],
    labels: 3,
    biaffine_widths: Some([12, 4]),
};

impl Size {
    pub fn cases(self, device: &Device) -> Vec<Case> {
        let mut cases = self.products(device);
        for backward in [false, true] {
            cases.extend(self.attention(backward));
            cases.push(self.cross_entropy(backward));
            cases.extend(self.syntax(backward));
        }
        cases
    }

    fn case(
        self,
        (operation, backward): (&'static str, bool),
        dimensions: &[(&'static str, usize)],
        prepare: Prepare,
    ) -> Case {
        Case { operation, backward, model: self.name, dimensions: dimensions.into(), prepare }
    }

    fn products(self, device: &Device) -> Vec<Case> {
        let Self { width, vocabulary, .. } = self;
        let weights = [[width, width], [4 * width, width], [width, 4 * width], [vocabulary, width]];
        let mut cases = Vec::new();
        for &rows in [self.tokens].iter().chain(self.decoding_rows) {
            for [outputs, depth] in weights {
                let dimensions = [("rows", rows), ("outputs", outputs), ("depth", depth)];
                let shape = [rows, outputs, depth];
                // The CPU rounds its input inside the product, so the two cannot be parted.
                if device.is_gpu() {
                    let prepare: Prepare = Box::new(move |on| layers::matmul_alone(on, shape));
                    cases.push(self.case(("matmul_alone", false), &dimensions, prepare));
                }
                let prepare: Prepare = Box::new(move |on| layers::matmul(on, shape));
                cases.push(self.case(("matmul", false), &dimensions, prepare));
            }
        }
        cases
    }

    /// Attention to a source of the same length is the same work as `attention`.
    fn attention(self, backward: bool) -> Vec<Case> {
        let (heads, head_width) = (self.heads, self.width / self.heads);
        let mut cases = Vec::new();
        for &length in self.lengths {
            for (operation, causal) in [("attention", false), ("attention_causal", true)] {
                let sentences = self.tokens / length;
                let shape = AttentionShape { sentences, length, heads, head_width, causal };
                let dimensions = [
                    ("sentences", sentences),
                    ("length", length),
                    ("heads", heads),
                    ("head_width", head_width),
                ];
                let prepare: Prepare = Box::new(move |on| layers::attention(on, shape, backward));
                cases.push(self.case((operation, backward), &dimensions, prepare));
            }
        }
        cases
    }

    fn cross_entropy(self, backward: bool) -> Case {
        let shape = [self.tokens, self.vocabulary];
        self.case(
            ("cross_entropy", backward),
            &[("rows", self.tokens), ("vocabulary", self.vocabulary)],
            Box::new(move |on| layers::cross_entropy(on, shape, backward)),
        )
    }

    fn syntax(self, backward: bool) -> Vec<Case> {
        type Builder = fn(&mut Setup, TreeShape, bool) -> Result<Work>;
        let (length, labels) = (self.lengths[0], self.labels);
        let sentences = self.tokens / length;
        let case = |operation, width, labels: Option<usize>, build: Builder| {
            let mut dimensions =
                vec![("sentences", sentences), ("length", length), ("width", width)];
            dimensions.extend(labels.map(|count| ("labels", count)));
            let shape = TreeShape { sentences, length, width, labels: labels.unwrap_or(0) };
            self.case(
                (operation, backward),
                &dimensions,
                Box::new(move |on| build(on, shape, backward)),
            )
        };
        let mut cases = Vec::new();
        if let Some([arc_width, label_width]) = self.biaffine_widths {
            cases.push(case("biaffine_arcs", arc_width, None, syntax::arcs));
            cases.push(case("biaffine_labels", label_width, Some(labels), syntax::labels));
        }
        cases.push(case("gcn", self.width, Some(labels), syntax::gcn));
        cases
    }
}
