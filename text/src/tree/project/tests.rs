use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::tree::best_heads;

const LIKES: &str = "She/2/nsubj likes/0/root cats/2/dobj ./2/punct";
const LISTEN: &str = "We/2/nsubj listen/0/root to/2/prep loud/5/amod music/3/pobj ./2/punct";

/// Reads `word/head/relation` for each word.
fn tree(text: &str) -> Tree {
    let word = |text: &str| {
        let fields: Vec<&str> = text.split('/').collect();
        Word {
            head: fields[1].parse().unwrap(),
            relation: fields[2].into(),
            ..Word::new(fields[0])
        }
    };
    Tree { words: text.split(' ').map(word).collect(), ..Tree::default() }
}

/// Each edit is the start and end of its source span, then those of its target span.
fn spans(edits: &[[usize; 4]]) -> Vec<Change> {
    edits.iter().map(|&[a, b, c, d]| Change { source: a..b, target: c..d }).collect()
}

#[track_caller]
fn check(target: &str, edits: &[[usize; 4]], expected: &str) {
    let expected = tree(expected);
    assert_eq!(project(&tree(target), &expected.forms(), &spans(edits)).as_ref(), Ok(&expected));
}

#[test]
fn redundant_words_chain_to_the_right() {
    let expected = "She/2/nsubj like/0/S all/4/R the/5/R cats/2/dobj ./2/punct";
    check(LIKES, &[[1, 4, 1, 2]], expected);
    check(LIKES, &[[1, 2, 1, 2], [2, 3, 2, 2], [3, 4, 2, 2]], expected);
}

#[test]
fn the_children_of_a_missing_word_move_up() {
    let edits = [[2, 2, 2, 3], [4, 4, 5, 6]];
    check(LISTEN, &edits, "We/2/nsubj listen/0/root loud/4/M music/2/pobj");
}

#[test]
fn the_leftmost_child_replaces_a_missing_root() {
    let target = "He/2/nsubj has/0/root two/4/num dogs/2/dobj ./2/punct";
    check(target, &[[1, 1, 1, 2], [1, 2, 2, 3]], "He/0/nsubj too/3/S dogs/1/dobj ./1/punct");
}

#[test]
fn consecutive_missing_words_give_one_label_and_a_final_one_none() {
    check(LISTEN, &[[2, 2, 2, 4], [3, 3, 5, 6]], "We/2/nsubj listen/0/root music/2/M");
}

#[test]
fn heads_stay_with_positions_when_words_are_reordered() {
    check(LIKES, &[[0, 3, 0, 3]], "cats/2/S likes/0/S She/2/S ./2/punct");
}

#[test]
fn a_redundant_word_hides_a_missing_one_before_it() {
    let expected = "We/2/nsubj listen/0/root a/4/R loud/5/amod music/2/pobj ./2/punct";
    check(LISTEN, &[[2, 2, 2, 3], [2, 3, 3, 3]], expected);
}

#[test]
fn a_redundant_word_moves_up_from_a_missing_one_after_it() {
    let expected = "We/2/nsubj listen/0/root a/2/R loud/5/M music/2/pobj ./2/punct";
    check(LISTEN, &[[2, 3, 2, 2], [3, 3, 2, 3]], expected);
}

#[test]
fn redundant_final_words_go_under_the_last_other_word() {
    check(LIKES, &[[4, 6, 4, 4]], &format!("{LIKES} !/4/R ?/4/R"));
}

#[test]
fn an_edit_merged_over_a_change_of_case_loses_no_word() {
    check("The/2/det dogs/3/nsubj bark/0/root", &[[0, 1, 0, 2]], "Dogs/2/S bark/0/M");
    check("Dogs/2/nsubj bark/0/root", &[[0, 2, 0, 1]], "The/3/S dogs/3/R bark/0/root");
}

#[test]
fn only_words_of_the_target_keep_its_tags() {
    let mut target = tree(LIKES);
    target.words.iter_mut().for_each(|word| word.upos = "X".into());
    let source = ["She", "like", "a", "cats"];
    let projected = project(&target, &source, &spans(&[[1, 3, 1, 2], [4, 4, 3, 4]])).unwrap();
    assert!(projected.words.iter().map(|word| &word.upos).eq(["X", "_", "_", "X"]));
}

#[test]
fn unusable_pairs_are_refused() {
    let source = ["She", "like", "cats", "."];
    for edits in [&[][..], &[[1, 2, 1, 3]], &[[1, 9, 1, 9]], &[[1, 3, 1, 3], [2, 3, 2, 3]]] {
        assert_eq!(project(&tree(LIKES), &source, &spans(edits)), Err(Error::WrongEdits));
    }
    assert_eq!(project(&tree(LIKES), &source[..0], &[]), Err(Error::EmptySide));
    assert!(matches!(project(&tree("a/1/dep"), &["a"], &[]), Err(Error::NotATree(_))));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        ..Default::default()
    })]

    #[test]
    fn any_edits_give_one_tree_over_the_source(
        stretches in vec((any::<bool>(), 0..3usize, 0..3usize), 1..6),
        scores in vec(0..99u8, 61),
    ) {
        let (mut source, mut target, mut edits) = (Vec::new(), Vec::new(), Vec::new());
        for (is_edit, written, corrected) in stretches {
            let (from, to) = (source.len(), target.len());
            target.extend((to..to + corrected).map(|index| format!("t{index}")));
            if is_edit {
                source.extend((from..from + written).map(|index| format!("s{index}")));
                edits.push(Change { source: from..source.len(), target: to..target.len() });
            } else {
                source.extend_from_slice(&target[to..]);
            }
        }
        let mut target = Tree::from_forms(target);
        let heads = best_heads(target.words.len(), |d, h| scores[(d * 11 + h) % 61].into());
        target.words.iter_mut().zip(heads).for_each(|(word, head)| word.head = head);

        let projected = project(&target, &source, &edits);
        if source.is_empty() || target.words.is_empty() {
            prop_assert_eq!(projected, Err(Error::EmptySide));
        } else {
            let projected = projected.unwrap();
            let aligned = align_and_project(&target, &projected.forms()).unwrap();
            for tree in [&projected, &aligned] {
                prop_assert_eq!(&tree.forms(), &source);
                prop_assert_eq!(check_heads(&tree.heads()), Ok(()));
            }
            for word in &projected.words {
                let is_wrong = word.error().is_some_and(|label| label != ErrorLabel::Missing);
                prop_assert_eq!(is_wrong, word.form.starts_with('s'));
            }
        }
    }
}

#[test]
fn characters_are_projected_as_words_are() {
    let target = tree("他/3/nsubj 再/3/advmod 来/0/root 了/3/aux 。/3/punct");
    let expected = tree("他/4/nsubj 在/4/S 又/4/R 来/0/root 。/4/M");
    assert_eq!(project_characters(&target, &expected.forms()), Ok(expected));
}
