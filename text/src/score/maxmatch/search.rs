//! The cheapest way to cut a lattice into edits.
//!
//! The paper first joins steps into every possible edge. Those are quadratic in the number of
//! points, and a looping hypothesis has tens of thousands of points. Here one sweep visits the
//! points in order, each handing its few most promising unfinished edits to its successors.

use std::{iter, mem};

use super::lattice::{Edge, Grid, Lattice, Point, Route};

// Costs in thousandths of a step: most gold edits first, then fewest steps, then fewest edits.
const GOLD_COST: i64 = -(1 << 40);
const STEP_COST: i64 = 1000;
const LISTING_COST: i64 = 1;

/// Unfinished edits kept at a point. Dropping a dearer one is all but free, since starting a new
/// edit at the same point costs only its listing.
const MAX_OPEN_EDITS: usize = 16;

/// An edge that ends at the current point and may grow.
#[derive(Clone, Copy)]
struct OpenEdit {
    from: Point,
    /// The cost of the best path to `from`.
    base: i64,
    route: Route,
}

impl OpenEdit {
    fn cost_so_far(&self) -> i64 {
        self.base + STEP_COST * i64::from(self.route.length)
    }

    /// The path that ends this edit here. Only single steps may leave the text as it is.
    fn close(&self) -> Option<Arrival> {
        let changes_text = self.route.changes_text();
        let penalty = if changes_text { LISTING_COST * i64::from(self.route.listings) } else { 0 };
        let arrival = Arrival { cost: self.cost_so_far() + penalty, from: self.from };
        (changes_text || self.route.length == 1).then_some(arrival)
    }
}

/// The cost and last edge of a path.
#[derive(Clone, Copy, Default)]
struct Arrival {
    cost: i64,
    from: Point,
}

/// The edges of the cheapest path that change the text, from left to right.
pub fn best_edits(lattice: &Lattice, rewarded: &[Edge]) -> Vec<Edge> {
    let arrivals = sweep(lattice, rewarded);
    let mut edits = Vec::new();
    let mut to = lattice.whole().to;
    while to != Point::default() {
        let edge = Edge { from: arrivals[to].from, to };
        if lattice.original(edge) != lattice.correction(edge) {
            edits.push(edge);
        }
        to = edge.from;
    }
    edits.reverse();
    edits
}

/// The best path to every point of the lattice.
fn sweep(lattice: &Lattice, rewarded: &[Edge]) -> Grid<Arrival> {
    let mut rewarded = rewarded.to_vec();
    rewarded.sort_by_key(|edge| (edge.to, edge.from));
    let mut rewarded = rewarded.into_iter().peekable();

    let whole = lattice.whole();
    let mut arrivals: Grid<Arrival> = Grid::new(whole);
    // Steps come from this source position or the one before, so two rows of open edits suffice.
    let mut rows = [(); 2].map(|()| vec![Vec::<OpenEdit>::new(); whole.to.hypothesis + 1]);
    for to in whole.points() {
        let mut open = mem::take(&mut rows[to.source % 2][to.hypothesis]);
        open.clear();
        for (from, step) in lattice.steps_into(to) {
            add(&mut open, OpenEdit { from, base: arrivals[from].cost, route: step });
            for &edit in &rows[from.source % 2][from.hypothesis] {
                if let Some(route) = edit.route.then(step) {
                    add(&mut open, OpenEdit { route, ..edit });
                }
            }
        }

        let gold = iter::from_fn(|| rewarded.next_if(|edge| edge.to == to))
            .map(|Edge { from, .. }| Arrival { cost: arrivals[from].cost + GOLD_COST, from });
        let paths = gold.chain(open.iter().filter_map(OpenEdit::close));
        arrivals[to] = paths.min_by_key(|path| (path.cost, path.from)).unwrap_or_default();

        open.sort_unstable_by_key(|edit| (edit.cost_so_far(), edit.route.unchanged, edit.from));
        open.truncate(MAX_OPEN_EDITS);
        rows[to.source % 2][to.hypothesis] = open;
    }
    arrivals
}

/// Keeps one route from each starting point.
fn add(open: &mut Vec<OpenEdit>, edit: OpenEdit) {
    match open.iter_mut().find(|known| known.from == edit.from) {
        Some(known) => known.route = known.route.or_shorter(edit.route),
        None => open.push(edit),
    }
}
