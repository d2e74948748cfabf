//! `emend edits`, `score errant`, `score ged` and the types in `correct`, from end to end. The
//! parser has random weights, so these tests use edits whose types need no tags.

mod common;

use std::fs;
use std::process::Command;

use common::{TINY_BART, emend, fails, succeeds, tiny_parser};
use serde_json::{Value, json};
use tempfile::TempDir;

const FIXTURE: &str = include_str!("fixtures/errant/edits.m2");

/// A folder that holds the tiny parser, and some files besides.
struct Files(TempDir);

impl Files {
    fn new(files: &[(&str, &str)]) -> Self {
        let folder = tiny_parser();
        for (name, text) in files {
            fs::write(folder.path().join(name), text).unwrap();
        }
        Self(folder)
    }

    /// A command in the folder, for which no model can be downloaded.
    fn command(&self, args: &str) -> Command {
        let mut command = emend();
        command.args(args.split(' ')).current_dir(&self.0);
        command.env("HF_HOME", self.0.path()).env("HF_HUB_OFFLINE", "1");
        command
    }

    fn printed(&self, args: &str) -> String {
        succeeds(&mut self.command(args))
    }

    fn json(&self, args: &str) -> Value {
        serde_json::from_str(&self.printed(args)).unwrap()
    }
}

/// An `A` line from its span, type and correction.
fn line(edit: &str, annotator: u32) -> String {
    format!("A {edit}|||REQUIRED|||-NONE-|||{annotator}\n")
}

#[test]
fn a_blank_target_line_is_no_annotator_and_an_unchanged_one_is_a_noop() {
    let files = Files::new(&[
        ("source", "\u{feff}We only can go\r\nthe end\r\n\r\n\r\n"),
        ("first", "We can only go\nThe end"),
        ("second", "We  only can go \n\n"),
    ]);
    let expected = format!(
        "S We only can go\n{}{}\nS the end\n{}\n",
        line("1 3|||R:WO|||can only", 0),
        line("-1 -1|||noop|||-NONE-", 1),
        line("0 1|||R:ORTH|||The", 0),
    );
    assert_eq!(files.printed("edits --source source --target first second --model ."), expected);
}

#[test]
fn files_that_do_not_fit_together_are_refused_before_a_model_is_needed() {
    let files = Files::new(&[
        ("one", "a\n"),
        ("two", "a\nb\n"),
        ("gold", "S a\n\nS b\n"),
        ("other", "S a\n\nS c\n"),
        ("broken", "S a\n\nS b\nA 0 1|||R|||x\n"),
    ]);
    for (args, cause) in [
        ("edits --source two --target two one", "line counts differ: 2 in two, 1 in one"),
        ("edits --source one --target two", "line counts differ: 1 in one, 2 in two"),
        ("edits --target -", "only one of the files can be standard input"),
        ("score errant --hyp one --gold gold", "line counts differ"),
        ("score errant --hyp other --gold gold", "the S lines of sentence 2 differ"),
        ("score errant --hyp broken --gold gold", "broken, line 4: an A line needs six fields"),
        ("score ged --hyp two --gold gold", "two, line 1: expected M2, CoNLL-U, or"),
    ] {
        fails(&mut files.command(args), cause);
    }
}

#[test]
fn a_sentence_too_long_to_align_is_found_before_any_output() {
    let [source, target] = ["a ", "b "].map(|word| format!("Go\n{}\n", word.repeat(2001)));
    let files = Files::new(&[("source", &source), ("target", &target)]);
    let mut edits = files.command("edits --source source --target target --model .");
    fails(&mut edits, "source, sentence 2: too long to align");
}

#[test]
fn a_curly_apostrophe_makes_a_contraction_too() {
    let files = Files::new(&[("source", "We go\n"), ("target", "We ’ll go\n")]);
    let edits = files.printed("edits --source source --target target --model .");
    assert!(edits.contains("1 1|||M:CONTR|||’ll"), "{edits}");
}

#[test]
fn the_report_says_whether_the_gold_spans_were_kept() {
    let gold = format!("S the end is near\n{}", line("0 3|||R:OTHER|||The end was", 0));
    let files = Files::new(&[("gold", &gold), ("hyp", "The end was near\n")]);
    let kept = files.json("score errant --hyp hyp --gold gold --model . --json");
    assert_eq!([&kept["f"], &kept["spans"]], [&json!(0.0), &json!("gold")]);
    for hyp in ["hyp", "gold"] {
        let args = format!("score errant --hyp {hyp} --gold gold --model . --reextract");
        let report = files.printed(&args);
        assert!(report.contains("100.00  (2 of 2 gold edits)"), "{report}");
        assert!(report.contains("Spans     re-extracted"), "{report}");
    }
}

#[test]
fn m2_is_scored_by_type_without_a_model() {
    let hyp = FIXTURE.replace("R:SPELL|||received", "R:VERB|||got");
    let files = Files::new(&[("gold", FIXTURE), ("hyp", &hyp)]);
    let report = files.printed("score errant --hyp hyp --gold gold");
    let row = "\nR:SPELL               4        4        5    100.00  80.00  95.24\n";
    assert!(report.contains(row) && report.contains("Spans     gold"), "{report}");
    let types = &files.json("score errant --hyp hyp --gold gold --json")["types"];
    assert_eq!([&types["R:VERB"]["correct"], &types["R:VERB"]["proposed"]], [1, 2]);
    assert_eq!(files.json("score errant --hyp hyp --gold gold --json --detect span")["f"], 1.0);
}

#[test]
fn detection_is_scored_by_token() {
    let gold = format!("S a b c\n{}", line("0 2|||R|||x", 0));
    let files = Files::new(&[("gold", &gold), ("hyp", "a\tc\nb\ti\nc\tc\n")]);
    let score = files.json("score ged --hyp hyp --gold gold --json");
    assert_eq!([&score["precision"], &score["recall"]], [1.0, 0.5]);
}

#[test]
fn corrections_have_types_in_json_and_m2_if_a_parser_needs_no_download() {
    let files = Files::new(&[("text", "They want two cat .\n")]);
    let correct = |options: &str| {
        let mut command = files.command(&format!("correct text --tokenized --plain {options}"));
        command.args(["--model", TINY_BART]);
        command
    };
    let edit_type = |parser: &str| {
        let report = succeeds(&mut correct(&format!("--format json{parser}")));
        let report: Value = serde_json::from_str(&report).unwrap();
        let kind = report["edits"][0]["type"].as_str().unwrap().to_owned();
        let m2 = succeeds(&mut correct(&format!("--format m2{parser}")));
        assert!(m2.contains(&line(&format!("3 4|||{kind}|||cats"), 0)), "{m2}");
        kind
    };
    assert_eq!(edit_type(""), "R:OTHER");
    assert_ne!(edit_type(" --parser ."), "R:OTHER");
    // Plain text never opens the parser.
    succeeds(&mut correct("--parser nowhere"));
    fails(&mut correct("--parser nowhere --format m2"), "nowhere");
}
