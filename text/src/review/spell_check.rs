//! The spell checker's edits, under the guards that a model's are under.

use super::guard::Guard;
use super::place::Page;
use crate::edit::Edit;
use crate::english::checker;
use crate::segment::Sentence;
use crate::token;

/// The misspellings of one sentence.
pub(crate) struct SpellCheck<'a> {
    words: Vec<&'a str>,
    edits: Vec<Edit>,
    /// The least confidence that a respelling needs.
    least: f32,
}

impl<'a> SpellCheck<'a> {
    /// `text` is that of the sentence's passage.
    pub fn new(text: &str, sentence: &'a Sentence, least: f32) -> Self {
        let words: Vec<&str> = (0..sentence.tokens.len()).map(|at| sentence.word(at)).collect();
        let guard = Guard { sentence, source: &words, target: &words, words: &[] };
        let respell = |(index, &word): (usize, &&str)| {
            let (meant, confidence) = checker::correct(word)?;
            let place = sentence.tokens[index].source.clone();
            let is_allowed = text[place.clone()] == *word && guard.may_respell(index, meant);
            let edit = Page { text, sentence }.edit((place, meant.to_owned()), confidence);
            edit.filter(|_| is_allowed && confidence >= least)
        };
        Self { edits: words.iter().enumerate().filter_map(respell).collect(), words, least }
    }

    /// A model's `edits`, with the words that they leave alone or make up respelt.
    pub fn after(&self, edits: &[Edit]) -> Vec<Edit> {
        let is_free =
            |own: &&Edit| edits.iter().all(|edit| edit.end <= own.start || own.end <= edit.start);
        let mended = edits.iter().filter_map(|edit| self.mend(edit));
        let mut all: Vec<Edit> = mended.chain(self.edits.iter().filter(is_free).cloned()).collect();
        all.sort_by_key(|edit| (edit.start, edit.end));
        all
    }

    /// Only without the guards can a model write a word that is in no list.
    fn mend(&self, edit: &Edit) -> Option<Edit> {
        let mut replacement = edit.replacement.clone();
        for range in token::split(&edit.replacement).into_iter().rev() {
            let word = &edit.replacement[range.clone()];
            let found = checker::correct(word).filter(|_| !self.words.contains(&word));
            if let Some((meant, _)) = found.filter(|&(_, confidence)| confidence >= self.least) {
                replacement.replace_range(range, meant);
            }
        }
        (replacement != edit.original).then(|| Edit { replacement, ..edit.clone() })
    }
}
