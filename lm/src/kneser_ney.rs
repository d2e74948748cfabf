//! Interpolated modified Kneser-Ney smoothing (Chen and Goodman, 1998).
//!
//! ```text
//! p(w | c) = (count(c w) - discount(count(c w))) / total(c) + backoff(c) p(w | c less its first word)
//! backoff(c) = the sum of the discounts taken after c / total(c)
//! ```
//!
//! The recursion ends in the uniform distribution, which is where `<unk>` gets its share.

use anyhow::{Result, ensure};

use crate::image::Image;
use crate::trie::{Gram, Trie};
use crate::{BEGIN, END, LOG_ZERO, LanguageModel, MAX_ORDER, UNKNOWN, Weights, without_boundaries};

const UNKNOWN_ID: u32 = 0;
const BEGIN_ID: u32 = 1;
const END_ID: u32 = 2;

/// The n-grams of a text, from which a model is estimated.
pub struct Counts {
    order: usize,
    trie: Trie,
    /// By level and id, how often each n-gram was the longest one to end at a word.
    counts: Vec<Vec<u32>>,
}

impl Counts {
    /// Counts n-grams of up to `order` words. [`Self::estimate`] refuses an impossible order.
    pub fn new(order: usize) -> Self {
        let mut trie = Trie::new(order.clamp(1, MAX_ORDER));
        for word in [UNKNOWN, BEGIN, END] {
            trie.intern_word(word);
        }
        Self { order, counts: vec![Vec::new(); trie.order()], trie }
    }

    /// Counts one sentence. A word that ARPA cannot spell, being empty or holding white space,
    /// counts as `<unk>`.
    pub fn add(&mut self, sentence: &[&str]) {
        let id_of = |word: &str| {
            let is_unspellable = word.is_empty() || word.bytes().any(|b| b.is_ascii_whitespace());
            if is_unspellable { UNKNOWN_ID } else { self.trie.intern_word(word) }
        };
        let words: Vec<u32> = without_boundaries(sentence).map(id_of).chain([END_ID]).collect();
        let top = self.trie.order() - 1;
        let mut context = BEGIN_ID;
        for (word, position) in words.into_iter().zip(1..) {
            let level = top.min(position);
            let id = self.trie.intern(level, context, word);
            let (grams, counts) = (self.trie.grams(level), &mut self.counts[level]);
            counts.resize(grams.len(), 0);
            counts[id as usize] = counts[id as usize].saturating_add(1);
            context = if level == top { grams[id as usize].suffix } else { id };
        }
    }

    pub fn estimate(self) -> Result<LanguageModel> {
        let Self { order, trie, mut counts } = self;
        ensure!(order == trie.order(), "the order must be from 1 to {MAX_ORDER}, not {order}");
        ensure!(counts.iter().any(|level| !level.is_empty()), "there is no sentence to train on");
        let (words, levels) = trie.into_parts();
        count_continuations(&levels, &mut counts);

        // Every word but `<s>` can be predicted.
        let mut shorter_probs = vec![1.0 / (words.len() - 1) as f32];
        let mut weights: Vec<Vec<Weights>> = Vec::new();
        for (grams, counts) in levels.iter().zip(counts) {
            let (probs, contexts) = interpolate(grams, &counts, &shorter_probs);
            for (weights, context) in weights.last_mut().into_iter().flatten().zip(contexts) {
                weights.backoff = context.backoff().log10() as f32;
            }
            let logarithm = |prob: &f32| Weights { prob: prob.log10().min(0.0), backoff: 0.0 };
            weights.push(probs.iter().map(logarithm).collect());
            shorter_probs = probs;
        }
        weights[0][BEGIN_ID as usize].prob = LOG_ZERO;
        LanguageModel::new(Image::pack(&words, levels, weights)?)
    }
}

/// Kneser and Ney's idea: a short n-gram counts once for each different word seen before it.
/// One that starts with `<s>` is no suffix, and so keeps its plain count.
fn count_continuations(levels: &[Vec<Gram>], counts: &mut [Vec<u32>]) {
    for (level, counts) in counts.iter_mut().enumerate() {
        counts.resize(levels[level].len(), 0);
        for longer in levels.get(level + 1).into_iter().flatten() {
            counts[longer.suffix as usize] += 1;
        }
    }
}

/// Sums over the words that follow one context.
#[derive(Clone, Copy, Default)]
struct Context {
    total: f64,
    discounted: f64,
}

impl Context {
    fn backoff(self) -> f64 {
        if self.total > 0.0 { self.discounted / self.total } else { 1.0 }
    }
}

/// One level's probabilities, and the sums for its contexts, which lie one level down.
fn interpolate(grams: &[Gram], counts: &[u32], shorter_probs: &[f32]) -> (Vec<f32>, Vec<Context>) {
    let discounts = discounts(counts);
    let discount = |count: u32| discounts[count.min(3) as usize];
    let mut contexts = vec![Context::default(); shorter_probs.len()];
    for (gram, &count) in grams.iter().zip(counts) {
        let context = &mut contexts[gram.context as usize];
        context.total += f64::from(count);
        context.discounted += discount(count);
    }
    let probs = grams.iter().zip(counts).map(|(gram, &count)| {
        let context = contexts[gram.context as usize];
        let shared = context.discounted * f64::from(shorter_probs[gram.suffix as usize]);
        ((f64::from(count) - discount(count) + shared) / context.total) as f32
    });
    (probs.collect(), contexts)
}

/// What is taken from counts of 0, 1, 2, and 3 or more.
fn discounts(counts: &[u32]) -> [f64; 4] {
    // For a text too small or too repetitive to estimate them from.
    const FALLBACK: [f64; 4] = [0.0, 0.5, 1.0, 1.5];

    let mut seen = [0.0; 6];
    for &count in counts {
        seen[count.min(5) as usize] += 1.0;
    }
    let y = seen[1] / (seen[1] + 2.0 * seen[2]);
    let estimate = |k: usize| k as f64 - (k + 1) as f64 * y * seen[k + 1] / seen[k];
    // A division by zero fails this test too.
    match (1..=3).all(|k| estimate(k) > 0.0) {
        true => [0.0, estimate(1), estimate(2), estimate(3)],
        false => FALLBACK,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn discounts_follow_the_counts_of_counts() {
        // Four ones, two twos, a three and a four, so y is 1/2.
        assert_eq!(discounts(&[0, 1, 1, 1, 1, 2, 2, 3, 4, 9]), [0.0, 0.5, 1.25, 1.0]);
    }

    #[test]
    fn too_few_counts_get_the_fallback() {
        for counts in [&[][..], &[1, 1], &[1, 2], &[2, 3, 4], &[1, 3, 4], &[1, 2, 3, 3, 3]] {
            assert_eq!(discounts(counts), [0.0, 0.5, 1.0, 1.5], "{counts:?}");
        }
    }
}
