//! Token-level error detection: which tokens are incorrect.

use std::collections::BTreeSet;
use std::path::Path;

use super::errant::{self, Criterion};
use super::{Counts, Error};
use crate::lines;
use crate::m2::{self, Edit, Sentence};
use crate::tree::Tree;
use crate::tree::conll::{self, Columns};

/// A sentence's length, and the positions of the tokens that each annotator finds incorrect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marks {
    pub tokens: usize,
    pub annotators: Vec<BTreeSet<usize>>,
}

impl Marks {
    fn from_flags(flags: &[bool]) -> Self {
        let incorrect = (0..flags.len()).filter(|&at| flags[at]).collect();
        Self { tokens: flags.len(), annotators: vec![incorrect] }
    }

    /// The marks as edits of one token each. Forms are left out, since label files escape them.
    fn as_edits(&self) -> Sentence {
        let edit =
            |&at: &usize| Edit { span: at..at + 1, kind: String::new(), correction: String::new() };
        let edits = self.annotators.iter().map(|marks| marks.iter().map(edit).collect());
        Sentence { tokens: Vec::new(), annotators: (0..).zip(edits).collect() }
    }
}

impl From<&Sentence> for Marks {
    /// An insertion at the very end has no token on its right, and marks nothing.
    fn from(sentence: &Sentence) -> Self {
        let tokens = sentence.tokens.len();
        let marks = |edits: &Vec<Edit>| {
            edits.iter().flat_map(Edit::marked).filter(|&at| at < tokens).collect()
        };
        Self { tokens, annotators: sentence.annotators.values().map(marks).collect() }
    }
}

impl From<&Tree> for Marks {
    fn from(tree: &Tree) -> Self {
        Self::from_flags(&Vec::from_iter(tree.words.iter().map(|word| word.error().is_some())))
    }
}

/// Counts of incorrect tokens. Annotators are chosen as ERRANT chooses them.
pub fn score(hypotheses: &[Marks], gold: &[Marks]) -> Result<Counts, Error> {
    for ((hypothesis, gold), sentence) in hypotheses.iter().zip(gold).zip(1..) {
        let (hypothesis, gold) = (hypothesis.tokens, gold.tokens);
        if hypothesis != gold {
            return Err(Error::TokenCount { sentence, hypothesis, gold });
        }
    }
    let edits = |marks: &[Marks]| marks.iter().map(Marks::as_edits).collect::<Vec<_>>();
    Ok(errant::score(&edits(hypotheses), &edits(gold), Criterion::Span)?.total)
}

/// Reads M2, CoNLL-U with GOPar's labels, or lines of a token, a tab and `c` or `i`. Sentences
/// without tokens are left out, as only M2 can hold them.
pub fn read(path: &Path) -> Result<Vec<Marks>, lines::Error> {
    let lines = lines::read(path)?;
    if m2::is_m2(&lines) {
        let sentences = m2::parse(lines.into_iter().map(Ok), path)?;
        Ok(sentences.iter().map(Marks::from).filter(|marks| marks.tokens > 0).collect())
    } else if lines
        .iter()
        .any(|line| line.starts_with("1\t") && line.trim().split('\t').count() > 2)
    {
        let trees = conll::parse(lines.into_iter().map(Ok), path, Columns::All);
        trees.map(|tree| Ok(Marks::from(&tree?))).collect()
    } else {
        parse_labels(&lines, path)
    }
}

fn parse_labels(lines: &[String], path: &Path) -> Result<Vec<Marks>, lines::Error> {
    let flag = |(line, number): (&String, usize)| {
        let cause = match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] => return Ok(None),
            [_, "c"] => return Ok(Some(false)),
            [_, "i"] => return Ok(Some(true)),
            [_, label] => format!("a token's label is c or i, not {label:?}"),
            _ => "expected M2, CoNLL-U, or one token a line with its label, c or i".to_owned(),
        };
        Err(lines::Error::at_line(path, number, cause))
    };
    let flags: Vec<Option<bool>> = lines.iter().zip(1..).map(flag).collect::<Result<_, _>>()?;
    let sentences = flags.split(Option::is_none).filter(|flags| !flags.is_empty());
    Ok(sentences
        .map(|flags| Marks::from_flags(&Vec::from_iter(flags.iter().flatten().copied())))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marks(text: &str) -> Result<Vec<Marks>, lines::Error> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        read(file.path())
    }

    #[test]
    fn three_formats_give_the_same_marks() {
        let edits = ["0 1|||R|||x", "0 0|||M|||x", "2 2|||M|||x", "3 3|||M|||x"];
        let m2 = edits.map(|edit| format!("A {edit}|||REQUIRED|||-NONE-|||0\n")).concat();
        let word = |id, head, relation| format!("{id}\tS\t_\t_\t_\t_\t{head}\t{relation}\t_\t_\n");
        for text in [
            format!("S S 1 #\n{m2}\nS\n"),
            format!("# text = S S S\n{}{}{}", word(1, 2, "S"), word(2, 0, "root"), word(3, 2, "M")),
            "\u{feff}\r\nS\ti\r\n1\tc\r\n#\ti\r\n\r\n\r\n".to_owned(),
        ] {
            assert_eq!(marks(&text).unwrap(), [Marks::from_flags(&[true, false, true])], "{text}");
        }
    }

    #[test]
    fn a_wrong_label_names_its_line() {
        let message = marks("a\tc\n\nb\t1\n").unwrap_err().to_string();
        assert!(message.contains("line 3: a token's label is c or i"), "{message}");
    }

    #[test]
    fn only_incorrect_tokens_count() {
        let (hypothesis, gold) = (marks("a i\nb i\nc c\n\nd c"), marks("a i\nb c\nc i\n\nd i"));
        let (hypothesis, gold) = (hypothesis.unwrap(), gold.unwrap());
        assert_eq!(score(&hypothesis, &gold), Ok(Counts { correct: 1, proposed: 2, gold: 3 }));
        let mismatch = Error::TokenCount { sentence: 1, hypothesis: 1, gold: 3 };
        assert_eq!(score(&hypothesis[1..], &gold), Err(mismatch));
    }
}
