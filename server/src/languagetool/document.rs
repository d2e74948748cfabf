//! The text that the corrector reads, and where each byte of it is in the client's document.

use std::ops::Range;

use serde::Deserialize;

use crate::reply::Refusal;

#[derive(Deserialize)]
struct Data {
    text: Option<String>,
    annotation: Option<Vec<Annotation>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Annotation {
    text: Option<String>,
    markup: Option<String>,
    interpret_as: Option<String>,
}

/// What one byte of the text stands for, in the document's UTF-16 code units.
#[derive(Clone, Copy)]
struct Origin {
    start: u32,
    end: u32,
    is_markup: bool,
}

#[derive(Default)]
pub struct Document {
    /// With each piece of markup replaced by its `interpretAs`, or left out.
    pub text: String,
    origins: Vec<Origin>,
    /// The length of the document so far, markup included.
    units: u32,
}

pub fn utf16_len(text: &str) -> usize {
    text.encode_utf16().count()
}

impl Document {
    pub fn from_text(text: String, limit: usize) -> Result<Self, Refusal> {
        Self::new(vec![Annotation { text: Some(text), markup: None, interpret_as: None }], limit)
    }

    pub fn from_json(data: &str, limit: usize) -> Result<Self, Refusal> {
        let fault = |cause| Refusal::malformed(format!("`data` is not the JSON expected: {cause}"));
        match serde_json::from_str(data).map_err(fault)? {
            Data { text: Some(text), annotation: None } => Self::from_text(text, limit),
            Data { text: None, annotation: Some(parts) } => Self::new(parts, limit),
            _ => Err(Refusal::malformed("`data` needs exactly one of `text` and `annotation`")),
        }
    }

    fn new(parts: Vec<Annotation>, limit: usize) -> Result<Self, Refusal> {
        let read = parts.iter().flat_map(|part| [&part.text, &part.interpret_as]).flatten();
        if read.map(String::len).sum::<usize>() > limit {
            return Err(Refusal::too_long("the text", limit));
        }
        let mut document = Self::default();
        for part in parts {
            match (part.text, part.markup, part.interpret_as) {
                (Some(text), None, None) => {
                    for c in text.chars() {
                        document.push(c.encode_utf8(&mut [0; 4]), c.len_utf16(), false);
                    }
                }
                (None, Some(markup), reading) => {
                    document.push(&reading.unwrap_or_default(), utf16_len(&markup), true);
                }
                _ => {
                    let message =
                        "an annotation is either `text`, or `markup` and its `interpretAs`";
                    return Err(Refusal::malformed(message));
                }
            }
        }
        Ok(document)
    }

    /// Adds `text`, which stands for the document's next `units`.
    fn push(&mut self, text: &str, units: usize, is_markup: bool) {
        let origin = Origin { start: self.units, end: self.units + units as u32, is_markup };
        self.text += text;
        self.origins.resize(self.text.len(), origin);
        self.units = origin.end;
    }

    /// The code units behind some bytes of the text, of which there is at least one.
    pub fn units(&self, bytes: &Range<usize>) -> Range<usize> {
        self.origins[bytes.start].start as usize..self.origins[bytes.end - 1].end as usize
    }

    /// Whether a client can safely replace these bytes. They must have no markup among them, and
    /// no character of two code units, which `language_tool_python` would count as two characters.
    pub fn is_replaceable(&self, bytes: &Range<usize>) -> bool {
        !bytes.is_empty()
            && !self.origins[bytes.clone()].iter().any(|origin| origin.is_markup)
            && self.units(bytes).len() == self.text[bytes.clone()].chars().count()
    }
}
