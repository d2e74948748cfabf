//! Precision, recall and F0.5 from edit counts.

use std::iter::Sum;
use std::ops::{Add, Sub};

/// F0.5 weighs precision twice as much as recall: a wrong correction is worse than a missed one.
const BETA_SQUARED: f64 = 0.25;

/// Edit totals. A ratio whose denominator is 0 counts as 1.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    /// Proposed edits that are gold edits.
    pub correct: usize,
    pub proposed: usize,
    pub gold: usize,
}

impl Counts {
    pub fn precision(self) -> f64 {
        ratio(self.correct as f64, self.proposed as f64)
    }

    pub fn recall(self) -> f64 {
        ratio(self.correct as f64, self.gold as f64)
    }

    /// F0.5.
    pub fn f(self) -> f64 {
        ratio((1.0 + BETA_SQUARED) * self.correct as f64, self.f_denominator())
    }

    pub(super) fn f_denominator(self) -> f64 {
        BETA_SQUARED * self.gold as f64 + self.proposed as f64
    }
}

impl Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            correct: self.correct + other.correct,
            proposed: self.proposed + other.proposed,
            gold: self.gold + other.gold,
        }
    }
}

impl Sub for Counts {
    type Output = Self;

    fn sub(self, part: Self) -> Self {
        Self {
            correct: self.correct - part.correct,
            proposed: self.proposed - part.proposed,
            gold: self.gold - part.gold,
        }
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), Add::add)
    }
}

fn ratio(numerator: f64, denominator: f64) -> f64 {
    if denominator == 0.0 { 1.0 } else { numerator / denominator }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scores(correct: usize, proposed: usize, gold: usize) -> [f64; 3] {
        let counts = Counts { correct, proposed, gold };
        [counts.precision(), counts.recall(), counts.f()]
    }

    #[test]
    fn f_leans_towards_precision() {
        assert_eq!(scores(1, 1, 4), [1.0, 0.25, 0.625]);
    }

    #[test]
    fn empty_denominators_count_as_one() {
        assert_eq!(scores(0, 0, 0), [1.0, 1.0, 1.0]);
        assert_eq!(scores(0, 0, 2), [1.0, 0.0, 0.0]);
        assert_eq!(scores(0, 2, 0), [0.0, 1.0, 0.0]);
    }
}
