//! What is known of each character, and so what it costs to substitute one for another.

use std::collections::HashMap;
use std::path::Path;

use super::pinyin;
use crate::lines::{self, Error};

const THESAURUS: &str = "cilin.txt";
const CONFUSIONS: &str = "confusion_dict.txt";

/// The marks that ChERRANT knows. It lacks 。 and 《, and adding them would change its scores.
const PUNCTUATION: &str = concat!(
    r##"!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"##,
    "！？｡＂＃＄％＆＇（）＊＋，－／：；＜＝＞＠［＼］＾＿｀｛｜｝～｟｠｢｣､、〃》",
    "「」『』【】〔〕〖〗〘〙〚〛〜〝〞〟〰〾〿–—‘'‛“”„‟…‧﹏",
);

/// A Cilin class at its three coarsest levels: a letter, a letter and two digits.
type Class = [u16; 3];

/// A thesaurus and lists of confusable characters. The default has neither, which leaves pinyin
/// and punctuation to set the costs.
#[derive(Debug, Default)]
pub struct Tables {
    classes: HashMap<char, Class>,
    /// Each list is sorted.
    confusions: HashMap<char, Vec<char>>,
}

/// A token, looked up once for all of its comparisons.
pub(super) struct Entry<'a> {
    pub text: &'a str,
    /// The character, if it is a single Han one.
    han: Option<char>,
    class: Option<Class>,
    readings: &'static [&'static str],
    confusions: &'a [char],
    is_punctuation: bool,
}

impl Tables {
    /// Reads ChERRANT's own `cilin.txt` and `confusion_dict.txt` from `folder`.
    pub fn load(folder: &Path) -> Result<Self, Error> {
        Ok(Self {
            classes: read_thesaurus(&folder.join(THESAURUS))?,
            confusions: read_confusions(&folder.join(CONFUSIONS))?,
        })
    }

    pub(super) fn entry<'a>(&'a self, text: &'a str) -> Entry<'a> {
        let character = text.parse::<char>().ok();
        let han = character.filter(|character| ('\u{4e00}'..='\u{9fff}').contains(character));
        Entry {
            text,
            han,
            class: character.and_then(|character| self.classes.get(&character).copied()),
            readings: han.map_or(&[], pinyin::readings),
            confusions: han.and_then(|han| self.confusions.get(&han)).map_or(&[], Vec::as_slice),
            is_punctuation: is_punctuation(text),
        }
    }
}

impl Entry<'_> {
    /// Always under 2, the cost of a deletion plus an insertion. Ties are decided by comparing
    /// sums of floats, so this sum is in ChERRANT's order.
    pub fn substitution_cost(&self, other: &Self) -> f64 {
        let differing_levels = match (self.class, other.class) {
            (Some(one), Some(other)) => one.iter().zip(&other).filter(|(a, b)| a != b).count(),
            _ => 2,
        };
        let is_alike = self.readings.iter().any(|reading| other.readings.contains(reading))
            || self.is_confused_with(other)
            || other.is_confused_with(self);
        let form = if is_alike { 0.0 } else { 0.5 };
        let punctuation = match (self.is_punctuation, other.is_punctuation) {
            (true, true) => 0.0,
            (false, false) => 0.25,
            _ => 0.499,
        };
        differing_levels as f64 / 3.0 + form + punctuation
    }

    fn is_confused_with(&self, other: &Self) -> bool {
        other.han.is_some_and(|han| self.confusions.binary_search(&han).is_ok())
    }
}

/// One mark, or marks that are neighbours in the list, such as （）.
pub(super) fn is_punctuation(text: &str) -> bool {
    PUNCTUATION.contains(text)
}

/// Lines such as `Aa01A01= 人 士 人物`, in GBK or UTF-8. A character's last class counts.
fn read_thesaurus(path: &Path) -> Result<HashMap<char, Class>, Error> {
    let bytes = std::fs::read(path).map_err(|cause| Error::in_file(path, cause))?;
    let text = [encoding_rs::UTF_8, encoding_rs::GBK]
        .iter()
        .find_map(|encoding| encoding.decode_without_bom_handling_and_without_replacement(&bytes))
        .ok_or_else(|| Error::in_file(path, "neither GBK nor UTF-8"))?;
    let mut classes = HashMap::new();
    for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
        let mut words = line.split_ascii_whitespace();
        let Some(code) = words.next() else { continue };
        let &[top @ b'A'..=b'Z', middle, tens, units, ..] = code.as_bytes() else {
            return Err(Error::at_line(path, number, "a line starts with a code such as Aa01A01="));
        };
        let class = [top.into(), middle.into(), u16::from_be_bytes([tens, units])];
        classes.extend(words.filter_map(|word| Some((word.parse::<char>().ok()?, class))));
    }
    not_empty(classes, path)
}

/// Lines of a character and then those confused with it, separated by spaces.
fn read_confusions(path: &Path) -> Result<HashMap<char, Vec<char>>, Error> {
    let mut confusions = HashMap::new();
    for line in lines::open(path)? {
        let line = line?;
        let mut characters = line.split_whitespace().map(str::parse::<char>);
        if let Some(Ok(character)) = characters.next() {
            let mut others: Vec<char> = characters.flatten().collect();
            others.sort_unstable();
            confusions.insert(character, others);
        }
    }
    not_empty(confusions, path)
}

fn not_empty<T>(table: HashMap<char, T>, path: &Path) -> Result<HashMap<char, T>, Error> {
    if table.is_empty() { Err(Error::in_file(path, "lists no characters")) } else { Ok(table) }
}
