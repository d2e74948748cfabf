//! What a case's results must be. A fast kernel that is wrong is never timed.
//!
//! The f64 references would take hours on a whole batch. So every output must be fully written, and
//! a sample of it, usually the first and last rows or sentences, must match them.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use emend_kernels::Precision;
use emend_kernels::reference::{self, numerical_gradient};

use crate::selftest::{Inputs, wide, worst};
use crate::{Device, Error, Result, Tensor};

/// Results are of the order of one. A sample that happens to be near zero must not magnify errors.
const LEAST_MAGNITUDE: f64 = 0.5;

pub(super) struct Checks {
    device: Device,
    /// Each returns a relative error.
    pending: Vec<Box<dyn FnOnce() -> Result<f64>>>,
}

/// The first and the last of `count` runs of `length` rows.
pub(super) fn ends(count: usize, length: usize) -> [Range<usize>; 2] {
    [0..length, (count - 1) * length..count * length]
}

/// One row times `Wᵀ`, without an f64 copy of all the weights.
pub(super) fn project(x: &[f64], weights: &[f32]) -> Vec<f64> {
    let part = |weights| reference::linear(x, &wide(weights), &[0.0; 64], x.len());
    weights.chunks(64 * x.len()).flat_map(part).collect()
}

pub(super) fn difference(found: &[f64], expected: &[f64]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let magnitude = expected.iter().fold(LEAST_MAGNITUDE, |most, x| most.max(x.abs()));
    worst(found.iter().zip(expected).map(|(found, expected)| (found - expected).abs())) / magnitude
}

impl Device {
    /// Copies only these rows to the host.
    pub(super) fn sample(&self, tensor: &Tensor, rows: Range<usize>) -> Result<Vec<f64>> {
        let ids: Vec<u32> = rows.map(|row| row as u32).collect();
        let out = self.allocate([ids.len(), tensor.columns()])?;
        self.kernels().embed(tensor, &self.indices(&ids)?, 1.0, &out)?;
        Ok(wide(&out.to_vec()?))
    }
}

impl Checks {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), pending: Vec::new() }
    }

    pub fn add(&mut self, error: impl FnOnce(&Device) -> Result<f64> + 'static) {
        let device = self.device.clone();
        self.pending.push(Box::new(move || error(&device)));
    }

    /// Outputs start as NaN, and none may be left.
    pub fn written(&mut self, tensor: &Tensor) {
        let tensor = tensor.clone();
        self.add(move |device| Ok(0.0 * device.kernels().sum_of_squares(&[&tensor])?));
    }

    pub fn rows(&mut self, tensor: &Tensor, rows: Range<usize>, expected: Vec<f64>) {
        let tensor = tensor.clone();
        self.add(move |device| Ok(difference(&device.sample(&tensor, rows)?, &expected)));
    }

    /// The work puts its result in the cell.
    pub fn number(&mut self, expected: f64) -> Rc<Cell<f64>> {
        let found = Rc::new(Cell::new(f64::NAN));
        let cell = found.clone();
        self.add(move |_| Ok(difference(&[found.get()], &[expected])));
        cell
    }

    /// These rows of `d_x` must be the gradient of `forward(x) · d_out`. Slopes are compared along
    /// two random directions, and a single wrong value changes both.
    pub fn gradient(
        &mut self,
        (d_x, rows): (&Tensor, Range<usize>),
        (x, d_out): (&[f64], &[f64]),
        forward: impl Fn(&[f64]) -> Vec<f64>,
    ) {
        let slopes = [1, 2].map(|seed| {
            let direction = wide(&Inputs(40 + seed).values(x.len(), 1.0));
            let slope = numerical_gradient(&[0.0], d_out, |step| {
                forward(&x.iter().zip(&direction).map(|(x, d)| x + step[0] * d).collect::<Vec<_>>())
            });
            (direction, slope[0])
        });
        let d_x = d_x.clone();
        self.add(move |device| {
            let found = device.sample(&d_x, rows)?;
            let along = |line: &[f64]| found.iter().zip(line).map(|(g, d)| g * d).sum::<f64>();
            // A slope's typical size, which the slope itself may by chance be far below.
            let magnitude = along(&found).sqrt().max(LEAST_MAGNITUDE);
            Ok(worst(slopes.map(|(direction, slope)| (along(&direction) - slope).abs()))
                / magnitude)
        });
    }

    /// The largest error, once the work has run exactly once.
    pub fn verify(self, precision: Precision) -> Result<f64> {
        let tolerance = match precision {
            Precision::F32 => 1e-4,
            Precision::Bf16 => 2e-2,
            Precision::Int8 => 6e-2,
        };
        let errors = self.pending.into_iter().map(|check| check());
        match worst(errors.collect::<Result<Vec<_>>>()?) {
            error if error <= tolerance => Ok(error),
            error => Err(Error::Bench(format!(
                "the result is wrong: its error is {error:.1e}, and {tolerance:.0e} is allowed"
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Isa;

    fn passes(values: [f32; 2], expect: impl Fn(&mut Checks, &Tensor)) -> bool {
        let device = Device::cpu(Isa::best(), 1).unwrap();
        let mut checks = Checks::new(&device);
        expect(&mut checks, &device.upload(&values, [1, 2]).unwrap());
        checks.verify(Precision::F32).is_ok()
    }

    #[test]
    fn wrong_and_unwritten_values_and_wrong_gradients_fail() {
        assert!(passes([1.0, 2.0], Checks::written) && !passes([1.0, f32::NAN], Checks::written));
        let rows = |checks: &mut Checks, out: &Tensor| checks.rows(out, 0..1, vec![1.0, 2.0]);
        assert!(passes([1.0, 2.0], rows) && !passes([1.0, 2.01], rows));
        let gradient = |checks: &mut Checks, d_x: &Tensor| {
            checks.gradient((d_x, 0..1), (&[3.0, 5.0], &[1.0]), |x| vec![x[0] * x[1]]);
        };
        assert!(passes([5.0, 3.0], gradient) && !passes([5.0, 3.05], gradient));
    }
}
