//! An experiment: a recipe's prerequisites, its seeds, and its row of a table.
//!
//! `plan` lists the runs, `inputs` checks and identifies what they read, `store` finds the runs
//! that need not be trained again, and `exam` scores each model for the `row`. `rerank`
//! makes a re-ranker of the models.

mod decode;
mod digest;
mod exam;
mod inputs;
mod plan;
mod rerank;
mod row;
mod store;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use emend_engine::Device;

use crate::{Event, Team, train};
use exam::Exam;
use plan::{Job, Node, Planner};
use rerank::{Parts, Workshop};
pub use row::Row;
use store::Store;

/// What the leading process tells its user.
pub enum News<'a> {
    /// One of an experiment's runs is next.
    Run {
        name: &'a str,
        seed: u64,
    },
    Event(&'a Event<'a>),
    Model {
        folder: &'a Path,
        outcome: Outcome,
    },
    Testing {
        name: &'a str,
        sentences: usize,
    },
    Reranker {
        file: &'a Path,
    },
}

#[derive(Clone, Copy)]
pub enum Outcome {
    Trained,
    Reused,
    NothingToTrain,
}

pub struct Experiment {
    root: Node,
    out: PathBuf,
    store: Store,
    /// Each after those that it needs. There are none if the recipe is just one run.
    jobs: Vec<Job>,
    /// A re-ranker's first is its tuning set.
    exams: Vec<Exam>,
    reranker: Option<Parts>,
}

impl Experiment {
    /// Reads the recipe and its prerequisites, and checks that all their data is there. Nothing is
    /// written or downloaded.
    pub fn plan(
        path: &Path,
        settings: &[String],
        out: &Path,
        store: Option<&Path>,
    ) -> Result<Self> {
        let root = Node::load(path, settings)?;
        inputs::expect_present(&root)?;
        let store = Store::new(out, store)?;
        let read = |test| Exam::read(&root.recipe, test);
        let tuning = root.recipe.rerank.iter().flat_map(|rerank| &rerank.tuning);
        let exams = tuning.chain(&root.recipe.tests).map(read).collect::<Result<_>>()?;
        let (jobs, reranker) = match root.recipe.rerank {
            Some(_) => Planner::parts(&root, &store).map(|(jobs, parts)| (jobs, Some(parts)))?,
            None if root.is_one_run() => (Vec::new(), None),
            None => (Planner::jobs(&root, out, &store)?, None),
        };
        Ok(Self { root, out: out.to_owned(), store, jobs, exams, reranker })
    }

    /// The recipe's `precision`.
    pub fn precision(&self) -> Option<&str> {
        self.root.recipe.precision.as_deref()
    }

    /// Does whatever is left to do. Every process of the `team` calls this, but only its leader
    /// has news, tests the models, and gets the row, if there are tests.
    pub fn run(
        &self,
        device: &Device,
        team: &Team,
        tell: &mut dyn FnMut(News),
    ) -> Result<Option<Row>> {
        let tell = &mut |news: News| {
            if team.leads() {
                tell(news);
            }
        };
        let keys: Vec<&str> = self.jobs.iter().map(|job| job.key.as_str()).collect();
        team.expect_same("recipes or data", || keys)?;
        if self.root.is_one_run() {
            let observe = &mut |event: &Event| tell(News::Event(event));
            let trained = train(&self.root.recipe, &self.out, device, team, observe)?;
            let outcome = if trained { Outcome::Trained } else { Outcome::NothingToTrain };
            tell(News::Model { folder: &self.out, outcome });
            return Ok(None);
        }
        if team.leads() {
            self.jobs.iter().try_for_each(store::expect_same_prerequisites)?;
            let unfinished = self.jobs.iter().filter(|job| !self.store.has_finished(job));
            inputs::expect_usable(unfinished.collect(), &self.exams, device)?;
        }
        let prepare = |parts| Workshop::prepare(&self.root.recipe, parts, &self.out, device);
        let workshop = self.reranker.as_ref().filter(|_| team.leads()).map(prepare).transpose()?;
        let mut row = Row::new(&self.root.name, &self.root.recipe.tests);
        for job in &self.jobs {
            let seed = job.recipe.seed;
            let which = || format!("{}, seed {seed}", job.name);
            tell(News::Run { name: &job.name, seed });
            let outcome = self.obtain(job, device, team, tell).with_context(which)?;
            tell(News::Model { folder: &job.folder, outcome });
            if team.leads() && !job.is_prerequisite {
                row.add(
                    seed,
                    exam::sit(&self.exams, &job.folder, device, tell).with_context(which)?,
                );
            }
        }
        if let Some(workshop) = workshop {
            return workshop.finish(&self.root.name, &self.exams, tell).map(Some);
        }
        if !team.leads() || self.exams.is_empty() {
            return Ok(None);
        }
        row.save(&self.out)?;
        Ok(Some(row))
    }

    /// Leaves the job's finished model in its folder.
    fn obtain(
        &self,
        job: &Job,
        device: &Device,
        team: &Team,
        tell: &mut dyn FnMut(News),
    ) -> Result<Outcome> {
        // The others wait here until the leader has written all that the job needs.
        if team.leaders(&(team.leads() && self.store.reuse_or_begin(job)?))? {
            return Ok(Outcome::Reused);
        }
        let observe = &mut |event: &Event| tell(News::Event(event));
        let trained = train(&job.recipe, &job.folder, device, team, observe)?;
        if team.leads() {
            store::finish(job, trained)?;
        }
        Ok(if trained { Outcome::Trained } else { Outcome::Reused })
    }
}
