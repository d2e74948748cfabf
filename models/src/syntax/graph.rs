//! From the parses of words to the weighted, labelled graph of a batch's tokens.

use emend_engine::{Adjacency, Device, GraphPlan, Result};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use xxhash_rust::xxh3::xxh3_64;

use super::{Config, Labels, Node, Parse};
use crate::seq2seq::Source;

/// The label of every pair that is not an arc of the tree. Relations are numbered after it.
const NOT_ADJACENT: u32 = 0;
const ERROR_LABELS: [&str; 3] = ["S", "R", "M"];

pub(super) struct Graphs {
    labels: Labels,
    shuffled: bool,
    /// For each of the parser's relations.
    label_of: Vec<u32>,
}

impl Graphs {
    pub fn new(Config { settings, relations, .. }: &Config) -> Self {
        let is_error = |relation: &String| ERROR_LABELS.contains(&relation.as_str());
        let first_ordinary = relations.iter().position(|relation| !is_error(relation)).unwrap_or(0);
        let label = |(index, relation)| match settings.labels {
            Labels::None => NOT_ADJACENT,
            Labels::NoSyntax if !is_error(relation) => 1 + first_ordinary as u32,
            _ => 1 + index as u32,
        };
        let label_of = relations.iter().enumerate().map(label).collect();
        Self { labels: settings.labels, shuffled: settings.shuffled, label_of }
    }

    pub fn label_count(&self) -> usize {
        1 + self.label_of.len()
    }

    pub fn plan(&self, device: &Device, sources: &[&Source]) -> Result<GraphPlan> {
        let (weights, labels): (Vec<f32>, Vec<u32>) =
            sources.iter().flat_map(|source| self.pairs(source)).unzip();
        let lengths: Vec<usize> = sources.iter().map(|source| source.tokens.len()).collect();
        let label_count = self.label_count();
        let adjacency =
            Adjacency { weights: &weights, labels: &labels, label_count, threshold: 0.0 };
        device.graph_plan(&device.sentence_plan(&lengths)?, adjacency)
    }

    /// The weight and label of each token's arc to each token as its head. A word's pieces all
    /// have the word's arcs.
    fn pairs(&self, source: &Source) -> Vec<(f32, u32)> {
        let nodes = if self.shuffled { &shuffle(source) } else { &source.nodes };
        let row =
            |&dependent| nodes.iter().map(move |&head| self.arc(&source.parse, dependent, head));
        nodes.iter().flat_map(row).collect()
    }

    fn arc(&self, parse: &Parse, dependent: Node, head: Node) -> (f32, u32) {
        let (word, head) = match (dependent, head) {
            _ if dependent == head => return (1.0, NOT_ADJACENT),
            (Node::Word(word), Node::Root) => (word as usize, 0),
            (Node::Word(word), Node::Word(head)) => (word as usize, head + 1),
            _ => return (0.0, NOT_ADJACENT),
        };
        let parsed = parse.words()[word];
        let label = match self.labels {
            _ if parsed.head != head => NOT_ADJACENT,
            Labels::NoErrors => self.label_of[parsed.ordinary_relation as usize],
            _ => self.label_of[parsed.relation as usize],
        };
        (parse.probability(word, head as usize), label)
    }
}

/// The sentence seeds the order, so its result still depends on nothing else.
fn shuffle(source: &Source) -> Vec<Node> {
    let mut places: Vec<u32> = (0..source.parse.words().len() as u32).collect();
    places.shuffle(&mut ChaCha8Rng::seed_from_u64(xxh3_64(bytemuck::cast_slice(&source.tokens))));
    let moved = |&node| match node {
        Node::Word(word) => Node::Word(places[word as usize]),
        other => other,
    };
    source.nodes.iter().map(moved).collect()
}

#[cfg(test)]
mod tests {
    use super::super::{ParsedWord, Settings};
    use super::*;

    /// `<s> Dog s bark </s>`: `Dogs` is marked S under `bark`, the root.
    fn pairs(settings: Settings) -> (Vec<f32>, Vec<u32>) {
        let word = |start, head, relation, ordinary_relation| ParsedWord {
            start,
            head,
            relation,
            ordinary_relation,
        };
        let words = vec![word(0, 2, 2, 0), word(5, 0, 1, 1)];
        let parse = Parse::new(words, [0.25, 0.125, 0.625, 0.75, 0.25, 0.0]);
        let pieces = [0, 3, 5].map(|start| parse.node_at(start));
        let nodes = [&[Node::Opening], &pieces[..], &[Node::Root]].concat();
        let source =
            Source { tokens: vec![0, 5, 6, 9, 2], parse: parse.into(), nodes, ..Source::default() };
        let config = Config::new(settings, ["nsubj", "root", "S"].map(String::from).into());
        Graphs::new(&config).pairs(&source).into_iter().unzip()
    }

    #[test]
    fn pieces_share_their_words_arcs_and_the_end_is_the_root() {
        let (weights, labels) = pairs(Settings::default());
        let dogs = [0.0, 1.0, 1.0, 0.625, 0.25];
        let bark = [0.0, 0.25, 0.25, 1.0, 0.75];
        let (opening, root) = ([1.0, 0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0, 1.0]);
        assert_eq!(weights, [opening, dogs, dogs, bark, root].concat());
        assert_eq!(
            labels,
            [[0; 5], [0, 0, 0, 3, 0], [0, 0, 0, 3, 0], [0, 0, 0, 0, 2], [0; 5]].concat()
        );
    }

    #[test]
    fn each_ablation_hides_its_labels() {
        let arcs = |labels| {
            let (_, labels) = pairs(Settings { labels, ..Settings::default() });
            [labels[8], labels[19]]
        };
        assert_eq!(
            [Labels::NoErrors, Labels::NoSyntax, Labels::None].map(arcs),
            [[1, 2], [3, 1], [0, 0]]
        );
    }
}
