//! The shapes that the kernels meet in the real models.

use super::Rounding::{self, Always, Never, OnGpu};
use super::{Builder, Case, attention, biaffine, gcn, layers, products, search, vocabulary};
use crate::Device;

/// A model, and the batches that it is given.
#[derive(Clone, Copy)]
pub struct Size {
    name: &'static str,
    width: usize,
    heads: usize,
    vocabulary: usize,
    /// A training batch's tokens.
    tokens: usize,
    /// The rows of a decoding step, the fullest first. The others wait for their weights.
    decoding_rows: &'static [usize],
    beams: usize,
    /// Sentence lengths, the usual one first. A batch has only one, so a peer needs no padding.
    lengths: &'static [usize],
    /// Dependency labels.
    labels: usize,
    /// The widths of the parser's arc and label vectors.
    biaffine_widths: [usize; 2],
    lora_rank: usize,
    /// If not, only products, attention and the graph convolution are timed.
    has_every_kernel: bool,
}

pub const BART_BASE: Size = Size {
    name: "base",
    width: 768,
    heads: 12,
    vocabulary: 50265,
    tokens: 3072,
    // A beam of 12 for 32 sentences and for one, a short draft, and a lone token.
    decoding_rows: &[384, 12, 4, 1],
    beams: 12,
    lengths: &[24, 64],
    labels: 51,
    biaffine_widths: [500, 100],
    lora_rank: 16,
    has_every_kernel: true,
};

/// The other kernels' shapes are BART-base's, or nearly so.
pub const BART_LARGE: Size =
    Size { name: "large", width: 1024, heads: 16, has_every_kernel: false, ..BART_BASE };

/// Small enough for the simulator.
pub const TINY: Size = Size {
    name: "tiny",
    width: 16,
    heads: 2,
    vocabulary: 50,
    tokens: 10,
    decoding_rows: &[4, 2],
    beams: 2,
    lengths: &[5],
    labels: 3,
    biaffine_widths: [12, 4],
    lora_rank: 2,
    has_every_kernel: true,
};

/// Whether each of a kernel's cases has a backward pass.
type Passes = &'static [bool];
const FORWARD: Passes = &[false];
const BOTH: Passes = &[false, true];

struct List {
    size: Size,
    cases: Vec<Case>,
}

impl Size {
    /// All are warm, but for a second copy of each product that a small decoding step waits for.
    pub fn cases(self, device: &Device) -> Vec<Case> {
        let mut list = List { size: self, cases: Vec::new() };
        list.products(device);
        list.attention();
        list.syntax();
        if self.has_every_kernel {
            list.vocabulary();
            list.layers();
            if device.is_gpu() {
                list.searches();
            }
        }
        list.cases
    }
}

