//! The units that edits are made of: words, numbers and single marks.

use std::ops::Range;

/// Splits `text` into byte ranges that cover everything but white space.
///
/// An apostrophe between letters and a separator between digits stay inside their token, so
/// `don't` and `1,000.5` are one token each, while `well-known` is three.
pub(crate) fn split(text: &str) -> Vec<Range<usize>> {
    let mut tokens: Vec<Range<usize>> = Vec::new();
    let mut previous = ' ';
    let mut in_word = false;
    for (start, c) in text.char_indices() {
        let end = start + c.len_utf8();
        let next = text[end..].chars().next().unwrap_or(' ');
        let joins = match c {
            '\'' | '’' => previous.is_alphanumeric() && next.is_alphabetic(),
            '.' | ',' | ':' | '/' | '-' => previous.is_ascii_digit() && next.is_ascii_digit(),
            _ => c.is_alphanumeric() || is_combining_accent(c),
        };
        match tokens.last_mut() {
            Some(word) if in_word && joins => word.end = end,
            _ if c.is_whitespace() => {}
            _ => tokens.push(start..end),
        }
        in_word = joins;
        previous = c;
    }
    tokens
}

/// The ranges of `text` that white space separates.
pub(crate) fn chunks(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.split_whitespace().map(move |chunk| {
        let start = chunk.as_ptr().addr() - text.as_ptr().addr();
        start..start + chunk.len()
    })
}

/// The tokens of `text` that are words or numbers.
pub(crate) fn words(text: &str) -> Vec<&str> {
    split(text).into_iter().map(|range| &text[range]).filter(|token| is_word(token)).collect()
}

/// Whether a token is a word or number rather than a mark.
pub(crate) fn is_word(token: &str) -> bool {
    token.starts_with(char::is_alphanumeric)
}

pub(crate) fn is_capitalised(word: &str) -> bool {
    word.starts_with(char::is_uppercase)
}

/// Whether `c` is a letter of a script other than Latin.
pub(crate) fn is_foreign_letter(c: char) -> bool {
    c.is_alphabetic() && matches!(c, '\u{370}'..='\u{1dff}' | '\u{2c80}'..='\u{d7ff}')
}

/// The straight form of a curly quotation mark or apostrophe; any other character as it is.
pub(crate) fn straighten(c: char) -> char {
    match c {
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        _ => c,
    }
}

pub(crate) fn is_combining_accent(c: char) -> bool {
    matches!(c, '\u{300}'..='\u{36f}')
}

/// Whether the full stop after `word` belongs to it, as in `Dr.`, `e.g.` and `J.`.
pub(crate) fn is_abbreviation(word: &str) -> bool {
    const LISTED: &[&str] = &[
        "al", "approx", "apr", "aug", "ave", "capt", "cf", "co", "col", "corp", "dec", "dept",
        "dr", "eq", "esp", "etc", "feb", "fig", "figs", "gen", "gov", "inc", "jan", "jr", "lt",
        "ltd", "mr", "mrs", "ms", "mt", "nov", "oct", "ph.d", "pp", "prof", "rep", "rev", "sen",
        "sept", "sgt", "sr", "st", "viz", "vol", "vs",
    ];
    let is_letter = |part: &str| part.len() == 1 && part.starts_with(char::is_alphabetic);
    let is_initial = is_letter(word) && is_capitalised(word) && word != "I";
    is_initial
        || (word.contains('.') && word.split('.').all(is_letter))
        || LISTED.iter().any(|listed| listed.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contractions_and_numbers_are_single_tokens() {
        let text = "'It's well-known': 1,000.5 cafe\u{301}s, 3.";
        let tokens: Vec<&str> = split(text).into_iter().map(|range| &text[range]).collect();
        assert_eq!(tokens.join(" "), "' It's well - known ' : 1,000.5 cafe\u{301}s , 3 .");
    }
}
