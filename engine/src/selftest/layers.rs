//! Cases for the kernels that always compute in f32.

use emend_kernels::reference::{self, numerical_gradient};
use emend_kernels::{Activation, AdamW, Dropout};

use super::{Case, Check, Inputs, error, wide, worst, worst_of};
use crate::backend::LayerNorm;
use crate::{Device, Result};

pub(super) const CASES: &[Case] = &[
    ("layer_norm", Check::F32(norm::<true>)),
    ("layer_norm backward", Check::F32(norm_backward::<true>)),
    ("rms_norm", Check::F32(norm::<false>)),
    ("rms_norm backward", Check::F32(norm_backward::<false>)),
    ("activation", Check::F32(activation)),
    ("activation backward", Check::F32(activation_backward)),
    ("gated_gelu", Check::F32(gated_gelu)),
    ("gated_gelu backward", Check::F32(gated_gelu_backward)),
    ("tanh", Check::F32(tanh)),
    ("tanh backward", Check::F32(tanh_backward)),
    ("embedding", Check::F32(embedding)),
    ("embedding backward", Check::F32(embedding_backward)),
    ("dropout", Check::F32(dropout)),
    ("copy, fill, add", Check::F32(add)),
    ("gradient_norm", Check::F32(gradient_norm)),
    ("adamw", Check::F32(adamw)),
];

/// Puts an input, a gain and a bias on the device, and hands them to `task`.
fn with_norm<R>(
    device: &Device,
    [x, gain]: [&[f32]; 2],
    bias: Option<&[f32]>,
    task: impl FnOnce(LayerNorm) -> Result<R>,
) -> Result<R> {
    let upload = |values| device.rows_of(values, gain.len());
    let bias = bias.map(upload).transpose()?;
    task(LayerNorm { x: &upload(x)?, gain: &upload(gain)?, bias: bias.as_ref(), epsilon: 1e-5 })
}

fn exact_norm(x: &[f64], gain: &[f64], bias: Option<&[f32]>) -> Vec<f64> {
    match bias {
        Some(bias) => reference::layer_norm(x, gain, &wide(bias), 1e-5),
        None => reference::rms_norm(x, gain, 1e-5),
    }
}

fn norm<const CENTRED: bool>(device: &Device) -> Result<f64> {
    let mut inputs = Inputs(14);
    worst_of([[0, 4], [1, 1], [3, 37], [50, 768]], |[rows, width]| {
        let x: Vec<f32> = inputs.values(rows * width, 3.0).iter().map(|x| x + 5.0).collect();
        let (gain, bias) = (inputs.values(width, 2.0), inputs.values(width, 1.0));
        let bias = CENTRED.then_some(&bias[..]);
        let out = with_norm(device, [&x, &gain], bias, |norm| {
            device.output([rows, width], |out| device.kernels().layer_norm(norm, out))
        })?;
        Ok(error(&out, &exact_norm(&wide(&x), &wide(&gain), bias)))
    })
}

fn norm_backward<const CENTRED: bool>(device: &Device) -> Result<f64> {
    let mut inputs = Inputs(15);
    let [x, d_out, gain, bias] = [5 * 37, 5 * 37, 37, 37].map(|count| inputs.values(count, 2.0));
    let (d_x, d_gain) = (device.rows_of(&d_out, 37)?, device.zeros([1, 37])?);
    let bias = CENTRED.then_some(&bias[..]);
    with_norm(device, [&x, &gain], bias, |norm| {
        device.kernels().layer_norm_backward(norm, &d_x, Some(&d_gain))
    })?;
    let [x, d_out, gain] = [x, d_out, gain].map(|x| wide(&x));
    let forward = |x: &[f64], gain: &[f64]| exact_norm(x, gain, bias);
    Ok(worst([
        error(&d_x.to_vec()?, &numerical_gradient(&x, &d_out, |x| forward(x, &gain))),
        error(&d_gain.to_vec()?, &numerical_gradient(&gain, &d_out, |gain| forward(&x, gain))),
    ]))
}

