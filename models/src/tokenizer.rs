//! Text to token ids and back, as a Hugging Face `tokenizer.json` defines them.

mod chinese;
mod sentence_piece;

use anyhow::{Context, Error, Result};
use tokenizers::{DecodeOptions, EncodeOptions};

pub(crate) use chinese::stands_alone;

/// A subword tokenizer. It works on the calling thread, and its word cache has a fixed size.
pub struct Tokenizer {
    pipeline: tokenizers::Tokenizer,
    is_chinese: bool,
    /// The unknown token, if this is a SentencePiece vocabulary such as T5's.
    sentence_piece_unknown: Option<u32>,
}

impl Tokenizer {
    /// Reads the contents of a `tokenizer.json` file.
    pub fn from_json(bytes: &[u8]) -> Result<Tokenizer> {
        let pipeline = tokenizers::from_bytes(&*sentence_piece::without_regex(bytes))
            .map_err(Error::from_boxed)
            .context("not a supported tokenizer")?;
        Ok(Tokenizer {
            is_chinese: chinese::is_chinese(&pipeline),
            sentence_piece_unknown: sentence_piece::unknown_token(&pipeline),
            pipeline,
        })
    }

    /// The number of token ids, special tokens included.
    pub fn vocab_size(&self) -> usize {
        self.pipeline.get_vocab_size(true)
    }

    /// Whether text only ever gives ids below `rows`. Special tokens may lie beyond, as
    /// bart-large-cnn's `<mask>` does.
    pub fn fits(&self, rows: usize) -> bool {
        let beyond = Vec::from_iter(rows as u32..self.vocab_size() as u32);
        self.decode(&beyond).is_ok_and(|(text, _)| text.is_empty())
    }

    /// The id of a whole token, such as `[CLS]`.
    pub fn id_of(&self, token: &str) -> Option<u32> {
        self.pipeline.token_to_id(token)
    }

    /// Whether each id stands for the same token in both.
    pub fn has_vocabulary_of(&self, other: &Self) -> bool {
        let agree = |id| self.pipeline.id_to_token(id) == other.pipeline.id_to_token(id);
        self.vocab_size() == other.vocab_size() && (0..self.vocab_size() as u32).all(agree)
    }

