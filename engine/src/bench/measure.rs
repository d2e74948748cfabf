//! Running a case: one call that is watched and checked, and then the timed ones.

use std::thread;

use emend_kernels::{Precision, heap};

use super::ceilings::{Bandwidths, compute_ceiling};
use super::setup::Setup;
use super::timing::{self, Method, Timing};
use super::{Case, Hardware, Occupancy, Work};
use crate::{Device, Result};

/// What is known of a case without timing it.
#[derive(Clone, Debug)]
pub struct Profile {
    pub precision: Precision,
    /// The largest relative difference from the reference.
    pub error: f64,
    pub operations: usize,
    /// Its inputs and outputs, each once.
    pub bytes: usize,
    /// Those, what lies between its kernels, and their scratch memory.
    pub peak_bytes: usize,
    /// For each kernel that a GPU ran.
    pub occupancy: Vec<Occupancy>,
    cold_bytes: usize,
}

/// The ceilings over a case, in operations and bytes a second.
#[derive(Clone, Copy, Debug)]
pub struct Roofline {
    pub compute: f64,
    /// Of wherever the case's data lies.
    pub memory: f64,
    pub main_memory: f64,
}

#[derive(Clone, Debug)]
pub struct Measurement {
    pub profile: Profile,
    pub timing: Timing,
    pub roofline: Roofline,
}

/// A device, and those of its ceilings that have been measured.
pub struct Bench {
    device: Device,
    cold_bytes: usize,
    bandwidths: Option<Bandwidths>,
    compute: Vec<(Precision, f64)>,
}

impl Bench {
    /// Reading `cold_bytes` is taken to empty the caches.
    pub fn new(device: &Device, cold_bytes: usize) -> Self {
        Self { device: device.clone(), cold_bytes, bandwidths: None, compute: Vec::new() }
    }

    pub fn measure(&mut self, case: &Case, precision: Precision) -> Result<Measurement> {
        let mut bandwidths = match self.bandwidths.take() {
            Some(bandwidths) => bandwidths,
            None => Bandwidths::new(&self.device, self.cold_bytes)?,
        };
        let usual = bandwidths.ceiling(self.cold_bytes)?;
        let (profile, (timing, main_memory)) =
            self.run(case, precision, |device, method, work| {
                let probe =
                    || if case.cold { bandwidths.main_memory_now(device) } else { Ok(usual) };
                let before = probe()?;
                let timing = timing::measure(device, method, || bandwidths.evict(device), work)?;
                Ok((timing, before.max(probe()?)))
            })?;
        let Profile { bytes, cold_bytes, precision, .. } = profile;
        let warm_bytes = bytes - cold_bytes;
        let reading =
            cold_bytes as f64 / main_memory + warm_bytes as f64 / bandwidths.ceiling(warm_bytes)?;
        self.bandwidths = Some(bandwidths);
        let (compute, memory) = (self.compute_ceiling(precision)?, bytes as f64 / reading);
        Ok(Measurement { profile, timing, roofline: Roofline { compute, memory, main_memory } })
    }

    /// Checks the case and makes `calls` more plain calls, for a profiler to watch. No probe runs.
    pub fn repeat(&self, case: &Case, precision: Precision, calls: usize) -> Result<Profile> {
        let (profile, ()) = self.run(case, precision, |device, _, mut work| {
            (0..calls).try_for_each(|_| work())?;
            device.synchronise()
        })?;
        Ok(profile)
    }

    fn compute_ceiling(&mut self, precision: Precision) -> Result<f64> {
        if let Some(&(_, rate)) = self.compute.iter().find(|known| known.0 == precision) {
            return Ok(rate);
        }
        let rate = compute_ceiling(&self.device, precision)?;
        self.compute.push((precision, rate));
        Ok(rate)
    }

    /// Pools and threads keep memory for their next use. A case gets new ones, so that it is
    /// charged for its own scratch memory and leaves nothing behind.
    fn run<T: Send>(
        &self,
        case: &Case,
        precision: Precision,
        then: impl FnOnce(&Device, Method, Work) -> Result<T> + Send,
    ) -> Result<(Profile, T)> {
        case.validate()?;
        self.device.expect_precision(precision)?;
        let task = || {
            let device = match self.device.hardware() {
                Hardware::Cpu(cpu) => Device::cpu(cpu.isa(), cpu.threads())?,
                Hardware::Gpu(_) => self.device.clone(),
            };
            let mut setup = Setup::new(device.clone(), case, precision, self.cold_bytes);
            let mut work = (case.build)(&mut setup)?;
            let (scratch, occupancy) = first_call(&device, &mut work)?;
            let Setup { precision, operations, traffic, cold_traffic, copies, .. } = setup;
            let evicts = case.cold && cold_traffic == 0;
            let profile = Profile {
                precision,
                error: setup.checks.verify(precision)?,
                operations,
                bytes: traffic,
                peak_bytes: setup.held + scratch,
                occupancy,
                cold_bytes: if evicts { traffic } else { cold_traffic },
            };
            let method = match (evicts, setup.waits && device.is_gpu()) {
                (true, _) => Method::AfterEviction,
                (false, true) => Method::Singly,
                (false, false) => Method::InRuns { copies },
            };
            Ok((profile, then(&device, method, work)?))
        };
        thread::scope(|scope| scope.spawn(task).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// Returns the bytes of scratch memory that it took, and a GPU's launches.
fn first_call(device: &Device, work: &mut Work) -> Result<(usize, Vec<Occupancy>)> {
    let Hardware::Gpu(gpu) = device.hardware() else {
        let (outcome, scratch) = heap::peak_growth(work);
        return outcome.map(|()| (scratch, Vec::new()));
    };
    gpu.release_idle_memory()?;
    let occupancy = gpu.occupancy_of(work)?;
    Ok((gpu.idle_bytes(), occupancy))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Isa;
    use crate::bench::TINY;

    #[test]
    fn every_case_passes_its_check_on_every_instruction_set() {
        for isa in Isa::available() {
            let device = Device::cpu(isa, 1).unwrap();
            for (case, precision) in TINY.cases(&device).iter().zip(Precision::ALL.iter().cycle()) {
                let profile = Bench::new(&device, 1 << 15).repeat(case, *precision, 1);
                assert!(profile.as_ref().is_ok_and(|p| p.bytes > 0), "{case}, {isa}: {profile:?}");
            }
        }
    }

    #[test]
    fn a_kernel_that_does_nothing_is_never_timed() {
        let device = Device::cpu(Isa::best(), 1).unwrap();
        for case in TINY.cases(&device) {
            let mut setup = Setup::new(device.clone(), &case, Precision::F32, 0);
            drop((case.build)(&mut setup).unwrap());
            assert!(setup.checks.verify(Precision::F32).is_err(), "{case}");
        }
    }
}
