//! Error synthesis: turns a correct sentence into one that a learner might have written.
//!
//! A sentence is split into tokens and tagged. Every rule in `tables/rules/` then proposes the
//! errors that it could make, each with a weight, and a few that do not interfere are drawn.
//! `chinese` does the same over characters.

mod chinese;
mod forms;
mod pattern;
mod rules;
mod sentence;
mod spelling;
mod table;
mod tagger;

use std::sync::LazyLock;

use emend_text::chinese::is_han;
use emend_text::language::Language;
use rand::Rng;

use forms::Forms;
use rules::{Rule, Slip};
use sentence::Sentence;
use tagger::Tagger;

/// The share of sentences left correct, which teaches a model to leave good text alone.
const CLEAN_SHARE: f64 = 0.25;
const WORDS_PER_ERROR: f64 = 9.0;

struct English {
    tagger: Tagger,
    forms: Forms,
    rules: Vec<Rule>,
}

static ENGLISH: LazyLock<English> = LazyLock::new(|| {
    let forms = Forms::load();
    English { tagger: Tagger::load(&forms), forms, rules: rules::load() }
});

/// A sentence with errors in it.
#[derive(Debug, Clone, PartialEq)]
pub struct Corruption {
    pub text: String,
    /// The kind of each error, such as `article-missing`, in text order.
    pub kinds: Vec<&'static str>,
}

impl Corruption {
    fn new(sentence: &Sentence, slips: &[Slip]) -> Self {
        Self {
            text: sentence.apply(slips.iter().map(|slip| &slip.edit)),
            kinds: slips.iter().map(|slip| slip.kind).collect(),
        }
    }
}

/// Puts learners' errors into correct sentences.
#[derive(Debug, Clone, Copy)]
pub struct Noiser {
    rate_multiplier: f64,
    language: Language,
}

impl Noiser {
    /// At 1, a quarter of sentences stay clean and the rest get about one error in nine words.
    /// At 0 nothing changes.
    pub fn new(rate_multiplier: f64) -> Self {
        Self { rate_multiplier, language: Language::English }
    }

    /// For sentences of `language`, and not English ones.
    pub fn in_language(self, language: Language) -> Self {
        Self { language, ..self }
    }

    /// Returns `sentence` with errors in it. The text between errors keeps its bytes.
    pub fn corrupt(&self, sentence: &str, rng: &mut impl Rng) -> String {
        self.corrupt_with_kinds(sentence, rng).text
    }

    /// As [`Self::corrupt`], and says which kinds of error were made.
    pub fn corrupt_with_kinds(&self, sentence: &str, rng: &mut impl Rng) -> Corruption {
        if rng.random::<f64>() < CLEAN_SHARE.powf(self.rate_multiplier) {
            return Corruption { text: sentence.to_owned(), kinds: Vec::new() };
        }
        if self.language == Language::Chinese {
            let length = sentence.matches(is_han).count();
            let count = self.error_count(length, chinese::CHARACTERS_PER_ERROR, rng);
            return chinese::corrupt(sentence, count, rng);
        }
        let sentence = ENGLISH.analyse(sentence);
        let count = self.error_count(sentence.word_count(), WORDS_PER_ERROR, rng);
        let slips = draw(ENGLISH.slips(&sentence), count, sentence.tokens.len(), rng);
        Corruption::new(&sentence, &slips)
    }

    fn error_count(&self, length: usize, length_per_error: f64, rng: &mut impl Rng) -> usize {
        // Writers differ, so the density of errors varies from sentence to sentence.
        let density = self.rate_multiplier * rng.random_range(0.25..1.65) / length_per_error;
        ((length as f64 * density + rng.random::<f64>()) as usize).max(1)
    }
}

/// Every single error that the rules can put into `sentence`.
pub fn candidates(sentence: &str) -> Vec<Corruption> {
    let sentence = ENGLISH.analyse(sentence);
    ENGLISH.slips(&sentence).chunks(1).map(|slip| Corruption::new(&sentence, slip)).collect()
}

/// The names of the kinds of error.
pub fn kinds() -> Vec<&'static str> {
    let mut kinds: Vec<_> = ENGLISH.rules.iter().map(|rule| rule.kind).collect();
    kinds.dedup();
    kinds
}

impl English {
    fn analyse<'a>(&self, text: &'a str) -> Sentence<'a> {
        let mut sentence = Sentence::split(text);
        self.tagger.tag(&mut sentence.tokens);
        for token in &mut sentence.tokens {
            token.lemma = self.forms.lemma(&token.word, token.tag);
        }
        sentence
    }

    fn slips(&self, sentence: &Sentence) -> Vec<Slip> {
        let mut slips = Vec::new();
        for rule in &self.rules {
            rule.propose(sentence, self, &mut slips);
        }
        slips
    }
}

/// Draws up to `count` slips by weight and returns them in text order.
///
/// No slip may change another's context: two errors could cancel out ("this dog" to "these
/// dogs"), or one could remove the cue that makes the other recoverable.
fn draw(slips: Vec<Slip>, count: usize, token_count: usize, rng: &mut impl Rng) -> Vec<Slip> {
    // Sorting by exponential waiting times samples without replacement (Efraimidis and Spirakis).
    let waiting_time = |slip: Slip| (-rng.random::<f64>().ln() / slip.weight, slip);
    let mut queue: Vec<_> = slips.into_iter().map(waiting_time).collect();
    queue.sort_by(|a, b| a.0.total_cmp(&b.0));

    let mut changed = vec![false; token_count];
    let mut needed = vec![false; token_count];
    let mut drawn = Vec::new();
    for (_, slip) in queue {
        if drawn.len() == count {
            break;
        }
        if needed[slip.target.clone()].contains(&true)
            || changed[slip.context.clone()].contains(&true)
        {
            continue;
        }
        changed[slip.target.clone()].fill(true);
        needed[slip.context.clone()].fill(true);
        drawn.push(slip);
    }
    drawn.sort_by_key(|slip| slip.target.start);
    drawn
}
