//! The answer to `/v2/check`, with every field that some client reads.

use axum::response::Response;
use emend_text::correction::Correction;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::Variant;
use super::document::{Document, utf16_len};
use super::underline::Underline;
use crate::explain::{Explanation, TYPOS, explain};
use crate::reply;

/// Characters on each side of a match.
const CONTEXT: usize = 40;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    software: Value,
    warnings: Value,
    language: Value,
    matches: Matches<'a>,
    sentence_ranges: Vec<[usize; 2]>,
}

/// A long document has thousands, so each becomes a `Value` only as it is written.
struct Matches<'a>(&'a Document, &'a [Underline<'a>]);

impl Serialize for Matches<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.1.iter().map(|underline| describe(underline, self.0)))
    }
}

pub fn software() -> Value {
    json!({
        "name": "emend",
        "version": env!("CARGO_PKG_VERSION"),
        "buildDate": "",
        "apiVersion": 1,
        "premium": false,
        "status": "",
    })
}

pub fn write(
    (code, name): Variant,
    document: &Document,
    correction: &Correction,
    underlines: &[Underline],
) -> Response {
    let sentences = correction.sentences.iter().map(|sentence| document.units(&sentence.span));
    let detected = json!({ "name": name, "code": code, "confidence": 1.0 });
    reply::json(&Report {
        software: software(),
        warnings: json!({ "incompleteResults": false }),
        language: json!({ "name": name, "code": code, "detectedLanguage": detected }),
        matches: Matches(document, underlines),
        sentence_ranges: sentences.map(|units| [units.start, units.end]).collect(),
    })
}

fn describe(underline: &Underline, document: &Document) -> Value {
    let Underline { span, replacement, edit, sentence } = underline;
    let Explanation { rule, title, message, category } = explain(edit);
    let (text, units) = (&document.text, document.units(span));
    // With no character of two code units before the match, every client counts its offset alike.
    let before = text[..span.start].chars().rev().take(CONTEXT).take_while(|c| c.len_utf16() == 1);
    let start = span.start - before.map(char::len_utf8).sum::<usize>();
    let end = span.end + text[span.end..].chars().take(CONTEXT).map(char::len_utf8).sum::<usize>();
    json!({
        "message": message,
        "shortMessage": title,
        "replacements": [{ "value": replacement }],
        "offset": units.start,
        "length": units.len(),
        "context": {
            "text": text[start..end].replace(['\n', '\r', '\t'], " "),
            "offset": utf16_len(&text[start..span.start]),
            "length": units.len(),
        },
        "sentence": text[sentence.clone()],
        "type": { "typeName": if category == TYPOS { "UnknownWord" } else { "Other" } },
        "rule": {
            "id": rule,
            "description": title,
            "issueType": category.issue_type,
            "category": { "id": category.id, "name": category.name },
        },
        "ignoreForIncompleteSentence": false,
        "contextForSureMatch": 0,
    })
}
