//! The tile's instructions on AVX2. Every `unsafe` block rests on [`Dot`]'s contract.

use std::arch::x86_64::*;

use super::tile::{self, Dot, Tile};

#[target_feature(enable = "avx2,fma")]
pub(super) fn f32(tile: Tile) {
    // SAFETY: this function's features are the ones that the instructions below need.
    unsafe { tile::multiply::<Float<false>, 2>(tile) }
}

#[target_feature(enable = "avx2,fma")]
pub(super) fn bf16(tile: Tile) {
    // SAFETY: as above.
    unsafe { tile::multiply::<Float<true>, 2>(tile) }
}

#[target_feature(enable = "avx2,fma")]
pub(super) fn int8_pairs(tile: Tile) {
    // SAFETY: as above.
    unsafe { tile::multiply::<Int8Pairs, 2>(tile) }
}

/// f32 arithmetic, on weights stored as f32 or bf16.
struct Float<const BF16: bool>;

impl<const BF16: bool> Dot for Float<BF16> {
    const LANES: usize = 8;
    const WEIGHT_BYTES: usize = if BF16 { 16 } else { 32 };
    type Sums = __m256;
    type Weights = __m256;

    #[inline(always)]
    unsafe fn start(_: i32) -> __m256 {
        unsafe { _mm256_setzero_ps() }
    }

    #[inline(always)]
    unsafe fn load(weights: *const u8) -> __m256 {
        unsafe {
            if BF16 {
                let widened = _mm256_cvtepu16_epi32(_mm_loadu_si128(weights.cast()));
                _mm256_castsi256_ps(_mm256_slli_epi32::<16>(widened))
            } else {
                _mm256_loadu_ps(weights.cast())
            }
        }
    }

    #[inline(always)]
    unsafe fn accumulate(sums: __m256, input: *const u32, weights: __m256) -> __m256 {
        unsafe { _mm256_fmadd_ps(_mm256_set1_ps(*input.cast()), weights, sums) }
    }

    #[inline(always)]
    unsafe fn store(sums: __m256, out: *mut f32) {
        unsafe { _mm256_storeu_ps(out, sums) }
    }
}

struct Int8Pairs;

impl Dot for Int8Pairs {
    const LANES: usize = 8;
    const WEIGHT_BYTES: usize = 16;
    type Sums = __m256i;
    type Weights = __m256i;

    #[inline(always)]
    unsafe fn start(value: i32) -> __m256i {
        unsafe { _mm256_set1_epi32(value) }
    }

    #[inline(always)]
    unsafe fn load(weights: *const u8) -> __m256i {
        unsafe { _mm256_cvtepi8_epi16(_mm_loadu_si128(weights.cast())) }
    }

    #[inline(always)]
    unsafe fn accumulate(sums: __m256i, input: *const u32, weights: __m256i) -> __m256i {
        unsafe {
            _mm256_add_epi32(sums, _mm256_madd_epi16(_mm256_set1_epi32(*input.cast()), weights))
        }
    }

    #[inline(always)]
    unsafe fn store(sums: __m256i, out: *mut f32) {
        unsafe { _mm256_storeu_ps(out, _mm256_cvtepi32_ps(sums)) }
    }
}
