//! Sixteen f32 values in registers, for kernels that the compiler does not vectorise well alone:
//! those that keep sums in registers, move values between lanes or need fused multiply-adds.
//!
//! A kernel is generic over [`Lanes`], and [`with_lanes`] compiles it for each instruction set.
//! Everything that it calls with lanes must be `#[inline(always)]`.

#[cfg(target_arch = "x86_64")]
pub(super) mod avx2;
#[cfg(target_arch = "x86_64")]
pub(super) mod avx512;
pub(super) mod portable;

use std::ops::{Add, Div, Mul, Sub};

use crate::Activation;

pub(super) const LANES: usize = 16;

/// Runs `$body` with `$V` naming the [`Lanes`] of `$isa`. Nothing else may name the x86 types:
/// their methods are sound only because an `Isa` proves that the processor has their instructions.
macro_rules! with_lanes {
    ($isa:expr, $V:ident => $body:expr) => {{
        use $crate::cpu::{isa::Level, lanes};
        let isa = $isa;
        match isa.level() {
            Level::Portable => {
                type $V = lanes::portable::Portable;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => {
                type $V = lanes::avx2::Avx2;
                lanes::avx2::run(
                    isa,
                    #[inline(always)]
                    || $body,
                )
            }
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 { .. } => {
                type $V = lanes::avx512::Avx512;
                lanes::avx512::run(
                    isa,
                    #[inline(always)]
                    || $body,
                )
            }
        }
    }};
}
pub(super) use with_lanes;

pub(super) trait Lanes:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// How many sums a loop can hold in registers, with room left for its operands.
    const SUMS: usize;

    fn splat(value: f32) -> Self;
    /// The first 16 values. Lanes past the end of a shorter slice get `padding`.
    fn load_or(values: &[f32], padding: f32) -> Self;
    /// Writes as many lanes as fit.
    fn store(self, out: &mut [f32]);
    /// `self · factor + addend`
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// A NaN on either side gives `other`.
    fn max(self, other: Self) -> Self;
    /// Bit `i` says whether lane `i` is at least `other`'s.
    fn at_least(self, other: Self) -> u16;
    fn if_positive(self, then: Self, otherwise: Self) -> Self;
    /// Shifts each lane's lowest nine bits into its sign and exponent.
    fn low_bits_as_exponent(self) -> Self;
    /// The lanes of both, taken in turn.
    fn interleave(self, other: Self) -> [Self; 2];
    /// Lane `i` is the sum of the lanes of `vectors[i]`: far cheaper than 16 separate sums.
    fn sum_each(vectors: &[Self; LANES]) -> Self;

    #[inline(always)]
    fn load(values: &[f32]) -> Self {
        Self::load_or(values, 0.0)
    }

    #[inline(always)]
    fn to_array(self) -> [f32; LANES] {
        let mut values = [0.0; LANES];
        self.store(&mut values);
        values
    }

    /// Interleaving rotates the bits of a value's place by one, so four rounds swap row and column.
    #[inline(always)]
    fn transpose(mut square: [Self; LANES]) -> [Self; LANES] {
        for _ in 0..LANES.ilog2() {
            let before = square;
            for row in 0..LANES / 2 {
                [square[2 * row], square[2 * row + 1]] =
                    before[row].interleave(before[row + LANES / 2]);
            }
        }
        square
    }

    /// The polynomial with these coefficients, highest power first.
    #[inline(always)]
    fn polynomial<const N: usize>(self, coefficients: [f32; N]) -> Self {
        let mut total = Self::splat(coefficients[0]);
        for &coefficient in &coefficients[1..] {
            total = total.mul_add(self, Self::splat(coefficient));
        }
        total
    }

    /// As [`super::math::exp`].
    #[inline(always)]
    fn exp(self) -> Self {
        use super::math::{EXP_SERIES, LEAST_EXPONENT, LN_2_HIGH, LN_2_LOW, ROUNDER};
        let x = Self::splat(LEAST_EXPONENT).max(self);
        // Leaves the nearest power of two, plus the exponent's bias, in the low bits.
        let rounder = Self::splat(ROUNDER + 127.0);
        let biased = x.mul_add(Self::splat(std::f32::consts::LOG2_E), rounder);
        let n = biased - rounder;
        let r = n.mul_add(Self::splat(-LN_2_LOW), n.mul_add(Self::splat(-LN_2_HIGH), x));
        r.polynomial(EXP_SERIES) * biased.low_bits_as_exponent()
    }

    /// The normal distribution's density, and its tail beyond the value's size.
    #[inline(always)]
    fn density_and_tail(self) -> (Self, Self) {
        // Abramowitz and Stegun's 26.2.17, with an error under 7.5e-8.
        const SERIES: [f32; 5] =
            [1.330_274_5, -1.821_256, 1.781_477_9, -0.356_563_78, 0.319_381_54];
        let (size, one) = ((Self::splat(0.0) - self).max(self), Self::splat(1.0));
        let density = Self::splat(0.398_942_3) * (Self::splat(-0.5) * self * self).exp();
        let t = one / size.mul_add(Self::splat(0.231_641_9), one);
        (density, t * density * t.polynomial(SERIES))
    }

    #[inline(always)]
    fn activate(self, activation: Activation) -> Self {
        match activation {
            Activation::Relu => Self::splat(0.0).max(self),
            Activation::Gelu => {
                let (_, tail) = self.density_and_tail();
                self * self.if_positive(Self::splat(1.0) - tail, tail)
            }
        }
    }

    #[inline(always)]
    fn slope(self, activation: Activation) -> Self {
        let one = Self::splat(1.0);
        match activation {
            Activation::Relu => self.if_positive(one, Self::splat(0.0)),
            Activation::Gelu => {
                let (density, tail) = self.density_and_tail();
                self.mul_add(density, self.if_positive(one - tail, tail))
            }
        }
    }
}

