//! Neighbor lists: the contract, and the planning that does not depend on the back end.

mod cpu;
mod lattice;
mod memory;

pub use memory::Allowance;

use crate::geometry::{Points, Scalar, SimulationBox};
use crate::runtime::{Buffer, Context, Result, checked_count, ensure};
use lattice::{Deformation, Lattice};
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct Options {
    pub cutoff: f64,
    pub skin: f64,
    pub index_base: u32,
    pub half: bool,
    pub sorted: bool,
    pub keep_images: bool,
    pub keep_vectors: bool,
    pub keep_distances: bool,
    pub keep_pairs: bool,
}

impl Options {
    /// Pairs closer than this are listed.
    fn radius(&self) -> f64 {
        self.cutoff + self.skin
    }

    fn measures(&self) -> bool {
        self.keep_vectors || self.keep_distances
    }

    /// What an entry takes of indices, images, vectors, distances and pairs.
    fn entry_bytes(&self, shape: &Shape) -> [usize; 5] {
        let scalar = shape.scalar.bytes();
        let kept = [true, self.keep_images, self.keep_vectors, self.keep_distances, self.keep_pairs];
        let bytes = [4, 12, 3 * scalar, scalar, 8];
        std::array::from_fn(|array| if kept[array] { bytes[array] } else { 0 })
    }
}

/// What a build or an update is given.
pub struct Input<'a> {
    pub points: Points<'a>,
    /// The set that neighbors come from, if it is not `points`.
    pub others: Option<Points<'a>>,
    pub owned_count: Option<u64>,
    pub simulation_box: SimulationBox,
}

/// What must stay the same for a list to be kept. Back ends number the others after the points.
#[derive(Clone, Copy, PartialEq)]
struct Shape {
    rows: usize,
    points: usize,
    others: Option<usize>,
    scalar: Scalar,
    dimensions: usize,
}

impl Shape {
    fn count(&self) -> usize {
        self.points + self.others.unwrap_or(0)
    }

    /// The number of the first particle that can be a neighbor.
    fn first_neighbor(&self) -> usize {
        if self.others.is_some() { self.points } else { 0 }
    }
}

#[derive(Clone, Copy)]
struct Plan {
    options: Options,
    shape: Shape,
    lattice: Lattice,
}

struct Outputs {
    offsets: Buffer<u64>,
    indices: Buffer<u32>,
    images: Buffer<[i32; 3]>,
    vectors: Buffer<u8>,
    distances: Buffer<u8>,
    pairs: Buffer<[u32; 2]>,
}

impl Outputs {
    fn held(&self) -> [usize; 5] {
        [self.indices.bytes(), self.images.bytes(), self.vectors.bytes(), self.distances.bytes(), self.pairs.bytes()]
    }

    fn reserve(&mut self, plan: &Plan, entries: usize) -> Result<()> {
        let [_, images, vectors, distances, pairs] = plan.options.entry_bytes(&plan.shape).map(|bytes| bytes * entries);
        self.indices.reserve(entries)?;
        self.images.reserve(images / size_of::<[i32; 3]>())?;
        self.vectors.reserve(vectors)?;
        self.distances.reserve(distances)?;
        self.pairs.reserve(pairs / size_of::<[u32; 2]>()).map(drop)
    }
}

/// Where the last result lies, in context memory. Arrays that were not asked for are null.
pub struct View {
    pub rows: usize,
    pub entries: usize,
    pub scalar: Scalar,
    pub index_base: u32,
    pub offsets: *const u64,
    pub indices: *const u32,
    pub images: *const i32,
    pub vectors: *const u8,
    pub distances: *const u8,
    pub pairs: *const u32,
}

pub struct NeighborList {
    context: Arc<Context>,
    options: Options,
    outputs: Outputs,
    /// The `offsets` of an empty result, which survive a failure to grow the real ones.
    lone_offset: Buffer<u64>,
    /// The last build and its number of entries, unless it failed.
    built: Option<(Plan, usize)>,
    backend: cpu::Builder,
}

