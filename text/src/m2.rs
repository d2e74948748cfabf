//! M2, the annotation format of the CoNLL and BEA shared tasks.
//!
//! ```text
//! S The bus were late .
//! A 2 3|||R:VERB:SVA|||was|||REQUIRED|||-NONE-|||0
//! A -1 -1|||noop|||-NONE-|||REQUIRED|||-NONE-|||1
//! ```

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::path::Path;

use crate::lines::{self, Error};

const NONE: &str = "-NONE-";

/// Types that mark an error without correcting it: ERRANT's "unknown", NUCLE's "unclear meaning".
const UNCORRECTED_KINDS: [&str; 2] = ["UNK", "Um"];

/// One `A` line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit {
    /// The source tokens to replace. An empty span inserts.
    pub span: Range<usize>,
    /// The error type, such as `R:VERB:SVA`.
    pub kind: String,
    /// Space-separated tokens as the file spells them; see [`Edit::alternatives`].
    pub correction: String,
}

impl Edit {
    /// The accepted corrections, at least one. A deletion is the empty string.
    pub fn alternatives(&self) -> impl Iterator<Item = &str> {
        self.correction.split("||").map(str::trim).map(|text| if text == NONE { "" } else { text })
    }

    /// The tokens that this edit marks as wrong. An insertion marks the one on its right.
    pub fn marked(&self) -> Range<usize> {
        self.span.start..self.span.end.max(self.span.start + 1)
    }
}

/// One block: a sentence and each annotator's edits. `Display` writes it, with its blank line.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Sentence {
    pub tokens: Vec<String>,
    /// Edits in file order, by annotator number. An empty list is a `noop`. A sentence that was
    /// read from a file has at least one annotator.
    pub annotators: BTreeMap<u32, Vec<Edit>>,
}

impl Sentence {
    /// The space-separated tokens after `annotator`'s edits, of which there may be none.
    ///
    /// Each edit uses its first alternative. Of edits that overlap, the leftmost is applied.
    pub fn corrected(&self, annotator: u32) -> String {
        let mut edits: Vec<&Edit> = self.annotators.get(&annotator).into_iter().flatten().collect();
        edits.retain(|edit| !UNCORRECTED_KINDS.contains(&edit.kind.as_str()));
        edits.sort_by_key(|edit| (edit.span.start, !edit.span.is_empty()));

        let mut tokens: Vec<&str> = Vec::new();
        let mut done = 0;
        for edit in edits {
            if let Some(unchanged) = self.tokens.get(done..edit.span.start) {
                tokens.extend(unchanged.iter().map(String::as_str));
                tokens.extend(edit.alternatives().take(1).flat_map(str::split_whitespace));
                done = edit.span.end;
            }
        }
        tokens.extend(self.tokens.iter().skip(done).map(String::as_str));
        tokens.join(" ")
    }

    /// Adds an `A` line, given without its tag.
    fn annotate(&mut self, line: &str) -> Result<(), String> {
        let [span, kind, correction, annotator] = split_fields(line).ok_or(
            "an A line needs six fields: \
             start end|||type|||correction|||REQUIRED|||-NONE-|||annotator",
        )?;
        let annotator = annotator
            .parse()
            .map_err(|_| format!("the annotator must be a number, not {annotator:?}"))?;
        let edits = self.annotators.entry(annotator).or_default();
        if kind != "noop" && !span.split_whitespace().eq(["-1", "-1"]) {
            let span = parse_span(span, self.tokens.len())?;
            edits.push(Edit { span, kind: kind.to_owned(), correction: correction.to_owned() });
        }
        Ok(())
    }
}

impl fmt::Display for Sentence {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "S {}", self.tokens.join(" "))?;
        for (annotator, edits) in &self.annotators {
            let tail = format!("REQUIRED|||{NONE}|||{annotator}");
            if edits.is_empty() {
                writeln!(out, "A -1 -1|||noop|||{NONE}|||{tail}")?;
            }
            for Edit { span, kind, correction } in edits {
                writeln!(out, "A {} {}|||{kind}|||{correction}|||{tail}", span.start, span.end)?;
            }
        }
        writeln!(out)
    }
}

/// Reads an M2 file; `-` is standard input.
pub fn read(path: &Path) -> Result<Vec<Sentence>, Error> {
    parse(lines::open(path)?, path)
}

/// Whether `lines` are meant as M2, well formed or not. A plain sentence may start with `S` too.
pub fn is_m2(lines: &[String]) -> bool {
    let mut lines = lines.iter().map(|line| line.trim()).filter(|line| !line.is_empty());
    lines.clone().any(|line| line.starts_with("A ") && line.contains("|||"))
        || (lines.clone().next().is_some() && lines.all(|line| line.starts_with("S ")))
}

/// Reads the `lines` of the M2 file at `path`.
pub fn parse(
    lines: impl Iterator<Item = Result<String, Error>>,
    path: &Path,
) -> Result<Vec<Sentence>, Error> {
    let mut sentences = Vec::new();
    for (line, number) in lines.zip(1..) {
        add_line(&mut sentences, &line?).map_err(|cause| Error::at_line(path, number, cause))?;
    }
    for sentence in sentences.iter_mut().filter(|sentence| sentence.annotators.is_empty()) {
        sentence.annotators.insert(0, Vec::new());
    }
    Ok(sentences)
}

