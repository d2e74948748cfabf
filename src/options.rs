//! Options that several commands share.

use std::num::NonZero;
use std::{env, thread};

use anyhow::{Result, anyhow, ensure};
use emend_engine::{Device, Isa, Precision};
use emend_infer::Generator;
use emend_models::DEFAULT_MODEL;

/// Forces a slower instruction set, so that one machine can run each path.
const ISA_VARIABLE: &str = "EMEND_ISA";

#[derive(clap::Args)]
pub struct DeviceOptions {
    /// Where to compute: auto or cpu
    #[arg(long, default_value = "auto")]
    device: String,
    /// CPU threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl DeviceOptions {
    pub fn device(&self) -> Result<Device> {
        ensure!(
            ["auto", "cpu"].contains(&&*self.device),
            "there is no device `{}`: this emend runs on the cpu",
            self.device
        );
        let isa = match env::var(ISA_VARIABLE) {
            Ok(name) if !name.is_empty() => {
                Isa::named(&name).map_err(|error| anyhow!("{ISA_VARIABLE}: {error}"))?
            }
            _ => Isa::best(),
        };
        let cores = || thread::available_parallelism().map_or(1, NonZero::get);
        Ok(Device::cpu(isa, self.threads.map_or_else(cores, usize::from))?)
    }
}

#[derive(clap::Args)]
pub struct ModelOptions {
    /// A model or adapter: a folder, or a Hugging Face hub name
    #[arg(long, value_name = "NAME|DIR", default_value = DEFAULT_MODEL)]
    model: String,
    /// The precision of matrix products: f32, bf16 or int8
    #[arg(long, default_value = "int8")]
    precision: Precision,
    #[command(flatten)]
    device: DeviceOptions,
}

impl ModelOptions {
    pub fn generator(&self) -> Result<Generator> {
        Generator::load(&self.model, &self.device.device()?, self.precision)
    }
}
