//! Cases for the graph convolution.

use emend_kernels::{Activation, Adjacency, Direction, Precision, reference};

use super::layered::{DEPTH, LENGTHS, difference_from_end, slope_error};
use super::{Case, Check, Inputs, error, wide, worst, worst_of};
use crate::backend::syntax::Gcn;
use crate::{Device, Gradients, Messages, Pass, Result, SentencePlan, Tensor};

pub(super) const CASES: &[Case] = &[
    ("gcn relu", Check::F32(|device| forward(device, RELU))),
    ("gcn relu backward", Check::F32(|device| backward(device, RELU))),
    ("gcn gelu", Check::F32(|device| forward(device, GELU))),
    ("gcn gelu backward", Check::F32(|device| backward(device, GELU))),
    ("gcn pruned", Check::F32(|device| forward(device, PRUNED))),
    ("gcn pruned backward", Check::F32(|device| backward(device, PRUNED))),
    ("gcn paper form", Check::F32(|device| forward(device, PAPER))),
    ("gcn paper form backward", Check::F32(|device| backward(device, PAPER))),
    ("gcn batch independence", Check::F32(batch_independence)),
];

#[derive(Clone, Copy)]
struct Form {
    activation: Option<Activation>,
    directions: usize,
    threshold: f32,
}

const RELU: Form = Form { activation: Some(Activation::Relu), directions: 2, threshold: 0.0 };
const GELU: Form = Form { activation: Some(Activation::Gelu), ..RELU };
const PRUNED: Form = Form { threshold: 0.9, ..RELU };
const PAPER: Form = Form { activation: None, directions: 1, threshold: 0.0 };

/// The last is never used, so its gradient must be zero.
const LABELS: usize = 4;

/// Lengths and width. The last has more strips than a block has warps to sum them.
const SHAPES: [(&[usize], usize); 4] = [(&[1], 1), (LENGTHS, 3), (&[1, 9], 261), (&[2; 35], 2)];

/// Weights and labels for every pair. Each sentence's depend only on its length. Its third word is
/// isolated, and the others have up to three labelled heads, as the pieces of a word do.
fn graphs(lengths: &[usize]) -> (Vec<f32>, Vec<u32>) {
    let (mut weights, mut labels) = (Vec::new(), Vec::new());
    for &length in lengths {
        let mut inputs = Inputs(length as u64);
        for dependent in 0..length {
            let first = inputs.below(length);
            let labelled = first..first + inputs.below(4);
            let label = 1 + inputs.below(LABELS - 2) as u32;
            for (head, weight) in inputs.values(length, 1.0).into_iter().enumerate() {
                let isolated = dependent == 2 || head == 2;
                weights.push(if isolated { 0.0 } else { weight.abs() });
                labels.push(if labelled.contains(&head) && !isolated { label } else { 0 });
            }
        }
    }
    (weights, labels)
}

struct Problem {
    form: Form,
    sentences: SentencePlan,
    graphs: (Vec<f32>, Vec<u32>),
    states: Tensor,
    embeddings: Tensor,
    /// W_h, W_e and b for each direction.
    layers: Vec<[Vec<f32>; 3]>,
}

impl Problem {
    fn new(device: &Device, form: Form, (lengths, width): (&[usize], usize)) -> Result<Self> {
        let (mut inputs, sentences) = (Inputs(45), device.sentence_plan(lengths)?);
        let mut table = |rows| device.rows_of(&inputs.values(rows * DEPTH, 1.0), DEPTH);
        let (states, embeddings) = (table(sentences.rows())?.tracked(), table(LABELS)?.tracked());
        let layer = |_| [DEPTH, DEPTH, 1].map(|depth| inputs.values(width * depth, 1.0));
        let layers = (0..form.directions).map(layer).collect();
        Ok(Self { form, sentences, graphs: graphs(lengths), states, embeddings, layers })
    }

