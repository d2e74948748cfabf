//! The innermost loop: up to six input rows times one panel, summed in registers.
//!
//! Each step loads the panel's vectors once and uses them for every row. Six rows of two AVX2
//! vectors fill 12 of its 16 registers, and six of four AVX-512 vectors fill 24 of 32; the rest
//! hold the weights and the broadcast input. Sums run in step order whatever the tile's height.

use super::BLOCK_WIDTH;
use crate::cpu::prefetch::{CACHE_LINE, prefetch};

pub(super) const TILE_ROWS: usize = 6;

/// The few instructions that one encoding needs on one instruction set.
///
/// # Safety
/// Every method needs that instruction set, and its pointer valid for one vector.
pub(super) trait Dot {
    const LANES: usize;
    /// Bytes of packed weights behind one vector.
    const WEIGHT_BYTES: usize;
    type Sums: Copy;
    type Weights: Copy;

    unsafe fn start(value: i32) -> Self::Sums;
    unsafe fn load(weights: *const u8) -> Self::Weights;
    /// Broadcasts the word at `input`, multiplies it by the weights and adds to the sums.
    unsafe fn accumulate(sums: Self::Sums, input: *const u32, weights: Self::Weights)
    -> Self::Sums;
    unsafe fn store(sums: Self::Sums, out: *mut f32);
}

pub(super) struct Tile<'a> {
    /// Rows of `stride` words: one for each step, then the sum's starting value.
    pub inputs: &'a [u32],
    pub stride: usize,
    pub steps: usize,
    pub panel: &'a [u8],
    pub step_bytes: usize,
    /// How many of the panel's outputs are real.
    pub outputs: usize,
    /// Where this tile's share of the next panel starts, and the bytes of it to fetch each step.
    /// Spreading the fetch over all of a panel's tiles overlaps memory with arithmetic.
    pub upcoming: *const u8,
    pub upcoming_stride: usize,
    /// Rows of [`BLOCK_WIDTH`] values.
    pub out: &'a mut [f32],
}

/// # Safety
/// The processor must have `D`'s instruction set.
#[inline(always)]
pub(super) unsafe fn multiply<D: Dot, const VECTORS: usize>(tile: Tile) {
    assert_eq!(tile.step_bytes, VECTORS * D::WEIGHT_BYTES, "packed for another instruction set");
    // SAFETY: passed on from the caller.
    unsafe {
        match tile.inputs.len() / tile.stride {
            1 => multiply_rows::<D, 1, VECTORS>(tile),
            2 => multiply_rows::<D, 2, VECTORS>(tile),
            3 => multiply_rows::<D, 3, VECTORS>(tile),
            4 => multiply_rows::<D, 4, VECTORS>(tile),
            5 => multiply_rows::<D, 5, VECTORS>(tile),
            // A LoRA matrix is narrower than a wide panel; skip the padding.
            _ if tile.outputs <= D::LANES => multiply_rows::<D, TILE_ROWS, 1>(tile),
            _ => multiply_rows::<D, TILE_ROWS, VECTORS>(tile),
        }
    }
}

#[inline(always)]
unsafe fn multiply_rows<D: Dot, const ROWS: usize, const VECTORS: usize>(tile: Tile) {
    let Tile {
        inputs, stride, steps, panel, step_bytes, mut upcoming, upcoming_stride, out, ..
    } = tile;
    assert!(inputs.len() == ROWS * stride && steps < stride);
    assert!(panel.len() >= steps * step_bytes && step_bytes >= VECTORS * D::WEIGHT_BYTES);
    assert!(out.len() >= (ROWS - 1) * BLOCK_WIDTH + VECTORS * D::LANES);

    // SAFETY: the assertions bound every offset, and the caller vouches for the instructions.
    unsafe {
        let mut sums = [[D::start(0); VECTORS]; ROWS];
        for (row, sums) in sums.iter_mut().enumerate() {
            *sums = [D::start(inputs[row * stride + steps] as i32); VECTORS];
        }
        let mut packed = panel.as_ptr();
        for step in 0..steps {
            let mut weights = [D::load(packed); VECTORS];
            for (vector, weights) in weights.iter_mut().enumerate() {
                *weights = D::load(packed.add(vector * D::WEIGHT_BYTES));
            }
            for (row, sums) in sums.iter_mut().enumerate() {
                let input = inputs.as_ptr().add(row * stride + step);
                for (sums, &weights) in sums.iter_mut().zip(&weights) {
                    *sums = D::accumulate(*sums, input, weights);
                }
            }
            prefetch(upcoming);
            // With two or three tiles to a wide panel, a step's share is more than one line.
            if VECTORS * D::WEIGHT_BYTES > CACHE_LINE {
                prefetch(upcoming.wrapping_add(upcoming_stride / 2));
            }
            upcoming = upcoming.wrapping_add(upcoming_stride);
            packed = packed.add(step_bytes);
        }
        for (row, sums) in sums.iter().enumerate() {
            for (vector, &sums) in sums.iter().enumerate() {
                D::store(sums, out.as_mut_ptr().add(row * BLOCK_WIDTH + vector * D::LANES));
            }
        }
    }
}
