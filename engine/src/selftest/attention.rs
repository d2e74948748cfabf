//! Cases for attention. Only a GPU rounds its operands; the CPU's is f32 at every precision.

use emend_kernels::reference::{self, numerical_gradient};
use emend_kernels::{Attention, Precision, Span};

use super::{Case, Check, Inputs, difference_in_bits, error, wide, worst, worst_of};
use crate::{Device, Result, Scoring, backend};

pub(super) const CASES: &[Case] = &[
    ("attention", Check::Rounded(forward::<false>)),
    ("attention cached", Check::Exact(cached::<false>)),
    ("attention backward", Check::Rounded(backward::<false>)),
    ("attention with bias", Check::Rounded(forward::<true>)),
    ("attention with bias cached", Check::Exact(cached::<true>)),
    ("attention with bias backward", Check::Rounded(backward::<true>)),
];

/// The position bias reaches three keys each way, so longer spans also use its ends.
const BIAS_ROWS: usize = 7;

/// Packs sentences with the given numbers of queries and keys.
fn spans(lengths: &[[u32; 2]]) -> Vec<Span> {
    let (mut first_query, mut first_key) = (0, 0);
    let next = |&[queries, keys]: &[u32; 2]| {
        let span = Span { first_query, queries, first_key, keys };
        (first_query, first_key) = (first_query + queries, first_key + keys);
        span
    };
    lengths.iter().map(next).collect()
}

fn layout(
    spans: &[Span],
    causal: bool,
    [heads, head_width]: [usize; 2],
    biased: bool,
) -> Attention<'_> {
    // A second scale shows that kernels use the one that they are given.
    let scale = Scoring::scaled(head_width).scale * if biased { 0.5 } else { 1.0 };
    Attention { heads, head_width, spans, causal, key_rows: None, scale }
}

/// Queries, keys, values and the bias, which is empty if there is none.
fn random_inputs(attention: &Attention, biased: bool, inputs: &mut Inputs) -> [Vec<f32>; 4] {
    let queries: u32 = attention.spans.iter().map(|span| span.queries).sum();
    let keys: u32 = attention.spans.iter().map(|span| span.keys).sum();
    let [queries, keys] = [queries, keys].map(|rows| rows as usize * attention.width());
    let bias = usize::from(biased) * BIAS_ROWS * attention.heads;
    [queries, keys, keys, bias].map(|count| inputs.values(count, 2.0))
}

fn exactly(attention: &Attention, [queries, keys, values, bias]: [&[f64]; 4]) -> Vec<f64> {
    reference::attention(attention, [queries, keys, values], (!bias.is_empty()).then_some(bias))
}

/// Puts a problem on the device, and hands it to `task`.
fn with_problem<R>(
    (device, precision): (&Device, Precision),
    attention: &Attention,
    [queries, keys, values, bias]: [&[f32]; 4],
    task: impl FnOnce(backend::Attention) -> Result<R>,
) -> Result<R> {
    let &Attention { heads, scale, spans, causal, key_rows, .. } = attention;
    let plan = &device.attention_plan(spans, causal, key_rows)?;
    let upload = |values| device.rows_of(values, attention.width());
    let inputs = [&upload(queries)?, &upload(keys)?, &upload(values)?];
    let bias = (!bias.is_empty()).then(|| device.rows_of(bias, heads)).transpose()?;
    let scoring = Scoring { scale, bias: bias.as_ref() };
    task(backend::Attention { inputs, heads, scoring, plan, precision })
}

/// The output, and its error.
fn attend(
    on: (&Device, Precision),
    attention: &Attention,
    inputs: [&[f32]; 4],
) -> Result<(Vec<f32>, f64)> {
    let out = with_problem(on, attention, inputs, |problem| {
        on.0.output(problem.inputs[0].shape(), |out| on.0.kernels().attention(problem, out))
    })?;
    let error = error(&out, &exactly(attention, inputs.map(wide).each_ref().map(|x| &x[..])));
    Ok((out, error))
}

