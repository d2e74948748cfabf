//! GLEU (Napoles et al., 2016), the fluency score of JFLEG: n-gram precision against a reference,
//! less the n-grams that the hypothesis kept from the source although the reference changed them.

use std::collections::HashMap;
use std::iter::Sum;

use rand_mt::Mt;

use super::{Error, analysis, check_counts};
use crate::lines;

const LONGEST_NGRAM: usize = 4;
const TRIALS: u32 = 500;
/// JFLEG's script seeds trial `t` with `101 t`.
const SEED_STRIDE: u32 = 101;

/// Corpus GLEU from 0 to 1: the mean of trials that each draw one reference for every sentence.
///
/// Each of `references` is one annotator's version of the whole corpus.
pub fn score(
    hypotheses: &[String],
    sources: &[String],
    references: &[Vec<String>],
) -> Result<f64, Error> {
    let sentences = against_each_reference(hypotheses, sources, references)?;
    let trial = |number: u32| {
        let mut rng = PythonRandom::seeded(number * SEED_STRIDE);
        sentences.iter().map(|choices| choices[rng.below(choices.len())]).sum::<Tally>().gleu()
    };
    Ok((0..TRIALS).map(trial).sum::<f64>() / f64::from(TRIALS))
}

/// Each sentence's tally over all its references. Their sum scores as the average trial's would.
pub fn by_sentence(
    hypotheses: &[String],
    sources: &[String],
    references: &[Vec<String>],
) -> Result<Vec<Tally>, Error> {
    let sentences = against_each_reference(hypotheses, sources, references)?;
    Ok(sentences.into_iter().map(|choices| choices.into_iter().sum()).collect())
}

fn against_each_reference(
    hypotheses: &[String],
    sources: &[String],
    references: &[Vec<String>],
) -> Result<Vec<Vec<Tally>>, Error> {
    let sources = lines::trim_end(sources);
    check_counts(hypotheses, sources.len())?;
    if references.is_empty() {
        return Err(Error::NoReference);
    }
    for (all, reference) in references.iter().zip(1..) {
        if !lines::has_count(all, sources.len()) {
            return Err(Error::ReferenceCount {
                reference,
                lines: all.len(),
                sources: sources.len(),
            });
        }
    }

    let sentence = |line: usize| {
        let tally = |all: &Vec<String>| Tally::new(&hypotheses[line], &sources[line], &all[line]);
        references.iter().map(tally).collect()
    };
    Ok((0..sources.len()).map(sentence).collect())
}

/// What GLEU sums over sentences. The arrays are indexed by n-gram length less one.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    reference_length: usize,
    credit: [usize; LONGEST_NGRAM],
    hypothesis_ngrams: [usize; LONGEST_NGRAM],
}

impl Tally {
    fn new(hypothesis: &str, source: &str, reference: &str) -> Self {
        let sentences =
            [hypothesis, source, reference].map(|s| Vec::from_iter(s.split_whitespace()));
        let mut tally = Self { reference_length: sentences[2].len(), ..Self::default() };
        for n in 0..LONGEST_NGRAM {
            let [hypothesis, source, reference] = sentences.each_ref().map(|s| ngrams(s, n + 1));
            let (mut right, mut left_wrong) = (0, 0);
            for (ngram, &count) in &hypothesis {
                match (reference.get(ngram), source.get(ngram)) {
                    (Some(&in_reference), _) => right += count.min(in_reference),
                    (None, Some(&in_source)) => left_wrong += count.min(in_source),
                    (None, None) => {}
                }
                tally.hypothesis_ngrams[n] += count;
            }
            tally.credit[n] = usize::saturating_sub(right, left_wrong);
        }
        tally
    }

    fn gleu(&self) -> f64 {
        // Every other total is at least as large as one of these.
        if self.credit.contains(&0) {
            return 0.0;
        }
        let log_precisions = (self.credit.iter().zip(&self.hypothesis_ngrams))
            .map(|(&credit, &ngrams)| (credit as f64 / ngrams as f64).ln());
        let brevity = 1.0 - self.reference_length as f64 / self.hypothesis_ngrams[0] as f64;
        (brevity.min(0.0) + log_precisions.sum::<f64>() / LONGEST_NGRAM as f64).exp()
    }
}

impl Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        let mut total = Self::default();
        for tally in tallies {
            total.reference_length += tally.reference_length;
            for n in 0..LONGEST_NGRAM {
                total.credit[n] += tally.credit[n];
                total.hypothesis_ngrams[n] += tally.hypothesis_ngrams[n];
            }
        }
        total
    }
}

impl analysis::Tally for Tally {
    fn score(self) -> f64 {
        self.gleu()
    }
}

fn ngrams<'a>(tokens: &'a [&'a str], length: usize) -> HashMap<&'a [&'a str], usize> {
    let mut counts = HashMap::new();
    for ngram in tokens.windows(length) {
        *counts.entry(ngram).or_default() += 1;
    }
    counts
}

/// Python 3's `random` module. Published scores depend on its exact draws.
struct PythonRandom(Mt);

impl PythonRandom {
    fn seeded(seed: u32) -> Self {
        Self(Mt::new_with_key([seed]))
    }

    /// `randrange(bound)`: as many of a word's top bits as `bound` has, until they are below it.
    fn below(&mut self, bound: usize) -> usize {
        let spare_bits = (bound as u32).leading_zeros();
        loop {
            let draw = (self.0.next_u32() >> spare_bits) as usize;
            if draw < bound {
                return draw;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gleu(hypothesis: &str, source: &str, reference: &str) -> f64 {
        score(&[hypothesis.into()], &[source.into()], &[vec![reference.into()]]).unwrap()
    }

    fn assert_close(actual: f64, expected: f64) {
        assert!((actual - expected).abs() < 1e-12, "{actual} is not {expected}");
    }

    #[test]
    fn draws_are_pythons() {
        let draws = |seed, bound| {
            let mut rng = PythonRandom::seeded(seed);
            [(); 10].map(|()| rng.below(bound))
        };
        assert_eq!(draws(0, 4), [3, 3, 0, 2, 3, 3, 2, 3, 2, 1]);
        assert_eq!(draws(101, 3), [2, 0, 2, 1, 1, 0, 2, 2, 0, 2]);
    }

    #[test]
    fn an_error_left_in_costs_more_than_a_wrong_correction() {
        let (source, reference) = ("a b c d e x", "a b c d e f");
        assert_close(gleu(reference, source, reference), 1.0);
        assert_close(gleu("a b c d e y", source, reference), (120.0_f64 / 360.0).powf(0.25));
        assert_close(gleu(source, source, reference), (24.0_f64 / 360.0).powf(0.25));
    }

    #[test]
    fn short_hypotheses_are_penalised() {
        assert_close(gleu("a b c d", "a", "a b c d e f"), (-0.5_f64).exp());
        assert_eq!(gleu("", "a b c d", "a b c d"), 0.0);
    }

    #[test]
    fn unequal_corpora_are_refused() {
        let one = vec!["a".to_owned()];
        assert_eq!(score(&one, &one, &[]), Err(Error::NoReference));
        assert_eq!(
            score(&one, &one, &[one.clone(), vec![]]),
            Err(Error::ReferenceCount { reference: 2, lines: 0, sources: 1 })
        );
    }
}
