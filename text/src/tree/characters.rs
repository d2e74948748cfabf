//! Trees over characters, on which Chinese is parsed without first being cut into words.

use super::tokens::NO_SPACE_AFTER;
use super::{Tree, UNSPECIFIED, Word};
use crate::chinese;

/// The relation of a character to the next one of its word.
const INSIDE_WORD: &str = "app";

impl Tree {
    /// As [`Tree::from_text`], with a word for each character.
    pub fn from_characters(text: &str) -> Self {
        let spaced = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let words = chinese::characters(text).map(|at| {
            let touches_next = text[at.end..].starts_with(|c: char| !c.is_whitespace());
            let misc = if touches_next { NO_SPACE_AFTER } else { UNSPECIFIED }.to_owned();
            Word { misc, ..Word::new(&text[at]) }
        });
        let comments = vec![format!("text = {spaced}")];
        Self { comments, words: words.collect(), multiwords: Vec::new() }
    }

    /// Each character depends on the next of its word. The last takes the word's relation, and
    /// depends on the last character of the word's head. All keep the word's tags.
    pub fn into_characters(self) -> Self {
        let spellings: Vec<Vec<&str>> = self.words.iter().map(|word| spell(&word.form)).collect();
        // The position of each word's last character, after the root's 0.
        let mut lasts = vec![0];
        for spelling in &spellings {
            lasts.push(lasts[lasts.len() - 1] + spelling.len());
        }
        let mut characters = Vec::new();
        for ((word, spelling), &last) in self.words.iter().zip(&spellings).zip(&lasts[1..]) {
            for &form in spelling {
                let position = characters.len() + 1;
                let (head, relation, misc) = match position == last {
                    true => (lasts[word.head], &*word.relation, &*word.misc),
                    false => (position + 1, INSIDE_WORD, NO_SPACE_AFTER),
                };
                characters.push(Word {
                    upos: word.upos.clone(),
                    xpos: word.xpos.clone(),
                    head,
                    relation: relation.to_owned(),
                    misc: misc.to_owned(),
                    ..Word::new(form)
                });
            }
        }
        Self { comments: self.comments, words: characters, multiwords: Vec::new() }
    }
}

/// At least one token, so that even a blank word can be a head.
fn spell(form: &str) -> Vec<&str> {
    let characters: Vec<&str> = chinese::characters(form).map(|at| &form[at]).collect();
    if characters.is_empty() { vec![UNSPECIFIED] } else { characters }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::tree::check_heads;

    fn tree<'a>(words: impl IntoIterator<Item = (&'a str, usize, &'a str)>) -> Tree {
        let word = |(form, head, relation): (&str, usize, &str)| Word {
            head,
            relation: relation.to_owned(),
            ..Word::new(form)
        };
        Tree { words: words.into_iter().map(word).collect(), ..Tree::default() }
    }

    #[test]
    fn a_word_is_a_chain_that_ends_in_its_last_character() {
        let tree = tree([("我们", 2, "nsubj"), ("喜欢", 0, "root"), ("K9", 2, "obj")]);
        let show = |word: &Word| format!("{}/{}/{}", word.form, word.head, word.relation);
        let shown: Vec<String> = tree.into_characters().words.iter().map(show).collect();
        assert_eq!(shown.join(" "), "我/2/app 们/4/nsubj 喜/4/app 欢/0/root K/6/app 9/4/obj");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_word_tree_gives_a_tree_over_the_tokens_of_its_text(
            words in prop::collection::vec(("[我𠮷é。][ a书]{0,3}", any::<usize>()), 1..9),
        ) {
            let heads = (0..).zip(&words).map(|(before, (form, choice))| {
                (form.as_str(), if before == 0 { 0 } else { 1 + choice % before }, "dep")
            });
            let characters = tree(heads).into_characters();
            prop_assert_eq!(check_heads(&characters.heads()), Ok(()));
            let text: String = words.iter().map(|(form, _)| form.as_str()).collect();
            let raw = Tree::from_characters(&text);
            prop_assert_eq!(characters.forms(), raw.forms());
            prop_assert_eq!(characters.clone().into_characters(), characters);
        }
    }
}
