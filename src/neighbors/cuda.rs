//! Neighbor lists on the GPU: sizes the scratch and launches `kernels/neighbors.cu`, which describes the algorithm.

use super::job::*;
use super::outputs::Outputs;
use super::{FAULTS, Input, Options, Plan, cell_options, too_many};
use crate::cells::CellList;
use crate::geometry::bounds::Bounds;
use crate::geometry::{Points, Scalar};
use crate::runtime::cuda::{Gpu, Kernel, Launch, fatbin};
use crate::runtime::job::FaultSink;
use crate::runtime::{Buffer, Context, Result, ensure};
use std::array::from_fn;
use std::ptr::{null, null_mut};
use std::sync::Arc;

/// Up to this many particles every pair is tested, and up to the second if all tests are in f64.
const FEW: u32 = FEW_TILES * FEW_TILE;
const FEW_IN_F64: u32 = 2048;
/// One thread goes through all images of a pair.
const MAX_IMAGES: f64 = (1 << 21) as f64;
/// Enough to save the hits of every task up to about a hundred neighbors.
const SAVED_BYTES_A_POINT: usize = 176;
/// Enough from about three entries a row. A sparser list gets no more, and searches some rows twice.
const SAVED_BYTES_AN_ENTRY: usize = 48;
/// The kernel that writes saved hits has this many times as many blocks as run at once.
const WRITE_WAVES: u32 = 3;
const LINE_BYTES: usize = 128;
/// The most lines that a task of up to 16 rows saves.
const SMALL_TASK_LINES: usize = 24;
/// Up to this many particles, there are tasks enough for a large card only if cells are shared among warps.
const SMALL_TASKS_UP_TO: usize = 24_000;

/// The kernels for one scalar.
struct Kernels {
    watch: Kernel,
    search_few: Kernel,
    search: Kernel,
    finish: Kernel,
}

pub struct Builder {
    context: Arc<Context>,
    options: Options,
    for_f32: Kernels,
    for_f64: Kernels,
    write_saved: Kernel,
    clear_rows: Kernel,
    faults: FaultSink,
    cells: CellList,
    /// A `State`, as words.
    state: Buffer<u32>,
    joined: Buffer<u8>,
    reference: Buffer<u8>,
    jumps: Buffer<Jump>,
    sites: Buffer<u8>,
    tasks: Buffer<Task>,
    unsaved_tasks: Buffer<u32>,
    saved: Buffer<[u8; LINE_BYTES]>,
    sums: Buffer<u64>,
}

/// Blocks for `threads` threads, in at most `waves` of as many as run at once.
fn blocks(kernel: &Kernel, threads: usize, block: u32, waves: u32) -> u32 {
    threads.div_ceil(block as usize).clamp(1, (waves * kernel.resident_blocks) as usize) as u32
}

/// It follows from the count alone, since it decides the order within a row.
fn task_rows(count: usize) -> usize {
    [8, 16].into_iter().find(|rows| 16 * count <= rows * SMALL_TASKS_UP_TO).unwrap_or(32)
}

/// About how many tasks there are in a liquid.
fn usual_tasks(count: usize) -> usize {
    count / (task_rows(count) / 3 + 4)
}

fn images_in_reach(job: &NeighborsJob) -> f64 {
    (0..3).filter(|&axis| job.setting.periodic[axis] == 1).map(|axis| 2.0 * f64::from(job.reach[axis]) + 1.0).product()
}

/// Whether to test every pair. A cutoff of very many boxes is left to the cell list, which has a limit.
fn has_few(gpu: &Gpu, job: &NeighborsJob) -> bool {
    // A thread looks after at most one row, and no card runs fewer blocks than it has SMs.
    let threads = gpu.limits().multiprocessors * THREADS;
    let most = threads.min(if job.torus.gain > 0.0 { FEW } else { FEW_IN_F64 });
    let tests = f64::from(job.setting.count).powi(2) * images_in_reach(job);
    job.setting.count <= most && tests < f64::from(i32::MAX) && job.reach.iter().all(|&reach| reach <= 1024)
}

/// The lines of hits when every pair of `count` particles is tested.
fn few_lines(count: usize, is_thin: bool) -> usize {
    (count * count.div_ceil(FEW_TILE as usize)) << usize::from(is_thin)
}

