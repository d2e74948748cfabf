//! The word classes after which most error types are named.

use crate::tree::Word;

/// The class of a word's Penn tag. Numbers, symbols, interjections and the like are too rare to
/// name an error type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Named(&'static str),
    Rare(&'static str),
}

pub(super) const ADJ: Class = Class::Named("ADJ");
pub(super) const ADV: Class = Class::Named("ADV");
pub(super) const DET: Class = Class::Named("DET");
pub(super) const NOUN: Class = Class::Named("NOUN");
pub(super) const NUM: Class = Class::Rare("NUM");
pub(super) const PART: Class = Class::Named("PART");
pub(super) const PREP: Class = Class::Named("PREP");
pub(super) const PRON: Class = Class::Named("PRON");
pub(super) const VERB: Class = Class::Named("VERB");

impl Class {
    pub fn of(word: &Word) -> Self {
        match &*word.xpos {
            "NN" | "NNS" | "NNP" | "NNPS" => NOUN,
            "VB" | "VBD" | "VBG" | "VBN" | "VBP" | "VBZ" | "MD" => VERB,
            "JJ" | "JJR" | "JJS" | "AFX" => ADJ,
            "RB" | "RBR" | "RBS" | "WRB" => ADV,
            "DT" | "PDT" | "WDT" | "PRP$" | "WP$" => DET,
            "PRP" | "WP" | "EX" => PRON,
            "IN" => PREP,
            "POS" | "RP" | "TO" => PART,
            "CC" => Self::Named("CONJ"),
            "." | "," | ":" | "``" | "''" | "-LRB-" | "-RRB-" | "HYPH" => Self::Named("PUNCT"),
            "CD" => NUM,
            "UH" => Self::Rare("INTJ"),
            "SYM" | "#" | "$" => Self::Rare("SYM"),
            _ => Self::Rare("X"),
        }
    }

    /// The error type of this class, unless it is rare.
    pub fn category(self) -> Option<&'static str> {
        match self {
            Self::Named(name) => Some(name),
            Self::Rare(_) => None,
        }
    }

    pub fn is_open(self) -> bool {
        [ADJ, ADV, NOUN, VERB].contains(&self)
    }
}

/// The error type of the class that all `words` have, if they do.
pub(super) fn shared_class<'a>(words: impl Iterator<Item = &'a Word>) -> Option<&'static str> {
    the_only(words.map(Class::of))?.category()
}

/// The error type that the relation of all `words` implies. It makes up for a wrong tag.
pub(super) fn shared_relation<'a>(words: impl Iterator<Item = &'a Word>) -> Option<&'static str> {
    match the_only(words.map(|word| word.relation.as_str()))? {
        "acomp" | "amod" => Some("ADJ"),
        "advmod" => Some("ADV"),
        "det" => Some("DET"),
        "prep" => Some("PREP"),
        "prt" => Some("PART"),
        "punct" => Some("PUNCT"),
        _ => None,
    }
}

pub(super) fn is_auxiliary(word: &Word) -> bool {
    matches!(&*word.relation, "aux" | "auxpass")
}

fn the_only<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    let first = values.next()?;
    values.all(|value| value == first).then_some(first)
}
