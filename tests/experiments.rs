//! `emend train` with prerequisites, seeds and tests, on the tiny model.

mod common;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use common::{TINY_BART, emend, fails, succeeds};
use serde_json::Value;
use tempfile::{TempDir, tempdir};

const BASE: &str = r#"
[[stage]]
data = [{ format = "tsv", path = "$data_dir/pairs.tsv" }]
epochs = 20
learning_rate = 3e-3
dropout = 0.05
checkpoint_every = 5
"#;
const ROW: &str = r#"
extends = "base.toml"
seeds = [1, 2]
model.base = "base.toml"
every_stage.epochs = 2
test = [
    { name = "Edits", kind = "m2", gold = "$data_dir/gold.m2", beam = 2 },
    { name = "Fluency", kind = "gleu", source = "$data_dir/source", refs = ["$data_dir/target"], beam = 2 },
    { name = "Blind set", kind = "bea19", source = "$data_dir/source", beam = 2 },
]
"#;
const GOLD: &str = "\
S He sees a dog .
A 3 4|||R:NOUN|||cat|||REQUIRED|||-NONE-|||0
A 0 1|||R:PRON|||She|||REQUIRED|||-NONE-|||0
";

struct Workshop(TempDir);

impl Workshop {
    fn new() -> Self {
        let workshop = Self(tempdir().unwrap());
        workshop.write("recipes/base.toml", &format!("model.base = '{TINY_BART}'\n{BASE}"));
        workshop.write("recipes/row.toml", ROW);
        workshop.write("corpora/pairs.tsv", "He sees a dog.\tHe sees a cat.\n");
        workshop.write("corpora/gold.m2", GOLD);
        workshop.write("corpora/source", "\u{feff}He sees a dog .\r\n\r\n");
        workshop.write("corpora/target", "He sees a cat .\n");
        workshop
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// `arguments` start with the recipe's name and the output folder's.
    fn command(&self, mut emend: Command, arguments: &str) -> Command {
        let words: Vec<&str> = arguments.split(' ').collect();
        emend.current_dir(&self.0).args(["train", &format!("recipes/{}.toml", words[0])]);
        emend.args(["--out", &format!("runs/{}", words[1]), "--set", "data_dir=corpora"]);
        emend.args(["--threads", "1"]).args(&words[2..]);
        emend
    }

    fn train(&self, arguments: &str) -> Command {
        self.command(emend(), arguments)
    }

    /// How many runs were trained, and how many test sets decoded.
    #[track_caller]
    fn work_done(&self, arguments: &str) -> [usize; 2] {
        let output = self.train(arguments).output().unwrap();
        let notes = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{notes}");
        ["the model is in", "running the model"].map(|note| notes.matches(note).count())
    }
}

#[test]
fn one_command_trains_every_seed_and_prints_its_row() {
    let workshop = Workshop::new();
    // The three tests have the same sentences.
    assert_eq!(workshop.work_done("row row"), [4, 2]);
    assert_eq!(workshop.work_done("row row"), [0, 0]);
    assert_eq!(
        succeeds(&mut workshop.train("row row")),
        "row, mean ± standard deviation over seeds [1, 2]\n\
         Edits      P 100.00 ± 0.00  R 50.00 ± 0.00  F0.5 83.33 ± 0.00\n\
         Fluency    GLEU 100.00 ± 0.00\n\
         Blind set  submit runs/row/seed-1/tests/blind-set.zip, runs/row/seed-2/tests/blind-set.zip\n"
    );
    let results: Value = serde_json::from_slice(&workshop.read("runs/row/results.json")).unwrap();
    assert_eq!(results["tests"][0]["mean"]["recall"], 0.5);
    assert_eq!(results["tests"][0]["runs"][1]["file"], "runs/row/seed-2/tests/edits.txt");
    let archive = workshop.read("runs/row/seed-1/tests/blind-set.zip");
    assert!(archive.starts_with(b"PK") && String::from_utf8_lossy(&archive).contains("a cat .\n"));
    let [one, two] =
        [1, 2].map(|seed| workshop.read(&format!("runs/row/seed-{seed}/model.safetensors")));
    assert!(one != two);
}

#[test]
fn rows_share_a_prerequisite_until_it_changes() {
    let workshop = Workshop::new();
    let quick = "--set seeds=[1] --set test=[] --set all:stage.0.epochs=2";
    let work_done =
        |arguments: &str, more: &str| workshop.work_done(&format!("{arguments} {quick}{more}"))[0];
    assert_eq!(work_done("base baseline", ""), 1);
    assert_eq!(work_done("row first", ""), 1, "the baseline's row is the prerequisite");
    fs::remove_dir_all(workshop.path("runs/baseline")).unwrap();
    assert_eq!(work_done("row second", " --set stage.0.dropout=0.2"), 1);
    assert_eq!(work_done("base baseline", ""), 0, "the prerequisite is the baseline's row");

    let rate = " --set base:stage.0.learning_rate=1e-3";
    fails(&mut workshop.train(&format!("row first {quick}{rate}")), "a prerequisite's settings");
    assert_eq!(work_done("row third", rate), 2);
    let own_rate = format!("row first {quick} --set stage.0.learning_rate=1e-3");
    fails(&mut workshop.train(&own_rate), "trained with other settings or data");
    workshop.write("corpora/pairs.tsv", "We go.\tWe go home.\n");
    assert_eq!(work_done("row fourth", ""), 2);
}

#[test]
fn seeds_can_share_their_base() {
    let quick = "row row --set test=[] --set all:stage.0.epochs=2 --set shared_base=true";
    assert_eq!(Workshop::new().work_done(quick), [3, 0]);
}

#[test]
fn a_killed_experiment_resumes_to_the_same_model() {
    let (whole, broken) = (Workshop::new(), Workshop::new());
    let arguments = "row row --set seed=3 --set base:stage.0.epochs=14";
    let row = succeeds(&mut whole.train(arguments));
    let steps = || {
        let runs = fs::read_dir(broken.path("runs/store")).into_iter().flatten().flatten();
        let logs = runs.flat_map(|run| fs::read_to_string(run.path().join("log.jsonl")));
        logs.map(|log| log.matches("\"event\":\"step\"").count()).sum::<usize>()
    };
    let mut run =
        broken.train(arguments).stderr(Stdio::null()).stdout(Stdio::null()).spawn().unwrap();
    while steps() < 8 && run.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    run.kill().unwrap();
    run.wait().unwrap();
    assert_eq!(succeeds(&mut broken.train(arguments)), row);
    assert!(whole.read("runs/row/model.safetensors") == broken.read("runs/row/model.safetensors"));
}

#[test]
fn every_mistake_is_found_before_any_work() {
    let workshop = Workshop::new();
    let mut missing =
        workshop.train("row row --set base:stage.0.data.0.path=$data_dir/nucle/a.tsv");
    missing.args(["--set", "test.Edits.gold=$data_dir/conll14/b.m2"]);
    for part in ["corpora/nucle/a.tsv\n    NUCLE, by a signed form", "corpora/conll14/b.m2"] {
        fails(&mut missing, part);
    }
    for (setting, message) in [
        ("bsae:seed=1", "no recipe of this experiment is called bsae.toml"),
        ("base:model.base=row.toml", "row.toml needs itself"),
        ("model.base=base.toml/teacher", "only /teacher can follow"),
        ("base:model.base=corpora/absent", "no such folder"),
        ("test.Edits.gold=$data_dir/target", "target, line 1"),
        ("stage.0.data.0.path=$data_dir/target", "expected 2 tab-separated columns"),
    ] {
        fails(&mut workshop.train(&format!("row row --set {setting}")), message);
    }
    assert!(!workshop.path("runs").exists());
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn two_simulated_gpus_run_an_experiment_and_one_reports_it() {
    let workshop = Workshop::new();
    let arguments = "row row --device cuda:all --set seed=1 --set all:stage.0.epochs=1 \
        --set test=[{name='a',kind='m2',gold='$data_dir/gold.m2',beam=1}]";
    for _ in 0..2 {
        let mut command = workshop.command(common::simulated(), arguments);
        let row = succeeds(command.env("CUDA_SIM_DEVICES", "2"));
        assert!(row.starts_with("row, seed 1\na  P ") && row.lines().count() == 2, "{row}");
    }
    assert!(
        String::from_utf8_lossy(&workshop.read("runs/row/log.jsonl")).contains("\"processes\":2")
    );
}
