//! Sorts on the GPU: `kernels/sort_short.cu` takes the segments that fit in a block's shared memory, and
//! `kernels/sort_long.cu` the others. A whole array is one segment, unless it is short enough for
//! `kernels/sort_few.cu`.

use super::job::*;
use super::{FAULTS, Payload, Request, Room, Segments};
use crate::runtime::cuda::{DeviceLimits, Gpu, Kernel, Launch, fatbin};
use crate::runtime::job::FaultSink;
use crate::runtime::{Buffer, Context, Result};
use std::ptr::{null, null_mut};
use std::sync::Arc;

/// How a tile of one kind of key and value lies in dynamic shared memory: keys, a word of notes for each, and values.
#[derive(Clone, Copy)]
struct TileLayout {
    capacity: u32,
    notes_at: u32,
    values_at: u32,
    bytes: u32,
}

impl TileLayout {
    fn new(capacity: u32, key_bytes: u32, value_bytes: u32) -> Self {
        // The notes and the values each give way to 16-bit counters, one for each warp and digit, and the values also
        // to a word for each key.
        let counters = SORT_THREADS / 32 * SORT_DIGITS * 2;
        let notes_at = capacity * key_bytes;
        let values_at = notes_at + counters.max(4 * capacity);
        Self { capacity, notes_at, values_at, bytes: values_at + counters.max(value_bytes.max(4) * capacity) }
    }

    fn largest(limits: &DeviceLimits, key_bytes: usize, value_bytes: usize) -> Self {
        // Two blocks hide each other's waits, where there is room for them. The driver keeps 1 KiB for each.
        let block =
            if limits.shared_bytes > 128 << 10 { (limits.shared_bytes - 1024) / 2 } else { limits.shared_bytes };
        let items = if key_bytes == 4 { SORT_ITEMS_32 } else { SORT_ITEMS_64 };
        (1..=SORT_THREADS / 32)
            .map(|warps| Self::new(warps * 32 * items, key_bytes as u32, value_bytes as u32))
            .rfind(|layout| layout.bytes + SORT_STATIC_SHARED_BYTES <= block)
            .expect("every supported card has 64 KiB")
    }
}

/// The most keys that are sooner ranked by counting than dealt: whole rows of 32, which fit in a block.
fn most_few(limits: &DeviceLimits, key_bytes: usize) -> u32 {
    // What an SM compares in the time that a level adds.
    const BYTES_COMPARED: u32 = 2_800_000;
    let key_bytes = key_bytes as u32;
    let in_time = (BYTES_COMPARED / key_bytes * limits.multiprocessors).isqrt();
    let in_warps = limits.multiprocessors * SORT_FEW_THREADS / 32 * SORT_FEW_WARP_BYTES / key_bytes;
    in_time.min(in_warps).min((limits.shared_bytes - SORT_STATIC_SHARED_BYTES) / key_bytes) / 32 * 32
}

/// For one width of key.
struct Kernels {
    few: Kernel,
    short: Kernel,
    long: Kernel,
}

impl Kernels {
    fn load(gpu: &Gpu, key_bytes: usize) -> Result<Self> {
        let [narrow, wide] = [4, 8].map(|value_bytes| TileLayout::largest(gpu.limits(), key_bytes, value_bytes).bytes);
        let [few, short, long] = if key_bytes == 4 {
            [c"sort_few_32", c"sort_short_32", c"sort_long_32"]
        } else {
            [c"sort_few_64", c"sort_short_64", c"sort_long_64"]
        };
        let few_bytes = most_few(gpu.limits(), key_bytes) * key_bytes as u32;
        Ok(Self {
            few: gpu.kernel(fatbin!("sort_few"), few, SORT_FEW_THREADS, few_bytes)?,
            short: gpu.kernel(fatbin!("sort_short"), short, SORT_THREADS, narrow.max(wide))?,
            long: gpu.kernel(fatbin!("sort_long"), long, SORT_THREADS, narrow.max(wide))?,
        })
    }
}

