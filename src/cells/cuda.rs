//! Cell lists on the GPU: sizes the scratch and launches `kernels/cells.cu`, which describes the algorithm.

use super::job::{Bucket, CellsJob, Progress, Tile};
use super::job::{FIXED_SHARED_BYTES, LIST_RUNS, ROOM, SPLIT_TILE, THREADS, WIDE_BITS, WIDEST_DIGIT};
use super::{Build, FAULTS, Outputs, Room};
use crate::geometry::Scalar;
use crate::geometry::job::RawPoints;
use crate::runtime::cuda::{Gpu, Kernel, Launch, fatbin};
use crate::runtime::job::FaultSink;
use crate::runtime::{Buffer, Context, Result};
use std::ptr::null;
use std::sync::Arc;

/// Small inputs spread thinly until each SM has a block. More blocks slow the barriers, so they come at this rate.
const POINTS_PER_BLOCK: u32 = 2048;
const SLOTS_PER_BLOCK: u32 = 1 << WIDE_BITS;

pub struct Builder {
    for_f32: Kernel,
    for_f64: Kernel,
    /// Up to this many bytes, gathering positions at random through L2 beats another level that carries them.
    cached_bytes: usize,
    /// The shared memory that holds a block's entries and counters, or else its records.
    work_bytes: u32,
    faults: FaultSink,
    /// A `Progress`, as words.
    progress: Buffer<u32>,
    block_bounds: Buffer<f64>,
    /// Entries; or keys, and after them records.
    entries: [Buffer<u64>; 2],
    tables: [Buffer<u16>; 2],
    tiles: [Buffer<Tile>; 2],
    buckets: [Buffer<Bucket>; 2],
    moves: Buffer<u32>,
    lists: Buffer<u64>,
    list_sizes: Buffer<u64>,
}

fn pair<T>(context: &Arc<Context>) -> [Buffer<T>; 2] {
    [Buffer::new(context), Buffer::new(context)]
}

fn pointers<T>(pair: &[Buffer<T>; 2]) -> [*mut T; 2] {
    pair.each_ref().map(Buffer::pointer)
}

impl Builder {
    pub fn new(context: &Arc<Context>, gpu: &Gpu) -> Result<Self> {
        let shared_bytes = |digit: u32| FIXED_SHARED_BYTES + ((THREADS / 32 * size_of::<u16>() as u32) << digit);
        let widest_digit = WIDEST_DIGIT - u32::from(shared_bytes(WIDEST_DIGIT) > gpu.limits().shared_bytes);
        let fatbin = fatbin!("cells");
        let kernel = |name| gpu.kernel(fatbin, name, THREADS, shared_bytes(widest_digit));
        let mut builder = Self {
            for_f32: kernel(c"build_cells_f32")?,
            for_f64: kernel(c"build_cells_f64")?,
            cached_bytes: gpu.limits().l2_bytes as usize / 5 * 4,
            work_bytes: shared_bytes(widest_digit) - FIXED_SHARED_BYTES + 8 * ROOM,
            faults: gpu.fault_sink(&FAULTS),
            progress: Buffer::new(context),
            block_bounds: Buffer::new(context),
            entries: pair(context),
            tables: pair(context),
            tiles: pair(context),
            buckets: pair(context),
            moves: Buffer::new(context),
            lists: Buffer::new(context),
            list_sizes: Buffer::new(context),
        };
        let words = size_of::<Progress>() / size_of::<u32>();
        builder.progress.reserve(words)?;
        builder.progress.fill_words(words, 0)?;
        Ok(builder)
    }

    fn blocks(kernel: &Kernel, count: u32, slots: u32) -> u32 {
        let thinly = count.max(slots).div_ceil(THREADS).min(kernel.resident_blocks / 2);
        count.div_ceil(POINTS_PER_BLOCK).max(thinly).max(slots / SLOTS_PER_BLOCK).clamp(1, kernel.resident_blocks)
    }

