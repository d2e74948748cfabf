//! Cases for the biaffine scores and losses.

use emend_kernels::{Precision, reference};

use super::layered::{DEPTH, LENGTHS, difference_from_end, slope_error};
use super::{Case, Check, Inputs, error, wide, worst, worst_of};
use crate::backend::syntax::{Arcs, Gold, Labels};
use crate::{Biaffine, Device, Gradients, Pass, Result, SentencePlan, Tensor};

pub(super) const CASES: &[Case] = &[
    ("biaffine arcs", Check::F32(|device| arcs(device, false))),
    ("biaffine arcs backward", Check::F32(|device| arcs_backward(device, false))),
    ("biaffine masked rows", Check::F32(|device| arcs(device, true))),
    ("biaffine masked backward", Check::F32(|device| arcs_backward(device, true))),
    ("biaffine labels", Check::F32(labels)),
    ("biaffine labels backward", Check::F32(labels_backward)),
    ("biaffine batch independence", Check::F32(batch_independence)),
];

const GRADIENT_SCALE: f32 = 0.25;

/// Lengths, width, and how far scores reach: the last go beyond what e^x can hold.
const ARC_SHAPES: [(&[usize], usize, f32); 4] =
    [(&[1], 1, 1.0), (LENGTHS, 7, 1.0), (&[35, 1, 4], 261, 0.2), (&[9], 4, 300.0)];
/// Lengths, width and labels.
const LABEL_SHAPES: [(&[usize], usize, usize); 4] =
    [(&[1], 1, 1), (&[1, 35, 2], 6, 9), (&[5, 1], 100, 51), (&[4], 261, 3)];

struct Problem {
    sentences: SentencePlan,
    dependents: Tensor,
    heads: Tensor,
    weights: Vec<f32>,
    bias: Vec<f32>,
    may_be_head: Vec<bool>,
    gold_heads: Vec<Option<u32>>,
    gold_labels: Vec<u32>,
}

impl Problem {
    fn new(device: &Device, lengths: &[usize], [width, outputs]: [usize; 2]) -> Result<Self> {
        let (mut inputs, rows) = (Inputs(41), lengths.iter().sum());
        let mut gold_heads = Vec::new();
        for &length in lengths {
            let heads = inputs.ids(length, length.max(1)).into_iter().enumerate();
            gold_heads.extend(heads.map(|(word, head)| (word % 5 != 1).then_some(head)));
        }
        Ok(Self {
            sentences: device.sentence_plan(lengths)?,
            dependents: device.rows_of(&inputs.values(rows * DEPTH, 1.0), DEPTH)?.tracked(),
            heads: device.rows_of(&inputs.values(rows * width, 1.0), width)?.tracked(),
            weights: inputs.values(outputs * DEPTH, 1.0),
            bias: inputs.values(outputs, 1.0),
            may_be_head: vec![true; rows],
            gold_heads,
            gold_labels: inputs.ids(rows, (outputs / (width + 1)).max(1)),
        })
    }

    /// Masking takes every third word, and all of the first and third sentences.
    fn arcs(device: &Device, shape: (&[usize], usize, f32), masked: bool) -> Result<Self> {
        let (lengths, width, reach) = shape;
        let mut problem = Self::new(device, lengths, [width; 2])?;
        problem.weights.iter_mut().chain(&mut problem.bias).for_each(|x| *x *= reach);
        for (index, sentence) in problem.sentences.layout().iter().enumerate().filter(|_| masked) {
            let closed = lengths.len() > 1 && [0, 2].contains(&index);
            sentence.rows().for_each(|row| problem.may_be_head[row] = !closed && row % 3 != 0);
        }
        Ok(problem)
    }

    fn labels(device: &Device, (lengths, width, labels): (&[usize], usize, usize)) -> Result<Self> {
        Self::new(device, lengths, [width, labels * (width + 1)])
    }

    fn mask(&self) -> Option<&[bool]> {
        self.may_be_head.contains(&false).then_some(&self.may_be_head)
    }

    fn run<R>(
        &self,
        pass: &mut Pass,
        task: impl FnOnce(&mut Pass, Biaffine) -> Result<R>,
    ) -> Result<R> {
        let projected = &pass.layer(&self.dependents, &self.weights, &self.bias)?;
        task(pass, Biaffine { sentences: &self.sentences, projected, heads: &self.heads })
    }

    /// Hands `task` the reference, and the gold heads as row numbers.
    fn with_reference<R>(
        &self,
        task: impl FnOnce(reference::Biaffine, &[u32]) -> Result<R>,
    ) -> Result<R> {
        let biaffine = reference::Biaffine {
            depth: DEPTH,
            width: self.heads.columns(),
            dependents: &wide(&self.dependents.to_vec()?),
            heads: &wide(&self.heads.to_vec()?),
            weights: &wide(&self.weights),
            bias: &wide(&self.bias),
        };
        task(biaffine, &self.sentences.head_rows(&self.gold_heads)?)
    }

    /// The error of a loss, with and without a tape, and of both inputs' gradients.
    fn loss_error(
        &self,
        device: &Device,
        loss: impl Fn(&mut Pass, Biaffine) -> Result<f64>,
        expected: impl Fn(reference::Biaffine, &[u32]) -> f64,
    ) -> Result<f64> {
        let mut pass = Pass::training(device, Precision::F32, 0.0, 0);
        let mut gradients = Gradients::new(device);
        let taped = self.run(&mut pass, &loss)?;
        pass.backward(&mut gradients)?;
        let untaped = self.run(&mut Pass::inference(device, Precision::F32), &loss)?;
        let scale = [f64::from(GRADIENT_SCALE)];
        self.with_reference(|biaffine, gold| {
            Ok(worst([
                error(&[taped as f32, untaped as f32], &[expected(biaffine, gold); 2]),
                slope_error(&gradients, &self.dependents, &scale, |dependents| {
                    vec![expected(reference::Biaffine { dependents, ..biaffine }, gold)]
                })?,
                slope_error(&gradients, &self.heads, &scale, |heads| {
                    vec![expected(reference::Biaffine { heads, ..biaffine }, gold)]
                })?,
            ]))
        })
    }
}

