//! Training a parser and `emend parse`, from end to end, on the tiny models.

mod common;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use common::{TINY_BART, emend, fails, succeeds};
use emend_text::tree::Tree;
use emend_text::tree::conll::{self, Columns};
use serde_json::Value;
use tempfile::{TempDir, tempdir_in};

/// A sentence on each line, as form/lemma/UPOS/XPOS/head/relation.
const TREES: &str = "\
He/he/PRON/PRP/2/nsubj sees/see/VERB/VBZ/0/root a/a/DET/DT/4/det dog/dog/NOUN/NN/2/obj
She/she/PRON/PRP/2/nsubj likes/like/VERB/VBZ/0/root a/a/DET/DT/4/det cat/cat/NOUN/NN/2/obj
The/the/DET/DT/2/det dog/dog/NOUN/NN/3/nsubj needs/need/VERB/VBZ/0/root it/it/PRON/PRP/3/obj";

const PAIRS: &str = "He see a dog\tHe sees a dog\nShe likes cat\tShe likes a cat\n";

const RECIPE: &str = r#"
[parser]
arc_width = 16
label_width = 8
[[stage]]
data = [{ format = "conllu", path = "trees.conllu" }]
validation = [{ format = "conllu", path = "trees.conllu" }]
epochs = 40
validate_every = 40
learning_rate = 3e-3
head_learning_rate = 2e-2
[[stage]]
data = [{ format = "conllu", path = "trees.conllu" }, { format = "tsv", path = "pairs.tsv" }]
epochs = 60
learning_rate = 5e-3
head_learning_rate = 2e-2
dropout = 0.05
"#;
const BRIEFLY: [&str; 2] = ["stage.0.epochs=2", "stage.1.epochs=2"];

struct Workshop(TempDir);

impl Workshop {
    fn new() -> Self {
        let workshop = Self(tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        let line = |(id, word): (usize, &str)| {
            let fields: Vec<&str> = word.split('/').collect();
            format!("{id}\t{}\t_\t{}\t_\t_\n", fields[..4].join("\t"), fields[4..].join("\t"))
        };
        let tree = |words: &str| (1..).zip(words.split(' ')).map(line).collect::<String>() + "\n";
        workshop.write("trees.conllu", &TREES.lines().map(tree).collect::<String>());
        workshop.write("pairs.tsv", PAIRS);
        workshop.write("recipe.toml", &format!("[model]\nbase = '{TINY_BART}'\n{RECIPE}"));
        workshop
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    fn train(&self, mut emend: Command, out: &str, settings: &[&str]) -> Command {
        emend.arg("train").arg(self.path("recipe.toml")).arg("--out").arg(self.path(out));
        emend.args(settings.iter().flat_map(|setting| ["--set", setting]));
        emend
    }

    fn command(&self, mut emend: Command, model: &Path, options: &str, text: &str) -> Command {
        emend.args(["parse", "--model"]).arg(model).args(options.split_whitespace());
        emend.arg(self.write("input", text));
        emend
    }

    /// Reading the output back checks that each sentence is one tree.
    fn parse(&self, model: &Path, options: &str, text: &str) -> Vec<Tree> {
        let output = succeeds(&mut self.command(emend(), model, options, text));
        conll::read(&self.write("output", &output), Columns::All).unwrap()
    }

    fn logged(&self, out: &str, field: &str) -> Vec<f64> {
        let log = fs::read_to_string(self.path(out).join("log.jsonl")).unwrap_or_default();
        log.lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok()?[field].as_f64())
            .collect()
    }

    fn assert_same_weights(&self, one: &str, other: &str) {
        for file in ["model.safetensors", "parser.safetensors", "teacher/parser.safetensors"] {
            let [one, other] = [one, other].map(|out| fs::read(self.path(out).join(file)).unwrap());
            assert!(one == other, "{file}");
        }
    }
}

/// One run of the whole recipe, which the tests share.
static GOPAR: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tiny-gopar");
    let _ = fs::remove_dir_all(&folder);
    let (workshop, lora) = (Workshop::new(), "model.lora={rank=4, alpha=8}");
    succeeds(&mut workshop.train(emend(), "out", &[lora]));
    assert_eq!(workshop.logged("out", "las"), [1.0]);
    fs::rename(workshop.path("out"), &folder).unwrap();
    folder
});

