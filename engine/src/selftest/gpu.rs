//! Cases for what only a GPU has: tensor-core primitives, tile sizes and the searches' updates.

use emend_kernels::cuda::{Cuda, Epilogue, Matrix, Prompt, Search, SearchSettings, Strategy, Tile};
use emend_kernels::{Activation, Candidate, Precision, Span, reference};

use super::{Case, Check, Inputs, error, wide, worst_of};
use crate::{Device, Error, Result};

pub(super) const TENSOR_CORE_CASES: &[Case] = &[
    ("primitive cp.async, ldmatrix", Check::F32(load_matrices)),
    ("primitive mma.sync", Check::F32(multiply_add)),
    ("matmul tiles", Check::F32(tiles)),
];

pub(super) const SEARCH_CASES: &[Case] =
    &[("draft_update", Check::F32(draft_update)), ("beam_update", Check::F32(beam_update))];

fn gpu(device: &Device) -> Result<&Cuda> {
    device.kernels().cuda().ok_or(Error::NeedsGpu("this case"))
}

fn verdict(right: bool) -> f64 {
    if right { 0.0 } else { f64::INFINITY }
}

/// Values that bf16 holds exactly, so that rounding hides nothing.
fn small_integers(inputs: &mut Inputs, count: usize) -> Vec<f32> {
    inputs.ids(count, 17).into_iter().map(|id| id as f32 - 8.0).collect()
}

fn load_matrices(device: &Device) -> Result<f64> {
    let rows = std::array::from_fn(|index| index as u32 + 1);
    let expected = (0..128).map(|index| {
        let (lane, matrix) = (index / 4, index % 4);
        let row = 8 * matrix + lane / 4;
        if row == 31 { 0 } else { rows[4 * row + lane % 4] }
    });
    Ok(verdict(gpu(device)?.probe_load_matrices(&rows)?.into_iter().eq(expected)))
}

fn multiply_add(device: &Device) -> Result<f64> {
    let values = small_integers(&mut Inputs(30), 256 + 128);
    let (a, b) = (std::array::from_fn(|i| values[i]), std::array::from_fn(|i| values[256 + i]));
    let out = gpu(device)?.probe_multiply_add(&a, &b)?;
    Ok(error(&out, &reference::linear(&wide(&a), &wide(&b), &[0.0; 8], 16)))
}

/// Each tile size, with a whole epilogue, and deep enough to go round its ring of stages. All must
/// give the same bits.
fn tiles(device: &Device) -> Result<f64> {
    let (cuda, mut inputs) = (gpu(device)?, Inputs(31));
    let [rows, outputs, depth] = [135, 147, 600];
    let [x, weights] = [rows, outputs].map(|count| small_integers(&mut inputs, count * depth));
    let [bias, earlier, residual] =
        [1, rows, rows].map(|count| inputs.values(count * outputs, 99.0));
    let product = |tile, x: &[f32]| -> Result<Vec<f32>> {
        let pack = |x| cuda.pack(Matrix::new(&cuda.upload(x)?, depth), Precision::Bf16);
        let epilogue = Epilogue {
            scale: 1.0,
            accumulate: true,
            bias: Some(&cuda.upload(&bias)?),
            activation: Some(Activation::Gelu),
            residual: Some(&cuda.upload(&residual)?),
        };
        let out = cuda.upload(&earlier)?;
        cuda.matmul_in(tile, &pack(x)?, &pack(&weights)?, epilogue, &out)?;
        Ok(out.download()?)
    };
    let plus = |a: Vec<f64>, b| a.iter().zip(wide(b)).map(|(a, b)| a + b).collect::<Vec<f64>>();
    let sums = plus(reference::linear(&wide(&x), &wide(&weights), &wide(&bias), depth), &earlier);
    let expected = plus(reference::activate(Activation::Gelu, &sums), &residual);
    let inexact = inputs.values(rows * depth, 1.0);
    let first = product(Tile::ALL[0], &inexact)?;
    worst_of(Tile::ALL, |tile| {
        Ok(error(&product(tile, &x)?, &expected) + verdict(product(tile, &inexact)? == first))
    })
}

const PROMPTS: [Prompt; 2] =
    [Prompt { start: 2, opening: Some(0) }, Prompt { start: 2, opening: None }];
const END: u32 = 2;
const FIRST_POSITION: u32 = 5;

