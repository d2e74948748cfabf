//! Bundles of the tiny models, against the plain executable with the same models.
#![cfg(target_os = "linux")]

mod common;

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use common::{emend, fails, succeeds, tiny_parser};
use emend_engine::Isa;
use serde_json::Value;
use tempfile::{TempDir, tempdir};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
const TEXT: &str = "He see a dog.\nShe want a owl today.\n";
const RERANKER: &str = "format_version = 1\nbeam = 3\nplain = true\nspelling = true\n\
    per_word = false\nlanguage_model = 'model.arpa'\nclassifier = 'classifier'\n\
    [weights]\ncorrector = 1\nlanguage_model = 0.1\nclassifier = 0.1\n\
    substitutions = 0\ndeletions = 0\ninsertions = 0\nlength = 0";
/// Scores as well as text, so that any change to the weights shows.
const CORRECT: &str = "correct --plain --lines --nbest 2 --format json";
const PLAIN: &str = "--model bart";
const EVERYTHING: &str = "--model with-syntax --model lora --parser parser --rerank reranker.toml";

/// A file cannot be run while a process has it open for writing, as one does that another test
/// starts at the wrong moment.
static ALONE: Mutex<()> = Mutex::new(());

/// Each test has a folder of models, which the bundles that are made from it never see.
struct Workshop {
    models: TempDir,
    host: TempDir,
    _alone: std::sync::MutexGuard<'static, ()>,
}

impl Workshop {
    fn new() -> Self {
        let _alone = ALONE.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let workshop = Self { models: tempdir().unwrap(), host: tempdir().unwrap(), _alone };
        let path = |name: &str| workshop.models.path().join(name);
        for (folder, parts) in [
            ("bart", &["tiny-bart"][..]),
            ("t5", &["tiny-flan-t5"]),
            ("lora", &["tiny-bart-lora"]),
            ("with-syntax", &["tiny-bart", "tiny-syntax/slim"]),
            ("classifier", &["tiny-classifiers/bert"]),
            ("tests/fixtures/tiny-bart", &["tiny-bart"]),
            ("tests/fixtures/tiny-bert", &["tiny-bert"]),
        ] {
            fs::create_dir_all(path(folder)).unwrap();
            let files = parts.iter().flat_map(|part| fs::read_dir(Path::new(FIXTURES).join(part)));
            for file in files.flatten().map(Result::unwrap) {
                fs::copy(file.path(), path(folder).join(file.file_name())).unwrap();
            }
        }
        for folder in ["parser", "with-syntax/parser"] {
            fs::rename(tiny_parser().keep(), path(folder)).unwrap();
        }
        fs::copy(Path::new(FIXTURES).join("tiny-lm/pruned.arpa"), path("model.arpa")).unwrap();
        fs::write(path("reranker.toml"), RERANKER).unwrap();
        fs::write(path("input"), TEXT).unwrap();
        workshop
    }

    fn with_input(&self, mut command: Command, arguments: &str) -> Command {
        command.args(arguments.split_whitespace());
        command.stdin(File::open(self.models.path().join("input")).unwrap());
        command
    }

    fn plain(&self, arguments: &str) -> Command {
        let mut command = self.with_input(emend(), arguments);
        command.current_dir(&self.models).arg("--threads=1");
        command
    }

    fn bundle(&self, models: &str) -> PathBuf {
        let path = self.host.path().join("emend");
        succeeds(self.plain(&format!("bundle {models}")).arg("--out").arg(&path));
        path
    }

    /// With an empty environment, in a folder that has only bundles.
    fn bare(&self, bundle: &Path, arguments: &str) -> Command {
        let mut command = self.with_input(Command::new(bundle), arguments);
        command.env_clear().current_dir(&self.host);
        command
    }

    fn run(&self, bundle: &Path, arguments: &str) -> Command {
        self.bare(bundle, &format!("{arguments} --device cpu --threads 1"))
    }
}

