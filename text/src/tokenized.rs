//! Between ordinary text and the space-separated tokens of CoNLL and JFLEG files.

use std::ops::Range;

use crate::token;

const CLITICS: [&str; 7] = ["n't", "'s", "'re", "'ve", "'ll", "'d", "'m"];

/// One token of a tokenised line, as it appears in ordinary text.
pub(crate) struct Joined<'a> {
    pub source: Range<usize>,
    pub text: &'a str,
    pub space_before: bool,
}

/// Which neighbours a token touches in ordinary text.
#[derive(Clone, Copy, PartialEq)]
enum Touches {
    Neither,
    Left,
    Right,
    Both,
}

/// Turns `He said , " I do n't know . "` into `He said, "I don't know."`.
pub fn detokenize(line: &str) -> String {
    join(line)
        .iter()
        .flat_map(|token| [if token.space_before { " " } else { "" }, token.text])
        .collect()
}

/// Decides the ordinary spelling and spacing of each token of `line`.
pub(crate) fn join(line: &str) -> Vec<Joined<'_>> {
    let ranges: Vec<Range<usize>> = token::chunks(line).collect();
    let tokens: Vec<&str> = ranges.iter().map(|range| &line[range.clone()]).collect();
    let mut double = Quotes::new(&tokens, &["\"", "''"]);
    let mut single = Quotes::new(&tokens, &["'"]);
    let mut joined = Vec::with_capacity(tokens.len());
    let mut space_after = false;
    for (index, source) in ranges.into_iter().enumerate() {
        let previous = index.checked_sub(1).map_or("", |before| tokens[before]);
        let next = tokens.get(index + 1).copied().unwrap_or("");
        let text = ordinary_spelling(tokens[index]);
        let touches = match tokens[index] {
            "``" | "“" => double.open(),
            "`" | "‘" => single.open(),
            "”" => double.close(),
            "’" => single.close(),
            "\"" | "''" => double.next(index, previous),
            "'" if previous.ends_with('s') && !single.is_open => Touches::Left,
            "'" if index >= single.last && index > 0 => single.close(),
            "'" => single.next(index, previous),
            _ => touches(previous, text, next),
        };
        let space_before = space_after && matches!(touches, Touches::Neither | Touches::Right);
        space_after = matches!(touches, Touches::Neither | Touches::Left);
        joined.push(Joined { source, text, space_before });
    }
    joined
}

/// Tells opening quotation marks from closing ones that look the same.
struct Quotes {
    is_open: bool,
    /// Index of the line's last such mark.
    last: usize,
}

impl Quotes {
    fn new(tokens: &[&str], marks: &[&str]) -> Self {
        let last = tokens.iter().rposition(|token| marks.contains(token)).unwrap_or(0);
        Self { is_open: false, last }
    }

    fn open(&mut self) -> Touches {
        self.is_open = true;
        Touches::Right
    }

    fn close(&mut self) -> Touches {
        self.is_open = false;
        Touches::Left
    }

    fn next(&mut self, index: usize, previous: &str) -> Touches {
        let ends_earlier_quotation = index == self.last && matches!(previous, "." | "?" | "!");
        if self.is_open || ends_earlier_quotation { self.close() } else { self.open() }
    }
}

fn ordinary_spelling(token: &str) -> &str {
    match token {
        "``" | "''" | "“" | "”" => "\"",
        "`" | "‘" | "’" => "'",
        "-LRB-" => "(",
        "-RRB-" => ")",
        "-LSB-" => "[",
        "-RSB-" => "]",
        "-LCB-" => "{",
        "-RCB-" => "}",
        _ => token,
    }
}

fn touches(previous: &str, token: &str, next: &str) -> Touches {
    let between_words = previous.ends_with(char::is_alphanumeric) && token::is_word(next);
    match token {
        "(" | "[" | "{" => Touches::Right,
        "$" | "£" | "€" | "#" if next.starts_with(|c: char| c.is_ascii_digit()) => {
            Touches::Right
        }
        "-" | "/" if between_words => Touches::Both,
        "," | ";" | ":" | "%" | ")" | "]" | "}" => Touches::Left,
        "not" if previous.eq_ignore_ascii_case("can") && next != "only" => Touches::Left,
        "na" if matches!(previous, "gon" | "wan") => Touches::Left,
        _ if token.chars().all(|c| ".?!…".contains(c)) => Touches::Left,
        _ if clitic_start(token) == Some(0) => Touches::Left,
        _ => Touches::Neither,
    }
}

