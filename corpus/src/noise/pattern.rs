//! Patterns over tagged tokens, such as `DT JJ* [ NN&@mass ] !NN`. `docs/noise.md` has the syntax.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::sentence::{EDGE, Token};
use super::table;

/// The most tokens that `*` matches. The bound keeps matching linear in the sentence's length.
const LONGEST_RUN: usize = 10;

/// A condition on one token.
enum Test {
    Words(HashSet<&'static str>),
    Word(&'static str),
    Lemma(&'static str),
    /// A verb's or noun's lemma is in the set.
    Lemmas(HashSet<&'static str>),
    Tag(&'static str),
    Prefix(&'static str),
    Suffix(&'static str),
    Class(Arc<Test>),
    Not(Box<Test>),
    All(Vec<Test>),
    Any(Vec<Test>),
}

impl Test {
    fn passes(&self, token: &Token) -> bool {
        match self {
            Self::Words(words) => words.contains(token.word.as_str()),
            Self::Word(word) => token.word == *word,
            Self::Lemma(lemma) => token.lemma == Some(lemma),
            Self::Lemmas(lemmas) => token.lemma.is_some_and(|lemma| lemmas.contains(lemma)),
            Self::Tag(tag) => token.tag == *tag,
            Self::Prefix(prefix) => token.word.starts_with(prefix),
            Self::Suffix(suffix) => token.word.ends_with(suffix),
            Self::Class(test) => test.passes(token),
            Self::Not(test) => !test.passes(token),
            Self::All(tests) => tests.iter().all(|test| test.passes(token)),
            Self::Any(tests) => tests.iter().any(|test| test.passes(token)),
        }
    }

    /// Passes if any of `tests` does. Words and lemmas are gathered into sets, for speed.
    fn any(tests: impl Iterator<Item = Self>) -> Self {
        let (mut words, mut lemmas, mut others) = (HashSet::new(), HashSet::new(), Vec::new());
        for test in tests {
            match test {
                Self::Word(word) => words.extend([word]),
                Self::Lemma(lemma) => lemmas.extend([lemma]),
                other => others.push(other),
            }
        }
        others.extend((!words.is_empty()).then_some(Self::Words(words)));
        others.extend((!lemmas.is_empty()).then_some(Self::Lemmas(lemmas)));
        Self::Any(others)
    }
}

/// Named tests, which patterns refer to as `@name`.
pub struct Classes(HashMap<&'static str, Arc<Test>>);

impl Classes {
    pub fn load() -> Self {
        let mut classes = Self(HashMap::new());
        let mut items = table::lines(include_str!("../../tables/classes.txt"))
            .flat_map(str::split_whitespace)
            .peekable();
        while let Some(heading) = items.next() {
            let members = std::iter::from_fn(|| items.next_if(|item| !item.ends_with('=')));
            let test = Test::any(members.map(|member| classes.parse(member)));
            classes.0.insert(heading.trim_end_matches('='), Arc::new(test));
        }
        classes
    }

    /// `|` binds most tightly, then `!`, then `&`.
    fn parse(&self, text: &'static str) -> Test {
        if text.contains('&') {
            Test::All(text.split('&').map(|part| self.parse(part)).collect())
        } else if let Some(rest) = text.strip_prefix('!') {
            Test::Not(Box::new(self.parse(rest)))
        } else if text.contains('|') {
            Test::any(text.split('|').map(|part| self.parse(part)))
        } else if let Some(name) = text.strip_prefix('@') {
            Test::Class(self.0.get(name).unwrap_or_else(|| panic!("no class @{name}")).clone())
        } else if let Some(lemma) = text.strip_prefix('~') {
            Test::Lemma(lemma)
        } else if let Some(suffix) = text.strip_prefix('-') {
            Test::Suffix(suffix)
        } else if let Some(prefix) = text.strip_suffix('-') {
            Test::Prefix(prefix)
        } else if text.starts_with(char::is_uppercase) {
            Test::Tag(text)
        } else if text == "_" {
            Test::Not(Box::new(Test::Tag(EDGE)))
        } else {
            Test::Word(text)
        }
    }
}

/// A test, and how many tokens in a row must pass it.
struct Step {
    test: Test,
    least: usize,
    most: usize,
}

pub struct Pattern {
    /// The left context, nearest token first.
    left: Vec<Step>,
    target: Vec<Test>,
    right: Vec<Step>,
}

impl Pattern {
    pub fn parse(text: &'static str, classes: &Classes) -> Option<Self> {
        let (left, rest) = text.split_once('[')?;
        let (target, right) = rest.split_once(']')?;
        let step = |text: &'static str| {
            let (test, least, most) = match text.split_at(text.len() - 1) {
                (test, "*") => (test, 0, LONGEST_RUN),
                (test, "?") if !test.is_empty() && !test.ends_with('|') => (test, 0, 1),
                _ => (text, 1, 1),
            };
            Step { test: classes.parse(test), least, most }
        };
        Some(Self {
            left: left.split_whitespace().rev().map(step).collect(),
            target: target.split_whitespace().map(|text| classes.parse(text)).collect(),
            right: right.split_whitespace().map(step).collect(),
        })
    }

    pub fn target_length(&self) -> usize {
        self.target.len()
    }

    /// If the target matches at `start`, the range of the whole match with its context.
    pub fn find(&self, tokens: &[Token], start: usize) -> Option<Range<usize>> {
        let end = start + self.target.len();
        if end >= tokens.len()
            || !self.target.iter().zip(&tokens[start..]).all(|(t, k)| t.passes(k))
        {
            return None;
        }
        let before = shortest_match(&self.left, tokens[..start].iter().rev())?;
        let after = shortest_match(&self.right, tokens[end..].iter())?;
        Some(start - before..end + after)
    }
}

/// How many of `tokens` it takes to match `steps`.
fn shortest_match<'t>(
    steps: &[Step],
    mut tokens: impl Iterator<Item = &'t Token<'t>> + Clone,
) -> Option<usize> {
    let Some((step, rest)) = steps.split_first() else { return Some(0) };
    for taken in 0..=step.most {
        if taken >= step.least
            && let Some(length) = shortest_match(rest, tokens.clone())
        {
            return Some(taken + length);
        }
        if !step.test.passes(tokens.next()?) {
            break;
        }
    }
    None
}
