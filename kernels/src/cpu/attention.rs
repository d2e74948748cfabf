//! Fused attention, `softmax(q·Kᵀ / √d)·V`, over unpadded sentences.
//!
//! One query and one head at a time: a sentence's scores fit in a few cache lines, so no score
//! matrix is stored and the backward pass simply computes them again. Training, stepping and
//! verifying a draft all run this one routine, which is why they agree to the bit.

use std::ops::Range;

use super::{Cpu, Disjoint, math};
use crate::{Attention, Span};

/// Rows of `heads × head_width` values.
#[derive(Clone, Copy)]
pub struct AttentionInputs<'a> {
    pub queries: &'a [f32],
    pub keys: &'a [f32],
    pub values: &'a [f32],
}

pub struct AttentionGradients<'a> {
    pub queries: &'a mut [f32],
    pub keys: &'a mut [f32],
    pub values: &'a mut [f32],
}

/// Query rows in one forward task.
const ROWS_PER_TASK: usize = 2;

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

    #[inline(always)]
    fn scale(&self) -> f32 {
        1.0 / (self.attention.head_width as f32).sqrt()
    }

    /// The attention that the query in `row` pays to each key that it sees.
    #[inline(always)]
    fn weigh_keys(&self, row: usize, weights: &mut Vec<f32>) {
        let query = &self.inputs.queries[self.place(row)];
        let visible = self.attention.visible_keys(self.span, row - self.span.first_query as usize);
        let scale = self.scale();
        weights.resize(visible, 0.0);
        for (key, weight) in weights.iter_mut().enumerate() {
            *weight = scale * math::dot(query, &self.inputs.keys[self.key_place(key)]);
        }
        math::softmax(weights);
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
                out.fill(0.0);
                self.isa.vectorised(
                    #[inline(always)]
                    || {
                        for (index, out) in out.chunks_exact_mut(attention.head_width).enumerate() {
                            let head = Head { attention, inputs, span, index };
                            head.weigh_keys(row, &mut weights);
                            for (key, &weight) in weights.iter().enumerate() {
                                math::add_scaled(out, weight, &inputs.values[head.key_place(key)]);
                            }
                        }
                    },
                );
            }
        });
    }

    /// Overwrites `gradients`. Spans may not share keys, as they do in a decoder's cache.
    pub fn attention_backward(
        &self,
        attention: &Attention,
        inputs: AttentionInputs,
        d_out: &[f32],
        gradients: AttentionGradients,
    ) {
        let in_order = |first: u32, count: u32, next: u32| {
            first.checked_add(count).is_some_and(|end| end <= next)
        };
        let separate = attention.spans.windows(2).all(|pair| {
            in_order(pair[0].first_query, pair[0].queries, pair[1].first_query)
                && in_order(pair[0].first_key, pair[0].keys, pair[1].first_key)
        });
        assert!(separate && attention.key_rows.is_none(), "spans share rows");
        let [d_queries, d_keys, d_values] = [gradients.queries, gradients.keys, gradients.values]
            .map(|gradient| {
                self.fill(gradient, 0.0);
                Disjoint::new(gradient)
            });

        self.pool.for_each(attention.spans.len(), |span| {
            let span = &attention.spans[span];
            let rows = span.first_query as usize..(span.first_query + span.queries) as usize;
            let (mut weights, mut d_weights) = (Vec::new(), Vec::new());
            self.isa.vectorised(
                #[inline(always)]
                || {
                    for index in 0..attention.heads {
                        let head = Head { attention, inputs, span, index };
                        let scale = head.scale();
                        for row in rows.clone() {
                            let (query, d_out) =
                                (&inputs.queries[head.place(row)], &d_out[head.place(row)]);
                            head.weigh_keys(row, &mut weights);
                            d_weights.resize(weights.len(), 0.0);
                            for (key, d_weight) in d_weights.iter_mut().enumerate() {
                                *d_weight = math::dot(d_out, &inputs.values[head.key_place(key)]);
                            }
                            let mean = math::dot(&weights, &d_weights);
                            for (key, (&weight, d_weight)) in
                                weights.iter().zip(&d_weights).enumerate()
                            {
                                let d_score = scale * weight * (d_weight - mean);
                                let place = head.key_place(key);
                                // SAFETY: this task alone has the span's rows, as asserted above.
                                unsafe {
                                    math::add_scaled(
                                        d_queries.part(head.place(row)),
                                        d_score,
                                        &inputs.keys[place.clone()],
                                    );
                                    math::add_scaled(d_keys.part(place.clone()), d_score, query);
                                    math::add_scaled(d_values.part(place), weight, d_out);
                                }
                            }
                        }
                    }
                },
            );
        });
    }
}
