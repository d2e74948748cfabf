//! How full each launch keeps the GPU.

use std::cell::RefCell;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};

use super::Cuda;
use super::error::{Error, Result, check};
use super::launch::Function;

/// One kernel's launch. Shares are of the threads that the GPU can hold at once.
#[derive(Clone, Debug, PartialEq)]
pub struct Occupancy {
    pub kernel: &'static str,
    pub blocks: usize,
    pub threads: usize,
    /// The share that its registers and shared memory allow.
    pub limit: f64,
    /// The share that this grid fills, which is less if it has too few blocks.
    pub filled: f64,
}

/// A kernel and its number of blocks.
type Launch = (&'static str, Function, usize);

thread_local! {
    /// This thread's launches, while they are wanted.
    static LAUNCHES: RefCell<Option<Vec<Launch>>> = const { RefCell::new(None) };
}

pub(super) fn note_launch(kernel: &'static str, function: Function, blocks: usize) {
    LAUNCHES
        .with_borrow_mut(|log| log.iter_mut().for_each(|log| log.push((kernel, function, blocks))));
}

impl Cuda {
    /// Runs `work`, and describes its launches. One that repeats is listed once.
    pub fn occupancy_of<E: From<Error>>(
        &self,
        work: impl FnOnce() -> std::result::Result<(), E>,
    ) -> std::result::Result<Vec<Occupancy>, E> {
        LAUNCHES.set(Some(Vec::new()));
        let outcome = work();
        let launches = LAUNCHES.take().unwrap_or_default();
        outcome?;
        let mut listed = Vec::new();
        for (kernel, function, blocks) in launches {
            let occupancy = self.occupancy(kernel, function, blocks)?;
            if !listed.contains(&occupancy) {
                listed.push(occupancy);
            }
        }
        Ok(listed)
    }

    fn occupancy(
        &self,
        kernel: &'static str,
        function: Function,
        blocks: usize,
    ) -> Result<Occupancy> {
        let Function { handle, threads, shared_bytes } = function;
        let (mut resident, mut most_threads) = (0, 0);
        let attribute = Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR;
        let measured = |status| check(status, "measure occupancy");
        let _turn = self.context.enter()?;
        // SAFETY: each call only writes its output, and the kernel's module is still loaded.
        unsafe {
            measured(sys::cuDeviceGetAttribute(&mut most_threads, attribute, self.context.device))?;
            measured(sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut resident,
                handle,
                threads as i32,
                shared_bytes as usize,
            ))?;
        }
        let share = |blocks: f64| blocks * f64::from(threads) / f64::from(most_threads);
        let limit = share(resident.into());
        let filled = share(blocks as f64 / self.context.multiprocessors as f64).min(limit);
        Ok(Occupancy { kernel, blocks, threads: threads as usize, limit, filled })
    }
}
