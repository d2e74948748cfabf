//! Every kernel in plain f64 loops. These are the definitions; nothing here is meant to be fast.
//!
//! A backward pass's reference is [`numerical_gradient`] of its forward pass, so that no
//! derivation is shared between a kernel and its check.

mod biaffine;
mod gcn;

pub use biaffine::Biaffine;
pub use gcn::Gcn;

use crate::{Activation, AdamW, Attention, Candidate, CrossEntropy, Dropout};

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// `x·Wᵀ + bias`, where rows of both have `depth` values.
pub fn linear(x: &[f64], weights: &[f64], bias: &[f64], depth: usize) -> Vec<f64> {
    let outputs =
        |row| weights.chunks(depth).zip(bias).map(move |(weights, bias)| dot(row, weights) + bias);
    x.chunks(depth).flat_map(outputs).collect()
}

pub fn activate(activation: Activation, x: &[f64]) -> Vec<f64> {
    let apply = |&x: &f64| match activation {
        Activation::Gelu => 0.5 * x * (1.0 + libm::erf(x / std::f64::consts::SQRT_2)),
        Activation::Relu => x.max(0.0),
    };
    x.iter().map(apply).collect()
}

/// `gelu(gate) · x`, with the tanh form of GELU that T5 was trained with.
pub fn gated_gelu(gate: &[f64], x: &[f64]) -> Vec<f64> {
    let inner = |g: f64| std::f64::consts::FRAC_2_PI.sqrt() * (g + 0.044715 * g.powi(3));
    gate.iter().zip(x).map(|(&g, x)| 0.5 * g * (1.0 + inner(g).tanh()) * x).collect()
}

pub fn log_softmax(logits: &[f64]) -> Vec<f64> {
    let most = logits.iter().copied().fold(f64::MIN, f64::max);
    let log_sum = logits.iter().map(|x| (x - most).exp()).sum::<f64>().ln();
    logits.iter().map(|x| x - most - log_sum).collect()
}

/// The logarithm of the mean of the softmaxes of the members' logits.
pub fn log_mean_softmax(members: &[Vec<f64>]) -> Vec<f64> {
    let log_probs: Vec<Vec<f64>> = members.iter().map(|logits| log_softmax(logits)).collect();
    let sum = |token: usize| log_probs.iter().map(|member| member[token].exp()).sum::<f64>();
    (0..members[0].len()).map(|token| (sum(token) / members.len() as f64).ln()).collect()
}

pub fn tanh(x: &[f64]) -> Vec<f64> {
    x.iter().map(|x| x.tanh()).collect()
}

/// [`Attention::bias_index`] describes the position `bias`.
pub fn attention(
    attention: &Attention,
    [queries, keys, values]: [&[f64]; 3],
    bias: Option<&[f64]>,
) -> Vec<f64> {
    let mut out = vec![0.0; queries.len()];
    for span in attention.spans {
        for query in 0..span.queries as usize {
            let visible = if attention.causal {
                span.keys - span.queries + query as u32 + 1
            } else {
                span.keys
            };
            let key_rows: Vec<usize> = (span.first_key..span.first_key + visible)
                .map(|key| attention.key_rows.map_or(key, |rows| rows[key as usize]) as usize)
                .collect();
            for head in 0..attention.heads {
                let place = |row: usize| {
                    let start = row * attention.width() + head * attention.head_width;
                    start..start + attention.head_width
                };
                let own = place(span.first_query as usize + query);
                let bias_of = |bias: &[f64], key: usize| {
                    let reach = (bias.len() / attention.heads / 2) as i64;
                    let position = i64::from(span.keys) - i64::from(span.queries) + query as i64;
                    let offset = (key as i64 - position).clamp(-reach, reach);
                    bias[(reach + offset) as usize * attention.heads + head]
                };
                let score = |(key, &row): (usize, &usize)| {
                    f64::from(attention.scale) * dot(&queries[own.clone()], &keys[place(row)])
                        + bias.map_or(0.0, |bias| bias_of(bias, key))
                };
                let scores: Vec<f64> = key_rows.iter().enumerate().map(score).collect();
                for (&row, log_weight) in key_rows.iter().zip(log_softmax(&scores)) {
                    for (out, value) in out[own.clone()].iter_mut().zip(&values[place(row)]) {
                        *out += log_weight.exp() * value;
                    }
                }
            }
        }
    }
    out
}

pub fn layer_norm(x: &[f64], gain: &[f64], bias: &[f64], epsilon: f64) -> Vec<f64> {
    let width = gain.len() as f64;
    let mut out = Vec::new();
    for row in x.chunks(gain.len()) {
        let mean = row.iter().sum::<f64>() / width;
        let variance = row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / width;
        for ((x, gain), bias) in row.iter().zip(gain).zip(bias) {
            out.push(gain * (x - mean) / (variance + epsilon).sqrt() + bias);
        }
    }
    out
}

