use std::convert::Infallible;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::segment::{Mode, Segmenter};

const PLAIN: Format = Format::Text { underline: false };

fn some_words(form: &str) -> &'static str {
    match form {
        "go" | "n't" | "X" => "S",
        "the" => "R",
        "school" => "M",
        _ => "dep",
    }
}

/// The output for `text`, from a parser that looks up each word's `relation`.
fn printed(
    text: &str,
    layout: Layout,
    format: Format,
    relation: fn(&str) -> &'static str,
) -> String {
    let mut segmenter = Segmenter::new(Mode { layout, plain: false }, &|_| true);
    let mut passages = segmenter.push(text.as_bytes()).unwrap();
    passages.extend(segmenter.finish().unwrap());
    let parse = |trees: &mut [Tree]| {
        let words = trees.iter_mut().flat_map(|tree| &mut tree.words);
        words.for_each(|word| word.relation = relation(&word.form).into());
        Ok::<_, Infallible>(())
    };
    let mut bytes = Vec::new();
    let mut printer = Printer::new(&mut bytes, format, layout);
    detect(passages, layout, parse)
        .unwrap()
        .into_iter()
        .for_each(|part| printer.print(part).unwrap());
    printer.finish().unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn words_are_marked_where_they_were_written() {
    let text = "He don’t **go** to\r\nschool. See `go` at a.org/go\n\n```\nthe go\n```\nIn the end";
    let expected = "He don’t[S] **go[S]** to\r\nschool[M]. See `go` at a.org/go\n\n\
                    ```\nthe go\n```\nIn the[R] end";
    assert_eq!(printed(text, Layout::Prose, PLAIN, some_words), expected);
}

#[test]
fn a_terminal_gets_underlines_and_no_commands_from_the_text() {
    let text =
        printed("I don’t \x07\r\n", Layout::Lines, Format::Text { underline: true }, some_words);
    assert_eq!(text, "I do\x1b[4;31mn’t\x1b[24m[S]\x1b[0m \\u{7}\r\n");
}

#[test]
fn json_has_an_object_for_each_line_or_for_the_document() {
    let json = |text, layout| printed(text, layout, Format::Json, some_words);
    let object = |source: &str, errors: &str| {
        format!("{{\"source\":{source:?},\"errors\":[{errors}],\"unchecked\":[]}}\n")
    };
    let go = |start: usize| {
        format!(r#"{{"start":{start},"end":{},"word":"go","label":"S"}}"#, start + 2)
    };
    let text = "\nZoé go.\n";
    assert_eq!(json(text, Layout::Lines), object("", "") + &object("Zoé go.", &go(5)));
    assert_eq!(json(text, Layout::Prose), object(text, &go(6)));
    assert_eq!(json("", Layout::Prose), object("", ""));
}

#[test]
fn tokenised_text_keeps_its_tokens() {
    let labels =
        printed("\u{feff}X don't  go-go\r\nthe", Layout::Tokenized, Format::Labels, some_words);
    assert_eq!(labels, "X\ti\ndon't\tc\ngo-go\tc\n\nthe\ti\n\n");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        ..Default::default()
    })]

    #[test]
    fn marks_are_all_that_is_added(
        text in "([aé1’'.*`>“ \n\u{ad}\u{301}🙂-]|the |don’t|&amp;|&rsquo;|<b>|\r\n){0,20}",
        layout in prop::sample::select(&[Layout::Prose, Layout::Lines, Layout::Tokenized]),
    ) {
        prop_assert_eq!(printed(&text, layout, PLAIN, |_| "S").replace("[S]", ""), text);
    }
}
