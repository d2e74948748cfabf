//! The tile's instructions on AVX-512. Every `unsafe` block rests on [`Dot`]'s contract.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::tile::{self, Dot, Tile};

#[target_feature(enable = "avx512f")]
pub(super) fn f32(tile: Tile) {
    // SAFETY: this function's features are the ones that the instructions below need.
    unsafe { tile::multiply::<Float<false>, 4>(tile) }
}

#[target_feature(enable = "avx512f")]
pub(super) fn bf16(tile: Tile) {
    // SAFETY: as above.
    unsafe { tile::multiply::<Float<true>, 4>(tile) }
}

#[target_feature(enable = "avx512f,avx512bf16")]
pub(super) fn bf16_pairs(tile: Tile) {
    // SAFETY: as above.
    unsafe { tile::multiply::<Bf16Pairs, 4>(tile) }
}

#[target_feature(enable = "avx512f,avx512vnni")]
pub(super) fn int8_quads(tile: Tile) {
    // SAFETY: as above.
    unsafe { tile::multiply::<Int8Quads, 4>(tile) }
}

/// f32 arithmetic, on weights stored as f32 or bf16.
struct Float<const BF16: bool>;

impl<const BF16: bool> Dot for Float<BF16> {
    const LANES: usize = 16;
    const WEIGHT_BYTES: usize = if BF16 { 32 } else { 64 };
    type Sums = __m512;
    type Weights = __m512;

    #[inline(always)]
    unsafe fn start(_: i32) -> __m512 {
        unsafe { _mm512_setzero_ps() }
    }

    #[inline(always)]
    unsafe fn load(weights: *const u8) -> __m512 {
        unsafe {
            if BF16 {
                let widened = _mm512_cvtepu16_epi32(_mm256_loadu_si256(weights.cast()));
                _mm512_castsi512_ps(_mm512_slli_epi32::<16>(widened))
            } else {
                _mm512_loadu_ps(weights.cast())
            }
        }
    }

    #[inline(always)]
    unsafe fn accumulate(sums: __m512, input: *const u32, weights: __m512) -> __m512 {
        unsafe { _mm512_fmadd_ps(_mm512_set1_ps(*input.cast()), weights, sums) }
    }

    #[inline(always)]
    unsafe fn store(sums: __m512, out: *mut f32) {
        unsafe { _mm512_storeu_ps(out, sums) }
    }
}

struct Bf16Pairs;

impl Dot for Bf16Pairs {
    const LANES: usize = 16;
    const WEIGHT_BYTES: usize = 64;
    type Sums = __m512;
    type Weights = __m512bh;

    #[inline(always)]
    unsafe fn start(_: i32) -> __m512 {
        unsafe { _mm512_setzero_ps() }
    }

    #[inline(always)]
    unsafe fn load(weights: *const u8) -> __m512bh {
        unsafe { weights.cast::<__m512bh>().read_unaligned() }
    }

    #[inline(always)]
    unsafe fn accumulate(sums: __m512, input: *const u32, weights: __m512bh) -> __m512 {
        unsafe {
            let pair = transmute::<__m512i, __m512bh>(_mm512_set1_epi32(*input.cast()));
            _mm512_dpbf16_ps(sums, pair, weights)
        }
    }

    #[inline(always)]
    unsafe fn store(sums: __m512, out: *mut f32) {
        unsafe { _mm512_storeu_ps(out, sums) }
    }
}

struct Int8Quads;

impl Dot for Int8Quads {
    const LANES: usize = 16;
    const WEIGHT_BYTES: usize = 64;
    type Sums = __m512i;
    type Weights = __m512i;

    #[inline(always)]
    unsafe fn start(value: i32) -> __m512i {
        unsafe { _mm512_set1_epi32(value) }
    }

    #[inline(always)]
    unsafe fn load(weights: *const u8) -> __m512i {
        unsafe { _mm512_loadu_si512(weights.cast()) }
    }

    #[inline(always)]
    unsafe fn accumulate(sums: __m512i, input: *const u32, weights: __m512i) -> __m512i {
        unsafe { _mm512_dpbusd_epi32(sums, weights, _mm512_set1_epi32(*input.cast())) }
    }

    #[inline(always)]
    unsafe fn store(sums: __m512i, out: *mut f32) {
        unsafe { _mm512_storeu_ps(out, _mm512_cvtepi32_ps(sums)) }
    }
}
