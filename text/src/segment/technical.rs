//! Recognising what is not language: addresses, paths, identifiers and pictures.

use crate::token;

/// What the model reads in place of such a thing. It works as a singular name in any position.
pub(super) const STAND_IN: &str = "X";

/// No word is longer than this many bytes.
const LONGEST_WORD: usize = 40;

/// The length of the run of text that starts `rest` and could be one word or technical token.
pub(super) fn candidate_len(rest: &str) -> usize {
    let ends_address = |c: char| c.is_whitespace() || matches!(c, '<' | '`' | '\x1b' | '，' | '。');
    let ends_word =
        |c: char| ends_address(c) || matches!(c, '—' | '…') || token::is_foreign_letter(c);
    let mut end = rest.len();
    let mut in_address = false;
    for (at, c) in rest.char_indices() {
        in_address |= matches!(c, '/' | '\\');
        let ends = if in_address { ends_address(c) } else { ends_word(c) };
        if ends || ["](", "][", "[^"].iter().any(|markup| rest[at..].starts_with(markup)) {
            end = at;
            break;
        }
    }
    end
}

/// `candidate` without the punctuation and markup that follow a word in prose.
pub(super) fn trim_punctuation(candidate: &str) -> &str {
    let is_struck = candidate.contains("~~");
    let trails = |c| ".,;:!?)]\"'”’*_".contains(c) || (c == '~' && is_struck) || is_unreadable(c);
    let trimmed = candidate.trim_end_matches(trails);
    let closes_bracket = trimmed.contains('(')
        && !trimmed.contains(')')
        && candidate[trimmed.len()..].starts_with(')');
    &candidate[..trimmed.len() + usize::from(closes_bracket)]
}

/// Whether `text`, which has no spaces, is an address, path, identifier, option or the like.
pub(super) fn is_technical(text: &str) -> bool {
    if text.len() > LONGEST_WORD {
        return !text.chars().all(token::is_foreign_letter);
    }
    let starts_lower = |part: &str| part.starts_with(|c: char| c.is_ascii_lowercase());
    let has_sigil = text.strip_prefix(['$', '%', '-', '.', ':', '/']).is_some_and(|name| {
        name.trim_start_matches('-').starts_with(|c: char| c.is_ascii_alphabetic())
    });
    let is_dotted = !text.contains("..")
        && text.split('.').skip(1).any(starts_lower)
        && !token::is_abbreviation(text.trim_end_matches('.'));
    let is_path =
        text.contains('/') && (text.contains(['.', ':']) || text.matches('/').count() > 1);
    let has_code = text.contains(['\\', '_', '=', '{', '}', '@', '^', '|', '~', '#', '*', '+'])
        || ["::", "()", "->"].iter().any(|code| text.contains(code));
    text.contains(char::is_alphabetic) && (has_sigil || is_dotted || is_path || has_code)
}

/// Emoji, other pictures, and characters that print nothing.
pub(super) fn is_unreadable(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
            | '\u{20e3}' | '\u{2300}'..='\u{27bf}' | '\u{2b00}'..='\u{2bff}'
            | '\u{e000}'..='\u{f8ff}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{fffc}'
            | '\u{1f000}'..='\u{1faff}' | '\u{e0000}'..)
}

/// The stand-in for one token of a tokenised line, if it needs one.
pub(super) fn stand_in(token: &str) -> Option<&'static str> {
    let is_tag = token.starts_with('<') && token.len() > 2;
    (is_tag || is_technical(token) || token.contains(is_unreadable)).then_some(STAND_IN)
}