fn arcs(device: &Device, masked: bool) -> Result<f64> {
    worst_of(ARC_SHAPES, |shape| {
        let problem = Problem::arcs(device, shape, masked)?;
        let mut actual = problem
            .run(&mut Pass::inference(device, Precision::F32), |pass, inputs| {
                pass.arc_log_probs(inputs, problem.mask())?.to_vec()
            })?;
        let mut expected = problem.with_reference(|biaffine, _| {
            Ok(biaffine.arc_log_probs(problem.sentences.layout(), &problem.may_be_head))
        })?;
        // Infinities cannot be subtracted, so both sides get a stand-in that no log-probability is.
        actual.iter_mut().filter(|x| **x == f32::NEG_INFINITY).for_each(|x| *x = 1.0);
        expected.iter_mut().filter(|x| **x == f64::NEG_INFINITY).for_each(|x| *x = 1.0);
        Ok(error(&actual, &expected))
    })
}

fn arcs_backward(device: &Device, masked: bool) -> Result<f64> {
    worst_of(ARC_SHAPES, |shape| {
        let problem = Problem::arcs(device, shape, masked)?;
        let Problem { sentences, may_be_head, gold_heads, .. } = &problem;
        problem.loss_error(
            device,
            |pass, inputs| pass.arc_loss(inputs, problem.mask(), gold_heads, GRADIENT_SCALE),
            |biaffine, gold| biaffine.arc_loss(sentences.layout(), may_be_head, gold),
        )
    })
}

fn labels(device: &Device) -> Result<f64> {
    worst_of(LABEL_SHAPES, |shape| {
        let problem = Problem::labels(device, shape)?;
        let actual = problem
            .run(&mut Pass::inference(device, Precision::F32), |pass, inputs| {
                pass.label_scores(inputs, &problem.gold_heads)?.to_vec()
            })?;
        problem.with_reference(|biaffine, heads| Ok(error(&actual, &biaffine.label_scores(heads))))
    })
}

fn labels_backward(device: &Device) -> Result<f64> {
    worst_of(LABEL_SHAPES, |shape| {
        let problem = Problem::labels(device, shape)?;
        let Problem { gold_heads, gold_labels, .. } = &problem;
        problem.loss_error(
            device,
            |pass, inputs| pass.label_loss(inputs, gold_heads, gold_labels, GRADIENT_SCALE),
            |biaffine, heads| biaffine.label_loss(heads, gold_labels),
        )
    })
}

/// Every kernel writes all of its outputs, and gives a sentence the same bits alone as in a batch.
fn batch_independence(device: &Device) -> Result<f64> {
    let (batch, alone) = (every_output(device, &[3, 1, 35])?, every_output(device, &[35])?);
    worst_of(batch.iter().zip(&alone), |(batch, alone)| {
        Ok(difference_from_end(&batch.to_vec()?, &alone.to_vec()?))
    })
}

/// The last sentence's inputs are the same whatever comes before it.
fn every_output(device: &Device, lengths: &[usize]) -> Result<Vec<Tensor>> {
    const WIDTH: usize = 37;
    const LABELS: usize = 2;
    let (sentences, kernels) = (&device.sentence_plan(lengths)?, device.kernels());
    let (rows, pairs) = (sentences.rows(), sentences.pairs());
    let input = |seed, columns| device.rows_of(&Inputs(seed).ending(rows * columns), columns);
    let words = || lengths.iter().flat_map(|&length| 0..length as u32);
    let heads: Vec<_> = words().map(|word| word.checked_sub(1).map(|head| head / 2)).collect();
    let heads = &device.buffer_of(&sentences.head_rows(&heads)?)?;
    let flags = &device.buffer_of(&words().map(|word| word % 4).collect::<Vec<_>>())?;
    let targets = &device.buffer_of(&words().map(|word| word % 2).collect::<Vec<_>>())?;
    let outputs = |shapes: [[usize; 2]; 4]| -> Result<Vec<Tensor>> {
        shapes.into_iter().map(|shape| device.poisoned(shape)).collect()
    };

    let inputs = Biaffine { sentences, projected: &input(42, WIDTH)?, heads: &input(43, WIDTH)? };
    let arcs = Arcs { inputs, may_be_head: Some(flags) };
    let of_arcs = outputs([[1, pairs], [rows, 1], [rows, WIDTH], [rows, WIDTH]])?;
    let d_scores = device.poisoned([1, pairs])?;
    let gold = Gold { targets: heads, gradient_scale: GRADIENT_SCALE, losses: &of_arcs[1] };
    kernels.arc_log_probs(arcs, &of_arcs[0])?;
    kernels.arc_loss(arcs, gold, &d_scores)?;
    kernels.arc_backward(inputs, &d_scores, [&of_arcs[2], &of_arcs[3]])?;

    let projected = &input(44, LABELS * (WIDTH + 1))?;
    let labels = Labels { inputs: Biaffine { projected, ..inputs }, chosen_heads: heads };
    let of_labels = outputs([[rows, LABELS], [rows, 1], projected.shape(), [rows, WIDTH]])?;
    let gold = Gold { targets, losses: &of_labels[1], ..gold };
    kernels.label_scores(labels, &of_labels[0])?;
    kernels.label_loss(labels, gold, Some([&of_labels[2], &of_labels[3]]))?;
    Ok([of_arcs, of_labels].concat())
}
