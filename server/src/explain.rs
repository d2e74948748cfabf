//! Error types in a writer's words.

use emend_text::edit::Edit;

/// LanguageTool's categories, by which clients colour matches and switch them off.
#[derive(Clone, Copy, PartialEq)]
pub struct Category {
    pub id: &'static str,
    pub name: &'static str,
    pub issue_type: &'static str,
}

const GRAMMAR: Category = Category { id: "GRAMMAR", name: "Grammar", issue_type: "grammar" };
pub const TYPOS: Category =
    Category { id: "TYPOS", name: "Possible Typo", issue_type: "misspelling" };
const PUNCTUATION: Category =
    Category { id: "PUNCTUATION", name: "Punctuation", issue_type: "typographical" };
const CASING: Category =
    Category { id: "CASING", name: "Capitalization", issue_type: "typographical" };

/// ERRANT's category, a title, what to call a missing or needless word, and why one is replaced.
#[rustfmt::skip]
const TYPES: [(&str, &str, &str, &str); 24] = [
    ("ADJ", "Adjective", "An adjective", "Another adjective may fit better."),
    ("ADJ:FORM", "Adjective form", "A comparison", "This comparative or superlative seems wrong."),
    ("ADV", "Adverb", "An adverb", "Another adverb may fit better."),
    ("CONJ", "Conjunction", "A conjunction", "Another conjunction may fit better."),
    ("CONTR", "Contraction", "A contraction", "This contraction seems wrong."),
    ("DET", "Determiner", "An article or determiner", "This article or determiner seems wrong."),
    ("MORPH", "Word form", "A word", "Another form of this word seems to be needed."),
    ("NOUN", "Noun", "A noun", "Another noun may fit better."),
    ("NOUN:INFL", "Noun inflection", "A noun", "This noun seems misspelt, or wrongly made plural."),
    ("NOUN:NUM", "Singular or plural", "A noun", "Check whether this noun is singular or plural."),
    ("NOUN:POSS", "Possessive", "A possessive ending", "This possessive seems wrong."),
    ("ORTH", "Capitals or spacing", "A space", "Check the capitals or the spacing here."),
    ("PART", "Particle", "A particle", "The verb seems to take another particle."),
    ("PREP", "Preposition", "A preposition", "Another preposition seems to be needed."),
    ("PRON", "Pronoun", "A pronoun", "Another pronoun seems to be needed."),
    ("PUNCT", "Punctuation", "A punctuation mark", "Other punctuation seems to be needed."),
    ("SPELL", "Spelling", "A word", "This word seems to be misspelt."),
    ("VERB", "Verb", "A verb", "Another verb may fit better."),
    ("VERB:FORM", "Verb form", "Part of the verb", "Another form of this verb seems to be needed."),
    ("VERB:INFL", "Verb inflection", "A verb", "This verb seems misspelt, or wrongly inflected."),
    ("VERB:SVA", "Agreement", "A verb", "The verb does not seem to agree with its subject."),
    ("VERB:TENSE", "Verb tense", "An auxiliary verb", "Another tense seems to be needed."),
    ("WO", "Word order", "A word", "These words seem to be out of order."),
    ("OTHER", "Wording", "Something", "This wording seems wrong."),
];

pub struct Explanation {
    pub rule: String,
    pub title: &'static str,
    pub message: String,
    pub category: Category,
}

/// An edit with no type, or a Chinese one, is explained by what it does.
pub fn explain(edit: &Edit) -> Explanation {
    let operation = match (edit.original.is_empty(), edit.replacement.is_empty()) {
        (true, _) => "M",
        (_, true) => "U",
        _ => "R",
    };
    let kind = edit.kind.as_deref().and_then(|kind| kind.split_once(':'));
    let (operation, category) = kind.unwrap_or((operation, "OTHER"));
    let [known @ .., other] = &TYPES;
    let &(name, title, word, replaced) =
        known.iter().find(|row| row.0 == category).unwrap_or(other);
    let message = match operation {
        "M" => format!("{word} seems to be missing."),
        "U" => format!("{word} seems unnecessary here."),
        _ => replaced.to_owned(),
    };
    // ERRANT gives these three to a word that is not in the dictionary.
    let category = match name {
        "SPELL" | "NOUN:INFL" | "VERB:INFL" => TYPOS,
        "PUNCT" => PUNCTUATION,
        "ORTH" => CASING,
        _ => GRAMMAR,
    };
    // ltex-ls applies the user's dictionary only to a rule whose name ends like this.
    let ending = if category == TYPOS { "_SPELLER_RULE" } else { "" };
    let rule = format!("{operation}_{}{ending}", name.replace(':', "_"));
    Explanation { rule, title, message, category }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn explained(kind: &str, original: &str, replacement: &str) -> (String, String, &'static str) {
        let (original, replacement) = (original.to_owned(), replacement.to_owned());
        let kind = Some(kind.to_owned());
        let edit = Edit { start: 0, end: 0, original, replacement, confidence: 1.0, kind };
        let Explanation { rule, message, category, .. } = explain(&edit);
        (rule, message, category.id)
    }

    #[test]
    fn every_documented_category_has_its_own_message() {
        let manual = include_str!("../../docs/errant.md");
        let rows = ["| Word class", "| Form of a word", "| Others"];
        let rows = manual.lines().filter(|line| rows.iter().any(|row| line.starts_with(row)));
        let mut messages: Vec<String> = (rows.flat_map(|row| row.split('`').skip(1).step_by(2)))
            .map(|category| explained(&format!("R:{category}"), "a", "b").1)
            .collect();
        messages.sort();
        messages.dedup();
        assert_eq!(messages.len(), TYPES.len());
    }

    #[test]
    fn rules_are_named_after_types() {
        let (rule, _, category) = explained("R:SPELL", "teh", "the");
        assert_eq!((&*rule, category), ("R_SPELL_SPELLER_RULE", "TYPOS"));
        assert_eq!(explained("R:VERB:SVA", "go", "goes").0, "R_VERB_SVA");
        assert_eq!(explained("M:PREP", "", "to ").1, "A preposition seems to be missing.");
        // In Chinese, R is a redundant word and not a replaced one.
        assert_eq!(explained("R", "了", "").0, "U_OTHER");
    }
}
