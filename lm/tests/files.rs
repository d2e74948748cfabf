//! Reading model files: other tools' ARPA, and files that are cut short or damaged.

use std::fs;

use emend_lm::{Counts, LanguageModel};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::NamedTempFile;

const PRUNED: &str = include_str!("../../tests/fixtures/tiny-lm/pruned.arpa");
const PRUNED_SCORES: &str = include_str!("../../tests/fixtures/tiny-lm/pruned-scores.tsv");
const TEXT: &str = include_str!("../../tests/fixtures/tiny-lm/text.txt");
const SCORES: &str = include_str!("../../tests/fixtures/tiny-lm/scores.tsv");
const HEADER_LEN: usize = 128;

fn words(sentence: &str) -> Vec<&str> {
    sentence.split(' ').collect()
}

/// The model in `bytes`, or the message that refuses it with the file called FILE.
fn open(bytes: impl AsRef<[u8]>) -> Result<LanguageModel, String> {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let name = file.path().to_str().unwrap();
    LanguageModel::open(file.path()).map_err(|error| format!("{error:#}").replace(name, "FILE"))
}

#[track_caller]
fn refusal(bytes: impl AsRef<[u8]>) -> String {
    open(bytes).err().expect("the file was accepted")
}

fn arpa(model: &LanguageModel) -> String {
    let file = NamedTempFile::new().unwrap();
    model.write_arpa(file.path()).unwrap();
    fs::read_to_string(&file).unwrap()
}

fn binary(model: &LanguageModel) -> Vec<u8> {
    let file = NamedTempFile::new().unwrap();
    model.write_binary(file.path()).unwrap();
    fs::read(&file).unwrap()
}

#[track_caller]
fn assert_scores(model: &LanguageModel, expected: &str) {
    assert!(expected.lines().count() > 10);
    for (score, sentence) in expected.lines().map(|row| row.split_once('\t').unwrap()) {
        let found = model.log_prob(&words(sentence));
        assert!((found - score.parse::<f64>().unwrap()).abs() < 1e-4, "{sentence}: {found}");
    }
}

#[test]
fn scores_match_kenlm_reading_our_arpa() {
    let mut counts = Counts::new(5);
    TEXT.lines().for_each(|line| counts.add(&words(line)));
    let model = counts.estimate().unwrap();
    assert_scores(&model, SCORES);
    assert_scores(&open(arpa(&model)).unwrap(), SCORES);
}

#[test]
fn scores_match_kenlm_on_a_pruned_model() {
    let model = open(PRUNED).unwrap();
    assert_eq!(model.counts(), [7, 8, 5, 1]);
    assert_scores(&model, PRUNED_SCORES);
    assert_scores(&open(arpa(&model)).unwrap(), PRUNED_SCORES);
}

#[test]
fn layout_changes_nothing() {
    for variant in [
        format!("\u{feff}{}", &PRUNED[PRUNED.find('\\').unwrap()..]),
        PRUNED.replace('\n', "\r\n"),
        PRUNED.replace('\n', " \n\n"),
        PRUNED.replace("\n\n", "\n"),
        PRUNED.replace('\t', "  ").replace('=', " = "),
        PRUNED.replace("-99", "-inf"),
        PRUNED.replace("down </s>", "down </s>\t0"),
        PRUNED.trim_end().to_owned(),
    ] {
        assert_scores(&open(variant).unwrap(), PRUNED_SCORES);
    }
}

