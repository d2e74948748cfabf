//! DepGCN's graph convolution as it is defined, with a product for every pair.

use super::{activate, linear};
use crate::{Activation, Adjacency, Direction, Sentence};

/// One direction of the convolution. States and label embeddings are rows of `depth` values.
#[derive(Clone, Copy)]
pub struct Gcn<'a> {
    pub depth: usize,
    pub states: &'a [f64],
    pub embeddings: &'a [f64],
    /// W = [W_h | W_e], as its two halves.
    pub weights: [&'a [f64]; 2],
    pub bias: &'a [f64],
    pub activation: Option<Activation>,
    pub direction: Direction,
}

impl Gcn<'_> {
    /// `y_i = Σ_j A_ij · φ(W [h_j; e(L_ij)] + b)`. From dependents, A and L are transposed.
    pub fn convolve(&self, sentences: &[Sentence], adjacency: Adjacency) -> Vec<f64> {
        let [left, right] = self.weights.map(|half| half.chunks(self.depth));
        let weights: Vec<f64> = left.zip(right).flat_map(|(a, b)| [a, b].concat()).collect();
        let mut out = Vec::new();
        for sentence in sentences {
            let length = sentence.length as usize;
            for i in 0..length {
                let mut sums = vec![0.0; self.bias.len()];
                for (j, row) in sentence.rows().enumerate() {
                    let pair = match self.direction {
                        Direction::FromHeads => sentence.pairs().start + i * length + j,
                        Direction::FromDependents => sentence.pairs().start + j * length + i,
                    };
                    let (weight, label) = (adjacency.weights[pair], adjacency.labels[pair]);
                    if label == 0 && weight.abs() < adjacency.threshold {
                        continue;
                    }
                    for (sum, value) in sums.iter_mut().zip(self.message(&weights, row, label)) {
                        *sum += f64::from(weight) * value;
                    }
                }
                out.extend(sums);
            }
        }
        out
    }

    fn message(&self, weights: &[f64], row: usize, label: u32) -> Vec<f64> {
        let state = &self.states[row * self.depth..][..self.depth];
        let embedding = &self.embeddings[label as usize * self.depth..][..self.depth];
        let sums = linear(&[state, embedding].concat(), weights, self.bias, 2 * self.depth);
        match self.activation {
            Some(activation) => activate(activation, &sums),
            None => sums,
        }
    }
}
