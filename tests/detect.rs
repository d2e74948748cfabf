//! `emend detect`, end to end. The tiny parser's labels are arbitrary, so `parse` is the oracle.

mod common;

use std::fs;
use std::path::Path;
use std::process::Command;

use common::{TINY_BART, emend, fails, succeeds, tiny_parser};
use serde_json::Value;
use tempfile::NamedTempFile;

const TEXT: &str = "He see a dog at the café .\r\n\nShe likes cats , and they need it .\n";

fn file(contents: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, contents).unwrap();
    file
}

fn command(arguments: &str, model: impl AsRef<Path>, input: &NamedTempFile) -> Command {
    let mut command = emend();
    command.args(arguments.split(' ')).arg("--model").arg(model.as_ref()).arg(input.path());
    command
}

fn output(arguments: &str) -> String {
    succeeds(&mut command(arguments, tiny_parser().path(), &file(TEXT)))
}

/// The words that `parse` labels as errors, each as `word[label]`.
fn marked_by_parse() -> Vec<String> {
    let trees = output("parse --tokenized");
    let words = trees.lines().map(|line| line.split('\t').collect::<Vec<_>>());
    let errors = words.filter(|word| matches!(word.get(7), Some(&("S" | "R" | "M"))));
    let marked: Vec<String> = errors.map(|word| format!("{}[{}]", word[1], word[7])).collect();
    assert!((1..TEXT.split_whitespace().count()).contains(&marked.len()), "{trees}");
    marked
}

#[test]
fn the_text_comes_back_with_the_parsers_labels() {
    for layout in ["detect", "detect --lines", "detect --tokenized"] {
        let text = output(layout);
        let marked: Vec<&str> = text.split_whitespace().filter(|word| word.contains('[')).collect();
        assert_eq!(marked, marked_by_parse());
        assert_eq!(
            ["[S]", "[R]", "[M]"].iter().fold(text, |text, mark| text.replace(mark, "")),
            TEXT
        );
    }
}

#[test]
fn json_offsets_count_bytes_of_each_source() {
    for (arguments, objects) in [("detect --format json", 1), ("detect --format json --lines", 3)] {
        let (reports, mut marked) = (output(arguments), Vec::new());
        assert_eq!(reports.lines().count(), objects);
        for report in reports.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
            for error in report["errors"].as_array().unwrap() {
                let [start, end] =
                    ["start", "end"].map(|key| error[key].as_u64().unwrap() as usize);
                let word = &report["source"].as_str().unwrap()[start..end];
                assert_eq!(error["word"], word);
                marked.push(format!("{word}[{}]", error["label"].as_str().unwrap()));
            }
        }
        assert_eq!(marked, marked_by_parse());
    }
}

#[test]
fn labels_can_be_scored() {
    let labels = file(output("detect --tokenized --format labels"));
    let trees = file(output("parse --tokenized"));
    let mut score = emend();
    score
        .args(["score", "ged", "--json", "--hyp"])
        .arg(labels.path())
        .arg("--gold")
        .arg(trees.path());
    let score: Value = serde_json::from_str(&succeeds(&mut score)).unwrap();
    assert_eq!(score["f"], 1.0);
    assert_eq!(score["correct"], marked_by_parse().len());
}

#[test]
fn mistakes_are_named() {
    fails(&mut command("detect", tiny_parser().path(), &file(b"Fine.\nCaf\xe9.")), "line 2");
    fails(&mut command("detect --lines", tiny_parser().path(), &file("Go.\rGo.\r")), "CR alone");
    fails(&mut command("detect", TINY_BART, &file(TEXT)), "is not a parser");
    let misuse = command("detect --format labels", TINY_BART, &file(TEXT)).output().unwrap();
    assert_eq!(misuse.status.code(), Some(2));
}
