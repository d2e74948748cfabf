//! A sentence with its annotators' edits, and ChERRANT's dialect of M2.
//!
//! ```text
//! S 他 在 见 了
//! T0-A0 他 再 见 了
//! A 1 2|||S|||再|||REQUIRED|||-NONE-|||0
//! T1 无法标注
//! A -1 -1|||NA|||-NONE-|||REQUIRED|||-NONE-|||1
//! ```

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use super::mucgec::{CANNOT_ANNOTATE, NO_ERROR, Row};
use super::{Piece, Tables, edit_lists, simplify, tokens, without_spaces};
use crate::errant::TooLong;
use crate::lines::Error;
use crate::m2::{self, Edit};

const NONE: &str = "-NONE-";
/// The type of 无法标注, which in an [`m2::Sentence`] is an edit with an empty span.
pub(super) const NOT_ANNOTATED: &str = "NA";

/// A sentence and what each annotator made of it. `Display` writes an M2 block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Annotated {
    tokens: Vec<String>,
    verdicts: BTreeMap<u32, Verdict>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Verdict {
    NoError,
    CannotAnnotate,
    Corrected { target: String, edit_lists: Vec<Vec<Edit>> },
}

impl Annotated {
    /// `targets` are unsegmented corrections by annotator number. They are simplified first, and
    /// the source is not, so traditional script counts as an error.
    pub fn new<'a>(
        source: &str,
        targets: impl IntoIterator<Item = (u32, &'a str)>,
        tables: &Tables,
    ) -> Result<Self, TooLong> {
        let source = without_spaces(source);
        let tokens = tokens(&source);
        let judge = |(id, target)| Ok((id, Verdict::new(&tokens, target, tables)?));
        let verdicts = targets.into_iter().map(judge).collect::<Result<_, TooLong>>()?;
        Ok(Self { tokens: tokens.into_iter().map(str::to_owned).collect(), verdicts })
    }

    /// Each column is an annotator. A blank one gives no correction.
    pub fn from_row(row: &Row, tables: &Tables) -> Result<Self, TooLong> {
        let targets = (0..).zip(row.targets.iter().map(String::as_str));
        Self::new(&row.source, targets.filter(|(_, target)| !target.is_empty()), tables)
    }

    /// For scoring, which pools an annotator's lists: an edit counts once for each that has it.
    pub(super) fn pooled(self) -> m2::Sentence {
        let edits = |verdict| match verdict {
            Verdict::NoError => Vec::new(),
            Verdict::CannotAnnotate => {
                vec![Edit { span: 0..0, kind: NOT_ANNOTATED.into(), correction: NONE.into() }]
            }
            Verdict::Corrected { edit_lists, .. } => edit_lists.concat(),
        };
        let annotators = self.verdicts.into_iter().map(|(id, verdict)| (id, edits(verdict)));
        for_comparison(m2::Sentence { tokens: self.tokens, annotators: annotators.collect() })
    }
}

impl Verdict {
    fn new(source: &[&str], target: &str, tables: &Tables) -> Result<Self, TooLong> {
        let text = simplify(&without_spaces(target));
        let target = tokens(&text);
        if text == NO_ERROR || target == source {
            return Ok(Self::NoError);
        }
        if text == CANNOT_ANNOTATE {
            return Ok(Self::CannotAnnotate);
        }
        let edit = |piece: Piece| Edit {
            kind: piece.error_type().to_owned(),
            correction: match &target[piece.target] {
                [] => NONE.to_owned(),
                tokens => tokens.join(" "),
            },
            span: piece.source,
        };
        let lists = edit_lists(source, &target, tables)?.into_iter();
        let edit_lists = lists.map(|pieces| pieces.into_iter().map(edit).collect()).collect();
        Ok(Self::Corrected { target: target.join(" "), edit_lists })
    }
}

impl fmt::Display for Annotated {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "S {}", self.tokens.join(" "))?;
        for (id, verdict) in &self.verdicts {
            let tail = format!("REQUIRED|||{NONE}|||{id}");
            let mut remark =
                |text, kind| writeln!(out, "T{id} {text}\nA -1 -1|||{kind}|||{NONE}|||{tail}");
            match verdict {
                Verdict::NoError => remark(NO_ERROR, "noop")?,
                Verdict::CannotAnnotate => remark(CANNOT_ANNOTATE, NOT_ANNOTATED)?,
                Verdict::Corrected { target, edit_lists } => {
                    for (index, edits) in edit_lists.iter().enumerate() {
                        writeln!(out, "T{id}-A{index} {target}")?;
                        for Edit { span, kind, correction } in edits {
                            let (start, end) = (span.start, span.end);
                            writeln!(out, "A {start} {end}|||{kind}|||{correction}|||{tail}")?;
                        }
                    }
                }
            }
        }
        writeln!(out)
    }
}

/// Reads the `lines` of an M2 file at `path`, into what [`Annotated::pooled`] gives.
pub(super) fn parse_m2(lines: &[String], path: &Path) -> Result<Vec<m2::Sentence>, Error> {
    let plain = |line: &String| match line.trim_start().as_bytes() {
        [b'T', b'0'..=b'9', ..] => Ok(String::new()),
        _ => Ok(line.replace("A -1 -1|||NA|||", "A 0 0|||NA|||")),
    };
    Ok(m2::parse(lines.iter().map(plain), path)?.into_iter().map(for_comparison).collect())
}

/// Spaces in a correction do not count, and nor does the spelling of a deletion.
fn for_comparison(mut sentence: m2::Sentence) -> m2::Sentence {
    for edit in sentence.annotators.values_mut().flatten() {
        edit.correction = match edit.correction.as_str() {
            "" => NONE.to_owned(),
            text => without_spaces(text),
        };
    }
    sentence
}
