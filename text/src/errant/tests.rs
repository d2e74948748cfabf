use std::path::PathBuf;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::tree::conll::{self, Columns};

/// Words written as `form` or `form/UPOS`.
fn words(text: &str) -> Vec<Word> {
    let word = |text: &str| {
        let (form, upos) = text.split_once('/').unwrap_or((text, "X"));
        Word { lemma: form.to_lowercase(), upos: upos.to_owned(), ..Word::new(form) }
    };
    text.split_whitespace().map(word).collect()
}

fn spans(source: &str, target: &str) -> Vec<(Range<usize>, Range<usize>)> {
    let changes = changes(&words(source), &words(target)).unwrap();
    changes.into_iter().map(|change| (change.source, change.target)).collect()
}

/// `tests/fixtures/make_errant.py` makes the folder, and says how to check a whole corpus.
#[test]
fn edits_and_types_are_those_of_the_errant_package() {
    let small = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/errant");
    let folder = std::env::var_os("ERRANT_FIXTURE").map_or(small.into(), PathBuf::from);
    let mut trees = conll::read(&folder.join("spacy.conllu"), Columns::All).unwrap().into_iter();
    for expected in m2::read(&folder.join("edits.m2")).unwrap() {
        let source = trees.next().unwrap().words;
        // A sentence that is deleted whole has no second tree.
        let is_deleted = expected.corrected(0).is_empty();
        let target = if is_deleted { Vec::new() } else { trees.next().unwrap().words };
        let found = edits(&source, &target).unwrap();
        assert_eq!(found, expected.annotators[&0], "{}", expected.tokens.join(" "));
    }
    assert_eq!(trees.len(), 0);
}

#[test]
fn moved_words_are_one_change() {
    assert_eq!(spans("I only can go", "I can only go"), [(1..3, 1..3)]);
    assert_eq!(spans("Here it is", "is Here it"), [(0..3, 0..3)]);
}

#[test]
fn the_first_of_a_repeated_word_is_deleted() {
    assert_eq!(spans("the the end", "the end"), [(0..1, 0..0)]);
}

#[test]
fn a_moved_capital_joins_the_insertion() {
    assert_eq!(spans("Dogs/NOUN bark", "The/DET dogs/NOUN bark"), [(0..1, 0..2)]);
}

#[test]
fn a_thousand_unrelated_words_align_and_far_more_are_refused() {
    let sentence = |letter: &str, length: usize| -> Vec<Word> {
        (0..length).map(|number| Word::new(format!("{letter}{}", number % 7))).collect()
    };
    let whole = Change { source: 0..1000, target: 0..300 };
    assert_eq!(changes(&sentence("a", 1000), &sentence("b", 300)), Ok(vec![whole]));
    let refusal = TooLong { original: 3000, target: 2000 };
    assert_eq!(changes(&sentence("a", 3000), &sentence("b", 2000)), Err(refusal));
    assert_eq!(changes(&sentence("a", 3000), &sentence("a", 3000)), Ok(vec![]));
}

fn sentences() -> impl Strategy<Value = Vec<Word>> {
    let word = ("[abAé',-]{1,3}", "NOUN|VERB|DET|PUNCT|PART", "POS|NN|VB|DT|TO|JJ|CD")
        .prop_map(|(form, upos, xpos)| Word { upos, xpos, ..Word::new(form) });
    prop::collection::vec(word, 0..9)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn the_changes_turn_the_source_into_the_target(source in sentences(), target in sentences()) {
        prop_assert!(edits(&source, &target).unwrap().iter().all(|edit| edit.kind != "UNK"));
        let mut rebuilt = Vec::new();
        let mut done = 0;
        for change in changes(&source, &target).unwrap() {
            prop_assert!(!(change.source.is_empty() && change.target.is_empty()));
            rebuilt.extend(&source[done..change.source.start]);
            prop_assert_eq!(rebuilt.len(), change.target.start);
            rebuilt.extend(&target[change.target]);
            done = change.source.end;
        }
        rebuilt.extend(&source[done..]);
        prop_assert!(rebuilt.iter().map(|word| &word.form).eq(target.iter().map(|word| &word.form)));
    }
}
