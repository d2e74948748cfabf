//! The tile in plain Rust, for any processor. Every `unsafe` block rests on [`Dot`]'s contract.

use std::array::from_fn;

use super::tile::{self, Dot, Tile};
use crate::cpu::math;

pub(super) fn f32(tile: Tile) {
    // SAFETY: no special instructions are needed.
    unsafe { tile::multiply::<Float<false>, 4>(tile) }
}

pub(super) fn bf16(tile: Tile) {
    // SAFETY: as above.
    unsafe { tile::multiply::<Float<true>, 4>(tile) }
}

pub(super) fn int8_pairs(tile: Tile) {
    // SAFETY: as above.
    unsafe { tile::multiply::<Int8Pairs, 4>(tile) }
}

/// f32 arithmetic, on weights stored as f32 or bf16.
struct Float<const BF16: bool>;

impl<const BF16: bool> Dot for Float<BF16> {
    const LANES: usize = 4;
    const WEIGHT_BYTES: usize = if BF16 { 8 } else { 16 };
    type Sums = [f32; 4];
    type Weights = [f32; 4];

    #[inline(always)]
    unsafe fn start(_: i32) -> [f32; 4] {
        [0.0; 4]
    }

    #[inline(always)]
    unsafe fn load(weights: *const u8) -> [f32; 4] {
        if BF16 {
            unsafe { weights.cast::<[u16; 4]>().read_unaligned() }.map(math::from_bf16)
        } else {
            unsafe { weights.cast::<[f32; 4]>().read_unaligned() }
        }
    }

    #[inline(always)]
    unsafe fn accumulate(sums: [f32; 4], input: *const u32, weights: [f32; 4]) -> [f32; 4] {
        let x = f32::from_bits(unsafe { *input });
        from_fn(|lane| sums[lane] + x * weights[lane])
    }

    #[inline(always)]
    unsafe fn store(sums: [f32; 4], out: *mut f32) {
        unsafe { out.cast::<[f32; 4]>().write(sums) }
    }
}

struct Int8Pairs;

impl Dot for Int8Pairs {
    const LANES: usize = 4;
    const WEIGHT_BYTES: usize = 8;
    type Sums = [i32; 4];
    type Weights = [i16; 8];

    #[inline(always)]
    unsafe fn start(value: i32) -> [i32; 4] {
        [value; 4]
    }

    #[inline(always)]
    unsafe fn load(weights: *const u8) -> [i16; 8] {
        unsafe { weights.cast::<[i8; 8]>().read() }.map(i16::from)
    }

    #[inline(always)]
    unsafe fn accumulate(sums: [i32; 4], input: *const u32, weights: [i16; 8]) -> [i32; 4] {
        let [a, b] = unsafe { input.cast::<[i16; 2]>().read() }.map(i32::from);
        let pair =
            |lane: usize| a * i32::from(weights[2 * lane]) + b * i32::from(weights[2 * lane + 1]);
        from_fn(|lane| sums[lane].wrapping_add(pair(lane)))
    }

    #[inline(always)]
    unsafe fn store(sums: [i32; 4], out: *mut f32) {
        unsafe { out.cast::<[f32; 4]>().write(sums.map(|sum| sum as f32)) }
    }
}
