//! Trained models, against the definition of their smoothing.

use std::collections::{BTreeMap, BTreeSet};

use emend_lm::{Counts, LanguageModel, MAX_ORDER};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// The repeats skew the text, so that some samples can estimate their discounts and some cannot.
const WORDS: &[&str] =
    &["a", "a", "a", "a", "b", "b", "c", "-1", r"\end\", "é\u{a0}", "\u{feff}猫", "<unk>"];

type Sentence = Vec<&'static str>;

fn sentence() -> impl Strategy<Value = Sentence> {
    prop::collection::vec(prop::sample::select(WORDS), 0..9)
}

fn text() -> impl Strategy<Value = Vec<Sentence>> {
    prop::collection::vec(sentence(), 1..30)
}

fn train(order: usize, text: &[Sentence]) -> LanguageModel {
    let mut counts = Counts::new(order);
    text.iter().for_each(|sentence| counts.add(sentence));
    counts.estimate().unwrap()
}

fn framed(sentence: &[&'static str]) -> Sentence {
    [&["<s>"], sentence, &["</s>"]].concat()
}

/// Every word that can be predicted.
fn vocabulary(text: &[Sentence]) -> BTreeSet<&'static str> {
    text.iter().flatten().copied().chain(["<unk>", "</s>"]).collect()
}

/// The textbook's recursion, straight from the text.
fn textbook(order: usize, text: &[Sentence], gram: &[&str]) -> f64 {
    let Some((word, context)) = gram.split_last() else {
        return 1.0 / vocabulary(text).len() as f64;
    };
    let sentences: Vec<Sentence> = text.iter().map(|sentence| framed(sentence)).collect();
    let mut words_before = BTreeMap::<&[&str], Vec<&str>>::new();
    for sentence in &sentences {
        for (start, window) in sentence.windows(gram.len()).enumerate() {
            words_before.entry(window).or_default().push(sentence[start.saturating_sub(1)]);
        }
    }
    words_before.remove(&["<s>"][..]);
    let counts: Vec<(&[&str], usize)> = (words_before.into_iter())
        .map(|(gram, before)| match gram.len() == order || gram[0] == "<s>" {
            true => (gram, before.len()),
            false => (gram, BTreeSet::from_iter(before).len()),
        })
        .collect();

    let [n1, n2, n3, n4] = [1, 2, 3, 4].map(|k| counts.iter().filter(|c| c.1 == k).count() as f64);
    let y = n1 / (n1 + 2.0 * n2);
    let mut discounts = [1.0 - 2.0 * y * n2 / n1, 2.0 - 3.0 * y * n3 / n2, 3.0 - 4.0 * y * n4 / n3];
    if n1 * n2 * n3 == 0.0 || discounts.iter().any(|&discount| discount <= 0.0) {
        discounts = [0.5, 1.0, 1.5];
    }

    let shorter = textbook(order, text, &gram[1..]);
    let (mut mass, mut total) = (0.0, 0.0);
    for (other, count) in counts.into_iter().filter(|(other, _)| other.starts_with(context)) {
        let discount = discounts[count.min(3) - 1];
        total += count as f64;
        mass += discount * shorter;
        if other.last() == Some(word) {
            mass += count as f64 - discount;
        }
    }
    if total == 0.0 { shorter } else { mass / total }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn each_contexts_probabilities_sum_to_one(order in 1..7usize, text in text(), new in sentence()) {
        let model = train(order, &text);
        let vocabulary = vocabulary(&text);
        for sentence in text.iter().chain([&new]) {
            for end in 0..=sentence.len() {
                let prob = |&word| {
                    let words = [&sentence[..end], &[word]].concat();
                    model.word_log_probs(&words).nth(end).unwrap().exp()
                };
                let sum: f64 = vocabulary.iter().map(prob).sum();
                prop_assert!((sum - 1.0).abs() < 1e-5, "{sum} after {:?}", &sentence[..end]);
            }
        }
    }

    #[test]
    fn probabilities_are_the_textbooks(order in 1..7usize, text in text(), mut new in sentence()) {
        let model = train(order, &text);
        new.retain(|word| vocabulary(&text).contains(word));
        for sentence in [&text[0], &new] {
            let words = framed(sentence);
            for (found, end) in model.word_log_probs(sentence).zip(2usize..) {
                let expected = textbook(order, &text, &words[end.saturating_sub(order)..end]).ln();
                prop_assert!((found - expected).abs() < 1e-5, "{found}, not {expected}");
            }
        }
    }

    #[test]
    fn both_formats_keep_every_score(order in 1..=MAX_ORDER, text in text(), new in sentence()) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model");
        let trained = train(order, &text);
        trained.write_binary(&path).unwrap();
        let mapped = LanguageModel::open(&path).unwrap();
        // This replaces the very file that is mapped.
        mapped.write_arpa(&path).unwrap();
        for model in [mapped, LanguageModel::open(&path).unwrap()] {
            prop_assert_eq!(model.counts(), trained.counts());
            for sentence in text.iter().chain([&new]) {
                prop_assert_eq!(model.log_prob(sentence), trained.log_prob(sentence));
            }
        }
    }
}

#[test]
fn boundary_marks_are_skipped_and_unspellable_words_are_unknown() {
    let odd = train(3, &[vec!["<s>", "a", "b c", "", "</s>"]]);
    let plain = train(3, &[vec!["a", "<unk>", "<unk>"]]);
    assert_eq!(odd.counts(), plain.counts());
    assert_eq!(odd.log_prob(&["<s>", "a", "b c", "</s>"]), plain.log_prob(&["a", "new"]));
}

#[test]
fn an_empty_text_and_an_impossible_order_are_refused() {
    let refusal = |counts: Counts| counts.estimate().err().unwrap().to_string();
    assert_eq!(refusal(Counts::new(3)), "there is no sentence to train on");
    for order in [0, MAX_ORDER + 1] {
        let mut counts = Counts::new(order);
        counts.add(&["a"]);
        assert_eq!(refusal(counts), format!("the order must be from 1 to 10, not {order}"));
    }
}
