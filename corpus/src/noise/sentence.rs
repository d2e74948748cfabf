//! Tokens that remember their place in the text, and edits that keep spacing and capitals natural.

use std::ops::Range;

/// The tag of the empty tokens that stand before and after a sentence.
pub const EDGE: &str = "EDGE";
const CLITICS: [&str; 7] = ["n't", "'s", "'re", "'ve", "'ll", "'d", "'m"];
const OPENERS: &str = "\"'“‘([";
const CLOSERS: &str = "\"'”’)],.;:?!";

pub struct Token<'a> {
    pub text: &'a str,
    pub bytes: Range<usize>,
    /// The text in lower case, with straight apostrophes.
    pub word: String,
    /// Whether this is the first word of the sentence or of a quotation, and has a capital.
    pub opens_sentence: bool,
    pub tag: &'static str,
    /// The base form of a verb or the singular of a noun, where the tables have it.
    pub lemma: Option<&'static str>,
}

impl Token<'_> {
    /// Whether the token is made of letters, unlike a number, an address or a symbol.
    pub fn is_word(&self) -> bool {
        self.word.contains(|c: char| c.is_ascii_lowercase())
            && self.word.chars().all(|c| c.is_ascii_lowercase() || c == '\'' || c == '-')
    }

    /// Whether the token has a capital that its position does not explain.
    pub fn has_own_capital(&self) -> bool {
        self.text.chars().skip(usize::from(self.opens_sentence)).any(char::is_uppercase)
    }

    /// Whether rules may rewrite the token. Names, numbers and addresses may only be copied.
    pub fn is_editable(&self) -> bool {
        let is_name = self.tag == "NNP" || (self.has_own_capital() && self.word != "i");
        matches!(self.text, "," | "." | ";" | "?" | "'" | "’")
            || (self.is_word() && !is_name && self.tag != "CD")
    }

    /// The token as it would be written in the middle of a sentence.
    pub fn inner_text(&self) -> String {
        if self.opens_sentence && self.is_editable() && self.word != "i" {
            self.text.to_lowercase()
        } else {
            self.text.to_owned()
        }
    }
}

/// Replaces a range of bytes.
pub struct Edit {
    pub bytes: Range<usize>,
    pub text: String,
}

pub struct Sentence<'a> {
    text: &'a str,
    /// The tokens, between two that are tagged [`EDGE`].
    pub tokens: Vec<Token<'a>>,
}

impl<'a> Sentence<'a> {
    /// Splits at white space, then peels off punctuation and clitics, as the treebank does.
    pub fn split(text: &'a str) -> Self {
        let mut sentence = Self { text, tokens: Vec::new() };
        sentence.push(0..0);
        let mut start = 0;
        for chunk in text.split_inclusive(char::is_whitespace) {
            sentence.push_chunk(start, chunk.trim_end());
            start += chunk.len();
        }
        sentence.push(text.len()..text.len());
        sentence
    }

    fn push_chunk(&mut self, start: usize, chunk: &str) {
        let opened = chunk.trim_start_matches(|c| OPENERS.contains(c));
        let core = opened.trim_end_matches(|c| CLOSERS.contains(c));
        let core_start = start + chunk.len() - opened.len();
        let core_end = core_start + core.len();
        let clitic_start = core_start + stem_length(core);
        self.push_marks(start..core_start);
        for part in [core_start..clitic_start, clitic_start..core_end] {
            if !part.is_empty() {
                self.push(part);
            }
        }
        self.push_marks(core_end..start + chunk.len());
    }

    fn push_marks(&mut self, bytes: Range<usize>) {
        for (offset, mark) in self.text[bytes.clone()].char_indices() {
            self.push(bytes.start + offset..bytes.start + offset + mark.len_utf8());
        }
    }

    fn push(&mut self, bytes: Range<usize>) {
        let text = &self.text[bytes.clone()];
        let word = text.to_lowercase().replace('’', "'").replace(['“', '”'], "\"");
        let follows_break = self.tokens.last().is_some_and(|last| {
            matches!(last.text, "" | "?" | "!")
                || (last.word == "\"" && last.bytes.end == bytes.start)
        });
        let opens_sentence = follows_break && text.starts_with(char::is_uppercase);
        self.tokens.push(Token { text, bytes, word, opens_sentence, tag: EDGE, lemma: None });
    }

    pub fn word_count(&self) -> usize {
        self.tokens.iter().filter(|token| token.is_word() && !is_clitic(&token.word)).count()
    }

    /// The edit that writes `words` in place of the `target` tokens, if the result can be spelt.
    pub fn replace(&self, target: Range<usize>, words: &str) -> Option<Edit> {
        let (before, first) = (&self.tokens[target.start - 1], &self.tokens[target.start]);
        let (last, after) = (&self.tokens[target.end - 1], &self.tokens[target.end]);
        if is_clitic(&after.word) && !can_host(words, &after.word) {
            return None;
        }
        let mut bytes = first.bytes.start..last.bytes.end;
        let mut text = words.to_owned();
        let is_attached = before.bytes.end == bytes.start;
        let leans_left = attaches_left(&first.word);
        if words.is_empty() && is_attached && !leans_left {
            bytes.end = after.bytes.start;
        } else if words.is_empty() || attaches_left(words) {
            bytes.start = before.bytes.end;
        } else if is_attached && leans_left {
            text.insert(0, ' ');
        }
        if self.text[bytes.clone()].contains('’') {
            text = text.replace('\'', "’");
        }
        (text != self.text[bytes.clone()]).then_some(Edit { bytes, text })
    }

    /// The text after `edits`, which must be in order.
    pub fn apply<'e>(&self, edits: impl IntoIterator<Item = &'e Edit>) -> String {
        let mut result = String::new();
        let mut copied = 0;
        for edit in edits {
            // Two neighbouring edits may both claim the space between them.
            result += &self.text[copied..edit.bytes.start.max(copied)];
            result += &edit.text;
            copied = edit.bytes.end;
        }
        result + &self.text[copied..]
    }
}

/// The length of `word` without its clitic: 2 for "don't".
fn stem_length(word: &str) -> usize {
    let is_clitic_at = |&start: &usize| is_clitic(&word[start..].replace('’', "'"));
    let last_starts = word.char_indices().rev().take(3).map(|(start, _)| start);
    last_starts.filter(is_clitic_at).min().unwrap_or(word.len())
}

fn is_clitic(word: &str) -> bool {
    CLITICS.contains(&word)
}

/// Whether `word` can be written before `clitic`: "doesn't" is a word, but "amn't" is not.
fn can_host(word: &str, clitic: &str) -> bool {
    const HOSTS: [&str; 9] = ["do", "does", "did", "is", "are", "was", "were", "has", "have"];
    let word = word.to_lowercase();
    if clitic == "n't" { HOSTS.contains(&word.as_str()) } else { word == "i" }
}

/// Whether `text` follows the word before it without a space.
pub fn attaches_left(text: &str) -> bool {
    text.starts_with(['\'', '’', ',', '.', ';', '?']) || matches!(text, "n't" | "n’t")
}

pub fn capitalise(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
