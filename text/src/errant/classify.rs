//! An edit's error type: its operation, then its category, as in `R:VERB:SVA`.

use super::Change;
use super::class::{Class, NOUN, PART, VERB, is_auxiliary, shared_class, shared_relation};
use super::substitution::Substitution;
use super::token::Token;
use crate::tree::Word;

/// The error type of `change`. The words' relations are spaCy's.
pub fn classify(source: &[Word], target: &[Word], change: &Change) -> String {
    let old = Token::all(&source[change.source.clone()]);
    let new = Token::all(&target[change.target.clone()]);
    if words(&old).map(|word| &word.form).eq(words(&new).map(|word| &word.form)) {
        return "UNK".to_owned();
    }
    // `Dogs` to `The dogs` is about the article.
    let (mut old, mut new) = (&old[..], &new[..]);
    while let ([old_rest @ .., old_last], [new_rest @ .., new_last]) = (old, new)
        && old_last.lower == new_last.lower
        && old.len() + new.len() > 2
    {
        (old, new) = (old_rest, new_rest);
    }
    let category = match (old, new) {
        ([], added) => return format!("M:{}", one_sided(added)),
        (removed, []) => return format!("U:{}", one_sided(removed)),
        _ if lower_case(old).concat() == lower_case(new).concat() => Some("ORTH"),
        _ if sorted(old) == sorted(new) => Some("WO"),
        ([old], [new]) => {
            let follow_auxiliaries = follow_auxiliaries(source, target, change);
            Substitution { old, new, follow_auxiliaries }.category()
        }
        _ => None,
    };
    format!("R:{}", category.unwrap_or_else(|| two_sided(old, new)))
}

/// The category of words that are missing or unnecessary.
fn one_sided(tokens: &[Token]) -> &'static str {
    let is_infinitive_marker = |token: &Token| {
        token.lower == "to" && token.word.upos == "PART" && token.word.relation != "prep"
    };
    match tokens {
        [token] if token.is_possessive() => "NOUN:POSS",
        [token] if token.is_contraction() => "CONTR",
        [token] if is_infinitive_marker(token) => "VERB:FORM",
        _ if words(tokens).all(is_auxiliary) => "VERB:TENSE",
        _ => shared_class(words(tokens))
            .or_else(|| shared_relation(words(tokens)))
            .unwrap_or(if are_verbs_and_particles(words(tokens)) { "VERB" } else { "OTHER" }),
    }
}

/// The category of a replacement that no narrower rule knows. Neither side is empty.
fn two_sided(old: &[Token], new: &[Token]) -> &'static str {
    let all = || words(old).chain(words(new));
    let same_first_lemma = old[0].word.lemma == new[0].word.lemma;
    let same_last_lemma = old[old.len() - 1].word.lemma == new[new.len() - 1].word.lemma;
    let is_owner = |side: &[Token]| words(side).map(Class::of).eq([NOUN, PART]);
    let is_graded = |side: &[Token]| matches!(&*side[0].lower, "more" | "most");
    let are_short = old.len() <= 2 && new.len() <= 2;

    let class = shared_class(all());
    if all().all(is_auxiliary) || (class == Some("VERB") && same_last_lemma) {
        "VERB:TENSE" // eats -> has eaten
    } else if let Some(category) = class.or_else(|| shared_relation(all())) {
        category
    } else if are_verbs_and_particles(all()) {
        if same_last_lemma { "VERB:FORM" } else { "VERB" } // to eat -> eating, to look -> seeing
    } else if (is_owner(old) || is_owner(new)) && same_first_lemma {
        "NOUN:POSS" // friends -> friend 's
    } else if (is_graded(old) || is_graded(new)) && same_last_lemma && are_short {
        "ADJ:FORM" // more free -> freer
    } else {
        "OTHER"
    }
}

/// Whether an auxiliary governs the first word on each side of `change`, and so sets its form.
fn follow_auxiliaries(source: &[Word], target: &[Word], change: &Change) -> bool {
    let sides = [(source, change.source.start), (target, change.target.start)];
    let are_auxiliaries = sides.iter().all(|&(words, at)| is_auxiliary(&words[at]));
    sides.iter().all(|&(words, at)| {
        let first_auxiliary =
            |head: usize| words.iter().find(|word| word.head == head && is_auxiliary(word));
        if are_auxiliaries {
            first_auxiliary(words[at].head).is_some_and(|first| first.form != words[at].form)
        } else {
            first_auxiliary(at + 1).is_some()
        }
    })
}

/// Whether `words` has both of those classes, and no other.
fn are_verbs_and_particles<'a>(words: impl Iterator<Item = &'a Word>) -> bool {
    let mut classes: Vec<Class> = words.map(Class::of).collect();
    classes.dedup();
    classes.len() > 1 && classes.iter().all(|class| [VERB, PART].contains(class))
}

fn words<'a>(tokens: &'a [Token]) -> impl Iterator<Item = &'a Word> {
    tokens.iter().map(|token| token.word)
}

fn lower_case<'a>(tokens: &'a [Token]) -> Vec<&'a str> {
    tokens.iter().map(|token| token.lower.as_str()).collect()
}

fn sorted<'a>(tokens: &'a [Token]) -> Vec<&'a str> {
    let mut forms = lower_case(tokens);
    forms.sort_unstable();
    forms
}
