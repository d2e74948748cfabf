//! The graph convolution of DepGCN, `y_i = Σ_j A_ij · φ(U_j + T[L_ij])`, in either direction.
//!
//! Nearly every pair has label 0, and for those `φ(U_j + T_0)` does not depend on i. So it is
//! computed once for each word and mixed by the soft weights B, and only the few labelled edges
//! need an activation of their own. Nothing is n × n × width:
//!
//! ```text
//! y_i  = Σ_j B_ij · φ(U_j + T_0)           + Σ_edges a · φ(U_j + T_l)
//! dU_j = (Σ_i B_ij · dy_i) ⊙ φ'(U_j + T_0) + Σ_edges a · dy_i ⊙ φ'(U_j + T_l)
//! ```
//!
//! `dT_0` is the first term of dU summed over all rows, and `dT_l` the second summed over l's
//! edges. A sentence is one task. Backward, a task is a group of them with its own sums for dT.

use bytemuck::cast_slice_mut;

use super::Cpu;
use super::lanes::{LANES, Lanes, with_lanes};
use super::mix::{Share, SparseRows};
use crate::{Activation, Direction, Edge, Sentence};

/// Fixed, so that dT does not depend on the number of threads.
const GROUPS: usize = 16;

/// A borrowed [`FactorisedGraph`](crate::FactorisedGraph).
#[derive(Clone, Copy)]
pub struct Graph<'a> {
    pub sentences: &'a [Sentence],
    pub soft: &'a [f32],
    pub edges: &'a [Edge],
    pub starts: &'a [u32],
}

/// What one direction sends along its arcs.
#[derive(Clone, Copy)]
pub struct Messages<'a> {
    pub direction: Direction,
    pub activation: Option<Activation>,
    pub width: usize,
    /// U: a row for each word.
    pub nodes: &'a [f32],
    /// T: a row for each label.
    pub labels: &'a [f32],
}

impl Graph<'_> {
    fn rows(&self) -> usize {
        self.sentences.last().map_or(0, |last| last.rows().end)
    }

    /// A sentence's edges, in order of the row that receives them.
    fn edges_into(&self, sentence: &Sentence, direction: Direction) -> &[Edge] {
        let first = direction as usize * self.rows() + sentence.rows().start;
        let end = first + sentence.length as usize;
        &self.edges[self.starts[first] as usize..self.starts[end] as usize]
    }

    /// A row for each receiver.
    fn soft_weights(&self, sentence: &Sentence, direction: Direction) -> SparseRows {
        let transposed = direction == Direction::FromDependents;
        SparseRows::new(&self.soft[sentence.pairs()], sentence.length as usize, transposed)
    }
}

