//! DepGCN's convolution in both directions, with BART's activation and without the products that
//! feed it.

use emend_kernels::{Activation, Adjacency, Direction, reference};

use super::Work;
use super::checks::difference;
use super::setup::Setup;
use super::unfused::{plain, transposed};
use crate::backend::syntax::Gcn;
use crate::selftest::wide;
use crate::{Messages, Result, Tensor};

const ACTIVATION: Activation = Activation::Gelu;

/// Every pair has a weight and none is pruned, which is the slowest case. Each word has one
/// labelled arc.
struct Graph {
    length: usize,
    weights: Vec<f32>,
    labels: Vec<u32>,
}

/// The words' and the labels' messages, for each direction.
type Tables = [[Tensor; 2]; 2];

struct Problem {
    graph: Graph,
    inputs: Tables,
    out: Tensor,
    /// The output's gradient, and the inputs'.
    gradients: Option<(Tensor, Tables)>,
}

impl Graph {
    /// The sender, weight and label of each message to `row`.
    fn arcs_into(
        &self,
        row: usize,
        direction: Direction,
    ) -> impl Iterator<Item = (usize, f32, u32)> {
        let (first, own) = (row - row % self.length, row % self.length);
        (0..self.length).map(move |other| {
            let pair = match direction {
                Direction::FromHeads => row * self.length + other,
                Direction::FromDependents => (first + other) * self.length + own,
            };
            (first + other, self.weights[pair], self.labels[pair])
        })
    }

    /// One direction's sums for the sentence that starts at row `first`, pair by pair.
    fn convolve(
        &self,
        first: usize,
        direction: Direction,
        [nodes, table]: [&[f64]; 2],
    ) -> Vec<f64> {
        let width = nodes.len() / self.length;
        let mut out = vec![0.0; nodes.len()];
        for (row, out) in (first..).zip(out.chunks_mut(width)) {
            for (sender, weight, label) in self.arcs_into(row, direction) {
                let node = &nodes[(sender - first) * width..][..width];
                let sums = node.iter().zip(&table[label as usize * width..]).map(|(u, t)| u + t);
                let message = reference::activate(ACTIVATION, &sums.collect::<Vec<_>>());
                out.iter_mut().zip(message).for_each(|(out, x)| *out += f64::from(weight) * x);
            }
        }
        out
    }
}

fn problem(setup: &mut Setup) -> Result<Problem> {
    let ([sentences, length, width, label_count], device) = (setup.sizes(), setup.device.clone());
    let rows = sentences * length;
    // For each direction, the mixing product and two messages a word.
    setup.count(2 * rows * width * (2 * length + 6), 2 * rows * width * (2 * length + 9));
    let weights = setup.values([rows, length], 1.0)?;
    let mut graph = Graph { length, labels: vec![0; weights.len()], weights };
    let (heads, relations) =
        (setup.inputs.ids(rows, length), setup.inputs.ids(rows, label_count - 1));
    for (row, (head, relation)) in heads.into_iter().zip(relations).enumerate() {
        graph.labels[row * length + head as usize] = 1 + relation;
    }
    let mut tables =
        || -> Result<_> { Ok([setup.random([rows, width])?, setup.random([label_count, width])?]) };
    let (inputs, out) = ([tables()?, tables()?], setup.output([rows, width])?);
    let [from_heads, from_dependents] = inputs.each_ref().map(|x| setup.gradients(x.each_ref()));
    let gradients = match from_heads?.zip(from_dependents?) {
        Some(both) => Some((setup.random([rows, width])?, Tables::from(both))),
        None => None,
    };

    let (last, mut expected) = (rows - length..rows, vec![0.0; length * width]);
    for (index, direction) in Direction::BOTH.into_iter().enumerate() {
        let nodes = device.sample(&inputs[index][0], last.clone())?;
        let table = wide(&inputs[index][1].to_vec()?);
        let forward = |nodes: &[f64]| graph.convolve(last.start, direction, [nodes, &table]);
        expected.iter_mut().zip(forward(&nodes)).for_each(|(sum, x)| *sum += x);
        let Some((d_out, d_inputs)) = &gradients else { continue };
        let d_out = device.sample(d_out, last.clone())?;
        setup.checks.gradient((&d_inputs[index][0], last.clone()), (&nodes, &d_out), forward);
        // A label's gradient sums over the whole batch. But every message is one word's row plus
        // one label's, so the two gradients have the same column sums.
        let both = d_inputs[index].clone();
        setup.checks.add(move |_| Ok(difference(&column_sums(&both[1])?, &column_sums(&both[0])?)));
    }
    setup.checks.rows(&out, last, expected);
    Ok(Problem { graph, inputs, out, gradients })
}

