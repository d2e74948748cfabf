//! Scores settings of the confidence thresholds on the tuning sets, decoding each sentence only once.
//! Prints one tab-separated row for each setting.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::Parser;
use emend_engine::{Device, Isa, Precision};
use emend_infer::{Corrector, Generator, Rewriter, Search};
use emend_text::review::Thresholds;
use emend_text::rewrite::Rewrite;
use emend_text::score::{gleu, maxmatch};
use emend_text::segment::{Layout, Mode};
use emend_text::{lines, m2};

type Setting = [f32; 5];

fn parse_setting(text: &str) -> Result<Setting> {
    let values: Vec<f32> = text.split(',').map(str::parse).collect::<Result<_, _>>()?;
    values.try_into().map_err(|_| anyhow!("expected five numbers"))
}

fn around_the_default() -> Vec<Setting> {
    let Thresholds { grammar, punctuation, function_word, spelling, wording } =
        Thresholds::default();
    let default = [grammar, punctuation, function_word, spelling, wording];
    let moved = (0..default.len()).flat_map(|index| {
        [-0.1, 0.1].map(|step| {
            let mut setting = default;
            setting[index] += step;
            setting
        })
    });
    std::iter::once(default).chain(moved).collect()
}

#[derive(Parser)]
struct Args {
    /// Holds conll13/, jfleg/ and cweb/
    #[arg(long)]
    data_dir: PathBuf,
    #[arg(long, default_value = emend_models::DEFAULT_MODEL)]
    model: String,
    /// Thresholds for grammar, punctuation, function words, spelling and wording, such as
    /// 0.5,0.7,0.7,0,0.8 [default: the built-in ones, then each moved by 0.1 either way]
    #[arg(value_parser = parse_setting)]
    settings: Vec<Setting>,
    /// Use only this many of CWEB's error-free sentences
    #[arg(long)]
    clean_sentences: Option<usize>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

struct Remembering {
    generator: Generator,
    seen: RefCell<HashMap<String, Vec<Rewrite>>>,
}

impl Rewriter for Remembering {
    fn rewrite(&self, sentences: &[&str], search: &Search) -> Result<Vec<Vec<Rewrite>>> {
        let mut seen = self.seen.borrow_mut();
        let new: Vec<&str> =
            sentences.iter().copied().filter(|&text| !seen.contains_key(text)).collect();
        seen.extend(
            new.iter().map(|&text| text.to_owned()).zip(self.generator.rewrite(&new, search)?),
        );
        Ok(sentences.iter().map(|&text| seen[text].clone()).collect())
    }

    fn fits(&self, sentence: &str) -> bool {
        self.generator.fits(sentence)
    }
}

struct TuningSets {
    conll: Vec<m2::Sentence>,
    jfleg: Vec<String>,
    jfleg_references: Vec<Vec<String>>,
    clean: Vec<String>,
}

impl TuningSets {
    fn read(folder: &Path, clean_sentences: Option<usize>) -> Result<Self> {
        let jfleg = |name: &str| lines::read(&folder.join("jfleg").join(name));
        let web = m2::read(&folder.join("cweb/CWEB-S.dev.m2"))?;
        let clean = web.iter().filter(|sentence| sentence.annotators.values().all(Vec::is_empty));
        Ok(Self {
            conll: m2::read(&folder.join("conll13/conll13.m2"))?,
            jfleg: jfleg("dev.src")?,
            jfleg_references: (0..4)
                .map(|index| jfleg(&format!("dev.ref{index}")))
                .collect::<Result<_, _>>()?,
            clean: clean
                .take(clean_sentences.unwrap_or(usize::MAX))
                .map(|sentence| sentence.tokens.join(" "))
                .collect(),
        })
    }

    /// CoNLL-13's precision, recall and F0.5, JFLEG's GLEU, and the share of clean text changed.
    fn score(&self, corrector: &Corrector<Remembering>) -> Result<String> {
        let correct = |sources: &[String]| -> Result<Vec<String>> {
            Ok(corrector
                .correct(&sources.join("\n"))?
                .corrected()
                .lines()
                .map(str::to_owned)
                .collect())
        };
        let sources: Vec<String> =
            self.conll.iter().map(|sentence| sentence.tokens.join(" ")).collect();
        let counts = maxmatch::score(&correct(&sources)?, &self.conll)?;
        let gleu = gleu::score(&correct(&self.jfleg)?, &self.jfleg, &self.jfleg_references)?;
        let changed = correct(&self.clean)?
            .iter()
            .zip(&self.clean)
            .filter(|(after, before)| after != before)
            .count();
        let figures = [
            counts.precision(),
            counts.recall(),
            counts.f(),
            gleu,
            changed as f64 / self.clean.len() as f64,
        ];
        Ok(figures.map(|figure| format!("{:.2}", 100.0 * figure)).join("\t"))
    }
}

fn main() -> Result<()> {
    let args = Args::parse();
    let sets = TuningSets::read(&args.data_dir, args.clean_sentences)?;
    let device = Device::cpu(Isa::best(), std::thread::available_parallelism()?.get())?;
    let generator = Generator::load(&args.model, &device, Precision::Int8)?;
    let mut corrector = Corrector::new(Remembering { generator, seen: RefCell::default() });
    corrector.mode = Mode { layout: Layout::Tokenized, plain: false };

    println!("P\tR\tF0.5\tGLEU\tchanged\tsetting");
    for setting in if args.settings.is_empty() { around_the_default() } else { args.settings } {
        let [grammar, punctuation, function_word, spelling, wording] = setting;
        corrector.thresholds =
            Thresholds { grammar, punctuation, function_word, spelling, wording };
        println!("{}\t{setting:.2?}", sets.score(&corrector)?);
    }
    Ok(())
}
