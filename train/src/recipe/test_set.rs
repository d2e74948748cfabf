//! A recipe's `[[test]]` tables: what a trained model is scored on.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use emend_infer::Search;
use emend_text::language::Language;
use serde::{Deserialize, Serialize};

use super::split::Split;

pub(super) const PAPERS_BEAM: usize = 12;

/// A metric of `emend score`, or the site that scores a blind set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    M2,
    Errant,
    Cherrant,
    Gleu,
    Ged,
    Bea19,
    Mucgec,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TestSet {
    pub name: String,
    pub kind: Kind,
    pub gold: Option<PathBuf>,
    pub source: Option<PathBuf>,
    #[serde(default)]
    pub refs: Vec<PathBuf>,
    /// The parser that ERRANT takes its tags from.
    pub parser: Option<String>,
    /// ChERRANT's own tables.
    pub tables: Option<PathBuf>,
    pub split: Option<Split>,
    pub(super) beam: Option<usize>,
}

impl TestSet {
    pub fn search(&self) -> Search {
        Search { beam: self.beam.unwrap_or(PAPERS_BEAM), ..Search::default() }
    }

    /// What its files are called, before their extensions.
    pub fn file_stem(&self) -> String {
        Self::stem_of(&self.name)
    }

    pub fn stem_of(name: &str) -> String {
        let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        Vec::from_iter(words).join("-").to_lowercase()
    }

    /// Whether both read one file, and not as its two halves.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        let splits = self.split.as_ref().zip(other.split.as_ref());
        self.gold == other.gold && !splits.is_some_and(|(own, other)| own.complements(other))
    }

    pub(super) fn check(&self, of_parser: bool, language: Language) -> Result<()> {
        let kind = self.kind;
        ensure!(!self.file_stem().is_empty(), "the name needs a letter or a digit");
        ensure!((kind == Kind::Ged) == of_parser, "a parser is tested by ged, and nothing else is");
        let is_chinese = matches!(kind, Kind::Cherrant | Kind::Mucgec);
        ensure!(of_parser || is_chinese != language.is_english(), "its kind is not for {language}");
        let reads_source = matches!(kind, Kind::Gleu | Kind::Bea19 | Kind::Mucgec);
        let is_m2 = matches!(kind, Kind::M2 | Kind::Errant);
        for (key, given, needed) in [
            ("gold", self.gold.is_some(), !reads_source),
            ("source", self.source.is_some(), reads_source),
            ("refs", !self.refs.is_empty(), kind == Kind::Gleu),
            ("parser", self.parser.is_some(), self.parser.is_some() && kind == Kind::Errant),
            ("tables", self.tables.is_some(), self.tables.is_some() && kind == Kind::Cherrant),
            ("split", self.split.is_some(), self.split.is_some() && is_m2),
            ("beam", self.beam.is_some(), self.beam.is_some() && kind != Kind::Ged),
        ] {
            ensure!(
                given == needed,
                "its kind {} `{key}`",
                if needed { "needs" } else { "takes no" }
            );
        }
        self.search().check()
    }
}