/// Where the ending that benchmarks split off, such as `n't`, starts in `word`.
pub(crate) fn clitic_start(word: &str) -> Option<usize> {
    if word.eq_ignore_ascii_case("cannot") {
        return Some("can".len());
    }
    let apostrophe = word.rfind(['\'', '’'])?;
    let start = apostrophe
        - usize::from(word.ends_with(['t', 'T']) && word[..apostrophe].ends_with(['n', 'N']));
    let ending = word[start..].replace('’', "'");
    CLITICS.iter().any(|clitic| clitic.eq_ignore_ascii_case(&ending)).then_some(start)
}

/// The byte ranges of the benchmark tokens in ordinary `text`.
///
/// Marks at either end of a word are split off, and so are clitics. Hyphenated words, numbers
/// and abbreviations stay whole.
pub(crate) fn split(text: &str) -> Vec<Range<usize>> {
    let mut tokens = Vec::new();
    for chunk in token::chunks(text) {
        let parts = token::split(&text[chunk.clone()]);
        let mut parts = parts.iter().map(|part| chunk.start + part.start..chunk.start + part.end);
        let Some(mut current) = parts.next() else { continue };
        for part in parts {
            if continues(&text[current.clone()], &text[part.clone()], &text[part.end..chunk.end]) {
                current.end = part.end;
            } else {
                push_with_clitic(&mut tokens, text, std::mem::replace(&mut current, part));
            }
        }
        push_with_clitic(&mut tokens, text, current);
    }
    tokens
}

/// Whether `part` extends `token`, given the `rest` of their chunk.
fn continues(token: &str, part: &str, rest: &str) -> bool {
    match part {
        "." | "-" if token.starts_with(part) => true,
        _ if !token::is_word(token) => false,
        "-" | "/" | "&" | "_" | "@" => token::is_word(rest),
        "." => token::is_word(rest) || token::is_abbreviation(token),
        _ => token::is_word(part),
    }
}

fn push_with_clitic(tokens: &mut Vec<Range<usize>>, text: &str, word: Range<usize>) {
    match clitic_start(&text[word.clone()]).filter(|&start| start > 0) {
        Some(start) => {
            tokens.extend([word.start..word.start + start, word.start + start..word.end])
        }
        None => tokens.push(word),
    }
}

/// Turns `I don't know.` into `I do n't know .`.
pub fn tokenize(text: &str) -> String {
    split(text).into_iter().map(|range| &text[range]).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn both_directions_agree_with_the_benchmarks() {
        for (tokens, text) in [
            ("He said , \" I do n't know . \"", "He said, \"I don't know.\""),
            ("We ca n't , and they can not .", "We can't, and they cannot."),
            (
                "The girls ' coach 's fee ( $ 1,200.50 ) rose 5 % !",
                "The girls' coach's fee ($1,200.50) rose 5%!",
            ),
            (
                "Dr. Wu , e.g. , is well-known ... in the U.S.",
                "Dr. Wu, e.g., is well-known... in the U.S.",
            ),
            ("A ' safe ' guess ; he/she knows .", "A 'safe' guess; he/she knows."),
            ("That is all . \"", "That is all.\""),
        ] {
            assert_eq!(detokenize(tokens), text);
            assert_eq!(tokenize(text), tokens);
        }
    }

    #[test]
    fn treebank_spellings_are_understood() {
        assert_eq!(
            detokenize("`` A two - way road '' -LRB- new -RRB- "),
            "\"A two-way road\" (new)"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn only_spaces_change(text in "[ant'.,\" (é$1-]{0,24}") {
            let text = text.replace("''", "'a");
            prop_assert_eq!(tokenize(&text).replace(' ', ""), text.replace(' ', ""));
            prop_assert_eq!(detokenize(&text).replace(' ', ""), text.replace(' ', ""));
        }
    }
}