impl Builder {
    pub fn new(context: &Arc<Context>, gpu: &Gpu, options: &Options, outputs: &Outputs) -> Result<Self> {
        let fatbin = fatbin!("neighbors");
        let kernel = |name| gpu.kernel(fatbin, name, THREADS, 0);
        let kernels = |[watch, search_few, search, finish]: [_; 4]| -> Result<_> {
            let search = gpu.kernel(fatbin, search, SEARCH_THREADS, 0)?;
            Ok(Kernels { watch: kernel(watch)?, search_few: kernel(search_few)?, search, finish: kernel(finish)? })
        };
        let keep = outputs.outcome.pointer().wrapping_byte_add(std::mem::offset_of!(Outcome, keep));
        let skip = if options.skin > 0.0 { keep.cast_const().cast() } else { null() };
        let mut builder = Self {
            context: Arc::clone(context),
            options: *options,
            for_f32: kernels([c"watch_f32", c"search_few_f32", c"search_f32", c"finish_f32"])?,
            for_f64: kernels([c"watch_f64", c"search_few_f64", c"search_f64", c"finish_f64"])?,
            write_saved: kernel(c"write_saved")?,
            clear_rows: kernel(c"clear_rows")?,
            faults: gpu.fault_sink(&FAULTS),
            // SAFETY: the list that owns this builder owns the outcome too, and never moves it.
            cells: unsafe { CellList::new(context, crate::cells::Options { skip, ..cell_options(options.radius()) }) }?,
            state: Buffer::new(context),
            joined: Buffer::new(context),
            reference: Buffer::new(context),
            jumps: Buffer::new(context),
            sites: Buffer::new(context),
            tasks: Buffer::new(context),
            unsaved_tasks: Buffer::new(context),
            saved: Buffer::new(context),
            sums: Buffer::new(context),
        };
        let words = size_of::<State>() / size_of::<u32>();
        builder.state.reserve(words)?;
        builder.state.fill_words(words, 0)?;
        let most_blocks = builder.for_f32.search.resident_blocks.max(builder.for_f64.search.resident_blocks);
        builder.sums.reserve(most_blocks.max(FEW_BLOCKS) as usize)?;
        gpu.wait().map(|()| builder)
    }

    pub fn bytes(&self) -> usize {
        let by_particle = self.joined.bytes() + self.reference.bytes() + self.jumps.bytes() + self.sites.bytes();
        let by_task = self.tasks.bytes() + self.unsaved_tasks.bytes() + self.saved.bytes();
        self.cells.bytes_held() + self.state.bytes() + self.sums.bytes() + by_particle + by_task
    }

    /// Room for any search of `count` particles in one set or two.
    pub fn reserve(&mut self, count: usize, scalar: Scalar, entries: usize) -> Result<()> {
        self.joined.reserve(count * 3 * scalar.bytes())?;
        self.cells.reserve(count as u64, scalar)?;
        self.reserve_skin(count, scalar)?;
        self.reserve_tasks(count, scalar, entries)?;
        let few = |most: u32, is_thin| few_lines(count.min(most as usize), is_thin);
        self.saved.reserve(few(FEW, false).max(few(FEW_IN_F64, true))).map(drop)
    }

    fn reserve_skin(&mut self, count: usize, scalar: Scalar) -> Result<()> {
        if self.options.skin > 0.0 {
            self.reference.reserve(count.max(1) * 3 * scalar.bytes())?;
            self.jumps.reserve(if self.options.keep_images { count } else { 0 })?;
        }
        Ok(())
    }

    fn reserve_tasks(&mut self, count: usize, scalar: Scalar, entries: usize) -> Result<()> {
        self.sites.reserve((count + SPARE_SITES as usize) * 4 * scalar.bytes())?;
        self.tasks.reserve(count)?;
        self.unsaved_tasks.reserve(count)?;
        let saved_bytes = (SAVED_BYTES_A_POINT * count).min(SAVED_BYTES_AN_ENTRY.saturating_mul(entries) + 8 * count);
        let small_tasks = usual_tasks(count.min(SMALL_TASKS_UP_TO / 2));
        self.saved.reserve((saved_bytes / LINE_BYTES).max(SMALL_TASK_LINES * small_tasks)).map(drop)
    }

