use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::tree::conll;

#[test]
fn words_are_split_as_in_the_treebank() {
    for (text, expected) in [
        ("I can't, cannot and don’t.", "I ca n't , can not and do n’t ."),
        ("Im gonna, but its wont dont.", "I m gon na , but its wo nt do nt ."),
        ("O'Neil's and the girls' 'fun'", "O'Neil 's and the girls ' ' fun '"),
        (
            "A well-known e-mail and/or non-stop call",
            "A well - known e-mail and / or non-stop call",
        ),
        ("Dr. Wu of AT&T, e.g., left the U.S.", "Dr. Wu of AT&T , e.g. , left the U.S ."),
        ("It ended.Then... what?! --no :)", "It ended . Then ... what ?! -- no :)"),
        ("$1,200.50 (5%) at 10:30am on 3/8/00", "$ 1,200.50 ( 5 % ) at 10:30 am on 3/8/00"),
        ("Call 853-3989 for 10-12 days", "Call 853-3989 for 10 - 12 days"),
        ("👨\u{200d}👩 🇬🇧🇫🇷 1\u{fe0f}\u{20e3}!", "👨\u{200d}👩 🇬🇧 🇫🇷 1\u{fe0f}\u{20e3} !"),
        ("नमस्ते, می\u{200c}خواهم.", "नमस्ते , می\u{200c}خواهم ."),
        ("the 2nd of the 1970s, 80's or '90s", "the 2nd of the 1970s , 80's or '90s"),
        (
            "See <http://a.org/b-c's>, a-b@c.de or x-1.doc.",
            "See < http://a.org/b-c's > , a-b@c.de or x-1.doc .",
        ),
    ] {
        let words: Vec<&str> = tokenize(text).into_iter().map(|word| &text[word]).collect();
        assert_eq!(words.join(" "), expected);
    }
}

#[test]
fn a_tree_records_how_its_words_were_written() {
    let mut bytes = Vec::new();
    conll::write(&mut bytes, &Tree::from_text(" No,\n I won't.")).unwrap();
    let expected = "# text = No, I won't.\n1 No SpaceAfter=No\n2 ,\n3 I\n\
                    4-5 won't SpaceAfter=No\n4 wo\n5 n't\n6 .\n\n";
    let filled = String::from_utf8(bytes).unwrap().replace("\t_", "").replace("\t0", "");
    assert_eq!(filled.replace('\t', " "), expected);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        ..Default::default()
    })]

    #[test]
    fn words_cover_all_but_white_space(text in "([anstéİ01'’.,@&/ \n\u{a0}\u{301}\u{200d}\u{600}🇬🙂-]|www\\.|\\.com|n't){0,16}") {
        let words: Vec<&str> = tokenize(&text).into_iter().map(|word| &text[word]).collect();
        prop_assert!(words.iter().all(|word| !word.is_empty()));
        prop_assert_eq!(words.concat(), text.replace(char::is_whitespace, ""));
        let tree = Tree::from_text(&text);
        prop_assert_eq!(tree.forms(), words);
    }
}
