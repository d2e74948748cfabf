//! The matrix product `x·Wᵀ`, with `W` packed in advance and a fused output stage.
//!
//! The inputs are encoded once ([`rows`]). A task then takes a band of rows that fits the L2 cache
//! and sweeps it across some of the weights, one *block* of 64 outputs at a time. Tiles
//! ([`tile`]) fill the block, and while it is still in the L1 cache it goes to a consumer: the
//! epilogue here, or the top-k search, which never writes logits out.
//!
//! Floating-point encodings sum in f32, and integer ones exactly in i32. No sum is split between
//! threads.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod layout;
mod pack;
mod portable;
mod prefetch;
mod rotation;
mod rows;
mod tile;

use std::cell::Cell;
use std::ops::Range;

use super::isa::{Isa, Level};
use super::lanes::{LANES, Lanes, with_lanes};
use super::{Cpu, Disjoint};
use crate::{Epilogue, Matrix};
use layout::Encoding;
pub use pack::{PACKING_VERSION, Packed, SharedBytes};
use prefetch::prefetch_beyond;
use rows::{EncodedRows, MAX_DEPTH};
use tile::{TILE_ROWS, Tile};

pub(super) const BLOCK_WIDTH: usize = 64;
/// The tallest band; its block takes 24 KB of the L1 cache.
pub(super) const MAX_BAND_ROWS: usize = 96;
/// Encoded inputs in a band: half of the smallest common L2 cache, leaving room for two panels.
const BAND_BYTES: usize = 256 * 1024;
/// Products with fewer multiplications finish before a second thread could join in.
const SHARED_WORK: usize = 64 * 1024;

/// One row of a block.
pub(super) type BlockRow<V> = [V; BLOCK_WIDTH / LANES];

/// Aligned, since a vector that straddles two cache lines costs two accesses.
#[repr(align(64))]
struct Block([f32; MAX_BAND_ROWS * BLOCK_WIDTH]);

thread_local! {
    static SPARE_BLOCK: Cell<Option<Box<Block>>> = const { Cell::new(None) };
}

#[inline(always)]
pub(super) fn load_block_row<V: Lanes>(values: &[f32], padding: f32) -> BlockRow<V> {
    let mut row = [V::splat(padding); _];
    for (index, lanes) in row.iter_mut().enumerate() {
        *lanes = V::load_or(&values[values.len().min(index * LANES)..], padding);
    }
    row
}

#[inline(always)]
pub(super) fn store_block_row<V: Lanes>(row: BlockRow<V>, out: &mut [f32]) {
    for (index, lanes) in row.into_iter().enumerate() {
        let start = out.len().min(index * LANES);
        lanes.store(&mut out[start..]);
    }
}

/// `row += values`
#[inline(always)]
pub(super) fn add_to_block_row<V: Lanes>(row: &mut BlockRow<V>, values: &[f32]) {
    let values = match values.first_chunk::<BLOCK_WIDTH>() {
        Some(whole) => load_block_row::<V>(whole, 0.0),
        None => load_block_row::<V>(values, 0.0),
    };
    for (lanes, &value) in row.iter_mut().zip(&values) {
        *lanes = *lanes + value;
    }
}

/// Encoded inputs and the weights that they will meet.
pub(super) struct Product<'a> {
    isa: Isa,
    inputs: EncodedRows,
    weights: &'a Packed,
    band_rows: usize,
}

impl Product<'_> {
    pub fn bands(&self) -> usize {
        self.inputs.rows.div_ceil(self.band_rows)
    }

    pub fn band(&self, index: usize) -> Range<usize> {
        index * self.band_rows..self.inputs.rows.min((index + 1) * self.band_rows)
    }

    pub fn blocks(&self) -> usize {
        self.weights.outputs().div_ceil(BLOCK_WIDTH)
    }

    /// Computes one band times the `part`th of `parts` runs of blocks. Each row of each block
    /// goes to `consume(row, outputs, values)`, in order of output. A short block has padding.
    #[inline(always)]
    pub fn sweep<V: Lanes>(
        &self,
        band: Range<usize>,
        (part, parts): (usize, usize),
        mut consume: impl FnMut(usize, Range<usize>, BlockRow<V>),
    ) {
        let scales = self.weights.scales();
        let mut block = SPARE_BLOCK.take().unwrap_or_else(|| Box::new(Block([0.0; _])));
        for index in self.blocks() * part / parts..self.blocks() * (part + 1) / parts {
            let outputs =
                index * BLOCK_WIDTH..self.weights.outputs().min((index + 1) * BLOCK_WIDTH);
            self.fill_block(band.clone(), outputs.clone(), &mut block.0);
            let scales = load_block_row::<V>(scales.get(outputs.clone()).unwrap_or(&[]), 1.0);
            for (row, sums) in band.clone().zip(block.0.as_chunks::<BLOCK_WIDTH>().0) {
                let row_scale = V::splat(self.inputs.scale(row));
                let mut values = load_block_row::<V>(sums, 0.0);
                for (value, &scale) in values.iter_mut().zip(&scales) {
                    *value = *value * (row_scale * scale);
                }
                consume(row, outputs.clone(), values);
            }
        }
        SPARE_BLOCK.set(Some(block));
    }

    fn fill_block(&self, band: Range<usize>, outputs: Range<usize>, block: &mut [f32]) {
        let layout = self.weights.layout();
        let multiply = tile_routine(self.isa, layout.encoding);
        let (steps, step_bytes) = (self.inputs.steps, layout.step_bytes());
        let tiles = band.len().div_ceil(TILE_ROWS);
        let upcoming_stride = step_bytes.div_ceil(tiles);

        for first in outputs.clone().step_by(layout.panel_width) {
            let panel = self.weights.panel(first / layout.panel_width);
            let panel = &panel[self.inputs.first_step * step_bytes..];
            let next_panel = panel.as_ptr().wrapping_add(self.weights.panel_bytes());
            for index in 0..tiles {
                // Even heights: seven rows are better done as 3 + 4 than as 6 + 1.
                let rows = band.len() * index / tiles..band.len() * (index + 1) / tiles;
                let tile = Tile {
                    inputs: self.inputs.words(band.start + rows.start..band.start + rows.end),
                    stride: self.inputs.stride(),
                    steps,
                    panel,
                    step_bytes,
                    outputs: outputs.end - first,
                    upcoming: next_panel.wrapping_add(index * steps * upcoming_stride),
                    upcoming_stride,
                    out: &mut block[rows.start * BLOCK_WIDTH + first - outputs.start..],
                };
                // SAFETY: the routine was chosen by an `Isa`, which proves that it can run.
                unsafe { multiply(tile) };
            }
        }
    }
}

