use std::cell::RefCell;
use std::rc::Rc;

use emend_text::edit;
use emend_text::rewrite::{Piece, Rewrite};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Corrector, Rewriter, Search};

/// Each hypothesis makes one replacement, and is less likely than the one before.
struct Replacing(&'static [(&'static str, &'static str)]);

impl Rewriter for Replacing {
    fn rewrite(&self, sentences: &[&str], search: &Search) -> Result<Vec<Vec<Rewrite>>> {
        let list = |sentence: &&str| {
            let rewrite = |(rank, (old, new)): (usize, &(&str, &str))| {
                let text = sentence.replace(old, new);
                let pieces = vec![Piece { end: text.len(), log_prob: 0.0 }; 2];
                Rewrite { text, pieces, score: -1.0 - rank as f32, finished: true }
            };
            self.0.iter().take(search.nbest).enumerate().map(rewrite).collect()
        };
        Ok(sentences.iter().map(list).collect())
    }

    fn fits(&self, _: &str) -> bool {
        true
    }
}

/// Likes the sentences that have its word, and keeps all that it reads.
struct Fond(&'static str, Rc<RefCell<Vec<String>>>);

impl Judge for Fond {
    fn log_probs(&self, sentences: &[&str]) -> Result<Vec<f32>> {
        self.1.borrow_mut().extend(sentences.iter().map(|&text| text.to_owned()));
        Ok(sentences.iter().map(|text| if text.contains(self.0) { 0.0 } else { -9.0 }).collect())
    }
}

fn corrector(model: Replacing, judge: Fond) -> Corrector<Replacing> {
    let reranker = Reranker {
        language_model: None,
        classifier: Some(Box::new(judge)),
        spelling: true,
        per_word: true,
        weights: Features { classifier: 1.0, ..Features::CORRECTOR_ALONE },
    };
    let search = Search { beam: model.0.len(), ..Search::default() };
    Corrector { search, reranker: Some(reranker), ..Corrector::new(model) }
}

fn fond_of(word: &'static str) -> Corrector<Replacing> {
    let model = Replacing(&[("ring", "rang"), ("ring", "rings"), ("Oslo", "Rome"), ("X", "it")]);
    corrector(model, Fond(word, Rc::default()))
}

#[test]
fn a_lower_hypothesis_or_the_source_can_win_but_not_a_forbidden_one() {
    let source = "The **bell ring** in\r\nOslo for `teh`.\r\n";
    for (liked, verb) in [("rings", "rings"), ("ring ", "ring"), ("Rome", "rang"), ("it", "rang")] {
        let corrected = fond_of(liked).correct(source).unwrap().corrected();
        assert_eq!(corrected, source.replace("ring", verb), "{liked}");
    }
}

#[test]
fn a_list_has_the_source_and_each_respelling_once() {
    let mut corrector = corrector(Replacing(&[("ring", "rings"); 2]), Fond("?", Rc::default()));
    corrector.search.nbest = 9;
    let correction = corrector.correct("Teh bell ring untill noon.").unwrap();
    let Checked { span, candidates } = &correction.sentences[0];
    let described = candidates.iter().map(|one| {
        let text = edit::apply(&correction.source, span.clone(), &one.edits);
        format!("{text} {}", one.ranking.as_ref().unwrap().features.substitutions)
    });
    assert_eq!(
        Vec::from_iter(described),
        [
            "Teh bell rings until noon. 2",
            "Teh bell rings untill noon. 1",
            "Teh bell ring until noon. 1",
            "Teh bell ring untill noon. 0",
        ]
    );
}

#[test]
fn the_spell_checker_keeps_to_the_guards_and_mends_a_models_own_slips() {
    let source = "My freind Freind put `freind` in src/freind at https://a.org/freind today.";
    let corrected = fond_of("?").correct(source).unwrap().corrected();
    assert_eq!(corrected, source.replacen("freind", "friend", 1));

    let mut careless = corrector(Replacing(&[("pal", "freind")]), Fond("?", Rc::default()));
    careless.mode.plain = true;
    assert_eq!(careless.correct("He is my pal.").unwrap().corrected(), "He is my friend.");
}

#[test]
fn the_classifier_reads_the_same_prose_in_every_layout() {
    for (layout, source) in [
        (Layout::Prose, "> Well the *bell* don’t\n> ring, (see `a.b`) so so loud."),
        (Layout::Tokenized, "Well the bell do n't ring , ( see http://a.org ) so so loud ."),
    ] {
        let read = Rc::default();
        let model =
            Replacing(&[("Well the bell don't", "Well, the bell doesn't"), ("so so", "so")]);
        let mut corrector = corrector(model, Fond("?", Rc::clone(&read)));
        corrector.mode.layout = layout;
        corrector.correct(source).unwrap();
        let expected = [
            "Well, the bell doesn't ring, (see X) so so loud.",
            "Well the bell don't ring, (see X) so loud.",
            "Well the bell don't ring, (see X) so so loud.",
        ];
        assert_eq!(*read.borrow(), expected);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn only_words_change_and_a_line_depends_on_no_other(
        lines in prop::collection::vec("((the|bell|ring|realy|`realy`|<b>|RING|é|🔔|,|\\.)[ \t]){0,9}\r?\n", 1..4),
    ) {
        let mut corrector = fond_of("rings");
        corrector.mode.layout = Layout::Lines;
        let correct = |text: &str| corrector.correct(text).unwrap().corrected();
        let (source, whole) = (lines.concat(), correct(&lines.concat()));
        prop_assert_eq!(&whole, &lines.iter().map(|line| correct(line)).collect::<String>());
        let undone = whole.replace("rings", "ring").replace("RINGS", "RING");
        prop_assert!(!whole.contains("`really`"));
        prop_assert_eq!(undone.replace("really", "realy"), source);
    }
}
