//! The category of an edit that replaces one word by another. The first rule that fires wins.

use super::class::{
    ADJ, Class, DET, NOUN, NUM, PART, PREP, PRON, VERB, is_auxiliary, shared_class, shared_relation,
};
use super::stem::stem;
use super::token::Token;
use crate::english::lexicon;
use crate::tree::Word;

/// What is left of a modal before `n't`, and its full form.
const CLIPPED_MODALS: [(&str, &str); 3] = [("ca", "can"), ("sha", "shall"), ("wo", "will")];

type Category = Option<&'static str>;

pub(super) struct Substitution<'a> {
    pub old: &'a Token<'a>,
    pub new: &'a Token<'a>,
    /// Whether an auxiliary governs each of the two.
    pub follow_auxiliaries: bool,
}

impl Substitution<'_> {
    pub fn category(&self) -> Category {
        (self.clitic())
            .or_else(|| self.non_word())
            .or_else(|| self.inflection())
            .or_else(|| self.by_class())
            .or_else(|| self.known_pair())
            .or_else(|| self.by_spelling())
    }

    /// Possessives and contractions; and `was`, the only past tense that agrees.
    fn clitic(&self) -> Category {
        let Self { old, new, .. } = self;
        let [old_class, new_class] = self.classes();
        let is_clipped = |&(clipped, _): &(&str, &str)| self.forms().contains(&clipped);
        if old.is_possessive() || new.is_possessive() {
            Some("NOUN:POSS")
        } else if ((old.is_contraction() || new.is_contraction()) && old_class == new_class)
            || CLIPPED_MODALS.iter().any(|&(clipped, full)| self.swaps(clipped, full))
        {
            Some("CONTR")
        } else if CLIPPED_MODALS.iter().any(is_clipped) {
            Some("VERB:TENSE")
        } else {
            self.swaps("was", "were").then_some("VERB:SVA")
        }
    }

    /// The original is not in the dictionary.
    fn non_word(&self) -> Category {
        let Self { old, new, .. } = self;
        if !old.is_alphabetic()
            || lexicon::is_british(&old.word.form)
            || lexicon::is_british(&old.lower)
        {
            return None;
        }
        if self.share_lemma() {
            return Some(match self.classes() {
                [NOUN, NOUN] => "NOUN:INFL", // informations
                [VERB, VERB] => "VERB:INFL", // getted
                _ => "MORPH",
            });
        }
        let similarity = self.similarity();
        // One slip is a large part of a short word: eles -> else.
        let is_short = old.letters.len().max(new.letters.len()) <= 4;
        if similarity > 0.55 || (is_short && similarity > 0.3) {
            return Some("SPELL");
        }
        Class::of(new.word).category().or(Some("OTHER"))
    }

    /// Two forms of one word.
    fn inflection(&self) -> Category {
        let classes = self.classes();
        if !self.share_lemma() || !classes.iter().all(|class| class.is_open()) {
            return None;
        }
        let by_class = match classes {
            [ADJ, ADJ] => Some("ADJ:FORM"),
            [NOUN, NOUN] => Some("NOUN:NUM"),
            [VERB, VERB] if self.follow_auxiliaries => Some("VERB:FORM"),
            [VERB, VERB] => verb_category(&self.words()).or_else(|| self.auxiliaries()),
            _ => None,
        };
        let is_modifier = |word: &&Word| matches!(&*word.relation, "acomp" | "amod");
        // What is left was often mistagged on the wrong side, so the correction's tag decides.
        by_class
            .or(self.words().iter().all(is_modifier).then_some("ADJ:FORM"))
            .or((classes[0] == ADJ && self.new.word.xpos == "NNS").then_some("NOUN:NUM"))
            .or(verb_category(&[self.new.word]))
            .or(Some("MORPH"))
    }

    fn by_class(&self) -> Category {
        let classes = self.classes();
        let [old, new] = self.words();
        if classes.iter().all(|class| class.is_open())
            && stem(&self.old.lower) == stem(&self.new.lower)
        {
            return Some("MORPH");
        }
        let are = |one: Class, other: Class| classes == [one, other] || classes == [other, one];
        let is_particle =
            matches!((&*old.relation, &*new.relation), ("prt", "prep") | ("prep", "prt"));
        let by_function = match &*new.relation {
            "nsubj" | "nsubjpass" | "dobj" | "pobj" => Some("PRON"),
            "poss" => Some("DET"),
            _ => None,
        };
        (self.auxiliaries())
            .or(shared_class([old, new].into_iter()))
            .or(shared_relation([old, new].into_iter()))
            .or((are(PART, PREP) || is_particle).then_some("PART"))
            .or(by_function.filter(|_| are(DET, PRON)))
            .or(are(NUM, DET).then_some("DET"))
    }

    /// Frequent pairs that spelling alone would misjudge.
    fn known_pair(&self) -> Category {
        match self.forms() {
            ["other", "another"] | ["another", "other"] => Some("DET"),
            ["your", "yours"] | ["the", "that"] | ["all", "everything"] => Some("PRON"),
            ["that", "what"] | ["what", "that"] => Some("PRON"),
            ["no", "not"] | ["not", "no"] => Some("OTHER"),
            ["good", "well"] | ["well", "good"] | ["after", "later"] | ["later", "after"] => {
                Class::of(self.new.word).category()
            }
            ["therefor", "therefore"] | ["though", "thought"] | ["thought", "though"] => {
                Some("SPELL")
            }
            _ => None,
        }
    }

    /// Real words that look alike are misspellings. How alike depends on their lengths.
    fn by_spelling(&self) -> Category {
        let Self { old, new, .. } = self;
        if !old.is_alphabetic() || !new.is_alphabetic() {
            return Some("OTHER");
        }
        let similarity = self.similarity();
        let is_prefix =
            old.word.form.starts_with(&new.word.form) || new.word.form.starts_with(&old.word.form);
        let class = Class::of(new.word).category();
        match (old.letters.len(), new.letters.len()) {
            (1, 2) | (2, 2..=3) | (3, 2..=4) | (4, 4) if similarity >= 0.5 => Some("SPELL"),
            (4, 3) if similarity > 0.5 => Some("SPELL"),
            (4, 5) | (5, 4) if similarity >= 0.8 => Some("SPELL"),
            (5, 5) if similarity >= 0.6 => Some("SPELL"),
            (4, 6..) if similarity > 0.5 => class,
            (5, 6..) => class,
            (6.., 6..) if is_prefix && similarity >= 0.66 => Some("MORPH"),
            (6.., 6..) if similarity > 0.8 => Some("SPELL"),
            (6.., 6..) if similarity < 0.55 => class,
            _ => None,
        }
    }

    fn auxiliaries(&self) -> Category {
        self.words().into_iter().all(is_auxiliary).then_some("VERB:TENSE")
    }

    fn words(&self) -> [&Word; 2] {
        [self.old.word, self.new.word]
    }

    fn forms(&self) -> [&str; 2] {
        [&self.old.lower, &self.new.lower]
    }

    fn classes(&self) -> [Class; 2] {
        self.words().map(Class::of)
    }

    /// Whether one of the two lower-case forms becomes the other.
    fn swaps(&self, one: &str, other: &str) -> bool {
        self.forms() == [one, other] || self.forms() == [other, one]
    }

    fn share_lemma(&self) -> bool {
        self.old.word.lemma == self.new.word.lemma
    }

    fn similarity(&self) -> f64 {
        strsim::normalized_levenshtein(&self.old.lower, &self.new.lower)
    }
}

/// What a change of verb form is about, going by the Penn tag of any of `verbs`.
fn verb_category(verbs: &[&Word]) -> Category {
    let categories =
        [("VBG", "VERB:FORM"), ("VBN", "VERB:FORM"), ("VBD", "VERB:TENSE"), ("VBZ", "VERB:SVA")];
    let is_present = |tag: &str| verbs.iter().any(|verb| verb.xpos == tag);
    categories.into_iter().find(|(tag, _)| is_present(tag)).map(|(_, category)| category)
}
