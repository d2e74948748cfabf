//! Cases for the kernels built on the matrix product. Each runs at every precision.

use super::{Inputs, difference_in_bits, error, poisoned, wide, worst};
use crate::cpu::{Cpu, ProjectionGradients};
use crate::{Activation, CrossEntropy, Epilogue, Matrix, Precision, reference};

/// A name, the case, and whether the precision's rounding shows in its error.
type Case = (&'static str, fn(&Cpu, Precision) -> f64, bool);

pub(super) const CASES: [Case; 9] = [
    ("matmul", matmul, true),
    ("matmul epilogue", epilogue, true),
    ("matmul extremes", extremes, false),
    ("matmul row independence", row_independence, false),
    ("matmul backward", matmul_backward, true),
    ("top_k", top_k, false),
    ("embedding packed", packed_embedding, true),
    ("cross_entropy", cross_entropy, true),
    ("cross_entropy backward", cross_entropy_backward, true),
];

/// Rows, outputs and depth: every tile height, an empty input, several bands and two slabs.
const SHAPES: [[usize; 3]; 10] = [
    [0, 5, 3],
    [1, 70, 33],
    [2, 16, 1],
    [3, 17, 7],
    [4, 64, 64],
    [5, 129, 50],
    [6, 16, 130],
    [13, 200, 597],
    [205, 67, 18],
    [7, 19, 4203],
];

fn product(
    cpu: &Cpu,
    x: Matrix,
    weights: Matrix,
    precision: Precision,
    epilogue: Epilogue,
) -> Vec<f32> {
    let mut out = poisoned(x.rows() * weights.rows());
    cpu.matmul(x, &cpu.pack(weights, precision), epilogue, &mut out);
    out
}

fn matmul(cpu: &Cpu, precision: Precision) -> f64 {
    let mut inputs = Inputs(1);
    worst(SHAPES.map(|[rows, outputs, depth]| {
        let (x, weights) = (inputs.values(rows * depth, 2.0), inputs.values(outputs * depth, 0.5));
        let out = product(
            cpu,
            Matrix::new(&x, depth),
            Matrix::new(&weights, depth),
            precision,
            Epilogue::default(),
        );
        error(&out, &reference::linear(&wide(&x), &wide(&weights), &vec![0.0; outputs], depth))
    }))
}

fn epilogue(cpu: &Cpu, precision: Precision) -> f64 {
    let mut inputs = Inputs(2);
    let activations = [Activation::Gelu, Activation::Relu].into_iter().cycle();
    worst(SHAPES.into_iter().zip(activations).map(|([rows, outputs, depth], activation)| {
        let (x, weights) = (inputs.values(rows * depth, 2.0), inputs.values(outputs * depth, 0.5));
        let (bias, residual) = (inputs.values(outputs, 1.0), inputs.values(rows * outputs, 1.0));
        let mut out = inputs.values(rows * outputs, 1.0);

        let halved: Vec<f64> = wide(&x).iter().map(|x| 0.5 * x).collect();
        let mut sums = reference::linear(&halved, &wide(&weights), &wide(&bias), depth);
        sums.iter_mut().zip(wide(&out)).for_each(|(sum, earlier)| *sum += earlier);
        let mut expected = reference::activate(activation, &sums);
        expected.iter_mut().zip(wide(&residual)).for_each(|(value, residual)| *value += residual);

        let epilogue = Epilogue {
            scale: 0.5,
            accumulate: true,
            bias: Some(&bias),
            activation: Some(activation),
            residual: Some(&residual),
        };
        cpu.matmul(
            Matrix::new(&x, depth),
            &cpu.pack(Matrix::new(&weights, depth), precision),
            epilogue,
            &mut out,
        );
        error(&out, &expected)
    }))
}

/// Zeros and ±1 are exact at every precision, and in int8 they are the largest integers. So any
/// error here is saturation or overflow, not rounding.
fn extremes(cpu: &Cpu, precision: Precision) -> f64 {
    const DEPTH: usize = 9000;
    // These signs are a bent function of the position, which the Hadamard rotation leaves as it is.
    let sign = |k: usize| if ((k >> 6) & (k >> 4) & 3).count_ones() == 1 { -1.0 } else { 1.0 };
    let rows = |count: usize| {
        let factors = [1.0, -1.0, 0.0].into_iter().cycle().take(count);
        factors.flat_map(|factor| (0..DEPTH).map(move |k| factor * sign(k))).collect::<Vec<f32>>()
    };
    let (x, weights) = (rows(7), rows(18));
    let out = product(
        cpu,
        Matrix::new(&x, DEPTH),
        Matrix::new(&weights, DEPTH),
        precision,
        Epilogue::default(),
    );
    error(&out, &reference::linear(&wide(&x), &wide(&weights), &[0.0; 18], DEPTH))
}

/// A row computed among many, on all threads, equals that row computed alone on one.
fn row_independence(cpu: &Cpu, precision: Precision) -> f64 {
    let [rows, outputs, depth] = [101, 1100, 275];
    let mut inputs = Inputs(4);
    let (x, weights) = (inputs.values(rows * depth, 2.0), inputs.values(outputs * depth, 0.5));
    let weights = cpu.pack(Matrix::new(&weights, depth), precision);
    let results = |cpu: &Cpu, x: &[f32]| {
        let x = Matrix::new(x, depth);
        let mut out = poisoned(x.rows() * outputs);
        cpu.matmul(
            x,
            &weights,
            Epilogue { activation: Some(Activation::Gelu), ..Epilogue::default() },
            &mut out,
        );
        let best = cpu.top_k(x, &weights, None, 1);
        let joined =
            out.chunks(outputs).zip(best).flat_map(|(row, best)| [row, &[best.log_prob]].concat());
        joined.collect::<Vec<f32>>()
    };
    let Ok(alone) = Cpu::new(cpu.isa(), 1) else { return f64::INFINITY };
    let separately: Vec<f32> = x.chunks(depth).flat_map(|row| results(&alone, row)).collect();
    difference_in_bits(&results(cpu, &x), &separately)
}

/// Both gradients of a product are products of transposes.
fn matmul_backward(cpu: &Cpu, precision: Precision) -> f64 {
    let [rows, outputs, depth] = [19, 35, 21];
    let mut inputs = Inputs(5);
    let (x, weights) = (inputs.values(rows * depth, 2.0), inputs.values(outputs * depth, 0.5));
    let d_out = inputs.values(rows * outputs, 1.0);
    let multiply = |left, right| product(cpu, left, right, precision, Epilogue::default());
    let d_x = multiply(Matrix::new(&d_out, outputs), Matrix::new(&weights, depth).transpose());
    let d_weights =
        multiply(Matrix::new(&d_out, outputs).transpose(), Matrix::new(&x, depth).transpose());
    let mut d_bias = vec![0.0; outputs];
    cpu.add_column_sums(&d_out, &mut d_bias);

    let (x, weights, bias, d_out) = (wide(&x), wide(&weights), vec![0.0; outputs], wide(&d_out));
    worst([
        error(
            &d_x,
            &reference::numerical_gradient(&x, &d_out, |x| {
                reference::linear(x, &weights, &bias, depth)
            }),
        ),
        error(
            &d_weights,
            &reference::numerical_gradient(&weights, &d_out, |w| {
                reference::linear(&x, w, &bias, depth)
            }),
        ),
        error(
            &d_bias,
            &reference::numerical_gradient(&bias, &d_out, |b| {
                reference::linear(&x, &weights, b, depth)
            }),
        ),
    ])
}

/// Compared with the unfused product at the same precision, since rounding reorders near ties.
fn top_k(cpu: &Cpu, precision: Precision) -> f64 {
    let mut inputs = Inputs(6);
    worst([[1, 30, 9, 30], [9, 2500, 40, 24], [110, 700, 13, 1]].map(|[rows, tokens, depth, k]| {
        let (x, weights) = (inputs.values(rows * depth, 3.0), inputs.values(tokens * depth, 1.0));
        let (x, weights, bias) =
            (Matrix::new(&x, depth), Matrix::new(&weights, depth), inputs.values(tokens, 1.0));
        let logits = product(
            cpu,
            x,
            weights,
            precision,
            Epilogue { bias: Some(&bias), ..Epilogue::default() },
        );
        let best = cpu.top_k(x, &cpu.pack(weights, precision), Some(&bias), k);
        worst(logits.chunks(tokens).zip(best.chunks(k)).map(|(logits, best)| {
            let log_probs = reference::log_softmax(&wide(logits));
            let mut order: Vec<usize> = (0..tokens).collect();
            order.sort_by(|&a, &b| log_probs[b].total_cmp(&log_probs[a]));
            let same_tokens =
                best.iter().zip(&order).all(|(found, &token)| found.token as usize == token);
            let found: Vec<f32> = best.iter().map(|candidate| candidate.log_prob.exp()).collect();
            let expected: Vec<f64> =
                order[..k].iter().map(|&token| log_probs[token].exp()).collect();
            if same_tokens { error(&found, &expected) } else { f64::INFINITY }
        }))
    }))
}

fn packed_embedding(cpu: &Cpu, precision: Precision) -> f64 {
    let [tokens, width] = [150, 279];
    let mut inputs = Inputs(7);
    let (table, ids) = (inputs.values(tokens * width, 1.0), inputs.ids(40, tokens));
    let mut out = poisoned(ids.len() * width);
    cpu.embed_packed(&cpu.pack(Matrix::new(&table, width), precision), &ids, 3.0, &mut out);
    error(&out, &reference::embed(&wide(&table), width, &ids, 3.0))
}

fn cross_entropy(cpu: &Cpu, precision: Precision) -> f64 {
    let mut inputs = Inputs(8);
    worst([([1, 3, 5], 0.0), ([200, 333, 20], 0.1)].map(|([rows, tokens, depth], smoothing)| {
        let (x, weights) = (inputs.values(rows * depth, 2.0), inputs.values(tokens * depth, 1.0));
        let (bias, targets) = (inputs.values(tokens, 1.0), inputs.ids(rows, tokens));
        let loss = CrossEntropy { targets: &targets, smoothing, gradient_scale: 1.0 };
        let packed = cpu.pack(Matrix::new(&weights, depth), precision);
        let logits = reference::linear(&wide(&x), &wide(&weights), &wide(&bias), depth);
        error(
            &[cpu.cross_entropy(&x, &packed, Some(&bias), loss, None) as f32],
            &[reference::cross_entropy(&logits, loss)],
        )
    }))
}

fn cross_entropy_backward(cpu: &Cpu, precision: Precision) -> f64 {
    let mut inputs = Inputs(9);
    worst([[3, 70, 6], [197, 7, 3]].map(|[rows, tokens, depth]| {
        let (x, weights) = (inputs.values(rows * depth, 1.0), inputs.values(tokens * depth, 1.0));
        let (bias, targets) = (inputs.values(tokens, 1.0), inputs.ids(rows, tokens));
        let loss = CrossEntropy { targets: &targets, smoothing: 0.1, gradient_scale: 0.25 };
        let (mut d_x, mut d_weights) = (poisoned(x.len()), poisoned(weights.len()));
        let matrix = Matrix::new(&weights, depth);
        let gradients = ProjectionGradients {
            transposed: &cpu.pack(matrix.transpose(), precision),
            d_x: &mut d_x,
            d_weights: Some((&mut d_weights, precision)),
        };
        cpu.cross_entropy(&x, &cpu.pack(matrix, precision), Some(&bias), loss, Some(gradients));

        let (x, weights, bias) = (wide(&x), wide(&weights), wide(&bias));
        let forward = |x: &[f64], w: &[f64]| {
            vec![reference::cross_entropy(&reference::linear(x, w, &bias, depth), loss)]
        };
        worst([
            error(&d_x, &reference::numerical_gradient(&x, &[0.25], |x| forward(x, &weights))),
            error(
                &d_weights,
                &reference::numerical_gradient(&weights, &[0.25], |w| forward(&x, w)),
            ),
        ])
    }))
}
