//! The characters of written Chinese.

use std::ops::Range;

/// Whether `c` is a Chinese character, as opposed to a letter, digit or mark.
pub fn is_han(c: char) -> bool {
    matches!(c,
        '\u{3400}'..='\u{4dbf}' | '\u{4e00}'..='\u{9fff}' | '\u{f900}'..='\u{faff}'
        | '\u{20000}'..='\u{323af}')
}

/// Whether `c` is one of Chinese's own punctuation marks.
pub fn is_mark(c: char) -> bool {
    "，。、；：？！“”‘’（）《》〈〉「」『』【】—…·".contains(c)
}

/// The byte range of each character of `text` that is not white space.
pub fn characters(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.char_indices().filter(|(_, c)| !c.is_whitespace()).map(|(at, c)| at..at + c.len_utf8())
}

/// Whether `c` can end a sentence.
pub(crate) fn is_final_mark(c: char) -> bool {
    matches!(c, '。' | '？' | '！')
}

/// Whether a corrector may remove `c`. Latin marks count, since writers type them by mistake.
pub(crate) fn is_editable(c: char) -> bool {
    is_han(c) || is_mark(c) || ",.?!;:".contains(c)
}
