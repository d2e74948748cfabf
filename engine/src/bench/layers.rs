//! The kernels that do little arithmetic for each value, and so wait for memory.
//!
//! A backward pass that works in place is given the forward pass's output as its gradient. One that
//! was never renewed would shrink to denormal numbers, which are slow.

use emend_kernels::{Activation, AdamW, Dropout, reference};

use super::Work;
use super::checks::{difference, ends};
use super::gcn;
use super::setup::{Setup, bytes};
use crate::backend::{Backend, LayerNorm};
use crate::selftest::wide;
use crate::{Result, Tensor, Weights};

fn work(setup: &Setup, call: impl Fn(&dyn Backend) -> Result<()> + 'static) -> Result<Work> {
    let device = setup.device.clone();
    Ok(Box::new(move || call(device.kernels())))
}

/// An input, and an output that is to hold `forward` of each row, or else that function's gradient.
/// `operations` are for each value, forward and backward.
fn row_by_row(
    setup: &mut Setup,
    operations: [usize; 2],
    forward: impl Fn(&[f64], usize) -> Vec<f64>,
) -> Result<(Tensor, Tensor)> {
    let shape @ [rows, width] = setup.sizes();
    setup.count(operations[0] * rows * width, operations[1] * rows * width);
    let (x, out) = (setup.random(shape)?, setup.output(shape)?);
    // The backward pass reads both again, and writes one.
    setup.traffic += if setup.backward { 3 * bytes(shape) } else { 0 };
    for row in ends(rows, 1) {
        let (exact, index) = (setup.device.sample(&x, row.clone())?, row.start);
        let expected = forward(&exact, index);
        match setup.backward {
            true => setup.checks.gradient((&out, row), (&exact, &expected), |x| forward(x, index)),
            false => setup.checks.rows(&out, row, expected),
        }
    }
    Ok((x, out))
}

pub(super) fn layer_norm(setup: &mut Setup) -> Result<Work> {
    norm(setup, true)
}

pub(super) fn rms_norm(setup: &mut Setup) -> Result<Work> {
    norm(setup, false)
}

fn norm(setup: &mut Setup, centred: bool) -> Result<Work> {
    let ([_, width], backward) = (setup.sizes(), setup.backward);
    let (gain, bias) = (setup.random([1, width])?, setup.random([1, width])?);
    let exact = [wide(&gain.to_vec()?), wide(&bias.to_vec()?)];
    let (x, out) = match centred {
        true => {
            row_by_row(setup, [7, 14], |x, _| reference::layer_norm(x, &exact[0], &exact[1], 1e-5))?
        }
        false => row_by_row(setup, [4, 10], |x, _| reference::rms_norm(x, &exact[0], 1e-5))?,
    };
    let d_gain = setup.updated([1, width])?;
    work(setup, move |kernels| {
        let norm = LayerNorm { x: &x, gain: &gain, bias: centred.then_some(&bias), epsilon: 1e-5 };
        kernels.layer_norm(norm, &out)?;
        if backward { kernels.layer_norm_backward(norm, &out, Some(&d_gain)) } else { Ok(()) }
    })
}

pub(super) fn gated_gelu(setup: &mut Setup) -> Result<Work> {
    let shape @ [_, width] = setup.sizes();
    let x = setup.random(shape)?;
    let values = x.to_vec()?;
    let (gate, out) = row_by_row(setup, [9, 14], |gate, row| {
        reference::gated_gelu(gate, &wide(&values[row * width..][..width]))
    })?;
    let d_x = setup.backward.then(|| setup.output(shape)).transpose()?;
    work(setup, move |kernels| {
        kernels.gated_gelu([&gate, &x], &out)?;
        d_x.iter().try_for_each(|d_x| kernels.gated_gelu_backward([&gate, &x], &out, d_x))
    })
}

pub(super) fn gelu(setup: &mut Setup) -> Result<Work> {
    activation(setup, Activation::Gelu, [4, 7])
}

