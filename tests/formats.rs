//! Checkpoints in each format that the hub has. `fixtures/make_tiny_formats.py` makes them.

mod common;

use std::fs;
use std::path::Path;
use std::process::Command;

use common::{TINY_BART, emend, fails, succeeds, tiny_parser};
use tempfile::{TempDir, tempdir};

const FORMATS: &str = "tests/fixtures/tiny-formats";
const TORCH: &str = "pytorch_model.bin";

/// A folder with the named weights, and only the older files of a tokenizer.
fn model(weights: &str) -> TempDir {
    let (folder, formats) = (tempdir().unwrap(), Path::new(FORMATS));
    let weights = fs::read_dir(formats.join(weights)).unwrap().map(|file| file.unwrap().path());
    let others = ["config.json", "byte-pairs/vocab.json", "byte-pairs/merges.txt"];
    for file in weights.chain(others.map(|name| formats.join(name))) {
        fs::copy(&file, folder.path().join(file.file_name().unwrap())).unwrap();
    }
    folder
}

fn export(model: &Path, out: &Path) -> Command {
    let mut command = emend();
    command.arg("export").arg("--model").arg(model).arg("--out").arg(out);
    command
}

/// Every weight, as f32.
fn weights(model: impl AsRef<Path>) -> Vec<u8> {
    let out = tempdir().unwrap();
    succeeds(&mut export(model.as_ref(), out.path()));
    fs::read(out.path().join("model.safetensors")).unwrap()
}

#[track_caller]
fn is_refused(model: &TempDir, cause: &str) {
    fails(&mut export(model.path(), &model.path().join("out")), cause);
}

#[test]
fn every_format_gives_the_same_weights() {
    let expected = weights(model("f32"));
    for format in ["bf16", "f16-shards", "torch", "torch-1.5-f16", "torch-bf16-shards"] {
        assert!(weights(model(format)) == expected, "{format}");
    }
}

#[test]
fn an_adapter_may_be_in_pytorchs_format() {
    let (adapter, original) = (model("torch-adapter"), Path::new("tests/fixtures/tiny-bart-lora"));
    let config = "adapter_config.json";
    fs::copy(original.join(config), adapter.path().join(config)).unwrap();
    assert!(weights(adapter) == weights(original));
}

#[test]
fn the_older_tokenizer_files_give_the_same_corrections() {
    let old = model("f32");
    for name in ["config.json", "model.safetensors"] {
        fs::copy(Path::new(TINY_BART).join(name), old.path().join(name)).unwrap();
    }
    let input = old.path().join("input");
    fs::write(&input, "He see a owl.\nThey need two café.\n").unwrap();
    let correct = |model: &Path| {
        let flags = ["correct", "--plain", "--format=json", "--threads=1", "--model"];
        succeeds(emend().args(flags).arg(model).arg(&input))
    };
    assert_eq!(correct(old.path()), correct(TINY_BART.as_ref()));
}

#[test]
fn a_frozen_base_is_saved_as_one_safetensors_file() {
    let (base, parser) = (model("torch-bf16-shards"), tiny_parser());
    let path = |name| base.path().join(name);
    let syntax = format!("{{ parser = {:?}, blocks = 1, width = 8 }}", parser.path());
    let recipe = format!(
        "model = {{ base = '.', frozen = true, syntax = {syntax} }}\n\
         stage = [{{ max_steps = 1, data = [{{ format = 'tsv', path = 'pairs.tsv' }}] }}]"
    );
    fs::write(path("recipe.toml"), recipe).unwrap();
    fs::write(path("pairs.tsv"), "He see.\tHe sees.\n").unwrap();
    succeeds(emend().current_dir(&base).args(["train", "recipe.toml", "--out=out", "--threads=1"]));
    fs::remove_file(path("out/syntax.json")).unwrap();
    assert!(weights(path("out")) == weights(model("f32")));
}

#[test]
fn a_damaged_pytorch_file_is_named() {
    for format in ["torch", "torch-1.5-f16"] {
        let model = model(format);
        let path = model.path().join(TORCH);
        let whole = fs::read(&path).unwrap();
        for part in [&[][..], b"<html>", &whole[..100], &whole[..whole.len() - 40]] {
            fs::write(&path, part).unwrap();
            is_refused(&model, "pytorch_model.bin is truncated or is not a PyTorch checkpoint");
        }
    }
    // The embeddings fill the middle of the file, and its zip has their checksum.
    let model = model("torch");
    let mut bytes = fs::read(model.path().join(TORCH)).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(model.path().join(TORCH), bytes).unwrap();
    is_refused(&model, "pytorch_model.bin is damaged");
}

#[test]
fn a_pickles_calls_are_not_made() {
    let model = model("torch");
    let witness = model.path().join("called");
    // In Python, this is `{"weight": os.mkdir(witness)}`.
    let pickle = format!("(dVweight\ncos\nmkdir\n(V{}\ntRs.", witness.display());
    fs::write(model.path().join(TORCH), pickle).unwrap();
    is_refused(&model, TORCH);
    assert!(!witness.exists());
}

#[test]
fn shards_must_be_where_their_index_says() {
    let model = model("f16-shards");
    let path = model.path().join("model.safetensors.index.json");
    let index = fs::read_to_string(&path).unwrap();
    for (changed, cause) in [
        (index.replace("model-00001", "model-00009"), "not found in"),
        (index.replace("model-00001", "model-00002"), "index.json says so"),
        (index.replace("model-00001", "../model-00001"), "not a file in its folder"),
        (index.replace("weight_map", "weights"), "index.json: missing field `weight_map`"),
    ] {
        fs::write(&path, changed).unwrap();
        is_refused(&model, cause);
    }
}
