//! The passes over the particles, on the GPU in pieces. The host packs one piece and unpacks another while the GPU
//! works on the one between.

use super::halos::Halos;
use super::host::{HostPoints, Picks};
use super::job::{PARTITION_THREADS, PartitionCountJob, PartitionEntry as Entry, PartitionPiece, PartitionScatterJob};
use super::layout::Entries;
use super::locate::Locator;
use super::tree::Tree;
use super::{Backend, changed_meanwhile};
use crate::reorder::Rows;
use crate::runtime::cuda::{Gpu, Kernel, Launch, Pinned, fatbin};
use crate::runtime::{Buffer, Context, Executor, Result, SharedSlice, ensure, share, vectors};
use crate::sort::{KeyType, Payload, Request, Segments, Sorter};
use std::ops::Range;
use std::slice;
use std::sync::Arc;

const LARGEST_PIECE: usize = 1 << 21;
/// A piece gets half of the budget, at this much a particle with the sort's scratch. The tree gets the other half.
const PIECE_BYTES_A_PARTICLE: usize = 64;
/// Below this, what the sort holds at any size would not fit.
const LEAST_BUDGET: usize = 4 << 20;
/// A piece has room for one halo entry to this many particles. More take further launches.
const PARTICLES_AN_ENTRY: usize = 4;
/// The particles that are worth waking a thread for.
const GRAIN: usize = 1 << 15;

#[derive(Clone, Copy)]
pub struct Kernels {
    count: Kernel,
    classify: Kernel,
    list: Kernel,
    pub shift: Kernel,
    pub number: Kernel,
}

impl Kernels {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let kernel = |name| gpu.kernel(fatbin!("partition"), name, PARTITION_THREADS, 0);
        Ok(Self {
            count: kernel(c"partition_count")?,
            classify: kernel(c"partition_classify")?,
            list: kernel(c"partition_list")?,
            shift: kernel(c"partition_shift")?,
            number: kernel(c"partition_number")?,
        })
    }
}

/// Launches a thread for each of `count` particles, which is not zero.
///
/// # Safety
/// As for [`Gpu::launch`].
pub unsafe fn launch<Job>(gpu: &Gpu, kernel: &Kernel, count: usize, job: &Job) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { gpu.launch(kernel, Launch::Plain, count.div_ceil(PARTITION_THREADS as usize) as u32, job) }
}

/// Where a piece passes through pinned memory.
#[derive(Clone, Copy)]
struct Stage {
    positions: Rows,
    /// The number of halo entries, and then where each chunk starts in `order`.
    summary: *mut u64,
    entries: *mut Entry,
    order: *mut u32,
}

pub struct OnGpu<'a> {
    context: &'a Arc<Context>,
    gpu: &'a Gpu<'a>,
    kernels: Kernels,
    executor: &'a Executor,
    pinned: &'a mut Pinned,
    points: HostPoints<'a>,
    budget: usize,
    /// The particles of a piece.
    room: usize,
    positions: Buffer<u8>,
}

impl<'a> OnGpu<'a> {
    pub fn new(
        context: &'a Arc<Context>,
        gpu: &'a Gpu<'a>,
        (kernels, pinned): &'a mut (Kernels, Pinned),
        executor: &'a Executor,
        points: HostPoints<'a>,
        max_bytes: Option<u64>,
    ) -> Result<Self> {
        let budget = max_bytes.map_or(usize::MAX, |bytes| bytes as usize);
        let room = (budget / 2 / PIECE_BYTES_A_PARTICLE).min(LARGEST_PIECE).min(points.count());
        let (kernels, room, positions) = (*kernels, room.next_multiple_of(32), Buffer::new(context));
        let mut backend = Self { context, gpu, kernels, executor, pinned, points, budget, room, positions };
        backend.check_tables(0)?;
        backend.positions.reserve(room * points.tuple_bytes())?;
        Ok(backend)
    }