#[test]
fn each_command_defaults_to_the_bundled_models() {
    let workshop = Workshop::new();
    let bundle = workshop.bundle(EVERYTHING);
    let cases = [
        (CORRECT, "", EVERYTHING),
        (CORRECT, "--syntax", EVERYTHING),
        (CORRECT, "--no-rerank", "--model with-syntax --model lora --parser parser"),
        (CORRECT, "--model bundled:corrector-2", "--model lora --parser parser"),
        ("parse", "", "--model parser"),
        ("detect --format json", "", "--model parser"),
    ];
    let expected = cases
        .map(|(command, _, models)| succeeds(&mut workshop.plain(&format!("{command} {models}"))));
    assert!(expected[0].contains("\"classifier\":-") && !expected[2].contains("classifier"));
    for folder in ["with-syntax", "lora", "parser", "classifier", "tests"] {
        fs::remove_dir_all(workshop.models.path().join(folder)).unwrap();
    }
    for ((command, flags, _), expected) in cases.iter().zip(&expected) {
        let found = succeeds(&mut workshop.run(&bundle, &format!("{command} {flags}")));
        assert_eq!(found, *expected, "{command} {flags}");
    }
    assert_eq!(fs::read_dir(&workshop.host).unwrap().count(), 1);

    let listing = succeeds(&mut workshop.bare(&bundle, "bundle --check"));
    assert!(listing.ends_with("bundled:language-model\nbundled:reranker\n"), "{listing}");

    let original = fs::read(&bundle).unwrap();
    succeeds(&mut workshop.bare(&bundle, "bundle --out emend --threads 1"));
    assert!(fs::read(&bundle).unwrap() == original, "a bundle's bundle differs from it");
}

#[test]
fn a_bundle_gives_the_same_results_wherever_it_was_packed() {
    let workshop = Workshop::new();
    let bundle = workshop.bundle("--model lora --isa portable");
    for isa in Isa::available().iter().map(Isa::to_string) {
        for precision in ["int8", "bf16", "f32"] {
            let correct = format!("{CORRECT} --precision {precision}");
            assert_eq!(
                succeeds(workshop.run(&bundle, &correct).env("EMEND_ISA", &isa)),
                succeeds(workshop.plain(&format!("{correct} --model lora")).env("EMEND_ISA", &isa)),
                "{precision} on {isa}"
            );
        }
    }
    if cfg!(target_arch = "x86_64") {
        let correct = format!("{CORRECT} --device cuda");
        let on_gpu = |executable: &Path, models: &str| {
            let mut simulator = Command::new(Path::new(FIXTURES).with_file_name("cuda-sim/run"));
            simulator.arg(executable).env_remove("CUDA_VISIBLE_DEVICES");
            succeeds(&mut workshop.with_input(simulator, &format!("{correct} {models}")))
        };
        let plain = Path::new(env!("CARGO_BIN_EXE_emend"));
        assert_eq!(on_gpu(&bundle, ""), on_gpu(plain, "--model tests/fixtures/tiny-bart-lora"));
    }
}

#[test]
fn a_t5_model_keeps_the_prefix_that_it_was_bundled_with() {
    let workshop = Workshop::new();
    let (bundle, correct) =
        (workshop.bundle("--model t5 --prefix help:"), format!("{CORRECT} --model t5"));
    let found = succeeds(&mut workshop.run(&bundle, CORRECT));
    assert_eq!(found, succeeds(workshop.plain(&correct).arg("--prefix=help:")));
    assert_ne!(found, succeeds(&mut workshop.plain(&correct)));
}

#[test]
fn what_was_left_out_is_named_and_can_be_added() {
    let workshop = Workshop::new();
    let bundle = workshop.bundle(PLAIN);
    fails(&mut workshop.run(&bundle, "parse"), "was made without --parser");
    fails(&mut workshop.run(&bundle, "correct --syntax"), "was made without --syntax");
    fails(&mut workshop.run(&bundle, "correct --rerank bundled:reranker"), "has no bundled:rer");

    let parser = workshop.models.path().join("parser");
    succeeds(workshop.bare(&bundle, "bundle --out second --threads 1 --parser").arg(parser));
    assert_eq!(
        succeeds(&mut workshop.run(&bundle.with_file_name("second"), CORRECT)),
        succeeds(&mut workshop.plain(&format!("{CORRECT} {PLAIN} --parser parser")))
    );
}

