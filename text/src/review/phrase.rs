//! The new text of a change, in the writer's case, apostrophes and tokenisation.

use super::align::Change;
use super::place::Page;
use super::proposal::Word;
use crate::segment::Layout;
use crate::tokenized;

/// New text, as the groups of tokens that spaces separate.
pub(super) struct Phrase {
    pub chunks: Vec<String>,
    pub space_before: bool,
    pub space_after: bool,
}

impl Phrase {
    pub fn new(page: Page, change: &Change, words: &[Word], layout: Layout) -> Self {
        let Page { text, sentence } = page;
        let as_written = |index: usize| &text[sentence.tokens[index].source.clone()];
        let replaced: String = change.source.clone().map(as_written).collect();
        let curly = replaced.contains('’') || (sentence.curly && !replaced.contains('\''));
        let styled = |word: &str| {
            let mut text = match layout {
                Layout::Tokenized => tokenized::tokenize(word),
                _ => word.to_owned(),
            };
            if sentence.shouted {
                text.make_ascii_uppercase();
            }
            if curly { text.replace('\'', "’") } else { text }
        };

        let mut unused: Vec<usize> = change.source.clone().collect();
        let mut chunks: Vec<String> = Vec::new();
        for word in &words[change.target.clone()] {
            // A token that only moves keeps its bytes, such as the curl of a quotation mark.
            let text = match unused.iter().position(|&index| sentence.word(index) == word.text) {
                Some(at) => as_written(unused.remove(at)).to_owned(),
                None => styled(&word.text),
            };
            match chunks.last_mut() {
                Some(chunk) if !word.space_before => *chunk += &text,
                _ => chunks.push(text),
            }
        }
        let space_at =
            |index: usize| index > 0 && words.get(index).is_some_and(|word| word.space_before);
        Self {
            chunks,
            space_before: space_at(change.target.start),
            space_after: space_at(change.target.end),
        }
    }
}
