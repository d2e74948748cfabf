//! Minimum error rate training (Och, 2003): the weights whose choices have the best F0.5.
//!
//! As the weights move along a direction, each hypothesis's score is a line. A sentence's choice
//! changes only at the corners of its lines' upper envelope, so the corpus score is a step function
//! whose every step can be visited.

#[cfg(test)]
mod tests;

use rand_mt::Mt64;

use super::features::{COUNT, Features};
use crate::score::Counts;

/// Chollampatt and Ng's first weights. They have no classifier, and they negate the length.
const FIRST_WEIGHTS: Features = Features::from_array([0.5, 0.5, 0.5, 0.2, 0.2, 0.2, 1.0]);

/// A candidate, and what it adds to the corpus's counts if it is chosen.
#[derive(Clone, Copy, Debug)]
pub struct Hypothesis {
    pub features: Features,
    pub counts: Counts,
}

/// The counts when each list gives its best hypothesis: of equals, the first.
pub fn evaluate(lists: &[Vec<Hypothesis>], weights: &Features) -> Counts {
    let choose = |list: &Vec<Hypothesis>| {
        let scored = list.iter().map(|one| (one.features.weigh(weights), one.counts));
        scored.reduce(|best, next| if next.0 > best.0 { next } else { best })
    };
    lists.iter().filter_map(choose).map(|(_, counts)| counts).sum()
}

/// Climbs from the corrector's own order, from the usual first weights, and from `restarts` random
/// ones. A feature that never tells two hypotheses apart gets no weight.
pub fn tune(lists: &[Vec<Hypothesis>], restarts: usize, seed: u64) -> Features {
    let space = Space::new(lists);
    let mut rng = Mt64::new(seed);
    let random = |_| {
        let mut uniform = || rng.next_u64() as f64 / u64::MAX as f64 * 2.0 - 1.0;
        Features::from_array(space.units.map(|unit| unit * uniform()))
    };
    let starts = [Features::CORRECTOR_ALONE, FIRST_WEIGHTS].into_iter();
    let peaks = starts.chain((0..restarts).map(random)).map(|start| space.climb(start));
    let best = peaks.reduce(|best, next| if next.1 > best.1 { next } else { best });
    best.map_or(Features::CORRECTOR_ALONE, |(weights, _)| weights)
}

struct Space<'a> {
    lists: &'a [Vec<Hypothesis>],
    /// For each feature, the weight at which it spreads an average list's scores by 1, or else 0.
    /// Without these, the edit counts would drown the means per token in every random start.
    units: [f64; COUNT],
}

impl<'a> Space<'a> {
    fn new(lists: &'a [Vec<Hypothesis>]) -> Self {
        let unit = |feature: usize| {
            let spread = |list: &Vec<Hypothesis>| {
                let values = list.iter().map(|one| one.features.to_array()[feature]);
                Some(values.clone().reduce(f64::max)? - values.reduce(f64::min)?)
            };
            let total: f64 = lists.iter().filter_map(spread).sum();
            if total > 0.0 { lists.len() as f64 / total } else { 0.0 }
        };
        Self { lists, units: std::array::from_fn(unit) }
    }

    /// The same ranking, by weights whose sizes add up to one unit.
    fn normalise(&self, weights: [f64; COUNT]) -> Features {
        let in_units =
            |at: usize| if self.units[at] > 0.0 { weights[at] / self.units[at] } else { 0.0 };
        let size: f64 = (0..COUNT).map(|at| in_units(at).abs()).sum();
        Features::from_array(std::array::from_fn(|at| match in_units(at) {
            0.0 => 0.0,
            _ => weights[at] / size,
        }))
    }

    /// Moves one weight at a time until none helps. Returns the weights and their F0.5.
    fn climb(&self, start: Features) -> (Features, f64) {
        let mut weights = self.normalise(start.to_array());
        let mut best = evaluate(self.lists, &weights).f();
        loop {
            let before = best;
            for (feature, &unit) in self.units.iter().enumerate().filter(|(_, unit)| **unit > 0.0) {
                let (mut direction, mut moved) = ([0.0; COUNT], weights.to_array());
                direction[feature] = unit;
                let (step, _) = line_search(self.lists, &weights, &Features::from_array(direction));
                moved[feature] += step * unit;
                // Scored afresh, since an interval may be narrower than the rounding of the sums.
                let moved = self.normalise(moved);
                let score = evaluate(self.lists, &moved).f();
                if score > best {
                    (weights, best) = (moved, score);
                }
            }
            if best == before {
                return (weights, best);
            }
        }
    }
}

/// A hypothesis's score along a direction.
#[derive(Clone, Copy)]
struct Line {
    slope: f64,
    height: f64,
    counts: Counts,
}

/// Each line that is ever highest, with the step from which it is, from left to right.
fn upper_envelope(mut lines: Vec<Line>) -> Vec<(f64, Line)> {
    // Adding zero makes -0 into 0, which `total_cmp` would tell apart.
    let order = |a: f64, b: f64| (a + 0.0).total_cmp(&(b + 0.0));
    lines.sort_by(|a, b| order(a.slope, b.slope).then(order(b.height, a.height)));
    lines.dedup_by(|lower, higher| lower.slope == higher.slope);
    let mut envelope: Vec<(f64, Line)> = Vec::new();
    for line in lines {
        let crossing = |last: &Line| (last.height - line.height) / (line.slope - last.slope);
        while envelope.pop_if(|(from, last)| crossing(last) <= *from).is_some() {}
        envelope
            .push((envelope.last().map_or(f64::NEG_INFINITY, |(_, last)| crossing(last)), line));
    }
    envelope
}

/// The step from `weights` along `direction` that has the best F0.5, and its counts. It is in the
/// middle of its interval, or 1 inside one that has no end.
fn line_search(
    lists: &[Vec<Hypothesis>],
    weights: &Features,
    direction: &Features,
) -> (f64, Counts) {
    let line = |Hypothesis { features, counts }: &Hypothesis| Line {
        slope: features.weigh(direction),
        height: features.weigh(weights),
        counts: *counts,
    };
    let (mut total, mut corners) = (Counts::default(), Vec::new());
    for list in lists {
        let envelope = upper_envelope(list.iter().map(line).collect());
        total = total + envelope.first().map_or(Counts::default(), |(_, line)| line.counts);
        let changes = envelope.windows(2).map(|two| (two[1].0, two[0].1.counts, two[1].1.counts));
        corners.extend(changes.filter(|(_, before, after)| before != after));
    }
    corners.sort_by(|a, b| a.0.total_cmp(&b.0));

    let mut best = (corners.first().map_or(0.0, |first| first.0 - 1.0), total);
    for (index, &(from, before, after)) in corners.iter().enumerate() {
        total = total + after - before;
        let until = corners.get(index + 1).map_or(from + 2.0, |next| next.0);
        if until > from && total.f() > best.1.f() {
            best = (from.midpoint(until), total);
        }
    }
    best
}
