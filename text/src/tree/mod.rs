//! Dependency trees.

mod characters;
pub mod conll;
mod decode;
mod lemma;
pub mod project;
pub mod svg;
mod tokens;

pub use self::decode::best_heads;
pub use self::lemma::{LemmaRule, best_lemma};
pub use self::tokens::tokenize;

/// What CoNLL files write for a field without a value.
pub const UNSPECIFIED: &str = "_";

/// One syntactic word. A field without a value holds [`UNSPECIFIED`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    pub form: String,
    pub lemma: String,
    /// The universal part of speech, or CoNLL-X's coarse one.
    pub upos: String,
    /// The treebank's own tag: for English, the Penn Treebank's.
    pub xpos: String,
    pub features: String,
    /// The position of the head, counted from 1. The root's is 0.
    pub head: usize,
    pub relation: String,
    /// CoNLL-U's last column, such as `SpaceAfter=No`.
    pub misc: String,
}

impl Word {
    /// A word of which only the form is known.
    pub fn new(form: impl Into<String>) -> Self {
        let unspecified = || UNSPECIFIED.to_owned();
        Self {
            form: form.into(),
            lemma: unspecified(),
            upos: unspecified(),
            xpos: unspecified(),
            features: unspecified(),
            head: 0,
            relation: unspecified(),
            misc: unspecified(),
        }
    }

    /// The error that the word's relation marks, if any.
    pub fn error(&self) -> Option<ErrorLabel> {
        ErrorLabel::from_relation(&self.relation)
    }

    /// The relation without its subtype: `nmod` for `nmod:poss`.
    pub fn universal_relation(&self) -> &str {
        self.relation.split_once(':').map_or(&self.relation, |(universal, _)| universal)
    }
}

/// One written token that stands for several words, as `don't` does for `do` and `n't`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Multiword {
    /// The positions of its first and last word, counted from 1.
    pub first: usize,
    pub last: usize,
    pub form: String,
    pub misc: String,
}

/// A sentence and its analysis.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tree {
    /// The comment lines, without their `#`.
    pub comments: Vec<String>,
    pub words: Vec<Word>,
    /// In order, and without overlap.
    pub multiwords: Vec<Multiword>,
}

impl Tree {
    /// A sentence that is yet to be analysed.
    pub fn from_forms(forms: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { words: forms.into_iter().map(Word::new).collect(), ..Self::default() }
    }

    pub fn forms(&self) -> Vec<&str> {
        self.words.iter().map(|word| word.form.as_str()).collect()
    }

    pub fn heads(&self) -> Vec<usize> {
        self.words.iter().map(|word| word.head).collect()
    }

    /// The sentence as it was written, if a `text` comment records that.
    pub fn text(&self) -> Option<&str> {
        let mut settings = self.comments.iter().filter_map(|comment| comment.split_once('='));
        settings.find(|(key, _)| key.trim() == "text").map(|(_, text)| text.trim())
    }
}

/// The relations with which GOPar marks errors, in place of a word's ordinary one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorLabel {
    /// `S`: the word should be replaced.
    Substituted,
    /// `R`: the word should be deleted.
    Redundant,
    /// `M`: something should be inserted just before the word.
    Missing,
}

impl ErrorLabel {
    pub const ALL: [Self; 3] = [Self::Substituted, Self::Redundant, Self::Missing];

    pub fn from_relation(relation: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|label| label.relation() == relation)
    }

    pub fn relation(self) -> &'static str {
        match self {
            Self::Substituted => "S",
            Self::Redundant => "R",
            Self::Missing => "M",
        }
    }

    /// What the label says about its word, for a reader.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Substituted => "replace it",
            Self::Redundant => "remove it",
            Self::Missing => "something is missing before it",
        }
    }
}

/// Why some heads are not a tree. Words are counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("HEAD is {head}, but the sentence's last word is {last}")]
    NoSuchHead { word: usize, head: usize, last: usize },
    #[error("word {word} is a second root: word {root} has HEAD 0 already")]
    SecondRoot { word: usize, root: usize },
    #[error("the heads form a cycle through word {word}")]
    Cycle { word: usize },
}

impl Fault {
    /// The word at which the fault shows.
    pub fn word(self) -> usize {
        let (Self::NoSuchHead { word, .. } | Self::SecondRoot { word, .. } | Self::Cycle { word }) =
            self;
        word
    }
}

/// Checks, in linear time, that `heads` form one tree with a single root.
pub fn check_heads(heads: &[usize]) -> Result<(), Fault> {
    let last = heads.len();
    let mut root = None;
    for (word, &head) in (1..).zip(heads) {
        if head > last {
            return Err(Fault::NoSuchHead { word, head, last });
        }
        if head == 0
            && let Some(root) = root.replace(word)
        {
            return Err(Fault::SecondRoot { word, root });
        }
    }
    // A climb stops at the first word that any climb has visited. If that was this one, it circles.
    let mut visited_from = vec![0; last + 1];
    for start in 1..=last {
        let mut word = start;
        while word != 0 && visited_from[word] == 0 {
            visited_from[word] = start;
            word = heads[word - 1];
        }
        if visited_from[word] == start {
            return Err(Fault::Cycle { word });
        }
    }
    Ok(())
}
