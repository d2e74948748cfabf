//! Lanes in two AVX2 registers. Every `unsafe` block rests on [`super::with_lanes`]'s rule.

use std::arch::x86_64::*;

use super::{LANES, Lanes, operators};
use crate::cpu::isa::{Isa, Level, x86};

const HALF: usize = LANES / 2;

#[derive(Clone, Copy)]
pub(in crate::cpu) struct Avx2(__m256, __m256);

#[inline(always)]
pub(in crate::cpu) fn run<R>(isa: Isa, body: impl FnOnce() -> R) -> R {
    assert_eq!(isa.level(), Level::Avx2);
    unsafe { x86::with_avx2(body) }
}

macro_rules! lanewise {
    ($operation:path, $($operand:expr),+) => {
        unsafe { Avx2($operation($($operand.0),+), $operation($($operand.1),+)) }
    };
}

operators!(Avx2, lanewise, _mm256_add_ps, _mm256_sub_ps, _mm256_mul_ps, _mm256_div_ps);

impl Lanes for Avx2 {
    const SUMS: usize = 4;

    #[inline(always)]
    fn splat(value: f32) -> Self {
        unsafe { Self(_mm256_set1_ps(value), _mm256_set1_ps(value)) }
    }

    #[inline(always)]
    fn load_or(values: &[f32], padding: f32) -> Self {
        match values.first_chunk::<LANES>() {
            Some(whole) => Self::from_array(whole),
            None => Self::from_array(&padded(values, padding)),
        }
    }

    #[inline(always)]
    fn store(self, out: &mut [f32]) {
        let values: [f32; LANES] = bytemuck::cast([self.0, self.1]);
        match out.first_chunk_mut::<LANES>() {
            Some(whole) => *whole = values,
            None => out.copy_from_slice(&values[..out.len()]),
        }
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        lanewise!(_mm256_fmadd_ps, self, factor, addend)
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        lanewise!(_mm256_max_ps, self, other)
    }

    #[inline(always)]
    fn at_least(self, other: Self) -> u16 {
        let Self(low, high) = lanewise!(_mm256_cmp_ps::<_CMP_GE_OQ>, self, other);
        unsafe { (_mm256_movemask_ps(low) | _mm256_movemask_ps(high) << HALF) as u16 }
    }

    #[inline(always)]
    fn interleave(self, other: Self) -> [Self; 2] {
        [interleave_halves(self.0, other.0), interleave_halves(self.1, other.1)]
    }

    #[inline(always)]
    fn if_positive(self, then: Self, otherwise: Self) -> Self {
        let zero = Self::splat(0.0);
        let positive = lanewise!(_mm256_cmp_ps::<_CMP_GT_OQ>, self, zero);
        lanewise!(_mm256_blendv_ps, otherwise, then, positive)
    }

    #[inline(always)]
    fn low_bits_as_exponent(self) -> Self {
        lanewise!(shift_to_exponent, self)
    }

    #[inline(always)]
    fn sum_each(vectors: &[Self; LANES]) -> Self {
        Self(sum_eight(&vectors[..HALF]), sum_eight(&vectors[HALF..]))
    }
}

impl Avx2 {
    #[inline(always)]
    fn from_array(values: &[f32; LANES]) -> Self {
        unsafe { Self(_mm256_loadu_ps(values.as_ptr()), _mm256_loadu_ps(values[HALF..].as_ptr())) }
    }
}

#[cold]
fn padded(values: &[f32], padding: f32) -> [f32; LANES] {
    std::array::from_fn(|lane| values.get(lane).copied().unwrap_or(padding))
}

#[inline(always)]
unsafe fn shift_to_exponent(half: __m256) -> __m256 {
    unsafe { _mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(half))) }
}

#[inline(always)]
fn interleave_halves(a: __m256, b: __m256) -> Avx2 {
    unsafe {
        let (low, high) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
        Avx2(_mm256_permute2f128_ps::<0x20>(low, high), _mm256_permute2f128_ps::<0x31>(low, high))
    }
}

#[inline(always)]
fn sum_eight(vectors: &[Avx2]) -> __m256 {
    unsafe {
        let mut sums = [_mm256_setzero_ps(); HALF];
        for (sum, vector) in sums.iter_mut().zip(vectors) {
            *sum = _mm256_add_ps(vector.0, vector.1);
        }
        let [a, b, c, d, e, f, g, h] = sums;
        let low = _mm256_hadd_ps(_mm256_hadd_ps(a, b), _mm256_hadd_ps(c, d));
        let high = _mm256_hadd_ps(_mm256_hadd_ps(e, f), _mm256_hadd_ps(g, h));
        let firsts = _mm256_permute2f128_ps::<0x20>(low, high);
        _mm256_add_ps(firsts, _mm256_permute2f128_ps::<0x31>(low, high))
    }
}
