use std::slice;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// A gold edit as (start, end, correction).
type Gold<'a> = (usize, usize, &'a str);

fn sentence(source: &str, annotators: &[&[Gold]]) -> Sentence {
    let edit = |&(start, end, correction): &Gold| Edit {
        span: start..end,
        kind: "OTHER".to_owned(),
        correction: correction.to_owned(),
    };
    Sentence {
        tokens: source.split_whitespace().map(str::to_owned).collect(),
        annotators: (0..)
            .zip(annotators.iter().map(|all| all.iter().map(edit).collect()))
            .collect(),
    }
}

/// Correct and proposed edits against one annotator.
fn counts(source: &str, hypothesis: &str, gold: &[Gold]) -> (usize, usize) {
    let counts = score(&[hypothesis.to_owned()], &[sentence(source, &[gold])]).unwrap();
    assert_eq!(counts.gold, gold.len());
    (counts.correct, counts.proposed)
}

#[test]
fn edits_are_cut_the_way_the_annotator_cut_them() {
    let (source, hypothesis) = ("She walk home fast", "She walks back home fast");
    assert_eq!(counts(source, hypothesis, &[(1, 2, "walks back")]), (1, 1));
    assert_eq!(counts(source, hypothesis, &[(1, 2, "walks"), (2, 2, "back")]), (2, 2));
    assert_eq!(counts(source, hypothesis, &[(1, 3, "walks back home")]), (1, 1));
    assert_eq!(counts(source, hypothesis, &[(1, 2, "walks")]), (1, 2));
}

#[test]
fn an_edit_takes_in_at_most_two_unchanged_tokens() {
    assert_eq!(counts("a b c d", "x b c y", &[]), (0, 1));
    assert_eq!(counts("a b c d e", "x b c d y", &[]), (0, 2));
    assert_eq!(counts("a b c d e", "x b c d y", &[(0, 5, "x b c d y")]), (0, 2));
}

#[test]
fn alternatives_and_deletions_match() {
    assert_eq!(counts("a b c", "a y c", &[(1, 2, "x||y")]), (1, 1));
    assert_eq!(counts("a b c", "a c", &[(1, 2, "x||-NONE-")]), (1, 1));
    assert_eq!(counts("a b c", "a c", &[(1, 2, "")]), (1, 1));
}

#[test]
fn a_gold_insertion_is_claimed_once() {
    assert_eq!(counts("a b", "a x x b", &[(1, 1, "x")]), (1, 2));
    assert_eq!(counts("a b", "a x y b", &[(1, 1, "x"), (1, 1, "y")]), (2, 2));
    assert_eq!(counts("a b", "a z z x b", &[(1, 1, "x")]), (1, 2));
}

#[test]
fn either_sentence_may_be_empty() {
    assert_eq!(counts("a b", "", &[]), (0, 1));
    assert_eq!(counts("", "a b", &[(0, 0, "a b")]), (1, 1));
    assert_eq!(counts("", "", &[]), (0, 0));
}

#[test]
fn the_annotator_is_chosen_by_running_totals() {
    let two_annotators = sentence("a b c d e", &[&[], &[(0, 1, "x"), (4, 5, "y")]]);
    let total = |hypothesis: &str| score(&[hypothesis.into()], slice::from_ref(&two_annotators));
    assert_eq!(total("a b c d e"), Ok(Counts { correct: 0, proposed: 0, gold: 0 }));
    assert_eq!(total("x b c d e"), Ok(Counts { correct: 1, proposed: 1, gold: 2 }));
    // Both give F = 0, and the smaller denominator wins.
    assert_eq!(total("z b c d e"), Ok(Counts { correct: 0, proposed: 1, gold: 0 }));
}

#[test]
fn a_looping_hypothesis_is_one_wrong_edit_however_long() {
    for repeats in [1, 2, 100] {
        let hypothesis = "My shoes are wet .".to_owned() + &" My shoes are wet ,".repeat(repeats);
        assert_eq!(counts("My shoes is wet .", &hypothesis, &[(2, 3, "are")]), (1, 2));
    }
    // With no token in common, every point is on the lattice.
    assert_eq!(counts(&"a ".repeat(20), &"x ".repeat(500), &[(3, 3, "y")]), (0, 1));
}

#[test]
fn a_whole_document_on_one_line_is_refused() {
    let text = "a ".repeat(3000);
    let gold = [sentence(&text, &[])];
    assert_eq!(
        score(&[text], &gold),
        Err(Error::TooLong { line: 1, hypothesis: 3000, original: 3000 })
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn proposed_edits_turn_the_source_into_the_hypothesis(
        source in "([abc] ){0,8}",
        hypothesis in "([abc] ){0,8}",
        (start, length, correction) in (0..8usize, 0..3usize, "([abc] ){0,2}"),
    ) {
        let gold = sentence(&source, &[&[(start, start + length, &correction)]]);
        let [source, hypothesis] = [&source, &hypothesis].map(|s| Vec::from_iter(s.split_whitespace()));
        let lattice = Lattice::new(&source, &hypothesis);
        let rewarded = gold::rewarded_edges(&lattice, &[GoldEdit::new(&gold.annotators[&0][0])]);
        let mut edited = source.clone();
        for edge in search::best_edits(&lattice, &rewarded).into_iter().rev() {
            edited.splice(edge.span(), lattice.correction(edge).iter().copied());
        }
        prop_assert_eq!(&edited, &hypothesis);
    }
}
