//! Contexts, memory, threads and errors, and the only code that touches the CUDA driver.

mod buffer;
mod context;
pub mod cuda;
mod error;
mod executor;
mod fault;
mod float_mode;
pub mod job;
pub mod panic;
mod retained;
mod shared_slice;
pub mod simd;
mod unsigned;
pub mod vectors;

pub use buffer::Buffer;
pub use context::{Context, no_host_memory};
pub use error::{Error, ErrorKind, Result};
pub(crate) use error::{ensure, error};
pub use executor::{Executor, HostParallelFor, share};
pub use fault::{Fault, FaultSource, spell};
pub use float_mode::in_hosts_mode;
pub use shared_slice::SharedSlice;
pub use unsigned::Unsigned;

/// The most elements that one call takes: indices are u32, with room left for a base and for tile arithmetic.
pub const MAX_COUNT: u64 = 4_000_000_000;

/// What a message calls an argument: text, or `format_args!`, which costs nothing until it is spelled out.
pub trait Name: std::fmt::Display + Copy {}

impl<T: std::fmt::Display + Copy> Name for T {}

/// Refuses a count past [`MAX_COUNT`].
pub fn checked_count(name: impl Name, count: u64) -> Result<usize> {
    ensure!(count <= MAX_COUNT, Limit, "{name} is {count}, past the limit of {MAX_COUNT}; split the input");
    Ok(count as usize)
}

/// Refuses a base that is neither C's nor Fortran's.
pub fn checked_index_base(base: u32) -> Result<u32> {
    ensure!(base <= 1, InvalidArgument, "index_base is {base}; use 0 or 1");
    Ok(base)
}