/// A stand-in for a model. It mostly copies its source, and all of a prefix decides the rest.
fn toy_choices(source: &[u32], prefix: &[u32], count: usize) -> Vec<Candidate> {
    let seed = prefix.iter().fold(source.len() as u64, |seed, &token| {
        seed.wrapping_mul(1_000_003).wrapping_add(token.into())
    });
    let mut inputs = Inputs(seed);
    let mut tokens: Vec<u32> = (3 + inputs.below(9) as u32..).take(count + 1).collect();
    let copy = *source.get(prefix.len()).unwrap_or(&END);
    tokens.retain(|&token| token != copy);
    tokens.insert(usize::from(inputs.below(4) == 0), copy);
    // Sixty-fourths add up exactly, and so give ties too.
    let mut log_prob = 0.0;
    let choose = |token| {
        log_prob -= inputs.below(40) as f32 / 64.0;
        Candidate { token, log_prob }
    };
    tokens.into_iter().take(count).map(choose).collect()
}

/// Drives a search as a decoder would. Its cache holds tokens, so a wrong row gives a wrong prefix.
fn search(
    cuda: &Cuda,
    strategy: Strategy,
    prompt: Prompt,
    sources: &[(&[u32], usize)],
) -> Result<(Found, usize)> {
    let settings =
        SearchSettings { strategy, prompt, end_token: END, first_position: FIRST_POSITION };
    let search = Search::start(cuda, settings, sources)?;
    let (inputs, mut cache, mut steps) = (search.inputs(), vec![0; search.cache_rows()], 0);
    while !search.is_over()? && steps < 100 {
        let tokens: Vec<u32> = inputs.tokens.download()?;
        for (row, &token) in inputs.new_rows.download::<u32>()?.into_iter().zip(&tokens) {
            cache[row as usize] = token;
        }
        let (key_rows, positions): (Vec<u32>, Vec<u32>) =
            (inputs.key_rows.download()?, inputs.positions.download()?);
        let mut choices = Vec::new();
        for span in inputs.spans.download::<Span>()? {
            for query in 0..span.queries {
                let row = (span.first_query + query) as usize;
                let visible = (span.keys - span.queries + query + 1) as usize;
                let seen = key_rows[span.first_key as usize..][..visible].iter();
                let mut prefix: Vec<u32> =
                    seen.skip(prompt.length()).map(|&row| cache[row as usize]).collect();
                // A wrong position changes the choices too.
                let read = (positions[row] - FIRST_POSITION) as usize + 1;
                prefix.resize(read.saturating_sub(prompt.length()), 0);
                let source = &sources[row / strategy.width()].0[prompt.length() - 1..];
                choices.extend(toy_choices(source, &prefix, strategy.choices()));
            }
        }
        search.update(&cuda.upload(&choices)?)?;
        steps += 1;
    }
    Ok((search.results()?, steps))
}

type Found = Vec<Vec<reference::Hypothesis>>;

/// Compares a strategy with its reference on sources that are empty, short, long and cut off.
fn compare(device: &Device, strategy: Strategy, prompt: Prompt) -> Result<(bool, usize)> {
    let mut inputs = Inputs(32);
    let sources = [(0, 9), (1, 14), (37, 60), (12, 7), (6, 2)].map(|(length, limit)| {
        let words = inputs.ids(length, 20).into_iter().map(|id| id + 3);
        (prompt.opening.into_iter().chain(words).chain([END]).collect::<Vec<u32>>(), limit)
    });
    let sources = sources.each_ref().map(|(source, limit)| (&source[..], *limit));
    let expected = sources.map(|(source, limit)| {
        let (source, most_tokens) = (&source[prompt.length() - 1..], limit + 1 - prompt.length());
        let next = |prefix: &[Candidate]| {
            let prefix: Vec<u32> = prefix.iter().map(|choice| choice.token).collect();
            toy_choices(source, &prefix, strategy.choices())
        };
        match strategy {
            Strategy::Draft(_) => vec![reference::greedy_search(&next, END, most_tokens)],
            Strategy::Beams(width) => reference::beam_search(&next, END, most_tokens, width),
        }
    });
    let (found, steps) = search(gpu(device)?, strategy, prompt, &sources)?;
    Ok((found == expected, steps))
}

/// A draft must also save steps.
fn draft_update(device: &Device) -> Result<f64> {
    worst_of(PROMPTS, |prompt| {
        let (right, plain_steps) = compare(device, Strategy::Draft(0), prompt)?;
        worst_of([1, 6, 40], |guesses| {
            let (same, steps) = compare(device, Strategy::Draft(guesses), prompt)?;
            Ok(verdict(right && same && 4 * steps < 3 * plain_steps))
        })
    })
}

fn beam_update(device: &Device) -> Result<f64> {
    let [long, short] = PROMPTS;
    worst_of([(1, long), (2, long), (2, short), (12, short), (35, long)], |(width, prompt)| {
        Ok(verdict(compare(device, Strategy::Beams(width), prompt)?.0))
    })
}
