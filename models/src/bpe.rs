//! Learning a byte-pair encoding (Sennrich et al., 2016) over bytes, so that no text is unknown.
//!
//! Words start as their bytes. The commonest pair of neighbours then becomes one token, again and
//! again. Ties go to the lowest pair, so the same text always gives the same vocabulary.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use serde_json::{Map, Value, json};

/// fairseq's, in its order.
const SPECIAL_TOKENS: [&str; 4] = ["<s>", "<pad>", "</s>", "<unk>"];
/// The size of a vocabulary without any merges.
pub const SMALLEST_VOCABULARY: usize = SPECIAL_TOKENS.len() + 256;
/// Longer runs are not words, and would slow learning down.
const LONGEST_WORD: usize = 64;

type Pair = [u32; 2];

/// How often each word of some text occurs.
#[derive(Default)]
pub struct WordCounts(HashMap<String, i64>);

impl WordCounts {
    /// A word is a run of letters, of digits or of other marks, with the space before it.
    pub fn add(&mut self, text: &str) {
        let class = |c: char| (c.is_alphabetic(), c.is_numeric(), c.is_whitespace());
        let mut rest = text;
        while let Some(first) = rest.trim_start().chars().next() {
            let start = rest.len() - rest.trim_start().len();
            let end = rest[start..].find(|c| class(c) != class(first));
            let end = end.map_or(rest.len(), |length| start + length);
            let word = &rest[start - usize::from(rest[..start].ends_with(' '))..end];
            match self.0.get_mut(word) {
                Some(count) => *count += 1,
                None if word.len() <= LONGEST_WORD => _ = self.0.insert(word.to_owned(), 1),
                None => {}
            }
            rest = &rest[end..];
        }
    }

    /// The `tokenizer.json` of a vocabulary of `size` tokens, or fewer if no pair is left that
    /// occurs twice.
    pub fn learn(self, size: usize) -> Value {
        let mut tokens: Vec<String> = (0..=u8::MAX).map(|byte| spell(byte).to_string()).collect();
        let mut known: HashSet<String> = tokens.iter().cloned().collect();
        let (mut pairs, mut merges) = (Pairs::new(self), Vec::new());
        while SPECIAL_TOKENS.len() + tokens.len() < size
            && let Some(pair) = pairs.commonest()
        {
            let parts = pair.map(|token| tokens[token as usize].clone());
            // Two pairs can spell one token: `ab c` and `a bc`.
            if known.insert(parts.concat()) {
                pairs.merge(pair, tokens.len() as u32);
                tokens.push(parts.concat());
                merges.push(parts);
            }
        }
        tokenizer_json(tokens, merges)
    }
}

/// The words as tokens, and the counts of neighbouring tokens in them.
struct Pairs {
    words: Vec<(Vec<u32>, i64)>,
    counts: HashMap<Pair, i64>,
    /// The words that have, or once had, each pair.
    places: HashMap<Pair, Vec<usize>>,
    /// A count here may be too high. It is corrected when it reaches the top.
    queue: BinaryHeap<(i64, Reverse<Pair>)>,
}

impl Pairs {
    fn new(WordCounts(words): WordCounts) -> Self {
        let bytes = |(word, count): (String, i64)| (word.bytes().map(u32::from).collect(), count);
        let words: Vec<(Vec<u32>, i64)> = words.into_iter().map(bytes).collect();
        let (mut counts, mut places) = (HashMap::new(), HashMap::<Pair, Vec<usize>>::new());
        for (index, (word, count)) in words.iter().enumerate() {
            for pair in neighbours(word) {
                *counts.entry(pair).or_default() += count;
                places.entry(pair).or_default().push(index);
            }
        }
        let queue = counts.iter().map(|(&pair, &count)| (count, Reverse(pair))).collect();
        Self { words, counts, places, queue }
    }

    fn commonest(&mut self) -> Option<Pair> {
        loop {
            let (queued, Reverse(pair)) = self.queue.pop()?;
            match self.counts[&pair] {
                count if count == queued => return (count >= 2).then_some(pair),
                count => self.queue.push((count, Reverse(pair))),
            }
        }
    }

    fn merge(&mut self, pair: Pair, token: u32) {
        let mut fresh = HashSet::new();
        let mut places = self.places.remove(&pair).unwrap_or_default();
        places.dedup();
        for index in places {
            let (word, count) = &mut self.words[index];
            neighbours(word).for_each(|old| *self.counts.entry(old).or_default() -= *count);
            while let Some(at) = word.windows(2).position(|neighbours| neighbours == pair) {
                word.splice(at..at + 2, [token]);
            }
            for new in neighbours(word) {
                *self.counts.entry(new).or_default() += *count;
                if new.contains(&token) {
                    self.places.entry(new).or_default().push(index);
                    fresh.insert(new);
                }
            }
        }
        self.queue.extend(fresh.into_iter().map(|pair| (self.counts[&pair], Reverse(pair))));
    }
}

fn neighbours(word: &[u32]) -> impl Iterator<Item = Pair> {
    word.windows(2).map(|pair| [pair[0], pair[1]])
}

/// GPT-2's printable character for a byte: itself if it can be, or else the next from U+0100.
fn spell(byte: u8) -> char {
    let is_printable = |byte: &u8| matches!(byte, b'!'..=b'~' | 0xa1..=0xac | 0xae..);
    let unprintable_before = (0..byte).filter(|earlier| !is_printable(earlier)).count();
    ('\u{100}'..).nth(unprintable_before).filter(|_| !is_printable(&byte)).unwrap_or(byte.into())
}

fn tokenizer_json(tokens: Vec<String>, merges: Vec<[String; 2]>) -> Value {
    let all = SPECIAL_TOKENS.map(String::from).into_iter().chain(tokens);
    let vocabulary: Map<String, Value> = all.zip((0..).map(|id: u32| id.into())).collect();
    let special = |(id, content): (usize, &&str)| {
        json!({
            "id": id, "content": content, "special": true,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        })
    };
    let bytes = json!({
        "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": true,
    });
    json!({
        "version": "1.0",
        "added_tokens": Vec::from_iter(SPECIAL_TOKENS.iter().enumerate().map(special)),
        "pre_tokenizer": bytes,
        "decoder": bytes,
        "model": { "type": "BPE", "vocab": vocabulary, "merges": merges },
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::Tokenizer;

    fn learn(text: &str, merges: usize) -> Value {
        let mut counts = WordCounts::default();
        counts.add(text);
        counts.learn(SMALLEST_VOCABULARY + merges)
    }

    #[test]
    fn the_commonest_pairs_merge_first_and_never_across_words() {
        let merges = &learn("low low, lower aaa aaa", 100)["model"]["merges"];
        let expected =
            [["a", "a"], ["l", "o"], ["lo", "w"], ["Ġ", "aa"], ["Ġ", "low"], ["Ġaa", "a"]];
        assert_eq!(merges, &json!(expected));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 24,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn learning_repeats_itself_and_loses_no_text(seen in "[abé 1.\t]{0,200}", unseen in ".{0,40}") {
            let json = learn(&seen, 20);
            prop_assert_eq!(&json, &learn(&seen, 20));
            let tokenizer = Tokenizer::from_json(json.to_string().as_bytes()).unwrap();
            prop_assert!(tokenizer.vocab_size() <= SMALLEST_VOCABULARY + 20);
            for text in [seen, unseen] {
                prop_assert_eq!(tokenizer.decode(&tokenizer.encode(&text).unwrap()).unwrap().0, text);
            }
        }
    }
}