    fn adjacency(&self) -> Adjacency<'_> {
        let (weights, labels) = &self.graphs;
        Adjacency { weights, labels, label_count: LABELS, threshold: self.form.threshold }
    }

    fn run(&self, pass: &mut Pass) -> Result<Tensor> {
        let graph = pass.device.graph_plan(&self.sentences, self.adjacency())?;
        let mut tables = Vec::new();
        for [of_states, of_labels, bias] in &self.layers {
            let labels = pass.layer(&self.embeddings, of_labels, &vec![0.0; bias.len()])?;
            tables.push([pass.layer(&self.states, of_states, bias)?, labels]);
        }
        let messages: Vec<_> =
            tables.iter().map(|[nodes, labels]| Messages { nodes, labels }).collect();
        pass.gcn(&graph, messages[0], messages.get(1).copied(), self.form.activation)
    }

    fn expected(&self, states: &[f64], embeddings: &[f64]) -> Vec<f64> {
        let directions = Direction::BOTH.into_iter().zip(&self.layers).map(|(direction, layer)| {
            let [of_states, of_labels, bias] = &layer.each_ref().map(|values| wide(values));
            let (weights, activation) = ([&of_states[..], of_labels], self.form.activation);
            reference::Gcn {
                depth: DEPTH,
                states,
                embeddings,
                weights,
                bias,
                activation,
                direction,
            }
            .convolve(self.sentences.layout(), self.adjacency())
        });
        let sum = directions.reduce(|a, b| a.iter().zip(b).map(|(a, b)| a + b).collect());
        sum.unwrap_or_default()
    }

    fn wide_inputs(&self) -> Result<[Vec<f64>; 2]> {
        Ok([wide(&self.states.to_vec()?), wide(&self.embeddings.to_vec()?)])
    }
}

fn forward(device: &Device, form: Form) -> Result<f64> {
    worst_of(SHAPES, |shape| {
        let problem = Problem::new(device, form, shape)?;
        let out = problem.run(&mut Pass::inference(device, Precision::F32))?;
        let [states, embeddings] = problem.wide_inputs()?;
        Ok(error(&out.to_vec()?, &problem.expected(&states, &embeddings)))
    })
}

fn backward(device: &Device, form: Form) -> Result<f64> {
    worst_of(SHAPES, |shape| {
        let problem = Problem::new(device, form, shape)?;
        let mut pass = Pass::training(device, Precision::F32, 0.0, 0);
        let (out, mut gradients) = (problem.run(&mut pass)?, Gradients::new(device));
        let d_out = Inputs(46).values(out.rows() * out.columns(), 1.0);
        gradients.add(out.gradient_id, device.upload(&d_out, out.shape())?)?;
        pass.backward(&mut gradients)?;
        let (d_out, [states, embeddings]) = (wide(&d_out), problem.wide_inputs()?);
        Ok(worst([
            slope_error(&gradients, &problem.states, &d_out, |x| problem.expected(x, &embeddings))?,
            slope_error(&gradients, &problem.embeddings, &d_out, |x| problem.expected(&states, x))?,
        ]))
    })
}

/// The kernels write all of their outputs, and give a sentence the same bits alone as in a batch.
fn batch_independence(device: &Device) -> Result<f64> {
    let [out, d_nodes, d_labels] = every_output(device, &[3, 1, 35])?;
    let [out_alone, d_nodes_alone, _] = every_output(device, &[35])?;
    Ok(worst([
        difference_from_end(&out, &out_alone),
        difference_from_end(&d_nodes, &d_nodes_alone),
        difference_from_end(&d_labels, &[0.0; WIDTH]),
    ]))
}

const WIDTH: usize = 131;

/// The last sentence's inputs are the same whatever comes before it.
fn every_output(device: &Device, lengths: &[usize]) -> Result<[Vec<f32>; 3]> {
    let (sentences, (weights, labels)) = (device.sentence_plan(lengths)?, &graphs(lengths));
    let adjacency = Adjacency { weights, labels, label_count: LABELS, threshold: 0.3 };
    let gcn =
        Gcn { graph: &device.graph_plan(&sentences, adjacency)?, activation: GELU.activation };
    let rows = sentences.rows();
    let input = |seed, rows| device.rows_of(&Inputs(seed).ending(rows * WIDTH), WIDTH);
    let messages = Messages { nodes: &input(47, rows)?, labels: &input(48, LABELS)? };
    let kernels = device.kernels();
    let out =
        device.output([rows, WIDTH], |out| kernels.gcn(gcn, messages, Some(messages), out))?;
    let (d_out, d_labels) = (input(49, rows)?, device.poisoned([LABELS, WIDTH])?);
    let d_nodes = device.output([rows, WIDTH], |d_nodes| {
        kernels.gcn_backward(gcn, Direction::FromHeads, messages, &d_out, [d_nodes, &d_labels])
    })?;
    Ok([out, d_nodes, d_labels.to_vec()?])
}
