//! Telling a hard-wrapped sentence from separate lines that merely lack a full stop.

use crate::english::lexicon::{
    self, ARTICLES, AUXILIARIES, CONJUNCTIONS, DETERMINERS, PREPOSITIONS,
};
use crate::token;

/// Editors wrap between these widths. A line outside them was ended by its writer.
const WRAP_WIDTHS: std::ops::RangeInclusive<usize> = 45..=130;

/// Whether `next` carries on the unfinished sentence in `line`. Both are trimmed.
///
/// `line_continues` tells whether `line` itself carried on the one before.
pub(super) fn continues(line: &str, next: &str, line_continues: bool) -> bool {
    let words: Vec<&str> = line.split_whitespace().collect();
    let (Some(&first), Some(&last)) = (words.first(), words.last()) else { return false };
    let next_first = next.split_whitespace().next().unwrap_or("");
    if is_record(next) || (has_tag(next) && (has_tag(line) || is_record(line))) {
        return false;
    }
    let needs_more = [ARTICLES, PREPOSITIONS, CONJUNCTIONS, DETERMINERS, AUXILIARIES]
        .iter()
        .any(|class| class.contains(last));
    if needs_more || (last.ends_with('.') && token::is_capitalised(last) && words.len() > 1) {
        return true;
    }
    if !line_continues && (first == next_first || is_record(line)) {
        return false;
    }
    if next.trim_start_matches(['*', '_', '[', '(', '"', '“']).starts_with(char::is_lowercase) {
        let are_entries = !line_continues
            && !token::is_capitalised(first)
            && words.len() <= 2
            && next.split_whitespace().count() <= 2;
        return !are_entries || super::boundary::has_final_mark(next);
    }
    let is_shouted = !line.contains(char::is_lowercase) && !next.contains(char::is_lowercase);
    let is_title = !is_shouted
        && words.iter().all(|word| word.len() <= 4 || !word.starts_with(char::is_lowercase));
    let opens_sentence = !is_shouted
        && next_first != "I"
        && token::is_capitalised(next_first)
        && lexicon::is_function_word(next_first);
    let is_full = WRAP_WIDTHS.contains(&line.chars().count()) && !is_title;
    let is_cut_short = (line_continues || is_shouted || last.ends_with(',')) && words.len() >= 4;
    (is_full || is_cut_short) && !opens_sentence && !line.ends_with([':', '\\'])
}

/// Whether `line` starts like a log entry or a `Name: value` field.
fn is_record(line: &str) -> bool {
    let first = line.split_whitespace().next().unwrap_or("");
    let is_stamp = first.contains(['-', ':', '/'])
        && first.bytes().filter(u8::is_ascii_digit).count() >= 6
        && !first.contains("//");
    let is_level = matches!(
        first.trim_matches(['[', ']', ':']),
        "DEBUG" | "INFO" | "WARN" | "WARNING" | "ERROR"
    );
    // "Mar  1 10:00:03 host ..."
    let is_time = |word: &str| word.len() == 8 && word.split(':').all(|part| part.len() == 2);
    let is_dated =
        token::is_capitalised(first) && line.split_whitespace().nth(2).is_some_and(is_time);
    is_stamp || is_dated || is_level || (token::is_capitalised(first) && first.ends_with(':'))
}

/// Whether `line` starts like `error:` or `[10:02]`. Wrapped prose may do so by chance,
/// but hardly twice running.
fn has_tag(line: &str) -> bool {
    let first = line.split_whitespace().next().unwrap_or("");
    first.ends_with(':') || (first.starts_with('[') && first.ends_with(']'))
}
