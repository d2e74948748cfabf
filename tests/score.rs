//! `emend score`, end to end.

use std::fs::{self, File};
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;

const GOLD: &str = "\
S The trains is never late on Sunday .
A 2 3|||R:VERB:SVA|||are|||REQUIRED|||-NONE-|||0
A 6 7|||R:NOUN:NUM|||Sundays|||REQUIRED|||-NONE-|||0

S We walked home in the rain .
A -1 -1|||noop|||-NONE-|||REQUIRED|||-NONE-|||0
";
const SOURCE: &str = "The trains is never late on Sunday .\nWe walked home in the rain .\n";
const HYPOTHESIS: &str = "The trains are never late on Sunday .\nWe walked home in the rain .\n";
const REFERENCE: &str = "The trains are never late on Sundays .\nWe walked home in the rain .\n";

/// A folder with the four files above.
struct Files(TempDir);

impl Files {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
            .with("gold", GOLD)
            .with("source", SOURCE)
            .with("hyp", HYPOTHESIS)
            .with("ref", REFERENCE)
    }

    fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::write(self.0.path().join(name), contents).unwrap();
        self
    }

    /// Runs `emend score` in the folder, with the hypothesis on standard input.
    fn score(&self, args: &str) -> Output {
        Command::new(env!("CARGO_BIN_EXE_emend"))
            .arg("score")
            .args(args.split(' '))
            .current_dir(&self.0)
            .stdin(File::open(self.0.path().join("hyp")).unwrap())
            .output()
            .unwrap()
    }

    fn printed(&self, args: &str) -> String {
        let output = self.score(args);
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn json(&self, args: &str) -> Value {
        serde_json::from_str(&self.printed(&format!("{args} --json"))).unwrap()
    }

    fn assert_fails(&self, args: &str, expected: &str) {
        let output = self.score(args);
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        assert!(output.stdout.is_empty(), "{output:?}");
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn m2_prints_percentages_with_their_counts() {
    assert_eq!(
        Files::new().printed("m2 --hyp hyp --gold gold"),
        "Precision 100.00  (1 of 1 proposed edits)\n\
         Recall     50.00  (1 of 2 gold edits)\n\
         F0.5       83.33\n"
    );
}

#[test]
fn m2_json_has_fractions_and_counts() {
    assert_eq!(
        Files::new().json("m2 --hyp source --gold gold"),
        json!({"precision": 1.0, "recall": 0.0, "f": 0.0, "correct": 0, "proposed": 0, "gold": 2})
    );
}

#[test]
fn gleu_ranks_hypotheses() {
    let files = Files::new();
    let args = |hyp| format!("gleu --hyp {hyp} --source source --refs ref");
    let gleu = |hyp| files.json(&args(hyp))["gleu"].as_f64().unwrap();
    assert!(gleu("source") < gleu("hyp"));
    assert_eq!(gleu("ref"), 1.0);
    // (13/15 * 9/13 * 7/11 * 5/9) ^ (1/4)
    assert_eq!(files.printed(&args("hyp")), "GLEU 67.87\n");
}

const TREES: &str = "\
1\tMy\t_\t_\t_\t_\t2\tnmod:poss\t_\t_
2\tdog\t_\t_\t_\t_\t3\tnsubj\t_\t_
3\tbarks\t_\t_\t_\t_\t0\troot\t_\t_
4\t.\t_\t_\t_\t_\t3\tpunct\t_\t_

";

#[test]
fn las_counts_punctuation_and_ignores_subtypes() {
    let parsed = TREES.replace(":poss", "").replace("nsubj", "S").replace("3\tpunct", "2\tpunct");
    let files = Files::new().with("gold", TREES).with("hyp", parsed);
    assert_eq!(
        files.printed("las --gold gold"),
        "UAS  75.00  (3 of 4 words)\nLAS  50.00  (2 of 4 words)\n"
    );
    assert_eq!(
        files.json("las --hyp hyp --gold gold"),
        json!({"uas": 0.75, "las": 0.5, "attached": 3, "labelled": 2, "words": 4})
    );
}

#[test]
fn las_needs_trees_over_the_gold_words() {
    for (hyp, cause) in [
        (TREES.replace("dog", "cat"), "sentence 1: word 2 is \"cat\" in the hypothesis"),
        (TREES.replace("4\t.", "#"), "sentence 1: word counts differ: 3 in the hypothesis, 4 in"),
        (TREES.repeat(3), "sentence counts differ: 3 in the hypothesis, 1 in the gold file"),
        (TREES.replace("3\tpunct", "9\tpunct"), "hyp, line 4: HEAD is 9"),
    ] {
        let files = Files::new().with("gold", TREES).with("hyp", hyp);
        files.assert_fails("las --hyp hyp --gold gold", cause);
    }
    Files::new().with("empty", "").assert_fails("las --hyp empty --gold empty", "no sentences");
}

#[test]
fn the_hypothesis_may_come_from_standard_input() {
    let files = Files::new();
    let expected = files.printed("m2 --hyp hyp --gold gold");
    assert_eq!(files.printed("m2 --hyp - --gold gold"), expected);
    assert_eq!(files.printed("m2 --gold gold"), expected);
    files.assert_fails("m2 --gold -", "only one of the files can be standard input");
}

#[test]
fn files_saved_on_windows_score_the_same() {
    let windows = |text: &str| format!("\u{feff}{}\r\n", text.replace('\n', " \r\n"));
    let files = Files::new().with("gold", windows(GOLD)).with("hyp", windows(HYPOTHESIS));
    for args in ["m2 --gold gold", "gleu --source source --refs ref source"] {
        assert_eq!(files.printed(args), Files::new().printed(args));
    }
}

#[test]
fn unequal_line_counts_name_both_counts() {
    let files = Files::new().with("short", "One line .\n");
    let counts = "line counts differ: 1 in the hypothesis, 2 in the source";
    files.assert_fails("m2 --hyp short --gold gold", counts);
    files.assert_fails("gleu --hyp short --source source --refs ref", counts);
    files.assert_fails(
        "gleu --source source --refs ref short",
        "against short: line counts differ: 1 in reference 2, 2 in the source",
    );
}

#[test]
fn unreadable_files_are_named() {
    let files = Files::new().with("latin1", b"Fine .\nCaf\xe9 .\n").with("empty", "");
    files.assert_fails("m2 --hyp missing --gold gold", "missing: ");
    files.assert_fails("m2 --hyp latin1 --gold gold", "latin1, line 2: not valid UTF-8");
    files.assert_fails("m2 --gold source", "source, line 1: not M2");
    files.assert_fails("m2 --hyp empty --gold empty", "no sentences");
}

#[test]
fn a_missing_gold_file_argument_is_wrong_usage() {
    assert_eq!(Files::new().score("m2 --hyp hyp").status.code(), Some(2));
}

#[test]
fn every_metric_compares_two_systems_and_splits_by_length() {
    let files = Files::new()
        .with(
            "unchanged.m2",
            "S The trains is never late on Sunday .\n\nS We walked home in the rain .\n",
        )
        .with("columns", "1\t他门来了。\t他们来了。\n2\t我很好。\t没有错误\n")
        .with("right", "他们来了。\n我很好。\n")
        .with("wrong", "他门来了。\n我很好。\n");
    for (metric, hyp, other, key) in [
        ("m2 --gold gold", "hyp", "source", "f"),
        ("errant --gold gold", "gold", "unchanged.m2", "f"),
        ("gleu --source source --refs ref", "hyp", "source", "gleu"),
        ("cherrant --gold columns", "right", "wrong", "f"),
    ] {
        let [own, others] = [hyp, other]
            .map(|file| files.json(&format!("{metric} --hyp {file}"))[key].as_f64().unwrap());
        let report = files
            .json(&format!("{metric} --hyp {hyp} --against {other} --samples 200 --by-length"));
        let figure = |pointer: &str| report.pointer(pointer).and_then(Value::as_f64).unwrap();
        assert!(own > others && (figure("/against/difference") - (own - others)).abs() < 1e-9);
        // A quarter of the samples hold only the sentence on which the systems agree.
        assert_eq!(figure("/against/interval/0"), 0.0, "{report}");
        assert!((0.65..0.85).contains(&figure("/against/ahead")), "{report}");
        assert!((figure(&format!("/lengths/0/{key}")) - own).abs() < 1e-9, "{report}");
        assert!((figure("/lengths/0/against") - others).abs() < 1e-9, "{report}");
    }
    files.assert_fails("m2 --gold gold --against -", "only one of the files");
    files.assert_fails("m2 --gold gold --against unchanged.m2", "cannot score unchanged.m2");
}

#[test]
fn categories_join_the_operations_and_leave_out_the_rare() {
    let m2 =
        |counts: [usize; 3]| {
            let kinds = ["M:DET", "R:DET", "R:WO"].into_iter().zip([100, 50, 1]).zip(counts);
            let blocks =
                kinds.flat_map(|((kind, all), count)| (0..all).map(move |at| (kind, at < count)));
            let edit = |kind| format!("A 0 1|||{kind}|||b|||REQUIRED|||-NONE-|||0\n");
            String::from_iter(blocks.map(|(kind, has)| {
                format!("S a\n{}\n", if has { edit(kind) } else { String::new() })
            }))
        };
    let files = Files::new()
        .with("gold", m2([100, 50, 1]))
        .with("hyp", m2([25, 50, 1]))
        .with("other", m2([30, 0, 0]));
    let printed = files.printed("errant --gold gold --by-category --against other --samples 100");
    let table = "Category         Share   F0.5 Against Difference\n\
                 DET              99.3%  83.33   55.56     +27.78\n\n";
    assert!(printed.contains(table), "{printed}");
}
