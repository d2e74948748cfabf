//! Training: recipes, batches, the update loop and checkpoints.
//!
//! Every random choice is a function of the recipe's seed and the place in the run, never of a
//! generator carried along. That is what lets a killed run resume to the same weights.

mod checkpoint;
mod data;
mod experiment;
mod folder;
mod log;
mod recipe;
mod run;
mod schedule;
mod share;
mod task;
mod team;
mod trainer;

pub use experiment::{Experiment, News, Outcome, Row};
pub use log::Event;
pub use recipe::Recipe;
pub use run::train;
pub use team::{Member, Place, Team};
pub use trainer::bench::{Bench, TimedStep, Timings};
