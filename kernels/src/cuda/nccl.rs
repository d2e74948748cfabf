//! Sums across GPUs through NCCL, which is loaded only when a run asks for it.

use std::error::Error as _;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use std::time::Duration;
use std::{fmt, thread};

use cudarc::driver::sys::{self, CUresult, CUstream};
use libloading::Library;

use super::error::{Error, Result, check};
use super::{Cuda, Memory};

// The types and numbers of `nccl.h`.
type Status = c_int;
type Handle = *mut c_void;
type AllReduce = unsafe extern "C" fn(u64, u64, usize, c_int, c_int, Handle, CUstream) -> Status;
const SUCCESS: Status = 0;
const INVALID_USAGE: Status = 5;
const SUM: c_int = 0;
const FLOAT32: c_int = 7;
const FLOAT64: c_int = 8;

/// Older versions refuse a group of more than 2,048 calls.
const GROUP_LIMIT: usize = 1024;
const POLL_INTERVAL: Duration = Duration::from_micros(50);

/// NCCL's unique id. One process makes it, and the others need a copy to join.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Ticket(pub [u8; 128]);

/// The library's functions. It displays as its version.
#[derive(Clone, Copy)]
pub struct Nccl {
    version: c_int,
    error_string: unsafe extern "C" fn(Status) -> *const c_char,
    unique_id: unsafe extern "C" fn(*mut Ticket) -> Status,
    init_rank: unsafe extern "C" fn(*mut Handle, c_int, Ticket, c_int) -> Status,
    all_reduce: AllReduce,
    group_start: unsafe extern "C" fn() -> Status,
    group_end: unsafe extern "C" fn() -> Status,
    async_error: unsafe extern "C" fn(Handle, *mut Status) -> Status,
    abort: unsafe extern "C" fn(Handle) -> Status,
    destroy: unsafe extern "C" fn(Handle) -> Status,
}

impl Nccl {
    pub fn load() -> Result<Self> {
        // The loader's own words, which name the file or symbol, are in the error's source.
        Self::find_functions().map_err(|error| {
            Error::NoNccl(error.source().map_or(error.to_string(), ToString::to_string))
        })
    }

    fn find_functions() -> std::result::Result<Self, libloading::Error> {
        // SAFETY: the signatures are those of `nccl.h` in every version 2. The library is never
        // unloaded, so its functions stay valid, also for the threads that it starts.
        unsafe {
            let library = ManuallyDrop::new(Library::new("libnccl.so.2")?);
            let mut version = 0;
            library.get::<unsafe extern "C" fn(*mut c_int) -> Status>("ncclGetVersion")?(
                &mut version,
            );
            Ok(Self {
                version,
                error_string: *library.get("ncclGetErrorString")?,
                unique_id: *library.get("ncclGetUniqueId")?,
                init_rank: *library.get("ncclCommInitRank")?,
                all_reduce: *library.get("ncclAllReduce")?,
                group_start: *library.get("ncclGroupStart")?,
                group_end: *library.get("ncclGroupEnd")?,
                async_error: *library.get("ncclCommGetAsyncError")?,
                abort: *library.get("ncclCommAbort")?,
                destroy: *library.get("ncclCommDestroy")?,
            })
        }
    }

    pub fn ticket(&self) -> Result<Ticket> {
        let mut ticket = Ticket([0; 128]);
        // SAFETY: the call only writes its output.
        self.check(unsafe { (self.unique_id)(&mut ticket) }, "start")?;
        Ok(ticket)
    }

    /// Blocks until all `ranks` processes have called it.
    pub fn join(
        self,
        cuda: &Cuda,
        ticket: Ticket,
        rank: usize,
        ranks: usize,
    ) -> Result<Communicator> {
        let _turn = cuda.context.enter()?;
        let mut handle = null_mut();
        // SAFETY: the call only writes its output. NCCL takes the GPU of the current context.
        let status =
            unsafe { (self.init_rank)(&mut handle, ranks as c_int, ticket, rank as c_int) };
        let action = match status {
            INVALID_USAGE => "connect the processes, each of which needs a GPU of its own",
            _ => "start on this GPU",
        };
        self.check(status, action)?;
        Ok(Communicator { nccl: self, cuda: cuda.clone(), handle })
    }