impl List {
    fn add(
        &mut self,
        passes: Passes,
        dimensions: &[(&'static str, usize)],
        kernels: &[(&'static str, Builder, Rounding)],
    ) {
        for &backward in passes {
            for &(operation, build, rounding) in kernels {
                let (model, dimensions) = (self.size.name, dimensions.into());
                let case =
                    Case { operation, backward, model, dimensions, cold: false, rounding, build };
                if self.size.has_every_kernel || !operation.ends_with("_unfused") {
                    self.cases.push(case);
                }
            }
        }
    }

    fn repeat_cold_if_waiting(&mut self, rows: usize) {
        if self.size.decoding_rows[1..].contains(&rows) {
            self.cases.extend(self.cases.last().map(|warm| warm.with_cold(true)));
        }
    }

    fn products(&mut self, device: &Device) {
        let Size { width, vocabulary, tokens, lora_rank, .. } = self.size;
        let named = |rows, [outputs, depth]: [usize; 2]| {
            [("rows", rows), ("outputs", outputs), ("depth", depth)]
        };
        let weights = [[width, width], [4 * width, width], [width, 4 * width], [vocabulary, width]];
        let matmul = [("matmul", products::matmul as Builder, Always)];
        for &rows in [tokens].iter().chain(self.size.decoding_rows) {
            for shape in weights {
                // The CPU rounds its input inside the product, so the two cannot be parted.
                if device.is_gpu() {
                    let alone = [("matmul_alone", products::matmul_alone as Builder, Always)];
                    self.add(FORWARD, &named(rows, shape), &alone);
                }
                self.add(FORWARD, &named(rows, shape), &matmul);
                self.repeat_cold_if_waiting(rows);
            }
        }
        for &shape in &weights[..3] {
            self.add(&[true], &named(tokens, shape), &matmul);
        }
        if self.size.has_every_kernel {
            let dimensions = named(self.size.decoding_rows[0], weights[1]);
            self.add(FORWARD, &dimensions, &[("linear_gelu", products::with_epilogue, Always)]);
            for shape in [[lora_rank, width], [width, lora_rank]] {
                self.add(BOTH, &named(tokens, shape), &[("lora", products::matmul, Always)]);
            }
        }
    }

    /// Attention to a source of the same length is the same work as `attention`.
    fn attention(&mut self) {
        let Size { width, heads, tokens, lengths, .. } = self.size;
        let named = |sentences, length| {
            let head_width = ("head_width", width / heads);
            [("sentences", sentences), ("length", length), ("heads", heads), head_width]
        };
        for &length in lengths {
            let kernels: [(_, Builder, _); _] = [
                ("attention", |setup| attention::fused(setup, false, false), OnGpu),
                ("attention_unfused", attention::unfused, Never),
                ("attention_causal", |setup| attention::fused(setup, true, false), OnGpu),
            ];
            self.add(BOTH, &named(tokens / length, length), &kernels);
        }
        if self.size.has_every_kernel {
            let biased: Builder = |setup| attention::fused(setup, false, true);
            self.add(
                BOTH,
                &named(tokens / lengths[0], lengths[0]),
                &[("attention_biased", biased, OnGpu)],
            );
        }
        let dimensions = named(self.size.decoding_rows[0], lengths[0]);
        self.add(FORWARD, &dimensions, &[("attention_cached", attention::cached, Never)]);
    }

    fn syntax(&mut self) {
        let Size { width, tokens, labels, biaffine_widths: [arc, label], .. } = self.size;
        let length = self.size.lengths[0];
        let named = |width| {
            [
                ("sentences", tokens / length),
                ("length", length),
                ("width", width),
                ("labels", labels),
            ]
        };
        let mut add = |passes, dimensions: &[_], kernels: &[(&'static str, Builder)]| {
            let kernels: Vec<_> = kernels.iter().map(|&(name, f)| (name, f, Never)).collect();
            self.add(passes, dimensions, &kernels);
        };
        add(BOTH, &named(width), &[("gcn", gcn::fused), ("gcn_unfused", gcn::unfused)]);
        if !self.size.has_every_kernel {
            return;
        }
        let (arcs, labels) = (&named(arc)[..3], &named(label));
        let kernels: [(_, Builder, _); _] = [
            ("biaffine_arcs", biaffine::arcs, Never),
            ("biaffine_arcs_unfused", biaffine::arcs_unfused, Never),
        ];
        self.add(BOTH, arcs, &kernels);
        self.add(FORWARD, arcs, &[("biaffine_arc_log_probs", biaffine::arc_log_probs, Never)]);
        let kernels: [(_, Builder, _); _] = [
            ("biaffine_labels", biaffine::labels, Never),
            ("biaffine_labels_unfused", biaffine::labels_unfused, Never),
        ];
        self.add(BOTH, labels, &kernels);
        self.add(FORWARD, labels, &[("biaffine_label_scores", biaffine::label_scores, Never)]);
    }

    fn vocabulary(&mut self) {
        let Size { width, tokens, beams, decoding_rows, .. } = self.size;
        let named = |rows, k| {
            [("rows", rows), ("vocabulary", self.size.vocabulary), ("depth", width), ("k", k)]
        };
        let (batch, quarter) = (named(tokens, 1), named(tokens / 4, 1));
        let steps: Vec<_> = decoding_rows
            .iter()
            .map(|&rows| (rows, named(rows, if rows % beams == 0 { 2 * beams } else { 1 })))
            .collect();
        self.add(BOTH, &batch[..2], &[("cross_entropy", vocabulary::cross_entropy, Never)]);
        let kernels: [(_, Builder, _); _] = [
            ("cross_entropy_projected", vocabulary::projected, Always),
            ("cross_entropy_projected_unfused", vocabulary::projected_unfused, Always),
        ];
        self.add(BOTH, &quarter[..3], &kernels);
        for (rows, step) in &steps {
            self.add(FORWARD, step, &[("top_k", |setup| vocabulary::top_k(setup, 1), Always)]);
            self.repeat_cold_if_waiting(*rows);
        }
        let pair: Builder = |setup| vocabulary::top_k(setup, 2);
        self.add(FORWARD, &steps[1].1, &[("ensemble_top_k", pair, Always)]);
    }

    fn layers(&mut self) {
        let Size { width, tokens, vocabulary, .. } = self.size;
        let named = |rows, width| [("rows", rows), ("width", width)];
        self.add(BOTH, &named(tokens, width), &[("layer_norm", layers::layer_norm, Never)]);
        self.add(BOTH, &named(tokens, width), &[("rms_norm", layers::rms_norm, Never)]);
        self.add(BOTH, &named(tokens, 4 * width), &[("gated_gelu", layers::gated_gelu, Never)]);
        let kernels: [(_, Builder, _); _] =
            [("gelu", layers::gelu, Never), ("relu", layers::relu, Never)];
        self.add(BOTH, &named(tokens, 4 * width), &kernels);
        self.add(BOTH, &named(tokens, width), &[("tanh", layers::tanh, Never)]);
        let kernels: [(_, Builder, _); _] = [
            ("dropout", layers::dropout, Never),
            ("fill", layers::fill, Never),
            ("copy", layers::copy, Never),
            ("add", layers::add, Never),
            ("scatter_rows", layers::scatter_rows, Never),
            ("column_sums", layers::column_sums, Never),
        ];
        self.add(FORWARD, &named(tokens, width), &kernels);
        let kernels: [(_, Builder, _); _] =
            [("sum_of_squares", layers::sum_of_squares, Never), ("adamw", layers::adamw, Never)];
        self.add(FORWARD, &named(4 * width, width), &kernels);
        let table = [("rows", tokens), ("vocabulary", vocabulary), ("width", width)];
        self.add(BOTH, &table, &[("embedding", layers::embedding, Never)]);
        self.add(FORWARD, &table, &[("embedding_packed", layers::embedding_packed, Always)]);
    }

    fn searches(&mut self) {
        let Size { beams, decoding_rows, lengths, .. } = self.size;
        let named =
            |width| [("sentences", decoding_rows[0] / beams), ("length", lengths[0]), width];
        self.add(FORWARD, &named(("beams", beams)), &[("beam_update", search::beams, Never)]);
        self.add(FORWARD, &named(("guesses", beams)), &[("draft_update", search::drafts, Never)]);
    }
}
