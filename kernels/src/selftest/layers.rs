//! Cases for the kernels that always compute in f32.

use super::{Inputs, difference_in_bits, error, poisoned, wide, worst};
use crate::cpu::{AttentionGradients, AttentionInputs, Cpu, LayerNorm, Moments};
use crate::reference::{self, numerical_gradient};
use crate::{Activation, AdamW, Attention, Dropout, Matrix, Span};

type Case = (&'static str, fn(&Cpu) -> f64);

pub(super) const CASES: [Case; 13] = [
    ("attention", attention),
    ("attention cached", cached_attention),
    ("attention backward", attention_backward),
    ("layer_norm", layer_norm),
    ("layer_norm backward", layer_norm_backward),
    ("activation", activation),
    ("activation backward", activation_backward),
    ("embedding", embedding),
    ("embedding backward", embedding_backward),
    ("dropout", dropout),
    ("add", add),
    ("gradient_norm", gradient_norm),
    ("adamw", adamw),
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

fn attention_inputs(attention: &Attention, inputs: &mut Inputs) -> [Vec<f32>; 3] {
    let queries: u32 = attention.spans.iter().map(|span| span.queries).sum();
    let keys: u32 = attention.spans.iter().map(|span| span.keys).sum();
    [queries, keys, keys].map(|rows| inputs.values(rows as usize * attention.width(), 2.0))
}

fn attend(cpu: &Cpu, attention: &Attention, [queries, keys, values]: [&[f32]; 3]) -> Vec<f32> {
    let mut out = poisoned(queries.len());
    cpu.attention(attention, AttentionInputs { queries, keys, values }, &mut out);
    out
}

fn attention(cpu: &Cpu) -> f64 {
    let mut inputs = Inputs(11);
    let (own, cross) = (spans(&[[1, 1], [37, 37], [4, 4]]), spans(&[[3, 20], [1, 1], [9, 2]]));
    worst([(&own, false, 64), (&own, true, 50), (&cross, false, 7)].map(
        |(spans, causal, head_width)| {
            let attention = Attention { heads: 3, head_width, spans, causal, key_rows: None };
            let [q, k, v] = attention_inputs(&attention, &mut inputs);
            error(
                &attend(cpu, &attention, [&q, &k, &v]),
                &reference::attention(&attention, &wide(&q), &wide(&k), &wide(&v)),
            )
        },
    ))
}

/// The last queries of a sentence, reading scattered keys, get exactly what the whole sentence got.
fn cached_attention(cpu: &Cpu) -> f64 {
    const LENGTH: u32 = 21;
    let whole = spans(&[[LENGTH, LENGTH]]);
    let whole = Attention { heads: 2, head_width: 20, spans: &whole, causal: true, key_rows: None };
    let width = whole.width();
    let [q, k, v] = attention_inputs(&whole, &mut Inputs(12));
    let expected = attend(cpu, &whole, [&q, &k, &v]);

    let rows: Vec<u32> = (0..LENGTH).map(|key| key * 7 % 50).collect();
    let [keys, values] = [k, v].map(|x| {
        let mut cache = poisoned(50 * width);
        cpu.scatter_rows(Matrix::new(&x, width), &rows, &mut cache);
        cache
    });
    worst([1, 5].map(|queries| {
        let cached =
            Attention { spans: &spans(&[[queries, LENGTH]]), key_rows: Some(&rows), ..whole };
        let first = (LENGTH - queries) as usize * width;
        let out = attend(cpu, &cached, [&q[first..], &keys, &values]);
        let reference =
            reference::attention(&cached, &wide(&q[first..]), &wide(&keys), &wide(&values));
        worst([difference_in_bits(&out, &expected[first..]), error(&out, &reference)])
    }))
}

fn attention_backward(cpu: &Cpu) -> f64 {
    let mut inputs = Inputs(13);
    let (own, cross) = (spans(&[[1, 1], [5, 5]]), spans(&[[2, 18], [3, 1]]));
    worst([(&own, true), (&cross, false)].map(|(spans, causal)| {
        let attention = Attention { heads: 2, head_width: 18, spans, causal, key_rows: None };
        let [q, k, v] = attention_inputs(&attention, &mut inputs);
        let d_out = inputs.values(q.len(), 1.0);
        let [mut d_q, mut d_k, mut d_v] = [&q, &k, &v].map(|x| poisoned(x.len()));
        cpu.attention_backward(
            &attention,
            AttentionInputs { queries: &q, keys: &k, values: &v },
            &d_out,
            AttentionGradients { queries: &mut d_q, keys: &mut d_k, values: &mut d_v },
        );
        let [q, k, v, d_out] = [q, k, v, d_out].map(|x| wide(&x));
        worst([
            error(
                &d_q,
                &numerical_gradient(&q, &d_out, |q| reference::attention(&attention, q, &k, &v)),
            ),
            error(
                &d_k,
                &numerical_gradient(&k, &d_out, |k| reference::attention(&attention, &q, k, &v)),
            ),
            error(
                &d_v,
                &numerical_gradient(&v, &d_out, |v| reference::attention(&attention, &q, &k, v)),
            ),
        ])
    }))
}

fn layer_norm(cpu: &Cpu) -> f64 {
    let mut inputs = Inputs(14);
    worst([[0, 4], [1, 1], [3, 37], [50, 768]].map(|[rows, width]| {
        let x: Vec<f32> = inputs.values(rows * width, 3.0).iter().map(|x| x + 5.0).collect();
        let (gain, bias) = (inputs.values(width, 2.0), inputs.values(width, 1.0));
        let mut out = poisoned(x.len());
        cpu.layer_norm(LayerNorm { gain: &gain, bias: &bias, epsilon: 1e-5 }, &x, &mut out);
        error(&out, &reference::layer_norm(&wide(&x), &wide(&gain), &wide(&bias), 1e-5))
    }))
}

fn layer_norm_backward(cpu: &Cpu) -> f64 {
    let mut inputs = Inputs(15);
    let [x, d_out, gain, bias] = [4 * 37, 4 * 37, 37, 37].map(|count| inputs.values(count, 2.0));
    let norm = LayerNorm { gain: &gain, bias: &bias, epsilon: 1e-5 };
    let (mut d_x, mut d_gain) = (d_out.clone(), vec![0.0; gain.len()]);
    cpu.layer_norm_backward(norm, &x, &mut d_x);
    cpu.layer_norm_gain_backward(norm, &x, &d_out, &mut d_gain);
    let [x, d_out, gain, bias] = [x, d_out, gain, bias].map(|x| wide(&x));
    worst([
        error(
            &d_x,
            &numerical_gradient(&x, &d_out, |x| reference::layer_norm(x, &gain, &bias, 1e-5)),
        ),
        error(
            &d_gain,
            &numerical_gradient(&gain, &d_out, |gain| reference::layer_norm(&x, gain, &bias, 1e-5)),
        ),
    ])
}

fn activation(cpu: &Cpu) -> f64 {
    let mut inputs = Inputs(16);
    worst([(Activation::Gelu, 1.0), (Activation::Gelu, 30.0), (Activation::Relu, 1.0)].map(
        |(activation, reach)| {
            let x = inputs.values(20_001, reach);
            let mut out = poisoned(x.len());
            cpu.activate(activation, &x, &mut out);
            error(&out, &reference::activate(activation, &wide(&x)))
        },
    ))
}

fn activation_backward(cpu: &Cpu) -> f64 {
    let mut inputs = Inputs(17);
    worst([Activation::Gelu, Activation::Relu].map(|activation| {
        let (x, d_out) = (inputs.values(201, 5.0), inputs.values(201, 1.0));
        let mut d_x = d_out.clone();
        cpu.activate_backward(activation, &x, &mut d_x);
        error(
            &d_x,
            &numerical_gradient(&wide(&x), &wide(&d_out), |x| reference::activate(activation, x)),
        )
    }))
}

fn embedding(cpu: &Cpu) -> f64 {
    let mut inputs = Inputs(18);
    let (table, ids) = (inputs.values(11 * 19, 1.0), inputs.ids(30, 11));
    let mut out = poisoned(30 * 19);
    cpu.embed(Matrix::new(&table, 19), &ids, 3.0, &mut out);
    error(&out, &reference::embed(&wide(&table), 19, &ids, 3.0))
}

fn embedding_backward(cpu: &Cpu) -> f64 {
    let mut inputs = Inputs(19);
    let (d_out, ids) = (inputs.values(30 * 19, 1.0), inputs.ids(30, 11));
    let mut d_table = vec![0.0; 11 * 19];
    cpu.embed_backward(Matrix::new(&d_out, 19), &ids, 3.0, &mut d_table);
    error(
        &d_table,
        &numerical_gradient(&[0.0; 11 * 19], &wide(&d_out), |table| {
            reference::embed(table, 19, &ids, 3.0)
        }),
    )
}

/// The mask must also drop its share, and be unrelated to another seed's.
fn dropout(cpu: &Cpu) -> f64 {
    let x = Inputs(20).values(50_001, 1.0);
    let [mask, other] = [1, 2].map(|seed| Dropout { rate: 0.3, seed });
    let share = |test: &dyn Fn(usize) -> bool| {
        (0..x.len()).filter(|&index| test(index)).count() as f64 / x.len() as f64
    };
    let fair = (share(&|index| mask.keeps(index)) - 0.7).abs() < 0.01
        && (share(&|index| mask.keeps(index) && other.keeps(index)) - 0.49).abs() < 0.01;
    let mut out = poisoned(x.len());
    cpu.dropout(mask, &x, &mut out);
    if fair { error(&out, &reference::dropout(mask, &wide(&x))) } else { f64::INFINITY }
}

fn add(cpu: &Cpu) -> f64 {
    let mut inputs = Inputs(21);
    let [x, mut out] = [0; 2].map(|_| inputs.values(40_003, 1.0));
    let expected: Vec<f64> = wide(&x).iter().zip(wide(&out)).map(|(a, b)| a + b).collect();
    cpu.add(&x, &mut out);
    error(&out, &expected)
}

fn gradient_norm(cpu: &Cpu) -> f64 {
    let x = Inputs(22).values(40_003, 1.0);
    error(&[cpu.sum_of_squares(&x) as f32], &[wide(&x).iter().map(|x| x * x).sum()])
}

fn adamw(cpu: &Cpu) -> f64 {
    const COUNT: usize = 20_001;
    let mut inputs = Inputs(23);
    let (mut weights, mut first, mut second) =
        (inputs.values(COUNT, 1.0), vec![0.0; COUNT], vec![0.0; COUNT]);
    let mut expected: Vec<[f64; 3]> =
        weights.iter().map(|&weight| [weight.into(), 0.0, 0.0]).collect();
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
        let gradient = inputs.values(COUNT, 1.0);
        cpu.adamw(
            adam,
            &gradient,
            Moments { first: &mut first, second: &mut second },
            &mut weights,
        );
        expected
            .iter_mut()
            .zip(gradient)
            .for_each(|(state, g)| *state = reference::adamw(adam, g.into(), *state));
    }
    let column = |index: usize| expected.iter().map(|state| state[index]).collect::<Vec<f64>>();
    worst([error(&weights, &column(0)), error(&first, &column(1)), error(&second, &column(2))])
}
