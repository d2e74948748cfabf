use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::edit::Reason;

fn passages(text: &str, mode: Mode, read_size: usize) -> Vec<Passage> {
    let mut segmenter = Segmenter::new(mode, &|text| text.len() <= 400);
    let mut passages = Vec::new();
    for bytes in text.as_bytes().chunks(read_size) {
        passages.extend(segmenter.push(bytes).unwrap());
    }
    passages.extend(segmenter.finish().unwrap());
    assert_eq!(passages.iter().map(|passage| passage.text.as_str()).collect::<String>(), text);
    passages
}

fn inputs(text: &str) -> Vec<String> {
    let sentences =
        passages(text, Mode::default(), 4096).into_iter().flat_map(|passage| passage.sentences);
    sentences.map(|sentence| sentence.input).collect()
}

fn reasons(text: &str) -> Vec<Reason> {
    let unchecked =
        passages(text, Mode::default(), 4096).into_iter().flat_map(|passage| passage.unchecked);
    unchecked.map(|part| part.reason).collect()
}

#[test]
fn abbreviations_and_quotations_do_not_end_sentences() {
    assert_eq!(
        inputs(
            "Dr. Oke met J. R. Hill at 5 p.m. on Friday. “Why?” she asked.  See No. 4, etc. The end... or not! bye."
        ),
        [
            "Dr. Oke met J. R. Hill at 5 p.m. on Friday.",
            "\"Why?\" she asked.",
            "See No. 4, etc.",
            "The end... or not!",
            "bye."
        ]
    );
}

#[test]
fn wrapped_lines_are_joined() {
    for (text, expected) in [
        ("\u{feff}My sister\r\nwork  here.\r\n", "My sister work here."),
        (
            "> We drove to\n> Leeds with Dr.\n> Oke today.\n",
            "We drove to Leeds with Dr. Oke today.",
        ),
        ("- The kettle that we\n  bought leak.\n", "The kettle that we bought leak."),
        (
            "Last summer my parents and their oldest friends visited\nRome by train.",
            "Last summer my parents and their oldest friends visited Rome by train.",
        ),
        ("Run `make\nall` now.", "Run X now."),
        ("See <a href=\"x\"\n   class=\"y\">this page</a> first.", "See this page first."),
    ] {
        assert_eq!(inputs(text), [expected]);
    }
}

#[test]
fn separate_lines_are_not_joined() {
    for text in [
        "Annual report\nSales rose.",
        "Kind regards,\nMina Patel\n12 Mill Lane\nYork",
        "milk\nbrown eggs\nbread",
        "retry 1 of 9 failed\nretry 2 of 9 failed",
        "2024-03-01 the pump stopped because the tank was empty\n2024-03-02 the pump started",
        "error: the disk is full\nwarning: nothing was saved",
        "Jun 9 08:15:00 pump stopped at the\nJun 9 08:15:07 pump started",
        "From: Ann\nSubject: lunch",
    ] {
        assert_eq!(inputs(text), text.lines().collect::<Vec<_>>());
    }
}

#[test]
fn markdown_blocks_yield_only_their_prose() {
    let text = "---\ntitle: teh notes\n---\n# First steps\n\n````sh\n```\nteh code\n````\n\n    teh indented\n\n\
                1. [x] Buy milk\n   > Quoted text.\n\n| Name | `a|b` size |\n|---|:-:|\n\n[ref]: teh.html \"teh title\"\n\n\
                \tAn indented paragraph is prose.\n";
    assert_eq!(
        inputs(text),
        [
            "First steps",
            "Buy milk",
            "Quoted text.",
            "Name",
            "X size",
            "An indented paragraph is prose."
        ]
    );
    assert_eq!(inputs("---\nA rule is not front matter.\n"), ["A rule is not front matter."]);
}

#[test]
fn html_yields_only_its_prose() {
    let text = "<html><style>\np { teh: 1 }\n\n</style><h1>Our shop</h1>\n<!-- teh\n\nnote -->\n\
                <p>Tea &amp; <em>cake</em> cost <code>n + 1</code>.</p><p>Come in</p>\n<PRE>\nteh art\n</pre>Bye now.";
    assert_eq!(inputs(text), ["Our shop", "Tea & cake cost X.", "Come in", "Bye now."]);
}

