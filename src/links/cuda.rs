//! Sizes and launches the list kernels.

use super::job::*;
use super::{FAULTS, IndexLists, Outputs, Room};
use crate::runtime::cuda::{Gpu, Kernel, Launch, fatbin};
use crate::runtime::job::FaultSink;
use crate::runtime::{Buffer, Context, Result};
use std::sync::Arc;

/// The longest run sets the time while the pool is small, and the number of runs once it is large.
fn group_bits(count: u32) -> u32 {
    match count {
        0..2_000_000 => LEAST_GROUP_BITS,
        2_000_000..10_000_000 => 4,
        _ => 5,
    }
}

const LEAST_GROUP_BITS: u32 = 3;
/// Fewer runs than threads to a block spread a small pool over more multiprocessors.
const LEAST_RUNS_PER_BLOCK: u32 = 256;
/// Chunks that each block's log has beyond its share, for a block with few runs and bad luck.
const SPARE_CHUNKS: usize = 64;

/// Lays arrays out one after another in the scratch, each on a boundary of its own.
struct Carver {
    first: *mut u8,
    used: usize,
}

impl Carver {
    fn take<T>(&mut self, count: usize) -> *mut T {
        let array = self.first.wrapping_add(self.used).cast();
        self.used += (count * size_of::<T>()).next_multiple_of(128);
        array
    }
}

/// The scratch that is not the runs'.
struct Marks {
    control: *mut LinksControl,
    block_sums: *mut u32,
    bits: *mut u32,
}

pub struct Kernels {
    /// Each for narrow links, then for wide ones.
    flatten: [Kernel; 2],
    link: [Kernel; 2],
    faults: FaultSink,
    scratch: Buffer<u8>,
    found_heads: Buffer<u32>,
}

impl Kernels {
    pub fn new(context: &Arc<Context>, gpu: &Gpu) -> Result<Self> {
        let [narrow, wide] = [fatbin!("links_narrow"), fatbin!("links_wide")];
        let kernel = |name| -> Result<_> {
            Ok([gpu.kernel(narrow, name, LINKS_THREADS, 0)?, gpu.kernel(wide, name, LINKS_THREADS, 0)?])
        };
        Ok(Self {
            flatten: kernel(c"flatten_lists")?,
            link: kernel(c"link_lists")?,
            faults: gpu.fault_sink(&FAULTS),
            scratch: Buffer::new(context),
            found_heads: Buffer::new(context),
        })
    }

    pub fn bytes(&self) -> usize {
        self.scratch.bytes() + self.found_heads.bytes()
    }

    /// The scratch for a pool also serves every smaller one.
    pub fn reserve(&mut self, room: Room) -> Result<()> {
        let (_, _, bytes) = self.carve(room.count, LEAST_GROUP_BITS, self.most_blocks());
        self.scratch.reserve(bytes)?;
        self.found_heads.reserve(if room.finds_heads { room.count } else { 0 }).map(drop)
    }

    /// One block scans the blocks' sums.
    fn most_blocks(&self) -> u32 {
        self.flatten.iter().chain(&self.link).fold(LINKS_THREADS, |most, kernel| most.min(kernel.resident_blocks))
    }

    fn carve_marks(&self, count: usize) -> (Marks, Carver) {
        let mut carver = Carver { first: self.scratch.pointer(), used: 0 };
        let (control, block_sums) = (carver.take(1), carver.take(self.most_blocks() as usize));
        (Marks { control, block_sums, bits: carver.take(count.div_ceil(32)) }, carver)
    }

    fn carve(&self, count: usize, group_bits: u32, blocks: u32) -> (Marks, LinkRuns, usize) {
        let (marks, mut carver) = self.carve_marks(count);
        let (runs, blocks) = (count.div_ceil(1 << group_bits), blocks as usize);
        // A run's last chunk is half empty on average. The rest of the margin covers chance and stray walks.
        let chunks = count / LINKS_CHUNK as usize * 9 / 8 + runs / 2 + SPARE_CHUNKS * blocks;
        let runs = LinkRuns {
            count: runs as u32,
            group_bits,
            hub_bits: runs.div_ceil(LINKS_HUBS as usize).next_power_of_two().ilog2(),
            jump: carver.take(runs),
            hub_jump: carver.take(runs.min(LINKS_HUBS as usize)),
            last_node: carver.take(runs),
            ended_list: carver.take(runs),
            reached: carver.take(runs.div_ceil(32)),
            successor: carver.take(runs),
            predecessor: carver.take(runs),
            log_nodes: carver.take(chunks * LINKS_CHUNK as usize),
            log_places: carver.take(chunks),
            log_chunks: (chunks / blocks) as u32,
        };
        (marks, runs, carver.used)
    }

    /// The scratch and the outputs have room for these lists.
    pub fn flatten(&self, gpu: &Gpu, lists: &IndexLists, outputs: &Outputs) -> Result<()> {
        let links = lists.0;
        let group_bits = group_bits(links.count);
        let blocks = (links.count >> group_bits).div_ceil(LEAST_RUNS_PER_BLOCK);
        let blocks = blocks.max(links.list_count.div_ceil(LINKS_THREADS)).clamp(1, self.most_blocks());
        let (marks, runs, bytes) = self.carve(links.count as usize, group_bits, blocks);
        assert!(bytes <= self.scratch.bytes());
        let job = FlattenJob {
            links,
            runs,
            faults: self.faults,
            control: marks.control,
            block_sums: marks.block_sums,
            marks: marks.bits,
            found_heads: self.found_heads.pointer(),
            counts: outputs.counts.pointer(),
            start: outputs.start.pointer(),
            order: outputs.order.pointer(),
            list: outputs.list.pointer(),
            rank: outputs.rank.pointer(),
        };
        // SAFETY: the caller's arrays were checked, and ours have room.
        unsafe { gpu.launch(&self.flatten[usize::from(links.is_wide)], Launch::Cooperative, blocks, &job) }
    }

    pub fn link(&mut self, gpu: &Gpu, arrays: ListArrays, lists: &IndexLists) -> Result<()> {
        let links = lists.0;
        self.scratch.reserve(self.carve_marks(links.count as usize).1.used)?;
        let (marks, _) = self.carve_marks(links.count as usize);
        let blocks = links.count.max(links.list_count).div_ceil(LINKS_THREADS).clamp(1, self.most_blocks());
        let job = LinkJob { links, arrays, faults: self.faults, control: marks.control, marks: marks.bits };
        // SAFETY: as in `flatten`.
        unsafe { gpu.launch(&self.link[usize::from(links.is_wide)], Launch::Cooperative, blocks, &job) }
    }
}
