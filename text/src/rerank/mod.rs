//! Re-ranking, apart from its models (Kaneko et al., 2019).
//!
//! `candidates` makes a reviewed n-best list into a list of distinct sentences, `features`
//! describes each, and [`mert`] finds the weights by which they are ranked.

mod candidates;
mod features;
pub mod mert;

pub use candidates::{Listing, Reading};
pub use features::{Features, Ranking, Scores};

use crate::correction::Candidate;

/// Puts the candidate with the highest weighted sum first. Of equals, the earlier stays ahead.
pub fn sort(candidates: &mut [Candidate], weights: &Features) {
    for ranking in candidates.iter_mut().filter_map(|candidate| candidate.ranking.as_mut()) {
        ranking.total = ranking.features.weigh(weights);
    }
    let total = |candidate: &Candidate| candidate.ranking.as_ref().map(|ranking| ranking.total);
    candidates.sort_by(|a, b| total(b).partial_cmp(&total(a)).unwrap_or(std::cmp::Ordering::Equal));
}