#[test]
fn a_failure_leaves_the_old_file_and_nothing_else() {
    let workshop = Workshop::new();
    let out = workshop.host.path().join("emend");
    fs::write(&out, "old").unwrap();
    for (flags, cause) in [
        ("--model parser", "is a parser, not a corrector"),
        ("--model bart --syntax", "has no DepGCN"),
        ("--model bart --parser lora", "lora is not a parser"),
        ("--model bart --rerank input", "input"),
    ] {
        fails(workshop.plain(&format!("bundle {flags}")).arg("--out").arg(&out), cause);
    }
    fails(&mut workshop.plain("bundle --model bart --out lora"), "it is not a plain file");
    fails(emend().args(["bundle", "--check"]), "not a bundle");
    assert_eq!(fs::read_to_string(&out).unwrap(), "old");
    assert_eq!(fs::read_dir(&workshop.host).unwrap().count(), 1);
}

fn flip(path: &Path, offset: u64) {
    let (file, mut byte) = (File::options().read(true).write(true).open(path).unwrap(), [0]);
    file.read_exact_at(&mut byte, offset).unwrap();
    file.write_all_at(&[byte[0] ^ 2], offset).unwrap();
}

#[test]
fn a_truncated_or_damaged_bundle_is_refused_with_the_cause() {
    let workshop = Workshop::new();
    let bundle = workshop.bundle(&format!("{PLAIN} --isa {}", Isa::best()));
    let bytes = fs::read(&bundle).unwrap();
    let length = bytes.len() as u64;
    let start = bytes.windows(9).rposition(|window| window == b"{\"blobs\":").unwrap();
    let manifest: Value = serde_json::from_slice(&bytes[start..]).unwrap();
    let blob = |id: &Value, side| {
        manifest["blobs"][id.as_u64().unwrap() as usize][0][side].as_u64().unwrap()
    };
    let (model, matrix) = (&manifest["models"]["bundled:corrector"], "model.shared.weight");
    let packed = model["packed"].as_object().unwrap().values().next().unwrap();
    let (stamp, program_end) =
        (blob(&manifest["program"][0], "end"), blob(&manifest["program"][1], "end"));

    let check = || workshop.bare(&bundle, "bundle --check");
    assert!(succeeds(&mut check()).starts_with("bundled:corrector\t"));
    for (offset, cause) in [
        (stamp + 16, "it has format version 3, and this emend reads 1"),
        (program_end - 1, "damaged: bytes"),
        (blob(&model["files"]["tokenizer"], "start"), "damaged: bytes"),
        (blob(&packed[matrix], "start"), "damaged: bytes"),
        (length - 9, "damaged: its manifest"),
    ] {
        flip(&bundle, offset);
        fails(&mut workshop.run(&bundle, "correct"), cause);
        flip(&bundle, offset);
    }

    // The original of a packed matrix is not even read, until another precision needs it.
    flip(&bundle, blob(&model["files"]["weights"][matrix][2], "start"));
    assert!(succeeds(&mut workshop.run(&bundle, "correct")).starts_with("He sees a dog."));
    fails(&mut workshop.run(&bundle, "correct --precision f32"), "damaged: bytes");
    fails(&mut check(), "damaged: bytes");

    for kept in [length + 1, length - 1, start as u64, program_end] {
        File::options().write(true).open(&bundle).unwrap().set_len(kept).unwrap();
        let fault = if kept > length { "damaged" } else { "truncated or stripped" };
        let cause = format!("{fault}: expected {length} bytes, found {kept}");
        fails(&mut workshop.run(&bundle, "correct"), &cause);
    }
}
