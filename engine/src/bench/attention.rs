//! Attention: over whole sentences, over a key/value cache, and in separate steps.

use emend_kernels::{Span, reference};

use super::Work;
use super::checks::ends;
use super::setup::Setup;
use super::unfused::{plain, transposed};
use crate::backend::Attention;
use crate::selftest::wide;
use crate::{Result, Scoring, Tensor};

/// T5's position bias has a row for each offset of up to 128.
const BIAS_ROWS: usize = 257;

struct Problem {
    /// Queries, keys and values.
    inputs: [Tensor; 3],
    out: Tensor,
    /// The output's gradient, and the inputs'.
    gradients: Option<(Tensor, [Tensor; 3])>,
}

fn spans(sentences: usize, queries: usize, keys: usize) -> Vec<Span> {
    let (queries, keys) = (queries as u32, keys as u32);
    let span = |n| Span { first_query: n * queries, queries, first_key: n * keys, keys };
    (0..sentences as u32).map(span).collect()
}

/// Each sentence's last `queries` positions attend.
fn problem(
    setup: &mut Setup,
    sizes: [usize; 4],
    queries: usize,
    causal: bool,
    bias: Option<&Tensor>,
) -> Result<Problem> {
    let ([sentences, length, heads, head_width], device) = (sizes, setup.device.clone());
    let width = heads * head_width;
    let unseen = if causal { queries * (queries - 1) / 2 } else { 0 };
    // Two products forward, and four backward.
    let product = 2 * sentences * (queries * length - unseen) * width;
    setup.count(2 * product, 4 * product);
    let mut matrix = |rows: usize| {
        let values = setup.values([sentences * rows, width], 2.0)?;
        setup.input(&values, width)
    };
    let inputs = [matrix(queries)?, matrix(length)?, matrix(length)?];
    let out = setup.output(inputs[0].shape())?;
    let gradients = match setup.gradients(inputs.each_ref())? {
        Some(d_inputs) => Some((setup.random(out.shape())?, d_inputs)),
        None => None,
    };

    let spans = &spans(1, queries, length);
    let scale = Scoring::scaled(head_width).scale;
    let alone =
        emend_kernels::Attention { heads, head_width, spans, causal, key_rows: None, scale };
    let bias = bias.map(Tensor::to_vec).transpose()?.map(|values| wide(&values));
    for (own, keys) in ends(sentences, queries).into_iter().zip(ends(sentences, length)) {
        let rows = [own.clone(), keys.clone(), keys];
        let [q, k, v] = [0, 1, 2].map(|index| device.sample(&inputs[index], rows[index].clone()));
        let exact = [q?, k?, v?];
        let forward = |inputs: [&[f64]; 3]| reference::attention(&alone, inputs, bias.as_deref());
        setup.checks.rows(&out, own.clone(), forward(exact.each_ref().map(Vec::as_slice)));
        let Some((d_out, d_inputs)) = &gradients else { continue };
        let d_out = device.sample(d_out, own)?;
        for (index, found) in d_inputs.iter().zip(rows).enumerate() {
            setup.checks.gradient(found, (&exact[index], &d_out), |nudged| {
                forward([0, 1, 2].map(|other| if other == index { nudged } else { &exact[other] }))
            });
        }
    }
    Ok(Problem { inputs, out, gradients })
}

pub(super) fn fused(setup: &mut Setup, causal: bool, biased: bool) -> Result<Work> {
    let sizes @ [sentences, length, heads, head_width] = setup.sizes();
    let bias = biased.then(|| setup.random([BIAS_ROWS, heads])).transpose()?;
    let d_bias =
        (biased && setup.backward).then(|| setup.updated([BIAS_ROWS, heads])).transpose()?;
    let Problem { inputs, out, gradients } = problem(setup, sizes, length, causal, bias.as_ref())?;
    let (device, precision) = (setup.device.clone(), setup.precision);
    let plan = device.attention_plan(&spans(sentences, length, length), causal, None)?;
    Ok(Box::new(move || {
        let scoring = Scoring { bias: bias.as_ref(), ..Scoring::scaled(head_width) };
        let attention =
            Attention { inputs: inputs.each_ref(), heads, scoring, plan: &plan, precision };
        device.kernels().attention(attention, &out)?;
        let Some((d_out, d_inputs)) = &gradients else { return Ok(()) };
        device.kernels().attention_backward(attention, d_out, d_inputs.each_ref(), d_bias.as_ref())
    }))
}

/// A decoding step: one query for each hypothesis, whose keys are found through a list of rows.
pub(super) fn cached(setup: &mut Setup) -> Result<Work> {
    let sizes @ [sentences, length, heads, head_width] = setup.sizes();
    let Problem { inputs, out, .. } = problem(setup, sizes, 1, true, None)?;
    let (device, precision) = (setup.device.clone(), setup.precision);
    let rows: Vec<u32> = (0..(sentences * length) as u32).collect();
    let plan = device.attention_plan(&spans(sentences, 1, length), true, Some(&rows))?;
    Ok(Box::new(move || {
        let scoring = Scoring::scaled(head_width);
        let attention =
            Attention { inputs: inputs.each_ref(), heads, scoring, plan: &plan, precision };
        device.kernels().attention(attention, &out)
    }))
}

/// Products and a softmax, with the scores written out. Its inputs come head by head, which spares
/// it the copies that would put them so.
pub(super) fn unfused(setup: &mut Setup) -> Result<Work> {
    let [sentences, length, heads, width] = setup.sizes();
    let Problem { inputs: [q, k, v], out, gradients } =
        problem(setup, [sentences * heads, length, 1, width], length, false, None)?;
    let weights = setup.intermediate([q.rows(), length])?;
    let d_scores = setup.backward.then(|| setup.intermediate(weights.shape())).transpose()?;
    let (device, scale) = (setup.device.clone(), (width as f32).sqrt().recip());
    let (pairs, mixing) = ([length, length, width], [length, width, length]);
    Ok(Box::new(move || {
        device.batched_product([plain(&q), plain(&k)], pairs, &weights)?;
        device.softmax(&weights, scale)?;
        device.batched_product([plain(&weights), transposed(&v)], mixing, &out)?;
        let Some(((d_out, [d_q, d_k, d_v]), d_scores)) = gradients.as_ref().zip(d_scores.as_ref())
        else {
            return Ok(());
        };
        device.batched_product([transposed(&weights), transposed(d_out)], mixing, d_v)?;
        device.batched_product([plain(d_out), plain(&v)], pairs, d_scores)?;
        device.softmax_backward(&weights, d_scores, scale)?;
        device.batched_product([plain(d_scores), transposed(&k)], mixing, d_q)?;
        device.batched_product([transposed(d_scores), transposed(&q)], mixing, d_k)
    }))
}