fn activation(device: &Device) -> Result<f64> {
    let mut inputs = Inputs(16);
    let variants = [(Activation::Gelu, 1.0), (Activation::Gelu, 30.0), (Activation::Relu, 1.0)];
    worst_of(variants, |(activation, reach)| {
        let x = inputs.values(20_001, reach);
        let out = device.output([x.len(), 1], |out| {
            device.kernels().activate(activation, &device.rows_of(&x, 1)?, out)
        })?;
        Ok(error(&out, &reference::activate(activation, &wide(&x))))
    })
}

fn activation_backward(device: &Device) -> Result<f64> {
    let mut inputs = Inputs(17);
    worst_of([Activation::Gelu, Activation::Relu], |activation| {
        let (x, d_out) = (inputs.values(201, 5.0), inputs.values(201, 1.0));
        let d_x = device.rows_of(&d_out, 1)?;
        device.kernels().activate_backward(activation, &device.rows_of(&x, 1)?, &d_x)?;
        let forward = |x: &[f64]| reference::activate(activation, x);
        Ok(error(&d_x.to_vec()?, &numerical_gradient(&wide(&x), &wide(&d_out), forward)))
    })
}

/// T5's gates reach the thousands.
fn gated_gelu(device: &Device) -> Result<f64> {
    let mut inputs = Inputs(26);
    worst_of([1.0, 8.0, 1e5], |reach| {
        let (gate, x) = (inputs.values(17_001, reach), inputs.values(17_001, 2.0));
        let given = [&device.rows_of(&gate, 1)?, &device.rows_of(&x, 1)?];
        let out = device.output([x.len(), 1], |out| device.kernels().gated_gelu(given, out))?;
        Ok(error(&out, &reference::gated_gelu(&wide(&gate), &wide(&x))))
    })
}

fn gated_gelu_backward(device: &Device) -> Result<f64> {
    let mut inputs = Inputs(27);
    let [gate, x, d_out] = [5.0, 2.0, 1.0].map(|reach| inputs.values(201, reach));
    let given = [&device.rows_of(&gate, 1)?, &device.rows_of(&x, 1)?];
    let (d_gate, d_x) = (device.rows_of(&d_out, 1)?, device.poisoned([201, 1])?);
    device.kernels().gated_gelu_backward(given, &d_gate, &d_x)?;
    let [gate, x, d_out] = [gate, x, d_out].map(|x| wide(&x));
    let forward = reference::gated_gelu;
    Ok(worst([
        error(&d_gate.to_vec()?, &numerical_gradient(&gate, &d_out, |gate| forward(gate, &x))),
        error(&d_x.to_vec()?, &numerical_gradient(&x, &d_out, |x| forward(&gate, x))),
    ]))
}

fn tanh(device: &Device) -> Result<f64> {
    let x = Inputs(24).values(2001, 12.0);
    let out =
        device.output([x.len(), 1], |out| device.kernels().tanh(&device.rows_of(&x, 1)?, out))?;
    Ok(error(&out, &reference::tanh(&wide(&x))))
}

fn tanh_backward(device: &Device) -> Result<f64> {
    let mut inputs = Inputs(25);
    let (x, d_out) = (inputs.values(201, 3.0), inputs.values(201, 1.0));
    let (out, d_x) = (device.poisoned([201, 1])?, device.rows_of(&d_out, 1)?);
    device.kernels().tanh(&device.rows_of(&x, 1)?, &out)?;
    device.kernels().tanh_backward(&out, &d_x)?;
    Ok(error(&d_x.to_vec()?, &numerical_gradient(&wide(&x), &wide(&d_out), reference::tanh)))
}

fn embedding(device: &Device) -> Result<f64> {
    let mut inputs = Inputs(18);
    let (table, ids) = (inputs.values(11 * 139, 1.0), inputs.ids(30, 11));
    let out = device.output([30, 139], |out| {
        device.kernels().embed(&device.rows_of(&table, 139)?, &device.indices(&ids)?, 3.0, out)
    })?;
    Ok(error(&out, &reference::embed(&wide(&table), 139, &ids, 3.0)))
}