    fn check_tables(&self, bytes: usize) -> Result<()> {
        let (budget, needed) = (self.budget, LEAST_BUDGET.max(2 * bytes));
        ensure!(
            needed <= budget,
            OutOfMemory,
            "options.max_bytes is {budget}, but partitioning on the GPU needs at least {needed}; leave options.method 0"
        );
        Ok(())
    }

    fn allocate<T>(&self, count: usize) -> Result<Buffer<T>> {
        let mut buffer = Buffer::new(self.context);
        buffer.reserve(count).map(|_| buffer)
    }

    fn upload<T>(&self, table: &[T]) -> Result<Buffer<T>> {
        let buffer = self.allocate::<T>(table.len())?;
        // SAFETY: both hold the table.
        unsafe { self.gpu.copy_and_wait(buffer.pointer().cast(), table.as_ptr().cast(), size_of_val(table))? };
        Ok(buffer)
    }

    fn entry_room(&self) -> usize {
        self.room / PARTICLES_AN_ENTRY
    }

    fn stages(&mut self, chunks: usize) -> Result<[Stage; 2]> {
        // Room for many chunks from the start spares pinning a second time.
        let sizes =
            [self.positions.bytes(), 8 * (chunks + 1).next_multiple_of(4096), 8 * self.entry_room(), 4 * self.room];
        let bytes: usize = sizes.iter().sum();
        // SAFETY: every pass, and dropping, ends with a wait.
        let first = unsafe { self.pinned.reserve(self.gpu, 2 * bytes)? };
        Ok([0, bytes].map(|stage| {
            let at = |array: usize| first.wrapping_add(stage + sizes[..array].iter().sum::<usize>());
            let positions = Rows::new(at(0), 0, self.points.tuple_bytes());
            Stage { positions, summary: at(1).cast(), entries: at(2).cast(), order: at(3).cast() }
        }))
    }

    fn pieces(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (count, room) = (self.points.count(), self.room);
        (0..count).step_by(room).map(move |first| first..count.min(first + room))
    }

    /// Packs a piece, and then waits for the GPU to finish the one before.
    fn pack(&self, piece: &Range<usize>, Stage { positions, .. }: Stage) -> Result<()> {
        let (points, picks) = (self.points, Picks::Adjacent { first: piece.start, count: piece.len() });
        // SAFETY: the stage has room for a piece, and the GPU had read it before the last wait.
        let pack =
            |range: Range<usize>| unsafe { points.gather(picks.part(range.clone()), positions.skip(range.start)) };
        self.executor.run_in_parts(piece.len(), GRAIN, pack);
        self.gpu.wait()
    }

    fn send(&self, tree: &Tree, nodes: &Buffer<u32>, count: usize, stage: Stage) -> Result<PartitionPiece> {
        // SAFETY: both have room for a piece.
        unsafe { self.gpu.copy(self.positions.pointer(), stage.positions.first, count * stage.positions.bytes)? };
        Ok(PartitionPiece {
            grid: tree.space.grid,
            positions: self.positions.pointer(),
            nodes: nodes.pointer(),
            count: count as u32,
            scalar_bytes: self.points.scalar().bytes() as u32,
            root_shift: tree.root_shift,
            roots: tree.roots,
        })
    }

    /// Enqueues listing the piece's halo entries from `job.skipped` on, and their way to the stage.
    fn list(&self, job: &PartitionScatterJob, stage: Stage) -> Result<()> {
        // SAFETY: the piece is classified and sorted, and both sides have room for the entries and the summary.
        unsafe {
            launch(self.gpu, &self.kernels.list, job.piece.count as usize, job)?;
            self.gpu.copy(stage.summary.cast(), job.summary.cast(), 8 * (job.chunks as usize + 1))?;
            self.gpu.copy(stage.entries.cast(), job.entries.cast(), 8 * self.entry_room())
        }
    }
}

impl Drop for OnGpu<'_> {
    fn drop(&mut self) {
        let _ = self.gpu.wait();
    }
}

