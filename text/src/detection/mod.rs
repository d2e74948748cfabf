//! The words that GOPar labels S, R or M, as places in the text that they came from.

mod print;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use self::print::{Format, Printer};
use crate::edit::Unchecked;
use crate::language::Language;
use crate::segment::{Layout, Passage, Sentence};
use crate::tree::{ErrorLabel, Tree};
use crate::{chinese, token};

/// A text and what was found in it. Every offset counts UTF-8 bytes of `source`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Detection {
    pub source: String,
    /// In order, and without overlap.
    pub flags: Vec<Flag>,
    pub unchecked: Vec<Unchecked>,
}

/// One incorrect word.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flag {
    pub span: Range<usize>,
    pub label: ErrorLabel,
}

impl Detection {
    /// Adds the text that follows.
    pub fn append(&mut self, next: Self) {
        let offset = self.source.len();
        self.source += &next.source;
        self.flags.extend(next.flags.into_iter().map(|Flag { span, label }| Flag {
            span: offset + span.start..offset + span.end,
            label,
        }));
        self.unchecked.extend(next.unchecked.into_iter().map(|part| Unchecked {
            start: offset + part.start,
            end: offset + part.end,
            ..part
        }));
    }
}

/// One detection for each passage. `parse` fills in the relations of trees from their forms.
///
/// Tokenised text is parsed exactly as it is. In other text, markup is hidden from the parser, and
/// what the corrector may not change is never flagged.
pub fn detect<E>(
    passages: Vec<Passage>,
    layout: Layout,
    parse: impl FnOnce(&mut [Tree]) -> Result<(), E>,
) -> Result<Vec<Detection>, E> {
    let (mut trees, mut places) = (Vec::new(), Vec::new());
    for (index, passage) in passages.iter().enumerate() {
        for words in sentences(passage, layout) {
            trees.push(Tree::from_forms(words.iter().map(|word| word.form)));
            places.extend(words.into_iter().map(|word| (index, word.span)));
        }
    }
    parse(&mut trees)?;

    let unflagged =
        |Passage { text, unchecked, .. }| Detection { source: text, flags: Vec::new(), unchecked };
    let mut detections: Vec<Detection> = passages.into_iter().map(unflagged).collect();
    for (word, (index, span)) in trees.iter().flat_map(|tree| &tree.words).zip(places) {
        let flags = &mut detections[index].flags;
        if let (Some(span), Some(label)) = (span, word.error())
            && flags.last().is_none_or(|last| last.span.end <= span.start)
        {
            flags.push(Flag { span, label });
        }
    }
    Ok(detections)
}

/// A word for the parser, and its bytes in the passage unless it is protected.
struct Placed<'a> {
    form: &'a str,
    span: Option<Range<usize>>,
}

fn sentences(passage: &Passage, layout: Layout) -> Vec<Vec<Placed<'_>>> {
    let text = &passage.text;
    if layout == Layout::Tokenized {
        let place = |span: Range<usize>| Placed { form: &text[span.clone()], span: Some(span) };
        let words = tokens(text).flat_map(|token| match passage.language {
            Language::English => vec![token],
            Language::Chinese => {
                let shift = |at: Range<usize>| token.start + at.start..token.start + at.end;
                chinese::characters(&text[token.clone()]).map(shift).collect()
            }
        });
        return vec![words.map(place).collect()];
    }
    let words = passage.sentences.iter().map(|sentence| {
        let place = |word: Range<usize>| Placed {
            span: source_span(sentence, text, &word),
            form: &sentence.input[word],
        };
        passage.language.tokenize(&sentence.input).into_iter().map(place).collect()
    });
    words.collect()
}

/// The tokens of a tokenised line, which may start with a byte-order mark.
fn tokens(line: &str) -> impl Iterator<Item = Range<usize>> {
    let text = line.trim_start_matches('\u{feff}');
    let offset = line.len() - text.len();
    token::chunks(text).map(move |token| offset + token.start..offset + token.end)
}

/// Where `word`, a range of the sentence's input, lies in `source`.
///
/// The sentence knows that only for its own tokens, in which `don't` is whole. Inside one, the place
/// is found by counting characters, since a curly apostrophe has more bytes than the input's.
fn source_span(sentence: &Sentence, source: &str, word: &Range<usize>) -> Option<Range<usize>> {
    let from = sentence.tokens.partition_point(|token| token.input.end <= word.start);
    let to = sentence.tokens.partition_point(|token| token.input.start < word.end);
    let tokens = &sentence.tokens[from..to];
    if tokens.iter().any(|token| token.protected) {
        return None;
    }
    let (first, last) = (tokens.first()?, tokens.last()?);
    let (input, whole) = (first.input.start..last.input.end, first.source.start..last.source.end);
    let boundaries = |text: &str, range: Range<usize>| -> Vec<usize> {
        let starts = text[range.clone()].char_indices().map(|(at, _)| range.start + at);
        starts.chain([range.end]).collect()
    };
    let (read, written) = (boundaries(&sentence.input, input), boundaries(source, whole.clone()));
    let written_at = |at| written[read.partition_point(|&boundary| boundary < at)];
    Some(if read.len() == written.len() {
        written_at(word.start)..written_at(word.end)
    } else {
        whole
    })
}