    /// The ids of all of `text` and nothing else: no framing, padding or truncation.
    ///
    /// Text that spells a special token, such as `</s>`, is encoded as ordinary characters or as
    /// unknown ones, so input can never end a sentence early.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let options = EncodeOptions::no_specials()
            .with_encode_special_tokens(true)
            .without_padding()
            .without_truncation();
        let squeezed = self.is_lossy().then(|| Vec::from_iter(text.split_whitespace()).join(" "));
        let (text, mut tokens) = (squeezed.as_deref().unwrap_or(text), Vec::new());
        self.pipeline.encode_into(text, &options, &mut tokens).map_err(Error::from_boxed)?;
        Ok(tokens.into_iter().map(|token| self.unknown_if_special(token.id())).collect())
    }

    /// For each of [`Tokenizer::encode`]'s tokens, the byte offset in `text` where it starts, past
    /// any white space.
    pub fn starts(&self, text: &str) -> Result<Vec<usize>> {
        if self.is_chinese {
            return self.chinese_starts(text);
        }
        let (_, ends) = self.decode(&self.encode(text)?)?;
        let starts = std::iter::once(&0).chain(&ends).take(ends.len());
        let rest = |start: usize| text.get(start..).unwrap_or_default().trim_start();
        Ok(starts.map(|&start| text.len() - rest(start).len()).collect())
    }

    /// The text of `ids`, and for each id the byte offset in that text where it ends.
    ///
    /// Special tokens and ids outside the vocabulary give no text, and bytes that are not UTF-8
    /// give U+FFFD. Offsets are on character boundaries: a token that stops inside a character
    /// (or after a U+FFFD) has an empty span, and its text counts towards a later token.
    pub fn decode(&self, ids: &[u32]) -> Result<(String, Vec<usize>)> {
        if self.is_chinese {
            return self.decode_chinese(ids);
        }
        if self.is_lossy() {
            return Ok(self.decode_sentence_piece(ids));
        }
        let options = DecodeOptions::default();
        let text = self.pipeline.decode(ids, &options).map_err(Error::from_boxed)?;

        let mut stream = self.pipeline.decode_stream(Vec::new(), options);
        let mut ends = Vec::with_capacity(ids.len());
        let mut end = 0;
        for &id in ids {
            end += stream.step(&[id]).map_err(Error::from_boxed)?.map_or(0, |piece| piece.len());
            ends.push(end);
        }
        // The stream is still waiting if the text stops inside a character.
        if let Some(last) = ends.last_mut() {
            *last = text.len();
        }
        Ok((text, ends))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const JSON: &str = include_str!("../../tests/fixtures/tiny-bart/tokenizer.json");
    const SPECIAL_TOKENS: [&str; 5] = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"];

    // Being in a static also proves that a tokenizer can be shared between threads.
    static TINY: LazyLock<Tokenizer> =
        LazyLock::new(|| Tokenizer::from_json(JSON.as_bytes()).unwrap());

    #[test]
    fn offsets_mark_where_each_token_ends() {
        let ids = [vec![0], TINY.encode("The dog é .").unwrap(), vec![2]].concat();
        let (text, ends) = TINY.decode(&ids).unwrap();
        assert_eq!(text, "The dog é .");
        // <s>, "The", " dog", " ", the two bytes of "é", " ", ".", </s>
        assert_eq!(ends, [0, 3, 7, 8, 8, 10, 11, 12, 12]);
    }

    #[test]
    fn a_token_starts_at_its_first_visible_character() {
        assert_eq!(TINY.starts("The dog é .").unwrap(), [0, 4, 8, 8, 8, 11, 11]);
    }

    #[test]
    fn only_special_tokens_may_lie_beyond_the_embeddings() {
        assert_eq!([401, 400, 399, 398].map(|rows| TINY.fits(rows)), [true, true, true, false]);
    }

    #[test]
    fn text_that_spells_a_special_token_is_ordinary_text() {
        for token in SPECIAL_TOKENS {
            for text in [token.to_owned(), format!("a {token} b")] {
                let ids = TINY.encode(&text).unwrap();
                assert_eq!(TINY.decode(&ids).unwrap().0, text);
            }
        }
    }

    #[test]
    fn padding_and_truncation_in_the_file_are_ignored() {
        let padding = r#""padding":{"strategy":{"Fixed":64},"direction":"Right",
            "pad_to_multiple_of":null,"pad_id":1,"pad_type_id":0,"pad_token":"<pad>"}"#;
        let truncation = r#""truncation":{"direction":"Right","max_length":3,
            "strategy":"LongestFirst","stride":0}"#;
        let text = "The dog sees the cat in the park.";
        for (unset, set) in [(r#""padding":null"#, padding), (r#""truncation":null"#, truncation)] {
            assert!(JSON.contains(unset));
            let tokenizer = Tokenizer::from_json(JSON.replace(unset, set).as_bytes()).unwrap();
            assert_eq!(tokenizer.encode(text).unwrap(), TINY.encode(text).unwrap());
        }
    }

    #[test]
    fn a_damaged_file_is_an_error() {
        for bytes in [b"", b"{}".as_slice(), b"[]", b"\xff", &JSON.as_bytes()[..JSON.len() / 2]] {
            assert!(Tokenizer::from_json(bytes).is_err());
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_text_survives_a_round_trip(chars in prop::collection::vec(any::<char>(), 0..40)) {
            let text = String::from_iter(chars);
            prop_assert_eq!(TINY.decode(&TINY.encode(&text).unwrap()).unwrap().0, text);
        }

        #[test]
        fn any_ids_give_ordered_boundaries(ids in prop::collection::vec(0..410u32, 1..40)) {
            let (text, ends) = TINY.decode(&ids).unwrap();
            prop_assert_eq!(ends.len(), ids.len());
            prop_assert!(ends.is_sorted());
            prop_assert!(ends.iter().all(|&end| text.is_char_boundary(end)));
            prop_assert_eq!(ends.last(), Some(&text.len()));
        }
    }
}
