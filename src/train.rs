//! `emend train`

mod launch;

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use emend_engine::Precision;
use emend_train::{Event, Experiment, News, Outcome};
use indicatif::{ProgressBar, ProgressStyle};

use crate::options::DeviceOptions;

/// How often progress is printed when standard error is not a terminal.
const LINE_INTERVAL: Duration = Duration::from_secs(30);
const BAR_STEPS: u64 = 10_000;

#[derive(clap::Args)]
pub struct Args {
    recipe: PathBuf,
    /// The folder for the model, log and checkpoint. A run that was stopped resumes from it
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Where rows share their prerequisites and trees [default: `store`, beside the --out folder]
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
    /// Change a recipe's setting, such as data_dir=corpora or stage.0.epochs=2. With NAME: in
    /// front, change that of the prerequisite NAME.toml; with all:, of every recipe
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// The precision of matrix products: f32, bf16 or int8 [default: the recipe's]
    #[arg(long)]
    precision: Option<Precision>,
    #[command(flatten)]
    device: DeviceOptions,
}

impl Args {
    fn experiment(&self) -> Result<Experiment> {
        let precision = self.precision.map(|precision| format!("precision={precision}"));
        let settings: Vec<String> = self.set.iter().cloned().chain(precision).collect();
        Experiment::plan(&self.recipe, &settings, &self.out, self.store.as_deref())
    }
}

pub fn run(args: Args) -> Result<()> {
    let row = launch::run(&args, |experiment, device, team| {
        let mut display = Display::new()?;
        let row = experiment.run(device, team, &mut |news| display.tell(news));
        display.bar.finish_and_clear();
        row
    })?;
    Ok(row.map_or(Ok(()), |row| write!(io::stdout(), "{row}"))?)
}

/// Sums over recent steps, each step counting a little less than the one after it.
#[derive(Default)]
struct Recent {
    loss: f64,
    tokens: f64,
    seconds: f64,
}

struct Display {
    bar: ProgressBar,
    recent: Recent,
    last_line: Option<Instant>,
    /// What the loss is summed over.
    unit: &'static str,
}

impl Display {
    fn new() -> Result<Self> {
        let style = ProgressStyle::with_template("{bar:24} {msg}, {eta} left")?;
        Ok(Self {
            bar: ProgressBar::new(BAR_STEPS).with_style(style),
            recent: Recent::default(),
            last_line: None,
            unit: "tokens",
        })
    }

    /// A closed standard error is no reason to stop training.
    fn note(&self, text: &str) {
        let _ = self.bar.suspend(|| writeln!(io::stderr(), "{text}"));
    }

    fn tell(&mut self, news: News) {
        match news {
            News::Event(event) => self.show(event),
            News::Run { name, seed } => {
                self.recent = Recent::default();
                self.note(&format!("{name}, seed {seed}"));
            }
            News::Model { folder, outcome } => {
                let outcome = match outcome {
                    Outcome::Trained => "the model is in",
                    Outcome::Reused => "reusing the finished run in",
                    Outcome::NothingToTrain => "nothing to train; add a stage to go on from",
                };
                self.note(&format!("{outcome} {}", folder.display()));
            }
            News::Testing { name, sentences } => {
                self.note(&format!("{name}: running the model on {sentences} sentences"));
            }
            News::Reranker { file } => self.note(&format!("the re-ranker is {}", file.display())),
        }
    }

    fn show(&mut self, event: &Event) {
        match event {
            Event::Start { device, processes, nccl, precision, parameters, resumed } => {
                let verb = if *resumed { "resuming" } else { "training" };
                let team = nccl.map(|nccl| format!(", rank 0 of {processes} through NCCL {nccl}"));
                let team = team.unwrap_or_default();
                self.note(&format!(
                    "{verb} {parameters} parameters in {precision} on {device}{team}"
                ));
            }
            Event::Epoch { stage, epoch, pairs, skipped, tokens } => {
                // A classifier has one target for each example.
                let (unit, count) = match tokens == pairs {
                    true => ("examples", String::new()),
                    false => ("tokens", format!(", {tokens} tokens")),
                };
                self.unit = unit;
                self.note(&format!(
                    "{stage}: epoch {epoch}, {pairs} examples{count} ({skipped} too long)"
                ));
            }
            Event::Step { stage, step, done, loss, tokens, seconds, .. } => {
                const FADE: f64 = 0.95;
                let (old, tokens) = (&self.recent, *tokens as f64);
                self.recent = Recent {
                    loss: FADE * old.loss + loss * tokens,
                    tokens: FADE * old.tokens + tokens,
                    seconds: FADE * old.seconds + seconds,
                };
                let Recent { loss, tokens, seconds } = self.recent;
                let status = format!(
                    "{stage}: step {step} ({:.0}%), loss {:.3}, {:.0} {}/s",
                    100.0 * done,
                    loss / tokens,
                    tokens / seconds,
                    self.unit
                );
                self.show_status(status, *done);
            }
            Event::Validation { stage, step, loss, uas, las, best } => {
                let scores = uas.zip(*las).map_or(String::new(), |(uas, las)| {
                    format!(", UAS {:.2}, LAS {:.2}", 100.0 * uas, 100.0 * las)
                });
                self.note(&format!(
                    "{stage}: step {step}, validation loss {loss:.4}{scores}{}",
                    if *best { " (best)" } else { "" }
                ));
            }
            Event::StageEnd { stage, steps, stopped_early } => {
                self.note(&format!(
                    "{stage}: {} after {steps} steps",
                    if *stopped_early { "stopped early" } else { "finished" }
                ));
                self.bar.reset();
            }
        }
    }

    fn show_status(&mut self, status: String, done: f64) {
        if self.bar.is_hidden() && self.last_line.is_none_or(|last| last.elapsed() >= LINE_INTERVAL)
        {
            self.note(&status);
            self.last_line = Some(Instant::now());
        }
        self.bar.set_message(status);
        self.bar.set_position((done * BAR_STEPS as f64) as u64);
    }
}
