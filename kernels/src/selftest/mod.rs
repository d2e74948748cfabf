//! Every tuned kernel against its reference, on seeded inputs.
//!
//! Shapes are chosen to leave remainders in every tile, panel and vector. Outputs start as NaN, so
//! a value that a kernel forgets to write fails its case.

mod layers;
mod products;

use crate::Precision;
use crate::cpu::Cpu;

/// The result of one case.
#[derive(Debug)]
pub struct Outcome {
    pub name: String,
    /// The largest difference from the reference, over the reference's largest magnitude.
    pub error: f64,
    pub tolerance: f64,
}

impl Outcome {
    /// A NaN error fails.
    pub fn passed(&self) -> bool {
        self.error <= self.tolerance
    }
}

/// Runs the cases one at a time.
pub fn run(cpu: &Cpu) -> impl Iterator<Item = Outcome> {
    let layers = layers::CASES.iter().map(|&(name, case)| Outcome {
        name: name.to_owned(),
        error: case(cpu),
        tolerance: tolerance(Precision::F32),
    });
    let products = products::CASES.iter().flat_map(move |&(name, case, rounds)| {
        Precision::ALL.into_iter().map(move |precision| Outcome {
            name: format!("{name} {precision}"),
            error: case(cpu, precision),
            tolerance: tolerance(if rounds { precision } else { Precision::F32 }),
        })
    });
    products.chain(layers)
}

fn tolerance(precision: Precision) -> f64 {
    match precision {
        Precision::F32 => 1e-5,
        Precision::Bf16 => 1e-2,
        Precision::Int8 => 3e-2,
    }
}

/// A seeded stream of test values.
struct Inputs(u64);

impl Inputs {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x1405_7b7e_f767_814f);
        (self.0 >> 33) as usize % limit
    }

    /// Uniform between −`reach` and `reach`.
    fn values(&mut self, count: usize, reach: f32) -> Vec<f32> {
        (0..count)
            .map(|_| reach * ((self.below(1 << 20) as f32 + 0.5) / (1 << 19) as f32 - 1.0))
            .collect()
    }

    fn ids(&mut self, count: usize, limit: usize) -> Vec<u32> {
        (0..count).map(|_| self.below(limit) as u32).collect()
    }
}

fn poisoned(count: usize) -> Vec<f32> {
    vec![f32::NAN; count]
}

fn wide(values: &[f32]) -> Vec<f64> {
    values.iter().copied().map(f64::from).collect()
}

/// The largest error. Unlike `f64::max`, it keeps a NaN.
fn worst(errors: impl IntoIterator<Item = f64>) -> f64 {
    errors
        .into_iter()
        .fold(0.0, |worst, error| if error > worst || error.is_nan() { error } else { worst })
}

fn error(actual: &[f32], expected: &[f64]) -> f64 {
    if actual.len() != expected.len() {
        return f64::INFINITY;
    }
    let magnitude = worst(expected.iter().map(|x| x.abs())).max(f64::MIN_POSITIVE);
    worst(
        actual.iter().zip(expected).map(|(&actual, expected)| (f64::from(actual) - expected).abs()),
    ) / magnitude
}

/// No error for identical bits, and an infinite one for anything else.
fn difference_in_bits(a: &[f32], b: &[f32]) -> f64 {
    if a.iter().map(|x| x.to_bits()).eq(b.iter().map(|x| x.to_bits())) {
        0.0
    } else {
        f64::INFINITY
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::Isa;

    #[test]
    fn every_kernel_matches_its_reference_on_every_instruction_set() {
        for isa in Isa::available() {
            for threads in [1, 3] {
                let cpu = Cpu::new(isa, threads).unwrap();
                let failures: Vec<_> = run(&cpu).filter(|outcome| !outcome.passed()).collect();
                assert!(failures.is_empty(), "{isa}, {threads} threads: {failures:#?}");
            }
        }
    }

    #[test]
    fn the_comparison_rejects_wrong_missing_and_unwritten_values() {
        let passes = |actual: &[f32]| {
            Outcome { name: String::new(), error: error(actual, &[1.0, 2.0]), tolerance: 1e-5 }
                .passed()
        };
        assert!(passes(&[1.0, 2.0]));
        assert!(!passes(&[1.0, 2.001]) && !passes(&[1.0]) && !passes(&[f32::NAN, 2.0]));
    }
}
