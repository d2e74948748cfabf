use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

type Line<'a> = (usize, usize, &'a str, &'a str);

/// Four tokens, with the start, end, type and correction of each annotator's edits.
fn sentence(annotators: &[&[Line]]) -> Sentence {
    let edit = |&(start, end, kind, correction): &Line| Edit {
        span: start..end,
        kind: kind.to_owned(),
        correction: correction.to_owned(),
    };
    Sentence {
        tokens: ["a", "b", "c", "d"].map(String::from).into(),
        annotators: (0..)
            .zip(annotators.iter().map(|lines| lines.iter().map(edit).collect()))
            .collect(),
    }
}

fn counts(correct: usize, proposed: usize, gold: usize) -> Counts {
    Counts { correct, proposed, gold }
}

#[test]
fn hits_and_misses_take_the_gold_type_and_false_alarms_their_own() {
    let hypothesis = sentence(&[&[(0, 1, "R:NOUN", "x"), (2, 2, "M:DET", "the")]]);
    let gold = sentence(&[&[(0, 1, "R:VERB", "x"), (3, 4, "R:VERB", "y")]]);
    let score = score(&[hypothesis], &[gold], Criterion::Correction).unwrap();
    assert_eq!(score.total, counts(1, 2, 2));
    let expected = [("M:DET".into(), counts(0, 1, 0)), ("R:VERB".into(), counts(1, 1, 2))];
    assert_eq!(score.by_type, expected.into());
}

#[test]
fn detection_ignores_corrections_and_counts_uncorrected_errors() {
    let hypothesis = [sentence(&[&[(0, 2, "R", "x"), (3, 3, "M", "x")]])];
    let gold = [sentence(&[&[(0, 2, "R", "y"), (3, 4, "UNK", "d")]])];
    let total = |criterion| score(&hypothesis, &gold, criterion).unwrap().total;
    assert_eq!(total(Criterion::Correction), counts(0, 2, 1));
    assert_eq!(total(Criterion::Span), counts(1, 2, 2));
    assert_eq!(total(Criterion::Token), counts(3, 3, 3));
}

#[test]
fn the_annotator_is_chosen_by_the_running_totals() {
    let edits = [0, 1, 2, 3].map(|at| (at, at + 1, "R", "x"));
    let others = [0, 1, 2, 3].map(|at| (at, at, "M", "y"));
    let many = [&edits[..1], &others, &others, &others].concat();
    let (hypothesis, gold) = (sentence(&[&edits[..1]]), sentence(&[&[], &many]));
    let total = |hypotheses: &[Sentence], gold: &[Sentence]| {
        score(hypotheses, gold, Criterion::Correction).unwrap().total
    };
    assert_eq!(
        total(std::slice::from_ref(&hypothesis), std::slice::from_ref(&gold)),
        counts(1, 1, 13)
    );
    let perfect = sentence(&[&edits]);
    assert_eq!(total(&[perfect.clone(), hypothesis], &[perfect, gold]), counts(4, 5, 4));
}

#[test]
fn other_sentences_are_refused() {
    let one = sentence(&[&[]]);
    let other = Sentence { tokens: vec!["z".into()], ..one.clone() };
    let gold = [one.clone(), one.clone()];
    let error = |hypotheses: &[Sentence]| check_sources(hypotheses, &gold).unwrap_err();
    assert_eq!(error(&gold[..1]), Error::SentenceCount { hypotheses: 1, gold: 2 });
    assert_eq!(error(&[one, other]), Error::OtherSource { sentence: 2 });
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn repeating_edits_never_raises_the_score(
        starts in prop::array::uniform3(prop::collection::vec(0..3usize, 0..4)),
        repeated in 0..4usize,
    ) {
        let [proposed, first, second] =
            starts.map(|starts| Vec::from_iter(starts.iter().map(|&at| (at, at + 2, "R", "x"))));
        let padded = [&proposed[..], &proposed[..repeated.min(proposed.len())]].concat();
        let gold = [sentence(&[&first, &second])];
        for criterion in [Criterion::Correction, Criterion::Span, Criterion::Token] {
            let f = |edits| score(&[sentence(&[edits])], &gold, criterion).unwrap().total.f();
            prop_assert!(f(&padded) <= f(&proposed));
        }
    }
}
