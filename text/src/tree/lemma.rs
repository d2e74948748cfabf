//! Lemmatising as classification: a few hundred rules turn nearly every form into its lemma.

use std::fmt;
use std::str::FromStr;

use super::Word;
use crate::english::lexicon;

/// How to get a lemma from a form. As text, for a model's list of classes:
///
/// | Rule | Meaning | Example |
/// |---|---|---|
/// | `lower-3+y` | Lower the case, drop 3 characters, add `y` | `Studies`, `study` |
/// | `keep-1+` | Keep the case, drop 1 character | `DVDs`, `DVD` |
/// | `title-0+` | Make only the first letter a capital | `PARIS`, `Paris` |
/// | `=be` | Replace the word | `was`, `be` |
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LemmaRule {
    Ending { case: Case, drop: usize, add: String },
    Replace(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Case {
    Lower,
    Keep,
    Title,
}

impl LemmaRule {
    /// The rule that keeps the most of `form` in making `lemma`.
    pub fn between(form: &str, lemma: &str) -> Self {
        let shared = |case: Case| {
            case.apply(form).chars().zip(lemma.chars()).take_while(|(a, b)| a == b).count()
        };
        // The last maximum wins, so `Dogs` and `dogs` share a rule.
        let case =
            Case::ALL.into_iter().rev().max_by_key(|&case| shared(case)).unwrap_or(Case::Keep);
        match shared(case) {
            0 => Self::Replace(lemma.to_owned()),
            kept => Self::Ending {
                case,
                drop: case.apply(form).chars().count() - kept,
                add: lemma.chars().skip(kept).collect(),
            },
        }
    }

    /// The lemma of `form`. A rule that would drop the whole word changes only its case.
    pub fn apply(&self, form: &str) -> String {
        match self {
            Self::Replace(lemma) => lemma.clone(),
            Self::Ending { case, drop, add } => {
                let word = case.apply(form);
                match word.chars().count().saturating_sub(*drop) {
                    0 => word,
                    kept => word.chars().take(kept).chain(add.chars()).collect(),
                }
            }
        }
    }
}

impl Case {
    const ALL: [Self; 3] = [Self::Lower, Self::Keep, Self::Title];

    fn name(self) -> &'static str {
        match self {
            Self::Lower => "lower",
            Self::Keep => "keep",
            Self::Title => "title",
        }
    }

    fn apply(self, form: &str) -> String {
        match self {
            Self::Lower => form.to_lowercase(),
            Self::Keep => form.to_owned(),
            Self::Title => {
                let (first, rest) = form.split_at(form.chars().next().map_or(0, char::len_utf8));
                first.to_uppercase() + &rest.to_lowercase()
            }
        }
    }
}

impl fmt::Display for LemmaRule {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Ending { case, drop, add } => write!(out, "{}-{drop}+{add}", case.name()),
            Self::Replace(lemma) => write!(out, "={lemma}"),
        }
    }
}

impl FromStr for LemmaRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let ending = || {
            let (name, rest) = text.split_once('-')?;
            let (drop, add) = rest.split_once('+')?;
            let case = Case::ALL.into_iter().find(|case| case.name() == name)?;
            Some(Self::Ending { case, drop: drop.parse().ok()?, add: add.to_owned() })
        };
        (text.strip_prefix('=').map(|lemma| Self::Replace(lemma.to_owned())))
            .or_else(ending)
            .ok_or_else(|| format!("a lemma rule looks like lower-3+y or =be, not {text:?}"))
    }
}

/// The Penn tags of inflected words, which only English treebanks use.
const INFLECTED: [&str; 7] = ["NNS", "VBZ", "VBD", "VBG", "VBN", "JJR", "JJS"];

/// The lemma of a tagged `word`, by the rule with the highest score.
///
/// A model that reads subwords cannot see spelling, and would as soon make `bodie` of `bodies` as
/// `movie` of `movies`. So an inflected English word must have an English word for its lemma.
pub fn best_lemma(word: &Word, rules: &[LemmaRule], scores: &[f32]) -> String {
    let by_score = |a: &(&LemmaRule, &f32), b: &(&LemmaRule, &f32)| a.1.total_cmp(b.1);
    let scored = || rules.iter().zip(scores);
    let apply = |(rule, _): (&LemmaRule, &f32)| rule.apply(&word.form);
    let best = scored().max_by(by_score).map_or_else(|| word.form.clone(), apply);
    if !INFLECTED.contains(&&*word.xpos) || is_listed(&best) || !is_listed(&word.form) {
        return best;
    }
    let mut ranked: Vec<_> = scored().collect();
    ranked.sort_by(by_score);
    ranked.into_iter().rev().map(apply).find(|lemma| is_listed(lemma)).unwrap_or(best)
}

fn is_listed(word: &str) -> bool {
    lexicon::is_vocabulary(word) || lexicon::is_british(&word.to_lowercase())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_listed_inflection_gets_a_listed_lemma() {
        let rules = ["lower-0+", "lower-1+", "lower-3+y"].map(|rule| rule.parse().unwrap());
        let lemma = |form: &str, xpos: &str| {
            best_lemma(&Word { xpos: xpos.into(), ..Word::new(form) }, &rules, &[0.1, 0.6, 0.3])
        };
        assert_eq!([lemma("Bodies", "NNS"), lemma("movies", "NNS")], ["body", "movie"]);
        assert_eq!([lemma("glorbies", "NNS"), lemma("bodies", "FW")], ["glorbie", "bodie"]);
    }

    #[test]
    fn like_words_share_a_rule() {
        for (rule, pairs) in [
            ("lower-3+y", [("Studies", "study"), ("cried", "cry")]),
            ("keep-1+", [("DVDs", "DVD"), ("Americans", "American")]),
            ("title-0+", [("PARIS", "Paris"), ("i", "I")]),
            ("=be", [("was", "be"), ("'s", "be")]),
        ] {
            for (form, lemma) in pairs {
                assert_eq!(LemmaRule::between(form, lemma).to_string(), rule);
            }
        }
    }

    #[test]
    fn a_rule_too_long_for_a_word_leaves_it_whole() {
        assert_eq!(LemmaRule::between("going", "go").apply("Ing"), "ing");
    }

    #[test]
    fn other_text_is_no_rule() {
        for text in ["", "lower-1", "upper-1+", "keep-x+"] {
            assert!(text.parse::<LemmaRule>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_written_rule_gives_the_lemma_back(form in "[aAßİΣ=+-]{0,4}", lemma in "[aAsSiσ=+-]{0,4}") {
            let rule: LemmaRule = LemmaRule::between(&form, &lemma).to_string().parse().unwrap();
            prop_assert_eq!(rule.apply(&form), lemma);
        }
    }
}
