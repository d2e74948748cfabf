//! Trees as one SVG picture: the words in a row, the arcs above them, and errors in colour.
//!
//! The font is monospaced, so that text can be measured without knowing which one the viewer has.

use std::io::{self, Write};

use super::{ErrorLabel, Tree, UNSPECIFIED, Word};

const WORD_SIZE: usize = 15;
const LABEL_SIZE: usize = 11;
const MARGIN: usize = 16;
/// The height of one level of arcs, and the radius of their corners.
const LEVEL: usize = 24;
const CORNER: usize = 8;
/// Arcs leave a word this far from its centre, where its own arc arrives.
const DEPARTURE: usize = 8;
/// The height of the words and their tags, below the arcs.
const FOOT: usize = 40;
const INK: &str = "#1f2328";
const GREY: &str = "#656d76";

/// Draws `trees` one below another. Their heads must be positions in their sentences, or 0.
pub fn write(out: &mut impl Write, trees: &[Tree]) -> io::Result<()> {
    let layouts: Vec<Layout> =
        trees.iter().filter(|tree| !tree.words.is_empty()).map(Layout::new).collect();
    let words = || trees.iter().flat_map(|tree| &tree.words);
    let errors: Vec<ErrorLabel> = (ErrorLabel::ALL.into_iter())
        .filter(|&label| words().any(|word| word.error() == Some(label)))
        .collect();
    let legend_width = errors.iter().map(|&label| legend_entry(label).1).sum();
    let width = layouts.iter().map(|layout| layout.width).fold(legend_width, usize::max);
    let trees_height: usize = layouts.iter().map(|layout| layout.floor() + FOOT + MARGIN).sum();
    let legend_height = if errors.is_empty() { 0 } else { LEVEL };
    let (width, height) = (width + 2 * MARGIN, trees_height + legend_height + MARGIN);
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="{LABEL_SIZE}" text-anchor="middle">
<rect width="{width}" height="{height}" fill="white"/>"#
    )?;
    let mut top = MARGIN;
    for layout in &layouts {
        writeln!(out, r#"<g transform="translate({MARGIN} {top})">"#)?;
        layout.draw(out)?;
        writeln!(out, "</g>")?;
        top += layout.floor() + FOOT + MARGIN;
    }
    let mut left = MARGIN;
    for label in errors {
        let ((text, width), colour) = (legend_entry(label), colour(label));
        let (x, y) = (left + width / 2, top + LABEL_SIZE);
        writeln!(out, r#"<text x="{x}" y="{y}" fill="{colour}">{text}</text>"#)?;
        left += width;
    }
    writeln!(out, "</svg>")
}

/// Where the parts of one tree go.
struct Layout<'a> {
    words: &'a [Word],
    centres: Vec<usize>,
    /// How high each word's incoming arc runs, from 1. The root's is the highest.
    levels: Vec<usize>,
    width: usize,
}

impl<'a> Layout<'a> {
    fn new(tree: &'a Tree) -> Self {
        let words = &tree.words[..];
        let half_width = |word: &Word| {
            let root_label = if word.head == 0 { &word.relation } else { "" };
            let small = text_width(&word.upos, LABEL_SIZE).max(text_width(root_label, LABEL_SIZE));
            text_width(&word.form, WORD_SIZE).max(small).div_ceil(2)
        };
        // Gap `i` lies between the centres of the words at indices `i` and `i + 1`.
        let mut gaps: Vec<usize> = words
            .windows(2)
            .map(|pair| half_width(&pair[0]) + half_width(&pair[1]) + MARGIN)
            .collect();
        let spanned = |index: usize| match words[index].head.checked_sub(1) {
            Some(head) => head.min(index)..head.max(index),
            None => 0..words.len() - 1,
        };
        let mut inner_first: Vec<usize> = (0..words.len()).collect();
        inner_first.sort_by_key(|&index| (words[index].head == 0, spanned(index).len()));

        let (mut skyline, mut levels) = (vec![0; gaps.len()], vec![0; words.len()]);
        for index in inner_first {
            let span = spanned(index);
            levels[index] = skyline[span.clone()].iter().max().unwrap_or(&0) + 1;
            skyline[span.clone()].fill(levels[index]);
            let needed = text_width(&words[index].relation, LABEL_SIZE) + DEPARTURE + 2 * CORNER;
            let share = needed.div_ceil(span.len().max(1));
            gaps[span].iter_mut().for_each(|gap| *gap = share.max(*gap));
        }
        let mut centres = vec![half_width(&words[0])];
        gaps.iter().for_each(|gap| centres.push(centres[centres.len() - 1] + gap));
        let width = centres[gaps.len()] + half_width(&words[gaps.len()]);
        Self { words, centres, levels, width }
    }

    /// Where the arcs end, measured from the top.
    fn floor(&self) -> usize {
        LABEL_SIZE + LEVEL * self.levels.iter().max().unwrap_or(&0)
    }

