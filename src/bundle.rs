//! `emend bundle`: one executable with the chosen models inside.

mod defaults;

use std::io::Write;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result, ensure};
use emend_engine::{Device, Isa};
use emend_infer::{Generator, Parser, RerankerFile};
use emend_models::bundle::{self, Bundle, Defaults, Role, Writer};
use emend_models::{DEFAULT_MODEL, DEFAULT_PARSER, DEFAULT_SYNGEC, Pretrained};

use crate::options::note;
use crate::output::Output;
use crate::progress::bar;
pub use defaults::arguments;

#[derive(clap::Args)]
pub struct Args {
    /// The executable to write
    #[arg(long, value_name = "FILE", required_unless_present = "check")]
    out: Option<PathBuf>,
    /// A model or adapter: a folder, or a Hugging Face hub name. Several make an ensemble
    #[arg(long = "model", value_name = "NAME|DIR", default_value = DEFAULT_MODEL)]
    models: Vec<String>,
    /// What the correctors read before each sentence, such as "grammar: " [default: their own]
    #[arg(long, value_name = "TEXT")]
    prefix: Option<String>,
    /// Correct with the built-in SynGEC model
    #[arg(long)]
    syntax: bool,
    /// The parser for `parse`, `detect` and edits' types [default: gopar, if it shares the
    /// corrector's base]
    #[arg(long, value_name = "NAME|DIR")]
    parser: Option<String>,
    /// A reranker.toml, to include with its language model and classifier
    #[arg(long, value_name = "FILE")]
    rerank: Option<PathBuf>,
    /// An instruction set to pack weights for; others start more slowly [default: all of this
    /// processor's]
    #[arg(long = "isa", value_name = "NAME", value_parser = Isa::named)]
    isas: Vec<Isa>,
    /// CPU threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Check every byte of this bundle, and list its models
    #[arg(long, exclusive = true)]
    check: bool,
}

pub fn run(args: Args) -> Result<()> {
    args.out.as_ref().map_or_else(check, |out| write(&args, out))
}

fn check() -> Result<()> {
    let bundle = Bundle::running()?.context("this executable is not a bundle")?;
    bundle.check()?;
    let mut out = Output::guarded();
    bundle.listing().try_for_each(|line| writeln!(out, "{line}"))?;
    Ok(out.flush()?)
}

impl Args {
    fn devices(&self) -> Result<Vec<Device>> {
        let cores = || thread::available_parallelism().map_or(1, NonZero::get);
        let threads = self.threads.map_or_else(cores, usize::from);
        let isas = if self.isas.is_empty() { Isa::available() } else { self.isas.clone() };
        isas.into_iter().rev().map(|isa| Ok(Device::cpu(isa, threads)?)).collect()
    }

    fn correctors(&self) -> Result<Vec<&str>> {
        let names = self.models.iter().map(|name| match name.as_str() {
            DEFAULT_MODEL if self.syntax => DEFAULT_SYNGEC,
            name => name,
        });
        bundle::members(&Vec::from_iter(names))
    }

    fn parser(&self, corrector: &str) -> Result<Option<&str>> {
        Ok(match self.parser.as_deref() {
            Some(DEFAULT_MODEL) => Some(DEFAULT_PARSER),
            None if Pretrained::open(corrector, None)?.has_default_base()? => Some(DEFAULT_PARSER),
            named => named,
        })
    }
}

fn write(args: &Args, out: &Path) -> Result<()> {
    let (devices, correctors) = (args.devices()?, args.correctors()?);
    let device = devices[0].clone();
    let mut writer = Writer::create(out, devices)?;
    let reranker = args.rerank.as_deref().map(RerankerFile::read).transpose()?;

    // Whatever cannot be loaded is refused now, and not on the host that the bundle goes to.
    let (precision, prefix) = (device.inference_precision(), args.prefix.as_deref());
    let has_syntax =
        Generator::load_with_prefix(&correctors, prefix, &device, precision)?.has_syntax();
    let names = correctors.join(" + ");
    ensure!(has_syntax || !args.syntax, "{names} has no DepGCN, which --syntax needs");
    let parser = args.parser(correctors[0])?;
    parser.map(|name| Parser::load(name, &device, precision)).transpose()?;
    reranker.as_ref().map(|file| file.load(&device, precision)).transpose()?;
    // The default's SynGEC twin takes little more than its DepGCN, so `--syntax` keeps working.
    let twins = match !has_syntax && args.models == [DEFAULT_MODEL] {
        true => bundle::members(&[DEFAULT_SYNGEC]).unwrap_or_default(),
        false => Vec::new(),
    };

    let total = correctors.len() + twins.len() + usize::from(parser.is_some());
    let progress = bar(Some(total as u64), "{spinner} {wide_bar} {pos}/{len} models");
    let mut add = |names: &[&str], label: &str, role, prefix| -> Result<Vec<String>> {
        let add_one = |(name, number): (&&str, usize)| {
            let label = if number == 1 { label.into() } else { format!("{label}-{number}") };
            let model = Pretrained::open(name, None)?.with_prefix(prefix);
            let added = writer.add_model(&label, &model, role);
            progress.inc(1);
            added
        };
        names.iter().zip(1..).map(add_one).collect()
    };
    let correctors = add(&correctors, "corrector", Role::Corrector, prefix)?;
    let twins = add(&twins, "syngec", Role::Corrector, prefix)?;
    let defaults = Defaults {
        with_syntax: if has_syntax { correctors.clone() } else { twins },
        correctors,
        parser: add(parser.as_slice(), "parser", Role::Parser, None)?.pop(),
        reranker: reranker.map(|file| file.add_to(&mut writer)).transpose()?,
    };
    writer.finish(defaults)?;
    progress.finish_and_clear();
    if parser.is_none() {
        note(format_args!("the bundle has no parser; for trees and edits' types, add --parser"));
    }
    Ok(())
}
