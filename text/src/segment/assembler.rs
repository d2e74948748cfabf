//! Gathering lines into blocks, and blocks into passages.

use std::ops::Range;

use super::blocks::{Blocks, Kind, Prose};
use super::cutter::{Cut, LONGEST_PIECE};
use super::divide::Divider;
use super::sentence::Ends;
use super::view::View;
use super::{Layout, Mode, Passage, boundary, chinese, html, inline, technical, wrap};
use crate::edit::{Reason, Unchecked};
use crate::language::Language;

/// Lines of prose that belong together.
struct Block {
    lines: Vec<Range<usize>>,
    kind: Kind,
    depth: usize,
    /// False if a cut through a sentence comes just before it.
    opens: bool,
}

pub(super) struct Assembler<'a> {
    mode: Mode,
    fits: &'a dyn Fn(&str) -> bool,
    blocks: Blocks,
    passage: Passage,
    /// The block that the next line may continue.
    open: Option<Block>,
    last_cut: Cut,
    /// The style of the last apostrophe or quotation mark seen.
    curly: bool,
    complete: Vec<Passage>,
}

impl<'a> Assembler<'a> {
    pub fn new(mode: Mode, fits: &'a dyn Fn(&str) -> bool) -> Self {
        Self {
            mode,
            fits,
            blocks: Blocks::default(),
            passage: Passage::default(),
            open: None,
            last_cut: Cut::LineEnd,
            curly: false,
            complete: Vec::new(),
        }
    }

    pub fn set_language(&mut self, language: Language) {
        self.passage.language = language;
        // Characters are tokens already.
        if language == Language::Chinese && self.mode.layout == Layout::Tokenized {
            self.mode.layout = Layout::Lines;
        }
    }

    pub fn take_complete(&mut self) -> Vec<Passage> {
        std::mem::take(&mut self.complete)
    }

    pub fn finish(mut self) -> Vec<Passage> {
        self.close_block(true);
        self.complete_passage();
        self.complete
    }

    /// Reads one line, or one piece of a long line, that stops at `cut`.
    pub fn add(&mut self, piece: &str, cut: Cut) {
        let last_cut = std::mem::replace(&mut self.last_cut, cut);
        let mut span = self.content(piece, last_cut, cut);
        let is_whole_line = last_cut == Cut::LineEnd && cut == Cut::LineEnd;
        if self.mode.is_verbatim() && !is_whole_line {
            self.passage.unchecked.push(Unchecked {
                start: span.start,
                end: span.end,
                reason: Reason::TooLong,
            });
            span.end = span.start;
        }
        let mut found = self.find_prose(piece, span, last_cut);
        let offset = self.passage.text.len();
        self.passage.text += piece;
        found
            .iter_mut()
            .for_each(|prose| prose.span = offset + prose.span.start..offset + prose.span.end);

        if found.is_empty() {
            self.close_block(true);
        }
        for prose in found {
            if !self.extend_block(&prose) {
                self.close_block(true);
                let opens = matches!(last_cut, Cut::LineEnd | Cut::BetweenSentences);
                self.open = Some(Block {
                    lines: vec![prose.span],
                    kind: prose.kind,
                    depth: prose.depth,
                    opens,
                });
            }
        }
        if cut != Cut::LineEnd {
            self.close_block(cut == Cut::BetweenSentences);
        } else if !self.awaits_next_line() {
            self.close_block(true);
        } else if self.passage.text.len() > LONGEST_PIECE {
            self.close_block(false);
        }
        self.complete_passage();
    }

    /// The part of `piece` that can hold prose: no byte-order mark, line ending or half word.
    fn content(&self, piece: &str, last_cut: Cut, cut: Cut) -> Range<usize> {
        let mut text = piece.trim_start_matches('\u{feff}');
        // Chinese has no spaces, so a cut that found none has not split a word.
        let drops_halves = !self.mode.is_verbatim() && self.passage.language.is_english();
        if last_cut == Cut::InsideWord && drops_halves {
            text = text.trim_start_matches(|c: char| !c.is_whitespace());
        }
        let start = piece.len() - text.len();
        if cut == Cut::InsideWord && drops_halves {
            text = text.trim_end_matches(|c: char| !c.is_whitespace());
        }
        let text = if self.mode.is_verbatim() {
            text.trim_end_matches(['\r', '\n'])
        } else {
            text.trim_end()
        };
        start..start + text.len()
    }

    fn find_prose(&mut self, piece: &str, span: Range<usize>, last_cut: Cut) -> Vec<Prose> {
        if self.mode.plain || self.mode.layout == Layout::Tokenized {
            let whole = Prose { span, kind: Kind::Paragraph, depth: 0 };
            return if whole.span.is_empty() { Vec::new() } else { vec![whole] };
        }
        if last_cut != Cut::LineEnd {
            return self.blocks.read_more(piece, span);
        }
        if self.mode.layout == Layout::Lines {
            self.blocks = Blocks::for_single_line();
        }
        self.blocks.read_line(piece, span)
    }

