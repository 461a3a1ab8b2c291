//! Cell lists: the contract, and the planning that both back ends share.

mod cpu;
mod cuda;
mod job;

use crate::geometry::job::MAX_AXIS_CELLS;
use crate::geometry::layout::{CELLFOLD_GRID_EMPTY, CELLFOLD_GRID_IDS};
use crate::geometry::{Frame, Grid, Points, Scalar, SimulationBox, describe_bad_point};
use crate::runtime::{Buffer, Context, Error, ErrorKind, Fault, FaultSource, Result, checked_count, ensure, error};
use job::{CELLS_BAD_ID, CELLS_BAD_POINT};
use std::sync::Arc;

/// Below 2^31, since the kernel keeps a flag above the slot.
const MAX_SLOTS: usize = 2_000_000_000;
/// Lets a small system keep a slot for each cell however sparse it is.
const SPARE_SLOTS: usize = 2048;

/// In any box, `count` points have a slot for each cell of a given width while the cells are at most this many.
pub fn fewest_slots(count: usize) -> usize {
    (count + SPARE_SLOTS).min(MAX_SLOTS)
}

static FAULTS: FaultSource = FaultSource { id: 1, describe };

fn describe(fault: Fault) -> Error {
    let Fault { element, values: [value, limits], .. } = fault;
    match fault.code {
        CELLS_BAD_POINT => describe_bad_point(fault),
        CELLS_BAD_ID => error!(
            InvalidData,
            "ids[{element}] (counting from 0) is {value}, out of range; with these cell_counts use {} to {}",
            limits >> 32,
            limits as u32
        ),
        _ => error!(InvalidData, "*live_count is {value}, more than the count of {limits} that the build was given"),
    }
}

#[derive(Clone, Copy)]
pub struct Options {
    /// The least width of a cell, and how far the visitor looks. Zero only with `cell_counts`.
    pub width: f64,
    pub cell_counts: Option<[u32; 3]>,
    pub index_base: u32,
    pub outside_slot: bool,
    pub keep_positions: bool,
    pub keep_slots: bool,
    /// Null, or a word in context memory that each build reads.
    pub live_count: *const u32,
    /// As `live_count`.
    pub skip: *const u32,
}

/// The caller's cell ids, checked to be aligned and within the context's reach.
#[derive(Clone, Copy)]
pub struct Ids {
    first: *const u8,
    stride: isize,
    count: usize,
}

// SAFETY: it stands for a shared slice.
unsafe impl Sync for Ids {}

impl Ids {
    /// A stride of zero means packed.
    ///
    /// # Safety
    /// `first` holds `count` ids, `stride` bytes apart, which stay valid and unchanged while the result is used.
    pub unsafe fn new(context: &Context, first: *const u32, stride: isize, count: u64) -> Result<Self> {
        let (count, size) = (checked_count("count", count)?, size_of::<u32>());
        let stride = if stride == 0 { size as isize } else { stride };
        context.check_strided("ids", first.cast(), count, stride, size, 1)?;
        Ok(Self { first: first.cast(), stride, count })
    }
}

/// One build, as a back end gets it. Slots come from `ids` if there are any, and otherwise from `points`.
struct Build<'a> {
    options: &'a Options,
    points: Option<Points<'a>>,
    ids: Option<Ids>,
    /// Complete but for its `count`, unless it needs fitting.
    grid: Grid,
}

impl Build<'_> {
    fn needs_fit(&self) -> bool {
        self.grid.layout == CELLFOLD_GRID_EMPTY
    }

    /// The slots that a fitted grid may give to cells.
    fn slots_for_cells(&self) -> u32 {
        self.grid.slot_count - self.grid.has_outside_slot
    }

    /// The least and greatest valid id, packed for a fault.
    fn id_limits(&self) -> u64 {
        u64::from(self.options.index_base) << 32 | u64::from(self.grid.cell_slots - 1 + self.options.index_base)
    }
}

/// The sizes that buffers follow.
#[derive(Clone, Copy)]
struct Room {
    count: usize,
    slots: usize,
    /// Zero unless positions are kept.
    position_bytes: usize,
}

struct Outputs {
    start: Buffer<u32>,
    index: Buffer<u32>,
    slot: Buffer<u32>,
    positions: Buffer<u8>,
    grid: Buffer<Grid>,
}

/// Where the last result lies, in context memory. Arrays that were not asked for are null.
pub struct View {
    pub count: usize,
    pub slot_count: usize,
    pub scalar: Scalar,
    pub index_base: u32,
    pub start: *const u32,
    pub index: *const u32,
    pub slot: *const u32,
    pub positions: *const u8,
    pub grid: *const Grid,
}

enum Backend {
    Cpu(cpu::Builder),
    Cuda(Box<cuda::Builder>),
}

impl Backend {
    fn new(context: &Arc<Context>) -> Result<Self> {
        Ok(match context.gpu()? {
            Some(gpu) => Self::Cuda(Box::new(cuda::Builder::new(context, &gpu)?)),
            None => Self::Cpu(cpu::Builder::new()),
        })
    }
}

