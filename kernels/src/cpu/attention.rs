//! Fused attention, `softmax(scale · q·Kᵀ + bias)·V`, over unpadded sentences.
//!
//! A *tile* is up to four queries of one sentence, in up to four heads. It meets one key at a time,
//! and each of the 16 scores is a lane. So a key or value is loaded once for four queries, and the
//! softmax never has to sum across lanes. No lane depends on the others, which is why training,
//! stepping and verifying a draft agree to the bit.

use std::cell::Cell;
use std::ops::Range;

use super::Cpu;
use super::lanes::{LANES, Lanes, with_lanes};
use super::prefetch::prefetch_beyond;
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

const TILE_QUERIES: usize = 4;
const TILE_HEADS: usize = LANES / TILE_QUERIES;
/// Neighbouring queries often share their keys, which then reach only one core's cache.
const MOST_ROWS_PER_TASK: usize = 24;
/// Nearly every model's heads are this wide, so it is compiled as a constant.
const USUAL_HEAD_WIDTH: usize = 64;
/// A head's columns that are summed over the keys together.
const STRIP: usize = 4 * LANES;

/// What a tile gives one key, by head and then by query.
type Weights = [f32; LANES];

thread_local! {
    static SPARE_WEIGHTS: Cell<Vec<Weights>> = const { Cell::new(Vec::new()) };
}

#[derive(Clone, Copy)]
struct Tile<'a> {
    attention: &'a Attention<'a>,
    inputs: &'a AttentionInputs<'a>,
    span: &'a Span,
    /// Counted from the start of the span.
    first_query: usize,
    first_head: usize,
    heads: usize,
    head_width: usize,
}

impl Tile<'_> {
    /// These heads' part of a row.
    #[inline(always)]
    fn part<'a>(&self, matrix: &'a [f32], row: usize) -> &'a [f32] {
        let start = row * self.attention.width() + self.first_head * self.head_width;
        &matrix[start..][..self.heads * self.head_width]
    }

    #[inline(always)]
    fn scores<V: Lanes, const QUERIES: usize>(&self, queries: &[&[f32]; QUERIES], key: usize) -> V {
        let row = self.attention.key_row(self.span, key);
        let keys = self.part(self.inputs.keys, row);
        // A cache is cold at every step. Keys fetch the values, which fetch the next tile's keys.
        prefetch_beyond(self.part(self.inputs.values, row), 0);
        let mut sums = [V::splat(0.0); LANES];
        for head in 0..self.heads {
            let columns = head * self.head_width..(head + 1) * self.head_width;
            for at in (0..self.head_width).step_by(LANES) {
                let key = V::load(&keys[columns.clone()][at..]);
                for (sum, query) in sums[head * TILE_QUERIES..].iter_mut().zip(queries) {
                    *sum = V::load(&query[columns.clone()][at..]).mul_add(key, *sum);
                }
            }
        }
        let scores = V::sum_each(&sums) * V::splat(self.attention.scale);
        let Some(bias) = self.inputs.bias else { return scores };
        let mut terms = [0.0; LANES];
        for query in 0..QUERIES {
            let place = [self.first_query + query, key, self.first_head];
            let heads = &bias[self.attention.bias_index(bias.len(), self.span, place)..];
            for (head, &term) in heads[..self.heads].iter().enumerate() {
                terms[head * TILE_QUERIES + query] = term;
            }
        }
        scores + V::load(&terms)
    }

    /// Positive in the lanes whose query sees the key. Under a causal mask, each query sees one key
    /// more than the one before it.
    #[inline(always)]
    fn sight<V: Lanes>(&self, key: usize) -> V {
        const QUERY: Weights = [0., 1., 2., 3., 0., 1., 2., 3., 0., 1., 2., 3., 0., 1., 2., 3.];
        let visible = self.attention.visible_keys(self.span, self.first_query);
        V::load(&QUERY) + V::splat(visible as f32 - key as f32)
    }

    /// Fills `weights` with each key's exponentials, and returns one over their sums.
    #[inline(always)]
    fn weigh_keys<V: Lanes, const QUERIES: usize>(&self, weights: &mut [Weights]) -> Weights {
        let mut queries = [&[][..]; QUERIES];
        for (row, query) in (self.span.first_query as usize + self.first_query..).zip(&mut queries)
        {
            *query = self.part(self.inputs.queries, row);
        }
        let mut most = V::splat(f32::MIN);
        for (key, weight) in weights.iter_mut().enumerate() {
            let scores = self.scores::<V, QUERIES>(&queries, key);
            most = self.sight::<V>(key).if_positive(most.max(scores), most);
            scores.store(weight);
        }
        let mut total = V::splat(0.0);
        for (key, weight) in weights.iter_mut().enumerate() {
            let exponentials = (V::load(weight) - most).exp();
            let exponentials = self.sight::<V>(key).if_positive(exponentials, V::splat(0.0));
            total = total + exponentials;
            exponentials.store(weight);
        }
        (V::splat(1.0) / total.max(V::splat(1.0))).to_array()
    }

    /// The weighted sums of a strip of one head's values, for `QUERIES` queries from `first` on.
    #[inline(always)]
    fn mix_values<V: Lanes, const QUERIES: usize>(
        &self,
        (weights, inverses): (&[Weights], &Weights),
        [head, first]: [usize; 2],
        strip: Range<usize>,
        out: &mut [f32],
    ) {
        let (width, lane) = (self.attention.width(), head * TILE_QUERIES + first);
        let column = (self.first_head + head) * self.head_width + strip.start;
        let starts = (0..strip.len()).step_by(LANES);
        let mut sums = [[V::splat(0.0); STRIP / LANES]; QUERIES];
        for (key, weights) in weights.iter().enumerate() {
            let start = self.attention.key_row(self.span, key) * width + column;
            let values = &self.inputs.values[start..][..strip.len()];
            if first == 0 {
                let keys = &self.inputs.keys[start..][..strip.len()];
                prefetch_beyond(keys, TILE_HEADS * self.head_width);
            }
            for (sums, &weight) in sums.iter_mut().zip(&weights[lane..][..QUERIES]) {
                for (sum, at) in sums.iter_mut().zip(starts.clone()) {
                    *sum = V::splat(weight).mul_add(V::load(&values[at..]), *sum);
                }
            }
        }
        for (query, sums) in sums.into_iter().enumerate() {
            let out = &mut out[(first + query) * width + column..][..strip.len()];
            for (sum, at) in sums.into_iter().zip(starts.clone()) {
                (sum * V::splat(inverses[lane + query])).store(&mut out[at..]);
            }
        }
    }

    #[inline(always)]
    fn attend<V: Lanes, const QUERIES: usize>(&self, weights: &mut [Weights], out: &mut [f32]) {
        let inverses = self.weigh_keys::<V, QUERIES>(weights);
        let weights = (&*weights, &inverses);
        for head in 0..self.heads {
            for start in (0..self.head_width).step_by(STRIP) {
                let strip = start..self.head_width.min(start + STRIP);
                if V::SUMS >= QUERIES * STRIP / LANES {
                    self.mix_values::<V, QUERIES>(weights, [head, 0], strip, out);
                    continue;
                }
                for query in 0..QUERIES {
                    self.mix_values::<V, 1>(weights, [head, query], strip.clone(), out);
                }
            }
        }
    }
}

