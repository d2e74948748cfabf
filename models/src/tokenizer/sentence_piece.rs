//! SentencePiece vocabularies, which normalise text and have one token for all that they lack.

use std::borrow::Cow;

use emend_text::restore::UNREADABLE;
use tokenizers::DecodeOptions;

use super::Tokenizer;

const SPACE: &str = "▁";

/// `None` for other kinds of vocabulary, and for one that falls back on bytes.
pub(super) fn unknown_token(pipeline: &tokenizers::Tokenizer) -> Option<u32> {
    let has = |token| pipeline.token_to_id(token).is_some();
    pipeline.token_to_id("<unk>").filter(|_| has(SPACE) && !has("<0x00>"))
}

/// Flan-T5's file squeezes spaces with a regular expression, which would need a whole engine in the
/// executable. [`Tokenizer::encode`] squeezes them itself, so a plain pattern will do.
pub(super) fn without_regex(json: &[u8]) -> Cow<'_, [u8]> {
    let rewrite = || {
        let (before, after) = str::from_utf8(json).ok()?.split_once(r#"" {2,}""#)?;
        let before = before.trim_end().strip_suffix(':')?.trim_end().strip_suffix(r#""Regex""#)?;
        Some(format!(r#"{before}"String": "  "{after}"#).into_bytes())
    };
    rewrite().map_or(Cow::Borrowed(json), Cow::Owned)
}

impl Tokenizer {
    /// Whether decoding English may give other characters than were encoded.
    pub fn is_lossy(&self) -> bool {
        self.sentence_piece_unknown.is_some()
    }

    /// `None` for a special token, or one outside the vocabulary.
    fn ordinary_piece(&self, id: u32) -> Option<String> {
        self.pipeline.decode_tokens(&[id], &DecodeOptions::default()).pop()
    }

    /// Special tokens are also pieces of such a vocabulary, so text that spells one would get it.
    pub(super) fn unknown_if_special(&self, id: u32) -> u32 {
        self.sentence_piece_unknown.filter(|_| self.ordinary_piece(id).is_none()).unwrap_or(id)
    }

    /// As [`Tokenizer::decode`], with U+FFFD for the unknown token.
    pub(super) fn decode_sentence_piece(&self, ids: &[u32]) -> (String, Vec<usize>) {
        let (mut text, mut ends) = (String::new(), Vec::with_capacity(ids.len()));
        for &id in ids {
            if Some(id) == self.sentence_piece_unknown {
                text.push(UNREADABLE);
            } else if let Some(piece) = self.ordinary_piece(id) {
                let piece = piece.replace(SPACE, " ");
                text += if text.is_empty() { piece.trim_start_matches(' ') } else { &piece };
            }
            ends.push(text.len());
        }
        (text, ends)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const JSON: &str = include_str!("../../../tests/fixtures/tiny-t5/tokenizer.json");

    fn tiny() -> Tokenizer {
        Tokenizer::from_json(JSON.as_bytes()).unwrap()
    }

    #[test]
    fn flan_t5s_way_to_squeeze_spaces_gives_the_same_tokens() {
        let mut json: serde_json::Value = serde_json::from_str(JSON).unwrap();
        json["pre_tokenizer"] = json["pre_tokenizer"]["pretokenizers"][1].take();
        json["normalizer"] = serde_json::json!({ "type": "Replace", "pattern": { "Regex": " {2,}" }, "content": " " });
        let text = " We   see \ta dog. ";
        for file in [format!("{json}"), format!("{json:#}")] {
            let flan = Tokenizer::from_json(file.as_bytes()).unwrap();
            assert_eq!(flan.encode(text).unwrap(), tiny().encode(text).unwrap());
        }
    }

    #[test]
    fn a_reading_shows_what_is_normalised_or_unknown() {
        assert_eq!(
            tiny().reading("We  ﬁnd a 🙂 {dog}").unwrap(),
            "We find a \u{fffd} \u{fffd}dog\u{fffd}"
        );
    }

    #[test]
    fn text_that_spells_a_special_token_is_unknown() {
        let tokenizer = tiny();
        for token in ["</s>", "<pad>", "<unk>", "<extra_id_0>"] {
            assert_eq!(tokenizer.reading(&format!("a {token} dog")).unwrap(), "a \u{fffd} dog");
        }
    }

    #[test]
    fn special_tokens_cover_no_text() {
        let tokenizer = tiny();
        let ids = ["<pad>", "▁the", "<extra_id_0>", "▁dog", "</s>"]
            .map(|token| tokenizer.id_of(token).unwrap());
        assert_eq!(tokenizer.decode(&ids).unwrap(), ("the dog".into(), vec![0, 3, 3, 7, 7]));
    }
}
