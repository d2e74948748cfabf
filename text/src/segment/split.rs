//! Cutting a passage into its sentences, so that each can be scheduled and remembered alone.

use std::ops::Range;

use super::{Passage, Sentence};
use crate::edit::Unchecked;

impl Passage {
    /// Passages whose texts add up to this one's, and whose corrections add up to its correction.
    /// Each is one sentence after its spaces, or what lies between two sentences.
    pub fn split(self) -> Vec<Self> {
        let Self { text, sentences, unchecked, language } = self;
        let mut pieces = Vec::new();
        let mut add = |range: Range<usize>, sentence: Option<Sentence>| {
            let inside = unchecked.iter().filter(|part| range.contains(&part.start));
            let shift = |part: &Unchecked| Unchecked {
                start: part.start - range.start,
                end: part.end - range.start,
                ..*part
            };
            pieces.extend((!range.is_empty()).then(|| Self {
                text: text[range.clone()].to_owned(),
                sentences: Vec::from_iter(sentence.map(|one| one.moved_back(range.start))),
                unchecked: inside.map(shift).collect(),
                language,
            }));
        };
        let mut done = 0;
        for sentence in sentences {
            let start = done + text[done..sentence.span.start].trim_end_matches(' ').len();
            add(done..start, None);
            done = sentence.span.end;
            add(start..done, Some(sentence));
        }
        add(done..text.len(), None);
        pieces
    }
}

impl Sentence {
    fn moved_back(mut self, bytes: usize) -> Self {
        let sources = self.tokens.iter_mut().map(|token| &mut token.source);
        for range in sources.chain([&mut self.span]) {
            *range = range.start - bytes..range.end - bytes;
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::correction::Correction;
    use crate::language::Language;
    use crate::review::{Thresholds, review, review_chinese};
    use crate::rewrite::{Piece, Rewrite};
    use crate::segment::{Mode, Segmenter};

    const BITS: &str = "He go home\\. |the the dog|We left|Das ist nicht mein Hund und ich auch\\. \
        |了 我们走了了。|你好吗？|[.,!] ?| {1,3}|\r?\n{1,2}|</?(b|p|td)>|\\*\\*|`x`|🙂|’|\\| |- |> |&nbsp;\
        |&amp;|\\[|\\]\\(a\\. b\\)|\\[1\\]|<!-- a\\. -->|[。“”\"\t]|\u{1b}\\[0m";

    fn corrected(passages: impl Iterator<Item = Passage>, mode: Mode) -> Correction {
        let rewrite = |sentence: &Sentence| {
            let text = sentence.input.replace("go", "goes").replace("the the", "the");
            let text = text.replace("left", "left,").replacen('了', "", 1);
            let pieces = vec![Piece { end: text.len(), log_prob: 0.0 }];
            vec![Rewrite { text, pieces, score: 0.0, finished: true }]
        };
        let (mut whole, thresholds) = (Correction::default(), Thresholds::default());
        for passage in passages {
            let rewrites = Vec::from_iter(passage.sentences.iter().map(rewrite)).into_iter();
            whole.append(match passage.language {
                Language::English => review(passage, rewrites, mode, thresholds),
                Language::Chinese => {
                    review_chinese(passage, rewrites, mode, thresholds, &str::to_owned)
                }
            });
        }
        whole
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            cases: 500,
            ..Default::default()
        })]

        #[test]
        fn the_pieces_are_corrected_as_the_whole_is(
            bits in prop::collection::vec(BITS, 0..16),
            language in prop::sample::select(&[Language::English, Language::Chinese][..]),
            plain: bool,
        ) {
            let mode = Mode { plain, ..Mode::default() };
            let mut segmenter = Segmenter::new(mode, &|text| text.len() < 50).in_language(language);
            let mut passages = segmenter.push(bits.concat().as_bytes()).unwrap();
            passages.extend(segmenter.finish().unwrap());
            let pieces = Vec::from_iter(passages.iter().cloned().flat_map(Passage::split));
            prop_assert!(pieces.iter().all(|piece| piece.sentences.len() <= 1));
            let whole = corrected(passages.into_iter(), mode);
            prop_assert_eq!(corrected(pieces.into_iter(), mode), whole);
        }
    }
}
