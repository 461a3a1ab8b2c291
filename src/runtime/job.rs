//! What every kernel shares with the runtime. The kernels see this file as `runtime_job.h`.

/// A fault takes this many words. Each holds the complement of `code | element | 16 bits of the values`, so zero means
/// none, and `atomicMax` leaves the same fault, the lowest element of the lowest code, in all of them without a lock.
pub const FAULT_WORDS: u32 = 8;
pub const FAULT_ELEMENT_SHIFT: u32 = 16;
pub const FAULT_CODE_SHIFT: u32 = 54;
/// The codes that one topic may use.
pub const FAULT_CODES: u32 = 32;

/// Where a kernel reports bad data: see `report` in `fault.cuh`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FaultSink {
    /// One more word follows them: the address of a flag in pinned memory, which spares most waits a download.
    pub words: *mut u64,
    pub first_code: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct PostJob {
    pub to: *mut u8,
    pub from: *const u8,
    pub bytes: u32,
}
