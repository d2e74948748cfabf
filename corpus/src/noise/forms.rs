//! The other forms of a word, right and wrong: "buy" gives "bought", "buying" and "buyed".

use std::collections::HashMap;

use super::sentence::{Token, capitalise};
use super::tagger::Tagger;
use super::{spelling, table};

/// The columns of the table of verbs.
pub const VERB_TAGS: [&str; 5] = ["VB", "VBZ", "VBD", "VBN", "VBG"];

/// A change that a rule can ask for, written `1:plural` in the tables.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// A column of the table of verbs.
    Verb(usize),
    Singular,
    Plural,
    /// A column of the table of word families: verb, noun, adjective, adverb.
    Relative(usize),
    /// An irregular word with the regular ending: "buyed", "childs".
    Regularised,
    /// An adjective without its -er or -est.
    Positive,
    Lower,
    Capital,
    Confused,
    Misspelt,
    Phonetic,
    Mistyped,
}

impl Form {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "base" => Self::Verb(0),
            "s" => Self::Verb(1),
            "past" => Self::Verb(2),
            "participle" => Self::Verb(3),
            "ing" => Self::Verb(4),
            "singular" => Self::Singular,
            "plural" => Self::Plural,
            "verb" => Self::Relative(0),
            "noun" => Self::Relative(1),
            "adjective" => Self::Relative(2),
            "adverb" => Self::Relative(3),
            "regularised" => Self::Regularised,
            "positive" => Self::Positive,
            "lower" => Self::Lower,
            "capital" => Self::Capital,
            "confused" => Self::Confused,
            "misspelt" => Self::Misspelt,
            "phonetic" => Self::Phonetic,
            "mistyped" => Self::Mistyped,
            _ => return None,
        })
    }
}

type Row = Vec<&'static str>;
type Index = HashMap<&'static str, usize>;

pub struct Forms {
    pub verbs: Vec<Row>,
    pub nouns: Vec<Row>,
    families: Vec<Row>,
    /// For each column of `verbs`, the row of each word.
    verb_rows: [Index; 5],
    noun_rows: [Index; 2],
    family_rows: [Index; 4],
    confusions: HashMap<&'static str, Row>,
    misspellings: HashMap<&'static str, Row>,
}

impl Forms {
    pub fn load() -> Self {
        let rows = |text| table::entries(text).collect::<Vec<_>>();
        let by_first = |text| table::entries(text).map(|row| (row[0], row[1..].to_vec())).collect();
        let verbs = rows(include_str!("../../tables/derived/verbs.txt"));
        let nouns = rows(include_str!("../../tables/derived/nouns.txt"));
        let families = rows(include_str!("../../tables/families.txt"));
        Self {
            verb_rows: index(&verbs),
            noun_rows: index(&nouns),
            family_rows: index(&families),
            verbs,
            nouns,
            families,
            confusions: by_first(include_str!("../../tables/confusions.txt")),
            misspellings: by_first(include_str!("../../tables/misspellings.txt")),
        }
    }

