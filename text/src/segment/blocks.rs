//! Finding the prose in each line of a Markdown, HTML or plain document.

use std::ops::Range;

use super::html;
use super::inline::{code_span_len, run_len};
use crate::english::lexicon::{self, Class};
use crate::token;

/// A run of prose within one line.
pub(super) struct Prose {
    pub span: Range<usize>,
    pub kind: Kind,
    /// How many `>` marks quote the line.
    pub depth: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// May continue the line before, and be continued.
    Paragraph,
    /// Starts a list item, and may be continued.
    ListItem,
    /// A heading or table cell.
    Label,
}

#[derive(Default)]
enum Inside {
    #[default]
    Start,
    Text,
    FrontMatter,
    IndentedCode,
    /// Until a line of at least this run of marks.
    Fence(String),
    /// An HTML comment or code element, or a LaTeX environment. One opened in mid-sentence may be
    /// a mere mention of the tag, so a blank line ends it too.
    Raw {
        closer: String,
        mid_sentence: bool,
    },
}

/// What earlier lines mean for the next one.
#[derive(Default)]
pub(super) struct Blocks {
    inside: Inside,
    follows_text: bool,
    /// In a list or HTML element, indentation shows nesting rather than code.
    nested: bool,
}

impl Blocks {
    /// For a line that stands alone, where indentation means nothing.
    pub fn for_single_line() -> Self {
        Self { inside: Inside::Text, follows_text: true, nested: false }
    }

    /// The prose of the line `text[span]`, which has no trailing white space.
    pub fn read_line(&mut self, text: &str, span: Range<usize>) -> Vec<Prose> {
        let line = &text[span.clone()];
        let follows_text = std::mem::replace(&mut self.follows_text, false);
        let body = line.trim_start_matches(|c: char| c == '>' || c.is_whitespace());
        let indent = indentation(line);
        match &self.inside {
            Inside::Start if matches!(line, "---" | "+++") => {
                return self.enter(Inside::FrontMatter);
            }
            Inside::FrontMatter if matches!(line, "---" | "+++" | "...") => {
                return self.enter(Inside::Text);
            }
            Inside::FrontMatter if is_metadata(line) => return Vec::new(),
            Inside::Fence(fence)
                if body.starts_with(fence) && body.chars().all(|c| fence.contains(c)) =>
            {
                return self.enter(Inside::Text);
            }
            Inside::Fence(_) => return Vec::new(),
            Inside::IndentedCode if indent >= 4 || line.is_empty() => return Vec::new(),
            Inside::Raw { mid_sentence, .. } if !(*mid_sentence && line.is_empty()) => {
                return self.read_more(text, span);
            }
            _ => self.inside = Inside::Text,
        }

        let (content, kind) = strip_markers(body);
        if let Some(fence) = opening_fence(content) {
            return self.enter(Inside::Fence(fence.to_owned()));
        }
        if let Some(closer) = latex_closer(content) {
            self.inside = Inside::Raw { closer, mid_sentence: false };
            return self.read_more(text, span);
        }
        if !content.contains(char::is_alphanumeric) && !content.contains(['<', '>'])
            || is_link_definition(body)
        {
            return Vec::new();
        }
        let nests = kind == Kind::ListItem || html::name(body).is_some();
        if indent >= 4 && !nests && is_code(body, follows_text, self.nested) {
            return self.enter(Inside::IndentedCode);
        }
        self.nested = nests || (self.nested && (indent > 0 || follows_text));
        self.follows_text = kind != Kind::Label;

        let depth = line[..line.len() - body.len()].matches('>').count();
        let mut prose = self.read_more(text, span.end - content.len()..span.end);
        prose.iter_mut().for_each(|prose| (prose.kind, prose.depth) = (kind, depth));
        prose.into_iter().flat_map(|prose| split_cells(text, prose)).collect()
    }

    /// The prose of `text[span]`, which continues a line.
    pub fn read_more(&mut self, text: &str, mut span: Range<usize>) -> Vec<Prose> {
        match &self.inside {
            Inside::Text => {}
            Inside::Raw { closer, .. } => match html::find_end(&text[span.clone()], closer) {
                Some(len) => span.start += len,
                None => return Vec::new(),
            },
            _ => return Vec::new(),
        }
        self.inside = Inside::Text;
        if let Some((at, closer)) = unclosed_raw(&text[span.clone()]) {
            span.end = span.start + at;
            let before = text[span.clone()].trim_end();
            let mid_sentence = !before.is_empty() && !before.ends_with(['>', '.', ':']);
            self.inside = Inside::Raw { closer, mid_sentence };
        }
        vec![Prose { span, kind: Kind::Paragraph, depth: 0 }]
    }

    fn enter(&mut self, inside: Inside) -> Vec<Prose> {
        self.inside = inside;
        Vec::new()
    }
}

/// The columns of white space before the text of `line`, after any quote marks.
fn indentation(line: &str) -> usize {
    let margin = &line[..line.len() - line.trim_start_matches([' ', '\t', '>']).len()];
    let white = match margin.rsplit_once('>') {
        Some((_, after)) if margin.starts_with('>') => after.strip_prefix(' ').unwrap_or(after),
        _ => margin,
    };
    white.chars().map(|c| if c == '\t' { 4 } else { 1 }).sum()
}