pub(super) fn relu(setup: &mut Setup) -> Result<Work> {
    activation(setup, Activation::Relu, [1, 1])
}

fn activation(setup: &mut Setup, kind: Activation, operations: [usize; 2]) -> Result<Work> {
    let (x, out) = row_by_row(setup, operations, |x, _| reference::activate(kind, x))?;
    let backward = setup.backward;
    work(setup, move |kernels| {
        kernels.activate(kind, &x, &out)?;
        if backward { kernels.activate_backward(kind, &x, &out) } else { Ok(()) }
    })
}

pub(super) fn tanh(setup: &mut Setup) -> Result<Work> {
    let (x, out) = row_by_row(setup, [1, 3], |x, _| reference::tanh(x))?;
    let saved = setup.backward.then(|| setup.intermediate(x.shape())).transpose()?;
    saved.iter().try_for_each(|saved| setup.device.kernels().tanh(&x, saved))?;
    work(setup, move |kernels| {
        kernels.tanh(&x, &out)?;
        saved.iter().try_for_each(|saved| kernels.tanh_backward(saved, &out))
    })
}

/// Its backward pass is the same call.
pub(super) fn dropout(setup: &mut Setup) -> Result<Work> {
    let mask = Dropout { rate: 0.1, seed: 1 };
    let (x, out) =
        row_by_row(setup, [1, 0], |x, row| reference::dropout(mask.skip(row * x.len()), x))?;
    work(setup, move |kernels| kernels.dropout(mask, &x, &out))
}

pub(super) fn copy(setup: &mut Setup) -> Result<Work> {
    let (x, out) = row_by_row(setup, [0, 0], |x, _| x.to_vec())?;
    work(setup, move |kernels| kernels.copy(&x, &out))
}

pub(super) fn fill(setup: &mut Setup) -> Result<Work> {
    let shape @ [rows, width] = setup.sizes();
    let out = setup.output(shape)?;
    setup.checks.rows(&out, rows - 1..rows, vec![0.25; width]);
    work(setup, move |kernels| kernels.fill(0.25, &out))
}

pub(super) fn add(setup: &mut Setup) -> Result<Work> {
    let (shape @ [rows, width], device) = (setup.sizes(), setup.device.clone());
    setup.count(rows * width, 0);
    let (x, out) = (setup.random(shape)?, setup.updated(shape)?);
    for row in ends(rows, 1) {
        let (a, b) = (device.sample(&x, row.clone())?, device.sample(&out, row.clone())?);
        setup.checks.rows(&out, row, a.iter().zip(b).map(|(a, b)| a + b).collect());
    }
    work(setup, move |kernels| kernels.add(&x, &out))
}

/// Writes a key/value cache's rows, here in reverse.
pub(super) fn scatter_rows(setup: &mut Setup) -> Result<Work> {
    let shape @ [rows, _] = setup.sizes();
    let (x, table) = (setup.random(shape)?, setup.output(shape)?);
    setup.checks.rows(&table, rows - 1..rows, setup.device.sample(&x, 0..1)?);
    let ids = setup.indices(&(0..rows as u32).rev().collect::<Vec<_>>())?;
    work(setup, move |kernels| kernels.scatter_rows(&x, &ids, &table))
}

/// A bias's gradient.
pub(super) fn column_sums(setup: &mut Setup) -> Result<Work> {
    let shape @ [rows, width] = setup.sizes();
    setup.count(rows * width, 0);
    let (x, out) = (setup.random(shape)?, setup.input(&vec![0.0; width], width)?);
    setup.checks.rows(&out, 0..1, gcn::column_sums(&x)?);
    work(setup, move |kernels| kernels.add_column_sums(&x, &out))
}

pub(super) fn sum_of_squares(setup: &mut Setup) -> Result<Work> {
    let shape @ [rows, width] = setup.sizes();
    setup.count(2 * rows * width, 0);
    setup.waits = true;
    let x = setup.random(shape)?;
    let sum = setup.checks.number(wide(&x.to_vec()?).iter().map(|x| x * x).sum());
    work(setup, move |kernels| kernels.sum_of_squares(&[&x]).map(|found| sum.set(found)))
}

