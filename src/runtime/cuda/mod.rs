//! The CUDA driver API. Nothing here needs libcuda until a CUDA context is asked for.

mod device;
mod driver;
mod gpu;
mod kernel;
mod lane;
mod mailbox;
mod replay;

pub use device::{Device, DeviceLimits, usable_device_count};
pub use gpu::Gpu;
pub(crate) use kernel::fatbin;
pub use kernel::{Fatbin, Kernel, Launch};
pub use lane::{Event, Lane, Pinned};
pub use replay::Replay;

/// The major version of the nvcc that compiled the kernels, or 0 in a CPU-only build.
pub const NVCC_MAJOR: u32 = match u32::from_str_radix(env!("CELLFOLD_NVCC_MAJOR"), 10) {
    Ok(major) => major,
    Err(_) => panic!("build.rs gives a number"),
};
