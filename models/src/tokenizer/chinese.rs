//! Reading a Chinese WordPiece vocabulary's tokens back, though it keeps no spaces and may lack
//! characters.

use anyhow::{Error, Result};
use emend_text::chinese::{is_han, is_mark};
use emend_text::language::Language;
use tokenizers::DecodeOptions;

use super::Tokenizer;
use crate::word_piece::{CONTINUATION, UNKNOWN};

/// Stands in decoded text for the unknown token.
const UNREADABLE: &str = "\u{fffd}";

/// Whether this is WordPiece with at least a tenth of Chinese. English BERT's has a sixtieth.
pub(super) fn is_chinese(pipeline: &tokenizers::Tokenizer) -> bool {
    let has_han = |(token, _): &(String, u32)| token.contains(is_han);
    pipeline.token_to_id(UNKNOWN).is_some()
        && 10 * pipeline.get_vocab(false).filter(has_han).count() >= pipeline.get_vocab_size(false)
}

/// Whether `c` is always a word of its own for WordPiece.
pub(crate) fn stands_alone(c: char) -> bool {
    is_han(c) || is_mark(c) || c.is_ascii_punctuation()
}

impl Tokenizer {
    /// The language of a corrector that has this vocabulary.
    pub fn language(&self) -> Language {
        if self.is_chinese { Language::Chinese } else { Language::English }
    }

    /// What is left of `text` in its tokens: perhaps in another case, and U+FFFD where unknown.
    pub fn reading(&self, text: &str) -> Result<String> {
        Ok(self.decode(&self.encode(text)?)?.0)
    }

    fn piece(&self, id: u32) -> Result<String> {
        if self.id_of(UNKNOWN) == Some(id) {
            return Ok(UNREADABLE.to_owned());
        }
        let piece = self.pipeline.decode(&[id], &DecodeOptions::default());
        let piece = piece.map_err(Error::from_boxed)?;
        Ok(piece.strip_prefix(CONTINUATION).unwrap_or(&piece).to_owned())
    }

    /// As [`Tokenizer::decode`], without spaces.
    pub(super) fn decode_chinese(&self, ids: &[u32]) -> Result<(String, Vec<usize>)> {
        let (mut text, mut ends) = (String::new(), Vec::with_capacity(ids.len()));
        for &id in ids {
            text += &self.piece(id)?;
            ends.push(text.len());
        }
        Ok((text, ends))
    }

    /// As [`Tokenizer::starts`]. Normalising can add or drop letters, which shifts the pieces of
    /// a word, but never those after the next Chinese character.
    pub(super) fn chinese_starts(&self, text: &str) -> Result<Vec<usize>> {
        let (mut starts, mut rest) = (Vec::new(), text);
        for id in self.encode(text)? {
            let piece = self.piece(id)?;
            let skipped = piece.starts_with(is_han).then(|| rest.find(is_han)).flatten();
            rest = rest[skipped.unwrap_or(0)..].trim_start();
            starts.push(text.len() - rest.len());
            let word = rest.chars().take_while(|&c| !stands_alone(c) && !c.is_whitespace());
            let covered = match piece.as_str() {
                UNREADABLE => word.count().max(1),
                _ if piece.starts_with(stands_alone) => {
                    usize::from(piece.starts_with(is_han) || !rest.starts_with(is_han))
                }
                _ => word.take(piece.chars().count()).count(),
            };
            rest = &rest[rest.chars().take(covered).map(char::len_utf8).sum()..];
        }
        Ok(starts)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::word_piece;

    fn tokenizer(tokens: &str) -> Tokenizer {
        let lines = tokens.replace(' ', "\n");
        let json = word_piece::from_lines(&lines, word_piece::Options::default()).unwrap();
        Tokenizer::from_json(json.to_string().as_bytes()).unwrap()
    }

    const CHINESE: &str = "[PAD] [UNK] [CLS] [SEP] 我 的 书 。 - # caf ##e k ##9";

    #[test]
    fn the_vocabulary_tells_the_language() {
        assert_eq!(tokenizer(CHINESE).language(), Language::Chinese);
        assert_eq!(tokenizer("[UNK] a b c d e f g h i j 的").language(), Language::English);
    }

    #[test]
    fn decoding_gives_no_spaces_and_no_names_of_tokens() {
        let tokenizer = tokenizer(CHINESE);
        let ids = [vec![2], tokenizer.encode("我 Café 𠮷#。").unwrap(), vec![3]].concat();
        let (text, ends) = tokenizer.decode(&ids).unwrap();
        assert_eq!(text, "我cafe\u{fffd}#。");
        assert_eq!(ends, [0, 3, 6, 7, 10, 11, 14, 14]);
        let readings = ["我", "K", "𠮷", "\u{200b}"].map(|text| tokenizer.reading(text).unwrap());
        assert_eq!(readings, ["我", "k", UNREADABLE, ""]);
    }

    #[test]
    fn each_token_starts_where_it_was_written() {
        let text = "我 Café-K9 xyz𠮷的";
        let starts = tokenizer(CHINESE).starts(text).unwrap().into_iter();
        let firsts: String = starts.filter_map(|start| text[start..].chars().next()).collect();
        assert_eq!(firsts, "我Cé-K9x𠮷的");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn known_characters_are_found_amid_any_text(
            text in "([我的书。 #k9é한🙂\u{200b}\u{301}-]|caf){0,30}",
        ) {
            let tokenizer = tokenizer(CHINESE);
            let (ids, starts) = (tokenizer.encode(&text).unwrap(), tokenizer.starts(&text).unwrap());
            prop_assert_eq!(ids.len(), starts.len());
            let found = ids.iter().zip(starts).filter(|(id, _)| (4..=6).contains(*id));
            let written = text.match_indices(is_han).map(|(at, _)| at);
            prop_assert_eq!(Vec::from_iter(found.map(|(_, at)| at)), Vec::from_iter(written));
        }
    }
}