    /// Room for the worst that any distribution asks of one level.
    pub fn reserve(&mut self, room: Room) -> Result<()> {
        let Room { count, slots, position_bytes } = room;
        let blocks = |kernel| Self::blocks(kernel, count as u32, slots as u32) as usize;
        let blocks = blocks(&self.for_f32).max(blocks(&self.for_f64));
        // A record is four scalars, whatever the dimensions.
        let scalar_bytes = if position_bytes > 12 { 8 } else { position_bytes.min(4) };
        let (entry_words, tile) = match count >= self.records_from(scalar_bytes) {
            true => (Self::key_words(count) + count * scalar_bytes / 2, self.record_room(scalar_bytes) / 9 * 8),
            false => (count, SPLIT_TILE),
        };
        let (row, full_tiles) = ((1 << WIDEST_DIGIT) + 2, count / tile as usize);
        // A bucket is split if it has more entries than a tile, or else too many slots, which leaves it one tile.
        let wide_buckets = (slots >> WIDE_BITS) + 1;
        let first_tiles = full_tiles + blocks.min(count / THREADS as usize) + 1;
        let table = (first_tiles * row).max(2 * full_tiles * row + 32 * wide_buckets);
        // Buckets are cut to be over 15/32 full, unless they are as wide as can be.
        let even_buckets = count / (tile as usize * 15 / 32) + 2 * wide_buckets;
        let lists = even_buckets.min(count / LIST_RUNS as usize);
        for side in 0..2 {
            self.entries[side].reserve(entry_words)?;
            self.tables[side].reserve(table)?;
            self.tiles[side].reserve(first_tiles.max(2 * full_tiles + wide_buckets))?;
            self.buckets[side].reserve(even_buckets + full_tiles * row / 32 + full_tiles)?;
        }
        self.moves.reserve(table)?;
        self.lists.reserve(lists * LIST_RUNS as usize)?;
        self.list_sizes.reserve(lists)?;
        self.block_bounds.reserve(6 * blocks)?;
        Ok(())
    }

    /// The words before the records, which start on a line.
    fn key_words(count: usize) -> usize {
        count.div_ceil(2).next_multiple_of(16)
    }

    /// A few short of what fits, since the results are staged with their alignment.
    fn record_room(&self, scalar_bytes: usize) -> u32 {
        self.work_bytes / (4 * scalar_bytes.max(4) as u32) - 4
    }

    fn records_from(&self, scalar_bytes: usize) -> usize {
        self.cached_bytes.checked_div(3 * scalar_bytes).unwrap_or(u32::MAX as usize)
    }

    pub fn bytes(&self) -> usize {
        let side = |at: usize| {
            self.entries[at].bytes() + self.tables[at].bytes() + self.tiles[at].bytes() + self.buckets[at].bytes()
        };
        let small = self.progress.bytes() + self.block_bounds.bytes() + self.list_sizes.bytes();
        side(0) + side(1) + self.moves.bytes() + self.lists.bytes() + small
    }

    pub fn build(&mut self, gpu: &Gpu, build: &Build, outputs: &Outputs) -> Result<()> {
        let Build { options, points, ids, grid } = *build;
        let no_points = RawPoints { axes: [null(); 3], stride: 0, count: 0, dimensions: 0 };
        let job = CellsJob {
            points: points.map_or(no_points, |points| points.raw()),
            ids: ids.map_or(null(), |ids| ids.first),
            id_stride: ids.map_or(0, |ids| ids.stride as i64),
            id_limits: ids.map_or(0, |_| build.id_limits()),
            live_count: options.live_count,
            skip: options.skip,
            index_base: options.index_base,

            records_from: self.records_from(if options.keep_positions { grid.scalar_bytes as usize } else { 0 }) as u32,
            record_room: self.record_room(grid.scalar_bytes as usize),
            list_capacity: self.list_sizes.capacity().min(self.lists.capacity() / LIST_RUNS as usize) as u32,
            start: outputs.start.pointer(),
            index: outputs.index.pointer(),
            slot: outputs.slot.pointer(),
            positions: outputs.positions.pointer(),
            built_grid: outputs.grid.pointer(),
            progress: self.progress.pointer().cast(),
            entries: pointers(&self.entries),
            tables: pointers(&self.tables),
            tiles: pointers(&self.tiles),
            buckets: pointers(&self.buckets),
            moves: self.moves.pointer(),
            records: pointers(&self.entries)
                .map(|keys| keys.wrapping_add(Self::key_words(grid.capacity as usize)).cast()),
            lists: self.lists.pointer(),
            list_sizes: self.list_sizes.pointer(),
            block_bounds: self.block_bounds.pointer(),
            faults: self.faults,
            width: options.width,
            grid,
        };
        let wide = points.is_some_and(|points| points.scalar() == Scalar::F64);
        let kernel = if wide { &self.for_f64 } else { &self.for_f32 };
        // SAFETY: the caller's arrays are checked, and `reserve` has sized ours for this count and these slots.
        unsafe { gpu.launch(kernel, Launch::Cooperative, Self::blocks(kernel, grid.capacity, grid.slot_count), &job) }
    }
}