    /// Adds `prose` to the open block if it carries on the sentence there.
    fn extend_block(&mut self, prose: &Prose) -> bool {
        let Some(block) = &mut self.open else { return false };
        let text = &self.passage.text;
        let last = text[block.lines[block.lines.len() - 1].clone()].trim();
        let next = text[prose.span.clone()].trim();
        let is_wrapped = || match self.passage.language {
            Language::English => wrap::continues(last, next, block.lines.len() > 1),
            Language::Chinese => chinese::continues(last, next),
        };
        let continues = is_inside_markup(&text[block.span()])
            || (prose.kind == Kind::Paragraph && prose.depth <= block.depth && is_wrapped());
        let extends = continues && block.kind != Kind::Label;
        if extends {
            block.lines.push(prose.span.clone());
        }
        extends
    }

    fn awaits_next_line(&self) -> bool {
        self.open.as_ref().is_some_and(|block| {
            let text = &self.passage.text[block.span()];
            self.mode.layout == Layout::Prose
                && block.kind != Kind::Label
                && (is_inside_markup(text) || !boundary::surely_ends_sentence(text))
        })
    }

    /// Divides the open block into sentences. `closes` is false if a cut ends it.
    fn close_block(&mut self, closes: bool) {
        let Some(block) = self.open.take() else { return };
        let first_new = self.passage.sentences.len();
        let views = self.views(&block);
        for (index, view) in views.iter().enumerate() {
            let ends =
                Ends { opens: block.opens || index > 0, closes: closes || index + 1 < views.len() };
            let mut divider =
                Divider { view, mode: self.mode, fits: self.fits, passage: &mut self.passage };
            match divider.passage.language {
                Language::English => divider.divide(ends),
                Language::Chinese => divider.divide_chinese(ends),
            }
        }
        for sentence in &mut self.passage.sentences[first_new..] {
            let source = &self.passage.text[sentence.span.clone()];
            let mark = source.matches(['\'', '’']).next().or(source.matches(['"', '“']).next());
            self.curly = mark.map_or(self.curly, |mark| !mark.is_ascii());
            sentence.curly = self.curly && !self.mode.plain;
        }
    }

    fn views(&self, block: &Block) -> Vec<View> {
        let (text, span) = (&self.passage.text, block.span());
        let (is_item, language) = (block.kind != Kind::Paragraph, self.passage.language);
        match (self.mode.layout, self.mode.plain) {
            (Layout::Tokenized, plain) => {
                vec![View::detokenized(text, span, |token| {
                    technical::stand_in(token).filter(|_| !plain)
                })]
            }
            (Layout::Lines, true) => vec![View::verbatim(text, span)],
            (Layout::Prose, true) => vec![View::unwrapped(text, span)],
            (_, false) if block.lines.len() == 1 => inline::read(text, span, is_item, language),
            (_, false) => {
                // Blank out the quote marks between the lines, keeping every offset.
                let mut blanked = String::new();
                for line in &block.lines {
                    blanked.extend(std::iter::repeat_n(' ', line.start - blanked.len()));
                    blanked += &text[line.clone()];
                }
                inline::read(&blanked, span, is_item, language)
            }
        }
    }

    /// Hands over the text before the line on which the open block, if any, starts.
    fn complete_passage(&mut self) {
        let text = &mut self.passage.text;
        let len = self.open.as_ref().map_or(text.len(), |block| {
            text[..block.span().start].rfind('\n').map_or(0, |at| at + 1)
        });
        if len == 0 {
            return;
        }
        let language = self.passage.language;
        let rest = Passage { text: text.split_off(len), language, ..Passage::default() };
        self.complete.push(std::mem::replace(&mut self.passage, rest));
        for line in self.open.iter_mut().flat_map(|block| &mut block.lines) {
            *line = line.start - len..line.end - len;
        }
    }
}

impl Block {
    fn span(&self) -> Range<usize> {
        self.lines[0].start..self.lines[self.lines.len() - 1].end
    }
}

/// Whether `text` stops inside a tag or a code span.
fn is_inside_markup(text: &str) -> bool {
    // Longer than this, the mark was probably a stray one.
    const LONGEST_MARKUP: usize = 1024;
    let start = (text.len().saturating_sub(LONGEST_MARKUP)..text.len())
        .find(|&at| text.is_char_boundary(at));
    let tail = &text[start.unwrap_or(0)..];
    let opens_code = tail.rfind('`').is_some_and(|at| {
        !tail[..at].ends_with(char::is_alphanumeric) && tail.matches('`').count() % 2 == 1
    });
    opens_code || html::unfinished_tag(tail).is_some()
}
