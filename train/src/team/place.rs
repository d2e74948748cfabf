//! A process's place in a run, read from the variables that its launcher sets.

use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::num::NonZero;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, ensure};

use super::fingerprint;

/// Overrides the port that rank 0 listens on.
pub(super) const PORT_VARIABLE: &str = "EMEND_PORT";
/// Set for the processes that rank 0 starts itself. It holds the job's name.
const PARENT_VARIABLE: &str = "EMEND_PARENT";

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub rank: usize,
    pub ranks: usize,
    /// The number among the processes on this host.
    pub local_rank: usize,
    /// Rank 0 started this process, and so was listening before it began.
    pub has_parent: bool,
    /// Rank 0's host, or `None` if all processes share one.
    pub(super) host: Option<String>,
    pub(super) port: u16,
    /// Tells this run's processes from another's.
    pub(super) job: String,
}

struct Variables<'a>(&'a dyn Fn(&str) -> Option<String>);

impl Variables<'_> {
    fn text(&self, name: &str) -> Option<String> {
        self.0(name).filter(|value| !value.is_empty())
    }

    fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let parse = |text: String| {
            text.trim().parse().map_err(|_| anyhow!("{name} is `{text}`, not a valid number"))
        };
        self.text(name).map(parse).transpose()
    }

    /// A rank and the number of ranks, if both are set.
    fn rank_among(&self, rank_name: &str, ranks_name: &str) -> Result<Option<(usize, usize)>> {
        let Some(ranks) = self.number::<u16>(ranks_name)? else { return Ok(None) };
        let Some(rank) = self.number::<u16>(rank_name)? else { return Ok(None) };
        ensure!(rank < ranks, "{rank_name} is {rank}, and must be below {ranks_name}, {ranks}");
        Ok(Some((rank.into(), ranks.into())))
    }

    /// The port that the user chose, or else one that every process can work out from the job.
    fn port(&self, job: &str) -> Result<u16> {
        let mut port = self.number::<NonZero<u16>>(PORT_VARIABLE)?;
        // Then torchrun's own store is listening on MASTER_PORT.
        let taken = self.text("TORCHELASTIC_USE_AGENT_STORE").is_some_and(|value| value == "True");
        if port.is_none() && !taken {
            port = self.number("MASTER_PORT")?;
        }
        // Below both torchrun's usual 29500 and the ports that Linux hands out by itself.
        Ok(port.map_or(20_000 + (fingerprint(job) % 9000) as u16, NonZero::get))
    }

    fn job(&self, names: [&str; 2]) -> String {
        names.map(|name| self.text(name).unwrap_or_default()).join("/")
    }

    fn torchrun(&self) -> Result<Option<Place>> {
        let Some((rank, ranks)) = self.rank_among("RANK", "WORLD_SIZE")? else { return Ok(None) };
        let parent = self.text(PARENT_VARIABLE);
        let has_parent = parent.is_some();
        let job = parent.unwrap_or_else(|| self.job(["TORCHELASTIC_RUN_ID", "MASTER_PORT"]));
        let mut host = None;
        if ranks > 1 && self.number("LOCAL_WORLD_SIZE")? != Some(ranks) {
            let name = self.text("MASTER_ADDR");
            host = remote(&name.context("WORLD_SIZE is above 1, but MASTER_ADDR is not set")?);
        }
        let local_rank =
            self.number("LOCAL_RANK")?.unwrap_or(if host.is_none() { rank } else { 0 });
        Ok(Some(Place { rank, ranks, local_rank, has_parent, host, port: self.port(&job)?, job }))
    }

    /// A batch script has SLURM_PROCID and SLURM_NTASKS too, but only `srun` describes a step.
    fn srun(&self) -> Result<Option<Place>> {
        // A step of one task is how a cluster runs any command, so it should not need NCCL.
        let step = self.rank_among("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")?;
        let Some((rank, ranks @ 2..)) = step else { return Ok(None) };
        let job = self.job(["SLURM_JOB_ID", "SLURM_STEP_ID"]);
        let mut host = None;
        if self.number("SLURM_STEP_NUM_NODES")? != Some(1) {
            let first = || self.text("SLURM_STEP_NODELIST").map(|list| first_host(&list));
            let name = self.text("MASTER_ADDR").or_else(first);
            host = remote(&name.context("srun has not set SLURM_STEP_NODELIST")?);
        }
        let local_rank = self.number("SLURM_LOCALID")?.context("srun has not set SLURM_LOCALID")?;
        let port = self.port(&job)?;
        Ok(Some(Place { rank, ranks, local_rank, has_parent: false, host, port, job }))
    }

    /// torchrun comes first, because `srun` may have started it.
    fn place(&self) -> Result<Option<Place>> {
        self.torchrun()?.map_or_else(|| self.srun(), |place| Ok(Some(place)))
    }
}

