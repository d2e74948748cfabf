//! Opening a GPU through the driver, which is loaded at run time.

use std::ffi::CStr;
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use parking_lot::{Mutex, ReentrantMutex, ReentrantMutexGuard};

use super::error::{Error, Result, check};
use super::launch::Modules;
use super::memory::Pool;

/// The toolkit that made the PTX. An older driver would reject it.
const MINIMUM_DRIVER: i32 = 12040;

/// One GPU and one stream. All work goes through that stream in order, which is why freed memory
/// can be used again at once.
pub(super) struct Context {
    pub index: usize,
    pub name: String,
    capability: [i32; 2],
    pub multiprocessors: usize,
    pub stream: sys::CUstream,
    pub modules: Mutex<Modules>,
    pub pool: Mutex<Pool>,
    pub device: sys::CUdevice,
    handle: sys::CUcontext,
    turn: ReentrantMutex<()>,
}

// SAFETY: the driver's handles may be used from any thread that has made the context current,
// and `enter` does that.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

/// How many GPUs the driver sees. It is an error if there are none.
pub fn device_count() -> Result<usize> {
    let (mut version, mut count) = (0, 0);
    // SAFETY: each call only writes its output. cudarc panics on a missing library or symbol, so
    // the library and its version are checked first.
    unsafe {
        if !sys::is_culib_present() {
            return Err(Error::NoDriver);
        }
        // The toolkit's link-time stub loads, but fails every call.
        if sys::cuDriverGetVersion(&mut version) != CUresult::CUDA_SUCCESS || version == 0 {
            return Err(Error::NoDriver);
        }
        if version < MINIMUM_DRIVER {
            return Err(Error::OldDriver(version));
        }
        match sys::cuInit(0) {
            CUresult::CUDA_ERROR_NO_DEVICE => return Err(Error::NoDevices),
            status => check(status, "start")?,
        }
        check(sys::cuDeviceGetCount(&mut count), "count its GPUs")?;
    }
    if count > 0 { Ok(count as usize) } else { Err(Error::NoDevices) }
}

impl Context {
    pub fn open(index: usize) -> Result<Self> {
        let count = device_count()?;
        if index >= count {
            return Err(Error::NoSuchDevice { index, count });
        }
        let opened = |status| check(status, format_args!("open cuda:{index}"));
        let (mut device, mut name, mut handle) = (0, [0u8; 256], null_mut());
        // SAFETY: each call only writes its output, and the name's last byte stays zero.
        unsafe {
            opened(sys::cuDeviceGet(&mut device, index as i32))?;
            opened(sys::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, device))?;
        }
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: the call only writes its output.
            opened(unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, device) })?;
            Ok(value)
        };
        let capability = [
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        ];
        let multiprocessors = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        // SAFETY: the call only writes its output. The primary context is the one that NCCL uses.
        opened(unsafe { sys::cuDevicePrimaryCtxRetain(&mut handle, device) })?;
        let mut context = Self {
            index,
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            capability,
            multiprocessors: multiprocessors as usize,
            stream: null_mut(),
            modules: Mutex::default(),
            pool: Mutex::default(),
            device,
            handle,
            turn: ReentrantMutex::new(()),
        };
        context.expect_capability(7, "emend")?;
        drop(context.enter()?);
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the context is current. The default stream could not be captured as a graph.
        opened(unsafe { sys::cuStreamCreate(&mut context.stream, flags) })?;
        Ok(context)
    }

    pub fn expect_capability(&self, minimum: i32, what: &'static str) -> Result<()> {
        let [major, minor] = self.capability;
        match major >= minimum {
            true => Ok(()),
            false => Err(Error::OldDevice { name: self.name.clone(), major, minor, what, minimum }),
        }
    }

    /// Makes the context current, and keeps other threads off the stream while the guard lives.
    pub fn enter(&self) -> Result<ReentrantMutexGuard<'_, ()>> {
        let turn = self.turn.lock();
        // SAFETY: the context is retained until `drop`.
        check(unsafe { sys::cuCtxSetCurrent(self.handle) }, "select the GPU")?;
        Ok(turn)
    }

    /// Launches return at once, so a kernel's fault shows here.
    pub fn synchronise(&self) -> Result<()> {
        let _turn = self.enter()?;
        // SAFETY: the stream lives as long as `self`.
        check(unsafe { sys::cuStreamSynchronize(self.stream) }, "finish its work")
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // After a fault every call fails, and there is nobody left to tell.
        if !self.stream.is_null() {
            let _ = self.free_idle();
            self.modules.get_mut().unload();
            // SAFETY: nothing else holds the stream.
            let _ = unsafe { sys::cuStreamDestroy_v2(self.stream) };
        }
        // SAFETY: this undoes the retain in `open`.
        let _ = unsafe { sys::cuDevicePrimaryCtxRelease_v2(self.device) };
    }
}
