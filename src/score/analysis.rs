//! The options that compare a system with another, and break its score down.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use emend_text::lines;
use emend_text::score::Counts;
use emend_text::score::analysis::{Bootstrap, Tally, by_category, by_length, paired_bootstrap};
use serde_json::{Value, json};

use super::{Report, counts_as_json};

/// SynGEC's analysis leaves out the categories with fewer of the gold edits than this.
const LEAST_SHARE: f64 = 0.01;

#[derive(clap::Args)]
#[group(id = "analysis")]
pub(super) struct Options {
    /// Another system's output, to compare with by a paired bootstrap
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// How many samples the bootstrap draws
    #[arg(long, value_name = "N", default_value_t = 10_000, requires = "against")]
    #[arg(value_parser = clap::value_parser!(u32).range(100..=1_000_000))]
    samples: u32,
    /// Decides the bootstrap's samples
    #[arg(long, value_name = "N", default_value_t = 0, requires = "against")]
    seed: u64,
    /// Add the scores by the length of the source sentence
    #[arg(long)]
    by_length: bool,
}

/// One system's corpus score, and each sentence's part in it.
pub(super) struct System<T> {
    pub score: f64,
    pub sentences: Vec<T>,
}

impl System<Counts> {
    pub fn of_counts(sentences: Vec<Counts>) -> Self {
        Self { score: sentences.iter().copied().sum::<Counts>().f(), sentences }
    }
}

/// How a metric's results are shown.
pub(super) struct Scale {
    label: &'static str,
    key: &'static str,
    /// What a sentence's length is counted in, and how many of those make a band.
    unit: &'static str,
    band: usize,
}

pub(super) const EDITS: Scale = Scale { label: "F0.5", key: "f", unit: "Tokens", band: 10 };
pub(super) const CHINESE_EDITS: Scale = Scale { unit: "Characters", band: 20, ..EDITS };
pub(super) const GLEU: Scale = Scale { label: "GLEU", key: "gleu", ..EDITS };

impl Options {
    /// The files to score: `hyp`, and then any that it is compared with.
    pub fn outputs<'a>(&'a self, hyp: &'a Path) -> impl Iterator<Item = &'a Path> {
        [hyp].into_iter().chain(self.against.as_deref())
    }

    /// Adds what was asked for. `systems` has one item for each of [`Options::outputs`].
    pub fn extend<T: Tally>(
        &self,
        report: &mut Report,
        scale: Scale,
        systems: &[System<T>],
        lengths: &[usize],
    ) {
        if self.by_length {
            add_lengths(report, &scale, systems, lengths);
        }
        let ([own, other], Some(path)) = (systems, &self.against) else { return };
        let pairs = own.sentences.iter().zip(&other.sentences).map(|(&own, &other)| [own, other]);
        let (samples, seed, difference) = (self.samples, self.seed, own.score - other.score);
        let bootstrap = paired_bootstrap(&Vec::from_iter(pairs), samples as usize, seed);
        let Some(Bootstrap { interval: [low, high], ahead }) = bootstrap else { return };
        report.text += &format!(
            "\n\nAgainst    {:6.2}  ({} of {})\n\
             Difference {:+6.2}  (95% interval {:+.2} to {:+.2}; ahead in {:.1}% of {samples} samples)",
            100.0 * other.score,
            scale.label,
            lines::display_name(path),
            100.0 * difference,
            100.0 * low,
            100.0 * high,
            100.0 * ahead,
        );
        report.json["against"] = json!({
            scale.key: other.score, "difference": difference, "interval": [low, high],
            "ahead": ahead, "samples": samples, "seed": seed,
        });
    }
}

fn add_lengths<T: Tally>(
    report: &mut Report,
    scale: &Scale,
    systems: &[System<T>],
    lengths: &[usize],
) {
    let bands = |system: &System<T>| by_length(&system.sentences, lengths, scale.band);
    let bands: Vec<_> = systems.iter().map(bands).collect();
    report.text += &format!("\n\n{:10} Sentences{}", scale.unit, heading(scale, systems.len()));
    let mut rows = Vec::new();
    for (index, band) in bands[0].iter().enumerate() {
        let scores: Vec<f64> = bands.iter().map(|bands| bands[index].total.score()).collect();
        let end = band.longest.map_or("+".into(), |longest| format!("-{longest}"));
        let span = format!("{}{end}", band.shortest);
        report.text += &format!("\n{span:10} {:9}{}", band.sentences, cells(&scores));
        let row = json!({
            "shortest": band.shortest, "longest": band.longest, "sentences": band.sentences,
            scale.key: scores[0],
        });
        rows.push(with_rival(row, &scores));
    }
    report.json["lengths"] = rows.into();
}

/// Adds SynGEC's table by error category, commonest first, for one system or two.
pub(super) fn add_categories(report: &mut Report, systems: &[&BTreeMap<String, Counts>]) {
    let systems: Vec<_> = systems.iter().map(|by_type| by_category(by_type)).collect();
    let all: usize = systems[0].values().map(|counts| counts.gold).sum();
    let share = |counts: &Counts| counts.gold as f64 / all.max(1) as f64;
    let mut common = Vec::from_iter(systems[0].iter().filter(|(_, own)| share(own) >= LEAST_SHARE));
    common.sort_by_key(|(_, own)| std::cmp::Reverse(own.gold));

    report.text += &format!("\n{:15}  Share{}", "Category", heading(&EDITS, systems.len()));
    report.json["categories"] = json!({});
    for (&category, own) in common {
        // The other system may have been scored against annotators who saw no such error.
        let score =
            |system: &BTreeMap<&str, Counts>| system.get(category).copied().unwrap_or_default().f();
        let scores: Vec<f64> = systems.iter().map(score).collect();
        let name = category.escape_debug().to_string();
        report.text += &format!("\n{name:15} {:5.1}%{}", 100.0 * share(own), cells(&scores));
        let mut row = with_rival(counts_as_json(*own), &scores);
        row["share"] = json!(share(own));
        report.json["categories"][category] = row;
    }
}

fn heading(scale: &Scale, systems: usize) -> String {
    format!(" {:>6}{}", scale.label, if systems > 1 { " Against Difference" } else { "" })
}

fn cells(scores: &[f64]) -> String {
    let own = 100.0 * scores[0];
    let rival =
        scores.get(1).map(|other| format!(" {:7.2} {:+10.2}", 100.0 * other, own - 100.0 * other));
    format!(" {own:6.2}{}", rival.unwrap_or_default())
}

fn with_rival(mut row: Value, scores: &[f64]) -> Value {
    if let Some(other) = scores.get(1) {
        row["against"] = json!(other);
    }
    row
}