impl NeighborList {
    pub fn new(context: &Arc<Context>, mut options: Options) -> Result<Self> {
        let Options { cutoff, skin, .. } = options;
        ensure!(
            (1e-149..1e149).contains(&cutoff),
            InvalidArgument,
            "cutoff is {cutoff:?}; give a positive, finite cutoff (1e-149 to 1e149)"
        );
        ensure!((0.0..1e149).contains(&skin), InvalidArgument, "options.skin is {skin:?}; give 0 or a positive length");
        ensure!(
            context.device().is_none(),
            Unavailable,
            "neighbor lists do not run on the GPU; use a CPU context, or a cell list and its visitor"
        );
        // An update measures the pairs again, for which it needs their images.
        options.keep_images |= skin > 0.0 && options.measures();
        let outputs = Outputs {
            offsets: Buffer::new(context),
            indices: Buffer::new(context),
            images: Buffer::new(context),
            vectors: Buffer::new(context),
            distances: Buffer::new(context),
            pairs: Buffer::new(context),
        };
        let mut lone_offset = Buffer::new(context);
        lone_offset.reserve(1)?;
        lone_offset.slice_mut(1)[0] = options.index_base.into();
        let backend = cpu::Builder::new(context, options.radius())?;
        Ok(Self { context: Arc::clone(context), options, outputs, lone_offset, built: None, backend })
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// After a failure the result is stale or partial until [`clear`](Self::clear).
    pub fn build(&mut self, input: &Input) -> Result<()> {
        let plan = self.plan(input)?;
        self.built = None;
        let entries = self.backend.build(&self.context, &plan, input, &mut self.outputs)?;
        self.built = Some((plan, entries));
        Ok(())
    }

    /// Whether [`update`](Self::update) would rebuild.
    pub fn is_stale(&self, input: &Input) -> Result<bool> {
        let deformation = self.deformation(&self.plan(input)?);
        Ok(deformation.is_none_or(|by| self.backend.drift(&self.context, &by, input) == cpu::Drift::TooFar))
    }

    /// Says whether it rebuilt. Fails as [`build`](Self::build) does.
    pub fn update(&mut self, input: &Input) -> Result<bool> {
        let plan = self.plan(input)?;
        if let Some(by) = self.deformation(&plan) {
            let drift = self.backend.drift(&self.context, &by, input);
            if drift != cpu::Drift::TooFar {
                return self.backend.refresh(&self.context, &by, drift, input, &mut self.outputs).map(|()| false);
            }
        }
        self.build(input).map(|()| true)
    }

    /// Leaves a valid result with nothing in it, under earlier views too.
    pub fn clear(&mut self) {
        self.built = None;
        let offsets = &mut self.outputs.offsets;
        offsets.slice_mut(offsets.capacity()).fill(self.options.index_base.into());
    }

    pub fn view(&self) -> View {
        let outputs = &self.outputs;
        let (rows, scalar, entries) =
            self.built.map_or((0, Scalar::F32, 0), |(plan, entries)| (plan.shape.rows, plan.shape.scalar, entries));
        View {
            rows,
            entries,
            scalar,
            index_base: self.options.index_base,
            offsets: if self.built.is_some() { outputs.offsets.pointer() } else { self.lone_offset.pointer() },
            indices: outputs.indices.pointer(),
            images: outputs.images.pointer().cast(),
            vectors: outputs.vectors.pointer(),
            distances: outputs.distances.pointer(),
            pairs: outputs.pairs.pointer().cast(),
        }
    }

    pub fn bytes_held(&self) -> usize {
        let entries: usize = self.outputs.held().iter().sum();
        entries + self.outputs.offsets.bytes() + self.lone_offset.bytes() + self.backend.bytes()
    }

    /// `None` if the list must be rebuilt wherever the particles are.
    fn deformation(&self, now: &Plan) -> Option<Deformation> {
        let (then, _) = self.built.filter(|(then, _)| then.shape == now.shape && self.options.skin > 0.0)?;
        Deformation::between(&then, now)
    }

    fn plan(&self, input: &Input) -> Result<Plan> {
        let Input { points, others, owned_count, simulation_box } = input;
        let (count, rows) = (points.count(), owned_count.unwrap_or(points.count() as u64));
        ensure!(rows <= count as u64, InvalidArgument, "sets.owned_count is {rows}, more than points.count, {count}");
        // An empty set cannot say how many dimensions it has.
        let model = others.as_ref().filter(|_| count == 0).unwrap_or(points);
        let (scalar, mut dimensions) = (model.scalar(), model.dimensions());
        if model.count() == 0 && simulation_box.vectors[2] == [0.0; 3] {
            dimensions = 2;
        }
        if let Some(others) = others {
            ensure!(!self.options.half, InvalidArgument, "sets.others is given, but a half list needs a single set");
            ensure!(
                others.count() == 0 || (others.scalar(), others.dimensions()) == (scalar, dimensions),
                InvalidArgument,
                "sets.others and points differ in their scalar or dimensions; give both the same"
            );
            checked_count("the count of both sets", (count + others.count()) as u64)?;
        }
        let shape =
            Shape { rows: rows as usize, points: count, others: others.map(|set| set.count()), scalar, dimensions };
        Ok(Plan { options: self.options, shape, lattice: Lattice::new(simulation_box, dimensions)? })
    }
}
