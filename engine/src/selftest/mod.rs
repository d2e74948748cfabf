//! Every tuned kernel against its reference, on seeded inputs.
//!
//! Shapes are chosen to leave remainders in every tile, panel and vector. Outputs start as NaN, so
//! a value that a kernel forgets to write fails its case.

mod attention;
mod biaffine;
mod ensemble;
mod gcn;
mod gpu;
mod layered;
mod layers;
mod products;

use emend_kernels::Precision;

use crate::{Device, Result, Shape, Tensor};

/// The result of one case.
#[derive(Debug)]
pub struct Outcome {
    pub name: String,
    /// The largest difference from the reference, over the reference's largest magnitude.
    pub error: Result<f64>,
    pub tolerance: f64,
}

impl Outcome {
    /// A NaN error fails.
    pub fn passed(&self) -> bool {
        self.error.as_ref().is_ok_and(|&error| error <= self.tolerance)
    }
}

/// A case's function, and the precisions that it runs at.
#[derive(Clone, Copy)]
enum Check {
    /// Once: the kernel always computes in f32.
    F32(fn(&Device) -> Result<f64>),
    /// At each precision, with that precision's tolerance.
    Rounded(fn(&Device, Precision) -> Result<f64>),
    /// At each precision, but its rounding must not show.
    Exact(fn(&Device, Precision) -> Result<f64>),
}

type Case = (&'static str, Check);

impl Device {
    /// Checks every kernel against its reference, one case for each item.
    pub fn selftest(&self) -> impl Iterator<Item = Outcome> {
        let gpu = self.kernels().cuda();
        let device = gpu.map_or_else(|| self.clone(), |gpu| Self::new(gpu.with_exact_sizes()));
        let has = |precision| self.expect_precision(precision).is_ok();
        // The primitives come first: if one is wrong, so is everything built on it.
        let groups = [
            (gpu::TENSOR_CORE_CASES, self.is_gpu() && has(Precision::Bf16)),
            (products::CASES, true),
            (ensemble::CASES, true),
            (attention::CASES, true),
            (layers::CASES, true),
            (biaffine::CASES, true),
            (gcn::CASES, true),
            (gpu::SEARCH_CASES, self.is_gpu()),
        ];
        let cases = groups.into_iter().filter(|group| group.1).flat_map(|group| group.0);
        let runs = cases.flat_map(move |&(name, check)| {
            let count = if matches!(check, Check::F32(_)) { 1 } else { Precision::ALL.len() };
            let precisions = Precision::ALL.into_iter().take(count).filter(move |&p| has(p));
            precisions.map(move |precision| (name, check, precision))
        });
        runs.map(move |(name, check, precision)| {
            let (name, error) = match check {
                Check::F32(case) => (name.to_owned(), case(&device)),
                Check::Rounded(case) | Check::Exact(case) => {
                    (format!("{name} {precision}"), case(&device, precision))
                }
            };
            let rounding = if let Check::Rounded(_) = check { precision } else { Precision::F32 };
            Outcome { name, error, tolerance: tolerance(rounding) }
        })
    }

    /// Rows of `columns` values each.
    fn rows_of(&self, values: &[f32], columns: usize) -> Result<Tensor> {
        self.upload(values, [values.len() / columns, columns])
    }

    fn poisoned(&self, shape: Shape) -> Result<Tensor> {
        self.upload(&vec![f32::NAN; shape[0] * shape[1]], shape)
    }

    /// What `kernel` writes to a poisoned tensor.
    fn output(&self, shape: Shape, kernel: impl FnOnce(&Tensor) -> Result<()>) -> Result<Vec<f32>> {
        let out = self.poisoned(shape)?;
        kernel(&out)?;
        out.to_vec()
    }
}

fn tolerance(precision: Precision) -> f64 {
    match precision {
        Precision::F32 => 1e-5,
        Precision::Bf16 => 1e-2,
        Precision::Int8 => 3e-2,
    }
}

/// A seeded stream of test values.
pub(crate) struct Inputs(pub u64);

impl Inputs {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x1405_7b7e_f767_814f);
        (self.0 >> 33) as usize % limit
    }

    /// Uniform between −`reach` and `reach`.
    pub fn values(&mut self, count: usize, reach: f32) -> Vec<f32> {
        (0..count)
            .map(|_| reach * ((self.below(1 << 20) as f32 + 0.5) / (1 << 19) as f32 - 1.0))
            .collect()
    }

    pub fn ids(&mut self, count: usize, limit: usize) -> Vec<u32> {
        (0..count).map(|_| self.below(limit) as u32).collect()
    }
}

pub(crate) fn wide(values: &[f32]) -> Vec<f64> {
    values.iter().copied().map(f64::from).collect()
}

/// The largest error. Unlike `f64::max`, it keeps a NaN.
pub(crate) fn worst(errors: impl IntoIterator<Item = f64>) -> f64 {
    errors
        .into_iter()
        .fold(0.0, |worst, error| if error > worst || error.is_nan() { error } else { worst })
}

/// The largest error of `check` on the variants of a case.
fn worst_of<T>(
    variants: impl IntoIterator<Item = T>,
    check: impl FnMut(T) -> Result<f64>,
) -> Result<f64> {
    Ok(worst(variants.into_iter().map(check).collect::<Result<Vec<_>>>()?))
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
    use crate::Isa;

    #[test]
    fn every_kernel_matches_its_reference_on_every_instruction_set() {
        for isa in Isa::available() {
            let errors = [1, 3].map(|threads| {
                let outcomes: Vec<_> = Device::cpu(isa, threads).unwrap().selftest().collect();
                let failures: Vec<_> =
                    outcomes.iter().filter(|outcome| !outcome.passed()).collect();
                assert!(failures.is_empty(), "{isa}, {threads} threads: {failures:#?}");
                outcomes.into_iter().map(|outcome| outcome.error.unwrap()).collect::<Vec<_>>()
            });
            assert_eq!(errors[0], errors[1], "{isa}: the thread count changes a result");
        }
    }

    #[test]
    fn the_comparison_rejects_wrong_missing_and_unwritten_values() {
        let passes = |actual: &[f32]| {
            Outcome { name: String::new(), error: Ok(error(actual, &[1.0, 2.0])), tolerance: 1e-5 }
                .passed()
        };
        assert!(passes(&[1.0, 2.0]));
        assert!(!passes(&[1.0, 2.001]) && !passes(&[1.0]) && !passes(&[f32::NAN, 2.0]));
    }
}
