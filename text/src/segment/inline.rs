//! Reading the prose of one block through its inline Markdown and HTML.

use std::ops::Range;

use super::boundary;
use super::html::{self, Tag};
use super::technical::{self, STAND_IN};
use super::view::View;
use crate::language::Language;
use crate::token;

/// How many bytes ahead a closing bracket may be. The limit keeps the scan linear.
const LOOKAHEAD: usize = 2048;

/// The prose in `source[span]`: one view, or several if HTML elements divide it.
pub(super) fn read(
    source: &str,
    span: Range<usize>,
    is_item: bool,
    language: Language,
) -> Vec<View> {
    let mut view = View::default();
    view.is_item = is_item;
    let mut reader = Reader {
        source: &source[..span.end],
        language,
        at: span.start,
        ordinary_until: 0,
        link_tail: 0..0,
        view,
        finished: Vec::new(),
    };
    while let Some(c) = reader.rest().chars().next() {
        let len =
            reader.markup(c).or_else(|| reader.technical(c)).unwrap_or_else(|| reader.character(c));
        reader.at += len;
    }
    reader.finished.push(reader.view);
    reader.finished
}

/// Each method that reads something returns its length in bytes.
struct Reader<'a> {
    source: &'a str,
    language: Language,
    at: usize,
    /// The text before this offset is known to hold no technical token.
    ordinary_until: usize,
    /// The `](address)` of the link whose text is being read.
    link_tail: Range<usize>,
    view: View,
    finished: Vec<View>,
}

impl<'a> Reader<'a> {
    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    fn before(&self) -> char {
        self.source[..self.at].chars().next_back().unwrap_or(' ')
    }

    fn hide(&mut self, len: usize) -> usize {
        self.view.hide(self.at..self.at + len);
        len
    }

    fn protect(&mut self, text: &str, len: usize) -> usize {
        self.view.protect(text, self.at..self.at + len);
        len
    }

    fn markup(&mut self, c: char) -> Option<usize> {
        let rest = self.rest();
        match c {
            ']' if self.link_tail.contains(&self.at) => {
                Some(self.hide(self.link_tail.end - self.at))
            }
            '`' => Some(match code_span_len(rest) {
                Some(len) => self.protect(STAND_IN, len),
                None => self.protect("'", run_len(rest, '`')),
            }),
            '<' => self.element(),
            '\x1b' => colour_code_len(rest).map(|len| self.hide(len)),
            '[' => self.link(),
            '!' if rest.starts_with("![") => {
                link_tail(&rest[1..]).map(|tail| self.hide(1 + tail.end))
            }
            '{' => bracketed_len(rest, b'{', b'}').map(|len| self.protect(STAND_IN, len)),
            '$' => formula_len(rest).map(|len| self.protect(STAND_IN, len)),
            '&' => html::entity(rest).map(|(len, reading)| match reading {
                " " => {
                    self.view.space();
                    self.hide(len)
                }
                _ => self.protect(reading, len),
            }),
            '\\' if rest[1..].starts_with(|c: char| c.is_ascii_punctuation() && c != '\\') => {
                Some(self.protect(&rest[1..2], 2))
            }
            '\\' if rest[1..].starts_with(char::is_whitespace) => Some(self.hide(1)),
            '*' | '_' | '~' if c != '~' || rest.starts_with("~~") => {
                let len = run_len(rest, c);
                let stands_alone =
                    self.before().is_whitespace() && rest[len..].starts_with(char::is_whitespace);
                Some(if stands_alone { self.protect(&rest[..1], len) } else { self.hide(len) })
            }
            _ => None,
        }
    }

    fn element(&mut self) -> Option<usize> {
        let rest = self.rest();
        let raw_len = html::raw_closer(rest).and_then(|closer| html::find_end(rest, &closer));
        if rest.starts_with("<!--") {
            return raw_len.map(|len| self.hide(len));
        }
        let Tag { name, is_closing, len } = Tag::parse(rest)?;
        let len = raw_len.unwrap_or(len);
        if html::INLINE.contains(name) {
            self.hide(len);
        } else if [html::ITEMS, html::BLOCKS, html::RAW].iter().any(|class| class.contains(name)) {
            self.finished.push(std::mem::take(&mut self.view));
            self.view.is_item = html::ITEMS.contains(name) && !is_closing;
        } else if raw_len.is_some() || self.is_used_as_word(len) {
            self.protect(STAND_IN, len);
        } else {
            self.view.space();
            self.hide(len);
        }
        Some(len)
    }

