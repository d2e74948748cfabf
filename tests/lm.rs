//! `emend lm`, end to end.

mod common;

use std::fs::{self, File};
use std::process::Command;

use common::{emend, fails, succeeds};
use tempfile::TempDir;

const TEXT: &str = include_str!("fixtures/tiny-lm/text.txt");
const SCORES: &str = include_str!("fixtures/tiny-lm/scores.tsv");

/// A folder with `text` and the `model` that was trained on it.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("text", TEXT);
        succeeds(&mut folder.lm("train text --out model"));
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn lm(&self, args: &str) -> Command {
        let mut command = emend();
        command.arg("lm").args(args.split(' ')).current_dir(&self.0);
        command
    }
}

#[test]
fn a_model_scores_as_kenlm_does_in_either_format() {
    let folder = Folder::new();
    let (expected, sentences): (Vec<_>, Vec<_>) =
        SCORES.lines().map(|row| row.split_once('\t').unwrap()).unzip();
    folder.write("sentences", sentences.join("\n"));
    succeeds(&mut folder.lm("convert model --out model.arpa"));
    assert!(folder.read("model.arpa").starts_with(br"\data\"));
    let arpa = File::open(folder.0.path().join("model.arpa")).unwrap();
    succeeds(folder.lm("convert - --out again").stdin(arpa));
    for model in ["model", "model.arpa", "again"] {
        let printed = succeeds(&mut folder.lm(&format!("score sentences --model {model}")));
        assert_eq!(printed.lines().count(), expected.len());
        for (found, expected) in printed.lines().zip(&expected) {
            let difference = found.parse::<f64>().unwrap() - expected.parse::<f64>().unwrap();
            assert!(difference.abs() < 1e-4, "{model}: {found}, not {expected}");
        }
    }
}

#[test]
fn the_texts_layout_does_not_change_the_model() {
    let folder = Folder::new();
    folder.write("windows", format!("\u{feff}{}", TEXT.replace('\n', " \r\n\r\n")));
    folder.write("prose", TEXT.replace(" .", ".").replace(" ,", ",").replace(" n't", "n't"));
    for args in ["windows", "prose --tokenize"] {
        succeeds(&mut folder.lm(&format!("train {args} --out other")));
        assert!(folder.read("other") == folder.read("model"), "{args}");
    }
}

#[test]
fn a_blank_line_stays_blank() {
    let folder = Folder::new();
    folder.write("sentences", "she\n \nshe\n");
    let printed = succeeds(&mut folder.lm("score sentences --model model"));
    assert_eq!(printed.lines().map(str::is_empty).collect::<Vec<_>>(), [false, true, false]);
}

#[test]
fn bad_input_is_refused_and_the_old_model_is_kept() {
    let folder = Folder::new();
    let model = folder.read("model");
    folder.write("latin", b"fine\ncaf\xe9\n");
    folder.write("blank", "\n");
    folder.write("damaged", [&model[..model.len() - 1], b"?"].concat());
    for (args, cause) in [
        ("train text latin --out model", "latin, line 2"),
        ("train blank --out model", "no sentence to train on"),
        ("train text --out no/model", "its folder does not exist"),
        ("train text --out -", "--out needs a file"),
        ("convert damaged --out model", "damaged: its contents do not match"),
        ("score text --model damaged --verify", "damaged: its contents do not match"),
        ("score latin --model model", "latin, line 2"),
        ("score text --model missing", "missing: "),
        ("score --model -", "cannot both be standard input"),
    ] {
        fails(&mut folder.lm(args), cause);
    }
    assert!(folder.read("model") == model);
}
