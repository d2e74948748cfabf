//! The parser's biaffine kernels, without the products that feed them.

use std::ops::Range;

use emend_kernels::{CrossEntropy, reference};

use super::Work;
use super::checks::{difference, ends};
use super::setup::Setup;
use super::unfused::{plain, transposed};
use crate::backend::syntax::{Arcs, Gold, Labels};
use crate::selftest::wide;
use crate::{Biaffine, Result, SentencePlan, Tensor};

/// A batch of sentences, each word with a head in its own.
struct Words {
    plan: SentencePlan,
    length: usize,
    projected: Tensor,
    heads: Tensor,
    /// Each word's head, as a place in its sentence.
    places: Vec<u32>,
}

/// The losses, and the gradients of `projected` and `heads`.
type Results = (Tensor, Option<[Tensor; 2]>);

/// A sentence's rows, and its parts of `projected` and `heads`.
type Sample = (Range<usize>, [Vec<f64>; 2]);

impl Words {
    fn new(setup: &mut Setup, [projected_width, width]: [usize; 2]) -> Result<Self> {
        let [sentences, length] = setup.sizes();
        let (projected, values) = (
            setup.random([sentences * length, projected_width])?,
            setup.weight_values([sentences * length, width])?,
        );
        Ok(Self {
            projected,
            heads: setup.input(&values, width)?,
            plan: setup.device.sentence_plan(&vec![length; sentences])?,
            places: setup.inputs.ids(sentences * length, length),
            length,
        })
    }

    fn for_arcs(setup: &mut Setup) -> Result<Self> {
        let [sentences, length, width] = setup.sizes();
        let product = 2 * sentences * length * length * width;
        setup.count(product, 2 * product);
        Self::new(setup, [width, width])
    }

    /// The heads are one column wider if they bring their own `1` of `[h; 1]`.
    fn for_labels(setup: &mut Setup, extended: bool) -> Result<Self> {
        let [sentences, length, width, labels] = setup.sizes();
        let product = 2 * sentences * length * labels * (width + 1);
        setup.count(product, 3 * product / 2);
        Self::new(setup, [labels * (width + 1), width + usize::from(extended)])
    }

    fn inputs(&self) -> Biaffine<'_> {
        Biaffine { sentences: &self.plan, projected: &self.projected, heads: &self.heads }
    }

    fn head_rows(&self) -> Vec<u32> {
        let first_of = |row: u32| row - row % self.length as u32;
        (0..).zip(&self.places).map(|(row, place)| first_of(row) + place).collect()
    }

    /// One sentence's scores, a row for each word: for its possible heads, or for so many labels.
    fn scores(&self, first: usize, [p, h]: [&[f64]; 2], labels: Option<usize>) -> Vec<f64> {
        let width = self.heads.columns();
        let Some(labels) = labels else {
            return reference::linear(p, h, &vec![0.0; self.length], width);
        };
        let word = |(lines, &place): (&[f64], &u32)| {
            let mut head = h[place as usize * width..][..width].to_vec();
            head.resize(lines.len() / labels, 1.0);
            reference::linear(&head, lines, &vec![0.0; labels], head.len())
        };
        p.chunks(self.projected.columns()).zip(&self.places[first..]).flat_map(word).collect()
    }

    /// The first and last sentences.
    fn samples(&self, setup: &Setup) -> Result<Vec<Sample>> {
        let sample = |rows: Range<usize>| {
            let part = |tensor| setup.device.sample(tensor, rows.clone());
            Ok((rows.clone(), [part(&self.projected)?, part(&self.heads)?]))
        };
        ends(self.places.len() / self.length, self.length).into_iter().map(sample).collect()
    }

    /// Outputs that are to hold the cross-entropy of the scores, and its gradients.
    fn results(&self, setup: &mut Setup, gold: &[u32], labels: Option<usize>) -> Result<Results> {
        let losses = setup.output([gold.len(), 1])?;
        let gradients = setup.gradients([&self.projected, &self.heads])?;
        for (rows, [p, h]) in self.samples(setup)? {
            let forward = |inputs: [&[f64]; 2]| {
                let scores = self.scores(rows.start, inputs, labels);
                let loss = |(scores, targets)| {
                    let loss = CrossEntropy { targets, smoothing: 0.0, gradient_scale: 1.0 };
                    reference::cross_entropy(scores, loss)
                };
                let words = scores.chunks(scores.len() / self.length);
                words.zip(gold[rows.clone()].chunks(1)).map(loss).collect::<Vec<_>>()
            };
            setup.checks.rows(&losses, rows.clone(), forward([&p, &h]));
            if let Some([d_p, d_h]) = &gradients {
                let ones = vec![1.0; self.length];
                setup.checks.gradient((d_p, rows.clone()), (&p, &ones), |p| forward([p, &h]));
                setup.checks.gradient((d_h, rows.clone()), (&h, &ones), |h| forward([&p, h]));
            }
        }
        Ok((losses, gradients))
    }
}

