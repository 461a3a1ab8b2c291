//! Neighbor lists: the contract, and the planning that does not depend on the back end.

mod cpu;
mod cuda;
mod cuda_step;
mod job;
mod lattice;
mod list;
mod memory;
mod outputs;
mod torus;

pub use list::NeighborList;
pub use memory::Allowance;

use crate::cells;
use crate::geometry::bounds::Bounds;
use crate::geometry::{Points, Scalar, SimulationBox, describe_bad_point};
use crate::runtime::{Error, Fault, FaultSource, Result, checked_count, ensure, error};
use job::{MAX_SORTED_ROW, NEIGHBORS_BAD_OTHER, NEIGHBORS_BAD_POINT};
use job::{NEIGHBORS_LONG_ROW, NEIGHBORS_OUT_OF_ROOM, NEIGHBORS_TOO_MANY};
use lattice::Lattice;
use outputs::Outputs;

/// Cells are wider than the radius by this share, so that rounding cannot put a pair two cells apart.
const MARGIN: f64 = 1e-6;

/// The lowest id, so that its word on a bad point, which names the set, wins over the cell list's.
static FAULTS: FaultSource = FaultSource { id: 0, describe };

fn describe(fault: Fault) -> Error {
    let [first, second] = fault.values;
    match fault.code {
        NEIGHBORS_BAD_POINT => describe_bad_point(fault),
        NEIGHBORS_BAD_OTHER => in_others(describe_bad_point(fault)),
        NEIGHBORS_TOO_MANY => too_many(f64::from_bits(second), first as f64),
        NEIGHBORS_OUT_OF_ROOM => outputs::out_of_room(first, second),
        NEIGHBORS_LONG_ROW => error!(
            Limit,
            "row {} has {first} entries, but the GPU sorts at most {MAX_SORTED_ROW}; use the CPU", fault.element
        ),
        code => error!(Internal, "the neighbor kernels have no fault {code}"),
    }
}

/// Says that the cause lies in the second set.
pub fn in_others(cause: Error) -> Error {
    Error { kind: cause.kind, message: format!("in sets.others, {cause}") }
}

fn too_many(radius: f64, entries: f64) -> Error {
    error!(
        OutOfMemory,
        "a cutoff and skin of {radius} give at least {entries:.3e} pairs, more than the GPU's memory holds; \
         check the cutoff's unit"
    )
}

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
        self.entry_bytes_of(shape.scalar)
    }

    fn entry_bytes_of(&self, scalar: Scalar) -> [usize; 5] {
        let scalar = scalar.bytes();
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

impl Plan {
    fn new(options: &Options, input: &Input) -> Result<Self> {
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
            ensure!(!options.half, InvalidArgument, "sets.others is given, but a half list needs a single set");
            ensure!(
                others.count() == 0 || (others.scalar(), others.dimensions()) == (scalar, dimensions),
                InvalidArgument,
                "sets.others and points differ in their scalar or dimensions; give both the same"
            );
            checked_count("the count of both sets", (count + others.count()) as u64)?;
        }
        let shape =
            Shape { rows: rows as usize, points: count, others: others.map(|set| set.count()), scalar, dimensions };
        Ok(Self { options: *options, shape, lattice: Lattice::new(simulation_box, dimensions, options.radius())? })
    }

    /// How many entries images alone are sure to give, for particles within `bounds`.
    fn fewest_entries(&self, bounds: Bounds) -> f64 {
        let Self { options, shape, lattice } = self;
        let couples = shape.rows as f64 * (shape.count() - shape.first_neighbor()) as f64;
        lattice.fewest_images(options.radius(), bounds) * couples / if options.half { 2.0 } else { 1.0 }
    }
}

fn cell_options(radius: f64) -> cells::Options {
    cells::Options {
        width: radius * (1.0 + MARGIN),
        cell_counts: None,
        index_base: 0,
        outside_slot: false,
        keep_positions: false,
        keep_slots: false,
        live_count: std::ptr::null(),
        skip: std::ptr::null(),
    }
}
