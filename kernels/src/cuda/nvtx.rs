//! NVTX ranges, which name stretches of a thread's work in Nsight Systems and Nsight Compute.

use std::ffi::{CStr, c_char, c_int};
use std::mem::ManuallyDrop;

use libloading::Library;

/// CUDA 13's name, then the name up to CUDA 12.8.
const LIBRARIES: [&str; 2] = ["libnvtx3interop.so.1", "libnvToolsExt.so.1"];

#[derive(Clone, Copy)]
pub struct Nvtx {
    push: unsafe extern "C" fn(*const c_char) -> c_int,
    pop: unsafe extern "C" fn() -> c_int,
}

impl Nvtx {
    /// `None` if the library is not installed. It comes with the toolkit, not the driver.
    pub fn load() -> Option<Self> {
        // SAFETY: the signatures are those of `nvToolsExt.h`, and the library is never unloaded.
        LIBRARIES.into_iter().find_map(|name| unsafe {
            let library = ManuallyDrop::new(Library::new(name).ok()?);
            let push = *library.get("nvtxRangePushA").ok()?;
            Some(Self { push, pop: *library.get("nvtxRangePop").ok()? })
        })
    }

    /// Opens a range inside those that this thread has open.
    pub fn push(self, name: &CStr) {
        // SAFETY: the name ends with a zero byte, and is copied before the call returns.
        unsafe { (self.push)(name.as_ptr()) };
    }

    pub fn pop(self) {
        // SAFETY: the call has no preconditions.
        unsafe { (self.pop)() };
    }
}