impl Messages<'_> {
    /// U's row and T's, whose sum is a message before its activation.
    #[inline(always)]
    fn terms(&self, row: usize, label: u32) -> [&[f32]; 2] {
        let (width, label) = (self.width, label as usize);
        [&self.nodes[row * width..][..width], &self.labels[label * width..][..width]]
    }

    #[inline(always)]
    fn activate<V: Lanes>(&self, x: V) -> V {
        match self.activation {
            Some(activation) => x.activate(activation),
            None => x,
        }
    }

    /// `φ'(U_row + T_label)`, from column `at` on.
    #[inline(always)]
    fn slope<V: Lanes>(&self, [node, label]: [&[f32]; 2], at: usize) -> V {
        match self.activation {
            Some(activation) => (V::load(&node[at..]) + V::load(&label[at..])).slope(activation),
            None => V::splat(1.0),
        }
    }

    /// Adds an edge's term of the gradient to its sender's and its label's.
    #[inline(always)]
    fn add_gradient<V: Lanes>(&self, edge: &Edge, d_out: &[f32], sums: [&mut [f32]; 2]) {
        let gradient = &d_out[edge.receiver(self.direction) * self.width..][..self.width];
        let terms = self.terms(edge.sender(self.direction), edge.label);
        let mut sums = sums.map(|sum| &mut sum[..self.width]);
        for at in (0..self.width).step_by(LANES) {
            let term = V::load(&gradient[at..]) * self.slope(terms, at);
            for sum in &mut sums {
                V::splat(edge.weight).mul_add(term, V::load(&sum[at..])).store(&mut sum[at..]);
            }
        }
    }

    #[inline(always)]
    fn deliver<V: Lanes>(
        &self,
        graph: &Graph,
        sentence: &Sentence,
        out: &mut [f32],
        accumulate: bool,
    ) {
        graph.soft_weights(sentence, self.direction).product::<V>(
            &self.nodes[sentence.values(self.width)],
            (out, accumulate),
            #[inline(always)]
            |at, node| self.activate(node + V::load(&self.labels[at..self.width])),
        );
        for edge in graph.edges_into(sentence, self.direction) {
            let [node, label] = self.terms(edge.sender(self.direction), edge.label);
            let row = edge.receiver(self.direction) - sentence.rows().start;
            let out = &mut out[row * self.width..][..self.width];
            for at in (0..self.width).step_by(LANES) {
                let message = self.activate(V::load(&node[at..]) + V::load(&label[at..]));
                V::splat(edge.weight).mul_add(message, V::load(&out[at..])).store(&mut out[at..]);
            }
        }
    }

    /// Writes a sentence's dU, and adds its part of dT to `d_labels`.
    #[inline(always)]
    fn send_back<V: Lanes>(
        &self,
        graph: &Graph,
        sentence: &Sentence,
        d_out: &[f32],
        [d_nodes, d_labels]: [&mut [f32]; 2],
    ) {
        // Gradients travel against the messages.
        let (back, width) = (self.direction.reversed(), self.width);
        let weights = graph.soft_weights(sentence, back);
        weights.product::<V>(&d_out[sentence.values(width)], (d_nodes, false), |_, x| x);
        let d_unlabelled = &mut d_labels[..width];
        for (row, d_node) in sentence.rows().zip(d_nodes.chunks_exact_mut(width)) {
            let terms = self.terms(row, 0);
            for at in (0..width).step_by(LANES) {
                let gradient = V::load(&d_node[at..]) * self.slope(terms, at);
                gradient.store(&mut d_node[at..]);
                (V::load(&d_unlabelled[at..]) + gradient).store(&mut d_unlabelled[at..]);
            }
        }
        for edge in graph.edges_into(sentence, back) {
            let row = edge.receiver(back) - sentence.rows().start;
            let sums = [&mut d_nodes[row * width..], &mut d_labels[edge.label as usize * width..]];
            self.add_gradient::<V>(edge, d_out, sums);
        }
    }
}

impl Cpu {
    /// Overwrites `out` with the sum over the given directions.
    pub fn gcn(&self, graph: Graph, directions: &[Messages], out: &mut [f32]) {
        let width = directions[0].width;
        assert!(out.len() == graph.rows() * width && directions.iter().all(|m| m.width == width));
        self.for_sentences(
            graph.sentences,
            [Share::Rows(out, width)],
            #[inline(always)]
            |sentence, [out]| {
                for (index, messages) in directions.iter().enumerate() {
                    with_lanes!(self.isa, V => messages.deliver::<V>(&graph, sentence, out, index > 0));
                }
            },
        );
    }

    /// Overwrites one direction's `d_nodes` and `d_labels`.
    pub fn gcn_backward(
        &self,
        graph: Graph,
        messages: Messages,
        d_out: &[f32],
        mut d_nodes: &mut [f32],
        d_labels: &mut [f32],
    ) {
        let width = messages.width;
        assert!(d_nodes.len() == messages.nodes.len() && d_labels.len() == messages.labels.len());
        assert_eq!(d_nodes.len(), graph.rows() * width);
        let runs = graph.sentences.chunks(graph.sentences.len().div_ceil(GROUPS).max(1));
        let mut pages = self.spare_pages.take(runs.len() * size_of_val(d_labels));
        let all_sums: &mut [f32] = cast_slice_mut(pages.as_mut());
        let mut groups = Vec::new();
        for (sentences, sums) in runs.zip(all_sums.chunks_mut(d_labels.len())) {
            let rows: usize = sentences.iter().map(|sentence| sentence.length as usize).sum();
            let own;
            (own, d_nodes) = d_nodes.split_at_mut(rows * width);
            groups.push((sentences, own, sums));
        }
        self.pool.for_chunks(&mut groups, 1, |_, group| {
            let (sentences, d_nodes, sums) = &mut group[0];
            sums.fill(0.0);
            for sentence in *sentences {
                let first = (sentence.first_row - sentences[0].first_row) as usize * width;
                let out = [&mut d_nodes[first..][..sentence.length as usize * width], sums];
                with_lanes!(self.isa, V => messages.send_back::<V>(&graph, sentence, d_out, out));
            }
        });
        self.fill(d_labels, 0.0);
        self.add_column_sums(all_sums, d_labels);
    }
}
