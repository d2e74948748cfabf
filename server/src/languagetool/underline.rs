//! From edits to what an editor can underline and replace: never empty, and clear of markup.

use std::ops::Range;

use emend_text::correction::Correction;
use emend_text::edit::Edit;

use super::document::Document;

/// Ranges are bytes of the document's text.
pub struct Underline<'a> {
    pub span: Range<usize>,
    pub replacement: String,
    pub edit: &'a Edit,
    pub sentence: Range<usize>,
}

/// In order and without overlap. An edit that cannot be shown is left out.
pub fn all<'a>(
    correction: &'a Correction,
    document: &Document,
    is_wanted: impl Fn(&Edit) -> bool,
) -> Vec<Underline<'a>> {
    let mut all = Vec::new();
    for sentence in &correction.sentences {
        let edits = Vec::from_iter(sentence.edits(0).iter().filter(|edit| is_wanted(edit)));
        let mut found: Vec<Underline> = Vec::new();
        for (index, &edit) in edits.iter().enumerate() {
            // An insertion that touches another edit has no word of its own on that side.
            if let Some(last) = found.last_mut()
                && last.span.end == edit.start
                && (last.span.is_empty() || edit.original.is_empty())
                && document.is_replaceable(&(last.span.start..edit.end))
            {
                last.span.end = edit.end;
                last.replacement += &edit.replacement;
                continue;
            }
            let free_from = found.last().map_or(sentence.span.start, |last| last.span.end);
            let free_to = edits.get(index + 1).map_or(sentence.span.end, |next| next.start);
            let (span, replacement) = match edit.original.is_empty() {
                true => attach(edit, free_from..free_to, document),
                false => (replaced(edit, document), edit.replacement.clone()),
            };
            found.push(Underline { span, replacement, edit, sentence: sentence.span.clone() });
        }
        all.extend(found.into_iter().filter(|underline| document.is_replaceable(&underline.span)));
    }
    all
}

/// A deleted word leaves the space after it, if markup is in the way.
fn replaced(edit: &Edit, document: &Document) -> Range<usize> {
    match edit.replacement.is_empty() && !document.is_replaceable(&(edit.start..edit.end)) {
        true => edit.start..edit.start + edit.original.trim_end().len(),
        false => edit.start..edit.end,
    }
}

/// Widens an insertion over a neighbouring word within `free`, if it can.
fn attach(edit: &Edit, free: Range<usize>, document: &Document) -> (Range<usize>, String) {
    let (text, at) = (&document.text, edit.start);
    let before = at - word_len(text[free.start..at].chars().rev())..at;
    let after = at..at + word_len(text[at..free.end].chars());
    let sides = if edit.replacement.ends_with(' ') { [after, before] } else { [before, after] };
    let span = sides.into_iter().find(|side| document.is_replaceable(side)).unwrap_or(at..at);
    let replacement = [&text[span.start..at], &edit.replacement, &text[at..span.end]].concat();
    (span, replacement)
}

/// The bytes of the spaces and the word, mark or Chinese character with which `chars` start.
fn word_len(chars: impl Iterator<Item = char> + Clone) -> usize {
    let is_in_word = |c: &char| (c.is_alphanumeric() && *c < '\u{2e80}') || matches!(c, '\'' | '’');
    let spaces = chars.clone().take_while(|&c| c == ' ').count();
    let mut rest = chars.skip(spaces);
    match rest.clone().take_while(is_in_word).map(char::len_utf8).sum() {
        0 => spaces + rest.next().filter(|c| !c.is_whitespace()).map_or(0, char::len_utf8),
        word => spaces + word,
    }
}

#[cfg(test)]
mod tests {
    use emend_text::correction::{Candidate, Checked};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// `parts` alternate between unchanged text, an original and its replacement.
    fn correction(parts: &[impl AsRef<str>]) -> Correction {
        let (mut source, mut edits) = (String::new(), Vec::new());
        for part in parts.chunks(3) {
            source += part[0].as_ref();
            if let [_, original, replacement] = part {
                let [original, replacement] =
                    [original, replacement].map(|s| s.as_ref().to_owned());
                let (start, end) = (source.len(), source.len() + original.len());
                source += &original;
                edits.push(Edit { start, end, original, replacement, confidence: 1.0, kind: None });
            }
        }
        let sentence =
            Checked { span: 0..source.len(), candidates: vec![Candidate::new(edits, 0.0)] };
        Correction { source, sentences: vec![sentence], ..Correction::default() }
    }

    fn plain(correction: &Correction) -> Document {
        Document::from_text(correction.source.clone(), usize::MAX).unwrap()
    }

    fn shown(parts: &[&str], annotation: Option<&str>) -> Vec<String> {
        let correction = correction(parts);
        let document = annotation.map_or(plain(&correction), |annotation| {
            Document::from_json(&format!("{{\"annotation\":[{annotation}]}}"), 99).unwrap()
        });
        assert_eq!(document.text, correction.source);
        let show = |one: Underline| format!("{}>{}", &document.text[one.span], one.replacement);
        all(&correction, &document, |_| true).into_iter().map(show).collect()
    }

    #[test]
    fn an_insertion_takes_the_word_that_it_belongs_to() {
        assert_eq!(shown(&["I want ", "", "an ", "egg", "", ".", ""], None), ["egg>an egg."]);
        assert_eq!(shown(&["Well", "", ",", " it's late."], None), ["Well>Well,"]);
        assert_eq!(shown(&["", "", "The ", "", "Dog", "dog", " ran."], None), ["Dog>The dog"]);
        assert_eq!(shown(&["我吃", "", "了", "饭。"], None), ["吃>吃了"]);
        assert_eq!(shown(&["We saw ", "", "the ", "𝐀 team."], None), ["saw >saw the "]);
    }

    #[test]
    fn markup_is_never_replaced() {
        let split = r#"{"text":"He wal"},{"markup":"<b>"},{"text":"k."}"#;
        assert!(shown(&["He ", "walk", "walks", "."], Some(split)).is_empty());
        let dummy = r#"{"text":"See "},{"markup":"$x$","interpretAs":"dummy"}"#;
        assert!(shown(&["See ", "dummy", "Dummy"], Some(dummy)).is_empty());
        assert_eq!(shown(&["See ", "", "a ", "dummy"], Some(dummy)), ["See >See a "]);
        let wrapped = r#"{"text":"the the"},{"markup":"\n  ","interpretAs":" "},{"text":"end"}"#;
        assert_eq!(shown(&["the ", "the ", "", "end"], Some(wrapped)), ["the>"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn replacing_the_underlines_corrects_the_text(
            mut parts in prop::collection::vec("[aé我, ]{0,3}", 1..13),
        ) {
            parts[0].insert_str(0, "🙂 So");
            let correction = correction(&parts);
            let document = plain(&correction);
            let mut units: Vec<u16> = correction.source.encode_utf16().collect();
            let mut done = units.len();
            for underline in all(&correction, &document, |_| true).into_iter().rev() {
                let span = document.units(&underline.span);
                prop_assert!(!span.is_empty() && span.end <= done);
                done = span.start;
                units.splice(span, underline.replacement.encode_utf16());
            }
            prop_assert_eq!(String::from_utf16(&units).unwrap(), correction.corrected());
        }
    }
}
