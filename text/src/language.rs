//! The languages that a model can be for, and the tokens of each.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::chinese;
use crate::tree::{self, Tree};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Language {
    #[default]
    #[serde(rename = "en")]
    English,
    /// Its tokens are characters.
    #[serde(rename = "zh")]
    Chinese,
}

impl Language {
    pub fn is_english(&self) -> bool {
        *self == Self::English
    }

    /// The byte ranges of a parser's tokens in raw text. They cover everything but white space.
    pub fn tokenize(self, text: &str) -> Vec<Range<usize>> {
        match self {
            Self::English => tree::tokenize(text),
            Self::Chinese => chinese::characters(text).collect(),
        }
    }

    /// One sentence of raw text, yet to be analysed, with a word for each of [`Self::tokenize`].
    pub fn tree(self, text: &str) -> Tree {
        match self {
            Self::English => Tree::from_text(text),
            Self::Chinese => Tree::from_characters(text),
        }
    }

    /// As [`Self::tree`], for a line of a benchmark file. Chinese ones need no spaces.
    pub fn tokenized_tree(self, line: &str) -> Tree {
        match self {
            Self::English => Tree::from_forms(line.split_whitespace()),
            Self::Chinese => Tree::from_forms(chinese::characters(line).map(|at| &line[at])),
        }
    }

    /// A treebank's tree over this language's tokens.
    pub fn retokenize(self, tree: Tree) -> Tree {
        match self {
            Self::English => tree,
            Self::Chinese => tree.into_characters(),
        }
    }
}

impl FromStr for Language {
    type Err = &'static str;

    fn from_str(code: &str) -> Result<Self, Self::Err> {
        match code {
            "en" => Ok(Self::English),
            "zh" => Ok(Self::Chinese),
            _ => Err("expected en or zh"),
        }
    }
}

impl fmt::Display for Language {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(if self.is_english() { "English" } else { "Chinese" })
    }
}
