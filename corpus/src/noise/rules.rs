//! Rules: a weight, a pattern, and what a learner writes in place of the pattern's target.

use std::ops::Range;

use super::forms::Form;
use super::pattern::{Classes, Pattern};
use super::sentence::{Edit, Sentence, Token, attaches_left, capitalise};
use super::{English, table};

const TABLES: [&str; 5] = [
    include_str!("../../tables/rules/nouns.txt"),
    include_str!("../../tables/rules/verbs.txt"),
    include_str!("../../tables/rules/prepositions.txt"),
    include_str!("../../tables/rules/words.txt"),
    include_str!("../../tables/rules/mechanics.txt"),
];

/// An error that a rule offers to make.
pub struct Slip {
    pub kind: &'static str,
    pub weight: f64,
    /// The tokens that change.
    pub target: Range<usize>,
    /// The tokens that the rule looked at, the target among them.
    pub context: Range<usize>,
    pub edit: Edit,
}

/// One word of a replacement. Numbers are positions in the target.
enum Piece {
    Literal(&'static str),
    /// "a" or "an", whichever suits the next word.
    Indefinite,
    Copy(usize),
    Changed(usize, Form),
    /// A verb, in the same form as a verb of the target.
    Conjugated(&'static str, usize),
    /// No space between the pieces on either side.
    Join,
}

pub struct Rule {
    pub kind: &'static str,
    weight: f64,
    pattern: Pattern,
    /// The alternatives, which share the weight equally.
    replacements: Vec<Vec<Piece>>,
}

/// Parses the embedded rules. A malformed one is a bug that any test of this module reveals.
pub fn load() -> Vec<Rule> {
    let classes = Classes::load();
    let mut rules = Vec::new();
    let (mut kind, mut scale) = ("", 1.0);
    for line in TABLES.into_iter().flat_map(table::lines) {
        if let Some(heading) = line.strip_prefix("== ") {
            let (name, factor) = heading.split_once(' ').expect("a kind and its scale");
            (kind, scale) = (name, factor.parse().expect("a scale"));
        } else {
            let rule = Rule::parse(kind, line, &classes);
            let rule = rule.unwrap_or_else(|| panic!("malformed rule: {line}"));
            rules.push(Rule { weight: rule.weight * scale, ..rule });
        }
    }
    rules
}

impl Piece {
    fn parse(text: &'static str, target_length: usize) -> Option<Self> {
        let position = |digits: &str| {
            digits.parse::<usize>().ok()?.checked_sub(1).filter(|&index| index < target_length)
        };
        Some(if let Some((digits, form)) = text.split_once(':') {
            Self::Changed(position(digits)?, Form::named(form)?)
        } else if let Some((verb, digits)) = text.split_once('~') {
            Self::Conjugated(verb, position(digits)?)
        } else if text.starts_with(|c: char| c.is_ascii_digit()) {
            Self::Copy(position(text)?)
        } else {
            match text {
                "A" => Self::Indefinite,
                "+" => Self::Join,
                _ => Self::Literal(text),
            }
        })
    }

    /// The ways to write this piece; `next` is the word after it.
    fn spellings(&self, target: &[Token], next: &str, english: &English) -> Vec<String> {
        match *self {
            Self::Literal(word) => vec![word.to_owned()],
            Self::Indefinite if next.starts_with(['a', 'e', 'i', 'o']) => vec!["an".to_owned()],
            Self::Indefinite => vec!["a".to_owned()],
            Self::Copy(index) => vec![target[index].inner_text()],
            Self::Changed(index, form) => english.forms.of(&target[index], form, &english.tagger),
            Self::Conjugated(verb, index) => {
                Vec::from_iter(english.forms.conjugate(verb, target[index].tag).map(str::to_owned))
            }
            Self::Join => vec![String::new()],
        }
    }

    fn keeps(&self, index: usize) -> bool {
        matches!(*self, Self::Copy(kept) | Self::Changed(kept, Form::Lower) if kept == index)
    }
}

impl Rule {
    fn parse(kind: &'static str, line: &'static str, classes: &Classes) -> Option<Self> {
        let (weight, rest) = line.split_once(' ')?;
        let (pattern, replacements) = rest.split_once(" > ")?;
        let pattern = Pattern::parse(pattern, classes)?;
        let replacement = |text: &'static str| {
            let pieces = text.split_whitespace().filter(|&piece| piece != "-");
            pieces.map(|piece| Piece::parse(piece, pattern.target_length())).collect()
        };
        let replacements = replacements.split(" | ").map(replacement).collect::<Option<_>>()?;
        Some(Self { kind, weight: weight.parse().ok()?, pattern, replacements })
    }

    /// Adds every error that this rule can make in `sentence`.
    pub fn propose(&self, sentence: &Sentence, english: &English, slips: &mut Vec<Slip>) {
        for start in 1..sentence.tokens.len() - 1 {
            let Some(context) = self.pattern.find(&sentence.tokens, start) else { continue };
            for pieces in &self.replacements {
                let mut target = start..start + self.pattern.target_length();
                let phrases = write(pieces, &sentence.tokens, &mut target, english);
                let context = context.start..context.end.max(target.end);
                let weight = self.weight / (self.replacements.len() * phrases.len()) as f64;
                let edits =
                    phrases.iter().filter_map(|text| sentence.replace(target.clone(), text));
                slips.extend(edits.map(|edit| Slip {
                    kind: self.kind,
                    weight,
                    target: target.clone(),
                    context: context.clone(),
                    edit,
                }));
            }
        }
    }
}

/// The phrases that `pieces` can put in place of `target`.
///
/// When a sentence loses its first word, the next takes the capital, and so joins `target`.
fn write(
    pieces: &[Piece],
    tokens: &[Token],
    target: &mut Range<usize>,
    english: &English,
) -> Vec<String> {
    let (old, after) = (&tokens[target.clone()], &tokens[target.end]);
    let is_safe = |(index, token): (usize, &Token)| {
        token.is_editable() || pieces.iter().any(|piece| piece.keeps(index))
    };
    if !old.iter().enumerate().all(is_safe) {
        return Vec::new();
    }
    if pieces.is_empty() && old[0].opens_sentence {
        if !after.is_word() {
            return Vec::new();
        }
        target.end += 1;
        return vec![if after.is_editable() { capitalise(after.text) } else { after.text.into() }];
    }

    // Right to left, since "a" or "an" depends on what follows.
    let mut phrases = vec![String::new()];
    let mut joined = true;
    for piece in pieces.iter().rev() {
        let is_join = matches!(piece, Piece::Join);
        let prepend = |rest: &String| {
            let next = if rest.is_empty() { &after.word } else { rest };
            let first_word = rest.split(' ').next().unwrap_or_default();
            let space = if joined || is_join || attaches_left(first_word) { "" } else { " " };
            let words = piece.spellings(old, next, english);
            words.into_iter().map(|word| word + space + rest).collect::<Vec<_>>()
        };
        phrases = phrases.iter().flat_map(prepend).collect();
        joined = is_join;
    }
    let keeps_start = matches!(pieces.first(), Some(Piece::Changed(_, Form::Lower)));
    if old[0].opens_sentence && !keeps_start {
        phrases = phrases.iter().map(|phrase| capitalise(phrase)).collect();
    }
    phrases
}
