use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::{TempDir, tempdir};

use super::*;
use crate::Tokenizer;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/tiny-formats").join(name)
}

fn open(folder: &Path) -> Result<Tokenizer> {
    Tokenizer::from_json(&convert_in(&Folder::locate(folder.to_str().unwrap())?)?.unwrap().bytes)
}

fn with_file(name: &str, file: &str, change: impl FnOnce(Vec<u8>) -> Vec<u8>) -> TempDir {
    let copy = tempdir().unwrap();
    for entry in fs::read_dir(fixture(name)).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
    }
    let path = copy.path().join(file);
    fs::write(&path, change(fs::read(&path).unwrap())).unwrap();
    copy
}

#[derive(Deserialize)]
struct Expected {
    size: usize,
    cases: Vec<(String, Vec<u32>)>,
}

#[track_caller]
fn assert_agrees(folder: &Path) {
    let tokenizer = open(folder).unwrap();
    let expected = fs::read(folder.join("expected.json")).unwrap();
    let Expected { size, cases } = serde_json::from_slice(&expected).unwrap();
    assert_eq!(tokenizer.vocab_size(), size);
    for (text, ids) in &cases {
        assert_eq!(tokenizer.encode(text).unwrap(), *ids, "{text}");
    }
    let special = ["<pad>", "</s>", "<extra_id_0>", "[CLS]"].map(|token| tokenizer.id_of(token));
    let (plain, ids) = &cases[0];
    let framed = Vec::from_iter(ids.iter().copied().chain(special.into_iter().flatten()));
    assert_eq!(tokenizer.decode(&framed).unwrap().0, *plain);
}

#[test]
fn each_kind_gives_transformers_tokens() {
    for name in ["byte-pairs", "word-piece", "sentence-piece"] {
        assert_agrees(&fixture(name));
    }
}

#[test]
fn lists_may_be_saved_on_windows() {
    let resave = |bytes| {
        let text = String::from_utf8(bytes).unwrap();
        format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")).into_bytes()
    };
    assert_agrees(with_file("byte-pairs", "merges.txt", resave).path());
    assert_agrees(with_file("word-piece", "vocab.txt", resave).path());
}

#[test]
fn a_damaged_file_is_named_with_the_cause() {
    for (name, file, contents, cause) in [
        ("byte-pairs", "merges.txt", "#version: 0.2\na b c", "line 2: expected two tokens"),
        ("byte-pairs", "merges.txt", "# #", "line 1: \"##\" is not in vocab.json"),
        ("byte-pairs", "vocab.json", "{\"a\": 1,", "EOF while parsing"),
        ("byte-pairs", "added_tokens.json", "[]", "invalid type"),
        ("word-piece", "vocab.txt", "a\n", "no line is [UNK]"),
        ("sentence-piece", "spiece.model", "", "it is truncated"),
        ("sentence-piece", "spiece.model", "<html>", "it is truncated or is not a SentencePiece"),
    ] {
        let error = open(with_file(name, file, |_| contents.into()).path()).err().unwrap();
        let message = format!("{error:#}");
        assert!(message.contains(&format!("{file}: {cause}")), "{message}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_sentence_piece_model_is_refused_wherever_it_is_cut(cut: prop::sample::Index) {
        let whole = fs::read(fixture("sentence-piece/spiece.model")).unwrap();
        let part = &whole[..cut.index(whole.len())];
        prop_assert!(sentence_piece::convert(part, Default::default()).is_err());
    }
}