    fn draw(&self, out: &mut impl Write) -> io::Result<()> {
        let floor = self.floor();
        for ((word, &x), level) in self.words.iter().zip(&self.centres).zip(&self.levels) {
            let top = floor - LEVEL * level;
            let (line, label_x) = match word.head.checked_sub(1) {
                None => (format!("M{x} {top}"), x),
                Some(head) => arch(self.centres[head], x, top, floor),
            };
            let (arc, ink, weight, stroke) = match word.error() {
                Some(label) => (colour(label), colour(label), "bold", 2),
                None => (GREY, INK, "normal", 1),
            };
            let tag = if word.upos == UNSPECIFIED { "" } else { &word.upos };
            let (form, tag, relation) = (escape(&word.form), escape(tag), escape(&word.relation));
            let (shaft_end, label_y, form_y, tag_y) = (floor - 6, top - 4, floor + 18, floor + 34);
            writeln!(
                out,
                r#"<g fill="{arc}" font-weight="{weight}">
 <path d="{line}V{shaft_end}" fill="none" stroke="{arc}" stroke-width="{stroke}"/>
 <path d="M{x} {floor}l-4 -8h8z"/>
 <text x="{label_x}" y="{label_y}">{relation}</text>
 <text x="{x}" y="{form_y}" font-size="{WORD_SIZE}" fill="{ink}">{form}</text>
 <text x="{x}" y="{tag_y}" font-weight="normal" fill="{GREY}">{tag}</text>
</g>"#
            )?;
        }
        Ok(())
    }
}

/// A path up from the head and across to above the dependent, and the x of its middle.
fn arch(head: usize, dependent: usize, top: usize, floor: usize) -> (String, usize) {
    let towards =
        |x: usize, by: usize| if head < dependent { x + by } else { x.saturating_sub(by) };
    let start = towards(head, DEPARTURE);
    let flat_start = towards(start, CORNER);
    let flat_end = if head < dependent { dependent - CORNER } else { dependent + CORNER };
    let shoulder = top + CORNER;
    let path = format!(
        "M{start} {floor}V{shoulder}Q{start} {top} {flat_start} {top}\
         H{flat_end}Q{dependent} {top} {dependent} {shoulder}"
    );
    (path, start.midpoint(dependent))
}

/// From Okabe and Ito's palette, which colour-blind readers can tell apart.
fn colour(label: ErrorLabel) -> &'static str {
    match label {
        ErrorLabel::Substituted => "#d55e00",
        ErrorLabel::Redundant => "#0072b2",
        ErrorLabel::Missing => "#009e73",
    }
}

/// The legend's text for `label`, and the width that it is given.
fn legend_entry(label: ErrorLabel) -> (String, usize) {
    let text = format!("{}: {}", label.relation(), label.meaning());
    let width = text_width(&text, LABEL_SIZE) + MARGIN;
    (text, width)
}

/// A monospaced character is 0.6 em wide. East Asian ones and emoji take two such cells.
fn text_width(text: &str, size: usize) -> usize {
    let cells: usize = text.chars().map(|c| if c < '\u{2e80}' { 1 } else { 2 }).sum();
    (cells * size * 3).div_ceil(5)
}

/// `text` as XML character data. What XML cannot hold becomes U+FFFD.
fn escape(text: &str) -> String {
    let is_illegal = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.replace(is_illegal, "\u{fffd}")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(words: &[(&str, usize, &str)]) -> Tree {
        let word = |&(form, head, relation): &(&str, usize, &str)| Word {
            head,
            relation: relation.into(),
            ..Word::new(form)
        };
        Tree { words: words.iter().map(word).collect(), ..Tree::default() }
    }

    fn drawn(trees: &[Tree]) -> String {
        let mut bytes = Vec::new();
        write(&mut bytes, trees).unwrap();
        String::from_utf8(bytes).unwrap()
    }

    #[test]
    fn arcs_clear_those_that_they_span_or_cross() {
        let tree =
            tree(&[("a", 3, "x"), ("b", 4, "x"), ("c", 0, "x"), ("d", 3, "x"), ("e", 3, "x")]);
        assert_eq!(Layout::new(&tree).levels, [1, 2, 4, 1, 3]);
    }

    #[test]
    fn words_move_apart_for_a_long_label() {
        let tree = tree(&[("a", 2, "nmod:unmarked"), ("b", 0, "root")]);
        let centres = Layout::new(&tree).centres;
        assert!(centres[1] - centres[0] > text_width("nmod:unmarked", LABEL_SIZE));
    }

    #[test]
    fn only_errors_are_in_colour() {
        let picture = drawn(&[tree(&[("He", 2, "nsubj"), ("go", 0, "S")])]);
        let strokes = ErrorLabel::ALL
            .map(|label| picture.matches(&format!("stroke=\"{}", colour(label))).count());
        assert_eq!(strokes, [1, 0, 0]);
        assert!(picture.contains(">S: ") && !picture.contains(">R: "));
    }

    #[test]
    fn text_stays_text() {
        let picture = drawn(&[tree(&[("<b>&\u{1b}", 0, "]]>")])]);
        assert!(picture.contains(">&lt;b&gt;&amp;\u{fffd}<") && picture.contains(">]]&gt;<"));
    }

    #[test]
    fn no_words_make_an_empty_picture() {
        assert_eq!(drawn(&[Tree::default()]), drawn(&[]));
    }
}
