//! Where sentences and clauses begin.

use crate::english::lexicon::{self, CONJUNCTIONS, Class};
use crate::token;

/// What may follow the mark that ends a sentence.
const CLOSERS: [char; 9] = ['"', '\'', '”', '’', ')', ']', '*', '_', '»'];
/// Abbreviations that lead into the next word, so that they never end a sentence.
const LEADING: Class = Class("cf dr e.g i.e mr mrs ms prof viz vs");
/// A clause has at least this many words, so that the model has some context.
const SHORTEST_CLAUSE: usize = 4;

/// Whether `text` stops with a mark that can end a sentence.
pub(super) fn has_final_mark(text: &str) -> bool {
    text.trim_end().trim_end_matches(CLOSERS).ends_with(['.', '?', '!', '…', '。', '？', '！'])
}

/// Whether `text` ends a sentence whatever follows it.
pub(super) fn surely_ends_sentence(text: &str) -> bool {
    let last = text.split_whitespace().next_back().unwrap_or("");
    // With no next word to go by, an abbreviation or a quoted question is taken to continue.
    ends_sentence(last, "and", false)
}

/// The offsets where the second and later sentences of `text` start.
///
/// `is_stand_in` tells of an offset whether its letter replaces protected text.
pub(super) fn sentence_starts(text: &str, is_stand_in: impl Fn(usize) -> bool) -> Vec<usize> {
    let chunks: Vec<_> = token::chunks(text).collect();
    let spaced = chunks.windows(2).filter(|pair| {
        let (last, next) = (&text[pair[0].clone()], &text[pair[1].clone()]);
        let stem_end = pair[0].start + last.trim_end_matches('.').len();
        ends_sentence(last, next, stem_end > 0 && is_stand_in(stem_end - 1))
    });
    let unspaced = text.match_indices(['。', '？', '！']).filter_map(|(at, mark)| {
        let end = at + mark.len();
        text[end..].starts_with(char::is_alphanumeric).then_some(end)
    });
    let mut starts: Vec<usize> = spaced.map(|pair| pair[1].start).chain(unspaced).collect();
    starts.sort_unstable();
    starts
}

/// Whether a sentence ends between two space-separated chunks.
fn ends_sentence(last: &str, next: &str, is_stand_in: bool) -> bool {
    if !has_final_mark(last) {
        return false;
    }
    let bare = last.trim_end_matches(CLOSERS);
    let next_word = next.trim_matches(|c: char| !c.is_alphanumeric());
    if bare.len() < last.len() || bare.ends_with("..") || bare.ends_with('…') {
        return token::is_capitalised(next_word);
    }
    let Some(word) = bare.strip_suffix('.').filter(|_| !is_stand_in) else { return true };
    let word = word.trim_start_matches(|c: char| !c.is_alphanumeric());
    if token::is_abbreviation(word) {
        let opens = token::is_capitalised(next_word)
            && lexicon::is_function_word(next_word)
            && !next.ends_with('.');
        return opens && !LEADING.contains(word);
    }
    // "No. 5" and "p. 12"
    !(word.len() <= 2
        && word.starts_with(char::is_alphabetic)
        && next.starts_with(|c: char| c.is_ascii_digit()))
}

/// The offset of the clause that best divides `sentence`: the clearest, then the most central.
pub(super) fn clause_start(sentence: &str) -> Option<usize> {
    let chunks: Vec<_> = token::chunks(sentence).collect();
    let places = SHORTEST_CLAUSE..=chunks.len().checked_sub(SHORTEST_CLAUSE)?;
    let ranked = places.filter_map(|index| {
        let (last, next) = (&sentence[chunks[index - 1].clone()], &sentence[chunks[index].clone()]);
        let doubt = match (last.chars().next_back()?, CONJUNCTIONS.contains(next)) {
            (';' | ':' | '—', _) => 0,
            (',', true) => 1,
            (',', false) => 2,
            (_, true) => 3,
            _ => return None,
        };
        // Leaving the middle costs too, which keeps the parts even and the recursion shallow.
        let off_centre = index.abs_diff(chunks.len() / 2);
        Some((doubt * chunks.len() + 8 * off_centre, chunks[index].start))
    });
    ranked.min().map(|(_, start)| start)
}