fn blocks_for(kernel: &Kernel, work: u32) -> u32 {
    work.div_ceil(SORT_LEAST_SHARE).clamp(1, kernel.resident_blocks.min(SORT_MOST_BLOCKS))
}

pub struct Sorter {
    kernels: [Kernels; 2],
    faults: FaultSink,
    /// A `SortState`.
    state: Buffer<u32>,
    keys: Buffer<u8>,
    /// Stands in for the sorted keys when the caller wants none.
    spare_keys: Buffer<u8>,
    values: Buffer<u8>,
    runs: Buffer<SortRun>,
    tiles: Buffer<SortTile>,
    deals: Buffer<SortDeal>,
    tile_counts: Buffer<u32>,
    piece_counts: Buffer<u32>,
    piece_extents: Buffer<u64>,
}

impl Sorter {
    pub fn new(context: &Arc<Context>, gpu: &Gpu) -> Result<Self> {
        let (mut state, words) = (Buffer::new(context), size_of::<SortState>() / 4);
        state.reserve(words)?;
        state.fill_words(words, 0)?;
        // The first sort may come on another stream.
        gpu.wait()?;
        Ok(Self {
            kernels: [Kernels::load(gpu, 4)?, Kernels::load(gpu, 8)?],
            faults: gpu.fault_sink(&FAULTS),
            state,
            keys: Buffer::new(context),
            spare_keys: Buffer::new(context),
            values: Buffer::new(context),
            runs: Buffer::new(context),
            tiles: Buffer::new(context),
            deals: Buffer::new(context),
            tile_counts: Buffer::new(context),
            piece_counts: Buffer::new(context),
            piece_extents: Buffer::new(context),
        })
    }

    pub fn reserve(&mut self, gpu: &Gpu, room: Room) -> Result<()> {
        self.grow(gpu, room, room.value_bytes > 0)
    }

    fn grow(&mut self, gpu: &Gpu, room: Room, spare_keys: bool) -> Result<()> {
        let capacity = TileLayout::largest(gpu.limits(), room.key_bytes, room.value_bytes).capacity as usize;
        let runs = room.count / capacity;
        if room.count <= capacity {
            return Ok(());
        }
        self.keys.reserve(room.count * room.key_bytes)?;
        self.spare_keys.reserve(if spare_keys { room.count * room.key_bytes } else { 0 })?;
        self.values.reserve(room.count * room.value_bytes)?;
        self.runs.reserve(2 * runs)?;
        // A window begins two tiles at most, and is half a tile or a block's share. Each run of each level may cut one
        // in two. Of two levels in a row that make tiles, one settles at least three bits.
        let windows = 2 * runs + SORT_MOST_BLOCKS as usize + 4 * runs * (8 * room.key_bytes).div_ceil(3);
        self.tiles.reserve(2 * windows)?;
        let pieces = runs + room.count.div_ceil(SORT_LEAST_SHARE as usize).min(SORT_MOST_BLOCKS as usize);
        self.deals.reserve(runs + pieces)?;
        self.tile_counts.reserve((runs + pieces) * SORT_DIGITS as usize)?;
        self.piece_counts.reserve(pieces * SORT_DIGITS as usize)?;
        self.piece_extents.reserve(2 * pieces).map(drop)
    }

    pub fn bytes(&self) -> usize {
        let arrays = self.keys.bytes() + self.spare_keys.bytes() + self.values.bytes();
        let lists = self.runs.bytes() + self.tiles.bytes() + self.deals.bytes();
        let counts = self.tile_counts.bytes() + self.piece_counts.bytes() + self.piece_extents.bytes();
        self.state.bytes() + arrays + lists + counts
    }

