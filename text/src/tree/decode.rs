//! The best single-rooted tree under given arc scores: Chu-Liu/Edmonds, in O(n²) time and memory.
//!
//! Every word takes its best head. A cycle is contracted into one node, whose incoming arcs are
//! scored by what they gain over the arc that they would displace, and which then takes its own
//! best head. The root is left out until all words are one node, so that exactly one arc leaves it
//! (Gabow and Tarjan, 1984). Undoing the contractions, outermost first, gives the tree.

use super::check_heads;

/// Scores are clamped to this size, because the difference of two infinities is no number.
const SCORE_LIMIT: f64 = 1e9;

/// The heads of the highest-scoring tree over `words` words that has a single root.
///
/// `score(dependent, head)` counts words from 1, and head 0 is the root. Arcs may cross. The result
/// is a tree whatever the scores are: NaN counts as the lowest.
pub fn best_heads(words: usize, score: impl Fn(usize, usize) -> f32) -> Vec<usize> {
    let arc = |dependent, head| {
        let score = f64::from(score(dependent, head));
        let gain = if score.is_nan() { f64::MIN } else { score }.clamp(-SCORE_LIMIT, SCORE_LIMIT);
        Arc { head: head as u32, dependent: dependent as u32, gain }
    };
    let incoming = |dependent| (0..=words).map(move |head| arc(dependent, head));
    // A trained parser's first choices usually form a tree already.
    let greedy: Vec<usize> = (1..=words)
        .filter_map(|word| best(incoming(word).filter(|arc| arc.head != arc.dependent)))
        .map(|arc| arc.head as usize)
        .collect();
    if check_heads(&greedy).is_ok() {
        return greedy;
    }
    let mut graph = Graph::new((1..=words).map(|word| incoming(word).collect()));
    graph.contract_all();
    graph.expand()
}

#[derive(Clone, Copy)]
struct Arc {
    head: u32,
    dependent: u32,
    /// Its score, less those of the chosen arcs that it would displace.
    gain: f64,
}

/// The first of the arcs with the highest gain.
fn best(arcs: impl Iterator<Item = Arc>) -> Option<Arc> {
    arcs.reduce(|best, arc| if arc.gain > best.gain { arc } else { best })
}

/// A word, or a contracted cycle of nodes.
#[derive(Default)]
struct Node {
    /// The best arc into the node from the root and from each word.
    incoming: Vec<Arc>,
    chosen: Option<Arc>,
    /// The node that this one was contracted into.
    parent: Option<usize>,
}

struct Graph {
    /// An unused place for the root, the words, and then the cycles in order of contraction.
    nodes: Vec<Node>,
    /// The largest node that holds each word.
    outermost: Vec<usize>,
}

impl Graph {
    fn new(incoming: impl Iterator<Item = Vec<Arc>>) -> Self {
        let mut nodes = vec![Node::default()];
        nodes.extend(incoming.map(|incoming| Node { incoming, ..Node::default() }));
        Self { outermost: (0..nodes.len()).collect(), nodes }
    }

    /// Walks from head to head, contracting each cycle as it closes, until one node is left.
    fn contract_all(&mut self) {
        let mut path = Vec::new();
        let mut current = 1;
        while let Some(head) = self.choose_head(current) {
            path.push(current);
            current = match path.iter().rposition(|&node| node == head) {
                Some(start) => self.contract(&path.split_off(start)),
                None => head,
            };
        }
        self.nodes[current].chosen = Some(self.nodes[current].incoming[0]);
    }

    /// Gives `node` its best arc from a word outside it, and returns the node of that word.
    fn choose_head(&mut self, node: usize) -> Option<usize> {
        let Node { incoming, chosen, .. } = &mut self.nodes[node];
        let from_outside = |arc: &Arc| self.outermost[arc.head as usize] != node;
        let choice = best(incoming[1..].iter().copied().filter(from_outside))?;
        incoming.iter_mut().for_each(|arc| arc.gain -= choice.gain);
        *chosen = Some(choice);
        Some(self.outermost[choice.head as usize])
    }

    /// Makes one new node of `cycle`, and returns it.
    fn contract(&mut self, cycle: &[usize]) -> usize {
        let parent = self.nodes.len();
        let mut incoming = std::mem::take(&mut self.nodes[cycle[0]].incoming);
        for &member in cycle {
            self.nodes[member].parent = Some(parent);
            for (best, arc) in
                incoming.iter_mut().zip(std::mem::take(&mut self.nodes[member].incoming))
            {
                if arc.gain > best.gain {
                    *best = arc;
                }
            }
        }
        for node in &mut self.outermost {
            *node = self.nodes[*node].parent.unwrap_or(*node);
        }
        self.nodes.push(Node { incoming, ..Node::default() });
        parent
    }

    /// Keeps each node's chosen arc, unless an arc into a larger node has displaced it.
    fn expand(mut self) -> Vec<usize> {
        let mut heads = vec![0; self.outermost.len() - 1];
        for node in (1..self.nodes.len()).rev() {
            let Some(arc) = self.nodes[node].chosen else { continue };
            heads[arc.dependent as usize - 1] = arc.head as usize;
            let mut entered = Some(arc.dependent as usize);
            while let Some(inner) = entered.filter(|&inner| inner != node) {
                self.nodes[inner].chosen = None;
                entered = self.nodes[inner].parent;
            }
        }
        heads
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Every way to give each of `words` words a head that makes a single-rooted tree.
    fn all_trees(words: usize) -> impl Iterator<Item = Vec<usize>> {
        let base = words + 1;
        let digits = move |code: usize| (0..words).map(move |i| code / base.pow(i as u32) % base);
        (0..base.pow(words as u32))
            .map(move |code| digits(code).collect::<Vec<_>>())
            .filter(|heads| check_heads(heads).is_ok())
    }

    #[test]
    fn the_trees_of_brute_force_number_as_cayley_says() {
        assert_eq!([1, 2, 3, 4].map(|words| all_trees(words).count()), [1, 2, 9, 64]);
    }

    #[test]
    fn a_thousand_nested_cycles_unfold() {
        // Each word prefers its left neighbour, and the first one the second: the cycle keeps growing.
        let score = |dependent: usize, head: usize| match head {
            0 => -2.0 * dependent.abs_diff(600) as f32 - 5.0,
            _ if head + 1 == dependent => 0.0,
            _ => -((dependent.abs_diff(head) as f32).powi(2)),
        };
        let heads = best_heads(1000, score);
        let expected = (1..600).map(|word| word + 1).chain([0]).chain(600..1000);
        assert!(heads.into_iter().eq(expected));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_tree_scores_higher(words in 1..=5usize, scores in vec(-9..9i8, 36), root_bonus in 0..12i8) {
            let score = |dependent: usize, head: usize| {
                f32::from(scores[dependent * 6 + head] + if head == 0 { root_bonus } else { 0 })
            };
            let total = |heads: Vec<usize>| (1..).zip(heads).map(|(word, head)| score(word, head)).sum::<f32>();
            let heads = best_heads(words, score);
            prop_assert_eq!(check_heads(&heads), Ok(()));
            prop_assert_eq!(Some(total(heads)), all_trees(words).map(total).reduce(f32::max));
        }

        #[test]
        fn any_scores_give_a_tree(
            words in 0..12usize,
            scores in vec(select(&[f32::NAN, f32::NEG_INFINITY, f32::INFINITY, f32::MAX, 0.0, 1.0]), 144),
        ) {
            let heads = best_heads(words, |dependent, head| scores[dependent * 12 + head]);
            prop_assert_eq!((heads.len(), check_heads(&heads)), (words, Ok(())));
        }
    }
}