/// Gathers the pieces' results on the host.
struct Collector<'a> {
    executor: &'a Executor,
    order: SharedSlice<'a, u64>,
    /// What is left of each chunk.
    places: Vec<Range<usize>>,
    lists: Vec<Entries>,
}

impl Collector<'_> {
    fn add_entries(&mut self, first: usize, entries: &[Entry]) -> Result<()> {
        let tasks = self.executor.threads_for(entries.len(), GRAIN / 4);
        let lists = self.executor.map(tasks, |task| {
            let mut list = Vec::new();
            Entries::append(&mut list, first, &entries[share(entries.len(), tasks, task)]).map(|()| list)
        });
        lists.into_iter().try_for_each(|list| vectors::extend(&mut self.lists, list?))
    }

    /// # Safety
    /// The stage holds the piece's results, with this many `entries`.
    unsafe fn add_piece(&mut self, piece: Range<usize>, stage: Stage, entries: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        let (starts, sorted, entries) = unsafe {
            let starts = slice::from_raw_parts(stage.summary.add(1), self.places.len());
            (starts, slice::from_raw_parts(stage.order, piece.len()), slice::from_raw_parts(stage.entries, entries))
        };
        let run =
            |chunk: usize| starts[chunk] as usize..starts.get(chunk + 1).map_or(sorted.len(), |&end| end as usize);
        if self.places.iter().enumerate().any(|(chunk, places)| run(chunk).len() > places.len()) {
            return Err(changed_meanwhile());
        }
        let (places, order) = (&self.places, self.order);
        self.executor.run_in_parts(sorted.len(), GRAIN, |range| {
            let first_chunk = starts.partition_point(|&start| start as usize <= range.start) - 1;
            for chunk in (first_chunk..starts.len()).take_while(|&chunk| run(chunk).start < range.end) {
                let from = run(chunk).start.max(range.start)..run(chunk).end.min(range.end);
                let place = places[chunk].start + from.start - run(chunk).start;
                // SAFETY: the tasks' ranges are apart, and so are the chunks' places.
                let to = unsafe { order.part(place..place + from.len()) };
                to.iter_mut().zip(&sorted[from]).for_each(|(to, &at)| *to = piece.start as u64 + u64::from(at));
            }
        });
        self.places.iter_mut().enumerate().for_each(|(chunk, places)| places.start += run(chunk).len());
        self.add_entries(piece.start, entries)
    }
}

