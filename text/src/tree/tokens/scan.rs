//! Where the next token ends.

use unicode_segmentation::UnicodeSegmentation;

use crate::english::lexicon::Class;
use crate::token;

/// These keep their hyphen and the word after it.
const PREFIXES: Class = Class(
    "anti arch co counter cross e ex inter intra micro mid mis multi neo non over post pre pro \
     re semi socio sub un vice",
);
/// Abbreviations that the sentence splitter need not know, since they are ordinary words too.
const ABBREVIATIONS: Class = Class("attn fri ft mon no ps reps sat sun thur tue tues v wed");
const EMOTICONS: Class = Class(":) :( ;) =) =( :-) :-( ;-) :d :p ;p :/ <3 ^_^ -_-");
const SLASHED: Class = Class("b/c c/o n/a w/ w/o");
/// What a number keeps: `1st`, `1970s`, `3D`.
const NUMBER_ENDINGS: Class = Class("st nd rd th s d g");
const ADDRESS_STARTS: [&str; 5] = ["http://", "https://", "ftp://", "mailto:", "www."];
const ADDRESS_ENDINGS: Class =
    Class("com org net edu gov uk ca doc docx xls xlsx ppt pdf txt htm html jpg gif png zip");

/// Looking no further than this many characters for a pattern keeps the time linear.
const LOOKAHEAD: usize = 100;

/// A point inside a chunk, which is a stretch of text without white space.
pub(super) struct Place<'a> {
    /// The sentence so far.
    pub before: &'a str,
    /// The rest of the chunk. It is not empty.
    pub rest: &'a str,
    pub is_last_chunk: bool,
}

impl Place<'_> {
    /// The length in bytes of the token that starts here. It is never zero.
    pub fn token_len(&self) -> usize {
        let rest = self.rest;
        if EMOTICONS.contains(rest) || SLASHED.contains(rest) {
            return rest.len();
        }
        if token::is_word(rest) {
            return address_len(rest)
                .or_else(|| number_len(rest))
                .unwrap_or_else(|| self.word_len());
        }
        self.elision_len().unwrap_or_else(|| marks_len(rest))
    }

    /// A word, with its prefix, inner marks and any full stop of its own.
    fn word_len(&self) -> usize {
        let rest = self.rest;
        let mut end = run(rest, is_word_character);
        while let Some(mark) = rest[end..].chars().next() {
            let (word, after) = (&rest[..end], &rest[end + mark.len_utf8()..]);
            let next = &after[..run(after, is_word_character)];
            let joins = match mark {
                '\'' | '’' | '_' => true,
                '-' => PREFIXES.contains(word),
                '&' => {
                    word.len() <= 3 && token::is_capitalised(word) && token::is_capitalised(next)
                }
                // `U.S`, `Ph.D` and `v1.2`, but not a full stop that lacks its space.
                '.' => next.len() == 1 && word.chars().rev().take_while(|&c| c != '.').count() <= 2,
                _ => false,
            };
            if next.is_empty() || !joins {
                break;
            }
            end += mark.len_utf8() + next.len();
        }
        end + usize::from(self.owns_full_stop(&rest[..end], &rest[end..]))
    }

    /// Whether `after` starts with a full stop that belongs to `word`. The sentence's own does not.
    fn owns_full_stop(&self, word: &str, after: &str) -> bool {
        let Some(after) = after.strip_prefix('.') else { return false };
        let ends_sentence = self.is_last_chunk && after.chars().all(|c| "\"'”’)".contains(c));
        !ends_sentence
            && !after.starts_with("..")
            && (token::is_abbreviation(word) || ABBREVIATIONS.contains(word))
    }

    /// A word that starts with an apostrophe: `'90s`, `'em`, or a clitic set apart.
    fn elision_len(&self) -> Option<usize> {
        let after = self.rest.strip_prefix(['\'', '’'])?;
        let word = &after[..run(after, is_word_character)];
        let is_year = run(word, |c| c.is_ascii_digit()) == 2 && word.len() <= 3;
        let is_clitic = Class("s m d ll re ve em").contains(word);
        let is_quoted = after[word.len()..].starts_with(['\'', '’']);
        let follows_digit = self.before.ends_with(|c: char| c.is_ascii_digit());
        ((is_year && !follows_digit || is_clitic) && !is_quoted)
            .then_some(self.rest.len() - after.len() + word.len())
    }
}

/// A web or mail address, or a file's name.
fn address_len(rest: &str) -> Option<usize> {
    let trimmed = |len: usize| rest[..len].trim_end_matches(|c| ".,;:!?)]'’”-".contains(c));
    if ADDRESS_STARTS.iter().any(|start| rest.starts_with(start)) {
        return Some(trimmed(run(rest, |c| !"<>\"".contains(c))).len());
    }
    let name = trimmed(run(ahead(rest), |c| c.is_alphanumeric() || "._-+%#@".contains(c)));
    let is_mail = name.split_once('@').is_some_and(|(_, host)| token::is_word(host));
    let has_ending = name.rsplit_once('.').is_some_and(|(_, last)| ADDRESS_ENDINGS.contains(last));
    (is_mail || has_ending && !name.contains("..")).then_some(name.len())
}

/// A number, time, date or telephone number. A unit after it is a word of its own.
fn number_len(rest: &str) -> Option<usize> {
    let digits = |text| run(text, |c| c.is_ascii_digit());
    let mut end = Some(digits(rest)).filter(|&end| end > 0)?;
    if let Some(len) = dashed_number_len(rest) {
        return Some(len);
    }
    while let Some(after) = rest[end..].strip_prefix(['.', ',', ':', '/'])
        && digits(after) > 0
    {
        end += 1 + digits(after);
    }
    let ending = &rest[end..end + run(&rest[end..], is_word_character)];
    let is_code = ending.contains(|c: char| c.is_ascii_digit());
    if is_code || NUMBER_ENDINGS.contains(ending) {
        return Some(end + ending.len());
    }
    Some(end + if rest[end..].starts_with("'s") { "'s".len() } else { 0 })
}

/// `853-3989` and `11-20-2000` are one token, but the range `10-12` is three.
fn dashed_number_len(rest: &str) -> Option<usize> {
    let number = rest[..run(ahead(rest), |c| c.is_ascii_digit() || c == '-')].trim_end_matches('-');
    let groups: Vec<usize> = number.split('-').map(str::len).collect();
    matches!(groups[..], [1 | 3 | 5, 4] | [_, 1..=4, _, ..]).then_some(number.len())
}

/// One mark, or a run such as `...`, `?!` or `--`.
fn marks_len(rest: &str) -> usize {
    match rest.chars().next() {
        Some('.' | '!' | '?') => run(rest, |c| matches!(c, '.' | '!' | '?')),
        Some('-' | '=') => run(rest, |c| matches!(c, '-' | '=')),
        Some(single @ ('(' | ')' | '[' | ']' | '"')) => single.len_utf8(),
        first => run(rest, |c| Some(c) == first),
    }
}

fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || token::is_combining_accent(c) || c == '\u{ad}'
}

/// The length in bytes of the start of `text` whose characters all `belong`. What is drawn as one
/// character, such as a flag or a letter with its marks, is judged by its first part.
fn run(text: &str, belong: impl Fn(char) -> bool) -> usize {
    text.graphemes(true).take_while(|drawn| drawn.starts_with(&belong)).map(str::len).sum()
}

fn ahead(text: &str) -> &str {
    text.char_indices().nth(LOOKAHEAD).map_or(text, |(end, _)| &text[..end])
}