fn embedding_backward(device: &Device) -> Result<f64> {
    let mut inputs = Inputs(19);
    worst_of([[70, 40, 3], [5, 3, 139]], |[count, tokens, width]| {
        let (d_out, ids) = (inputs.values(count * width, 1.0), inputs.ids(count, tokens));
        let (d_table, on_device) = (device.zeros([tokens, width])?, device.rows_of(&d_out, width)?);
        device.kernels().embed_backward(&on_device, &device.indices(&ids)?, 3.0, &d_table)?;
        let forward = |table: &[f64]| reference::embed(table, width, &ids, 3.0);
        let expected = numerical_gradient(&vec![0.0; tokens * width], &wide(&d_out), forward);
        Ok(error(&d_table.to_vec()?, &expected))
    })
}

/// The mask must also drop its share, and be unrelated to another seed's.
fn dropout(device: &Device) -> Result<f64> {
    let x = Inputs(20).values(50_001, 1.0);
    let [mask, other] = [1, 2].map(|seed| Dropout { rate: 0.3, seed });
    let share = |test: &dyn Fn(usize) -> bool| {
        (0..x.len()).filter(|&index| test(index)).count() as f64 / x.len() as f64
    };
    let fair = (share(&|index| mask.keeps(index)) - 0.7).abs() < 0.01
        && (share(&|index| mask.keeps(index) && other.keeps(index)) - 0.49).abs() < 0.01;
    let out = device
        .output([x.len(), 1], |out| device.kernels().dropout(mask, &device.rows_of(&x, 1)?, out))?;
    Ok(if fair { error(&out, &reference::dropout(mask, &wide(&x))) } else { f64::INFINITY })
}

fn add(device: &Device) -> Result<f64> {
    let (x, kernels) = (Inputs(21).values(40_003, 1.0), device.kernels());
    let out = device.output([x.len(), 1], |out| {
        let copy = device.poisoned(out.shape())?;
        kernels.copy(&device.rows_of(&x, 1)?, &copy)?;
        kernels.fill(0.25, out)?;
        kernels.add(&copy, out)
    })?;
    Ok(error(&out, &wide(&x).iter().map(|x| x + 0.25).collect::<Vec<_>>()))
}

fn gradient_norm(device: &Device) -> Result<f64> {
    let x = Inputs(22).values(40_003, 1.0);
    let (first, rest) = (device.rows_of(&x[..700], 1)?, device.rows_of(&x[700..], 1)?);
    let sum = device.kernels().sum_of_squares(&[&rest, &first])?;
    Ok(error(&[sum as f32], &[wide(&x).iter().map(|x| x * x).sum()]))
}

fn adamw(device: &Device) -> Result<f64> {
    const COUNT: usize = 20_001;
    let mut inputs = Inputs(23);
    let start = inputs.values(COUNT, 1.0);
    let state = [device.rows_of(&start, 1)?, device.zeros([COUNT, 1])?, device.zeros([COUNT, 1])?];
    let mut expected: Vec<[f64; 3]> =
        start.iter().map(|&weight| [weight.into(), 0.0, 0.0]).collect();
    for step in 1..=3 {
        let adam = AdamW {
            learning_rate: 0.1,
            beta1: 0.9,
            beta2: 0.98,
            epsilon: 1e-3,
            weight_decay: 0.1,
            step,
            gradient_scale: 0.5,
        };
        let (gradient, [weights, first, second]) = (inputs.values(COUNT, 1.0), &state);
        device.kernels().adamw(adam, &device.rows_of(&gradient, 1)?, [first, second], weights)?;
        expected
            .iter_mut()
            .zip(gradient)
            .for_each(|(state, g)| *state = reference::adamw(adam, g.into(), *state));
    }
    worst_of(0..3, |part| {
        let column: Vec<f64> = expected.iter().map(|state| state[part]).collect();
        Ok(error(&state[part].to_vec()?, &column))
    })
}
