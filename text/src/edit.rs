//! Changes to a text, and the parts of it that were not checked.

use std::ops::Range;

use serde::Serialize;

/// Replaces the bytes `start..end` of a source text.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Edit {
    pub start: usize,
    pub end: usize,
    pub original: String,
    pub replacement: String,
    /// The model's probability of the replacement, from 0 to 1.
    pub confidence: f32,
    /// ERRANT's error type, such as `R:VERB:SVA`, once [`crate::errant::add_types`] has run.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
}

/// The bytes `start..end` of a source text were passed through as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Unchecked {
    pub start: usize,
    pub end: usize,
    pub reason: Reason,
}

/// Why some text was not checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// Too long for the model, with no clause boundary to split at.
    TooLong,
    NotEnglish,
    /// As `NotEnglish`, for a Chinese model.
    NotChinese,
    /// The model reached its length limit before the end of the sentence.
    Unfinished,
    /// The model's version has too little in common with the sentence.
    Unreliable,
}

/// `source[span]` after `edits`, which lie inside it, in order and without overlap.
pub fn apply(source: &str, span: Range<usize>, edits: &[Edit]) -> String {
    let mut text = String::with_capacity(span.len());
    let mut done = span.start;
    for edit in edits {
        text += &source[done..edit.start];
        text += &edit.replacement;
        done = edit.end;
    }
    text + &source[done..span.end]
}
