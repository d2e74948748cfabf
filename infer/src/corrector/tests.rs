use std::cell::RefCell;
use std::io::{self, Write};

use emend_text::edit::Reason;
use emend_text::output::{Format, Printer};
use emend_text::rewrite::Piece;
use emend_text::segment::Layout;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// A model whose n-best list for a sentence is whatever its function returns.
struct Scripted<F> {
    answer: F,
    call_sizes: RefCell<Vec<usize>>,
}

impl<F: Fn(&str) -> Vec<String>> Rewriter for Scripted<F> {
    fn rewrite(&self, sentences: &[&str], search: &Search) -> Result<Vec<Vec<Rewrite>>> {
        self.call_sizes.borrow_mut().push(sentences.len());
        let certain = |text: String| {
            let pieces = vec![Piece { end: text.len(), log_prob: 0.0 }; 2];
            Rewrite { text, pieces, score: -0.5, finished: true }
        };
        let list = |sentence: &&str| {
            (self.answer)(sentence).into_iter().take(search.nbest).map(certain).collect()
        };
        Ok(sentences.iter().map(list).collect())
    }

    fn fits(&self, sentence: &str) -> bool {
        sentence.len() <= 300
    }
}

fn scripted<F: Fn(&str) -> Vec<String>>(answer: F) -> Corrector<Scripted<F>> {
    Corrector::new(Scripted { answer, call_sizes: RefCell::default() })
}

/// Mends two verbs and one spelling wherever it sees them. Its second guess is the past tense.
fn teacher() -> Corrector<Scripted<impl Fn(&str) -> Vec<String>>> {
    scripted(|sentence| {
        let mend = |ring, open| {
            sentence.replace("bell ring", ring).replace("gate open", open).replace("teh", "the")
        };
        vec![mend("bell rings", "gate opens"), mend("bell rang", "gate opened")]
    })
}

fn printed(text: &str, format: Format, layout: Layout, nbest: usize) -> String {
    let mut corrector = teacher();
    (corrector.mode.layout, corrector.search.nbest) = (layout, nbest);
    let mut out = Vec::new();
    let mut printer = Printer::new(&mut out, "in.md", format, layout, nbest);
    let print = |window: Vec<Correction>| {
        Ok(window.into_iter().try_for_each(|part| printer.print(part))?)
    };
    corrector.stream(io::Cursor::new(text.to_owned()), Path::new("in.md"), print).unwrap();
    printer.finish().unwrap();
    String::from_utf8(out).unwrap()
}

/// `template` has `{}` where the teacher should add an "s", and nothing else may change.
fn assert_adds_s(template: &str) {
    let source = template.replace("{}", "");
    assert_eq!(teacher().correct(&source).unwrap().corrected(), template.replace("{}", "s"));
    assert_eq!(printed(&source, Format::Text, Layout::Prose, 1), template.replace("{}", "s"));
}

#[test]
fn a_long_paragraph_is_corrected_to_its_end() {
    assert_adds_s(
        &(1..=90).map(|hour| format!("At hour {hour} the bell ring{{}}. ")).collect::<String>(),
    );
}

#[test]
fn correct_text_has_no_edits() {
    let correction = teacher().correct("Log in first. Anyone, tall or short, may ring.").unwrap();
    assert_eq!((correction.edits(), correction.unchecked), (vec![], vec![]));
}

#[test]
fn raw_punctuation_is_not_retokenised() {
    assert_adds_s("It’s late (nearly 9:30), isn't it? A half-ton, £2.50 bell ring{}.");
}

#[test]
fn layout_survives() {
    assert_adds_s(
        "\u{feff}Notes\r\n\r\n\t* The bell\r\n\t  ring{} twice. \t\r\n\r\n\r\nThe gate open{} at six",
    );
}

#[test]
fn addresses_code_and_emoji_survive() {
    assert_adds_s(
        "See http://example.net/teh?a=<b and `teh[0]` or ./teh\\x.md 🎉, when the bell ring{} 🔔.\n```\nteh\n```\n",
    );
}

