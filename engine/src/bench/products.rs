//! Matrix products.

use emend_kernels::cuda::{Epilogue, Matrix};
use emend_kernels::{Activation, reference};

use super::Work;
use super::checks::{ends, project};
use super::setup::{Setup, bytes};
use crate::backend::Output;
use crate::selftest::wide;
use crate::{Error, LinearOptions, Result, Tensor};

/// The input, the weights' values, and the output, which is to be their product.
fn problem(setup: &mut Setup) -> Result<(Tensor, Vec<f32>, Tensor)> {
    let [rows, outputs, depth] = setup.sizes();
    setup.count(2 * rows * outputs * depth, 4 * rows * outputs * depth);
    let (x, weights) = (setup.random([rows, depth])?, setup.weight_values([outputs, depth])?);
    let out = setup.output([rows, outputs])?;
    for row in ends(rows, 1) {
        let expected = project(&setup.device.sample(&x, row.clone())?, &weights);
        setup.checks.rows(&out, row, expected);
    }
    Ok((x, weights, out))
}

fn plain(out: &Tensor) -> Output<'_> {
    Output::new(out, LinearOptions::default())
}

/// As a layer calls it: the weights are packed already, and the f32 input is rounded each time.
pub(super) fn matmul(setup: &mut Setup) -> Result<Work> {
    if setup.backward {
        return training(setup);
    }
    let (x, weights, out) = problem(setup)?;
    let (mut weights, device) = (setup.weights(&weights, x.columns())?, setup.device.clone());
    Ok(Box::new(move || device.kernels().matmul(x.operand(), weights.next(), plain(&out))))
}

/// Weights that learn change at every step, so all three products pack their right-hand side.
fn training(setup: &mut Setup) -> Result<Work> {
    let [rows, outputs, depth] = setup.sizes();
    let (x, values, out) = problem(setup)?;
    let (weights, d_out) = (setup.input(&values, depth)?, setup.random(out.shape())?);
    let (d_x, d_weights) = (setup.output(x.shape())?, setup.output(weights.shape())?);

    let (all_x, all_d_out) = (x.to_vec()?, wide(&d_out.to_vec()?));
    let last_row = (&wide(&all_x[(rows - 1) * depth..])[..], &all_d_out[(rows - 1) * outputs..]);
    setup.checks.gradient((&d_x, rows - 1..rows), last_row, |x| project(x, &values));
    let column: Vec<f64> = all_d_out.iter().copied().step_by(outputs).collect();
    let first_output = (&wide(&values[..depth])[..], &column[..]);
    setup.checks.gradient((&d_weights, 0..1), first_output, |weights| project(weights, &all_x));

    let (device, precision) = (setup.device.clone(), setup.precision);
    Ok(Box::new(move || {
        let kernels = device.kernels();
        let multiply = |x, weights, out| kernels.matmul(x, &kernels.pack(weights, precision)?, out);
        multiply(x.operand(), weights.operand(), plain(&out))?;
        multiply(d_out.operand(), weights.transposed(), plain(&d_x))?;
        multiply(d_out.transposed(), x.transposed(), plain(&d_weights))
    }))
}

/// With the whole output stage: a bias, GELU and a residual.
pub(super) fn with_epilogue(setup: &mut Setup) -> Result<Work> {
    let ([rows, outputs, depth], device) = (setup.sizes(), setup.device.clone());
    setup.count(rows * outputs * (2 * depth + 3), 0);
    let (x, weights) = (setup.random([rows, depth])?, setup.weight_values([outputs, depth])?);
    let (bias, residual) = (setup.random([1, outputs])?, setup.random([rows, outputs])?);
    let out = setup.output([rows, outputs])?;
    let plus = |a: Vec<f64>, b: Vec<f64>| a.iter().zip(b).map(|(a, b)| a + b).collect::<Vec<_>>();
    for row in ends(rows, 1) {
        let sums = project(&device.sample(&x, row.clone())?, &weights);
        let sums = plus(sums, device.sample(&bias, 0..1)?);
        let activated = reference::activate(Activation::Gelu, &sums);
        setup.checks.rows(&out, row.clone(), plus(activated, device.sample(&residual, row)?));
    }
    let mut weights = setup.weights(&weights, depth)?;
    Ok(Box::new(move || {
        let (bias, residual, activation) = (Some(&bias), Some(&residual), Some(Activation::Gelu));
        let options = LinearOptions { bias, activation, residual, ..LinearOptions::default() };
        device.kernels().matmul(x.operand(), weights.next(), Output::new(&out, options))
    }))
}

/// Both operands are rounded already.
pub(super) fn matmul_alone(setup: &mut Setup) -> Result<Work> {
    let gpu = setup.device.kernels().cuda().ok_or(Error::NeedsGpu("this case"))?.clone();
    let (x, weights, out) = problem(setup)?;
    let weights = setup.device.upload(&weights, [out.columns(), x.columns()])?;
    let pack = |x: &Tensor| gpu.pack(Matrix::new(x.memory(), x.columns()), setup.precision);
    let (x, weights) = (pack(&x)?, pack(&weights)?);
    setup.held = size_of::<f32>() * (x.values().words() + weights.values().words());
    setup.held += bytes(out.shape());
    setup.traffic = setup.held;
    let tile = gpu.tile_for(out.shape());
    Ok(Box::new(move || {
        Ok(gpu.matmul_in(tile, &x, &weights, Epilogue::default(), out.memory())?)
    }))
}
