//! The union of all cheapest alignments of a source with a hypothesis.

use std::ops::{Index, IndexMut, Range};

/// An edit may take in this many tokens that it does not change.
const MAX_UNCHANGED: u8 = 2;

/// Tokens that a step consumes, as (source, hypothesis): keep or substitute, delete, insert.
/// Of equally short routes, the one that arrives by the earlier move stands.
const MOVES: [(usize, usize); 3] = [(1, 1), (1, 0), (0, 1)];
const INSERT: usize = 2;

/// How many tokens of each sentence lie behind. Every step leads to a greater point.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub source: usize,
    pub hypothesis: usize,
}

impl Point {
    fn before(self, (source, hypothesis): (usize, usize)) -> Option<Self> {
        Some(Self {
            source: self.source.checked_sub(source)?,
            hypothesis: self.hypothesis.checked_sub(hypothesis)?,
        })
    }
}

/// A candidate edit: the source tokens between two points become the hypothesis tokens there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub from: Point,
    pub to: Point,
}

impl Edge {
    pub fn span(self) -> Range<usize> {
        self.from.source..self.to.source
    }

    /// The points of the rectangle between the ends, in ascending order.
    pub fn points(self) -> impl DoubleEndedIterator<Item = Point> {
        (self.from.source..=self.to.source).flat_map(move |source| {
            let columns = self.from.hypothesis..=self.to.hypothesis;
            columns.map(move |hypothesis| Point { source, hypothesis })
        })
    }
}

/// A value for each point of an edge's rectangle.
pub struct Grid<T> {
    origin: Point,
    width: usize,
    values: Vec<T>,
}

impl<T: Clone + Default> Grid<T> {
    pub fn new(area: Edge) -> Self {
        let width = area.to.hypothesis - area.from.hypothesis + 1;
        Self {
            origin: area.from,
            width,
            values: vec![T::default(); width * (area.span().len() + 1)],
        }
    }
}

impl<T> Grid<T> {
    fn offset(&self, at: Point) -> usize {
        (at.source - self.origin.source) * self.width + at.hypothesis - self.origin.hypothesis
    }
}

impl<T> Index<Point> for Grid<T> {
    type Output = T;

    fn index(&self, at: Point) -> &T {
        &self.values[self.offset(at)]
    }
}

impl<T> IndexMut<Point> for Grid<T> {
    fn index_mut(&mut self, at: Point) -> &mut T {
        let offset = self.offset(at);
        &mut self.values[offset]
    }
}

/// The steps that make up an edge.
#[derive(Debug, Clone, Copy)]
pub struct Route {
    pub length: u32,
    pub unchanged: u8,
    /// How often the official scorer lists the edge: a step once for each substitution cost that
    /// uses it, a longer edge once for each shorter route found. Its tie-breaking counts them all.
    pub listings: u8,
}

impl Route {
    pub fn changes_text(self) -> bool {
        self.length > u32::from(self.unchanged)
    }

    /// This route and one more step, unless that takes in too many unchanged tokens.
    pub fn then(self, step: Self) -> Option<Self> {
        let unchanged = self.unchanged + step.unchanged;
        (unchanged <= MAX_UNCHANGED).then_some(Self {
            length: self.length + 1,
            unchanged,
            listings: 1,
        })
    }

    /// The route that stands when `later` is found between the same points.
    pub fn or_shorter(self, later: Self) -> Self {
        if later.length < self.length {
            Self { listings: self.listings + 1, ..later }
        } else {
            self
        }
    }
}

pub struct Lattice<'a> {
    source: &'a [&'a str],
    hypothesis: &'a [&'a str],
    /// For each move into a point, how many substitution costs put it on a cheapest alignment.
    arrivals: Grid<[u8; MOVES.len()]>,
}

impl<'a> Lattice<'a> {
    pub fn new(source: &'a [&'a str], hypothesis: &'a [&'a str]) -> Self {
        let end = Point { source: source.len(), hypothesis: hypothesis.len() };
        let arrivals = Grid::new(Edge { from: Point::default(), to: end });
        let mut lattice = Self { source, hypothesis, arrivals };
        lattice.add_alignments(1);
        lattice.add_alignments(2);
        lattice
    }

    /// From the start of both sentences to their end.
    pub fn whole(&self) -> Edge {
        let to = Point { source: self.source.len(), hypothesis: self.hypothesis.len() };
        Edge { from: Point::default(), to }
    }

    /// The tokens that `edge` replaces.
    pub fn original(&self, edge: Edge) -> &[&str] {
        &self.source[edge.span()]
    }

    /// The tokens that `edge` writes.
    pub fn correction(&self, edge: Edge) -> &[&str] {
        &self.hypothesis[edge.from.hypothesis..edge.to.hypothesis]
    }

    /// The single steps that arrive at `to`, with where they start.
    pub fn steps_into(&self, to: Point) -> impl Iterator<Item = (Point, Route)> {
        MOVES.into_iter().zip(self.arrivals[to]).filter_map(move |(consumed, listings)| {
            let from = to.before(consumed).filter(|_| listings > 0)?;
            Some((
                from,
                Route { length: 1, unchanged: self.keeps(from, consumed).into(), listings },
            ))
        })
    }

    /// The listings of the step that inserts the hypothesis token before `to`, or 0 without one.
    pub fn insertion_listings(&self, to: Point) -> u8 {
        self.arrivals[to][INSERT]
    }

    /// Whether steps lead along `edge` and may be joined into one.
    pub fn has_edge(&self, edge: Edge) -> bool {
        let mut routes: Grid<Option<Route>> = Grid::new(edge);
        for to in edge.points() {
            let arrive = |(from, step): (Point, Route)| {
                if from.source < edge.from.source || from.hypothesis < edge.from.hypothesis {
                    return None;
                }
                if from == edge.from { Some(step) } else { routes[from]?.then(step) }
            };
            routes[to] = self.steps_into(to).filter_map(arrive).reduce(Route::or_shorter);
        }
        routes[edge.to].is_some_and(|route| route.length == 1 || route.changes_text())
    }

    /// Whether a move from `from` passes over a token that both sentences share.
    fn keeps(&self, from: Point, consumed: (usize, usize)) -> bool {
        consumed == (1, 1) && self.source[from.source] == self.hypothesis[from.hypothesis]
    }

    /// Fills a Levenshtein table, then walks back over every cheapest path.
    fn add_alignments(&mut self, substitution_cost: u32) {
        let whole = self.whole();
        let distance_by = |lattice: &Self, distances: &Grid<u32>, to: Point, consumed| {
            let from = to.before(consumed)?;
            let cost = match consumed {
                _ if lattice.keeps(from, consumed) => 0,
                (1, 1) => substitution_cost,
                _ => 1,
            };
            Some((from, distances[from] + cost))
        };

        let mut distances = Grid::new(whole);
        for to in whole.points() {
            let options = MOVES.into_iter().filter_map(|by| distance_by(self, &distances, to, by));
            distances[to] = options.map(|(_, distance)| distance).min().unwrap_or(0);
        }

        let mut on_path: Grid<bool> = Grid::new(whole);
        on_path[whole.to] = true;
        for to in whole.points().rev() {
            if !on_path[to] {
                continue;
            }
            for (index, consumed) in MOVES.into_iter().enumerate() {
                if let Some((from, distance)) = distance_by(self, &distances, to, consumed)
                    && distance == distances[to]
                {
                    on_path[from] = true;
                    self.arrivals[to][index] += 1;
                }
            }
        }
    }
}