/// Among the spans are one-token sentences, and queries with no key at all.
fn forward<const BIASED: bool>(device: &Device, precision: Precision) -> Result<f64> {
    let mut inputs = Inputs(11);
    let own = spans(&[[1, 1], [37, 37], [4, 4]]);
    let cross = spans(&[[3, 20], [1, 1], [2, 0], [19, 2]]);
    let variants = [
        (&own, false, 64),
        (&own, true, 50),
        (&cross, false, 7),
        (&cross, false, 8),
        (&own, true, 128),
    ];
    worst_of(variants, |(spans, causal, head_width)| {
        let attention = layout(spans, causal, [5, head_width], BIASED);
        let [q, k, v, bias] = random_inputs(&attention, BIASED, &mut inputs);
        Ok(attend((device, precision), &attention, [&q, &k, &v, &bias])?.1)
    })
}

/// The last queries of a sentence, reading scattered keys, get exactly what the whole sentence got.
fn cached<const BIASED: bool>(device: &Device, precision: Precision) -> Result<f64> {
    const LENGTH: u32 = 41;
    let whole = spans(&[[LENGTH, LENGTH]]);
    let whole = layout(&whole, true, [2, 20], BIASED);
    let width = whole.width();
    let [q, k, v, bias] = random_inputs(&whole, BIASED, &mut Inputs(12));
    let (expected, _) = attend((device, Precision::F32), &whole, [&q, &k, &v, &bias])?;

    let rows: Vec<u32> = (0..LENGTH).map(|key| key * 7 % 50).collect();
    let scatter = |x: &[f32]| {
        device.output([50, width], |cache| {
            device.kernels().scatter_rows(
                &device.rows_of(x, width)?,
                &device.indices(&rows)?,
                cache,
            )
        })
    };
    let (keys, values) = (scatter(&k)?, scatter(&v)?);
    worst_of([1, 2, 3, 5], |queries| {
        let cached =
            Attention { spans: &spans(&[[queries, LENGTH]]), key_rows: Some(&rows), ..whole };
        let first = (LENGTH - queries) as usize * width;
        let (out, error) =
            attend((device, precision), &cached, [&q[first..], &keys, &values, &bias])?;
        Ok(worst([difference_in_bits(&out, &expected[first..]), error]))
    })
}

/// A bias is tried both frozen and learning, for which a GPU has different kernels.
fn backward<const BIASED: bool>(device: &Device, precision: Precision) -> Result<f64> {
    let mut inputs = Inputs(13);
    let (own, cross) = (spans(&[[1, 1], [5, 5]]), spans(&[[2, 18], [2, 0], [3, 1]]));
    let (long, late) = (spans(&[[35, 35]]), spans(&[[18, 37]]));
    let variants = match BIASED {
        false => [
            (&own, true, [2, 50]),
            (&cross, false, [2, 18]),
            (&long, true, [1, 4]),
            (&late, true, [1, 4]),
        ],
        true => [
            (&own, false, [5, 2]),
            (&cross, false, [2, 2]),
            (&long, false, [1, 2]),
            (&late, true, [1, 2]),
        ],
    };
    worst_of(variants, |(spans, causal, heads)| {
        let attention = layout(spans, causal, heads, BIASED);
        let given = random_inputs(&attention, BIASED, &mut inputs);
        let given = given.each_ref().map(|x| &x[..]);
        let d_out = inputs.values(given[0].len(), 1.0);
        let exact = given.map(wide);
        let expected = [0, 1, 2, 3].map(|index| {
            numerical_gradient(&exact[index], &wide(&d_out), |nudged| {
                exactly(
                    &attention,
                    [0, 1, 2, 3].map(|i| if i == index { nudged } else { &exact[i] }),
                )
            })
        });
        worst_of([false, true].into_iter().filter(|&learns| BIASED || !learns), |learns| {
            with_problem((device, precision), &attention, given, |problem| {
                let poisoned = |index: usize| device.poisoned(problem.inputs[index].shape());
                let d_inputs = [poisoned(0)?, poisoned(1)?, poisoned(2)?];
                let d_bias =
                    learns.then(|| device.zeros([BIAS_ROWS, attention.heads])).transpose()?;
                let d_out = device.rows_of(&d_out, attention.width())?;
                device.kernels().attention_backward(
                    problem,
                    &d_out,
                    d_inputs.each_ref(),
                    d_bias.as_ref(),
                )?;
                let found = d_inputs.iter().chain(&d_bias).zip(&expected);
                worst_of(found, |(found, expected)| Ok(error(&found.to_vec()?, expected)))
            })
        })
    })
}
