//! A word as ERRANT's rules see it.

use crate::tree::Word;

pub(super) struct Token<'a> {
    pub word: &'a Word,
    pub lower: String,
    pub letters: Vec<char>,
}

impl<'a> Token<'a> {
    pub fn all(words: &'a [Word]) -> Vec<Self> {
        let token = |word: &'a Word| Self {
            word,
            lower: word.form.to_lowercase(),
            letters: word.form.chars().collect(),
        };
        words.iter().map(token).collect()
    }

    /// Whether the universal tag is that of an open class.
    pub fn is_open(&self) -> bool {
        matches!(&*self.word.upos, "ADJ" | "ADV" | "NOUN" | "VERB")
    }

    pub fn is_possessive(&self) -> bool {
        self.word.xpos == "POS"
    }

    pub fn is_contraction(&self) -> bool {
        let straight = self.lower.replace('’', "'");
        matches!(&*straight, "'d" | "'ll" | "'m" | "n't" | "'re" | "'s" | "'ve")
    }

    pub fn is_alphabetic(&self) -> bool {
        self.letters.iter().all(|letter| letter.is_alphabetic())
    }

    /// The share of the two words' letters that lie outside their longest common subsequence.
    pub fn spelling_distance(&self, other: &Self) -> f64 {
        let mut common = vec![0; other.letters.len() + 1];
        for letter in &self.letters {
            let mut diagonal = 0;
            for (at, candidate) in other.letters.iter().enumerate() {
                let above = common[at + 1];
                common[at + 1] =
                    if letter == candidate { diagonal + 1 } else { above.max(common[at]) };
                diagonal = above;
            }
        }
        let total = self.letters.len() + other.letters.len();
        (total - 2 * common[other.letters.len()]) as f64 / total.max(1) as f64
    }
}
