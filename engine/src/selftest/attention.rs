//! Cases for attention. Only a GPU rounds its operands; the CPU's is f32 at every precision.

use emend_kernels::reference::{self, numerical_gradient};
use emend_kernels::{Attention, Precision, Span};

use super::{Case, Check, Inputs, difference_in_bits, error, wide, worst, worst_of};
use crate::{Device, Result, backend};

pub(super) const CASES: &[Case] = &[
    ("attention", Check::Rounded(forward)),
    ("attention cached", Check::Exact(cached)),
    ("attention backward", Check::Rounded(backward)),
];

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

fn random_inputs(attention: &Attention, inputs: &mut Inputs) -> [Vec<f32>; 3] {
    let queries: u32 = attention.spans.iter().map(|span| span.queries).sum();
    let keys: u32 = attention.spans.iter().map(|span| span.keys).sum();
    [queries, keys, keys].map(|rows| inputs.values(rows as usize * attention.width(), 2.0))
}

/// Puts a problem on the device, and hands it to `task`.
fn with_problem<R>(
    (device, precision): (&Device, Precision),
    attention: &Attention,
    [queries, keys, values]: [&[f32]; 3],
    task: impl FnOnce(backend::Attention) -> Result<R>,
) -> Result<R> {
    let plan = &device.attention_plan(attention.spans, attention.causal, attention.key_rows)?;
    let upload = |values| device.rows_of(values, attention.width());
    let inputs = [&upload(queries)?, &upload(keys)?, &upload(values)?];
    task(backend::Attention { inputs, heads: attention.heads, plan, precision })
}

fn attend(
    on: (&Device, Precision),
    attention: &Attention,
    inputs: [&[f32]; 3],
) -> Result<Vec<f32>> {
    with_problem(on, attention, inputs, |problem| {
        on.0.output(problem.inputs[0].shape(), |out| on.0.kernels().attention(problem, out))
    })
}

/// Among the spans are one-token sentences, and queries with no key at all.
fn forward(device: &Device, precision: Precision) -> Result<f64> {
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
        let attention = Attention { heads: 5, head_width, spans, causal, key_rows: None };
        let [q, k, v] = random_inputs(&attention, &mut inputs);
        Ok(error(
            &attend((device, precision), &attention, [&q, &k, &v])?,
            &reference::attention(&attention, &wide(&q), &wide(&k), &wide(&v)),
        ))
    })
}

/// The last queries of a sentence, reading scattered keys, get exactly what the whole sentence got.
fn cached(device: &Device, precision: Precision) -> Result<f64> {
    const LENGTH: u32 = 41;
    let whole = spans(&[[LENGTH, LENGTH]]);
    let whole = Attention { heads: 2, head_width: 20, spans: &whole, causal: true, key_rows: None };
    let width = whole.width();
    let [q, k, v] = random_inputs(&whole, &mut Inputs(12));
    let expected = attend((device, Precision::F32), &whole, [&q, &k, &v])?;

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
    worst_of([1, 5], |queries| {
        let cached =
            Attention { spans: &spans(&[[queries, LENGTH]]), key_rows: Some(&rows), ..whole };
        let first = (LENGTH - queries) as usize * width;
        let out = attend((device, precision), &cached, [&q[first..], &keys, &values])?;
        let reference =
            reference::attention(&cached, &wide(&q[first..]), &wide(&keys), &wide(&values));
        Ok(worst([difference_in_bits(&out, &expected[first..]), error(&out, &reference)]))
    })
}

fn backward(device: &Device, precision: Precision) -> Result<f64> {
    let mut inputs = Inputs(13);
    let (own, cross) = (spans(&[[1, 1], [5, 5]]), spans(&[[2, 18], [2, 0], [3, 1]]));
    let (long, late) = (spans(&[[35, 35]]), spans(&[[18, 37]]));
    let variants =
        [(&own, true, 2, 50), (&cross, false, 2, 18), (&long, true, 1, 4), (&late, true, 1, 4)];
    worst_of(variants, |(spans, causal, heads, head_width)| {
        let attention = Attention { heads, head_width, spans, causal, key_rows: None };
        let [q, k, v] = random_inputs(&attention, &mut inputs);
        let d_out = inputs.values(q.len(), 1.0);
        let found = with_problem((device, precision), &attention, [&q, &k, &v], |problem| {
            let poisoned = |index: usize| device.poisoned(problem.inputs[index].shape());
            let d_inputs = [poisoned(0)?, poisoned(1)?, poisoned(2)?];
            let d_out = device.rows_of(&d_out, attention.width())?;
            device.kernels().attention_backward(problem, &d_out, d_inputs.each_ref())?;
            Ok(d_inputs)
        })?;
        let (exact, d_out) = ([q, k, v].map(|x| wide(&x)), wide(&d_out));
        worst_of(0..3, |index| {
            let expected = numerical_gradient(&exact[index], &d_out, |nudged| {
                let [q, k, v] = [0, 1, 2].map(|i| if i == index { nudged } else { &exact[i] });
                reference::attention(&attention, q, k, v)
            });
            Ok(error(&found[index].to_vec()?, &expected))
        })
    })
}