    /// Enqueues the comparison with the last build, and the joining of two sets, as far as they are needed.
    pub fn watch(&mut self, gpu: &Gpu, plan: &Plan, input: &Input, outputs: &Outputs, may_keep: bool) -> Result<()> {
        let (count, scalar) = (plan.shape.count(), plan.shape.scalar);
        self.reserve_skin(count, scalar)?;
        self.joined.reserve(if input.others.is_some() { count * 3 * scalar.bytes() } else { 0 })?;
        let job = NeighborsJob { may_keep: may_keep.into(), ..self.job(gpu, plan, input, outputs) };
        check_images(plan, &job)?;
        // A cell list that may be skipped must be told not to.
        let is_needed = input.others.is_some() || may_keep || (self.options.skin > 0.0 && !has_few(gpu, &job));
        if is_needed { self.launch_watch(gpu, scalar, &job) } else { Ok(()) }
    }

    /// Enqueues the comparison alone, whose answer is the outcome's `stale`. The list has a skin, and was built.
    pub fn check(&self, gpu: &Gpu, plan: &Plan, input: &Input, outputs: &Outputs) -> Result<()> {
        let job = NeighborsJob { may_keep: 1, only_check: 1, ..self.job(gpu, plan, input, outputs) };
        // SAFETY: a word of the outcome.
        unsafe { gpu.fill(job.outcome.wrapping_byte_add(std::mem::offset_of!(Outcome, stale)).cast(), 0, 1)? };
        self.launch_watch(gpu, plan.shape.scalar, &job)
    }

    fn launch_watch(&self, gpu: &Gpu, scalar: Scalar, job: &NeighborsJob) -> Result<()> {
        let kernel = &self.kernels(scalar).watch;
        // SAFETY: the caller's arrays are checked, and the kernel reads the last build's only if it had as many.
        unsafe { gpu.launch(kernel, Launch::Plain, blocks(kernel, job.setting.count as usize / 2, THREADS, 1), job) }
    }

    /// Enqueues all that follows [`watch`](Self::watch). `outputs` has room for the plan's offsets.
    pub fn search(&mut self, gpu: &Gpu, plan: &Plan, input: &Input, outputs: &Outputs, may_keep: bool) -> Result<()> {
        let (count, scalar, options) = (plan.shape.count(), plan.shape.scalar, plan.options);
        let mut job = NeighborsJob { may_keep: may_keep.into(), ..self.job(gpu, plan, input, outputs) };
        let is_few = has_few(gpu, &job);
        if is_few {
            self.saved.reserve(few_lines(count, job.thin == 1))?;
        } else {
            self.reserve_tasks(count, scalar, job.room as usize)?;
            let points = match input.others {
                // SAFETY: `watch` has filled these triples.
                Some(_) => unsafe {
                    Points::new(&self.context, scalar, count as u64, job.points.axes, 3 * scalar.bytes() as isize)
                }?,
                None => input.points,
            };
            self.cells.build(&points, &plan.lattice.fitted)?;
            let cells = self.cells.view();
            (job.grid, job.start, job.index) = (cells.grid, cells.start, cells.index);
            (job.sites, job.tasks) = (self.sites.pointer(), self.tasks.pointer());
            job.unsaved_tasks = self.unsaved_tasks.pointer();
        }
        (job.saved, job.saved_capacity) =
            (self.saved.pointer().cast(), self.saved.capacity().min(UNSAVED as usize) as u32);
        let (Kernels { search_few, search, finish, .. }, task_threads) =
            (self.kernels(scalar), 32 * usual_tasks(count));
        // Each block reads every particle, so more of them only add work.
        let few_blocks = FEW_BLOCKS.min(2 * gpu.limits().multiprocessors);
        // SAFETY: the caller's arrays are checked, and ours are sized above and by `watch`.
        unsafe {
            if is_few {
                gpu.launch(
                    search_few,
                    Launch::Cooperative,
                    blocks(search_few, 32 * count, THREADS, 1).min(few_blocks),
                    &job,
                )?;
            } else {
                gpu.launch(search, Launch::Cooperative, blocks(search, task_threads, SEARCH_THREADS, 1), &job)?;
                let write = &self.write_saved;
                gpu.launch(
                    write,
                    Launch::Plain,
                    blocks(write, MOST_WRITERS as usize * task_threads, THREADS, WRITE_WAVES),
                    &job,
                )?;
            }
            if options.sorted || options.keep_pairs || options.keep_images || options.measures() {
                gpu.launch(finish, Launch::Plain, blocks(finish, 32 * plan.shape.rows, THREADS, 1), &job)?;
            }
        }
        Ok(())
    }

