//! What can go wrong with a GPU, in words that say what to do.

use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;

use crate::Precision;

const MINIMUM_DRIVER: &str = "one for CUDA 12.4 or later (version 550)";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no NVIDIA driver is installed: emend needs {MINIMUM_DRIVER}")]
    NoDriver,
    #[error(
        "the NVIDIA driver is for CUDA {}.{}: emend needs {MINIMUM_DRIVER}",
        .0 / 1000, .0 % 1000 / 10
    )]
    OldDriver(i32),
    #[error("the NVIDIA driver sees no GPU: emend needs one of compute capability 7.0 or more")]
    NoDevices,
    #[error("there is no device cuda:{index}: the driver sees {count}, numbered from 0")]
    NoSuchDevice { index: usize, count: usize },
    #[error("{name} has compute capability {major}.{minor}: {what} needs {minimum}.0 or more")]
    OldDevice { name: String, major: i32, minor: i32, what: &'static str, minimum: i32 },
    #[error("{0} runs only on the CPU: use bf16 or f32 on a GPU, or choose the device `cpu`")]
    Precision(Precision),
    #[error("attention heads are {width} wide, and the limit on a GPU is {limit}: use the CPU")]
    HeadWidth { width: usize, limit: usize },
    #[error(
        "the GPU is out of memory: it cannot {action}, with {} of its {} MB free",
        .free >> 20, .total >> 20
    )]
    OutOfMemory { action: String, free: usize, total: usize },
    #[error("cannot load NCCL ({0}): install it, or add its folder to LD_LIBRARY_PATH")]
    NoNccl(String),
    #[error("NCCL cannot {action}: {cause}")]
    Nccl { action: &'static str, cause: String },
    #[error("the NVIDIA driver cannot {action}: {cause}")]
    Driver { action: String, cause: String },
}

pub type Result<T> = std::result::Result<T, Error>;

pub(super) fn check(status: CUresult, action: impl std::fmt::Display) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let cause = match DriverError(status).error_string() {
        Ok(text) => format!("{} ({status:?})", text.to_string_lossy()),
        Err(_) => format!("error {}", status as u32),
    };
    Err(Error::Driver { action: action.to_string(), cause })
}
