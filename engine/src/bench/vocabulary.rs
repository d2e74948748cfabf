//! What is done with logits: the loss, and the choice of tokens.

use std::cell::Cell;
use std::rc::Rc;

use emend_kernels::{Candidate, CrossEntropy, Matrix, reference};

use super::Work;
use super::checks::{difference, ends, project};
use super::setup::{Rotation, Setup, bytes};
use crate::backend::{Output, Packed, Projection, ProjectionGradients};
use crate::selftest::wide;
use crate::{Indices, LinearOptions, Loss, Result, Tensor};

const SMOOTHING: f32 = 0.1;

fn row_loss(logits: &[f64], target: u32) -> f64 {
    let loss = CrossEntropy { targets: &[target], smoothing: SMOOTHING, gradient_scale: 1.0 };
    reference::cross_entropy(logits, loss)
}

/// Without the projection, which is a product. Each call's gradient is the next one's logits; the
/// time does not depend on their values.
pub(super) fn cross_entropy(setup: &mut Setup) -> Result<Work> {
    let (shape @ [rows, vocabulary], device) = (setup.sizes(), setup.device.clone());
    setup.count(5 * rows * vocabulary, 2 * rows * vocabulary);
    let backward = setup.backward;
    let logits = if backward { setup.updated(shape)? } else { setup.random(shape)? };
    let (losses, ids) = (setup.output([rows, 1])?, setup.inputs.ids(rows, vocabulary));
    for row in ends(rows, 1) {
        let (exact, target) = (device.sample(&logits, row.clone())?, ids[row.start]);
        let forward = |logits: &[f64]| vec![row_loss(logits, target)];
        setup.checks.rows(&losses, row.clone(), forward(&exact));
        if backward {
            setup.checks.gradient((&logits, row), (&exact, &[1.0]), forward);
        }
    }
    let targets = setup.indices(&ids)?;
    Ok(Box::new(move || {
        device.kernels().logit_losses(&logits, &targets, SMOOTHING, backward, &losses)
    }))
}

/// The projection and its loss, with the vocabulary frozen as under LoRA.
struct Problem {
    x: Tensor,
    vocabulary: Rotation,
    targets: Indices,
    /// The transposed vocabulary, and the input's gradient.
    gradient: Option<(Packed, Tensor)>,
    total: Rc<Cell<f64>>,
}

/// Two rows take turns, so that the reference can afford the whole batch's loss.
fn problem(setup: &mut Setup) -> Result<Problem> {
    let [rows, tokens, depth] = setup.sizes();
    setup.count(rows * tokens * (2 * depth + 5), rows * tokens * (2 * depth + 2));
    setup.expect_room([rows, depth])?;
    setup.waits = true;
    let (pair, ids) = (setup.values([2, depth], 1.0)?, setup.inputs.ids(2, tokens));
    let x = setup.input(&pair.repeat(rows.div_ceil(2))[..rows * depth], depth)?;
    let targets = setup.indices(&ids.repeat(rows.div_ceil(2))[..rows])?;
    let weights = setup.weight_values([tokens, depth])?;
    let exact = |row: usize| wide(&pair[row % 2 * depth..][..depth]);
    let loss = |x: &[f64], row: usize| row_loss(&project(x, &weights), ids[row % 2]);
    let total = [0, 1].map(|row| ((rows + 1 - row) / 2) as f64 * loss(&exact(row), row));
    let total = setup.checks.number(total[0] + total[1]);

    let before = setup.held;
    let (vocabulary, mut gradient) = (setup.weights(&weights, depth)?, None);
    if setup.backward {
        // The transpose is as large again.
        let weight_bytes = setup.held - before;
        setup.held += weight_bytes;
        setup.traffic += weight_bytes;
        let transposed = Matrix::new(&weights, depth).transpose();
        let transposed = setup.device.kernels().pack_host(transposed, setup.precision)?;
        let (d_x, last) = (setup.output(x.shape())?, rows - 1);
        setup.checks.gradient((&d_x, last..rows), (&exact(last), &[1.0]), |x| vec![loss(x, last)]);
        gradient = Some((transposed, d_x));
    }
    Ok(Problem { x, vocabulary, targets, gradient, total })
}

