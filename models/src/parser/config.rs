//! `parser.json`: the sizes of a parser's own layers, and the labels that they choose among.

use anyhow::{Result, ensure};
use emend_text::language::Language;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const FIRST_VERSION: u32 = 1;
/// Adds `language`, which an older emend would ignore. English parsers do without it.
const FORMAT_VERSION: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sizes {
    /// How many of the encoder's last layers a word's vector is mixed from.
    pub mixed_layers: usize,
    pub arc_width: usize,
    pub label_width: usize,
}

impl Default for Sizes {
    fn default() -> Self {
        Self { mixed_layers: 2, arc_width: 500, label_width: 100 }
    }
}

impl Sizes {
    pub fn check(&self) -> Result<()> {
        ensure!(self.mixed_layers > 0, "mixed_layers must be at least 1");
        for (key, width) in [("arc_width", self.arc_width), ("label_width", self.label_width)] {
            ensure!((1..=1024).contains(&width), "{key} must be from 1 to 1024, not {width}");
        }
        Ok(())
    }
}

/// Something for each of the three things that are predicted from a word's vector alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Tags<T> {
    pub upos: T,
    pub xpos: T,
    /// The rule that turns the form into its lemma.
    pub lemma: T,
}

impl<T> Tags<T> {
    pub fn each(&self) -> [&T; 3] {
        [&self.upos, &self.xpos, &self.lemma]
    }

    pub(super) fn try_map<U, E>(
        &self,
        mut f: impl FnMut(&str, &T) -> Result<U, E>,
    ) -> Result<Tags<U>, E> {
        Ok(Tags {
            upos: f("upos", &self.upos)?,
            xpos: f("xpos", &self.xpos)?,
            lemma: f("lemma", &self.lemma)?,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Config {
    format_version: u32,
    #[serde(default, skip_serializing_if = "Language::is_english")]
    language: Language,
    pub sizes: Sizes,
    pub relations: Vec<String>,
    pub tags: Tags<Vec<String>>,
}

impl Config {
    pub fn new(sizes: Sizes, relations: Vec<String>, tags: Tags<Vec<String>>) -> Self {
        Self { format_version: FIRST_VERSION, language: Language::English, sizes, relations, tags }
    }

    pub fn in_language(self, language: Language) -> Self {
        let format_version = if language.is_english() { FIRST_VERSION } else { FORMAT_VERSION };
        Self { format_version, language, ..self }
    }

    /// Decides the parser's tokens: English words, or Chinese characters.
    pub fn language(&self) -> Language {
        self.language
    }

    pub(crate) fn parse(bytes: &[u8]) -> Result<Self> {
        let version = &serde_json::from_slice::<Value>(bytes)?["format_version"];
        ensure!(
            version == FIRST_VERSION || version == FORMAT_VERSION,
            "it has format version {version}, and this emend reads up to {FORMAT_VERSION}"
        );
        let config: Self = serde_json::from_slice(bytes)?;
        config.sizes.check()?;
        for labels in config.tags.each().into_iter().chain([&config.relations]) {
            ensure!(!labels.is_empty(), "a list of labels is empty");
            // Labels are printed as they are, in tab-separated columns.
            let is_broken = |label: &&String| label.is_empty() || label.contains(char::is_control);
            let broken = labels.iter().find(is_broken);
            ensure!(broken.is_none(), "{:?} is not a label", broken.map_or("", String::as_str));
        }
        Ok(config)
    }
}
