//! Lanes in one AVX-512 register. Every `unsafe` block rests on [`super::with_lanes`]'s rule.

use std::arch::x86_64::*;

use super::{LANES, Lanes, operators};
use crate::cpu::isa::{Isa, Level, x86};

#[derive(Clone, Copy)]
pub(in crate::cpu) struct Avx512(__m512);

#[inline(always)]
pub(in crate::cpu) fn run<R>(isa: Isa, body: impl FnOnce() -> R) -> R {
    assert!(matches!(isa.level(), Level::Avx512 { .. }));
    unsafe { x86::with_avx512(body) }
}

macro_rules! lanewise {
    ($operation:path, $($operand:expr),+) => {
        Avx512(unsafe { $operation($($operand.0),+) })
    };
}

operators!(Avx512, lanewise, _mm512_add_ps, _mm512_sub_ps, _mm512_mul_ps, _mm512_div_ps);

impl Lanes for Avx512 {
    const SUMS: usize = 16;

    #[inline(always)]
    fn splat(value: f32) -> Self {
        Self(unsafe { _mm512_set1_ps(value) })
    }

    #[inline(always)]
    fn load_or(values: &[f32], padding: f32) -> Self {
        // SAFETY: masked lanes are not read.
        Self(match values.len() {
            LANES.. => unsafe { _mm512_loadu_ps(values.as_ptr()) },
            length => unsafe {
                _mm512_mask_loadu_ps(Self::splat(padding).0, (1 << length) - 1, values.as_ptr())
            },
        })
    }

    #[inline(always)]
    fn store(self, out: &mut [f32]) {
        // SAFETY: masked lanes are not written.
        match out.len() {
            LANES.. => unsafe { _mm512_storeu_ps(out.as_mut_ptr(), self.0) },
            length => unsafe { _mm512_mask_storeu_ps(out.as_mut_ptr(), (1 << length) - 1, self.0) },
        }
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        lanewise!(_mm512_fmadd_ps, self, factor, addend)
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        lanewise!(_mm512_max_ps, self, other)
    }

    #[inline(always)]
    fn at_least(self, other: Self) -> u16 {
        unsafe { _mm512_cmp_ps_mask::<_CMP_GE_OQ>(self.0, other.0) }
    }

    #[inline(always)]
    fn interleave(self, other: Self) -> [Self; 2] {
        unsafe {
            let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
            [
                Self(_mm512_permutex2var_ps(self.0, low, other.0)),
                Self(_mm512_permutex2var_ps(self.0, high, other.0)),
            ]
        }
    }

    #[inline(always)]
    fn if_positive(self, then: Self, otherwise: Self) -> Self {
        let positive = unsafe { _mm512_cmp_ps_mask::<_CMP_GT_OQ>(self.0, _mm512_setzero_ps()) };
        Self(unsafe { _mm512_mask_blend_ps(positive, otherwise.0, then.0) })
    }

    #[inline(always)]
    fn low_bits_as_exponent(self) -> Self {
        Self(unsafe { _mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(self.0))) })
    }

    /// Each level adds neighbours, halving the vectors: first within quarters, then the quarters.
    #[inline(always)]
    fn sum_each(vectors: &[Self; LANES]) -> Self {
        let mut sums = *vectors;
        macro_rules! halve {
            ($left:expr, $shuffle:ident) => {
                for index in 0..$left {
                    let (a, b) = (sums[2 * index], sums[2 * index + 1]);
                    sums[index] = lanewise!($shuffle::<0b10_00_10_00>, a, b)
                        + lanewise!($shuffle::<0b11_01_11_01>, a, b);
                }
            };
        }
        halve!(8, _mm512_shuffle_ps);
        halve!(4, _mm512_shuffle_ps);
        halve!(2, _mm512_shuffle_f32x4);
        halve!(1, _mm512_shuffle_f32x4);
        sums[0]
    }
}