pub(super) fn adamw(setup: &mut Setup) -> Result<Work> {
    let (shape @ [rows, width], device) = (setup.sizes(), setup.device.clone());
    setup.count(14 * rows * width, 0);
    let adam = AdamW {
        learning_rate: 0.1,
        beta1: 0.9,
        beta2: 0.98,
        epsilon: 1e-3,
        weight_decay: 0.1,
        step: 1,
        gradient_scale: 0.5,
    };
    let gradient = setup.random(shape)?;
    let state = [setup.updated(shape)?, setup.updated(shape)?, setup.updated(shape)?];
    device.kernels().fill(0.5, &state[2])?;
    let last = |tensor| device.sample(tensor, rows - 1..rows);
    let (g, weights, first) = (last(&gradient)?, last(&state[0])?, last(&state[1])?);
    for (part, tensor) in state.iter().enumerate() {
        let step = |i: usize| reference::adamw(adam, g[i], [weights[i], first[i], 0.5])[part];
        setup.checks.rows(tensor, rows - 1..rows, (0..width).map(step).collect());
    }
    work(setup, move |kernels| kernels.adamw(adam, &gradient, [&state[1], &state[2]], &state[0]))
}

/// A table's values, ids, and an output that is to hold their rows.
fn look_up(setup: &mut Setup) -> Result<(Vec<f32>, Vec<u32>, Tensor)> {
    let [rows, vocabulary, width] = setup.sizes();
    let (table, out) = (setup.values([vocabulary, width], 1.0)?, setup.output([rows, width])?);
    let ids = setup.inputs.ids(rows, vocabulary);
    // Not by `Checks::rows`, which fetches its sample with this very kernel.
    let (found, last) = (out.clone(), wide(&table[ids[rows - 1] as usize * width..][..width]));
    setup.checks.add(move |_| Ok(difference(&wide(&found.to_vec()?[(rows - 1) * width..]), &last)));
    Ok((table, ids, out))
}

pub(super) fn embedding(setup: &mut Setup) -> Result<Work> {
    let [rows, vocabulary, width] = setup.sizes();
    setup.count(rows * width, 2 * rows * width);
    let (values, ids, out) = look_up(setup)?;
    let table = setup.input(&values, width)?;
    let d_table = setup.backward.then(|| setup.intermediate([vocabulary, width])).transpose()?;
    if let Some(d_table) = &d_table {
        setup.device.kernels().fill(0.0, d_table)?;
        let (id, uses) = (ids[0] as usize, ids.iter().filter(|&&id| id == ids[0]).count());
        let sum = values[id * width..][..width].iter().map(|&x| uses as f64 * f64::from(x));
        setup.checks.rows(d_table, id..id + 1, sum.collect());
    }
    // Only the rows that are named move.
    setup.traffic = bytes(out.shape()) * if setup.backward { 5 } else { 2 };
    let ids = setup.indices(&ids)?;
    work(setup, move |kernels| {
        kernels.embed(&table, &ids, 1.0, &out)?;
        d_table.iter().try_for_each(|d_table| kernels.embed_backward(&out, &ids, 1.0, d_table))
    })
}

/// From the packed weights of a tied output projection.
pub(super) fn embedding_packed(setup: &mut Setup) -> Result<Work> {
    let [rows, vocabulary, width] = setup.sizes();
    setup.count(rows * width, 0);
    let (values, ids, out) = look_up(setup)?;
    let table = setup.device.freeze(&values, [vocabulary, width], setup.precision)?;
    setup.held += table.byte_length();
    setup.traffic += table.byte_length() / vocabulary * rows;
    let table = Weights::Frozen(table).packed(&setup.device, setup.precision)?;
    let ids = setup.indices(&ids)?;
    work(setup, move |kernels| kernels.embed_packed(&table, &ids, 1.0, &out))
}
