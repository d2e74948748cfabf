//! What Chinese corpora need: MuCGEC's columns, one script, and no spaces between characters.

use std::path::Path;

use emend_text::cherrant::{self, mucgec};
use emend_text::tree::Tree;

use super::read::Record;
use super::{Error, SourceSpec};

/// NaSGEC's annotators write these in place of a correction: noise, ambiguous, unclear.
const VERDICTS: [&str; 3] = ["噪音数据", "歧义句", "句意不明"];
/// Stands in a correction for something that the annotator could not supply.
const MISSING_PART: &str = "[缺失成分]";

/// A pair for each correction that is a whole sentence.
pub(super) fn mucgec_pairs(path: &Path) -> Result<Vec<Record>, Error> {
    let mut records = Vec::new();
    for row in mucgec::read(path)? {
        let is_sentence = |text: &&str| !VERDICTS.contains(text) && !text.contains(MISSING_PART);
        let pair = |text: &str| Record::Pair { source: row.source.clone(), target: text.into() };
        records.extend(row.corrections().filter(is_sentence).map(pair));
    }
    Ok(records)
}

/// Text as the model meets it at run time.
pub(super) fn normalize(text: &str, spec: &SourceSpec) -> String {
    let parts = text.split_whitespace();
    let text = if spec.is_tokenized() { join(parts) } else { Vec::from_iter(parts).join(" ") };
    if spec.simplify { simplify(&text) } else { text }
}

/// A treebank's tree of words as one of characters.
pub(super) fn character_tree(mut tree: Tree, spec: &SourceSpec) -> Tree {
    if spec.simplify {
        tree.words.iter_mut().for_each(|word| word.form = simplify(&word.form));
    }
    tree.into_characters()
}

/// Words as they are written, with spaces only between those in the Latin script.
pub(super) fn join<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let is_latin = |c: char| c.is_ascii_alphabetic();
    words.into_iter().fold(String::new(), |text, word| {
        let is_apart = text.ends_with(is_latin) && word.starts_with(is_latin);
        text + if is_apart { " " } else { "" } + word
    })
}

/// Simplified script, with the marks that go with it. Those inside `1,000` and `a:b` stay.
fn simplify(text: &str) -> String {
    let text = cherrant::simplify(text);
    let is_latin = |c: char| c.is_ascii_alphanumeric();
    let mark = |(at, c): (usize, char)| match c {
        '「' => '“',
        '」' => '”',
        _ if !c.is_ascii() => c,
        _ if text[..at].ends_with(is_latin) && text[at + 1..].starts_with(is_latin) => c,
        ',' => '，',
        ';' => '；',
        ':' => '：',
        '?' => '？',
        '!' => '！',
        '(' => '（',
        ')' => '）',
        _ => c,
    };
    text.char_indices().map(mark).collect()
}

#[cfg(test)]
mod tests {
    use emend_text::language::Language;

    use super::super::{Format, Source, Treebank};
    use super::*;

    fn with_file<T>(format: Format, text: &str, read: impl Fn(SourceSpec) -> T) -> T {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        read(SourceSpec { language: Language::Chinese, ..SourceSpec::new(format, file.path()) })
    }

    fn pairs(spec: SourceSpec) -> Vec<String> {
        let pairs = Source::load(&spec).unwrap().pairs(0, 0).into_iter();
        let mut pairs: Vec<_> = pairs.map(|pair| pair.source + ">" + &pair.target).collect();
        pairs.sort();
        pairs
    }

    #[test]
    fn every_real_correction_is_a_pair() {
        let text = "\u{feff}1\t他跑的快\t他跑得快\t他很快\r\n\r\n2\t“好”\t没有错误\r\n\
            3\t甲\t无法标注\n4\t乙\t歧义句\n5\t丙\t[缺失成分]丙\n";
        let expected = ["“好”>“好”", "他跑的快>他很快", "他跑的快>他跑得快"];
        assert_eq!(with_file(Format::Mucgec, text, pairs), expected);
        let long = |spec| pairs(SourceSpec { min_words: Some(4), ..spec });
        assert_eq!(with_file(Format::Mucgec, text, long), ["他跑的快>他跑得快"]);
    }

    #[test]
    fn errors_are_fresh_until_a_cycle_ends() {
        with_file(Format::Text, &"他是我的好朋友。\n".repeat(9), |spec| {
            let source = Source::load(&SourceSpec { cycle: 2.try_into().ok(), ..spec }).unwrap();
            assert_ne!(source.pairs(1, 0), source.pairs(1, 1));
            assert_eq!(source.pairs(1, 0), source.pairs(1, 2));
        });
    }

    #[test]
    fn chinese_settings_need_a_chinese_recipe() {
        let error = Source::load(&SourceSpec::new(Format::Mucgec, "a")).err().unwrap();
        assert!(error.to_string().contains("language = \"zh\""), "{error}");
    }

    #[test]
    fn a_traditional_treebank_gives_simplified_text_and_characters() {
        let text =
            "1 學習 _ X X _ 0 root _ _\n2 , _ X X _ 1 punct _ _\n3 1,000 _ X X _ 1 obj _ _\n";
        with_file(Format::Conllu, &text.replace(' ', "\t"), |spec| {
            let spec = SourceSpec { simplify: true, noise: Some(0.0), ..spec };
            let treebank = Treebank::load(&spec).unwrap();
            let (tree, written) = &treebank.with_errors(0, 0)[0];
            assert_eq!(tree.heads(), [2, 0, 2, 5, 6, 7, 8, 2]);
            assert_eq!(written.forms().join(" "), "学 习 ， 1 , 0 0 0");
            assert_eq!(pairs(spec), ["学习，1,000>学习，1,000"]);
        });
    }
}
