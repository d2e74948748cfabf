//! The paper's parser recipes, on tiny encoders.

mod common;

use std::fs;
use std::process::Command;

use common::{emend, succeeds};
use serde_json::Value;
use tempfile::{TempDir, tempdir};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// CoNLL-X without lemmas, with spaces for tabs.
const TREEBANK: &str = "\
1 He _ PRP PRP _ 2 nsubj _ _
2 sees _ VBZ VBZ _ 0 root _ _
3 a _ DT DT _ 4 det _ _
4 dog _ NN NN _ 2 dobj _ _

1 She _ PRP PRP _ 2 nsubj _ _
2 likes _ VBZ VBZ _ 0 root _ _
3 a _ DT DT _ 4 det _ _
4 cat _ NN NN _ 2 dobj _ _
";
const PAIRS: &str = "He see a dog\tHe sees a dog\nShe likes cat\tShe likes a cat\n";
const EDITS: &str = "\
S He see a dog
A 1 2|||R:VERB:SVA|||sees|||REQUIRED|||-NONE-|||0

S She likes cat
A 2 2|||M:DET|||a|||REQUIRED|||-NONE-|||0
";

/// A working directory that is laid out as the paper's recipes expect.
struct Workshop(TempDir);

impl Workshop {
    fn new() -> Self {
        let (workshop, treebank) = (Self(tempdir().unwrap()), TREEBANK.replace(' ', "\t"));
        for (name, text) in [
            ("data/ptb/train.conllx", treebank.as_str()),
            ("data/ptb/dev.conllx", &treebank),
            ("data/clang8/clang8.tsv", PAIRS),
            ("data/wi+locness/dev.m2", EDITS),
            ("essay.txt", "He see a dog\nShe likes cat\n"),
        ] {
            let path = workshop.0.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        workshop
    }

    fn run(&self, mut emend: Command, arguments: &str) -> String {
        succeeds(emend.current_dir(self.0.path()).args(arguments.split_whitespace()))
    }

    /// Trains the teacher and then GOPar, with `options` on top of each recipe.
    fn train(&self, emend: fn() -> Command, options: &str) {
        for (recipe, base) in [("teacher", "tiny-roberta"), ("gopar", "tiny-electra")] {
            let mut emend = emend();
            emend.args(["train", &format!("{ROOT}/recipes/paper/{recipe}.toml")]);
            emend.args(["--set", &format!("model.base={ROOT}/tests/fixtures/{base}")]);
            let narrow = "--set parser.arc_width=16 --set parser.label_width=8";
            self.run(emend, &format!("--out runs/paper-{recipe} {narrow} {options}"));
        }
    }

    /// Each word's `head/relation`.
    fn parse(&self, emend: Command, options: &str) -> String {
        let trees = self.run(emend, &format!("parse --lines essay.txt {options}"));
        let rows = trees.lines().map(|line| line.split('\t').collect::<Vec<_>>());
        let arcs: Vec<_> = rows.filter_map(|row| Some(row.get(6..8)?.join("/"))).collect();
        arcs.join(" ")
    }

    fn logged(&self, recipe: &str, field: &str) -> Vec<f64> {
        let path = self.0.path().join(format!("runs/paper-{recipe}/log.jsonl"));
        let log = fs::read_to_string(path).unwrap();
        let events = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.filter_map(|event| event[field].as_f64()).collect()
    }
}

#[test]
fn the_papers_recipes_train_a_gopar_fully_or_with_lora() {
    // Random encoders need more steps, and larger ones, than pretrained encoders do.
    let longer = "--set stage.0.epochs=100 --set stage.0.validate_every=50 \
        --set stage.0.learning_rate=5e-3 --set stage.0.head_learning_rate=2e-2";
    for tuning in ["", "--set model.lora={rank=4,alpha=8}"] {
        let workshop = Workshop::new();
        workshop.train(emend, &format!("{longer} {tuning}"));
        assert_eq!(
            workshop.parse(emend(), "--model runs/paper-gopar"),
            "2/nsubj 0/S 4/det 2/dobj 2/nsubj 0/root 2/M"
        );
        let rates = workshop.logged("gopar", "learning_rate");
        assert!(rates[8] < rates[9] && rates[9] > rates[11], "no peak after a tenth: {rates:?}");
    }
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn a_simulated_gpu_trains_the_papers_recipes_as_the_cpu_does() {
    let (cpu, gpu) = (Workshop::new(), Workshop::new());
    let options = "--set stage.0.epochs=3 --set stage.0.validate_every=3 \
        --set stage.0.head_learning_rate=2e-2 --precision f32 --device";
    cpu.train(emend, &format!("{options} cpu"));
    gpu.train(common::simulated, &format!("{options} cuda"));
    for field in ["loss", "gradient_norm"] {
        let [cpu, gpu] = [&cpu, &gpu].map(|workshop| workshop.logged("teacher", field));
        assert!(cpu.len() >= 3 && cpu.len() == gpu.len(), "{cpu:?}, {gpu:?}");
        assert!(cpu.iter().zip(&gpu).all(|(a, b)| (a - b).abs() <= 1e-3 * a), "{cpu:?}, {gpu:?}");
    }
    // Each device's teacher parses in its own precision, so their GOPars may learn other trees.
    let options = "--model runs/paper-gopar --precision f32 --device";
    assert_eq!(
        gpu.parse(common::simulated(), &format!("{options} cuda")),
        gpu.parse(emend(), &format!("{options} cpu"))
    );
}
