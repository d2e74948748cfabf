//! Fused attention, `softmax(scale · q·Kᵀ + bias)·V`, over unpadded sentences.
//!
//! One query and one head at a time: a sentence's scores fit in a few cache lines, so no score
//! matrix is stored. Training, stepping and
//! verifying a draft all run this one routine, which is why they agree to the bit.

use std::ops::Range;

use super::{Cpu, math};
use crate::{Attention, Span};

/// Rows of `heads × head_width` values.
#[derive(Clone, Copy)]
pub struct AttentionInputs<'a> {
    pub queries: &'a [f32],
    pub keys: &'a [f32],
    pub values: &'a [f32],
    /// By relative position: see [`Attention::bias_index`].
    pub bias: Option<&'a [f32]>,
}

impl AttentionInputs<'_> {
    /// Adds any bias to one head's `scores` for a span's `query`th query.
    #[inline(always)]
    pub(super) fn add_bias(
        &self,
        attention: &Attention,
        span: &Span,
        [query, head]: [usize; 2],
        scores: &mut [f32],
    ) {
        let Some(bias) = self.bias else { return };
        for (key, score) in scores.iter_mut().enumerate() {
            *score += bias[attention.bias_index(bias.len(), span, [query, key, head])];
        }
    }
}

/// Query rows in one forward task.
const ROWS_PER_TASK: usize = 2;
/// Columns of the values that are summed in registers.
const COLUMNS: usize = 32;

/// One head of one span.
struct Head<'a> {
    attention: &'a Attention<'a>,
    inputs: AttentionInputs<'a>,
    span: &'a Span,
    index: usize,
}

impl Head<'_> {
    #[inline(always)]
    fn place(&self, row: usize) -> Range<usize> {
        let start = row * self.attention.width() + self.index * self.attention.head_width;
        start..start + self.attention.head_width
    }

    #[inline(always)]
    fn key_place(&self, key: usize) -> Range<usize> {
        self.place(self.attention.key_row(self.span, key))
    }

    /// The attention that the query in `row` pays to each key that it sees.
    #[inline(always)]
    fn weigh_keys(&self, row: usize, weights: &mut Vec<f32>) {
        let query = &self.inputs.queries[self.place(row)];
        let (in_span, scale) = (row - self.span.first_query as usize, self.attention.scale);
        weights.resize(self.attention.visible_keys(self.span, in_span), 0.0);
        for (key, weight) in weights.iter_mut().enumerate() {
            *weight = scale * math::dot(query, &self.inputs.keys[self.key_place(key)]);
        }
        self.inputs.add_bias(self.attention, self.span, [in_span, self.index], weights);
        math::softmax(weights);
    }

    /// The weighted sum of the values' columns from `first` on.
    #[inline(always)]
    fn mix_values(&self, weights: &[f32], first: usize) -> [f32; COLUMNS] {
        let mut sums = [0.0; COLUMNS];
        for (key, &weight) in weights.iter().enumerate() {
            let values = &self.inputs.values[self.key_place(key)][first..][..COLUMNS];
            math::add_scaled(&mut sums, weight, values);
        }
        sums
    }
}

impl Cpu {
    pub fn attention(&self, attention: &Attention, inputs: AttentionInputs, out: &mut [f32]) {
        assert_eq!(out.len(), inputs.queries.len());
        let width = attention.width();
        self.pool.for_chunks(out, ROWS_PER_TASK * width, |task, out| {
            let mut weights = Vec::new();
            for (row, out) in (task * ROWS_PER_TASK..).zip(out.chunks_exact_mut(width)) {
                let after =
                    attention.spans.partition_point(|span| span.first_query as usize <= row);
                let span = &attention.spans[after - 1];
                self.isa.vectorised(
                    #[inline(always)]
                    || {
                        for (index, out) in out.chunks_exact_mut(attention.head_width).enumerate() {
                            let head = Head { attention, inputs, span, index };
                            head.weigh_keys(row, &mut weights);
                            let (blocks, rest) = out.as_chunks_mut::<COLUMNS>();
                            for (index, block) in blocks.iter_mut().enumerate() {
                                *block = head.mix_values(&weights, index * COLUMNS);
                            }
                            let first = attention.head_width - rest.len();
                            rest.fill(0.0);
                            for (key, &weight) in
                                weights.iter().enumerate().filter(|_| first < attention.head_width)
                            {
                                math::add_scaled(
                                    rest,
                                    weight,
                                    &inputs.values[head.key_place(key)][first..],
                                );
                            }
                        }
                    },
                );
            }
        });
    }
}