/// Implements `+`, `-`, `*` and `/` by `$lanewise!(operation, a, b)`.
macro_rules! operators {
    ($type:ty, $lanewise:ident, $add:path, $sub:path, $mul:path, $div:path) => {
        operators!($type, $lanewise, Add add $add);
        operators!($type, $lanewise, Sub sub $sub);
        operators!($type, $lanewise, Mul mul $mul);
        operators!($type, $lanewise, Div div $div);
    };
    ($type:ty, $lanewise:ident, $trait:ident $method:ident $operation:path) => {
        impl std::ops::$trait for $type {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                $lanewise!($operation, self, other)
            }
        }
    };
}
use operators;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::Isa;
    use crate::reference;

    fn check<V: Lanes>() {
        let values: [f32; LANES] = std::array::from_fn(|lane| lane as f32 - 9.5);
        for length in 0..=LANES {
            let mut out = [7.0; LANES];
            V::load(&values).store(&mut out[..length]);
            assert_eq!(V::load_or(&values[..length], 7.0).to_array(), out);
        }
        assert_eq!(V::load(&values).at_least(V::splat(-0.5)), 0xfe00);
        let vectors = values.map(|factor| V::load(&values) * V::splat(factor));
        assert_eq!(V::sum_each(&vectors).to_array(), values.map(|factor| -32.0 * factor));
        let columns = V::transpose(values.map(V::splat)).map(V::to_array);
        assert_eq!(
            (columns, V::transpose(columns.map(|c| V::load(&c)))[3].to_array()),
            ([values; _], [-6.5; _])
        );
        assert!(V::splat(f32::NAN).exp().to_array()[0].is_nan());

        for x in (-6000..=0).map(|step| step as f32 / 100.0) {
            let error = f64::from(V::splat(x).exp().to_array()[0]) / f64::from(x).exp() - 1.0;
            assert!(error.abs() < 4e-7, "exp({x})");
        }
        for activation in [Activation::Gelu, Activation::Relu] {
            let inputs = values.map(|x| x / 2.0);
            let expected = reference::activate(activation, &inputs.map(f64::from));
            let found = V::load(&inputs).activate(activation).to_array();
            assert!(found.iter().zip(expected).all(|(&a, b)| (f64::from(a) - b).abs() < 1e-6));
        }
    }

    #[test]
    fn every_instruction_set_computes_the_same_functions() {
        Isa::available().into_iter().for_each(|isa| with_lanes!(isa, V => check::<V>()));
    }
}
