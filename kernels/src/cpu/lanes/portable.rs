//! Lanes as a plain array, which also says what each instruction set's version must do.

use std::array::from_fn;
use std::ops::{Add, Div, Mul, Sub};

use super::{LANES, Lanes, operators};
use crate::cpu::math;

#[derive(Clone, Copy)]
pub(in crate::cpu) struct Portable([f32; LANES]);

macro_rules! lanewise {
    ($operation:path, $($operand:expr),+) => {
        Portable(from_fn(|lane| $operation($($operand.0[lane]),+)))
    };
}

operators!(Portable, lanewise, Add::add, Sub::sub, Mul::mul, Div::div);

impl Lanes for Portable {
    const SUMS: usize = 2;

    #[inline(always)]
    fn splat(value: f32) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    fn load_or(values: &[f32], padding: f32) -> Self {
        let padded = || from_fn(|lane| values.get(lane).copied().unwrap_or(padding));
        Self(values.first_chunk().copied().unwrap_or_else(padded))
    }

    #[inline(always)]
    fn store(self, out: &mut [f32]) {
        out.iter_mut().zip(self.0).for_each(|(out, value)| *out = value);
    }

    /// Not fused: without the instruction, that would be a library call.
    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        self * factor + addend
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        lanewise!(math::larger, self, other)
    }

    #[inline(always)]
    fn at_least(self, other: Self) -> u16 {
        (0..LANES).map(|lane| u16::from(self.0[lane] >= other.0[lane]) << lane).sum()
    }

    #[inline(always)]
    fn interleave(self, other: Self) -> [Self; 2] {
        [0, LANES / 2]
            .map(|first| Self(from_fn(|lane| [self, other][lane % 2].0[first + lane / 2])))
    }

    #[inline(always)]
    fn if_positive(self, then: Self, otherwise: Self) -> Self {
        Self(from_fn(|lane| if self.0[lane] > 0.0 { then.0[lane] } else { otherwise.0[lane] }))
    }

    #[inline(always)]
    fn low_bits_as_exponent(self) -> Self {
        Self(self.0.map(|value| f32::from_bits(value.to_bits() << 23)))
    }

    #[inline(always)]
    fn sum_each(vectors: &[Self; LANES]) -> Self {
        Self(vectors.map(|vector| math::sum_of(&vector.0, |x| x)))
    }
}
