//! What the list kernels share with the host. The kernels see this file as `links_job.h`.

use crate::runtime::job::FaultSink;

// Fault codes. Nodes and lists in a fault count from 0, and its element ends in two `LINKS_*_BIT`s.
/// Of a list: the head.
pub const LINKS_BAD_HEAD: u32 = 0;
/// Of a list: the link, then the node above the pool's size.
pub const LINKS_BAD_LINK: u32 = 1;
/// Of a list: a node on the cycle.
pub const LINKS_CYCLE: u32 = 2;
/// Of a node: two lists that reach it.
pub const LINKS_SHARED_TAIL: u32 = 3;
/// Of a node.
pub const LINKS_HEADLESS_CYCLE: u32 = 4;
/// Of an entry of `start`: its value, then the least allowed above the greatest.
pub const LINKS_BAD_START: u32 = 5;
/// Of an entry of `order`: its value, then the pool's size.
pub const LINKS_BAD_ORDER: u32 = 6;
/// Of a node.
pub const LINKS_REPEATED_NODE: u32 = 7;

pub const LINKS_BASE_BIT: u32 = 1;
pub const LINKS_SIGNED_BIT: u32 = 2;
pub const LINKS_FORMAT_BITS: u32 = 2;

/// A link, once read, is a node counted from 0 or one of these. `LINKS_END` also stands for no node or list.
pub const LINKS_END: u32 = 0xffff_ffff;
pub const LINKS_BAD: u32 = 0xffff_fffe;

pub const LINKS_THREADS: u32 = 1024;
/// The most hubs, which fit in any card's shared memory.
pub const LINKS_HUBS: u32 = 2048;
/// The nodes in one entry of a log: one memory sector.
pub const LINKS_CHUNK: u32 = 8;

/// An array of the caller's links.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LinkColumn {
    pub first: *mut u8,
    pub stride: isize,
}

/// The caller's lists.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LinkArrays {
    pub next: LinkColumn,
    /// Its `first` is null if there are no heads.
    pub heads: LinkColumn,
    /// A narrow link has only its low half.
    pub end: u64,
    pub count: u32,
    pub list_count: u32,
    pub index_base: u32,
    /// The node that the end value names, which no link can reach, or `LINKS_END`.
    pub end_node: u32,
    pub is_wide: bool,
    pub is_signed: bool,
}

/// What the blocks of one launch tell each other.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LinksControl {
    pub failed: u32,
    /// Whether some list is too long, or too flawed, for a plain walk.
    pub needs_runs: u32,
    /// Whether two runs lead to one, so that some may lie outside every list.
    pub merged: u32,
    /// The lowest node that ends two lists, and the lowest and highest of those lists.
    pub shared_tail: u32,
    pub first_sharer: u32,
    pub last_sharer: u32,
}

/// The runs: one for each group of `1 << group_bits` nodes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LinkRuns {
    pub count: u32,
    pub group_bits: u32,
    /// One run of each `1 << hub_bits` is a hub.
    pub hub_bits: u32,
    /// A later run, below the number of nodes from this run's first to that one's.
    pub jump: *mut u64,
    pub hub_jump: *mut u64,
    pub last_node: *mut u32,
    /// For a run that ends a list, that list.
    pub ended_list: *mut u32,
    /// A bit for each run: whether a head leads to it.
    pub reached: *mut u32,
    /// The run that follows each, and one that leads to it, or `LINKS_END`.
    pub successor: *mut u32,
    pub predecessor: *mut u32,
    /// Each block has `log_chunks` entries of these two: the nodes, and their run below their place in it.
    pub log_nodes: *mut u32,
    pub log_places: *mut u64,
    pub log_chunks: u32,
}

#[repr(C)]
pub struct FlattenJob {
    pub links: LinkArrays,
    pub runs: LinkRuns,
    pub faults: FaultSink,
    pub control: *mut LinksControl,
    /// A word for each block.
    pub block_sums: *mut u32,
    /// A bit for each node.
    pub marks: *mut u32,
    /// Room for the heads, if the caller gave none.
    pub found_heads: *mut u32,
    /// The number of lists, and of nodes in them.
    pub counts: *mut u32,
    pub start: *mut u32,
    pub order: *mut u32,
    /// Each may be null.
    pub list: *mut u32,
    pub rank: *mut u32,
}

/// Lists as arrays, on their way back to links.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ListArrays {
    pub start: *const u32,
    pub order: *const u32,
    pub order_count: u32,
}

#[repr(C)]
pub struct LinkJob {
    pub links: LinkArrays,
    pub arrays: ListArrays,
    pub faults: FaultSink,
    pub control: *mut LinksControl,
    /// A bit for each node.
    pub marks: *mut u32,
}