pub(super) fn projected(setup: &mut Setup) -> Result<Work> {
    let Problem { x, mut vocabulary, targets, gradient, total } = problem(setup)?;
    let (device, loss) =
        (setup.device.clone(), Loss { label_smoothing: SMOOTHING, gradient_scale: 1.0 });
    Ok(Box::new(move || {
        let logits = Projection { x: &x, vocabulary: vocabulary.next(), bias: None };
        let gradients = gradient.as_ref().map(|(transposed, d_x)| ProjectionGradients {
            transposed,
            d_x,
            d_weights: None,
        });
        total.set(device.kernels().cross_entropy(logits, &targets, loss, gradients)?);
        Ok(())
    }))
}

/// All the logits are written out, and their gradient is a second tensor, as autograd would have it.
pub(super) fn projected_unfused(setup: &mut Setup) -> Result<Work> {
    let Problem { x, mut vocabulary, targets, gradient, total } = problem(setup)?;
    let ([rows, tokens], device) = (setup.sizes(), setup.device.clone());
    let (logits, d_logits) =
        (setup.intermediate([rows, tokens])?, setup.intermediate([rows, tokens])?);
    let losses = setup.intermediate([rows, 1])?;
    Ok(Box::new(move || {
        let (kernels, options) = (device.kernels(), LinearOptions::default());
        kernels.matmul(x.operand(), vocabulary.next(), Output::new(&logits, options))?;
        kernels.copy(&logits, &d_logits)?;
        kernels.logit_losses(&d_logits, &targets, SMOOTHING, gradient.is_some(), &losses)?;
        if let Some((transposed, d_x)) = &gradient {
            kernels.matmul(d_logits.operand(), transposed, Output::new(d_x, options))?;
        }
        total.set(wide(&losses.to_vec()?).iter().sum());
        Ok(())
    }))
}

/// The projection and the `k` likeliest tokens, for one model or an ensemble.
pub(super) fn top_k(setup: &mut Setup, members: usize) -> Result<Work> {
    let ([rows, tokens, depth, k], device) = (setup.sizes(), setup.device.clone());
    setup.count(members * rows * tokens * (2 * depth + 4), 0);
    let (mut models, mut last_logits) = (Vec::new(), Vec::new());
    for _ in 0..members {
        let (x, weights) = (setup.random([rows, depth])?, setup.weight_values([tokens, depth])?);
        last_logits.push(project(&device.sample(&x, rows - 1..rows)?, &weights));
        models.push((x, setup.weights(&weights, depth)?));
    }
    setup.expect_room([rows, 2 * k])?;
    setup.held += bytes([rows, 2 * k]);
    let out = device.buffer_of(&vec![Candidate { token: 0, log_prob: f32::NAN }; rows * k])?;

    // Rounding may swap close tokens. Each must have its own probability, and that of its rank.
    let (log_probs, found) = (reference::log_mean_softmax(&last_logits), out.clone());
    setup.checks.add(move |_| {
        let found = found.to_vec::<Candidate>()?.split_off((rows - 1) * k);
        let mut ranked = log_probs.clone();
        ranked.sort_by(|a, b| b.total_cmp(a));
        let own = |choice: &Candidate| *log_probs.get(choice.token as usize).unwrap_or(&f64::NAN);
        let expected: Vec<f64> = found.iter().map(own).chain(ranked.drain(..k)).collect();
        let claimed: Vec<f64> = found.iter().map(|choice| choice.log_prob.into()).collect();
        Ok(difference(&claimed.repeat(2), &expected))
    });
    Ok(Box::new(move || {
        let projections: Vec<_> = models
            .iter_mut()
            .map(|(x, weights)| Projection { x, vocabulary: weights.next(), bias: None })
            .collect();
        match projections[..] {
            [alone] => device.kernels().top_k(alone, k, &out),
            _ => device.kernels().ensemble_top_k(&projections, k, &out),
        }
    }))
}
