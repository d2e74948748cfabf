//! Branch-free building blocks that the compiler turns into vector code.
//!
//! A compiler may not reorder a floating-point sum, so reductions spell out their lanes. That
//! also fixes the order of the sum.

/// One AVX-512 register, or two independent AVX2 chains.
const LANES: usize = 16;

/// Adding 1.5·2²³ pushes a value's fraction out of the mantissa, leaving the nearest integer in
/// the low bits. Unlike `as i32`, which saturates, this is a single vector instruction.
pub const ROUNDER: f32 = 12_582_912.0;

/// ln 2 in two parts, the first short enough that a multiple of it is exact.
pub const LN_2_HIGH: f32 = 355.0 / 512.0;
pub const LN_2_LOW: f32 = -2.121_944_4e-4;
/// Exponentials stop at e⁻⁶⁰: nothing beside one, yet far from the slow denormal numbers.
pub const LEAST_EXPONENT: f32 = -60.0;
/// Highest power first.
pub const EXP_SERIES: [f32; 7] = [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];

/// The nearest integer, for `|x| < 2²²`.
#[inline(always)]
pub fn round(x: f32) -> i32 {
    ((x + ROUNDER).to_bits() as i32).wrapping_sub(ROUNDER.to_bits() as i32)
}

/// The bits of the nearest bf16, ties to even.
#[inline(always)]
pub fn to_bf16(x: f32) -> u16 {
    let bits = x.to_bits();
    (bits.wrapping_add(0x7fff + ((bits >> 16) & 1)) >> 16) as u16
}

#[inline(always)]
pub fn from_bf16(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

/// `f32::max` without its NaN handling, which costs extra instructions.
#[inline(always)]
pub fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline(always)]
fn reduce(
    a: &[f32],
    b: &[f32],
    start: f32,
    term: impl Fn(f32, f32) -> f32,
    join: impl Fn(f32, f32) -> f32,
) -> f32 {
    let (a_blocks, a_rest) = a.as_chunks::<LANES>();
    let (b_blocks, b_rest) = b.as_chunks::<LANES>();
    let mut lanes = [start; LANES];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        for lane in 0..LANES {
            lanes[lane] = join(lanes[lane], term(a[lane], b[lane]));
        }
    }
    // Seeing the tree below, the vectoriser would narrow the loop above to its last level.
    let lanes = std::hint::black_box(lanes);
    let eight: [f32; 8] = std::array::from_fn(|lane| join(lanes[lane], lanes[lane + 8]));
    let four: [f32; 4] = std::array::from_fn(|lane| join(eight[lane], eight[lane + 4]));
    let total = join(join(four[0], four[2]), join(four[1], four[3]));
    a_rest.iter().zip(b_rest).fold(total, |total, (&a, &b)| join(total, term(a, b)))
}

#[inline(always)]
pub fn sum_of(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    reduce(values, values, 0.0, |x, _| term(x), |a, b| a + b)
}

#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    reduce(a, b, 0.0, |a, b| a * b, |a, b| a + b)
}

#[inline(always)]
pub fn max(values: &[f32]) -> f32 {
    reduce(values, values, f32::MIN, |x, _| x, larger)
}

/// The largest magnitude, or NaN if there is one: as integers, NaNs rank above all numbers.
#[inline(always)]
pub fn max_magnitude(values: &[f32]) -> f32 {
    f32::from_bits(values.iter().fold(0, |most, x| most.max(x.abs().to_bits())))
}

/// `out += factor · values`
#[inline(always)]
pub fn add_scaled(out: &mut [f32], factor: f32, values: &[f32]) {
    out.iter_mut().zip(values).for_each(|(out, value)| *out += factor * value);
}

/// eˣ for `x ≤ 0`, as 2ⁿ·eʳ with `|r| ≤ ln 2 / 2`.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    let x = larger(LEAST_EXPONENT, x);
    let n = round(x * std::f32::consts::LOG2_E);
    let r = x - n as f32 * LN_2_HIGH - n as f32 * LN_2_LOW;
    let series = EXP_SERIES[1..].iter().fold(EXP_SERIES[0], |total, term| total * r + term);
    series * f32::from_bits((n.wrapping_add(127) as u32) << 23)
}

/// Replaces logits with probabilities, and returns the logarithm of their normaliser.
#[inline(always)]
pub fn softmax(values: &mut [f32]) -> f32 {
    let most = max(values);
    values.iter_mut().for_each(|x| *x = exp(*x - most));
    let total = sum_of(values, |x| x);
    let inverse = 1.0 / total;
    values.iter_mut().for_each(|x| *x *= inverse);
    most + total.ln()
}

/// GELU in its tanh form, and its slope. That form is `x·σ(u)`, for a cubic `u` of `x`.
#[inline(always)]
pub fn tanh_gelu(x: f32) -> (f32, f32) {
    const LINEAR: f32 = 1.595_769_2; // 2·√(2/π)
    const CUBIC: f32 = 0.044_715 * LINEAR;
    let small = exp(-(x * (LINEAR + CUBIC * x * x)).abs());
    let inverse = 1.0 / (1.0 + small);
    let sigmoid = if x > 0.0 { inverse } else { small * inverse };
    (x * sigmoid, sigmoid + x * small * inverse * inverse * (LINEAR + 3.0 * CUBIC * x * x))
}
