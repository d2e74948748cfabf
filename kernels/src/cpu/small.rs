//! Products and transposes of one sentence's matrices, which are too small to be worth packing.
//!
//! Operands are read where they lie. Each sum runs in order, whichever tile holds it. The hardware
//! cannot foresee a walk down columns, so a product fetches the next ones bit by bit as it works.

use std::ops::Range;

use super::lanes::{LANES, Lanes};
use super::prefetch::{prefetch, prefetch_beyond};

const TILE_ROWS: usize = 4;

/// Rows that start `stride` values apart.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub values: &'a [f32],
    pub shape: [usize; 2],
    pub stride: usize,
}

impl<'a> View<'a> {
    #[inline(always)]
    pub fn new(values: &'a [f32], columns: usize) -> Self {
        Self { values, shape: [values.len() / columns, columns], stride: columns }
    }

    /// `count` columns from `first` on.
    #[inline(always)]
    pub fn columns(self, first: usize, count: usize) -> Self {
        Self { values: &self.values[first..], shape: [self.shape[0], count], ..self }
    }

    #[inline(always)]
    fn row(self, row: usize) -> &'a [f32] {
        &self.values[row * self.stride..][..self.shape[1]]
    }

    /// Writes the transpose, with its rows `stride` values apart.
    #[inline(always)]
    pub fn transpose<V: Lanes>(self, out: &mut [f32], stride: usize) {
        let [rows, columns] = self.shape;
        for first_row in (0..rows).step_by(LANES) {
            let height = LANES.min(rows - first_row);
            for first in (0..columns).step_by(LANES) {
                let mut square = [V::splat(0.0); LANES];
                for (offset, lanes) in square.iter_mut().enumerate() {
                    *lanes = V::load(&self.row((first_row + offset).min(rows - 1))[first..]);
                }
                for (column, lanes) in (first..columns).zip(&V::transpose(square)) {
                    lanes.store(&mut out[column * stride + first_row..][..height]);
                }
            }
        }
    }

    /// Writes `self·bᵀ`, with no gaps between its rows.
    #[inline(always)]
    pub fn times_transpose<V: Lanes>(self, b: View, out: &mut [f32]) {
        let ([rows, depth], columns) = (self.shape, b.shape[0]);
        for first_row in (0..rows).step_by(TILE_ROWS) {
            for first in (0..columns).step_by(TILE_ROWS) {
                let operands = [self.tile_rows(first_row), b.tile_rows(first)];
                let mut sums = [V::splat(0.0); LANES];
                for at in (0..depth / LANES).map(|vector| vector * LANES) {
                    add_pairs(&mut sums, operands, at..at + LANES);
                }
                add_pairs(&mut sums, operands, depth / LANES * LANES..depth);
                let (dots, width) = (V::sum_each(&sums).to_array(), TILE_ROWS.min(columns - first));
                for (row, dots) in (first_row..rows).zip(dots.chunks(TILE_ROWS)) {
                    V::load(dots).store(&mut out[row * columns + first..][..width]);
                }
            }
        }
    }

    /// A short last tile repeats its last row.
    #[inline(always)]
    fn tile_rows(self, first: usize) -> [&'a [f32]; TILE_ROWS] {
        let mut rows = [&[][..]; TILE_ROWS];
        for (index, row) in (first..).zip(&mut rows) {
            *row = self.row(index.min(self.shape[0] - 1));
        }
        rows
    }

    /// Writes `self·b`, or `selfᵀ·b`, with its rows `stride` values apart.
    #[inline(always)]
    pub fn times<V: Lanes, const TRANSPOSED: bool>(self, b: View, out: &mut [f32], stride: usize) {
        let mut done = 0;
        while done < b.shape[1] {
            let (left, out) = (b.shape[1] - done, &mut out[done..]);
            let fits = |vectors| V::SUMS >= vectors * TILE_ROWS && left >= vectors * LANES;
            done += if fits(4) {
                self.strip::<V, TRANSPOSED, 4>(b.columns(done, 4 * LANES), out, stride)
            } else if fits(2) {
                self.strip::<V, TRANSPOSED, 2>(b.columns(done, 2 * LANES), out, stride)
            } else if left >= LANES {
                self.strip::<V, TRANSPOSED, 1>(b.columns(done, LANES), out, stride)
            } else {
                self.strip::<V, TRANSPOSED, 1>(b.columns(done, left), out, stride)
            };
        }
    }

    /// The product with a `b` that is `VECTORS` wide. Returns its number of columns.
    #[inline(always)]
    fn strip<V: Lanes, const TRANSPOSED: bool, const VECTORS: usize>(
        self,
        b: View,
        out: &mut [f32],
        stride: usize,
    ) -> usize {
        let (row_step, depth_step) = if TRANSPOSED { (1, self.stride) } else { (self.stride, 1) };
        let rows = self.shape[usize::from(TRANSPOSED)];
        // The end of the next vector: if rows are not aligned, its start is in cache already.
        let ahead = b.shape[1] + LANES - 1;
        for first in (0..rows).step_by(TILE_ROWS) {
            let mut sums = [[V::splat(0.0); VECTORS]; TILE_ROWS];
            for k in 0..b.shape[0] {
                let line = b.row(k);
                prefetch(
                    line.as_ptr().wrapping_add(ahead + first / TILE_ROWS % VECTORS * LANES).cast(),
                );
                for (offset, sums) in sums.iter_mut().enumerate() {
                    // A short last tile repeats its last row.
                    let row = (first + offset).min(rows - 1);
                    let factor = V::splat(self.values[row * row_step + k * depth_step]);
                    for (vector, sum) in sums.iter_mut().enumerate() {
                        *sum = factor.mul_add(V::load(&line[vector * LANES..]), *sum);
                    }
                }
            }
            for (offset, sums) in sums.iter().enumerate() {
                let out = &mut out[(first + offset).min(rows - 1) * stride..][..b.shape[1]];
                prefetch_beyond(out, ahead);
                for (vector, sum) in sums.iter().enumerate() {
                    sum.store(&mut out[vector * LANES..]);
                }
            }
        }
        b.shape[1]
    }
}

/// Adds some columns' part of the dot product of each left row with each right row.
#[inline(always)]
fn add_pairs<V: Lanes>(
    sums: &mut [V; LANES],
    [left, right]: [[&[f32]; TILE_ROWS]; 2],
    columns: Range<usize>,
) {
    for (sums, left) in sums.chunks_mut(TILE_ROWS).zip(left) {
        for (sum, right) in sums.iter_mut().zip(right) {
            *sum = V::load(&left[columns.clone()]).mul_add(V::load(&right[columns.clone()]), *sum);
        }
    }
}