    fn check(&self, status: Status, action: &'static str) -> Result<()> {
        if status == SUCCESS {
            return Ok(());
        }
        // SAFETY: NCCL returns a constant string for any status.
        let cause = unsafe { CStr::from_ptr((self.error_string)(status)) };
        Err(Error::Nccl { action, cause: cause.to_string_lossy().into() })
    }
}

impl fmt::Display for Nccl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The minor version got a second digit in 2.9.
        let unit = if self.version < 10_000 { 1000 } else { 10_000 };
        write!(f, "{}.{}.{}", self.version / unit, self.version % unit / 100, self.version % 100)
    }
}

/// One process's end of a group. All must make the same calls, and all get the same bits back.
///
/// A call whose peer has died may never return: see [`exit_at_once`].
pub struct Communicator {
    nccl: Nccl,
    cuda: Cuda,
    /// Null once closed.
    handle: Handle,
}

impl Communicator {
    /// Replaces each buffer of f32 with its sum over all processes.
    pub fn sum(&self, buffers: &[&Memory]) -> Result<()> {
        buffers.chunks(GROUP_LIMIT).try_for_each(|group| self.sum_as(FLOAT32, 1, group))
    }

    pub fn sum_numbers(&self, numbers: &[f64]) -> Result<Vec<f64>> {
        let memory = self.cuda.upload(numbers)?;
        self.sum_as(FLOAT64, 2, &[&memory])?;
        memory.download()
    }

    /// NCCL merges the calls in a group, so that small buffers do not each pay for a launch.
    fn sum_as(&self, kind: c_int, words_each: usize, buffers: &[&Memory]) -> Result<()> {
        let (nccl, context) = (&self.nccl, &self.cuda.context);
        let checked = |status| nccl.check(status, "sum across the GPUs");
        let _turn = context.enter()?;
        // SAFETY: the group is ended below, whatever happens in it.
        checked(unsafe { (nccl.group_start)() })?;
        let queued = buffers.iter().try_for_each(|buffer| {
            let (at, count) = (buffer.address(), buffer.words() / words_each);
            // SAFETY: the buffer holds `count` numbers, and later users queue on the same stream.
            checked(unsafe {
                (nccl.all_reduce)(at, at, count, kind, SUM, self.handle, context.stream)
            })
        });
        // SAFETY: a group was started above.
        queued.and(checked(unsafe { (nccl.group_end)() }))?;
        self.wait()
    }

    /// Polls, since after a network error the stream never finishes and only NCCL knows why.
    fn wait(&self) -> Result<()> {
        loop {
            // SAFETY: the stream lives as long as `self.cuda`.
            match unsafe { sys::cuStreamQuery(self.cuda.context.stream) } {
                CUresult::CUDA_ERROR_NOT_READY => thread::sleep(POLL_INTERVAL),
                status => return check(status, "finish its work"),
            }
            let mut trouble = SUCCESS;
            // SAFETY: the call only writes its output.
            let status = unsafe { (self.nccl.async_error)(self.handle, &mut trouble) };
            let status = if status == SUCCESS { trouble } else { status };
            if status != SUCCESS {
                return self.nccl.check(status, "reach the other GPUs");
            }
        }
    }

    /// Leaves in good order, after the last data has reached the others.
    pub fn close(mut self) -> Result<()> {
        let _turn = self.cuda.context.enter()?;
        let handle = std::mem::replace(&mut self.handle, null_mut());
        // SAFETY: the handle is valid, and is not used again.
        self.nccl.check(unsafe { (self.nccl.destroy)(handle) }, "shut down")
    }
}

impl Drop for Communicator {
    /// Frees a stream that is waiting for peers. Until then, freeing memory would wait too.
    fn drop(&mut self) {
        if !self.handle.is_null() {
            let _turn = self.cuda.context.enter();
            // SAFETY: the handle is valid, and is not used again.
            unsafe { (self.nccl.abort)(self.handle) };
        }
    }
}

/// Ends the process from any thread, even while another is stuck inside NCCL. An ordinary exit
/// runs the libraries' handlers, which may wait for a GPU that is waiting for a dead peer.
pub fn exit_at_once(status: i32) -> ! {
    #[cfg(target_os = "linux")]
    // SAFETY: the call has no preconditions.
    unsafe {
        libc::_exit(status)
    }
    #[cfg(not(target_os = "linux"))]
    std::process::exit(status)
}