#[test]
fn markup_survives() {
    assert_adds_s(
        "<p title=\"teh\">The bell <b>ring{}</b> at </s> noon.</p><p>The [gate open{}](teh).</p>",
    );
}

#[test]
fn a_huge_token_survives() {
    assert_adds_s(&format!("After {} the bell ring{{}}.", "-+teh".repeat(700)));
}

#[test]
fn other_languages_are_reported_and_kept() {
    let source = "她在 teh Café 喝了两杯茶。The bell ring.";
    let correction = teacher().correct(source).unwrap();
    assert_eq!(correction.corrected(), source.replace("ring", "rings"));
    let [part] = correction.unchecked[..] else { panic!("{:?}", correction.unchecked) };
    assert_eq!(
        (&source[part.start..part.end], part.reason),
        ("她在 teh Café 喝了两杯茶。", Reason::NotEnglish)
    );
}

#[test]
fn json_offsets_count_bytes() {
    let edit = r#"{"start":14,"end":18,"original":"ring","replacement":"rings","confidence":1.0}"#;
    let expected = format!(
        r#"{{"source":"🔔 The bell ring.","corrected":"🔔 The bell rings.","edits":[{edit}],"unchecked":[]}}"#
    );
    assert_eq!(printed("🔔 The bell ring.", Format::Json, Layout::Prose, 1).trim_end(), expected);
    let lines = printed("\r\n🔔 The bell ring.\r\n", Format::Json, Layout::Lines, 1);
    assert_eq!(
        lines.lines().collect::<Vec<_>>(),
        [r#"{"source":"","corrected":"","edits":[],"unchecked":[]}"#, &expected]
    );
}

#[test]
fn nbest_lists_have_a_form_in_text_json_and_m2() {
    let source = "A bell ring .\n\n";
    assert_eq!(
        printed(source, Format::Text, Layout::Tokenized, 3),
        "A bell rings .\nA bell rang .\nA bell rang .\n\n\n\n"
    );
    assert!(
        printed(source, Format::Json, Layout::Tokenized, 2)
            .contains(r#"{"text":"A bell rang .","score":-0.5,"edits":[{"start":7"#)
    );
    assert_eq!(
        printed("A bell ring.", Format::M2, Layout::Prose, 2),
        "S A bell ring .\nA 2 3|||R:OTHER|||rings|||REQUIRED|||-NONE-|||0\nA 2 3|||R:OTHER|||rang|||REQUIRED|||-NONE-|||1\n\n"
    );
}

#[test]
fn a_diff_shows_changed_lines_and_disarms_control_characters() {
    let source = "Fine.\nThe bell\r\nring. \x1b]0;\x07\r\nThe gate open.";
    assert_eq!(
        printed(source, Format::Diff { colour: false }, Layout::Prose, 1),
        "--- in.md\n+++ in.md\n@@ -3 +3 @@\n-ring. \\u{1b}]0;\\u{7}\r\n+rings. \\u{1b}]0;\\u{7}\r\n@@ -4 +4 @@\n\
         -The gate open.\n\\ No newline at end of file\n+The gate opens.\n\\ No newline at end of file\n"
    );
    assert!(
        printed(source, Format::Diff { colour: true }, Layout::Prose, 1)
            .contains("\x1b[32m+The gate \x1b[7mopens\x1b[27m.\x1b[0m")
    );
}

#[test]
fn a_long_input_goes_to_the_model_in_bounded_windows() {
    let corrector = teacher();
    let log = "in job.poll(main.rs:4) wait 2\n".repeat(1100);
    let mut output = String::new();
    let collect = |window: Vec<Correction>| {
        output.extend(window.iter().map(Correction::corrected));
        Ok(())
    };
    corrector
        .stream(io::Cursor::new(format!("{log}The bell ring.")), Path::new("log"), collect)
        .unwrap();
    assert_eq!(output, format!("{log}The bell rings."));
    assert_eq!(corrector.rewriter.call_sizes.take().into_iter().max(), Some(WINDOW_SENTENCES));
}

#[test]
fn a_line_is_answered_while_the_input_is_still_open() {
    let (reader, mut writer) = io::pipe().unwrap();
    writer.write_all(b"The bell ring.\n").unwrap();
    // The input closes only after the first answer, so waiting for more would never end.
    let mut writer = Some(writer);
    let answer = |window: Vec<Correction>| {
        assert_eq!(window[0].corrected(), "The bell rings.\n");
        writer = None;
        Ok(())
    };
    teacher().stream(reader, Path::new("-"), answer).unwrap();
}

const PROTECTED: [&str; 13] = [
    "https://example.org/teh",
    "`a  cat`",
    "al@example.org",
    "/usr/teh",
    "</s>",
    "<i>",
    "**",
    "1,250",
    "🙂",
    "\r\n",
    "\n> ",
    "\t",
    "NASA",
];
const ORDINARY: [&str; 14] = [
    "the",
    "a",
    "cat",
    "cats",
    "is",
    "He",
    "don’t",
    "well-fed",
    "go,",
    "home.",
    "“yes”",
    "(so)",
    " ",
    "é",
];

/// Deletes, repeats, swaps, joins and replaces chunks of `sentence`, as `dice` dictate.
fn vandalise(sentence: &str, dice: &[(usize, usize)]) -> String {
    let mut chunks: Vec<String> = sentence.split(' ').map(str::to_owned).collect();
    for &(action, place) in dice {
        let (at, next) = (place % chunks.len(), (place + 1) % chunks.len());
        match action {
            0 => chunks[at].clear(),
            1 => chunks.swap(at, next),
            2 => chunks[at] = [chunks[at].clone(), std::mem::take(&mut chunks[next])].concat(),
            3 => chunks.insert(at, chunks[next].clone()),
            4 => chunks[at] += [",", ".", "s", "\n", "-"][place % 5],
            5 => chunks.insert(at, ORDINARY[place % ORDINARY.len()].to_owned()),
            6 => chunks[at] = PROTECTED[place % PROTECTED.len()].to_owned(),
            _ => chunks[at] = ORDINARY[place % ORDINARY.len()].to_owned(),
        }
    }
    chunks.retain(|chunk| !chunk.is_empty());
    chunks.join(" ")
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn whatever_the_model_says_protected_bytes_survive(
        parts in prop::collection::vec(prop::sample::select([&PROTECTED[..], &ORDINARY, &ORDINARY].concat()), 1..20),
        dice in prop::collection::vec((0..8usize, 0..100usize), 1..5),
        layout in prop::sample::select(&[Layout::Prose, Layout::Lines]),
    ) {
        let source = parts.join(" ");
        let mut corrector = scripted(|sentence| vec![vandalise(sentence, &dice)]);
        corrector.mode.layout = layout;
        let correction = corrector.correct(&source).unwrap();
        let corrected = correction.corrected();
        for protected in PROTECTED {
            prop_assert_eq!(corrected.matches(protected).count(), source.matches(protected).count(), "{:?}", corrected);
        }
    }

    #[test]
    fn in_every_mode_edits_give_the_corrected_text_and_keep_the_lines(
        source in "(the |cat |He |is |n't |\\. |\n|\r\n|[ -~é猫🙂’]){0,30}",
        dice in prop::collection::vec((0..8usize, 0..100usize), 1..5),
        layout in prop::sample::select(&[Layout::Prose, Layout::Lines, Layout::Tokenized]),
        plain: bool,
    ) {
        let mut corrector = scripted(|sentence| vec![vandalise(sentence, &dice)]);
        corrector.mode = Mode { layout, plain };
        let correction = corrector.correct(&source).unwrap();
        let mut patched = source.clone();
        for edit in correction.edits().iter().rev() {
            prop_assert_eq!(&source[edit.start..edit.end], &edit.original);
            prop_assert!(!edit.original.contains('\n') && !edit.replacement.contains('\n'));
            patched.replace_range(edit.start..edit.end, &edit.replacement);
        }
        prop_assert_eq!(patched, correction.corrected());
        for format in [Format::M2, Format::Diff { colour: true }] {
            let mut printer = Printer::new(io::sink(), "", format, layout, 1);
            printer.print(correction.clone()).and_then(|()| printer.finish()).unwrap();
        }
    }
}
