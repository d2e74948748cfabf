//! How a recipe describes a source.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use emend_text::language::Language;
use serde::{Deserialize, Serialize};

/// The layout of a source's files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Annotated sentences, as the CoNLL and BEA shared tasks publish them.
    M2,
    /// `source TAB target` on each line.
    Tsv,
    /// Sources in `path` and their corrections, line for line, in `target`.
    Parallel,
    /// One correct sentence on each line.
    Text,
    /// A treebank, whose `# text =` lines are correct sentences. A parser trains on its trees,
    /// and also takes CoNLL-X.
    Conllu,
    /// One sentence on each line, with its errors inline as `{wrong|right}`.
    Marked,
    /// `ID TAB source TAB correction...` on each line, as MuCGEC and NaSGEC are published.
    Mucgec,
}

/// One source's table in a recipe.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct SourceSpec {
    pub format: Format,
    /// A file, or a folder of files that are read in name order.
    pub path: PathBuf,
    /// `parallel`: the corrections of `path`.
    pub target: Option<PathBuf>,
    /// `m2`: whose edits to apply. By default, each sentence's lowest-numbered annotator.
    pub annotator: Option<u32>,
    /// `text`: the tab-separated column that holds the sentence, counted from 1.
    pub column: Option<usize>,
    /// `marked`: the chance that an error stays in the source in an epoch. By default 1.
    pub keep: Option<f64>,
    /// Whether the files hold space-separated tokens. By default, only `m2` does.
    pub tokenized: Option<bool>,
    /// The fewest words that a correct sentence may have.
    pub min_words: Option<usize>,
    /// The most words that a correct sentence may have.
    pub max_words: Option<usize>,
    /// How many sentences an epoch draws. By default, all.
    pub take: Option<usize>,
    /// Multiplies the rate of synthesised errors; by default 1 for `text` and `conllu`, and 0 for a
    /// parser's trees. For another format, it replaces the recorded errors with synthesised ones.
    pub noise: Option<f64>,
    /// The draws and errors of this many epochs repeat, so that each sentence is parsed only once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cycle: Option<NonZeroU64>,
    /// Chinese: converts traditional script and its marks to simplified.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub simplify: bool,
    /// Set by the recipe, for all its sources. In Chinese, every character counts as a word.
    #[serde(skip)]
    pub language: Language,
}

impl SourceSpec {
    /// All of `path`, with every option at its default.
    pub fn new(format: Format, path: impl Into<PathBuf>) -> Self {
        Self {
            format,
            path: path.into(),
            target: None,
            annotator: None,
            column: None,
            keep: None,
            tokenized: None,
            min_words: None,
            max_words: None,
            take: None,
            noise: None,
            cycle: None,
            simplify: false,
            language: Language::English,
        }
    }

    /// Rewrites every path, for instance to resolve it against a data folder.
    pub fn map_paths(&mut self, f: impl Fn(&Path) -> PathBuf) {
        self.path = f(&self.path);
        self.target = self.target.as_deref().map(f);
    }

    pub(super) fn is_tokenized(&self) -> bool {
        self.tokenized.unwrap_or(self.format == Format::M2)
    }

    /// The first epoch that has the same data as `epoch`.
    pub(super) fn first_like(&self, epoch: u64) -> u64 {
        self.cycle.map_or(epoch, |cycle| epoch % cycle)
    }

    /// The error-rate multiplier, if errors are synthesised.
    pub(super) fn noise_rate(&self) -> Option<f64> {
        self.noise.or(matches!(self.format, Format::Text | Format::Conllu).then_some(1.0))
    }

    pub(super) fn admits_length(&self, words: usize) -> bool {
        (self.min_words.unwrap_or(0)..=self.max_words.unwrap_or(usize::MAX)).contains(&words)
    }

    /// Refuses options that are out of range or would be ignored.
    pub(super) fn check(&self) -> Result<(), &'static str> {
        let is = |format| self.format == format;
        let is_english = self.language.is_english();
        let faults = [
            (self.target.is_none() && is(Format::Parallel), "format \"parallel\" needs `target`"),
            (self.target.is_some() && !is(Format::Parallel), "`target` needs format \"parallel\""),
            (self.annotator.is_some() && !is(Format::M2), "`annotator` needs format \"m2\""),
            (self.column.is_some() && !is(Format::Text), "`column` needs format \"text\""),
            (self.keep.is_some() && !is(Format::Marked), "`keep` needs format \"marked\""),
            (self.keep.is_some() && self.noise.is_some(), "set `keep` or `noise`, not both"),
            (is(Format::Mucgec) && is_english, "format \"mucgec\" needs language = \"zh\""),
            (self.simplify && is_english, "`simplify` needs language = \"zh\""),
            (self.column == Some(0), "`column` counts from 1"),
            (self.take == Some(0), "`take` must be at least 1"),
            (self.keep.is_some_and(|p| !(0.0..=1.0).contains(&p)), "`keep` must be from 0 to 1"),
            (self.noise.is_some_and(|x| !x.is_finite() || x < 0.0), "`noise` must be 0 or more"),
        ];
        faults.into_iter().find(|&(found, _)| found).map_or(Ok(()), |(_, fault)| Err(fault))
    }
}
