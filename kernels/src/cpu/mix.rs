//! What the biaffine and graph kernels share: a task for each sentence, and the product of a
//! sentence's own square matrix with its rows.

use std::ops::Range;

use super::lanes::{LANES, Lanes};
use super::prefetch::prefetch_beyond;
use super::{Cpu, Disjoint};
use crate::Sentence;

/// Columns summed at once: four AVX-512 registers or eight of AVX2, enough independent chains to
/// hide an addition's latency. That much of a sentence of up to a hundred words stays in L1.
const COLUMNS: usize = 64;

/// How an output is divided among sentences.
pub(super) enum Share<'a> {
    /// This many values for each word.
    Rows(&'a mut [f32], usize),
    Pairs(&'a mut [f32]),
}

impl Cpu {
    /// Runs `task` on each sentence and its part of each output. Mark it `#[inline(always)]`.
    pub(super) fn for_sentences<const N: usize>(
        &self,
        sentences: &[Sentence],
        outputs: [Share; N],
        task: impl Fn(&Sentence, [&mut [f32]; N]) + Sync,
    ) {
        let follows = |[a, b]: [&Sentence; 2]| {
            a.rows().end == b.rows().start && a.pairs().end == b.pairs().start
        };
        assert!(sentences.windows(2).all(|two| follows([&two[0], &two[1]])), "sentences overlap");
        // Values for each word and pair.
        let outputs = outputs.map(|share| match share {
            Share::Rows(values, width) => (Disjoint::new(values), [width, 0]),
            Share::Pairs(values) => (Disjoint::new(values), [0, 1]),
        });
        self.pool.for_each(sentences.len(), |index| {
            let sentence = &sentences[index];
            let (rows, pairs) = (sentence.rows(), sentence.pairs());
            let parts = outputs.each_ref().map(|(values, [per_row, per_pair])| {
                let start = rows.start * per_row + pairs.start * per_pair;
                let end = rows.end * per_row + pairs.end * per_pair;
                // SAFETY: each sentence is one task, and they do not overlap, as asserted above.
                unsafe { values.part(start..end) }
            });
            self.isa.vectorised(
                #[inline(always)]
                || task(sentence, parts),
            );
        });
    }
}

/// A square matrix without its zeros, so that a product's time follows the weights that are left.
pub(super) struct SparseRows {
    /// Each weight, after the column that it was in.
    terms: Vec<(u32, f32)>,
    rows: Vec<Range<usize>>,
}

impl SparseRows {
    pub fn new(matrix: &[f32], size: usize, transposed: bool) -> Self {
        let [row_step, column_step] = if transposed { [1, size] } else { [size, 1] };
        let mut terms = vec![(0, 0.0); size * size];
        let mut kept = 0;
        let compact = |row| {
            let start = kept;
            for column in 0..size {
                let weight = matrix[row * row_step + column * column_step];
                // No branch: where pruning leaves zeros is unpredictable.
                terms[kept] = (column as u32, weight);
                kept += usize::from(weight != 0.0);
            }
            start..kept
        };
        let rows = (0..size).map(compact).collect();
        Self { terms, rows }
    }

    /// Writes or adds `Σ_j weight(i, j) · x_j`, in order of j, to each `out_i`. Each piece of each
    /// row of `x` is first given to `transform`, once, with the column that it starts at.
    #[inline(always)]
    pub fn product<V: Lanes>(
        &self,
        x: &[f32],
        (out, accumulate): (&mut [f32], bool),
        transform: impl Fn(usize, V) -> V,
    ) {
        let width = x.len() / self.rows.len();
        let mut tile = vec![[V::splat(0.0); COLUMNS / LANES]; self.rows.len()];
        for first in (0..width).step_by(COLUMNS) {
            let starts = (first..width).step_by(LANES);
            for (line, x) in tile.iter_mut().zip(x.chunks_exact(width)) {
                for (lanes, at) in line.iter_mut().zip(starts.clone()) {
                    *lanes = transform(at, V::load(&x[at..]));
                }
            }
            let rows = x.chunks_exact(width).zip(out.chunks_exact_mut(width));
            for (row, (x, out)) in self.rows.iter().zip(rows) {
                for values in [x, out] {
                    prefetch_beyond(&values[first..width.min(first + COLUMNS)], COLUMNS);
                }
                let mut sums = [V::splat(0.0); COLUMNS / LANES];
                for &(source, weight) in &self.terms[row.clone()] {
                    for (sum, &lanes) in sums.iter_mut().zip(&tile[source as usize]) {
                        *sum = V::splat(weight).mul_add(lanes, *sum);
                    }
                }
                for (&sum, at) in sums.iter().zip(starts.clone()) {
                    let total = if accumulate { V::load(&out[at..]) + sum } else { sum };
                    total.store(&mut out[at..]);
                }
            }
        }
    }
}