pub(super) fn column_sums(x: &Tensor) -> Result<Vec<f64>> {
    let mut sums = vec![0.0; x.columns()];
    for row in x.to_vec()?.chunks(x.columns()) {
        sums.iter_mut().zip(row).for_each(|(sum, &x)| *sum += f64::from(x));
    }
    Ok(sums)
}

pub(super) fn fused(setup: &mut Setup) -> Result<Work> {
    let ([sentences, length, _, label_count], device) = (setup.sizes(), setup.device.clone());
    let Problem { graph: Graph { weights, labels, .. }, inputs, out, gradients } = problem(setup)?;
    let adjacency = Adjacency { weights: &weights, labels: &labels, label_count, threshold: 0.0 };
    let graph = device.graph_plan(&device.sentence_plan(&vec![length; sentences])?, adjacency)?;
    setup.held += size_of_val(&weights[..]);
    setup.traffic += size_of_val(&weights[..]);
    Ok(Box::new(move || {
        let gcn = Gcn { graph: &graph, activation: Some(ACTIVATION) };
        let messages = inputs.each_ref().map(|[nodes, labels]| Messages { nodes, labels });
        device.kernels().gcn(gcn, messages[0], Some(messages[1]), &out)?;
        let Some((d_out, d_inputs)) = &gradients else { return Ok(()) };
        Direction::BOTH.into_iter().enumerate().try_for_each(|(index, direction)| {
            let d_inputs = d_inputs[index].each_ref();
            device.kernels().gcn_backward(gcn, direction, messages[index], d_out, d_inputs)
        })
    }))
}

/// As the formula is written: a message for every pair, which makes tensors of n × n × width.
pub(super) fn unfused(setup: &mut Setup) -> Result<Work> {
    let Problem { graph, inputs, out, gradients } = problem(setup)?;
    let ([rows, width], length, device) = (out.shape(), graph.length, setup.device.clone());
    let (messages, part) =
        (setup.intermediate([rows * length, width])?, setup.intermediate(out.shape())?);
    let mut listed = |direction| -> Result<_> {
        let arcs: Vec<_> = (0..rows).flat_map(|row| graph.arcs_into(row, direction)).collect();
        let senders = setup.indices(&arcs.iter().map(|arc| arc.0 as u32).collect::<Vec<_>>())?;
        let labels = setup.indices(&arcs.iter().map(|arc| arc.2).collect::<Vec<_>>())?;
        let weights = setup.input(&arcs.iter().map(|arc| arc.1).collect::<Vec<_>>(), length)?;
        Ok(([senders, labels], weights, setup.intermediate(messages.shape())?))
    };
    let directions = [listed(Direction::FromHeads)?, listed(Direction::FromDependents)?];
    Ok(Box::new(move || {
        let kernels = device.kernels();
        for (index, (ids, weights, sums)) in directions.iter().enumerate() {
            kernels.embed(&inputs[index][0], &ids[0], 1.0, sums)?;
            kernels.embed(&inputs[index][1], &ids[1], 1.0, &messages)?;
            kernels.add(&messages, sums)?;
            kernels.activate(ACTIVATION, sums, &messages)?;
            let factors = [plain(weights), transposed(&messages)];
            device.batched_product(factors, [1, width, length], [&out, &part][index])?;
        }
        kernels.add(&part, &out)?;
        let Some((d_out, d_inputs)) = &gradients else { return Ok(()) };
        for ((ids, weights, sums), d_tables) in directions.iter().zip(d_inputs) {
            device.batched_product(
                [plain(weights), plain(d_out)],
                [length, width, 1],
                &messages,
            )?;
            kernels.activate_backward(ACTIVATION, sums, &messages)?;
            for (ids, d_table) in ids.iter().zip(d_tables) {
                kernels.fill(0.0, d_table)?;
                kernels.embed_backward(&messages, ids, 1.0, d_table)?;
            }
        }
        Ok(())
    }))
}