pub struct CellList {
    context: Arc<Context>,
    options: Options,
    outputs: Outputs,
    /// The `start` of an empty result, which survives a failure to grow the real one.
    lone_start: Buffer<u32>,
    /// The last build's grid, as far as the host knows it.
    planned: Grid,
    backend: Backend,
}

impl CellList {
    /// # Safety
    /// `options.live_count` and `options.skip` are null or stay valid while the list lives.
    pub unsafe fn new(context: &Arc<Context>, options: Options) -> Result<Self> {
        let width = options.width;
        ensure!(
            (1e-150..1e150).contains(&width) || (width == 0.0 && options.cell_counts.is_some()),
            InvalidArgument,
            "width is {width:?}; give a positive width (1e-150 to 1e150), or 0 with options.cell_counts"
        );
        if let Some(counts) = options.cell_counts {
            let within = counts.iter().map(|&count| u128::from(count)).product::<u128>() <= MAX_SLOTS as u128;
            ensure!(
                within,
                Limit,
                "cell_counts is {counts:?}, past the limit of {MAX_SLOTS} cells; give a width instead"
            );
        }
        for (name, word) in [("options.live_count", options.live_count), ("options.skip", options.skip)] {
            context.check_slice(name, word, usize::from(!word.is_null()))?;
        }
        let backend = Backend::new(context)?;
        let [start, index, slot, mut lone_start] = [(); 4].map(|()| Buffer::new(context));
        let mut outputs = Outputs { start, index, slot, positions: Buffer::new(context), grid: Buffer::new(context) };
        outputs.grid.reserve(1)?;
        lone_start.reserve(1)?;
        lone_start.fill_words(1, options.index_base)?;
        let mut list =
            Self { context: Arc::clone(context), options, outputs, lone_start, planned: Grid::default(), backend };
        list.clear()?;
        list.settle()?;
        Ok(list)
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// After this, no build of up to `count` points allocates, whatever its box. Growing empties the result.
    pub fn reserve(&mut self, count: u64, scalar: Scalar) -> Result<()> {
        let count = checked_count("count", count)?;
        self.make_room(count, 3 * scalar.bytes())
    }

    /// After a failure the result is stale or partial until [`clear`](Self::clear).
    pub fn build(&mut self, points: &Points, simulation_box: &SimulationBox) -> Result<()> {
        let grid = self.plan_grid(points, simulation_box)?;
        self.run(grid, Some(*points), None)
    }

    /// Fails as [`build`](Self::build) does.
    pub fn build_from_ids(&mut self, ids: Ids, points: Option<&Points>) -> Result<()> {
        let grid = self.plan_ids(ids, points)?;
        self.run(grid, points.copied(), Some(ids))
    }

    /// Leaves a valid result with nothing in it, under earlier views too.
    pub fn clear(&mut self) -> Result<()> {
        let stale = (std::mem::take(&mut self.planned).slot_count as usize + 1).min(self.outputs.start.capacity());
        self.outputs.start.fill_words(stale, self.options.index_base)?;
        self.outputs.grid.fill_words(1, 0)
    }

    pub fn view(&self) -> View {
        let (outputs, grid) = (&self.outputs, &self.planned);
        View {
            count: grid.capacity as usize,
            slot_count: grid.slot_count as usize,
            scalar: if grid.scalar_bytes == 8 { Scalar::F64 } else { Scalar::F32 },
            index_base: self.options.index_base,
            start: if outputs.start.capacity() > 0 { outputs.start.pointer() } else { self.lone_start.pointer() },
            index: outputs.index.pointer(),
            slot: outputs.slot.pointer(),
            positions: outputs.positions.pointer(),
            grid: outputs.grid.pointer(),
        }
    }

    pub fn bytes_held(&self) -> usize {
        let scratch = match &self.backend {
            Backend::Cpu(builder) => builder.bytes(),
            Backend::Cuda(builder) => builder.bytes(),
        };
        let Outputs { start, index, slot, positions, grid } = &self.outputs;
        scratch
            + start.bytes()
            + index.bytes()
            + slot.bytes()
            + positions.bytes()
            + grid.bytes()
            + self.lone_start.bytes()
    }

    /// The most slots that cells of `count` points take. Every build writes them all, and a fitted grid cannot tell
    /// beforehand how many it needs, so it gets fewer.
    fn slot_limit(&self, count: usize, fitted: bool) -> usize {
        match self.options.cell_counts {
            Some(counts) => counts.iter().map(|&count| count as usize).product(),
            None => fewest_slots(if fitted { count } else { 2 * count }),
        }
    }

    fn plan_grid(&self, points: &Points, simulation_box: &SimulationBox) -> Result<Grid> {
        let Options { width, cell_counts, outside_slot, .. } = self.options;
        let (count, mut dimensions) = (points.count(), points.dimensions());
        if count == 0 && simulation_box.vectors[2] == [0.0; 3] && simulation_box.periodic[2] {
            dimensions = 2; // null arrays cannot say so, and this box suits nothing else
        }
        if let (2, Some([_, _, layers @ (2..)])) = (dimensions, cell_counts) {
            return Err(error!(InvalidArgument, "cell_counts[2] is {layers} but points.z is NULL; use 0 or 1 in 2D"));
        }
        let mut frame = Frame::new(simulation_box, dimensions)?;
        if cell_counts.is_none() && !outside_slot {
            frame.fit_axes_longer_than(MAX_AXIS_CELLS as f64 * width);
        }
        let mut grid = Grid::over(&frame, width, cell_counts)?;
        let mut slots = self.slot_limit(count, frame.needs_fit()) as u32;
        if !frame.needs_fit() {
            // Hashed cells fill their slots evenly, and do with as few as a fitted grid has.
            if grid.cell_count() > f64::from(slots) {
                slots = self.slot_limit(count, true) as u32;
            }
            grid.assign_slots(slots);
            slots = grid.cell_slots;
        }
        let (has_outside_slot, scalar_bytes) = (u32::from(outside_slot), points.scalar().bytes() as u32);
        Ok(Grid {
            capacity: count as u32,
            slot_count: slots + has_outside_slot,
            has_outside_slot,
            scalar_bytes,
            ..grid
        })
    }

    fn plan_ids(&self, ids: Ids, points: Option<&Points>) -> Result<Grid> {
        let counted = self.options.cell_counts.is_some();
        ensure!(counted, InvalidArgument, "building from ids needs options.cell_counts; create the list with them");
        let positioned = points.is_some() || !self.options.keep_positions;
        ensure!(positioned, InvalidArgument, "points is NULL, but options.keep_positions asks for positions");
        let (count, given) = (ids.count, points.map_or(ids.count, Points::count));
        ensure!(given == count, InvalidArgument, "points.count is {given} but count is {count}; give an id a point");
        let cell_slots = self.slot_limit(count, false) as u32;
        Ok(Grid {
            layout: CELLFOLD_GRID_IDS,
            capacity: count as u32,
            slot_count: cell_slots + u32::from(self.options.outside_slot),
            cell_slots,
            dimensions: points.map_or(0, Points::dimensions) as u32,
            scalar_bytes: points.map_or(0, |points| points.scalar().bytes()) as u32,
            ..Grid::default()
        })
    }

    fn run(&mut self, grid: Grid, points: Option<Points>, ids: Option<Ids>) -> Result<()> {
        let Outputs { index, slot, positions, .. } = &self.outputs;
        let mut inputs = points.iter().flat_map(|points| points.raw().axes).chain(ids.map(|ids| ids.first));
        ensure!(
            grid.capacity == 0
                || !inputs.any(|input| positions.holds(input) || slot.holds(input) || index.holds(input)),
            InvalidArgument,
            "the points or ids lie in this list's own result, which a build overwrites; copy them, or use a second list"
        );
        self.make_room(grid.capacity as usize, (grid.dimensions * grid.scalar_bytes) as usize)?;
        let build = Build { options: &self.options, points, ids, grid };
        match &mut self.backend {
            Backend::Cpu(builder) => {
                builder.build(&self.context.executor(), &build, &mut self.outputs).map_err(describe)
            }
            Backend::Cuda(builder) => {
                builder.build(&self.context.gpu()?.expect("a CUDA context"), &build, &self.outputs)
            }
        }?;
        self.planned = grid;
        Ok(())
    }

    /// Room for any box, so that one that changes never moves the results.
    fn make_room(&mut self, count: usize, point_bytes: usize) -> Result<()> {
        let Options { keep_positions, keep_slots, outside_slot, .. } = self.options;
        let slots = self.slot_limit(count, false) + usize::from(outside_slot);
        let room = Room { count, slots, position_bytes: if keep_positions { point_bytes } else { 0 } };
        let mut grow = || {
            let outputs = &mut self.outputs;
            let moved = outputs.start.reserve(slots + 1)?
                | outputs.index.reserve(count)?
                | outputs.slot.reserve(if keep_slots { count } else { 0 })?
                | outputs.positions.reserve(count * room.position_bytes)?;
            match &mut self.backend {
                Backend::Cpu(builder) => builder.reserve(room)?,
                Backend::Cuda(builder) => builder.reserve(room)?,
            }
            Ok(moved)
        };
        let moved: Result<bool> = grow();
        if !matches!(moved, Ok(false)) {
            self.planned = Grid::default();
            self.clear()?;
            if moved.as_ref().is_err_and(|error| error.kind == ErrorKind::OutOfMemory) {
                self.release();
            }
            self.settle()?;
        }
        moved.map(drop)
    }

    /// Gives back the arrays, so that a list that outgrew memory does not sit on the part that it got.
    fn release(&mut self) {
        let Outputs { start, index, slot, positions, .. } = &mut self.outputs;
        [*start, *index, *slot] = [(); 3].map(|()| Buffer::new(&self.context));
        *positions = Buffer::new(&self.context);
        if let Ok(empty) = Backend::new(&self.context) {
            self.backend = empty;
        }
    }

    /// Finishes setting up, so that the next call may come on another stream.
    fn settle(&self) -> Result<()> {
        self.context.gpu()?.map_or(Ok(()), |gpu| gpu.wait())
    }
}