impl Backend for OnGpu<'_> {
    fn count(&mut self, tree: &Tree) -> Result<Vec<u64>> {
        // The last word is for the first bad point.
        let mut counts = vectors::filled(0, tree.leaves().len() + 1)?;
        counts[tree.leaves().len()] = u64::MAX;
        self.check_tables(size_of_val(&*tree.nodes) + size_of_val(&*counts))?;
        let (stages, nodes, counters) = (self.stages(0)?, self.upload(&tree.nodes)?, self.upload(&counts)?);
        for (range, stage) in self.pieces().zip(stages.into_iter().cycle()) {
            self.pack(&range, stage)?;
            let job = PartitionCountJob {
                piece: self.send(tree, &nodes, range.len(), stage)?,
                first_index: range.start as u64,
                counts: counters.pointer(),
                first_bad: counters.pointer().wrapping_add(tree.leaves().len()),
            };
            // SAFETY: the piece is sent, and each leaf has a counter.
            unsafe { launch(self.gpu, &self.kernels.count, range.len(), &job)? };
        }
        // SAFETY: both hold the counters.
        unsafe { self.gpu.copy_and_wait(counts.as_mut_ptr().cast(), counters.pointer().cast(), counters.bytes())? };
        if let Some(bad) = counts.pop().filter(|&bad| bad != u64::MAX).map(|bad| bad as usize) {
            Locator::new(tree, &self.points.part(bad..bad + 1)).for_each(0..1, bad, |_| ())?;
            return Err(changed_meanwhile());
        }
        Ok(counts)
    }

    fn scatter(&mut self, tree: &Tree, halos: &Halos, starts: &[usize], order: &mut [u64]) -> Result<Vec<Entries>> {
        let tables = size_of_val(&*tree.nodes) + size_of_val(&*halos.leaves) + size_of_val(&*halos.claims);
        self.check_tables(tables + 8 * (starts.len() + 1))?;
        let (stages, mut sorter) = (self.stages(starts.len())?, Sorter::new(self.context)?);
        let (nodes, leaves, claims) =
            (self.upload(&tree.nodes)?, self.upload(&halos.leaves)?, self.upload(&halos.claims)?);
        let (words, summary) = (self.allocate::<u32>(3 * self.room)?, self.allocate(starts.len() + 1)?);
        let [parts, sorted_parts, sorted] = [0, 1, 2].map(|array| words.pointer().wrapping_add(array * self.room));
        let block_entries = self.allocate(self.room.div_ceil(PARTITION_THREADS as usize))?;
        let entries = self.allocate::<Entry>(self.entry_room())?;
        // SAFETY: its own bytes. All of them go to the host with each piece, before their number is known.
        unsafe { self.gpu.fill(entries.pointer().cast(), 0, entries.bytes() / 4)? };

        let ends = starts.iter().copied().skip(1).chain([order.len()]);
        let places = vectors::collect(starts.iter().zip(ends).map(|(&start, end)| start..end))?;
        let mut collector =
            Collector { executor: self.executor, order: SharedSlice::new(order), places, lists: vec![] };
        let mut on_gpu: Option<(Range<usize>, Stage, PartitionScatterJob)> = None;
        for next in self.pieces().zip(stages.into_iter().cycle()).map(Some).chain([None]) {
            next.as_ref().map_or_else(|| self.gpu.wait(), |(range, stage)| self.pack(range, *stage))?;
            let mut done = None;
            if let Some((range, stage, mut job)) = on_gpu.take() {
                // SAFETY: after each wait the stage holds the number of entries, and as many of them as fit.
                unsafe {
                    let total = stage.summary.read();
                    while total - job.skipped > job.entry_room {
                        collector.add_entries(range.start, slice::from_raw_parts(stage.entries, self.entry_room()))?;
                        job.skipped += job.entry_room;
                        self.list(&job, stage).and_then(|()| self.gpu.wait())?;
                    }
                    done = Some((range, stage, (total - job.skipped) as usize));
                }
            }
            if let Some((range, stage)) = next {
                let job = PartitionScatterJob {
                    piece: self.send(tree, &nodes, range.len(), stage)?,
                    leaves: leaves.pointer(),
                    claims: claims.pointer(),
                    parts,
                    sorted_parts,
                    block_entries: block_entries.pointer(),
                    entries: entries.pointer(),
                    summary: summary.pointer(),
                    skipped: 0,
                    entry_room: self.entry_room() as u64,
                    chunks: starts.len() as u64,
                };
                // SAFETY: every array has room for a piece.
                unsafe {
                    launch(self.gpu, &self.kernels.classify, range.len(), &job)?;
                    sorter.sort(&by_chunk(&job, sorted))?;
                    self.gpu.copy(stage.order.cast(), sorted.cast(), 4 * range.len())?;
                }
                self.list(&job, stage)?;
                on_gpu = Some((range, stage, job));
            }
            if let Some((range, stage, entries)) = done {
                // SAFETY: the GPU now works through the other stage.
                unsafe { collector.add_piece(range, stage, entries)? };
            }
        }
        Ok(collector.lists)
    }
}

fn by_chunk(job: &PartitionScatterJob, order: *mut u32) -> Request {
    Request {
        key_type: KeyType::U32,
        key_bits: job.chunks.next_power_of_two().ilog2().max(1),
        keys_fit: false,
        descending: false,
        index_base: 0,
        count: job.piece.count as usize,
        keys: job.parts.cast(),
        sorted_keys: job.sorted_parts.cast(),
        payload: Payload::Order(order),
        segments: Segments::Whole,
    }
}
