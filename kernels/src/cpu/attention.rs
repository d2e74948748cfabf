//! Fused attention, `softmax(q·Kᵀ / √d)·V`, over unpadded sentences.
//!
//! A query meets one key at a time, in up to 16 heads at once: each head's score is a lane. So a
//! key's row is read straight through, and the softmax never has to sum across lanes or handle a
//! remainder. Training, stepping and verifying a draft all run this one routine, which is why they
//! agree to the bit.

use std::cell::Cell;
use std::ops::Range;

use super::Cpu;
use super::lanes::{LANES, Lanes, with_lanes};
use crate::{Attention, Span};

/// Rows of `heads × head_width` values.
#[derive(Clone, Copy)]
pub struct AttentionInputs<'a> {
    pub queries: &'a [f32],
    pub keys: &'a [f32],
    pub values: &'a [f32],
}

/// Neighbouring queries often share their keys, which then reach only one core's cache.
const MOST_ROWS_PER_TASK: usize = 12;
/// Nearly every model's heads are this wide, so it is compiled as a constant.
const USUAL_HEAD_WIDTH: usize = 64;
/// A head's columns that are summed over the keys together.
const STRIP: usize = 4 * LANES;

thread_local! {
    static SPARE_WEIGHTS: Cell<Vec<[f32; LANES]>> = const { Cell::new(Vec::new()) };
}

/// Some heads of one query.
struct Query<'a> {
    attention: &'a Attention<'a>,
    inputs: AttentionInputs<'a>,
    span: &'a Span,
    row: usize,
    heads: Range<usize>,
    head_width: usize,
}

impl Query<'_> {
    /// These heads' part of a row.
    #[inline(always)]
    fn part<'a>(&self, matrix: &'a [f32], row: usize) -> &'a [f32] {
        let start = row * self.attention.width() + self.heads.start * self.head_width;
        &matrix[start..][..self.heads.len() * self.head_width]
    }

    #[inline(always)]
    fn scores<V: Lanes>(&self, key: usize) -> V {
        let query = self.part(self.inputs.queries, self.row);
        let key = self.part(self.inputs.keys, self.attention.key_row(self.span, key));
        let heads = query.chunks_exact(self.head_width).zip(key.chunks_exact(self.head_width));
        let mut sums = [V::splat(0.0); LANES];
        for (sum, (query, key)) in sums.iter_mut().zip(heads) {
            for at in (0..self.head_width).step_by(LANES) {
                *sum = V::load(&query[at..]).mul_add(V::load(&key[at..]), *sum);
            }
        }
        V::sum_each(&sums) * V::splat(1.0 / (self.head_width as f32).sqrt())
    }

    /// Fills `weights` with each visible key's exponentials, and returns one over their sums.
    #[inline(always)]
    fn weigh_keys<V: Lanes>(&self, weights: &mut [[f32; LANES]]) -> [f32; LANES] {
        let mut most = V::splat(f32::MIN);
        for (key, weight) in weights.iter_mut().enumerate() {
            let scores = self.scores::<V>(key);
            most = most.max(scores);
            scores.store(weight);
        }
        let mut total = V::splat(0.0);
        for weight in weights.iter_mut() {
            let exponentials = (V::load(weight) - most).exp();
            total = total + exponentials;
            exponentials.store(weight);
        }
        (V::splat(1.0) / total.max(V::splat(1.0))).to_array()
    }

    /// The weighted sums of the values, for a strip of each of `HEADS` heads from `first` on.
    #[inline(always)]
    fn mix_values<V: Lanes, const HEADS: usize>(
        &self,
        (weights, inverses): (&[[f32; LANES]], &[f32; LANES]),
        first: usize,
        strip: Range<usize>,
        out: &mut [f32],
    ) {
        let columns = first * self.head_width..(first + HEADS) * self.head_width;
        let starts = (0..strip.len()).step_by(LANES);
        let mut sums = [[V::splat(0.0); STRIP / LANES]; HEADS];
        for (key, weights) in weights.iter().enumerate() {
            let row = self.attention.key_row(self.span, key);
            let values = &self.part(self.inputs.values, row)[columns.clone()];
            for (head, sums) in sums.iter_mut().enumerate() {
                let weight = V::splat(weights[first + head]);
                let values = &values[head * self.head_width..][strip.clone()];
                for (sum, at) in sums.iter_mut().zip(starts.clone()) {
                    *sum = weight.mul_add(V::load(&values[at..]), *sum);
                }
            }
        }
        for (head, sums) in (first..).zip(sums) {
            let out = &mut out[head * self.head_width..][strip.clone()];
            for (sum, at) in sums.into_iter().zip(starts.clone()) {
                (sum * V::splat(inverses[head])).store(&mut out[at..]);
            }
        }
    }

    #[inline(always)]
    fn attend<V: Lanes>(&self, weights: &mut [[f32; LANES]], out: &mut [f32]) {
        let inverses = self.weigh_keys::<V>(weights);
        let in_fours = if V::SUMS >= 4 * STRIP / LANES { self.heads.len() / 4 * 4 } else { 0 };
        for start in (0..self.head_width).step_by(STRIP) {
            let strip = start..self.head_width.min(start + STRIP);
            for first in (0..in_fours).step_by(4) {
                self.mix_values::<V, 4>((weights, &inverses), first, strip.clone(), out);
            }
            for first in in_fours..self.heads.len() {
                self.mix_values::<V, 1>((weights, &inverses), first, strip.clone(), out);
            }
        }
    }
}

impl Cpu {
    pub fn attention(&self, attention: &Attention, inputs: AttentionInputs, out: &mut [f32]) {
        assert_eq!(out.len(), inputs.queries.len());
        let (width, head_width) = (attention.width(), attention.head_width);
        let rows_per_task = (out.len() / width / self.threads()).clamp(1, MOST_ROWS_PER_TASK);
        self.pool.for_chunks(out, rows_per_task * width, |task, out| {
            let mut weights = SPARE_WEIGHTS.take();
            for (row, out) in (task * rows_per_task..).zip(out.chunks_exact_mut(width)) {
                let after =
                    attention.spans.partition_point(|span| span.first_query as usize <= row);
                let span = &attention.spans[after - 1];
                let visible = attention.visible_keys(span, row - span.first_query as usize);
                weights.resize(visible, [0.0; LANES]);
                for (group, out) in out.chunks_mut(LANES * head_width).enumerate() {
                    let heads = group * LANES..attention.heads.min((group + 1) * LANES);
                    let query = Query { attention, inputs, span, row, heads, head_width };
                    with_lanes!(self.isa, V => match head_width {
                        USUAL_HEAD_WIDTH => Query { head_width: USUAL_HEAD_WIDTH, ..query }
                            .attend::<V>(&mut weights, out),
                        _ => query.attend::<V>(&mut weights, out),
                    });
                }
            }
            SPARE_WEIGHTS.set(weights);
        });
    }
}
