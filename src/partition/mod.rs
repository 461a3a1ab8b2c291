//! Splits particles into compact parts along the Hilbert curve, each with a halo.
//!
//! [`Space`], [`Tree`], [`Locator`], [`cut`] and [`Halos`] serve any kind of part. [`Partition`] makes chunks of them
//! that fit a budget: it takes a census, cuts it, and scatters the particles' indices.

mod budget;
mod census;
mod classify;
mod cpu;
mod cuda;
pub mod cut;
mod fill;
mod halos;
mod host;
mod job;
mod layout;
mod locate;
mod space;
mod stream;
mod tree;

pub use budget::{Budget, Size};
pub use classify::Classifier;
pub use halos::{Group, Halos, NOBODY};
pub use host::HostPoints;
pub use job::PartitionEntry as Entry;
pub use layout::{Chunk, Layout};
pub use locate::{Located, Locator};
pub use space::Space;
pub use stream::{Callbacks, Resident, Streamed};
pub use tree::{Leaf, Tree};

use crate::geometry::bounds::Bounds;
use crate::geometry::{Scalar, SimulationBox};
use crate::runtime::cuda::Pinned;
use crate::runtime::{Buffer, Context, Error, ErrorKind, MAX_COUNT, Result, ensure, error, share};
use census::Survey;
use fill::Caution;
use layout::Entries;
use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

/// Halos left aside. The tree's size follows the number of chunks.
const MOST_CHUNKS: u64 = 1 << 20;

/// What passes over the particles.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Cpu,
    Gpu,
}

#[derive(Clone, Copy)]
pub struct Options {
    pub halo: f64,
    pub budget: Budget,
    /// Without one, each build takes the faster.
    pub method: Option<Method>,
}

/// The host's threads pack the GPU's pieces and write the order, so the GPU wins only where they are few. The bounds are
/// from the table in docs/performance/partition.md.
fn gpu_is_faster(count: usize, threads: usize) -> bool {
    threads <= 8 && count >= 1_000_000 * threads * threads
}

/// The two passes over the particles. All that follows from them is shared, so both ways give the same partition.
trait Backend {
    /// The particles in each leaf.
    fn count(&mut self, tree: &Tree) -> Result<Vec<u64>>;

    /// For the tree that was counted last, writes each chunk's particles in ascending order from its start on, and gives
    /// the halo entries.
    fn scatter(&mut self, tree: &Tree, halos: &Halos, starts: &[usize], order: &mut [u64]) -> Result<Vec<Entries>>;
}

/// `0..count` in at least this many equal ranges, none of them too long for `Points`.
fn spans(count: usize, least: usize) -> Vec<Range<usize>> {
    let spans = least * count.div_ceil(least * MAX_COUNT as usize);
    (0..spans).map(|span| share(count, spans, span)).collect()
}

fn changed_meanwhile() -> Error {
    error!(InvalidData, "the points changed during the build; leave them alone until it returns")
}

/// What the last build was of, unless it failed or had no points.
#[derive(Clone, Copy)]
struct Built {
    space: Space,
    scalar: Scalar,
    method: Method,
}

/// What a stream changes.
struct Scratch {
    chunks: Buffer<[u8; budget::ROOM_STEP]>,
    cuda: Option<(cuda::Kernels, Pinned)>,
}

pub struct Partition {
    context: Arc<Context>,
    options: Options,
    layout: Layout,
    built: Option<Built>,
    needed: Size,
    /// Borrowed during a stream, whose callback may read the partition.
    scratch: RefCell<Scratch>,
    bytes_held: std::cell::Cell<usize>,
}