    /// Enqueues the emptying of every row that there is room for.
    pub fn clear(&self, gpu: &Gpu, outputs: &Outputs) -> Result<()> {
        let Some(rows) = outputs.offsets.capacity().checked_sub(1) else { return Ok(()) };
        // SAFETY: numbers and pointers, for which zeros are valid.
        let mut job: NeighborsJob = unsafe { std::mem::zeroed() };
        (job.setting.rows, job.index_base) = (rows.min(u32::MAX as usize) as u32, self.options.index_base);
        (job.offsets, job.outcome) = (outputs.offsets.pointer(), outputs.outcome.pointer());
        // SAFETY: the kernel uses these fields alone.
        unsafe { gpu.launch(&self.clear_rows, Launch::Plain, blocks(&self.clear_rows, rows, THREADS, 1), &job) }
    }

    fn kernels(&self, scalar: Scalar) -> &Kernels {
        if scalar == Scalar::F64 { &self.for_f64 } else { &self.for_f32 }
    }

    /// All but the cell list and the tasks.
    fn job(&self, gpu: &Gpu, plan: &Plan, input: &Input, outputs: &Outputs) -> NeighborsJob {
        let Plan { options, shape, lattice } = plan;
        let (setting, radius, size) = (lattice.setting(shape), options.radius(), shape.scalar.bytes());
        let given = [input.points.raw(), input.others.unwrap_or(input.points).raw()];
        let (mut points, mut joined) = (given[0], null_mut());
        if input.others.is_some() {
            joined = self.joined.pointer();
            let axis =
                |axis| if axis < shape.dimensions { joined.wrapping_add(axis * size).cast_const() } else { null() };
            (points.axes, points.stride) = (from_fn(axis), 3 * size as i64);
            (points.count, points.dimensions) = (setting.count, setting.dimensions);
        }
        let spread = lattice.spread(radius);
        let thin = spread.iter().any(|&boxes| boxes > 0.49);
        NeighborsJob {
            setting,
            points,
            given,
            cutoff: options.cutoff,
            radius,
            inverse_radius: 1.0 / radius,
            error_a_box: 2e-15 * lattice.span() / radius,
            spread,
            reach: lattice.reach(radius),
            thin: thin.into(),
            torus: Torus::new(&setting, radius, thin),
            index_base: options.index_base,
            half: options.half.into(),
            sorted: options.sorted.into(),
            may_keep: 0,
            only_check: 0,
            room_is_fixed: outputs.fixed_room.is_some().into(),
            saved_capacity: 0,
            task_rows: task_rows(shape.count()) as u32,
            room: outputs.room(plan) as u64,
            most_entries: gpu.limits().memory_bytes / options.entry_bytes(shape).iter().sum::<usize>() as u64,
            offsets: outputs.offsets.pointer(),
            indices: outputs.indices.pointer(),
            images: outputs.images.pointer().cast(),
            vectors: outputs.vectors.pointer(),
            distances: outputs.distances.pointer(),
            pairs: outputs.pairs.pointer().cast(),
            outcome: outputs.outcome.pointer(),
            grid: null(),
            start: null(),
            index: null(),
            state: self.state.pointer().cast(),
            joined,
            reference: self.reference.pointer(),
            jumps: self.jumps.pointer(),
            sites: null_mut(),
            tasks: null_mut(),
            unsaved_tasks: null_mut(),
            saved: null_mut(),
            sums: self.sums.pointer(),
            faults: self.faults,
        }
    }
}

/// Refuses a cutoff of so many boxes that its pairs cannot fit, or that a thread would take too long over their images.
fn check_images(plan: &Plan, job: &NeighborsJob) -> Result<()> {
    if job.thin == 0 {
        return Ok(());
    }
    let anywhere = from_fn(|axis| if axis < plan.shape.dimensions { f64::INFINITY } else { 0.0 });
    let fewest = plan.fewest_entries(Bounds { low: [0.0; 3], high: anywhere });
    if fewest > job.most_entries as f64 {
        return Err(too_many(job.radius, fewest));
    }
    let (radius, images) = (job.radius, images_in_reach(job));
    ensure!(
        images <= MAX_IMAGES,
        Limit,
        "a cutoff and skin of {radius} span {images:.3e} images of the box, past the GPU's limit of {MAX_IMAGES}; \
         check the cutoff's unit"
    );
    Ok(())
}
