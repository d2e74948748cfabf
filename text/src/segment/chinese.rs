//! Dividing Chinese, which has no spaces to go by, into inputs that the model can take.

use std::ops::Range;

use super::Layout;
use super::divide::Divider;
use super::sentence::{Ends, Sentence};
use crate::chinese::{is_final_mark, is_han};
use crate::edit::Reason;
use crate::language::Language;

/// A line with this many characters is corrected a sentence at a time, as in SynGEC.
const LONG_LINE: usize = 64;
/// SynGEC trains on no longer sentences, so these are split even if they would fit.
const COMFORTABLE_CHARACTERS: usize = 126;
/// Editors wrap between these numbers of characters, each of which is two columns wide.
const WRAP_WIDTHS: std::ops::RangeInclusive<usize> = 25..=80;
const CLOSERS: [char; 7] = ['”', '’', '」', '』', '）', '》', '】'];

impl Divider<'_> {
    /// As [`Divider::divide`].
    pub fn divide_chinese(&mut self, ends: Ends) {
        let text = &self.view.text;
        let is_prose = self.mode.layout == Layout::Prose;
        let splits = is_prose || text.chars().count() >= LONG_LINE;
        let starts = if splits { sentence_starts(text) } else { Vec::new() };
        let mut start = 0;
        for end in starts.into_iter().chain([text.len()]) {
            let sentence = text[start..end].trim_end();
            // In prose, what lacks a final mark is more often a title than a careless sentence.
            let closes =
                has_final_mark(sentence) || (ends.closes && !is_prose && !self.view.is_item);
            self.chinese_sentence(start..start + sentence.len(), Ends { opens: true, closes });
            start = end;
        }
    }

    fn chinese_sentence(&mut self, range: Range<usize>, ends: Ends) {
        let text = &self.view.text[range.clone()];
        if text.is_empty() {
            return;
        }
        if self.mode.plain || is_chinese(text) {
            return self.chinese_clause(range, ends);
        }
        let is_shown = |at: usize| !self.view.origins[range.start + at].protected;
        if text.char_indices().any(|(at, c)| c.is_alphabetic() && is_shown(at)) {
            self.skip(range, Reason::NotChinese);
        }
    }

    fn chinese_clause(&mut self, range: Range<usize>, ends: Ends) {
        let text = &self.view.text[range.clone()];
        let fits = (self.fits)(text);
        let is_long = !fits || (!self.mode.plain && text.chars().count() > COMFORTABLE_CHARACTERS);
        match (is_long && !self.mode.is_verbatim()).then(|| clause_start(text)).flatten() {
            Some(at) => {
                let first = range.start..range.start + text[..at].trim_end().len();
                self.chinese_clause(first, Ends { closes: false, ..ends });
                self.chinese_clause(range.start + at..range.end, ends);
            }
            None if fits => {
                let sentence = Sentence::new(self.view, range, ends, Language::Chinese);
                self.passage.sentences.push(sentence);
            }
            None => self.skip(range, Reason::TooLong),
        }
    }
}

/// Whether `next` carries on the unfinished sentence in `line`. Both are trimmed.
pub(super) fn continues(line: &str, next: &str) -> bool {
    let is_full = WRAP_WIDTHS.contains(&line.chars().count()) && line.ends_with(is_han);
    (is_full || line.ends_with(['，', '、'])) && next.contains(is_han)
}

/// Japanese shares the characters, but cannot do without its syllables.
fn is_chinese(text: &str) -> bool {
    let kana = text.chars().filter(|c| matches!(c, '\u{3041}'..='\u{30fa}')).count();
    text.chars().filter(|&c| is_han(c)).count() > 3 * kana
}

fn has_final_mark(text: &str) -> bool {
    text.trim_end_matches(CLOSERS).ends_with(is_final_mark)
}

/// The offsets where the second and later sentences start: after final marks and closing quotes.
fn sentence_starts(text: &str) -> Vec<usize> {
    let mut starts = Vec::new();
    let (mut has_ended, mut in_straight_quotes) = (false, false);
    for (at, c) in text.char_indices() {
        let closes = CLOSERS.contains(&c) || (c == '"' && in_straight_quotes);
        in_straight_quotes ^= c == '"';
        if has_ended && !(closes || is_final_mark(c) || c.is_whitespace()) {
            starts.push(at);
            has_ended = false;
        }
        has_ended |= is_final_mark(c);
    }
    starts
}

/// The offset of the clause that best divides `sentence`: the most central, or after a semicolon.
fn clause_start(sentence: &str) -> Option<usize> {
    let ranked = sentence.match_indices(['；', '，', '：']).filter_map(|(at, mark)| {
        let rest = sentence[at + mark.len()..].trim_start();
        let start = sentence.len() - rest.len();
        let doubt = if mark == "；" { 0 } else { sentence.len() / 4 };
        (!rest.is_empty()).then_some((doubt + start.abs_diff(sentence.len() / 2), start))
    });
    ranked.min().map(|(_, start)| start)
}

#[cfg(test)]
mod tests {
    use super::super::{Mode, Passage, Segmenter};
    use super::*;

    fn passages(text: &str, layout: Layout) -> Vec<Passage> {
        let mode = Mode { layout, plain: false };
        let fits = |text: &str| text.chars().count() <= 200;
        let mut segmenter = Segmenter::new(mode, &fits).in_language(Language::Chinese);
        let mut passages = segmenter.push(text.as_bytes()).unwrap();
        passages.extend(segmenter.finish().unwrap());
        passages
    }

    fn inputs(text: &str, layout: Layout) -> Vec<String> {
        let sentences = passages(text, layout).into_iter().flat_map(|passage| passage.sentences);
        sentences.map(|sentence| sentence.input).collect()
    }

    #[test]
    fn a_sentence_ends_after_its_marks_and_closing_quotes() {
        let text =
            "他问：“你来吗？！”我说\"来。\" \"好\"是 3.5 分。\n\n# 标题\n他走了，\n我也走了。";
        let expected = [
            "他问：“你来吗？！”",
            "我说\"来。\"",
            "\"好\"是 3.5 分。",
            "标题",
            "他走了， 我也走了。",
        ];
        assert_eq!(inputs(text, Layout::Prose), expected);
    }

    #[test]
    fn a_line_is_split_from_sixty_four_characters() {
        let line = |length: usize| format!("你好。{}。", "好".repeat(length - 4));
        assert_eq!([63, 64].map(|length| inputs(&line(length), Layout::Lines).len()), [1, 2]);
    }

    #[test]
    fn a_long_sentence_is_split_at_a_clause() {
        let [short, long] = [40, 60].map(|length| "好".repeat(length));
        let found = inputs(&format!("{short}；{short}，{long}。"), Layout::Prose);
        assert_eq!(found, [format!("{short}；"), format!("{short}，{long}。")]);
    }

    #[test]
    fn an_endless_sentence_is_still_read_to_its_end() {
        let text = "我买了一本书，".repeat(4000);
        assert!(inputs(&text, Layout::Prose).concat() == text);
    }

    #[test]
    fn what_is_left_out_is_reported() {
        let text = format!("He go home.\n私は学校に行きます。\n`ls`\n{}\n", "好".repeat(201));
        let unchecked = passages(&text, Layout::Lines).into_iter().flat_map(|part| part.unchecked);
        let reasons: Vec<Reason> = unchecked.map(|part| part.reason).collect();
        assert_eq!(reasons, [Reason::NotChinese, Reason::NotChinese, Reason::TooLong]);
    }
}
