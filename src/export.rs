//! `emend export`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use emend_engine::{Device, Isa, Precision};
use emend_models::tensor_file::Storage;
use emend_models::{DEFAULT_MODEL, Loader, Pretrained, Seq2Seq, Tuning};

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write; it may not hold a model already
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// A model or adapter: a folder, or a Hugging Face hub name
    #[arg(long, value_name = "NAME|DIR", default_value = DEFAULT_MODEL)]
    model: String,
    /// What the exported model remembers to read before each sentence [default: the model's own]
    #[arg(long, value_name = "TEXT")]
    prefix: Option<String>,
}

pub fn run(args: Args) -> Result<()> {
    Pretrained::expect_none_in(&args.out)?;
    let files = Pretrained::open(&args.model, None)?.with_prefix(args.prefix.as_deref());
    ensure!(files.parser_config().is_none(), "{} is a parser, not a corrector", args.model);
    ensure!(
        files.syntax_config().is_none(),
        "{} has a DepGCN, which transformers and CTranslate2 cannot run",
        args.model
    );
    // The tokenizer is only copied, so check that it loads.
    files.tokenizer()?;
    let device = Device::cpu(Isa::best(), 1)?;
    // Loading for full fine-tuning merges any adapter and keeps every tensor in f32.
    let mut loader = Loader::new(&files, &device, Precision::F32, Tuning::Full)?;
    Seq2Seq::load(&mut loader, files.config()?)?;
    loader.finish()?.save(&files, &args.out, Storage::F32)
}