    /// Grows the scratch if this request needs more.
    ///
    /// # Safety
    /// As for [`super::Sorter::sort`].
    pub unsafe fn sort(&mut self, gpu: &Gpu, request: &Request) -> Result<()> {
        let room = request.room();
        let layout = TileLayout::largest(gpu.limits(), room.key_bytes, room.value_bytes);
        let longest = if let Segments::Length(length) = request.segments { length } else { request.count };
        let is_whole = longest == request.count && !matches!(request.segments, Segments::Offsets { .. });
        let is_few = is_whole && request.count <= most_few(gpu.limits(), room.key_bytes) as usize;
        let may_be_long = !is_few && longest > layout.capacity as usize;
        if may_be_long {
            self.grow(gpu, room, request.sorted_keys.is_null())?;
        }
        let Kernels { few, short, long } = &self.kernels[room.key_bytes / 8];
        let long_blocks = blocks_for(long, request.count as u32);
        let job = self.job(request, layout, long_blocks);
        // SAFETY: the caller's promise, and the scratch has just been sized.
        unsafe {
            if is_few {
                let how = if job.in_place == 1 { Launch::Cooperative } else { Launch::Plain };
                // Four warps keep an SM's schedulers busy.
                let blocks = (job.count * room.key_bytes as u32).div_ceil(4 * SORT_FEW_WARP_BYTES);
                gpu.launch(few, how, blocks.min(gpu.limits().multiprocessors), &job)?;
            } else if !job.offsets.is_null() {
                gpu.launch(short, Launch::Cooperative, blocks_for(short, job.count.max(job.segments)), &job)?;
            } else if !may_be_long {
                gpu.launch(short, Launch::Plain, blocks_for(short, job.count).min(job.segments), &job)?;
            }
            if may_be_long {
                gpu.launch(long, Launch::Cooperative, long_blocks, &job)?;
            }
        }
        Ok(())
    }

    fn job(&self, request: &Request, layout: TileLayout, long_blocks: u32) -> SortJob {
        let (count, keys, keys_wanted) =
            (request.count as u32, request.keys.cast_mut(), !request.sorted_keys.is_null());
        let sorted_keys = if keys_wanted { request.sorted_keys } else { self.spare_keys.pointer() };
        let (values, sorted_values) = match request.payload {
            Payload::None => (null_mut(), null_mut()),
            Payload::Values { from, to, .. } => (from.cast_mut(), to),
            Payload::Order(order) => (null_mut(), order.cast()),
        };
        let (offsets, offset_bytes, segments, length) = match request.segments {
            Segments::Whole => (null(), 0, 1, count),
            Segments::Length(length) => (null(), 0, count / length as u32, length as u32),
            Segments::Offsets { first, bytes, count } => (first, bytes as u32, count as u32, 0),
        };
        let TileLayout { capacity, notes_at, values_at, .. } = layout;
        let most_runs = count / capacity;
        SortJob {
            keys: [keys, sorted_keys, self.keys.pointer()],
            values: [values, sorted_values, self.values.pointer()],
            flips: request.flips(),
            key_mask: request.key_mask(),
            offsets,
            state: self.state.pointer().cast(),
            runs: [self.runs.pointer(), self.runs.pointer().wrapping_add(most_runs as usize)],
            tiles: self.tiles.pointer(),
            deals: self.deals.pointer(),
            tile_counts: self.tile_counts.pointer(),
            piece_counts: self.piece_counts.pointer(),
            piece_extents: self.piece_extents.pointer(),
            faults: self.faults,
            count,
            segments,
            length,
            offset_bytes,
            index_base: request.index_base,
            value_bytes: request.payload.bytes() as u32,
            key_bits: request.key_bits,
            keys_wanted: keys_wanted.into(),
            in_place: (keys == sorted_keys || (!values.is_null() && values == sorted_values)).into(),
            most_runs,
            capacity,
            window: count.div_ceil(long_blocks).max(SORT_LEAST_SHARE).min(capacity / 8 * 7),
            notes_at,
            values_at,
        }
    }
}