pub fn rms_norm(x: &[f64], gain: &[f64], epsilon: f64) -> Vec<f64> {
    let mut out = Vec::new();
    for row in x.chunks(gain.len()) {
        let root = (dot(row, row) / gain.len() as f64 + epsilon).sqrt();
        out.extend(row.iter().zip(gain).map(|(x, gain)| gain * x / root));
    }
    out
}

pub fn embed(table: &[f64], width: usize, ids: &[u32], scale: f64) -> Vec<f64> {
    ids.iter().flat_map(|&id| &table[id as usize * width..][..width]).map(|x| scale * x).collect()
}

pub fn dropout(dropout: Dropout, x: &[f64]) -> Vec<f64> {
    let gain = 1.0 / (1.0 - f64::from(dropout.rate));
    x.iter()
        .enumerate()
        .map(|(index, x)| if dropout.keeps(index) { gain * x } else { 0.0 })
        .collect()
}

/// The loss, summed over rows.
pub fn cross_entropy(logits: &[f64], loss: CrossEntropy) -> f64 {
    let tokens = logits.len() / loss.targets.len();
    let smoothing = f64::from(loss.smoothing);
    let row_loss = |(row, &target): (&[f64], &u32)| {
        let log_probs = log_softmax(row);
        -(1.0 - smoothing) * log_probs[target as usize]
            - smoothing / tokens as f64 * log_probs.iter().sum::<f64>()
    };
    logits.chunks(tokens).zip(loss.targets).map(row_loss).sum()
}

/// One weight's new `[weight, first moment, second moment]`.
pub fn adamw(adam: AdamW, gradient: f64, [weight, first, second]: [f64; 3]) -> [f64; 3] {
    let [rate, beta1, beta2] = [adam.learning_rate, adam.beta1, adam.beta2].map(f64::from);
    let gradient = f64::from(adam.gradient_scale) * gradient;
    let first = beta1 * first + (1.0 - beta1) * gradient;
    let second = beta2 * second + (1.0 - beta2) * gradient * gradient;
    let correction =
        (1.0 - beta2.powi(adam.step as i32)).sqrt() / (1.0 - beta1.powi(adam.step as i32));
    let update = correction * first / (second.sqrt() + f64::from(adam.epsilon));
    [weight - rate * (update + f64::from(adam.weight_decay) * weight), first, second]
}

/// The gradient of `forward(x) · d_out` with respect to `x`, by central differences.
pub fn numerical_gradient(
    x: &[f64],
    d_out: &[f64],
    forward: impl Fn(&[f64]) -> Vec<f64>,
) -> Vec<f64> {
    const NUDGE: f64 = 1e-6;
    let mut nudged = x.to_vec();
    let slope = |index: usize| {
        let [above, below] = [NUDGE, -NUDGE].map(|nudge| {
            nudged[index] = x[index] + nudge;
            dot(&forward(&nudged), d_out)
        });
        nudged[index] = x[index];
        (above - below) / (2.0 * NUDGE)
    };
    (0..x.len()).map(slope).collect()
}

/// A hypothesis of a search: the tokens after the prompt.
pub type Hypothesis = Vec<Candidate>;

/// `next` gives the likeliest tokens after a hypothesis, best first. A hypothesis ends with
/// `end_token`, or at `longest` tokens.
pub fn greedy_search(
    next: &dyn Fn(&[Candidate]) -> Vec<Candidate>,
    end_token: u32,
    longest: usize,
) -> Hypothesis {
    let mut hypothesis = Hypothesis::new();
    while hypothesis.len() < longest && hypothesis.last().is_none_or(|last| last.token != end_token)
    {
        hypothesis.push(next(&hypothesis)[0]);
    }
    hypothesis
}

/// As [`greedy_search`], and returns hypotheses in the order in which they end. One may end only
/// as one of a step's best `width`, and the search stops once `width` have.
pub fn beam_search(
    next: &dyn Fn(&[Candidate]) -> Vec<Candidate>,
    end_token: u32,
    longest: usize,
    width: usize,
) -> Vec<Hypothesis> {
    let total = |hypothesis: &Hypothesis| -> f64 {
        hypothesis.iter().map(|choice| f64::from(choice.log_prob)).sum()
    };
    let has_ended = |h: &Hypothesis| h.len() == longest || h[h.len() - 1].token == end_token;
    let (mut beams, mut ended) = (vec![Hypothesis::new()], Vec::new());
    while !beams.is_empty() && ended.len() < width {
        let mut extensions: Vec<Hypothesis> = beams
            .iter()
            .flat_map(|beam| next(beam).into_iter().map(|choice| [beam, &[choice][..]].concat()))
            .collect();
        extensions.sort_by(|a, b| total(b).total_cmp(&total(a)));
        ended.extend(extensions[..width].iter().filter(|h| has_ended(h)).cloned());
        beams = extensions.into_iter().filter(|h| !has_ended(h)).take(width).collect();
    }
    ended
}