#[test]
fn displayed_latex_is_skipped() {
    let text = "We have\n\\begin{align*}\nteh &= a\n\\end{align*}\nand then\n\\[\nb is c\n\\]\nas claimed.";
    assert_eq!(inputs(text), ["We have", "and then", "as claimed."]);
}

#[test]
fn short_sentences_follow_the_language_of_their_paragraph() {
    let text = "Wir sind heute nicht zu Hause und das ist gut. Bis bald! See you there.";
    assert_eq!(inputs(text), ["See you there."]);
    assert_eq!(inputs("Bis bald!"), ["Bis bald!"]);
}

#[test]
fn the_model_reads_clean_text() {
    for (text, expected) in [
        (
            "Read **the [new](a_(b).md) guide**[^1] ![logo](l.png) now 🙂.",
            "Read the new guide now.",
        ),
        ("Mail bo@example.org (or see https://example.org/a?b=c).", "Mail X (or see X)."),
        (
            "Copy C:\\temp\\a.txt to ~/notes with --force, then call run().",
            "Copy X to X with X, then call X.",
        ),
        ("A </s> or <mask> ends {{ name }} at $x + 1$.", "A X or X ends X at X."),
        ("It’s $5 or $6, e.g. for tea and/or milk.", "It's $5 or $6, e.g. for tea and/or milk."),
        ("\x1b[1;32mAll\x1b[0m is well.", "All is well."),
        ("I THINK NASA SENT LONDON A LETTER!", "I think NASA sent London a letter!"),
    ] {
        assert_eq!(inputs(text), [expected]);
    }
    assert_eq!(inputs("Open `a`. Then wait."), ["Open X.", "Then wait."]);
}

#[test]
fn long_sentences_are_split_or_reported() {
    let text = format!("{}and we slept.", "we walked along the river, ".repeat(40));
    let clauses = inputs(&text);
    assert!(clauses.len() > 2 && clauses.iter().all(|clause| clause.ends_with([',', '.'])));
    assert_eq!(clauses.join(" "), text);
    assert_eq!(reasons(&"word ".repeat(200)), [Reason::TooLong]);
    assert_eq!(reasons("It rains. Das ist nicht gut. 今天下雨。"), [Reason::NotEnglish; 2]);
}

#[test]
fn endless_input_comes_out_in_bounded_passages() {
    for unit in ["The cat sat on the mat. ", "word ", "é", "and so on to the\n"] {
        let text = unit.repeat(70_000 / unit.len());
        let found = passages(&text, Mode::default(), 999);
        assert!(found.iter().all(|passage| passage.text.len() <= 2 * cutter::LONGEST_PIECE));
        assert!(found == passages(&text, Mode::default(), 70_000));
    }
    assert_eq!(inputs(&"The cat sat on the mat. ".repeat(2000)), ["The cat sat on the mat."; 2000]);
}

#[test]
fn a_finished_line_does_not_wait_for_the_next() {
    let mut segmenter = Segmenter::new(Mode::default(), &|_| true);
    assert_eq!(segmenter.push(b"It work.\n").unwrap().len(), 1);
    assert_eq!(segmenter.push(b"It\n").unwrap().len(), 0);
    assert_eq!(segmenter.push(b"\ncaf\xe9\n"), Err(InvalidUtf8 { line: 4 }));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn passages_do_not_depend_on_read_sizes(
        text in "(the|Cat|\\. |\n|\r\n|  |```|<p>|<pre>|</pre>|<a |<!--|-->|&amp;|- |[ -~é猫🙂’。]){0,40}",
        layout in prop::sample::select(&[Layout::Prose, Layout::Lines, Layout::Tokenized]),
        plain: bool,
        read_size in 1..9usize,
    ) {
        let mode = Mode { layout, plain };
        prop_assert_eq!(passages(&text, mode, read_size), passages(&text, mode, 4096));
    }
}
