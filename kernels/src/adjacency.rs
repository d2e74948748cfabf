//! A batch's dependency graphs, in the factorised form that the graph convolution reads.

use bytemuck::{Pod, Zeroable};

use crate::Sentence;

/// Which way messages travel along arcs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    FromHeads,
    FromDependents,
}

impl Direction {
    pub const BOTH: [Self; 2] = [Self::FromHeads, Self::FromDependents];

    pub fn reversed(self) -> Self {
        match self {
            Self::FromHeads => Self::FromDependents,
            Self::FromDependents => Self::FromHeads,
        }
    }
}

/// A labelled arc between two rows.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Edge {
    pub dependent: u32,
    pub head: u32,
    pub label: u32,
    pub weight: f32,
}

impl Edge {
    #[inline(always)]
    pub fn sender(&self, direction: Direction) -> usize {
        match direction {
            Direction::FromHeads => self.head as usize,
            Direction::FromDependents => self.dependent as usize,
        }
    }

    #[inline(always)]
    pub fn receiver(&self, direction: Direction) -> usize {
        self.sender(direction.reversed())
    }
}

/// A weight and a label for every pair of each sentence, packed as [`Sentence::pairs`] says.
#[derive(Clone, Copy, Debug)]
pub struct Adjacency<'a> {
    pub weights: &'a [f32],
    /// Zero for the many pairs that are not arcs of the tree.
    pub labels: &'a [u32],
    /// The number of labels, zero included.
    pub label_count: usize,
    /// Unlabelled pairs of smaller weight are dropped, which saves time. Zero is exact.
    pub threshold: f32,
}

/// An [`Adjacency`], split into its unlabelled and its labelled pairs.
pub struct FactorisedGraph {
    /// The weights, with zeros for pairs that are labelled or pruned.
    pub soft: Vec<f32>,
    /// The labelled pairs three times over, so that each sum on a GPU is a gather: a group
    /// for each row as a dependent, then for each row as a head, then for each label.
    pub edges: Vec<Edge>,
    /// Group `g` is `edges[starts[g]..starts[g + 1]]`.
    pub starts: Vec<u32>,
}

impl FactorisedGraph {
    pub fn new(sentences: &[Sentence], adjacency: Adjacency) -> Self {
        let Adjacency { weights, labels, label_count, threshold } = adjacency;
        let is_dropped = |weight: f32, label| label != 0 || weight.abs() < threshold;
        let soft = weights.iter().zip(labels);
        let soft =
            soft.map(|(&weight, &label)| if is_dropped(weight, label) { 0.0 } else { weight });

        let rows = sentences.last().map_or(0, |last| last.rows().end);
        let mut grouped = Vec::new();
        for sentence in sentences {
            for (place, pair) in (0..).zip(sentence.pairs()).filter(|&(_, pair)| labels[pair] != 0)
            {
                let dependent = sentence.first_row + place / sentence.length;
                let head = sentence.first_row + place % sentence.length;
                let edge = Edge { dependent, head, label: labels[pair], weight: weights[pair] };
                let keys = [dependent, head, edge.label].into_iter().enumerate();
                grouped.extend(keys.map(|(list, key)| (list * rows + key as usize, edge)));
            }
        }
        // A stable sort, so the order of a row's sum does not depend on the other sentences.
        grouped.sort_by_key(|&(group, _)| group);
        let start = |group| grouped.partition_point(|&(other, _)| other < group) as u32;
        Self {
            soft: soft.collect(),
            starts: (0..=2 * rows + label_count).map(start).collect(),
            edges: grouped.into_iter().map(|(_, edge)| edge).collect(),
        }
    }
}