fn tile_routine(isa: Isa, encoding: Encoding) -> unsafe fn(Tile) {
    match (isa.level(), encoding) {
        (Level::Portable, Encoding::F32) => portable::f32,
        (Level::Portable, Encoding::Bf16) => portable::bf16,
        (Level::Portable, Encoding::Int8Pairs) => portable::int8_pairs,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx2, Encoding::F32) => avx2::f32,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx2, Encoding::Bf16) => avx2::bf16,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx2, Encoding::Int8Pairs) => avx2::int8_pairs,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx512 { .. }, Encoding::F32) => avx512::f32,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx512 { .. }, Encoding::Bf16) => avx512::bf16,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx512 { bf16: true }, Encoding::Bf16Pairs) => avx512::bf16_pairs,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx512 { .. }, Encoding::Int8Quads) => avx512::int8_quads,
        _ => panic!("weights packed as {encoding:?} cannot be used on {isa}"),
    }
}

impl Cpu {
    /// Prepares the part of `x·Wᵀ` that sums over `depth`.
    pub(super) fn product<'a>(
        &self,
        x: Matrix,
        weights: &'a Packed,
        depth: Range<usize>,
    ) -> Product<'a> {
        assert_eq!(x.columns(), weights.depth(), "inputs and weights differ in depth");
        let inputs = self.encode_rows(x, depth, weights.layout());
        let most_tiles = (BAND_BYTES / (4 * inputs.stride())).min(MAX_BAND_ROWS) / TILE_ROWS;
        let tiles = x.rows().div_ceil(TILE_ROWS).max(1);
        let band_rows = tiles.div_ceil(tiles.div_ceil(most_tiles)) * TILE_ROWS;
        Product { isa: self.isa, inputs, weights, band_rows }
    }

    /// `out = epilogue(x·Wᵀ)`
    pub fn matmul(&self, x: Matrix, weights: &Packed, epilogue: Epilogue, out: &mut [f32]) {
        assert_eq!(out.len(), x.rows() * weights.outputs(), "the output has the wrong size");
        // A very long sum goes in slabs, which keeps it within an i32 and its band within cache.
        let slabs = x.columns().div_ceil(MAX_DEPTH).max(1);
        for slab in 0..slabs {
            let depth = slab * MAX_DEPTH..x.columns().min((slab + 1) * MAX_DEPTH);
            let accumulate = epilogue.accumulate || slab > 0;
            let epilogue = match slab + 1 == slabs {
                true => Epilogue { accumulate, ..epilogue },
                false => Epilogue { accumulate, scale: epilogue.scale, ..Epilogue::default() },
            };
            self.write_product(&self.product(x, weights, depth), epilogue, out);
        }
    }

    fn write_product(&self, product: &Product, epilogue: Epilogue, out: &mut [f32]) {
        let width = product.weights.outputs();
        let worth_sharing = out.len() * product.weights.depth() >= SHARED_WORK;
        // Threads split the weights, so that each weight is read from memory by one core only.
        let parts = if worth_sharing { self.threads().min(product.blocks()) } else { 1 };
        let out = Disjoint::new(out);
        self.pool.for_each(product.bands() * parts, |task| {
            with_lanes!(self.isa, V => product.sweep::<V>(
                product.band(task / parts),
                (task % parts, parts),
                #[inline(always)]
                |row, outputs, sums| {
                    let place = row * width + outputs.start..row * width + outputs.end;
                    // SAFETY: each task has its own rows and outputs.
                    let out = unsafe { out.part(place.clone()) };
                    finish(&epilogue, sums, outputs, place, out);
                },
            ));
        });
    }
}

#[inline(always)]
fn finish<V: Lanes>(
    epilogue: &Epilogue,
    mut row: BlockRow<V>,
    outputs: Range<usize>,
    place: Range<usize>,
    out: &mut [f32],
) {
    // The next block's places arrive while its tiles are computed.
    prefetch_beyond(out, BLOCK_WIDTH);
    for lanes in &mut row {
        *lanes = *lanes * V::splat(epilogue.scale);
    }
    if epilogue.accumulate {
        add_to_block_row(&mut row, out);
    }
    if let Some(bias) = epilogue.bias {
        add_to_block_row(&mut row, &bias[outputs]);
    }
    if let Some(activation) = epilogue.activation {
        for lanes in &mut row {
            *lanes = lanes.activate(activation);
        }
    }
    if let Some(residual) = epilogue.residual {
        prefetch_beyond(&residual[place.clone()], BLOCK_WIDTH);
        add_to_block_row(&mut row, &residual[place]);
    }
    store_block_row(row, out);
}
