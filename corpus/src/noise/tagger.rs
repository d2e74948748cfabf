//! A part-of-speech tagger: a bigram hidden Markov model, decoded by Viterbi's algorithm.
//!
//! Tags are the Penn Treebank's, with `SC` for subordinating conjunctions and `PUNCT` for all marks.
//! A frequent function word has states of its own, such as `VBZ/has`.

use std::collections::HashMap;

use super::forms::{Forms, VERB_TAGS};
use super::sentence::{EDGE, Token};
use super::table;

/// The count given to a form that a word's paradigm allows but the treebank does not show.
const UNSEEN_FORM: f64 = 0.3;
/// The count given to every pair of states, so that no sequence is impossible.
const UNSEEN_TRANSITION: f64 = 0.1;

type TagCounts = Vec<(&'static str, f64)>;

pub struct Tagger {
    lexicon: HashMap<&'static str, TagCounts>,
    suffixes: HashMap<&'static str, TagCounts>,
    states: HashMap<&'static str, usize>,
    state_counts: Vec<f64>,
    /// The log probability of each state after each other.
    transitions: Vec<Vec<f64>>,
}

/// The best sequence of tags that ends in one state at one token.
struct Path {
    tag: &'static str,
    state: usize,
    score: f64,
    previous: usize,
}

impl Tagger {
    pub fn load(forms: &Forms) -> Self {
        let rows: Vec<_> =
            table::counts(include_str!("../../tables/derived/transitions.txt")).collect();
        let states: HashMap<_, _> = rows.iter().enumerate().map(|(i, row)| (row.0, i)).collect();
        let state_counts: Vec<f64> =
            rows.iter().map(|row| row.1.iter().map(|(_, count)| count).sum()).collect();
        let mut transitions = Vec::new();
        for ((_, successors), total) in rows.iter().zip(&state_counts) {
            let mut counts = vec![UNSEEN_TRANSITION; states.len()];
            for (state, count) in successors {
                counts[states[state]] += count;
            }
            transitions.push(counts.iter().map(|count| (count / total).ln()).collect());
        }

        let mut lexicon: HashMap<_, _> =
            table::counts(include_str!("../../tables/derived/lexicon.txt")).collect();
        let verb_forms = forms
            .verbs
            .iter()
            .flat_map(|verb| verb.iter().copied().zip(VERB_TAGS).chain([(verb[0], "VBP")]));
        let noun_forms = forms.nouns.iter().flat_map(|noun| [(noun[0], "NN"), (noun[1], "NNS")]);
        for (word, tag) in verb_forms.chain(noun_forms) {
            let tags = lexicon.entry(word).or_default();
            if tags.iter().all(|known| known.0 != tag) {
                tags.push((tag, UNSEEN_FORM));
            }
        }
        let suffixes = table::counts(include_str!("../../tables/derived/suffixes.txt"))
            .map(|(suffix, tags)| (suffix.trim_start_matches('-'), tags))
            .collect();
        Self { lexicon, suffixes, states, state_counts, transitions }
    }

    pub fn knows(&self, word: &str) -> bool {
        self.lexicon.contains_key(word)
    }

    pub fn allows(&self, word: &str, tag: &str) -> bool {
        self.lexicon.get(word).is_some_and(|tags| tags.iter().any(|known| known.0 == tag))
    }

    /// Tags every token. The first and last must be the sentence's edges.
    pub fn tag(&self, tokens: &mut [Token]) {
        let start = Path { tag: EDGE, state: self.states[EDGE], score: 0.0, previous: 0 };
        let mut lattice = vec![vec![start]];
        for (position, token) in tokens[1..].iter().enumerate() {
            let extend = |(tag, count)| self.extend(&lattice[position], &token.word, tag, count);
            let paths = self.possible_tags(token).into_iter().map(extend).collect();
            lattice.push(paths);
        }
        let mut best = 0;
        for (token, paths) in tokens.iter_mut().zip(&lattice).rev() {
            token.tag = paths[best].tag;
            best = paths[best].previous;
        }
    }

    /// The best of `paths` continued by `word`, which the treebank tags as `tag` `count` times.
    fn extend(&self, paths: &[Path], word: &str, tag: &'static str, count: f64) -> Path {
        let own_state = self.states.get(format!("{tag}/{word}").as_str());
        let state = own_state.copied().unwrap_or_else(|| self.states[tag]);
        let scores = paths.iter().map(|path| path.score + self.transitions[path.state][state]);
        let (previous, score) =
            scores.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).expect("every token has a tag");
        Path { tag, state, score: score + (count / self.state_counts[state]).ln(), previous }
    }

    fn possible_tags(&self, token: &Token) -> TagCounts {
        let word = token.word.as_str();
        let only = |tag| vec![(tag, 1.0)];
        if word.is_empty() {
            return only(EDGE);
        }
        if token.has_own_capital() && word != "i" {
            return only("NNP");
        }
        if let Some(tags) = self.lexicon.get(word) {
            let fits_case = |known: &(&str, f64)| known.0 != "NNP" || token.opens_sentence;
            return tags.iter().copied().filter(fits_case).collect();
        }
        if word.contains(|c: char| c.is_ascii_digit()) {
            only("CD")
        } else if !word.contains(char::is_alphabetic) {
            only("PUNCT")
        } else if token.opens_sentence || !token.is_word() {
            only("NNP")
        } else if word.contains('-') {
            vec![("JJ", 2.0), (if word.ends_with('s') { "NNS" } else { "NN" }, 1.0)]
        } else {
            let mut suffixes = (0..=3).rev().map(|n| &word[word.len().saturating_sub(n)..]);
            suffixes.find_map(|suffix| self.suffixes.get(suffix)).cloned().unwrap_or(only("NN"))
        }
    }
}
