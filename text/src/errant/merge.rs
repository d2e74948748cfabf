//! The rules that join an alignment's steps into edits.

use std::ops::Range;

use super::Change;
use super::align::{Operation, Step};
use super::token::Token;

/// The rules take cubic time in the length of a run. A longer one is a rewrite, and one edit.
const LONGEST_RUN: usize = 200;
/// Words whose spellings agree more than this are a correction of their own.
const ALIKE: f64 = 0.75;
/// ERRANT also takes any stretch of this string for punctuation, whatever its tag.
const PUNCTUATION: &str = r##"!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"##;

/// What a rule does with a run. It applies again to whatever steps are left on either side.
enum Cut {
    /// These steps are one edit.
    Join(Range<usize>),
    /// No edit crosses the start of this step.
    Before(usize),
}

pub(super) fn merge(steps: &[Step], source: &[Token], target: &[Token]) -> Vec<Change> {
    let may_join = |step: &Step| {
        matches!(step.operation, Operation::Substitute | Operation::Insert | Operation::Delete)
    };
    let mut changes = Vec::new();
    for steps in steps.chunk_by(|left, right| may_join(left) && may_join(right)) {
        if steps[0].operation != Operation::Match {
            Run { steps, source, target }.cut_into(&mut changes);
        }
    }
    changes
}

/// Neighbouring steps without a match among them.
#[derive(Clone, Copy)]
struct Run<'a> {
    steps: &'a [Step],
    source: &'a [Token<'a>],
    target: &'a [Token<'a>],
}

impl<'a> Run<'a> {
    fn part(self, steps: Range<usize>) -> Self {
        Self { steps: &self.steps[steps], ..self }
    }

    fn joined(self) -> Change {
        let (first, last) = (&self.steps[0].change, &self.steps[self.steps.len() - 1].change);
        Change {
            source: first.source.start..last.source.end,
            target: first.target.start..last.target.end,
        }
    }

    fn sides(self) -> [&'a [Token<'a>]; 2] {
        let Change { source, target } = self.joined();
        [&self.source[source], &self.target[target]]
    }

    fn substitutes(self) -> bool {
        self.steps.iter().any(|step| step.operation == Operation::Substitute)
    }

    fn cut_into(self, changes: &mut Vec<Change>) {
        let length = self.steps.len();
        match self.cut() {
            Some(Cut::Join(steps)) => {
                self.part(0..steps.start).cut_into(changes);
                changes.push(self.part(steps.clone()).joined());
                self.part(steps.end..length).cut_into(changes);
            }
            Some(Cut::Before(step)) => {
                self.part(0..step).cut_into(changes);
                self.part(step..length).cut_into(changes);
            }
            None => changes.extend(self.steps.iter().map(|step| step.change.clone())),
        }
    }

    /// `None` leaves every step an edit of its own.
    fn cut(self) -> Option<Cut> {
        let length = self.steps.len();
        if length < 2 {
            return None;
        }
        if length > LONGEST_RUN || self.sides().iter().any(|side| side.is_empty()) {
            return Some(Cut::Join(0..length));
        }
        if !self.substitutes() {
            return None;
        }
        let is_content = |token: &Token| token.is_open() || token.word.upos == "AUX";
        let has_content = self.sides().into_iter().flatten().any(is_content);
        // Longest first, then leftmost.
        let ranges =
            (2..=length).rev().flat_map(|size| (0..=length - size).map(move |at| at..at + size));
        ranges
            .filter(|range| self.part(range.clone()).substitutes())
            .find_map(|range| self.rule(range))
            .or(has_content.then_some(Cut::Join(0..length)))
    }

    /// The first rule that fires on `range`, which has a substitution and so words on both sides.
    fn rule(self, range: Range<usize>) -> Option<Cut> {
        let [old, new] = self.part(range.clone()).sides();
        let (old_last, new_last) = (old.last()?, new.last()?);
        let (starts_run, last_two) = (range.start == 0, range.end - 2..range.end);

        // friends -> friend 's
        if starts_run && (old[0].is_possessive() || new[0].is_possessive()) {
            return Some(Cut::Before(1));
        }
        if old_last.is_possessive() || new_last.is_possessive() {
            return Some(Cut::Join(last_two));
        }
        if old_last.lower == new_last.lower {
            // Cats -> The big cats
            let moves_capital = |one: &[Token], other: &[Token]| {
                one.len() == 1 && other[0].word.form.starts_with(char::is_uppercase)
            };
            if starts_run && (moves_capital(old, new) || moves_capital(new, old)) {
                return Some(Cut::Join(range));
            }
            // , we -> . We
            if [old, new].iter().any(|side| matches!(side, [.., mark, _] if is_punctuation(mark))) {
                return Some(Cut::Join(last_two));
            }
        }
        // sub way -> subway, and: to eat -> eating
        if run_together(old).eq(run_together(new)) || is_one_phrase(old, new) {
            return Some(Cut::Join(range));
        }
        if range.len() == 2 { self.pair_rule(range.start) } else { None }
    }

    /// Whether the steps at `first` and after it are two corrections.
    fn pair_rule(self, first: usize) -> Option<Cut> {
        let pair = [first, first + 1].map(|step| self.part(step..step + 1));
        let is_respelling = |step: &Run| match step.sides() {
            [[old], [new]] => 1.0 - old.spelling_distance(new) > ALIKE,
            _ => false,
        };
        let ends_with_determiner = first + 2 == self.steps.len()
            && pair[1].sides().into_iter().flatten().any(|token| token.word.upos == "DET");
        let are_apart = pair.iter().all(|step| step.substitutes())
            || pair.iter().any(is_respelling)
            || ends_with_determiner;
        are_apart.then_some(Cut::Before(first + 1))
    }
}

fn is_punctuation(token: &Token) -> bool {
    token.word.upos == "PUNCT" || PUNCTUATION.contains(&token.word.form)
}

/// The lower-cased letters without spaces, apostrophes and hyphens.
fn run_together<'a>(tokens: &'a [Token]) -> impl Iterator<Item = char> + 'a {
    tokens.iter().flat_map(|token| token.lower.chars()).filter(|c| !matches!(c, '\'' | '-'))
}

/// Sides of different lengths, with one part of speech throughout or only the parts of a verb.
fn is_one_phrase(old: &[Token], new: &[Token]) -> bool {
    let tags = || old.iter().chain(new).map(|token| token.word.upos.as_str());
    old.len() != new.len()
        && (tags().all(|tag| tag == old[0].word.upos)
            || tags().all(|tag| matches!(tag, "AUX" | "PART" | "VERB")))
}