    /// Whether the next `len` bytes stand in a sentence, as in `the </s> token`, or only round it.
    fn is_used_as_word(&self, len: usize) -> bool {
        let after = &self.rest()[len..];
        let touches_word =
            self.before().is_alphanumeric() || after.starts_with(char::is_alphanumeric);
        let in_sentence = self.view.text.ends_with(|c| !matches!(c, '.' | '?' | '!'));
        !touches_word && (in_sentence || after.trim_start().starts_with(char::is_lowercase))
    }

    fn link(&mut self) -> Option<usize> {
        let rest = self.rest();
        if let Some(tail) = link_tail(rest) {
            self.link_tail = self.at + tail.start..self.at + tail.end;
            return Some(self.hide(1));
        }
        let len = bracketed_len(rest, b'[', b']')?;
        let label = &rest[1..len - 1];
        if label.starts_with(['^', '!']) || label.bytes().all(|byte| byte.is_ascii_digit()) {
            Some(self.hide(len))
        } else if label.contains(' ') && boundary::has_final_mark(label) {
            None
        } else {
            // A bare label may name a link, so changing it could break the link.
            Some(self.protect(STAND_IN, len))
        }
    }

    fn technical(&mut self, c: char) -> Option<usize> {
        if self.at < self.ordinary_until || "([\"'“‘".contains(c) || technical::is_unreadable(c)
        {
            return None;
        }
        let candidate = &self.rest()[..technical::candidate_len(self.rest())];
        let core = technical::trim_punctuation(candidate);
        if technical::is_technical(core) {
            return Some(self.protect(STAND_IN, core.len()));
        }
        self.ordinary_until = self.at + candidate.len();
        None
    }

    fn character(&mut self, c: char) -> usize {
        let range = self.at..self.at + c.len_utf8();
        match c {
            _ if c.is_whitespace() => self.view.space(),
            _ if technical::is_unreadable(c) => self.view.hide(range),
            _ if self.language == Language::Chinese => {
                self.view.show(&self.source[range.clone()], range)
            }
            _ => self.view.show(token::straighten(c).encode_utf8(&mut [0; 4]), range),
        }
        c.len_utf8()
    }
}

/// How many bytes at the start of `text` are `c`.
pub(super) fn run_len(text: &str, c: char) -> usize {
    text.len() - text.trim_start_matches(c).len()
}

/// The length of the code span that starts `text`. It ends at an equal run of backticks.
pub(super) fn code_span_len(text: &str) -> Option<usize> {
    let ticks = run_len(text, '`');
    let mut at = ticks;
    loop {
        at += text[at..].find('`')?;
        let run = run_len(&text[at..], '`');
        at += run;
        if run == ticks {
            return Some(at);
        }
    }
}

/// The length of the terminal colour code that starts `text`.
fn colour_code_len(text: &str) -> Option<usize> {
    let numbers = text.strip_prefix("\x1b[")?;
    let after =
        numbers.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('m')?;
    Some(text.len() - after.len())
}

fn bracketed_len(text: &str, open: u8, close: u8) -> Option<usize> {
    let ahead = &text.as_bytes()[..text.len().min(LOOKAHEAD)];
    // This search is far quicker than counting, and settles a run of opening brackets.
    if !ahead.contains(&close) {
        return None;
    }
    let mut depth = 0;
    let last = ahead.iter().position(|&byte| {
        depth += i32::from(byte == open) - i32::from(byte == close);
        depth == 0
    })?;
    Some(last + 1)
}

/// Where `](address)` or `][label]` is in the link that starts `text`.
fn link_tail(text: &str) -> Option<Range<usize>> {
    let end = bracketed_len(text, b'[', b']')?;
    let target = match text.as_bytes().get(end)? {
        b'(' => bracketed_len(&text[end..], b'(', b')')?,
        b'[' => bracketed_len(&text[end..], b'[', b']').filter(|&len| len > 2)?,
        _ => return None,
    };
    Some(end - 1..end + target)
}

/// The length of the `$...$` or `$$...$$` that starts `text`. Prices are not formulas.
fn formula_len(text: &str) -> Option<usize> {
    let fence = &text[..text.bytes().take(2).take_while(|&byte| byte == b'$').count()];
    let inside = &text[fence.len()..];
    let len = inside.find('$').filter(|&len| len > 0 && inside[len..].starts_with(fence))?;
    let is_tight =
        !inside.starts_with(char::is_whitespace) && !inside[..len].ends_with(char::is_whitespace);
    let precedes_word = inside[len + 1..].starts_with(char::is_alphanumeric);
    (fence.len() == 2 || (is_tight && !precedes_word)).then_some(len + 2 * fence.len())
}
