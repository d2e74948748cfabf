//! Options that several commands share.

use std::io::{self, IsTerminal, Write};
use std::num::NonZero;
use std::str::FromStr;
use std::{env, thread};

use anyhow::{Result, anyhow};
use clap::error::ErrorKind;
use emend_engine::{Device, Error, GpuError, Isa, Precision};
use emend_infer::{Generator, Parser};
use emend_models::DEFAULT_MODEL;

/// Forces a slower instruction set, so that one machine can run each path.
const ISA_VARIABLE: &str = "EMEND_ISA";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DeviceName {
    Auto,
    Cpu,
    /// A GPU, by number if one is given.
    Cuda(Option<usize>),
    /// One process on each GPU of this host.
    EveryGpu,
}

impl FromStr for DeviceName {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        match &*name.to_ascii_lowercase() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(None)),
            "cuda:all" => Ok(Self::EveryGpu),
            other => match other.strip_prefix("cuda:").map(str::parse) {
                Some(Ok(index)) => Ok(Self::Cuda(Some(index))),
                _ => Err(anyhow!("there is no device `{name}`: choose auto, cpu, cuda or cuda:N")),
            },
        }
    }
}

#[derive(clap::Args)]
pub struct DeviceOptions {
    /// Where to compute: auto, cpu, cuda or cuda:N. `train` also takes cuda:all
    #[arg(long, default_value = "auto")]
    device: String,
    /// CPU threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

/// A closed standard error is no reason to stop.
pub fn note(text: std::fmt::Arguments) {
    let _ = writeln!(io::stderr(), "note: {text}");
}

/// Ends the program as clap does, for flags that are wrong only together.
pub fn misuse(message: impl std::fmt::Display) -> ! {
    clap::Error::raw(ErrorKind::ArgumentConflict, format!("{message}\n")).exit()
}

/// Whether standard output is a terminal whose user has not declined colour.
pub fn shows_colour() -> bool {
    io::stdout().is_terminal() && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

impl DeviceOptions {
    pub fn new(device: &str, threads: Option<u16>) -> Self {
        Self { device: device.into(), threads }
    }

    pub fn name(&self) -> Result<DeviceName> {
        self.device.parse()
    }

    /// `auto` takes the first GPU if it works and has the `precision` asked for.
    pub fn device(&self, precision: Option<Precision>) -> Result<Device> {
        match self.name()? {
            DeviceName::EveryGpu => Err(anyhow!(
                "only `emend train` runs on cuda:all: choose one GPU, as cuda or cuda:N"
            )),
            DeviceName::Cpu => self.cpu(),
            DeviceName::Cuda(index) => Ok(Device::cuda(index.unwrap_or(0))?),
            DeviceName::Auto => {
                let suitable = Device::cuda(0).and_then(|gpu| {
                    gpu.expect_precision(precision.unwrap_or(Precision::F32)).map(|()| gpu)
                });
                match suitable {
                    Ok(gpu) => {
                        note(format_args!("using {gpu}"));
                        return Ok(gpu);
                    }
                    Err(Error::Gpu(
                        GpuError::NoDriver | GpuError::NoDevices | GpuError::Precision(_),
                    )) => {}
                    Err(cause) => note(format_args!("using the CPU, since {cause}")),
                }
                self.cpu()
            }
        }
    }

    fn cpu(&self) -> Result<Device> {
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
    /// A model or adapter: a folder, or a Hugging Face hub name. Several correctors make an ensemble
    #[arg(long = "model", value_name = "NAME|DIR", default_value = DEFAULT_MODEL)]
    models: Vec<String>,
    /// What a corrector reads before each sentence, such as "grammar: " [default: the model's own]
    #[arg(long, value_name = "TEXT")]
    prefix: Option<String>,
    /// The precision of matrix products: f32, bf16 or int8 [default: int8, and bf16 on a GPU]
    #[arg(long)]
    precision: Option<Precision>,
    #[command(flatten)]
    device: DeviceOptions,
}

impl ModelOptions {
    pub fn parser(&self) -> Result<Parser> {
        self.load(|models, device, precision| self.open_parser(models, device, precision))
    }

    pub fn open_parser(
        &self,
        models: &[&str],
        device: &Device,
        precision: Precision,
    ) -> Result<Parser> {
        let [model] = models else {
            misuse("--model names one parser: only correctors make an ensemble")
        };
        if self.prefix.is_some() {
            misuse("--prefix is for correctors, not parsers");
        }
        Parser::load(model, device, precision)
    }

    pub fn open_generator(
        &self,
        models: &[&str],
        device: &Device,
        precision: Precision,
    ) -> Result<Generator> {
        Generator::load_with_prefix(models, self.prefix.as_deref(), device, precision)
    }

    pub fn load<T>(&self, open: impl Fn(&[&str], &Device, Precision) -> Result<T>) -> Result<T> {
        let models: Vec<&str> = self.models.iter().map(String::as_str).collect();
        let load = |device: Device| {
            let precision = self.precision.unwrap_or_else(|| device.inference_precision());
            open(&models, &device, precision)
        };
        let may_move = self.device.name()? == DeviceName::Auto;
        match load(self.device.device(self.precision)?) {
            Err(cause) if may_move && cause.downcast_ref().is_some_and(Error::is_out_of_memory) => {
                note(format_args!("using the CPU, since {cause:#}"));
                load(self.device.cpu()?)
            }
            outcome => outcome,
        }
    }
}
