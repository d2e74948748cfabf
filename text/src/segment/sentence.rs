//! One input for the model, with its way back to the source.

use std::ops::Range;

use super::view::View;
use crate::english::lexicon;
use crate::language::Language;
use crate::{chinese, token};

/// A sentence, or a clause of a very long one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sentence {
    /// What the model reads.
    pub input: String,
    /// Where it lies in the text of its passage.
    pub span: Range<usize>,
    pub(crate) tokens: Vec<Token>,
    pub(crate) ends: Ends,
    /// Written in capitals, although `input` is in ordinary case.
    pub(crate) shouted: bool,
    /// Whether the writer's apostrophes are curly.
    pub(crate) curly: bool,
}

/// Which ends of some text are also the ends of a full sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ends {
    /// It should start with a capital.
    pub opens: bool,
    /// It should finish with a full stop.
    pub closes: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Token {
    /// Bytes of the sentence's input.
    pub input: Range<usize>,
    /// Bytes of the passage's text.
    pub source: Range<usize>,
    pub protected: bool,
}

impl Sentence {
    pub(super) fn new(view: &View, range: Range<usize>, ends: Ends, language: Language) -> Self {
        let input = view.text[range.clone()].to_owned();
        let tokens = match language {
            Language::English => token::split(&input),
            Language::Chinese => language.tokenize(&input),
        };
        let is_foreign = |token: &Range<usize>| {
            language == Language::Chinese && !input[token.clone()].starts_with(chinese::is_editable)
        };
        let tokens = tokens.into_iter().map(|input| {
            let shown = range.start + input.start..range.start + input.end;
            let protected = is_foreign(&input)
                || view.origins[shown.clone()].iter().any(|origin| origin.protected);
            Token { input, source: view.source_of(&shown), protected }
        });
        let span = view.source_of(&range).start..view.origins[range.end - 1].reach;
        Self { tokens: tokens.collect(), input, span, ends, shouted: false, curly: false }
    }

    /// The input's text of the token at `index`.
    pub(crate) fn word(&self, index: usize) -> &str {
        &self.input[self.tokens[index].input.clone()]
    }

    /// Whether the input has a space before the token at `index`.
    pub(crate) fn space_before(&self, index: usize) -> bool {
        self.tokens.get(index).is_some_and(|token| self.input[..token.input.start].ends_with(' '))
    }

    /// Gives an all-capitals input the ordinary case that the model was trained on.
    pub(super) fn lower_capitals(&mut self) {
        if self.input.contains(char::is_lowercase) {
            return;
        }
        let words = (0..self.tokens.len())
            .filter(|&index| !self.tokens[index].protected && token::is_word(self.word(index)));
        let words: Vec<usize> = words.collect();
        self.shouted =
            words.iter().filter(|&&index| lexicon::is_vocabulary(self.word(index))).count() >= 2;
        if !self.shouted {
            return;
        }
        for &index in &words {
            let word = self.word(index);
            let is_name = word == "I"
                || word.starts_with("I'")
                || (lexicon::NAMES.contains(word) && !lexicon::is_vocabulary(word));
            let is_acronym = word.len() <= 4
                && !is_name
                && !lexicon::is_vocabulary(word)
                && !lexicon::is_function_word(word);
            if word.is_ascii() && !is_acronym {
                let range = &self.tokens[index].input;
                let kept = usize::from(is_name || index == words[0]);
                self.input[range.start + kept..range.end].make_ascii_lowercase();
            }
        }
    }
}
