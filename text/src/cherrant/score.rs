//! Scoring hypotheses against MuCGEC's references. The comparison itself is ERRANT's.

use std::path::Path;

use super::annotation::{NOT_ANNOTATED, parse_m2};
use super::mucgec::{self, Row};
use super::{Annotated, Tables, tokens};
use crate::lines::{self, Error};
use crate::m2::{self, Edit, Sentence};
use crate::score::check_counts;
use crate::score::errant::{self, Criterion, Score};

/// The edits of a test set's references, and the tables that cut hypotheses in the same way.
pub struct Gold {
    sentences: Vec<Sentence>,
    tables: Tables,
}

impl Gold {
    /// Reads MuCGEC's columns or M2; `-` is standard input.
    pub fn read(path: &Path, tables: Tables) -> Result<Self, Error> {
        let lines = lines::read(path)?;
        let sentences = if is_m2(&lines) {
            let sentences = parse_m2(&lines, path)?;
            check_characters(&sentences, path)?;
            sentences
        } else {
            let rows = mucgec::parse(&lines, path)?;
            rows.iter().map(|row| extract(row, path, &tables)).collect::<Result<_, _>>()?
        };
        if sentences.is_empty() {
            return Err(Error::in_file(path, crate::score::Error::Empty));
        }
        Ok(Self { sentences, tables })
    }

    /// The uncorrected sentences, without whitespace.
    pub fn sources(&self) -> impl ExactSizeIterator<Item = String> {
        self.sentences.iter().map(|sentence| sentence.tokens.concat())
    }

    /// Scores the `lines` of a hypothesis: bare sentences, MuCGEC's columns or M2. Errors call
    /// their file `path`. A sentence that could not be annotated has counts of zero.
    pub fn score(&self, lines: &[String], path: &Path) -> Result<Score, Error> {
        let mut hypotheses = self.hypotheses(lines, path)?;
        let mut gold = self.sentences.clone();
        for (hypothesis, gold) in hypotheses.iter_mut().zip(&mut gold) {
            excuse_unannotated(hypothesis, gold);
        }
        errant::score(&hypotheses, &gold, Criterion::Correction)
            .map_err(|cause| Error::in_file(path, cause))
    }

    fn hypotheses(&self, lines: &[String], path: &Path) -> Result<Vec<Sentence>, Error> {
        if is_m2(lines) {
            return parse_m2(lines, path);
        }
        if mucgec::has_columns(lines) {
            let rows = mucgec::parse(lines, path)?;
            mucgec::check_sources(&rows, self.sources(), path)?;
            return rows.iter().map(|row| extract(row, path, &self.tables)).collect();
        }
        check_counts(lines, self.sentences.len()).map_err(|cause| Error::in_file(path, cause))?;
        let extract = |((source, target), line): ((String, &String), usize)| {
            let annotated = Annotated::new(&source, [(0, target.as_str())], &self.tables);
            annotated.map(Annotated::pooled).map_err(|cause| Error::at_line(path, line, cause))
        };
        self.sources().zip(lines).zip(1..).map(extract).collect()
    }
}

fn is_m2(lines: &[String]) -> bool {
    !mucgec::has_columns(lines) && m2::is_m2(lines)
}

/// Spans that count words could never agree with a hypothesis's, which count characters.
fn check_characters(sentences: &[Sentence], path: &Path) -> Result<(), Error> {
    match sentences.iter().position(|one| tokens(&one.tokens.concat()) != one.tokens) {
        Some(index) => {
            let cause = format!("sentence {} is in words; use character-level M2", index + 1);
            Err(Error::in_file(path, cause))
        }
        None => Ok(()),
    }
}

fn extract(row: &Row, path: &Path, tables: &Tables) -> Result<Sentence, Error> {
    if row.targets.iter().all(String::is_empty) {
        return Err(Error::at_line(
            path,
            row.line,
            "no correction follows the ID and the sentence",
        ));
    }
    let annotated = Annotated::from_row(row, tables);
    annotated.map(Annotated::pooled).map_err(|cause| Error::at_line(path, row.line, cause))
}

/// A sentence whose only reference is 无法标注 does not count. Beside other references, 无法标注
/// accepts an unchanged sentence, and is one missed edit otherwise.
fn excuse_unannotated(hypothesis: &mut Sentence, gold: &mut Sentence) {
    let is_alone = gold.annotators.len() == 1;
    for edits in gold.annotators.values_mut() {
        if matches!(&edits[..], [Edit { kind, .. }] if kind == NOT_ANNOTATED) {
            if is_alone {
                hypothesis.annotators.values_mut().for_each(Vec::clear);
            }
            if hypothesis.annotators.values().any(Vec::is_empty) {
                edits.clear();
            }
        }
    }
}