#[test]
fn a_malformed_arpa_file_is_refused_with_line_and_cause() {
    for (old, new, message) in [
        ("ngram 2=6", "ngram 3=4", "line 6: expected `ngram 2=COUNT`, found `ngram 3=4`"),
        ("ngram 2=6", "ngram 2=-4", "line 6: expected `ngram 2=COUNT`"),
        ("ngram 2=6", "ngram 2=4", "line 26: the header promises 4 2-grams, but there are 6"),
        ("ngram 1=6", "ngram 1=99999999999", "line 18: the header promises 99999999999 1-grams"),
        ("ngram 4=1", "", "line 27: the longest n-grams take no back-off"),
        (r"\3-grams:", r"\4-grams:", r"line 26: expected \3-grams:, found `\4-grams:`"),
        ("-0.9", "-0,9", "line 13: the probability `-0,9` is not a number"),
        ("-0.9", "0.9", "line 13: the log probability 0.9 is above zero"),
        ("-0.23", "NaN", "line 13: the back-off `NaN` is not a number"),
        ("\tdown\t", "\tcat\t", "line 14: `cat` is listed twice"),
        ("down </s>", "the cat", "line 21: `the cat` is listed twice"),
        ("down </s>", "down", "line 20: expected a probability, a 2-gram and perhaps a back-off"),
        ("down </s>", "up </s>", "line 20: `up` is not among the 1-grams"),
        ("sat the cat", "cat the cat", "line 29: its context `cat the` is not listed"),
        (r"\end\", "\\end\\\nmore", r"line 36: there is text after \end\"),
    ] {
        let found = refusal(PRUNED.replace(old, new));
        assert!(found.starts_with(&format!("FILE, {message}")), "{found}");
    }
    assert_eq!(refusal(PRUNED.replace("</s>", "stop")), "FILE: the model has no </s>");
    let long_header: String = (1..=11).map(|n| format!("ngram {n}=1\n")).collect();
    assert!(refusal(format!("\\data\\\n{long_header}")).ends_with("may be at most 10"));
}

#[test]
fn other_kinds_of_file_are_named() {
    assert!(refusal("mmap lm http").contains("KenLM's binary format"));
    assert!(refusal([0x1f, 0x8b, 8]).contains("gzip"));
    assert!(refusal(TEXT).contains("not a language model"));
}

#[test]
fn an_arpa_file_cut_anywhere_is_refused() {
    let body = PRUNED.find("-0.7").unwrap();
    for len in 0..PRUNED.trim_end().len() {
        let message = refusal(&PRUNED[..len]);
        assert!(message.starts_with("FILE, line "), "{message}");
        assert!(len < body || message.contains("truncated"), "{message}");
    }
    let message = refusal(&PRUNED[..PRUNED.find(" </s>").unwrap()]);
    assert_eq!(message, "FILE, line 20: truncated: the file ends after 1 of 6 2-grams");
}

#[test]
fn a_binary_file_of_the_wrong_length_or_version_is_refused() {
    let mut bytes = binary(&open(PRUNED).unwrap());
    for len in 0..bytes.len() {
        let message = refusal(&bytes[..len]);
        assert!(len < 8 || message.starts_with("FILE: truncated"), "{message}");
    }
    bytes.push(0);
    assert!(refusal(&bytes).starts_with("FILE: damaged: expected"));
    bytes[8] = 2;
    assert_eq!(refusal(&bytes), "FILE: format version 2, but this emend reads version 1");
}

#[test]
fn damage_to_any_byte_is_found_and_causes_no_panic() {
    let intact = binary(&open(PRUNED).unwrap());
    for index in 0..intact.len() {
        let mut bytes = intact.clone();
        bytes[index] ^= 0x81;
        if let Ok(model) = open(&bytes) {
            assert!(index >= HEADER_LEN && model.verify().is_err(), "byte {index}");
            model.log_prob(&words("the cat sat down zebra"));
        }
    }
}

#[test]
fn a_look_up_ends_even_if_damage_leaves_no_slot_empty() {
    let mut bytes = binary(&open(PRUNED).unwrap());
    for field in bytes[HEADER_LEN..].chunks_mut(8).filter(|field| *field == [0; 8]) {
        field.fill(1);
    }
    assert!(open(&bytes).unwrap().log_prob(&words("down the zebra the")).is_finite());
}

#[test]
fn a_failed_write_leaves_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    let mut bytes = binary(&open(PRUNED).unwrap());
    assert!(open(&bytes).unwrap().write_binary(folder.path()).is_err());
    *bytes.last_mut().unwrap() ^= 1;
    assert!(open(&bytes).unwrap().write_arpa(&folder.path().join("model.arpa")).is_err());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_edited_arpa_file_is_refused_or_usable(
        start in 0..PRUNED.len(),
        len in 0..6usize,
        new in r"[-0-9.e \t\n\\=é]{0,3}|cat|<s>|inf",
    ) {
        let mut text = PRUNED.to_owned();
        text.replace_range(start..PRUNED.len().min(start + len), &new);
        match open(text) {
            Ok(model) => prop_assert!(model.log_prob(&words("the cat sat down")).is_finite()),
            Err(message) => prop_assert!(message.starts_with("FILE"), "{message}"),
        }
    }
}