fn arcs(tree: &Tree) -> String {
    let arcs = tree.words.iter().map(|word| format!("{}/{}", word.head, word.relation));
    arcs.collect::<Vec<_>>().join(" ")
}

#[test]
fn the_teacher_learns_its_treebank() {
    let workshop = Workshop::new();
    let treebank = fs::read_to_string(workshop.path("trees.conllu")).unwrap();
    let parsed = workshop.parse(&GOPAR.join("teacher"), "--conllu", &treebank);
    assert_eq!(parsed, conll::read(&workshop.path("trees.conllu"), Columns::All).unwrap());
}

#[test]
fn gopar_learns_the_projected_trees() {
    let (workshop, text) = (Workshop::new(), "He see a dog\nShe likes cat\n");
    let marked = workshop.parse(&GOPAR, "--tokenized", text);
    assert_eq!(arcs(&marked[0]), "2/nsubj 0/S 4/det 2/obj");
    assert_eq!(arcs(&marked[1]), "2/nsubj 0/root 2/M");
    for (plain, marked) in
        workshop.parse(&GOPAR, "--lines --no-error-labels", text).iter().zip(marked)
    {
        assert_eq!(plain.heads(), marked.heads());
        assert!(plain.words.iter().all(|word| word.error().is_none()));
    }
}

#[test]
fn each_layout_finds_its_words() {
    let workshop = Workshop::new();
    let words = |options| {
        let trees = workshop.parse(&GOPAR, options, "\u{feff}He can't. We\r\nsee it.\r\n\r\n");
        trees.iter().map(|tree| tree.forms().join(" ")).collect::<Vec<_>>()
    };
    assert_eq!(words("--lines"), ["He ca n't . We", "see it ."]);
    assert_eq!(words("--tokenized"), ["He can't. We", "see it."]);
    let prose = workshop.parse(&GOPAR, "", "He can't. We see it.\n");
    assert_eq!(
        prose.iter().filter_map(Tree::text).collect::<Vec<_>>(),
        ["He can't.", "We see it."]
    );
    assert_eq!(workshop.parse(&GOPAR, "", ""), []);
    assert!(
        succeeds(&mut workshop.command(emend(), &GOPAR, "--format svg", "Go.")).contains("<svg")
    );
}

#[test]
fn long_sentences_and_long_words_give_trees() {
    let text = format!("{}\n{} dog\n", "a dog ".repeat(550), "zq".repeat(1500));
    let trees = Workshop::new().parse(&GOPAR, "--tokenized", &text);
    assert_eq!(trees.iter().map(|tree| tree.words.len()).collect::<Vec<_>>(), [1100, 2]);
}

#[test]
fn a_run_that_gains_its_second_stage_later_reaches_the_same_weights() {
    let workshop = Workshop::new();
    let settings = [&BRIEFLY[..], &["stage.1.data.0.noise=2"]].concat();
    succeeds(&mut workshop.train(emend(), "whole", &settings));
    let recipe = fs::read_to_string(workshop.path("recipe.toml")).unwrap();
    workshop.write("recipe.toml", &recipe[..recipe.rfind("[[stage]]").unwrap()]);
    succeeds(&mut workshop.train(emend(), "grown", &settings[..1]));
    workshop.write("recipe.toml", &recipe);
    succeeds(&mut workshop.train(emend(), "grown", &settings));
    workshop.assert_same_weights("whole", "grown");
}

/// The resumed run has also lost the examples that the teacher made in earlier epochs.
#[test]
fn a_run_killed_inside_each_stage_resumes_to_the_same_weights() {
    let workshop = Workshop::new();
    let settings = [
        ["stage.0.epochs=20", "stage.0.batch_tokens=16", "stage.0.checkpoint_every=3"],
        ["stage.1.epochs=12", "stage.1.batch_tokens=16", "stage.1.checkpoint_every=3"],
        ["stage.0.validate_every=7", "stage.1.data.0.noise=2", "stage.1.data.1.take=3"],
    ];
    let train = |out| workshop.train(emend(), out, settings.as_flattened());
    let steps = |out| workshop.logged(out, "gradient_norm");
    succeeds(&mut train("whole"));
    let all = steps("whole").len();

    for stop in [5, all * 3 / 4] {
        let mut run = train("broken").stderr(Stdio::null()).spawn().unwrap();
        while steps("broken").len() < stop && run.try_wait().unwrap().is_none() {
            thread::sleep(Duration::from_millis(1));
        }
        run.kill().unwrap();
        run.wait().unwrap();
    }
    assert!(workshop.path("broken/teacher").exists());
    succeeds(&mut train("broken"));
    assert_eq!(steps("broken"), steps("whole"));
    workshop.assert_same_weights("whole", "broken");
}

