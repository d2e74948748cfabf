//! Error synthesis, through its public interface.

use emend_corpus::noise::{Noiser, candidates, kinds};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

/// A kind of error, a correct sentence, and that sentence with such an error.
#[rustfmt::skip]
const EXAMPLES: &[(&str, &str, &str)] = &[
    ("article-missing", "An owl is a bird.", "Owl is a bird."),
    ("article-extra", "Nature is full of surprises.", "The nature is full of surprises."),
    ("article-wrong", "We waited an hour.", "We waited a hour."),
    ("determiner", "How many eggs are left?", "How much eggs are left?"),
    ("noun-singular", "She is one of my students.", "She is one of my student."),
    ("noun-plural", "We need more information.", "We need more informations."),
    ("possessive", "My uncle’s car is red.", "My uncle car is red."),
    ("agreement", "The list of names is long.", "The list of names are long."),
    ("agreement", "She doesn’t mind.", "She don’t mind."),
    ("verb-form", "He has written a book.", "He has wrote a book."),
    ("verb-regularised", "We bought a tent.", "We buyed a tent."),
    ("tense", "They moved here two years ago.", "They move here two years ago."),
    ("tense", "If I see her, I will ask.", "If I will see her, I will ask."),
    ("auxiliary-missing", "I'm reading it.", "I reading it."),
    ("auxiliary-extra", "I agree with her.", "I am agree with her."),
    ("auxiliary-extra", "It happened at night.", "It was happened at night."),
    ("preposition-wrong", "It depends on the price.", "It depends of the price."),
    ("preposition-missing", "Please listen to me.", "Please listen me."),
    ("preposition-extra", "We discussed the plan.", "We discussed about the plan."),
    ("pronoun", "My cousin and I play chess.", "Me and my cousin play chess."),
    ("subject", "I stayed because it was late.", "I stayed because was late."),
    ("comparison", "Trains are faster than buses.", "Trains are more faster than buses."),
    ("word-form", "The play was very successful.", "The play was very success."),
    ("word-choice", "He made a mistake.", "He did a mistake."),
    ("negation", "I didn't see anything.", "I didn't see nothing."),
    ("conjunction", "Although it rained, we left.", "Although it rained, but we left."),
    ("word-order", "I wonder where she is.", "I wonder where is she."),
    ("comma-missing", "However, nobody came.", "However nobody came."),
    ("comma-extra", "I think that it works.", "I think, that it works."),
    ("run-on", "It is late. We should go.", "It is late, we should go."),
    ("case", "Then I left.", "Then i left."),
    ("apostrophe", "We can't stay.", "We cant stay."),
    ("spacing", "It rains a lot.", "It rains alot."),
    ("doubled", "Open the door.", "Open the the door."),
    ("misspelling", "It is necessary.", "It is neccessary."),
];

fn rng(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

#[test]
fn every_kind_makes_its_example() {
    for (kind, correct, wrong) in EXAMPLES {
        let made = candidates(correct);
        assert!(made.iter().any(|c| c.kinds == [*kind] && c.text == *wrong), "{kind}: {wrong}");
    }
    for kind in kinds() {
        assert!(EXAMPLES.iter().any(|example| example.0 == kind), "{kind} has no example");
    }
}

#[test]
fn every_error_changes_the_sentence_and_spaces_it_normally() {
    for (_, correct, _) in EXAMPLES {
        for error in candidates(correct) {
            let text = error.text;
            assert_ne!(text, *correct);
            assert!(text == text.trim() && !text.contains("  ") && !text.contains(" ,"), "{text}");
        }
    }
}

#[test]
fn names_numbers_addresses_and_spacing_survive() {
    let kept = ["Okonkwo", "McAllister", "1,250.75", "https://example.org/a_b?c=1", "\t🙂\r"];
    let sentence =
        "Okonkwo and McAllister paid 1,250.75 at https://example.org/a_b?c=1 today.\t🙂\r";
    for seed in 0..100 {
        let noisy = Noiser::new(4.0).corrupt(sentence, &mut rng(seed));
        assert!(kept.iter().all(|part| noisy.contains(part)), "{noisy}");
    }
}

#[test]
fn british_and_american_usage_is_not_an_error() {
    for (one, other) in [
        ("I like the colour.", "I like the color."),
        ("We travelled far.", "We traveled far."),
        ("It is in the centre.", "It is in the center."),
        ("They have a licence.", "They have a license."),
        ("The team is winning.", "The team are winning."),
        ("I rest at the weekend.", "I rest on the weekend."),
        ("She learnt it.", "She learned it."),
    ] {
        assert!(candidates(one).iter().all(|error| error.text != other), "{other}");
        assert!(candidates(other).iter().all(|error| error.text != one), "{one}");
    }
}

#[test]
fn a_quarter_stay_clean_and_the_rest_get_an_error_in_nine_words() {
    let sentence = "The children in our street have built a small house in the tree behind the old school building.";
    let mut rng = rng(0);
    let counts: Vec<usize> = (0..300)
        .map(|_| Noiser::new(1.0).corrupt_with_kinds(sentence, &mut rng).kinds.len())
        .filter(|&count| count > 0)
        .collect();
    assert!((200..250).contains(&counts.len()), "{} of 300 changed", counts.len());
    let words_per_error = (18 * counts.len()) as f64 / counts.iter().sum::<usize>() as f64;
    assert!((8.0..10.5).contains(&words_per_error), "{words_per_error}");
}

/// Arbitrary Unicode among words and marks that trigger rules.
fn text() -> impl Strategy<Value = String> {
    let words = "(The|the|a|I|It|is|has|dogs|walked|of|to|can|n't|’s|better|İ|K|[,.?;'\"“(]) ?";
    prop::collection::vec(prop_oneof![5 => words, 1 => "(?s).{0,4}"], 0..14)
        .prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_is_corrupted_the_same_way_by_one_seed(text in text(), seed: u64) {
        let noiser = Noiser::new(3.0);
        prop_assert_eq!(noiser.corrupt(&text, &mut rng(seed)), noiser.corrupt(&text, &mut rng(seed)));
    }

    #[test]
    fn a_rate_of_zero_changes_nothing(text in text(), seed: u64) {
        prop_assert_eq!(Noiser::new(0.0).corrupt(&text, &mut rng(seed)), text);
    }
}
