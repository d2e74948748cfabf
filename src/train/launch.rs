//! How `emend train` runs: alone, as one of a launcher's processes, or as the parent of its own.

use std::env;
use std::io::{self, Write};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use emend_engine::{Device, Nccl, exit_at_once, gpu_count};
use emend_train::{Experiment, Member, Place, Team};

use super::Args;
use crate::options::DeviceName;

/// Reads the recipe, opens this process's device, meets any others, and then does `work`.
pub fn run<T>(
    args: &Args,
    work: impl FnOnce(&Experiment, &Device, &Team) -> Result<T>,
) -> Result<T> {
    let launched = Place::from_environment()?;
    if launched.as_ref().is_none_or(Place::on_one_host) {
        keep_nccl_on_loopback();
    }
    match launched {
        Some(place) if place.ranks > 1 => {
            let prepare = || Ok((args.experiment()?, gpu_of(&place, args)?, Nccl::load()?));
            let (experiment, device, nccl) =
                prepare().inspect_err(|error| place.withdraw(error))?;
            let member = Member { place: &place, device: &device, nccl, others: None, stop };
            member.run(|team| work(&experiment, &device, team))
        }
        _ if args.device.name()? == DeviceName::EveryGpu => {
            let (experiment, device, nccl) = (args.experiment()?, Device::cuda(0)?, Nccl::load()?);
            let (place, others) = (Place::parent(gpu_count()?), Some(this_command()?));
            let member = Member { place: &place, device: &device, nccl, others, stop };
            member.run(|team| work(&experiment, &device, team))
        }
        only => {
            let experiment = args.experiment()?;
            let precision = experiment.precision().and_then(|name| name.parse().ok());
            let device = args.device.device(precision)?;
            // A launcher's only process uses NCCL too, so that one GPU can try an installation.
            let Some(place) = only.filter(|_| device.is_gpu()) else {
                return work(&experiment, &device, &Team::alone());
            };
            let nccl = Nccl::load()?;
            let member = Member { place: &place, device: &device, nccl, others: None, stop };
            member.run(|team| work(&experiment, &device, team))
        }
    }
}

/// NCCL opens ports of its own, by default on an interface that other hosts can reach.
fn keep_nccl_on_loopback() {
    const INTERFACE: &str = "NCCL_SOCKET_IFNAME";
    if env::var_os(INTERFACE).is_none() {
        // SAFETY: no device is open yet, so this is the only thread.
        unsafe { env::set_var(INTERFACE, "lo") };
    }
}

/// The GPU of one process among several.
fn gpu_of(place: &Place, args: &Args) -> Result<Device> {
    let Place { ranks, local_rank, .. } = *place;
    let needs_gpus = || format!("each of the launcher's {ranks} processes needs a GPU");
    let index = match args.device.name()? {
        DeviceName::Cpu => bail!("{}: on the CPU, train in one process", needs_gpus()),
        DeviceName::EveryGpu if !place.has_parent => {
            bail!("cuda:all starts its own processes: under a launcher, use --device cuda")
        }
        DeviceName::Cuda(Some(index)) => index,
        _ => match gpu_count().with_context(needs_gpus)? {
            // A launcher may show each process only its own GPU.
            1 => 0,
            count => {
                ensure!(local_rank < count, "{}, and this host has only {count}", needs_gpus());
                local_rank
            }
        },
    };
    Ok(Device::cuda(index)?)
}

fn this_command() -> Result<Command> {
    let mut command = Command::new(env::current_exe().context("cannot find this executable")?);
    command.args(env::args_os().skip(1));
    Ok(command)
}

fn stop(cause: &str) -> ! {
    // In one write, since the processes share standard error and all stop at the same moment.
    let _ = io::stderr().write_all(format!("error: {cause}\n").as_bytes());
    exit_at_once(1)
}