impl Cpu {
    pub fn attention(&self, attention: &Attention, inputs: AttentionInputs, out: &mut [f32]) {
        assert_eq!(out.len(), inputs.queries.len());
        let width = attention.width();
        let rows_per_task = (out.len() / width / self.threads()).clamp(1, MOST_ROWS_PER_TASK);
        self.pool.for_chunks(out, rows_per_task * width, |task, mut out| {
            let (mut row, mut weights) = (task * rows_per_task, SPARE_WEIGHTS.take());
            while !out.is_empty() {
                let after =
                    attention.spans.partition_point(|span| span.first_query as usize <= row);
                let span = &attention.spans[after - 1];
                let first = row - span.first_query as usize;
                let queries =
                    (span.queries as usize - first).min(out.len() / width).min(TILE_QUERIES);
                assert!(queries > 0, "the spans leave out a query");
                weights.resize(attention.visible_keys(span, first + queries - 1), [0.0; _]);
                let attend = match queries {
                    1 => Self::attend::<1>,
                    2 => Self::attend::<2>,
                    3 => Self::attend::<3>,
                    _ => Self::attend::<TILE_QUERIES>,
                };
                for first_head in (0..attention.heads).step_by(TILE_HEADS) {
                    let tile = Tile {
                        attention,
                        inputs: &inputs,
                        span,
                        first_query: first,
                        first_head,
                        heads: TILE_HEADS.min(attention.heads - first_head),
                        head_width: attention.head_width,
                    };
                    attend(self, tile, &mut weights, out);
                }
                (row, out) = (row + queries, &mut out[queries * width..]);
            }
            SPARE_WEIGHTS.set(weights);
        });
    }

    fn attend<const QUERIES: usize>(&self, tile: Tile, weights: &mut [Weights], out: &mut [f32]) {
        with_lanes!(self.isa, V => match (tile.heads, tile.head_width) {
            (TILE_HEADS, USUAL_HEAD_WIDTH) => {
                let constant = Tile { heads: TILE_HEADS, head_width: USUAL_HEAD_WIDTH, ..tile };
                constant.attend::<V, QUERIES>(weights, out)
            }
            _ => tile.attend::<V, QUERIES>(weights, out),
        });
    }
}
