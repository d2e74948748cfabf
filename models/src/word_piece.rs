//! WordPiece vocabularies as `tokenizer.json` files: a checkpoint's `vocab.txt`, or the characters
//! of some Chinese text.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::tokenizer::stands_alone;

pub(crate) const UNKNOWN: &str = "[UNK]";
/// Starts a piece that is not the first of its word.
pub(crate) const CONTINUATION: &str = "##";

const BERT_SPECIAL_TOKENS: [&str; 5] = ["[PAD]", UNKNOWN, "[CLS]", "[SEP]", "[MASK]"];
/// In the order that a new Transformer expects.
const FAIRSEQ_SPECIAL_TOKENS: [&str; 4] = ["<s>", "<pad>", "</s>", UNKNOWN];

/// The settings of transformers' `BertTokenizer`, with its defaults.
#[derive(Deserialize)]
#[serde(default)]
pub(crate) struct Options {
    do_lower_case: bool,
    strip_accents: Option<bool>,
    tokenize_chinese_chars: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { do_lower_case: true, strip_accents: None, tokenize_chinese_chars: true }
    }
}

/// From a token on each line.
pub(crate) fn from_lines(text: &str, options: Options) -> Result<Value> {
    let tokens: Vec<&str> = text.lines().collect();
    ensure!(tokens.contains(&UNKNOWN), "no line is {UNKNOWN}, so it is not a WordPiece vocabulary");
    Ok(tokenizer_json(&tokens, &BERT_SPECIAL_TOKENS, options))
}

fn tokenizer_json(tokens: &[&str], special: &[&str], options: Options) -> Value {
    let numbered = tokens.iter().enumerate().filter(|(_, token)| !token.is_empty());
    let vocabulary: Map<String, Value> =
        numbered.map(|(id, &token)| (token.to_owned(), id.into())).collect();
    let special = special.iter().filter_map(|&token| {
        Some(json!({
            "id": vocabulary.get(token)?, "content": token, "special": true,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        }))
    });
    json!({
        "version": "1.0",
        "added_tokens": Vec::from_iter(special),
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": true,
            "handle_chinese_chars": options.tokenize_chinese_chars,
            "strip_accents": options.strip_accents,
            "lowercase": options.do_lower_case,
        },
        "pre_tokenizer": { "type": "BertPreTokenizer" },
        "decoder": { "type": "WordPiece", "prefix": CONTINUATION, "cleanup": true },
        "model": {
            "type": "WordPiece",
            "unk_token": UNKNOWN,
            "continuing_subword_prefix": CONTINUATION,
            "max_input_chars_per_word": 100,
            "vocab": vocabulary,
        },
    })
}

/// How often each character of some text occurs.
#[derive(Default)]
pub struct CharacterCounts(BTreeMap<char, usize>);

impl CharacterCounts {
    pub fn add(&mut self, text: &str) {
        for character in text.chars().filter(|c| !c.is_whitespace() && !c.is_control()) {
            *self.0.entry(character).or_default() += 1;
        }
    }

    /// The commonest first, and then in Unicode's order.
    pub(crate) fn ranked(&self) -> Vec<char> {
        let mut characters: Vec<char> = self.0.keys().copied().collect();
        characters.sort_by_key(|character| Reverse(self.0[character]));
        characters
    }

    /// The `tokenizer.json` of at most `size` tokens, each one character with its case kept.
    /// A letter or digit takes two: one to start a word and one to continue it.
    pub fn learn(&self, size: usize) -> Value {
        let pieces = |c: char| {
            [Some(c.to_string()), (!stands_alone(c)).then(|| format!("{CONTINUATION}{c}"))]
        };
        let pieces: Vec<String> = self.ranked().into_iter().flat_map(pieces).flatten().collect();
        let tokens = FAIRSEQ_SPECIAL_TOKENS.into_iter().chain(pieces.iter().map(String::as_str));
        let options = Options { do_lower_case: false, ..Options::default() };
        tokenizer_json(&Vec::from_iter(tokens.take(size)), &FAIRSEQ_SPECIAL_TOKENS, options)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Tokenizer;

    fn tokenizer(json: Value) -> Tokenizer {
        Tokenizer::from_json(json.to_string().as_bytes()).unwrap()
    }

    #[test]
    fn the_commonest_characters_become_tokens() {
        let mut counts = CharacterCounts::default();
        counts.add("书书书 KK 我。");
        let ids = |size| tokenizer(counts.learn(size)).encode("书 KK。我k").unwrap();
        assert_eq!(ids(100), [4, 5, 6, 7, 8, 3]);
        assert_eq!(ids(8), [4, 5, 6, 7, 3, 3]);
    }

    #[test]
    fn a_tokens_id_is_its_line_whatever_the_other_lines_hold() {
        let json =
            from_lines("[UNK]\r\n我\r\n\u{2028}\r\n\r\n我\r\n书\r\n\r\n", Options::default());
        let tokenizer = tokenizer(json.unwrap());
        assert_eq!(tokenizer.encode("我书的").unwrap(), [4, 5, 0]);
        assert_eq!(tokenizer.decode(&[1, 3, 4, 5, 9]).unwrap().0, "我书");
        assert!(from_lines("我\n书\n", Options::default()).is_err());
    }
}