impl Partition {
    pub fn new(context: &Arc<Context>, options: Options) -> Result<Self> {
        Space::check_halo(options.halo)?;
        options.budget.check()?;
        let possible = options.method != Some(Method::Gpu) || context.device().is_some();
        ensure!(possible, InvalidArgument, "options.method is CELLFOLD_PARTITION_GPU; that needs a CUDA context");
        let kernels = context.gpu()?.map(|gpu| cuda::Kernels::new(&gpu)).transpose()?;
        let scratch =
            Scratch { chunks: Buffer::new(context), cuda: kernels.map(|kernels| (kernels, Pinned::new(context))) };
        Ok(Self {
            context: Arc::clone(context),
            options,
            layout: Layout::new(),
            built: None,
            needed: Size::default(),
            scratch: RefCell::new(scratch),
            bytes_held: 0.into(),
        })
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn method(&self) -> Option<Method> {
        self.built.map(|built| built.method)
    }

    /// A budget that works, if the last build failed for lack of one.
    pub fn needed(&self) -> Size {
        self.needed
    }

    /// The room for chunks, in context memory.
    pub fn bytes_held(&self) -> usize {
        self.bytes_held.get()
    }

    pub fn clear(&mut self) {
        (self.built, self.needed) = (None, Size::default());
        self.layout.clear();
    }

    /// A failure leaves an empty result.
    pub fn build(&mut self, points: HostPoints, given: &SimulationBox) -> Result<()> {
        self.clear();
        if points.count() == 0 {
            return Ok(());
        }
        let (executor, frame) = (self.context.executor(), Space::frame(given, points.dimensions())?);
        let bounds =
            spans(points.count(), 1).into_iter().map(|span| Bounds::for_fitting(&frame, &points.part(span), &executor));
        let bounds = bounds.fold(Bounds::EMPTY, Bounds::join);
        let survey = Survey { executor: &executor, points, frame, bounds, halo: self.options.halo };
        match self.options.method {
            Some(method) => self.build_by(method, &survey),
            None => self.build_the_faster_way(&survey),
        }
        .inspect_err(|_| self.layout.clear())
    }

    /// The CPU also takes what the GPU has no memory for, and a stream that is being captured.
    fn build_the_faster_way(&mut self, survey: &Survey) -> Result<()> {
        let is_faster = gpu_is_faster(survey.points.count(), survey.executor.threads());
        if is_faster && self.context.gpu()?.map(|gpu| gpu.is_capturing()).transpose()? == Some(false) {
            match self.build_by(Method::Gpu, survey) {
                Err(Error { kind: ErrorKind::OutOfMemory, .. }) => self.layout.clear(),
                outcome => return outcome,
            }
        }
        self.build_by(Method::Cpu, survey)
    }

    fn build_by(&mut self, method: Method, survey: &Survey) -> Result<()> {
        let Self { context, options: Options { budget, .. }, layout, needed, .. } = self;
        let (&Survey { executor, points, .. }, scratch) = (survey, self.scratch.get_mut());
        let space = match (method, &mut scratch.cuda) {
            (Method::Gpu, Some(cuda)) => {
                let gpu = context.gpu()?.expect("a CUDA context");
                gpu.refuse_capture("partition")?;
                // The budget has no room for both.
                scratch.chunks = Buffer::new(context);
                self.bytes_held.set(0);
                let mut backend = cuda::OnGpu::new(context, &gpu, cuda, executor, points, budget.max_bytes)?;
                lay_out(survey, budget, &mut backend, layout, needed)?
            }
            _ => lay_out(survey, budget, &mut cpu::OnCpu::new(executor, points), layout, needed)?,
        };
        self.built = Some(Built { space, scalar: points.scalar(), method });
        Ok(())
    }
}

fn lay_out(
    survey: &Survey,
    budget: &Budget,
    backend: &mut dyn Backend,
    layout: &mut Layout,
    needed: &mut Size,
) -> Result<Space> {
    let (count, tuple_bytes) = (survey.points.count() as u64, survey.points.tuple_bytes());
    let (capacity, least) = (budget.capacity(tuple_bytes), count.div_ceil(MOST_CHUNKS));
    // Any census gives a size that works, and one for a few large chunks gives it soon.
    let census = survey.census(if capacity < least { count.div_ceil(64) } else { capacity }, backend)?;
    if census.need.max(least) > capacity {
        *needed = budget.size_for(census.need.max(least), tuple_bytes);
        let cause = match capacity < least {
            true => format!("it holds {capacity} particles, which would make over {MOST_CHUNKS} chunks"),
            false => format!("it holds {capacity} particles, and the densest place has {} with its halo", census.need),
        };
        return Err(budget.too_small(*needed, &cause));
    }
    for caution in [Caution::Estimate, Caution::Certain] {
        let parts = fill::fill(&census, capacity, caution)?;
        let halos = Halos::new(survey.executor, &census.tree, &parts, |leaf| census.counts[leaf] > 0)?;
        let (starts, order) = layout.start(&census, &parts, survey.bounds, survey.points.scalar())?;
        let entries = backend.scatter(&census.tree, &halos, &starts, order)?;
        layout.add_halos(survey.executor, halos.groups(), &entries)?;
        if layout.largest() as u64 <= capacity {
            return Ok(census.tree.space);
        }
    }
    Err(changed_meanwhile())
}
