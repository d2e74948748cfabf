//! Cases for the kernels built on the matrix product. Each runs at every precision.

use emend_kernels::reference::{self, numerical_gradient};
use emend_kernels::{Activation, CrossEntropy, Matrix, Precision};

use super::{Case, Check, Inputs, difference_in_bits, error, wide, worst, worst_of};
use crate::backend::{Operand, Output, Projection, ProjectionGradients};
use crate::{Device, LinearOptions, Loss, Pass, Result, Weights};

pub(super) const CASES: &[Case] = &[
    ("matmul", Check::Rounded(matmul)),
    ("matmul epilogue", Check::Rounded(epilogue)),
    ("matmul extremes", Check::Exact(extremes)),
    ("matmul row independence", Check::Exact(row_independence)),
    ("matmul backward", Check::Rounded(matmul_backward)),
    ("top_k", Check::Exact(top_k)),
    ("embedding packed", Check::Rounded(packed_embedding)),
    ("cross_entropy", Check::Rounded(cross_entropy)),
    ("cross_entropy backward", Check::Rounded(cross_entropy_backward)),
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

impl Device {
    pub(super) fn frozen(
        &self,
        values: &[f32],
        depth: usize,
        precision: Precision,
    ) -> Result<Weights> {
        Ok(Weights::Frozen(self.freeze(values, [values.len() / depth, depth], precision)?))
    }

    pub(super) fn product(
        &self,
        x: &[f32],
        weights: &Weights,
        options: LinearOptions,
    ) -> Result<Vec<f32>> {
        let [outputs, depth] = weights.shape();
        let (x, weights) = (self.rows_of(x, depth)?, weights.packed(self, Precision::F32)?);
        self.output([x.rows(), outputs], |out| {
            self.kernels().matmul(x.operand(), &weights, Output::new(out, options))
        })
    }
}

fn plain_error(
    device: &Device,
    precision: Precision,
    [x, weights]: [&[f32]; 2],
    depth: usize,
) -> Result<f64> {
    let frozen = device.frozen(weights, depth, precision)?;
    let expected =
        reference::linear(&wide(x), &wide(weights), &vec![0.0; weights.len() / depth], depth);
    Ok(error(&device.product(x, &frozen, LinearOptions::default())?, &expected))
}

fn matmul(device: &Device, precision: Precision) -> Result<f64> {
    let mut inputs = Inputs(1);
    worst_of(SHAPES, |[rows, outputs, depth]| {
        let (x, weights) = (inputs.values(rows * depth, 2.0), inputs.values(outputs * depth, 0.5));
        plain_error(device, precision, [&x, &weights], depth)
    })
}

fn epilogue(device: &Device, precision: Precision) -> Result<f64> {
    let mut inputs = Inputs(2);
    let activations = [Activation::Gelu, Activation::Relu].into_iter().cycle();
    worst_of(SHAPES.into_iter().zip(activations), |([rows, outputs, depth], activation)| {
        let (x, weights) = (inputs.values(rows * depth, 2.0), inputs.values(outputs * depth, 0.5));
        let (bias, residual) = (inputs.values(outputs, 1.0), inputs.values(rows * outputs, 1.0));
        let earlier = inputs.values(rows * outputs, 1.0);

        let halved: Vec<f64> = wide(&x).iter().map(|x| 0.5 * x).collect();
        let mut sums = reference::linear(&halved, &wide(&weights), &wide(&bias), depth);
        sums.iter_mut().zip(wide(&earlier)).for_each(|(sum, earlier)| *sum += earlier);
        let mut expected = reference::activate(activation, &sums);
        expected.iter_mut().zip(wide(&residual)).for_each(|(value, residual)| *value += residual);

        let options = LinearOptions {
            scale: 0.5,
            bias: Some(&device.rows_of(&bias, outputs)?),
            activation: Some(activation),
            residual: Some(&device.rows_of(&residual, outputs)?),
        };
        let out = Output { tensor: &device.rows_of(&earlier, outputs)?, accumulate: true, options };
        let weights = device.kernels().pack_host(Matrix::new(&weights, depth), precision)?;
        device.kernels().matmul(device.rows_of(&x, depth)?.operand(), &weights, out)?;
        Ok(error(&out.tensor.to_vec()?, &expected))
    })
}

/// Zeros and ±1 are exact at every precision, and in int8 they are the largest integers. So any
/// error here is saturation or overflow, not rounding.
fn extremes(device: &Device, precision: Precision) -> Result<f64> {
    const DEPTH: usize = 9000;
    // These signs are a bent function of the position, which the Hadamard rotation leaves as it is.
    let sign = |k: usize| if ((k >> 6) & (k >> 4) & 3).count_ones() == 1 { -1.0 } else { 1.0 };
    let rows = |count: usize| {
        let factors = [1.0, -1.0, 0.0].into_iter().cycle().take(count);
        factors.flat_map(|factor| (0..DEPTH).map(move |k| factor * sign(k))).collect::<Vec<f32>>()
    };
    plain_error(device, precision, [&rows(7), &rows(18)], DEPTH)
}

/// A row computed among many equals that row computed alone.
fn row_independence(device: &Device, precision: Precision) -> Result<f64> {
    let [rows, outputs, depth] = [101, 1100, 275];
    let mut inputs = Inputs(4);
    let (x, weights) = (inputs.values(rows * depth, 2.0), inputs.values(outputs * depth, 0.5));
    let weights = device.frozen(&weights, depth, precision)?;
    let results = |x: &[f32]| -> Result<Vec<Vec<f32>>> {
        let options = LinearOptions { activation: Some(Activation::Gelu), ..Default::default() };
        let out = device.product(x, &weights, options)?;
        let x = device.rows_of(x, depth)?;
        let best = Pass::inference(device, precision).top_k(&x, &weights, None, 1)?.to_vec()?;
        Ok(out
            .chunks(outputs)
            .zip(best)
            .map(|(row, best)| [row, &[best.log_prob]].concat())
            .collect())
    };
    // A stride of 11 meets every place in a tile of six rows.
    worst_of(x.chunks(depth).zip(results(&x)?).step_by(11), |(row, together)| {
        Ok(difference_in_bits(&results(row)?[0], &together))
    })
}

/// Both gradients of a product are products of transposes.
fn matmul_backward(device: &Device, precision: Precision) -> Result<f64> {
    let (mut inputs, kernels) = (Inputs(5), device.kernels());
    worst_of([[19, 35, 21], [70, 3, 2], [2, 70, 3], [3, 2, 70]], |[rows, outputs, depth]| {
        let (x, weights) = (inputs.values(rows * depth, 2.0), inputs.values(outputs * depth, 0.5));
        let d_out = inputs.values(rows * outputs, 1.0);
        let multiply = |shape, left: Operand, right: &[f32]| {
            let right = kernels.pack(device.rows_of(right, depth)?.transposed(), precision)?;
            let options = LinearOptions::default();
            device.output(shape, |out| kernels.matmul(left, &right, Output::new(out, options)))
        };
        let (d_y, d_bias) = (device.rows_of(&d_out, outputs)?, device.zeros([1, outputs])?);
        let d_x = multiply([rows, depth], d_y.operand(), &weights)?;
        let d_weights = multiply([outputs, depth], d_y.transposed(), &x)?;
        kernels.add_column_sums(&d_y, &d_bias)?;

        let (x, weights, bias, d_out) =
            (wide(&x), wide(&weights), vec![0.0; outputs], wide(&d_out));
        let linear = |x: &[f64], w: &[f64], b: &[f64]| reference::linear(x, w, b, depth);
        Ok(worst([
            error(&d_x, &numerical_gradient(&x, &d_out, |x| linear(x, &weights, &bias))),
            error(&d_weights, &numerical_gradient(&weights, &d_out, |w| linear(&x, w, &bias))),
            error(
                &d_bias.to_vec()?,
                &numerical_gradient(&bias, &d_out, |b| linear(&x, &weights, b)),
            ),
        ]))
    })
}

/// Compared with the unfused product at the same precision, since rounding reorders near ties.
fn top_k(device: &Device, precision: Precision) -> Result<f64> {
    let mut inputs = Inputs(6);
    worst_of([[1, 30, 9, 30], [9, 2500, 40, 24], [110, 700, 13, 1]], |[rows, tokens, depth, k]| {
        let (x, weights) = (inputs.values(rows * depth, 3.0), inputs.values(tokens * depth, 1.0));
        let weights = device.frozen(&weights, depth, precision)?;
        let bias = Some(&device.rows_of(&inputs.values(tokens, 1.0), tokens)?);
        let logits = device.product(&x, &weights, LinearOptions { bias, ..Default::default() })?;
        let x = device.rows_of(&x, depth)?;
        let best = Pass::inference(device, precision).top_k(&x, &weights, bias, k)?.to_vec()?;
        Ok(worst(logits.chunks(tokens).zip(best.chunks(k)).map(|(logits, best)| {
            let log_probs = reference::log_softmax(&wide(logits));
            let mut order: Vec<usize> = (0..tokens).collect();
            order.sort_by(|&a, &b| log_probs[b].total_cmp(&log_probs[a]));
            let same_tokens =
                best.iter().zip(&order).all(|(found, &token)| found.token as usize == token);
            let found: Vec<f32> = best.iter().map(|candidate| candidate.log_prob.exp()).collect();
            let expected: Vec<f64> =
                order[..k].iter().map(|&token| log_probs[token].exp()).collect();
            if same_tokens { error(&found, &expected) } else { f64::INFINITY }
        })))
    })
}

fn packed_embedding(device: &Device, precision: Precision) -> Result<f64> {
    let [tokens, width] = [150, 279];
    let mut inputs = Inputs(7);
    let (table, ids) = (inputs.values(tokens * width, 1.0), inputs.ids(40, tokens));
    let packed = device.kernels().pack_host(Matrix::new(&table, width), precision)?;
    let out = device.output([ids.len(), width], |out| {
        device.kernels().embed_packed(&packed, &device.indices(&ids)?, 3.0, out)
    })?;
    Ok(error(&out, &reference::embed(&wide(&table), width, &ids, 3.0)))
}

/// A projection and its targets.
struct Classification {
    x: Vec<f32>,
    weights: Vec<f32>,
    bias: Vec<f32>,
    targets: Vec<u32>,
    loss: Loss,
}

impl Classification {
    fn new(inputs: &mut Inputs, [rows, tokens, depth]: [usize; 3], reach: f32, loss: Loss) -> Self {
        Self {
            x: inputs.values(rows * depth, reach),
            weights: inputs.values(tokens * depth, 1.0),
            bias: inputs.values(tokens, 1.0),
            targets: inputs.ids(rows, tokens),
            loss,
        }
    }

    fn depth(&self) -> usize {
        self.x.len() / self.targets.len()
    }

    fn reference(&self, x: &[f64], weights: &[f64], targets: &[u32]) -> f64 {
        let logits = reference::linear(x, weights, &wide(&self.bias), self.depth());
        let loss =
            CrossEntropy { targets, smoothing: self.loss.label_smoothing, gradient_scale: 1.0 };
        reference::cross_entropy(&logits, loss)
    }

    fn run(
        &self,
        device: &Device,
        precision: Precision,
        gradients: Option<ProjectionGradients>,
    ) -> Result<f64> {
        let kernels = device.kernels();
        let logits = Projection {
            x: &device.rows_of(&self.x, self.depth())?,
            vocabulary: &kernels.pack_host(Matrix::new(&self.weights, self.depth()), precision)?,
            bias: Some(&device.rows_of(&self.bias, self.bias.len())?),
        };
        kernels.cross_entropy(logits, &device.indices(&self.targets)?, self.loss, gradients)
    }
}

fn cross_entropy(device: &Device, precision: Precision) -> Result<f64> {
    let mut inputs = Inputs(8);
    let variants = [([1, 3, 5], 0.0), ([200, 333, 20], 0.1), ([2, 4500, 3], 0.2)];
    worst_of(variants, |(shape, label_smoothing)| {
        let loss = Loss { label_smoothing, gradient_scale: 1.0 };
        let case = Classification::new(&mut inputs, shape, 2.0, loss);
        let expected = case.reference(&wide(&case.x), &wide(&case.weights), &case.targets);
        Ok(error(&[case.run(device, precision, None)? as f32], &[expected]))
    })
}

/// The last shape has more rows than either device takes at once.
fn cross_entropy_backward(device: &Device, precision: Precision) -> Result<f64> {
    let mut inputs = Inputs(9);
    worst_of([[3, 70, 6], [2, 530, 1], [2053, 7, 3]], |shape @ [rows, tokens, depth]| {
        let loss = Loss { label_smoothing: 0.1, gradient_scale: 0.25 };
        let case = Classification::new(&mut inputs, shape, 1.0, loss);
        let (d_x, d_weights) = (device.poisoned([rows, depth])?, device.poisoned([tokens, depth])?);
        let transposed = Matrix::new(&case.weights, depth).transpose();
        let gradients = ProjectionGradients {
            transposed: &device.kernels().pack_host(transposed, precision)?,
            d_x: &d_x,
            d_weights: Some((&d_weights, precision)),
        };
        case.run(device, precision, Some(gradients))?;

        let (x, weights) = (wide(&case.x), wide(&case.weights));
        let of_row = |(row, target): (&[f64], &[u32])| {
            numerical_gradient(row, &[0.25], |row| vec![case.reference(row, &weights, target)])
        };
        let of_x: Vec<f64> = x.chunks(depth).zip(case.targets.chunks(1)).flat_map(of_row).collect();
        let of_weights =
            numerical_gradient(&weights, &[0.25], |w| vec![case.reference(&x, w, &case.targets)]);
        Ok(worst([error(&d_x.to_vec()?, &of_x), error(&d_weights.to_vec()?, &of_weights)]))
    })
}