/// The host's name, unless it is a name for "here".
fn remote(name: &str) -> Option<String> {
    let name = name.trim_matches(['[', ']']);
    let here = name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    (!here).then(|| name.to_owned())
}

/// The first host in one of Slurm's lists: `gpu03` for `gpu[03-05,9],big1`.
fn first_host(list: &str) -> String {
    let (mut host, mut in_brackets, mut past_first) = (String::new(), false, false);
    for character in list.chars() {
        match character {
            '[' => in_brackets = true,
            ']' => (in_brackets, past_first) = (false, false),
            ',' | '-' if in_brackets => past_first = true,
            ',' => break,
            _ if past_first => {}
            _ => host.push(character),
        }
    }
    host
}

impl Place {
    /// `None` if no launcher started this process.
    pub fn from_environment() -> Result<Option<Self>> {
        Variables(&|name| std::env::var(name).ok()).place()
    }

    /// Rank 0 of a run whose other processes it will start itself, on any free port.
    pub fn parent(ranks: usize) -> Self {
        let job = format!("{:016x}", RandomState::new().hash_one(std::process::id()));
        Self { rank: 0, ranks, local_rank: 0, has_parent: false, host: None, port: 0, job }
    }

    pub fn on_one_host(&self) -> bool {
        self.host.is_none()
    }

    pub(super) fn variables_for_child(&self, rank: usize) -> [(&'static str, String); 6] {
        [
            ("RANK", rank.to_string()),
            ("LOCAL_RANK", rank.to_string()),
            ("WORLD_SIZE", self.ranks.to_string()),
            ("LOCAL_WORLD_SIZE", self.ranks.to_string()),
            (PORT_VARIABLE, self.port.to_string()),
            (PARENT_VARIABLE, self.job.clone()),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TORCHRUN: &str = "RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 MASTER_ADDR=first MASTER_PORT=29500";
    const BATCH_SCRIPT: &str = "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NTASKS=8";
    const SRUN: &str = "SLURM_PROCID=5 SLURM_LOCALID=1 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=8 \
        SLURM_STEP_NUM_NODES=2 SLURM_STEP_NODELIST=gpu[03-04]";

    /// Later settings win.
    fn read(settings: &[&str]) -> Result<Option<Place>> {
        let settings = settings.join(" ");
        let pairs = || settings.split(' ').filter_map(|setting| setting.split_once('='));
        Variables(&|name| pairs().rfind(|pair| pair.0 == name).map(|pair| pair.1.into())).place()
    }

    fn place(settings: &[&str]) -> Place {
        read(settings).unwrap().unwrap()
    }

    #[test]
    fn torchrun_keeps_its_port_when_its_store_is_there() {
        let Place { rank, ranks, local_rank, host, port, .. } = place(&[SRUN, TORCHRUN]);
        assert_eq!((rank, ranks, local_rank, host, port), (5, 8, 1, Some("first".into()), 29500));
        let store = "TORCHELASTIC_USE_AGENT_STORE=True";
        assert!((20_000..29_000).contains(&place(&[TORCHRUN, store]).port));
        assert_eq!(place(&[TORCHRUN, store, "EMEND_PORT=4000"]).port, 4000);
    }

    #[test]
    fn only_a_step_of_several_tasks_is_a_slurm_run() {
        assert_eq!(read(&[BATCH_SCRIPT]).unwrap(), None);
        assert_eq!(read(&[BATCH_SCRIPT, "SLURM_STEP_NUM_TASKS=1"]).unwrap(), None);
        let step = place(&[BATCH_SCRIPT, SRUN]);
        assert_eq!((step.rank, step.ranks, step.local_rank), (5, 8, 1));
        assert_eq!(step.host.as_deref(), Some("gpu03"));
        assert_ne!(step.job, place(&[BATCH_SCRIPT, SRUN, "SLURM_STEP_ID=1"]).job);
    }

    #[test]
    fn one_host_is_recognised() {
        for settings in [
            [TORCHRUN, "LOCAL_WORLD_SIZE=8"],
            [TORCHRUN, "MASTER_ADDR=[::1]"],
            [SRUN, "SLURM_STEP_NUM_NODES=1"],
            ["RANK=0", "WORLD_SIZE=1"],
        ] {
            assert!(place(&settings).on_one_host(), "{settings:?}");
        }
    }

    #[test]
    fn host_lists_give_their_first_name() {
        let lists = ["a-1,b", "gpu-[09,11-12],big", "rack[2-3]n[007-9].site"];
        assert_eq!(lists.map(first_host), ["a-1", "gpu-09", "rack2n007.site"]);
    }

    #[test]
    fn bad_variables_are_named() {
        for setting in ["RANK=8", "WORLD_SIZE=-1", "MASTER_PORT=0", "MASTER_ADDR="] {
            let error = read(&[TORCHRUN, setting]).unwrap_err().to_string();
            assert!(error.contains(setting.split('=').next().unwrap()), "{error}");
        }
    }
}