pub(super) fn arcs(setup: &mut Setup) -> Result<Work> {
    let (words, device) = (Words::for_arcs(setup)?, setup.device.clone());
    let (losses, gradients) = words.results(setup, &words.places, None)?;
    let d_scores = setup.intermediate([1, words.plan.pairs()])?;
    let targets = device.buffer_of(&words.head_rows())?;
    Ok(Box::new(move || {
        let inputs = words.inputs();
        let gold = Gold { targets: &targets, gradient_scale: 1.0, losses: &losses };
        device.kernels().arc_loss(Arcs { inputs, may_be_head: None }, gold, &d_scores)?;
        let Some(gradients) = &gradients else { return Ok(()) };
        device.kernels().arc_backward(inputs, &d_scores, gradients.each_ref())
    }))
}

/// Batched products around a general loss.
pub(super) fn arcs_unfused(setup: &mut Setup) -> Result<Work> {
    let (words, device) = (Words::for_arcs(setup)?, setup.device.clone());
    let (losses, gradients) = words.results(setup, &words.places, None)?;
    let (targets, [_, length, width]) = (setup.indices(&words.places)?, setup.sizes());
    let scores = setup.intermediate([losses.rows(), length])?;
    let (Words { projected, heads, .. }, mixing) = (words, [length, width, length]);
    Ok(Box::new(move || {
        device.batched_product(
            [plain(&projected), plain(&heads)],
            [length, length, width],
            &scores,
        )?;
        device.kernels().logit_losses(&scores, &targets, 0.0, gradients.is_some(), &losses)?;
        let Some([d_projected, d_heads]) = &gradients else { return Ok(()) };
        device.batched_product([plain(&scores), transposed(&heads)], mixing, d_projected)?;
        device.batched_product([transposed(&scores), transposed(&projected)], mixing, d_heads)
    }))
}

pub(super) fn arc_log_probs(setup: &mut Setup) -> Result<Work> {
    let (words, device) = (Words::for_arcs(setup)?, setup.device.clone());
    let out = setup.output([1, words.plan.pairs()])?;
    for (rows, [p, h]) in words.samples(setup)? {
        let (scores, length) = (words.scores(rows.start, [&p, &h], None), words.length);
        let expected: Vec<f64> = scores.chunks(length).flat_map(reference::log_softmax).collect();
        let (out, pairs) = (out.clone(), rows.start * length..rows.end * length);
        setup.checks.add(move |_| Ok(difference(&wide(&out.to_vec()?[pairs]), &expected)));
    }
    Ok(Box::new(move || {
        device.kernels().arc_log_probs(Arcs { inputs: words.inputs(), may_be_head: None }, &out)
    }))
}

pub(super) fn labels(setup: &mut Setup) -> Result<Work> {
    let (words, device) = (Words::for_labels(setup, false)?, setup.device.clone());
    let [_, _, _, count] = setup.sizes();
    let gold = setup.inputs.ids(words.places.len(), count);
    let (losses, gradients) = words.results(setup, &gold, Some(count))?;
    let (targets, chosen_heads) = (device.buffer_of(&gold)?, device.buffer_of(&words.head_rows())?);
    Ok(Box::new(move || {
        let labels = Labels { inputs: words.inputs(), chosen_heads: &chosen_heads };
        let gold = Gold { targets: &targets, gradient_scale: 1.0, losses: &losses };
        device.kernels().label_loss(labels, gold, gradients.as_ref().map(|both| both.each_ref()))
    }))
}

/// A gather, a product for each word, a general loss and a scatter. It too scores only the chosen
/// heads.
pub(super) fn labels_unfused(setup: &mut Setup) -> Result<Work> {
    let (words, device) = (Words::for_labels(setup, true)?, setup.device.clone());
    let ([_, _, _, count], [rows, width]) = (setup.sizes(), words.heads.shape());
    let gold = setup.inputs.ids(rows, count);
    let (losses, gradients) = words.results(setup, &gold, Some(count))?;
    let (targets, ids) = (setup.indices(&gold)?, setup.indices(&words.head_rows())?);
    let (chosen, scores) = (setup.intermediate([rows, width])?, setup.intermediate([rows, count])?);
    let Words { projected, heads, .. } = words;
    Ok(Box::new(move || {
        let kernels = device.kernels();
        kernels.embed(&heads, &ids, 1.0, &chosen)?;
        device.batched_product([plain(&chosen), plain(&projected)], [1, count, width], &scores)?;
        kernels.logit_losses(&scores, &targets, 0.0, gradients.is_some(), &losses)?;
        let Some([d_projected, d_heads]) = &gradients else { return Ok(()) };
        device.batched_product([plain(&scores), plain(&chosen)], [count, width, 1], d_projected)?;
        device.batched_product(
            [plain(&scores), transposed(&projected)],
            [1, width, count],
            &chosen,
        )?;
        kernels.fill(0.0, d_heads)?;
        kernels.embed_backward(&chosen, &ids, 1.0, d_heads)
    }))
}

pub(super) fn label_scores(setup: &mut Setup) -> Result<Work> {
    let (words, device) = (Words::for_labels(setup, false)?, setup.device.clone());
    let [_, _, _, count] = setup.sizes();
    let out = setup.output([words.places.len(), count])?;
    for (rows, [p, h]) in words.samples(setup)? {
        let expected = words.scores(rows.start, [&p, &h], Some(count));
        setup.checks.rows(&out, rows, expected);
    }
    let chosen_heads = device.buffer_of(&words.head_rows())?;
    Ok(Box::new(move || {
        let labels = Labels { inputs: words.inputs(), chosen_heads: &chosen_heads };
        device.kernels().label_scores(labels, &out)
    }))
}
