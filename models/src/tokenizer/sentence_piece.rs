//! SentencePiece vocabularies, which normalise text and have one token for all that they lack.

use emend_text::restore::UNREADABLE;
use tokenizers::DecodeOptions;

use super::Tokenizer;

const SPACE: &str = "▁";

pub(super) fn unknown_token(pipeline: &tokenizers::Tokenizer) -> Option<u32> {
    pipeline.token_to_id(SPACE).and(pipeline.token_to_id("<unk>"))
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

    fn tiny() -> Tokenizer {
        let json = include_bytes!("../../../tests/fixtures/tiny-t5/tokenizer.json");
        Tokenizer::from_json(json).unwrap()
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
