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
//! edges. A sentence is one task, and for dT a label is.

use super::mix::{Share, SparseRows};
use super::{Cpu, math};
use crate::{Activation, Direction, Edge, Sentence};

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

    fn groups(&self, first: usize, count: usize) -> &[Edge] {
        &self.edges[self.starts[first] as usize..self.starts[first + count] as usize]
    }

    /// A sentence's edges, in order of the row that receives them.
    fn edges_into(&self, sentence: &Sentence, direction: Direction) -> &[Edge] {
        let first = direction as usize * self.rows() + sentence.rows().start;
        self.groups(first, sentence.length as usize)
    }

    fn edges_labelled(&self, label: usize) -> &[Edge] {
        self.groups(2 * self.rows() + label, 1)
    }

    /// A row for each receiver.
    fn soft_weights(&self, sentence: &Sentence, direction: Direction) -> SparseRows {
        let transposed = direction == Direction::FromDependents;
        SparseRows::new(&self.soft[sentence.pairs()], sentence.length as usize, transposed)
    }
}

impl Messages<'_> {
    /// `out = U_row + T_label`
    #[inline(always)]
    fn input(&self, row: usize, label: u32, out: &mut [f32]) {
        let node = &self.nodes[row * self.width..][..self.width];
        let label = &self.labels[label as usize * self.width..][..self.width];
        for ((out, node), label) in out.iter_mut().zip(node).zip(label) {
            *out = node + label;
        }
    }

    #[inline(always)]
    fn activate(&self, values: &mut [f32]) {
        if let Some(activation) = self.activation {
            math::activate(activation, values);
        }
    }

    /// `gradient ⊙= φ'(U_row + T_label)`
    #[inline(always)]
    fn scale_by_slope(&self, row: usize, label: u32, spare: &mut [f32], gradient: &mut [f32]) {
        if let Some(activation) = self.activation {
            self.input(row, label, spare);
            math::scale_by_slope(activation, spare, gradient);
        }
    }

    /// Adds an edge's term of the gradient to `out`. `spare` has room for two rows.
    #[inline(always)]
    fn add_gradient(&self, edge: &Edge, d_out: &[f32], spare: &mut [f32], out: &mut [f32]) {
        let (gradient, spare) = spare.split_at_mut(self.width);
        gradient
            .copy_from_slice(&d_out[edge.receiver(self.direction) * self.width..][..self.width]);
        self.scale_by_slope(edge.sender(self.direction), edge.label, spare, gradient);
        math::add_scaled(out, edge.weight, gradient);
    }

    #[inline(always)]
    fn deliver(&self, graph: &Graph, sentence: &Sentence, out: &mut [f32]) {
        graph.soft_weights(sentence, self.direction).add_product(
            &self.nodes[sentence.values(self.width)],
            out,
            #[inline(always)]
            |first, values| {
                math::add_scaled(values, 1.0, &self.labels[first..]);
                self.activate(values);
            },
        );
        let mut message = vec![0.0; self.width];
        for edge in graph.edges_into(sentence, self.direction) {
            self.input(edge.sender(self.direction), edge.label, &mut message);
            self.activate(&mut message);
            let row = edge.receiver(self.direction) - sentence.rows().start;
            math::add_scaled(&mut out[row * self.width..], edge.weight, &message);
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
                out.fill(0.0);
                for messages in directions {
                    messages.deliver(&graph, sentence, out);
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
        d_nodes: &mut [f32],
        d_labels: &mut [f32],
    ) {
        let width = messages.width;
        assert!(d_nodes.len() == messages.nodes.len() && d_labels.len() == messages.labels.len());
        // Gradients travel against the messages.
        let back = messages.direction.reversed();
        let mut sentence_sums = vec![0.0; graph.sentences.len() * width];
        self.for_sentences(
            graph.sentences,
            [Share::Rows(d_nodes, width), Share::Each(&mut sentence_sums, width)],
            #[inline(always)]
            |sentence, [d_nodes, d_unlabelled]| {
                let mut spare = vec![0.0; 2 * width];
                d_nodes.fill(0.0);
                let weights = graph.soft_weights(sentence, back);
                weights.add_product(&d_out[sentence.values(width)], d_nodes, |_, _| ());
                for (row, d_node) in sentence.rows().zip(d_nodes.chunks_exact_mut(width)) {
                    messages.scale_by_slope(row, 0, &mut spare[..width], d_node);
                    math::add_scaled(d_unlabelled, 1.0, d_node);
                }
                for edge in graph.edges_into(sentence, back) {
                    let row = edge.receiver(back) - sentence.rows().start;
                    messages.add_gradient(edge, d_out, &mut spare, &mut d_nodes[row * width..]);
                }
            },
        );

        self.pool.for_chunks(d_labels, width, |label, d_label| {
            let mut spare = vec![0.0; 2 * width];
            d_label.fill(0.0);
            self.isa.vectorised(
                #[inline(always)]
                || {
                    for edge in graph.edges_labelled(label) {
                        messages.add_gradient(edge, d_out, &mut spare, d_label);
                    }
                },
            );
        });
        self.add_column_sums(&sentence_sums, &mut d_labels[..width]);
    }
}