    pub fn lemma(&self, word: &str, tag: &str) -> Option<&'static str> {
        match (word, tag) {
            ("be" | "am" | "is" | "are" | "was" | "were" | "been" | "being" | "'m" | "'re", _)
            | ("'s", "VBZ") => Some("be"),
            ("'ve", _) => Some("have"),
            (_, "NN") => self.noun_rows[0].get(word).map(|&row| self.nouns[row][0]),
            (_, "NNS") => self.noun_rows[1].get(word).map(|&row| self.nouns[row][0]),
            _ => self.verb_rows[verb_column(tag)?].get(word).map(|&row| self.verbs[row][0]),
        }
    }

    /// The verb `base` in the form that `tag` names.
    pub fn conjugate(&self, base: &str, tag: &str) -> Option<&'static str> {
        Some(self.verbs[*self.verb_rows[0].get(base)?][verb_column(tag)?])
    }

    /// The ways to write `token` in `form`: none if the tables lack it.
    pub fn of(&self, token: &Token, form: Form, tagger: &Tagger) -> Vec<String> {
        let word = token.word.as_str();
        let listed = |table: &HashMap<&str, Row>| {
            table.get(word).into_iter().flatten().map(|word| word.replace('_', " ")).collect()
        };
        let noun = |column: usize| Some(self.nouns[*self.noun_rows[0].get(token.lemma?)?][column]);
        let unknown = |mut words: Vec<String>| {
            words.retain(|new| new != word && !tagger.knows(new));
            words.retain(|new| !spelling::are_variants(word, new));
            words
        };
        let owned = |word: Option<&str>| Vec::from_iter(word.map(str::to_owned));
        match form {
            Form::Verb(column) => {
                owned(token.lemma.and_then(|base| self.conjugate(base, VERB_TAGS[column])))
            }
            Form::Singular => owned(noun(0)),
            Form::Plural => owned(noun(1)),
            Form::Relative(column) => Vec::from_iter(self.relative(token, column, tagger)),
            Form::Regularised => unknown(Vec::from_iter(regularised(token))),
            Form::Positive => Vec::from_iter(positive(word, tagger)),
            Form::Lower => vec![token.text.to_lowercase()],
            Form::Capital => vec![capitalise(token.text)],
            Form::Confused => listed(&self.confusions),
            Form::Misspelt => listed(&self.misspellings),
            Form::Phonetic => unknown(spelling::phonetic(word)),
            Form::Mistyped => unknown(spelling::mistyped(word)),
        }
    }

    /// The word of the same family in another part of speech.
    fn relative(&self, token: &Token, column: usize, tagger: &Tagger) -> Option<String> {
        let own_column = ["VB", "NN", "JJ", "RB"].iter().position(|t| token.tag.starts_with(t))?;
        let word = token.lemma.unwrap_or(&token.word);
        if let Some(&row) = self.family_rows[own_column].get(word) {
            let relative = self.families[row][column];
            return (relative != "-" && relative != word).then(|| relative.to_owned());
        }
        // Most adjectives and adverbs differ only by -ly, and need no table.
        let (guess, tag) = match (own_column, column) {
            (2, 3) => (format!("{word}ly"), "RB"),
            (3, 2) => (word.strip_suffix("ly")?.to_owned(), "JJ"),
            _ => return None,
        };
        tagger.allows(&guess, tag).then_some(guess)
    }
}

fn index<const COLUMNS: usize>(rows: &[Row]) -> [Index; COLUMNS] {
    std::array::from_fn(|column| rows.iter().enumerate().map(|(i, row)| (row[column], i)).collect())
}

fn verb_column(tag: &str) -> Option<usize> {
    VERB_TAGS.iter().position(|&known| known == if tag == "VBP" { "VB" } else { tag })
}

/// The lemma with a regular ending added naively, which also gives "studyed" and "stoped".
fn regularised(token: &Token) -> Option<String> {
    let lemma = token.lemma.filter(|lemma| !matches!(*lemma, "be" | "have" | "do"))?;
    match token.tag {
        "VBD" | "VBN" => Some(format!("{}ed", lemma.strip_suffix('e').unwrap_or(lemma))),
        "VBG" => Some(format!("{lemma}ing")),
        "VBZ" | "NNS" => Some(format!("{lemma}s")),
        _ => None,
    }
}

fn positive(word: &str, tagger: &Tagger) -> Option<String> {
    let stem = word.strip_suffix("er").or_else(|| word.strip_suffix("est"))?;
    let (last, _) = stem.char_indices().last()?;
    let shorter = &stem[..last];
    [stem.to_owned(), format!("{stem}e"), format!("{shorter}y"), shorter.to_owned()]
        .into_iter()
        .find(|guess| tagger.allows(guess, "JJ"))
}
