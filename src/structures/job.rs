//! What the host and the structure kernels share. The kernels see this file as `structures_job.h`.

pub const STRUCTURES_THREADS: u32 = 256;

/// A reference is a pointer into the caller's nodes, a pointer into the copy, or a 32-bit index.
pub const STRUCTURES_HOST: u32 = 0;
pub const STRUCTURES_COPY: u32 = 1;
pub const STRUCTURES_INDEX: u32 = 2;

/// The number that stands for a null reference. Adding an index base of 1 makes it 0.
pub const STRUCTURES_NO_NODE: u32 = 0xffff_ffff;

/// No reference of a translation was bad.
pub const STRUCTURES_ALL_GOOD: u64 = 0xffff_ffff_ffff_ffff;

/// Rows of adjacent references in context memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct References {
    pub first: *mut u8,
    /// Bytes from one row to the next.
    pub stride: u64,
    pub form: u64,
}

/// Rewrites references in another form, perhaps in place. A bad one is not written.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Translation {
    pub from: References,
    pub to: References,
    pub rows: u64,
    pub row_length: u32,
    /// The byte of its node that each pointer points at.
    pub target: u32,
}

/// What gives a reference its meaning.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Numbering {
    /// The address of the copy.
    pub copy: u64,
    pub node_bytes: u64,
    pub count: u32,
    pub index_base: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct HostBlock {
    pub address: u64,
    pub first_node: u32,
    pub count: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct TranslateJob {
    pub translation: Translation,
    pub numbering: Numbering,
    pub by_address: *const HostBlock,
    pub in_order: *const HostBlock,
    pub block_count: u64,
    /// Lowered to the place of the first bad reference, counted through the rows.
    pub first_bad: *mut u64,
}

/// Copies a plain field between whole nodes and its array.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MoveJob {
    pub from: *const u8,
    pub to: *mut u8,
    pub from_stride: u64,
    pub to_stride: u64,
    pub rows: u64,
    pub row_bytes: u64,
}