/// Removes the heading, list, task and footnote markers that start `body`.
fn strip_markers(mut body: &str) -> (&str, Kind) {
    let mut kind = Kind::Paragraph;
    while let Some((marker, rest)) = body.split_once([' ', '\t']) {
        if marker.len() <= 6 && marker.bytes().all(|byte| byte == b'#') {
            return (rest.trim_start(), Kind::Label);
        } else if is_list_marker(marker) {
            (body, kind) = (rest.trim_start_matches([' ', '\t', '>']), Kind::ListItem);
        } else if let Some(rest) = body.strip_prefix("[ ] ") {
            (body, kind) = (rest.trim_start(), Kind::ListItem);
        } else {
            break;
        }
    }
    (body, kind)
}

fn is_list_marker(marker: &str) -> bool {
    let is_counter = |counter: &str| match counter.as_bytes() {
        [letter] if letter.is_ascii_lowercase() => true,
        digits => (1..=3).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit),
    };
    matches!(marker, "-" | "*" | "+" | "•" | "◦" | "–" | "[x]" | "[X]")
        || (marker.starts_with("[^") && marker.ends_with("]:"))
        || marker.trim_start_matches('(').strip_suffix(['.', ')']).is_some_and(is_counter)
}

fn opening_fence(content: &str) -> Option<&str> {
    if content == "$$" {
        return Some(content);
    }
    let mark = content.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let (fence, info) = content.split_at(run_len(content, mark));
    (fence.len() >= 3 && !info.contains(mark)).then_some(fence)
}

/// The text that ends the displayed formula or listing with which `content` starts.
fn latex_closer(content: &str) -> Option<String> {
    const NOT_PROSE: Class = Class(
        "align displaymath eqnarray equation gather lstlisting minted multline tikzpicture verbatim",
    );
    if content == "\\[" {
        return Some("\\]".to_owned());
    }
    let (name, _) = content.strip_prefix("\\begin{")?.split_once('}')?;
    NOT_PROSE.contains(name.trim_end_matches('*')).then(|| format!("\\end{{{name}}}"))
}

/// Whether a line can be YAML or TOML. Front matter that never closes ends where this fails.
fn is_metadata(line: &str) -> bool {
    line.is_empty()
        || line.starts_with([' ', '\t', '-', '#', '[', ']'])
        || line.split_once([':', '=']).is_some_and(|(key, _)| key.split_whitespace().count() <= 2)
}

fn is_link_definition(body: &str) -> bool {
    body.starts_with('[')
        && !body.starts_with("[^")
        && body.split_once(']').is_some_and(|(_, rest)| rest.starts_with(':'))
}

/// Whether an indented line is code. People also indent the first line of a paragraph.
fn is_code(body: &str, follows_text: bool, nested: bool) -> bool {
    let has_syntax = body.ends_with(['{', '}'])
        || body.ends_with(");")
        || body.contains(" = ") && !body.contains('`');
    let words = token::words(body);
    let reads_as_sentence = words.len() >= 3
        && token::is_capitalised(body.trim_start_matches(['"', '“']))
        && body.contains(char::is_lowercase)
        && words.iter().filter(|word| lexicon::is_vocabulary(word)).count() * 3 >= words.len() * 2;
    let continues_item = nested && token::is_capitalised(body);
    has_syntax || !(follows_text || continues_item || reads_as_sentence)
}

/// The offsets in `line` of the characters in `wanted`, outside code spans and escapes.
fn find_outside_code(line: &str, wanted: char) -> impl Iterator<Item = usize> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let found = at + line[at..].find([wanted, '`'])?;
            let rest = &line[found..];
            at = found + run_len(rest, '`').max(1);
            if rest.starts_with('`') {
                at = code_span_len(rest).map_or(at, |len| found + len);
            } else if !line[..found].ends_with('\\') {
                return Some(found);
            }
        }
    })
}

/// The start and closer of the comment or code element that `line` leaves open.
fn unclosed_raw(line: &str) -> Option<(usize, String)> {
    let mut closed_until = 0;
    for at in find_outside_code(line, '<') {
        if let Some(closer) = html::raw_closer(&line[at..]).filter(|_| at >= closed_until) {
            match html::find_end(&line[at..], &closer) {
                Some(len) => closed_until = at + len,
                None => return Some((at, closer)),
            }
        }
    }
    None
}

/// The cells of a table row; any other prose as it is.
fn split_cells(text: &str, prose: Prose) -> Vec<Prose> {
    let row = &text[prose.span.clone()];
    let bars: Vec<usize> = find_outside_code(row, '|').collect();
    let is_row = row.starts_with('|')
        || bars.iter().any(|&at| row[..at].ends_with(' ') && row[at..].starts_with("| "));
    if !is_row || row.contains("</") {
        return vec![prose];
    }
    let starts = std::iter::once(0).chain(bars.iter().map(|at| at + 1));
    let cells = starts.zip(bars.iter().copied().chain([row.len()]));
    let offset = prose.span.start;
    cells
        .map(|(start, end)| Prose {
            span: offset + start..offset + end,
            kind: Kind::Label,
            depth: prose.depth,
        })
        .collect()
}
