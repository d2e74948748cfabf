//! The lists of relations, tags and lemma rules that a parser chooses among.

use std::collections::{BTreeMap, HashMap};

use emend_models::parser::{Config, Gold, Sizes, Tags};
use emend_text::tree::{ErrorLabel, LemmaRule, UNSPECIFIED, Word};

/// Rarer rules mostly undo a treebank's typing errors.
const FEWEST_USES_OF_A_RULE: usize = 3;

/// A parser with a control character in a label would not load again.
fn specified(field: &str) -> Option<String> {
    (field != UNSPECIFIED && !field.contains(char::is_control)).then(|| field.to_owned())
}

fn lemma_rule(word: &Word) -> Option<String> {
    specified(&word.lemma).map(|lemma| LemmaRule::between(&word.form, &lemma).to_string())
}

/// The labels that `words` use. A column that they leave empty stays empty in the parser's output.
pub(super) fn collect(words: &[&Word], sizes: Sizes) -> Config {
    let list = |label: fn(&Word) -> Option<String>, fewest: usize, blank: &str| {
        let mut uses = BTreeMap::new();
        words.iter().filter_map(|word| label(word)).for_each(|l| *uses.entry(l).or_insert(0) += 1);
        uses.retain(|_, &mut count| count >= fewest);
        if uses.is_empty() { vec![blank.to_owned()] } else { uses.into_keys().collect() }
    };
    let ordinary = |word: &Word| specified(&word.relation).filter(|_| word.error().is_none());
    let mut relations = list(ordinary, 1, UNSPECIFIED);
    // Even an ordinary parser has these, so that GOPar can start from its weights.
    relations.extend(ErrorLabel::ALL.map(|label| label.relation().to_owned()));
    let no_lemma = LemmaRule::Replace(UNSPECIFIED.to_owned()).to_string();
    let tags = Tags {
        upos: list(|word| specified(&word.upos), 1, UNSPECIFIED),
        xpos: list(|word| specified(&word.xpos), 1, UNSPECIFIED),
        lemma: list(lemma_rule, FEWEST_USES_OF_A_RULE, &no_lemma),
    };
    Config::new(sizes, relations, tags)
}

/// Each label's place in its list.
pub(super) struct Places {
    relations: HashMap<String, u32>,
    tags: [HashMap<String, u32>; 3],
}

impl Places {
    pub fn new(config: &Config) -> Self {
        let places = |labels: &Vec<String>| labels.iter().cloned().zip(0..).collect();
        Self { relations: places(&config.relations), tags: config.tags.each().map(places) }
    }

    /// A label that the parser lacks is left out.
    pub fn gold(&self, word: &Word) -> Gold {
        let [upos, xpos, lemma] = &self.tags;
        Gold {
            head: word.head as u32,
            relation: self.relations.get(&word.relation).copied(),
            tags: Tags {
                upos: upos.get(&word.upos).copied(),
                xpos: xpos.get(&word.xpos).copied(),
                lemma: lemma_rule(word).and_then(|rule| lemma.get(&rule).copied()),
            },
        }
    }
}
