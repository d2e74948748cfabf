//! An experiment's results: each test's scores, with their mean and spread over the seeds.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use emend_models::atomic;
use emend_text::score::Counts;
use serde_json::{Map, Value, json};

use crate::recipe::{Kind, TestSet};

const FORMAT_VERSION: u32 = 1;

pub(super) enum Score {
    Counts(Counts),
    Gleu(f64),
    /// Only the test set's owner can score it.
    Blind,
}

impl Score {
    /// Under the names that `emend score --json` uses.
    fn figures(&self) -> Vec<(&'static str, f64)> {
        match *self {
            Self::Counts(counts) => {
                vec![
                    ("precision", counts.precision()),
                    ("recall", counts.recall()),
                    ("f", counts.f()),
                ]
            }
            Self::Gleu(gleu) => vec![("gleu", gleu)],
            Self::Blind => Vec::new(),
        }
    }
}

/// One model's result on one test.
pub(super) struct Mark {
    pub score: Score,
    /// What was scored, or is to be submitted.
    pub file: PathBuf,
}

struct Cell {
    name: String,
    kind: Kind,
    /// One for each seed.
    marks: Vec<Mark>,
}

struct Summary {
    figure: &'static str,
    mean: f64,
    /// The sample standard deviation, which one seed does not have.
    deviation: Option<f64>,
}

impl Cell {
    fn summaries(&self) -> Vec<Summary> {
        let seeds: Vec<_> = self.marks.iter().map(|mark| mark.score.figures()).collect();
        let count = seeds.len() as f64;
        let summary = |(index, &(figure, _)): (usize, &(&'static str, f64))| {
            let values = || seeds.iter().map(|figures| figures[index].1);
            let mean = values().sum::<f64>() / count;
            let squares: f64 = values().map(|value| (value - mean).powi(2)).sum();
            Summary {
                figure,
                mean,
                deviation: (count > 1.0).then(|| (squares / (count - 1.0)).sqrt()),
            }
        };
        seeds.first().into_iter().flatten().enumerate().map(summary).collect()
    }

    fn json(&self, seeds: &[u64]) -> Value {
        let run = |(seed, Mark { score, file }): (&u64, &Mark)| {
            let mut run = match *score {
                Score::Counts(Counts { correct, proposed, gold }) => {
                    json!({ "correct": correct, "proposed": proposed, "gold": gold })
                }
                _ => json!({}),
            };
            (run["seed"], run["file"]) = (json!(seed), json!(file.display().to_string()));
            score.figures().into_iter().for_each(|(figure, value)| run[figure] = json!(value));
            run
        };
        let over_seeds = |pick: fn(&Summary) -> Value| -> Map<String, Value> {
            self.summaries().iter().map(|summary| (summary.figure.into(), pick(summary))).collect()
        };
        json!({
            "name": self.name,
            "kind": self.kind,
            "mean": over_seeds(|summary| json!(summary.mean)),
            "deviation": over_seeds(|summary| json!(summary.deviation)),
            "runs": Vec::from_iter(seeds.iter().zip(&self.marks).map(run)),
        })
    }
}

/// A system's row in a table of results. It displays as one line for each test.
pub struct Row {
    name: String,
    seeds: Vec<u64>,
    cells: Vec<Cell>,
}

pub(super) fn path_in(folder: &Path) -> PathBuf {
    folder.join("results.json")
}

impl Row {
    pub(super) fn new(name: &str, tests: &[TestSet]) -> Self {
        let cell =
            |test: &TestSet| Cell { name: test.name.clone(), kind: test.kind, marks: Vec::new() };
        Self { name: name.to_owned(), seeds: Vec::new(), cells: tests.iter().map(cell).collect() }
    }

    /// A row of several systems, to which each result is pushed under a name of its own.
    pub(super) fn of_systems(name: &str, seed: u64) -> Self {
        Self { name: name.to_owned(), seeds: vec![seed], cells: Vec::new() }
    }

    pub(super) fn push(&mut self, name: &str, kind: Kind, mark: Mark) {
        self.cells.push(Cell { name: name.to_owned(), kind, marks: vec![mark] });
    }

    pub(super) fn add(&mut self, seed: u64, marks: Vec<Mark>) {
        self.seeds.push(seed);
        self.cells.iter_mut().zip(marks).for_each(|(cell, mark)| cell.marks.push(mark));
    }

    pub(super) fn save(&self, folder: &Path) -> Result<()> {
        let tests: Vec<Value> = self.cells.iter().map(|cell| cell.json(&self.seeds)).collect();
        let row = json!({
            "format_version": FORMAT_VERSION, "recipe": self.name, "seeds": self.seeds, "tests": tests,
        });
        atomic::write_bytes(&path_in(folder), format!("{row:#}\n").as_bytes())
    }
}

impl fmt::Display for Row {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.seeds[..] {
            [seed] => writeln!(out, "{}, seed {seed}", self.name)?,
            seeds => {
                writeln!(out, "{}, mean ± standard deviation over seeds {seeds:?}", self.name)?
            }
        }
        let width = self.cells.iter().map(|cell| cell.name.chars().count()).max().unwrap_or(0);
        for cell in &self.cells {
            write!(out, "{:width$}", cell.name)?;
            for Summary { figure, mean, deviation } in cell.summaries() {
                let label = match figure {
                    "precision" => "P",
                    "recall" => "R",
                    "f" => "F0.5",
                    _ => "GLEU",
                };
                write!(out, "  {label} {:5.2}", 100.0 * mean)?;
                deviation.map_or(Ok(()), |deviation| write!(out, " ± {:.2}", 100.0 * deviation))?;
            }
            let blind = cell.marks.iter().filter(|mark| matches!(mark.score, Score::Blind));
            for (index, Mark { file, .. }) in blind.enumerate() {
                write!(out, "{} {}", if index == 0 { "  submit" } else { "," }, file.display())?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_has_each_figures_mean_and_sample_deviation() {
        let cell = |name: &str, kind| Cell { name: name.into(), kind, marks: Vec::new() };
        let cells =
            vec![cell("edits", Kind::M2), cell("fluency", Kind::Gleu), cell("blind", Kind::Bea19)];
        let mut row = Row { name: "bart".into(), seeds: Vec::new(), cells };
        for seed in 1..=3 {
            let counts = Counts { correct: seed as usize, proposed: 5, gold: 10 };
            let scores = [Score::Counts(counts), Score::Gleu(0.5), Score::Blind];
            row.add(
                seed,
                scores.map(|score| Mark { score, file: format!("{seed}.zip").into() }).into(),
            );
        }
        assert_eq!(
            row.to_string(),
            "bart, mean ± standard deviation over seeds [1, 2, 3]\n\
             edits    P 40.00 ± 20.00  R 20.00 ± 10.00  F0.5 33.33 ± 16.67\n\
             fluency  GLEU 50.00 ± 0.00\n\
             blind    submit 1.zip, 2.zip, 3.zip\n"
        );
    }
}