/// Every `S` line starts a block, so missing or extra blank lines do no harm.
fn add_line(sentences: &mut Vec<Sentence>, line: &str) -> Result<(), String> {
    let line = line.trim();
    match line.split_once(char::is_whitespace).unwrap_or((line, "")) {
        ("", _) => {}
        ("S", text) => {
            let tokens = text.split_whitespace().map(str::to_owned).collect();
            sentences.push(Sentence { tokens, ..Sentence::default() });
        }
        ("A", fields) => {
            sentences.last_mut().ok_or("an A line comes before any S line")?.annotate(fields)?;
        }
        (tag, _) => return Err(format!("not M2: lines start with S or A, not \"{tag:.20}\"")),
    }
    Ok(())
}

/// Span, type, correction and annotator. Splitting from both ends lets a correction contain bars.
fn split_fields(line: &str) -> Option<[&str; 4]> {
    let (span, rest) = line.split_once("|||")?;
    let (kind, rest) = rest.split_once("|||")?;
    let (rest, annotator) = rest.rsplit_once("|||")?;
    let (rest, _comment) = rest.rsplit_once("|||")?;
    let (correction, _required) = rest.rsplit_once("|||")?;
    Some([span, kind, correction, annotator].map(str::trim))
}

fn parse_span(text: &str, tokens: usize) -> Result<Range<usize>, String> {
    let numbers: Result<Vec<usize>, _> = text.split_whitespace().map(str::parse).collect();
    match numbers.as_deref() {
        Ok(&[start, end]) if start > end => Err(format!("span {text} ends before it starts")),
        Ok(&[_, end]) if end > tokens => {
            Err(format!("span {text} lies outside its sentence of {tokens} tokens"))
        }
        Ok(&[start, end]) => Ok(start..end),
        _ => Err(format!("a span is two token offsets, not {text:?}")),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(text: &str) -> Result<Vec<Sentence>, Error> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        read(file.path())
    }

    /// Annotator 0's correction of `a b c`, from `span|||type|||correction` lines.
    fn corrected(edits: &[&str]) -> String {
        let lines = edits.iter().map(|edit| format!("A {edit}|||REQUIRED|||-NONE-|||0\n"));
        parse(&format!("S a b c\n{}", String::from_iter(lines))).unwrap()[0].corrected(0)
    }

    #[test]
    fn edits_insert_replace_and_delete() {
        assert_eq!(corrected(&["0 0|||M|||x y", "1 2|||R|||z", "3 3|||M|||."]), "x y a z c .");
        assert_eq!(corrected(&["0 1|||U|||", "2 3|||U|||-NONE-"]), "b");
        assert_eq!(corrected(&["0 1|||R|||x||y"]), "x b c");
        assert_eq!(corrected(&["0 1|||R||||"]), "| b c");
    }

    #[test]
    fn edits_may_be_unordered_overlapping_or_uncorrected() {
        assert_eq!(corrected(&["2 3|||R|||z", "0 1|||R|||y", "0 0|||M|||x"]), "x y b z");
        assert_eq!(corrected(&["0 2|||R|||x", "1 3|||R|||y"]), "x c");
        assert_eq!(corrected(&["0 1|||Um|||", "1 2|||UNK|||x"]), "a b c");
    }

    #[test]
    fn only_annotators_in_the_block_are_listed() {
        let text = "\u{feff}\r\nS a\r\nS b\r\nA -1 -1|||noop|||-NONE-|||REQUIRED|||-NONE-|||3 \r\n";
        let annotators: Vec<_> = parse(text).unwrap().into_iter().map(|s| s.annotators).collect();
        assert_eq!(annotators, [[(0, vec![])].into(), [(3, vec![])].into()]);
    }

    #[test]
    fn faults_name_their_line_and_cause() {
        for (text, expected) in [
            ("Plain text .", "line 1: not M2"),
            ("A 0 1|||R|||x|||REQUIRED|||-NONE-|||0", "line 1: an A line comes before"),
            ("S a\nA 0 1|||R|||x", "line 2: an A line needs six fields"),
            ("S a\nA 0 2|||R|||x|||REQUIRED|||-NONE-|||0", "line 2: span 0 2 lies outside"),
            ("S a\nA 1 0|||R|||x|||REQUIRED|||-NONE-|||0", "line 2: span 1 0 ends before"),
            ("S a\nA 0|||R|||x|||REQUIRED|||-NONE-|||0", "line 2: a span is two"),
            ("S a\nA 0 1|||R|||x|||REQUIRED|||-NONE-|||me", "line 2: the annotator must"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }

    fn sentences() -> impl Strategy<Value = Sentence> {
        prop::collection::vec("[a-cé|SA]{1,3}", 0..6).prop_flat_map(|tokens| {
            let offset = 0..=tokens.len();
            let edit = (offset.clone(), offset, "[xy|]{0,4}").prop_map(|(a, b, correction)| Edit {
                span: a.min(b)..a.max(b),
                kind: "R:OTHER".to_owned(),
                correction,
            });
            prop::collection::btree_map(0..9u32, prop::collection::vec(edit, 0..4), 1..3)
                .prop_map(move |annotators| Sentence { tokens: tokens.clone(), annotators })
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_is_written_reads_back(sentences in prop::collection::vec(sentences(), 0..4)) {
            let text: String = sentences.iter().map(Sentence::to_string).collect();
            prop_assert_eq!(parse(&text).unwrap(), sentences);
        }
    }
}
