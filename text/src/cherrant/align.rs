//! Damerau-Levenshtein alignment of characters that, unlike ERRANT's, can list every cheapest path.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::tables::{Entry, Tables};
use super::{Kind, Piece};

/// Ties in separate places multiply the paths. The search gives up after making this many pieces.
const MOST_PIECES: usize = 1_000_000;

/// How many source and target tokens have been aligned.
type Cell = (usize, usize);

/// The least cost of reaching each cell.
pub(super) struct Alignment<'a> {
    source: Side<'a>,
    target: Side<'a>,
    costs: Vec<f64>,
}

struct Side<'a> {
    entries: Vec<Entry<'a>>,
    /// The sum of each prefix's hashes, by which two stretches are compared whatever their order.
    hash_sums: Vec<u64>,
}

impl<'a> Side<'a> {
    fn new(tokens: &[&'a str], tables: &'a Tables) -> Self {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let mut hash_sums = vec![0];
        for (before, token) in tokens.iter().enumerate() {
            hash_sums.push(hasher.hash_one(token).wrapping_add(hash_sums[before]));
        }
        Self { entries: tokens.iter().map(|token| tables.entry(token)).collect(), hash_sums }
    }
}

/// One way to reach a cell.
struct Step {
    kind: Kind,
    from: Cell,
    total_cost: f64,
}

impl<'a> Alignment<'a> {
    pub fn new(source: &[&'a str], target: &[&'a str], tables: &'a Tables) -> Self {
        let mut alignment = Self {
            source: Side::new(source, tables),
            target: Side::new(target, tables),
            costs: Vec::with_capacity((source.len() + 1) * (target.len() + 1)),
        };
        for i in 0..=source.len() {
            for j in 0..=target.len() {
                let least = alignment.steps((i, j)).map(|step| step.total_cost).reduce(f64::min);
                alignment.costs.push(least.unwrap_or(0.0));
            }
        }
        alignment
    }

    /// The path that takes the preferred step at every tie.
    pub fn first(&self) -> Vec<Piece> {
        let mut path = Vec::new();
        while let Some(step) = self.cheapest_steps(self.start(&path)).next() {
            self.extend(&mut path, step);
        }
        path.reverse();
        path
    }

    /// Every cheapest path, some repeatedly and the first one first. `None` if there are too many.
    pub fn all(&self) -> Option<Vec<Vec<Piece>>> {
        let mut paths = Vec::new();
        let mut unfinished = vec![Vec::new()];
        // Steps within a piece may come in many orders, which all lead to the same place.
        let mut forks = HashSet::new();
        let mut budget = MOST_PIECES;
        while let Some(mut path) = unfinished.pop() {
            let mut steps: Vec<Step> = self.cheapest_steps(self.start(&path)).collect();
            if steps.len() > 1 && !forks.insert(path.clone()) {
                continue;
            }
            if steps.is_empty() {
                path.reverse();
                paths.push(path);
                continue;
            }
            budget = budget.checked_sub(1)?;
            for step in steps.drain(1..).rev() {
                budget = budget.checked_sub(path.len())?;
                let mut branch = path.clone();
                self.extend(&mut branch, step);
                unfinished.push(branch);
            }
            self.extend(&mut path, steps.remove(0));
            unfinished.push(path);
        }
        Some(paths)
    }

    /// The cell that `path`, which runs backwards from the end, has reached.
    fn start(&self, path: &[Piece]) -> Cell {
        let end = (self.source.entries.len(), self.target.entries.len());
        path.last().map_or(end, |piece| (piece.source.start, piece.target.start))
    }

    /// Takes `path` one step back. Runs merge, but each transposition stands alone.
    ///
    /// ChERRANT would not merge an insertion with a deletion, but no cheapest path has them side by
    /// side: a substitution costs less.
    fn extend(&self, path: &mut Vec<Piece>, Step { kind, from, .. }: Step) {
        let (i, j) = self.start(path);
        match path.last_mut() {
            Some(last) if last.kind == kind && kind != Kind::Reordered => {
                (last.source.start, last.target.start) = from;
            }
            _ => path.push(Piece { kind, source: from.0..i, target: from.1..j }),
        }
    }

    fn cost(&self, (i, j): Cell) -> f64 {
        self.costs[i * (self.target.entries.len() + 1) + j]
    }

    fn cheapest_steps(&self, cell: Cell) -> impl Iterator<Item = Step> {
        self.steps(cell).filter(move |step| step.total_cost == self.cost(cell))
    }

    /// The steps that end at a cell, in order of preference. Equal tokens can only match.
    fn steps(&self, (i, j): Cell) -> impl Iterator<Item = Step> + use<> {
        let step = |kind, from, cost| Step { kind, from, total_cost: self.cost(from) + cost };
        let insert = (j > 0).then(|| step(Kind::Rewritten, (i, j - 1), 1.0));
        let delete = (i > 0).then(|| step(Kind::Rewritten, (i - 1, j), 1.0));
        let steps = match (self.source.entries[..i].last(), self.target.entries[..j].last()) {
            (Some(old), Some(new)) if old.text == new.text => {
                [Some(step(Kind::Kept, (i - 1, j - 1), 0.0)), None, None, None]
            }
            (Some(old), Some(new)) => {
                let transpose = self
                    .transposed_length((i, j))
                    .map(|n| step(Kind::Reordered, (i - n, j - n), (n - 1) as f64));
                let substitute = step(Kind::Rewritten, (i - 1, j - 1), old.substitution_cost(new));
                [transpose, Some(substitute), insert, delete]
            }
            _ => [None, None, insert, delete],
        };
        steps.into_iter().flatten()
    }

    /// The fewest tokens before a cell, two or more, that are the same on both sides in some
    /// order. The search stops at a diagonal step that leaves the cost unchanged.
    fn transposed_length(&self, (i, j): Cell) -> Option<usize> {
        let balance = |i: usize, j: usize| -> u64 {
            self.source.hash_sums[i].wrapping_sub(self.target.hash_sums[j])
        };
        let wanted = balance(i, j);
        // Hashes lie together in memory and a diagonal's costs do not, so hashes are tried first.
        let length = (2..i.min(j) + 1).find(|n| balance(i - n, j - n) == wanted)?;
        let costs_something = |n| self.cost((i - n, j - n)) != self.cost((i - n + 1, j - n + 1));
        (2..=length).all(costs_something).then_some(length)
    }
}