#[test]
fn a_control_character_in_a_treebank_s_tag_does_not_spoil_the_model() {
    let workshop = Workshop::new();
    let treebank = fs::read_to_string(workshop.path("trees.conllu")).unwrap();
    workshop.write("trees.conllu", &treebank.replacen("NOUN", "NOUN\u{7f}", 1));
    succeeds(&mut workshop.train(emend(), "out", &BRIEFLY));
    assert_eq!(workshop.parse(&workshop.path("out"), "", "Go.").len(), 1);
}

#[test]
fn another_encoder_learns_from_a_named_teacher() {
    let workshop = Workshop::new();
    let (base, teacher) = (TINY_BART.replace("tiny-bart", "tiny-electra"), GOPAR.join("teacher"));
    let stage = format!(
        "teacher = '{}'\ndata = [{{ format = 'tsv', path = 'pairs.tsv' }}]",
        teacher.display()
    );
    workshop
        .write("recipe.toml", &format!("[model]\nbase = '{base}'\n[parser]\n[[stage]]\n{stage}"));
    succeeds(&mut workshop.train(
        emend(),
        "out",
        &["stage.0.epochs=40", "stage.0.learning_rate=5e-3"],
    ));
    let trees = workshop.parse(&workshop.path("out"), "--lines", "She likes cat");
    assert_eq!(arcs(&trees[0]), "2/nsubj 0/root 2/M");
}

#[test]
fn mistakes_are_named() {
    let workshop = Workshop::new();
    for (setting, cause) in [
        ("stage.0.data.0={format='tsv', path='pairs.tsv'}", "name a teacher"),
        ("parser.mixed_layers=3", "the encoder has only 2"),
        (&format!("stage.1.teacher={TINY_BART}"), "is not a parser"),
        ("stage.1.data.0.path=pairs.tsv", "pairs.tsv, line 1"),
    ] {
        fails(&mut workshop.train(emend(), "out", &[setting]), cause);
    }
    fails(&mut workshop.command(emend(), Path::new(TINY_BART), "", "Go."), "is not a parser");
    fails(&mut workshop.command(emend(), &GOPAR, "--conllu", "1\tGo\n3\thome\n"), "input, line 2");
    fails(emend().args(["correct", "--model"]).arg(&*GOPAR), "is a parser");
    fails(
        emend().args(["export", "--model"]).arg(&*GOPAR).arg("--out").arg(workshop.path("x")),
        "is a parser",
    );
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn simulated_gpus_train_and_parse_as_the_cpu_does() {
    let (workshop, text) = (Workshop::new(), "He see a dog\nShe likes cat\n");
    let options = "--lines --precision f32 --device";
    assert_eq!(
        succeeds(&mut workshop.command(
            common::simulated(),
            &GOPAR,
            &format!("{options} cuda"),
            text
        )),
        succeeds(&mut workshop.command(emend(), &GOPAR, &format!("{options} cpu"), text)),
    );

    let teacher = format!("stage.1.teacher={}", GOPAR.join("teacher").display());
    let settings = ["stage.0.epochs=2", "stage.1.epochs=1", "precision=f32", &teacher];
    succeeds(&mut workshop.train(emend(), "cpu", &settings));
    let mut on_two = workshop.train(common::simulated(), "gpus", &settings);
    succeeds(on_two.env("CUDA_SIM_DEVICES", "2").args(["--device", "cuda:all"]));
    for field in ["loss", "gradient_norm", "uas"] {
        let [cpu, gpus] = ["cpu", "gpus"].map(|out| workshop.logged(out, field));
        assert_eq!(cpu.len(), gpus.len());
        assert!(cpu.iter().zip(&gpus).all(|(a, b)| (a - b).abs() <= 1e-3 * a), "{cpu:?}, {gpus:?}");
    }
}
