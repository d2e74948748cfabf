//! Which of a lattice's edges are an annotator's edits.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Range;

use super::lattice::{Edge, Lattice, Point};
use crate::m2::Edit;

/// An annotator's edit with its accepted corrections as tokens.
pub struct GoldEdit<'a> {
    span: Range<usize>,
    corrections: Vec<Vec<&'a str>>,
}

impl<'a> GoldEdit<'a> {
    pub fn new(edit: &'a Edit) -> Self {
        let corrections = edit.alternatives().map(|text| text.split_whitespace().collect());
        Self { span: edit.span.clone(), corrections: corrections.collect() }
    }

    pub fn matches(&self, lattice: &Lattice, edge: Edge) -> bool {
        let written = lattice.correction(edge);
        self.span == edge.span() && self.corrections.iter().any(|tokens| tokens == written)
    }

    /// Every edge that makes this edit.
    fn edges(&self, lattice: &Lattice) -> impl Iterator<Item = Edge> {
        let last = lattice.whole().to.hypothesis;
        let placements = self.corrections.iter().flat_map(move |tokens| {
            (tokens.len()..=last).map(|end| Edge {
                from: Point { source: self.span.start, hypothesis: end - tokens.len() },
                to: Point { source: self.span.end, hypothesis: end },
            })
        });
        placements.filter(|&edge| self.matches(lattice, edge) && lattice.has_edge(edge))
    }
}

/// The edges that the search should prefer to all others.
pub fn rewarded_edges(lattice: &Lattice, gold: &[GoldEdit]) -> Vec<Edge> {
    let mut edges = Vec::new();
    let mut insertions: BTreeMap<usize, Vec<&GoldEdit>> = BTreeMap::new();
    for edit in gold.iter().filter(|edit| edit.span.end <= lattice.whole().to.source) {
        if edit.span.is_empty() {
            insertions.entry(edit.span.start).or_default().push(edit);
        } else {
            edges.extend(edit.edges(lattice));
        }
    }
    for (position, edits) in insertions {
        edges.extend(claim_insertions(lattice, position, &edits));
    }
    edges
}

/// A path can insert several times at one position, so each gold insertion there rewards only one
/// edge. Candidates are tried from both ends in turn. After a match, the search stays at that end
/// and skips to the candidates that adjoin the match.
fn claim_insertions(lattice: &Lattice, position: usize, mut open: &[&GoldEdit]) -> Vec<Edge> {
    let mut candidates = insertion_edges(lattice, position);
    let mut claimed = Vec::new();
    let mut from_left = true;
    let mut candidate = candidates.next();
    while let Some(edge) = candidate.filter(|_| !open.is_empty()) {
        let is_match = |edit: &&GoldEdit| edit.matches(lattice, edge);
        let found = if from_left {
            open.iter().position(is_match)
        } else {
            open.iter().rposition(is_match)
        };
        claimed.extend(found.and(Some(edge)));
        candidate = match found {
            Some(index) if from_left => {
                open = &open[index + 1..];
                candidates.find(|next| next.from == edge.to)
            }
            Some(index) => {
                open = &open[..index];
                candidates.rfind(|previous| previous.to == edge.from)
            }
            None => {
                from_left = !from_left;
                if from_left { candidates.next() } else { candidates.next_back() }
            }
        };
    }
    claimed
}

/// Each listing of each edge that only inserts at `position`, in ascending order. A long insertion
/// has quadratically many, so they are not stored.
fn insertion_edges(lattice: &Lattice, position: usize) -> impl DoubleEndedIterator<Item = Edge> {
    let at = move |hypothesis| Point { source: position, hypothesis };
    let last = lattice.whole().to.hypothesis;
    (0..last).flat_map(move |start| {
        let inserts = |&end: &usize| lattice.insertion_listings(at(end)) > 0;
        let longest = (start + 1..=last).take_while(inserts).count();
        (start + 1..=start + longest).flat_map(move |end| {
            let listings = if end == start + 1 { lattice.insertion_listings(at(end)) } else { 1 };
            iter::repeat_n(Edge { from: at(start), to: at(end) }, listings.into())
        })
    })
}
