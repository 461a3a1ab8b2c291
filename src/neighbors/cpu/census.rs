//! Refuses a list that is far too large without searching for its pairs, which could take minutes.
//!
//! The particles of crowded cells are counted in small voxels. Two voxels that lie wholly within the radius of each
//! other hold a pair for each couple of their particles, which shows about half of all the pairs.

use super::sites::Sites;
use crate::geometry::dot;
use crate::neighbors::Plan;
use crate::neighbors::memory::Allowance;
use crate::runtime::{Result, error};
use std::array::from_fn;
use std::collections::HashMap;

/// In cells with fewer particles, a search is about as quick.
const CROWD: usize = 256;
const VOXELS_A_RADIUS: f64 = 6.0;
/// The voxels to either side that are looked at.
const REACH: i64 = 8;
/// Within this many radii of the origin, rounding moves a particle by far less than the share that is spared.
const FARTHEST: f64 = 1e9;
const SPARED: f64 = 0.01;

type Voxel = [i64; 3];

struct Voxels {
    edges: [[f64; 3]; 3],
    /// Row `a` takes a position to its multiple of `edges[a]`.
    duals: [[f64; 3]; 3],
    /// The voxels along each periodic axis.
    periods: [Option<i64>; 3],
}

impl Voxels {
    fn new(Plan { options, shape, lattice }: &Plan) -> Self {
        let side = options.radius() / VOXELS_A_RADIUS;
        let mut voxels = Self { edges: [[0.0; 3]; 3], duals: [[0.0; 3]; 3], periods: [None; 3] };
        for axis in 0..shape.dimensions {
            let (vector, normal) = (lattice.fitted.vectors[axis], lattice.normals[axis]);
            let mut edge = normal.map(|part| part * side);
            if lattice.fitted.periodic[axis] {
                let period = (dot(vector, vector).sqrt() / side).ceil().clamp(1.0, 1e18);
                (edge, voxels.periods[axis]) = (vector.map(|part| part / period), Some(period as i64));
            }
            (voxels.edges[axis], voxels.duals[axis]) = (edge, normal.map(|part| part / dot(normal, edge)));
        }
        voxels
    }

    fn fold(&self, voxel: Voxel) -> Voxel {
        from_fn(|axis| self.periods[axis].map_or(voxel[axis], |period| voxel[axis].rem_euclid(period)))
    }

    fn of(&self, position: [f64; 3]) -> Voxel {
        self.fold(self.duals.map(|dual| dot(dual, position).floor() as i64))
    }

    /// The steps to the voxels that are wholly within `radius` of all of a voxel.
    fn steps_within(&self, radius: f64, dimensions: usize) -> Vec<Voxel> {
        let is_within = |step: &Voxel| {
            (0..8).all(|corner| {
                let apart = from_fn(|axis| (step[axis] + 2 * (corner >> axis & 1) - 1) as f64);
                let vector = from_fn(|part| dot(apart, self.edges.map(|edge| edge[part])));
                dot(vector, vector) < radius * radius
            })
        };
        let along = |axis: usize| if axis < dimensions { -REACH..=REACH } else { 0..=0 };
        let steps = along(2).flat_map(|z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z])));
        steps.filter(is_within).collect()
    }
}

/// Fails only if the list surely cannot fit.
pub fn check(sites: &Sites, allowance: &Allowance, entry_bytes: usize) -> Result<()> {
    let Plan { options, shape, .. } = sites.plan;
    let share = if options.half { 0.5 } else { 1.0 };
    // A ball fills a sixth of the cells around it.
    let couples: f64 = (0..shape.count()).step_by(CROWD).map(|rank| (CROWD * sites.cell_mates(rank)) as f64).sum();
    let guess = couples * sites.cells_in_reach() / 6.0 * shape.rows as f64 / shape.count().max(1) as f64;
    if allowance.check(guess * share, "pairs", entry_bytes).is_ok() {
        return Ok(());
    }
    count_sure_pairs(sites, |pairs| allowance.check(pairs * share, "pairs", entry_bytes))
}

/// Calls `so_far` with growing numbers of entries that a full list has at least.
fn count_sure_pairs(sites: &Sites, mut so_far: impl FnMut(f64) -> Result<()>) -> Result<()> {
    let (shape, radius) = (&sites.plan.shape, sites.plan.options.radius());
    // For each voxel, the particles that have rows and those that can be neighbors.
    let (voxels, mut counts) = (Voxels::new(sites.plan), HashMap::<Voxel, [u32; 2]>::new());
    for &particle in sites.slots().filter(|particles| particles.len() >= CROWD).flatten() {
        let (particle, position) = (particle as usize, sites.given.get(particle as usize));
        if position.iter().all(|part| part.abs() < FARTHEST * radius) {
            counts.try_reserve(1).map_err(|_| error!(OutOfMemory, "cannot allocate {} voxels", counts.len()))?;
            let [rows, neighbors] = counts.entry(voxels.of(position)).or_default();
            *rows += u32::from(particle < shape.rows);
            *neighbors += u32::from(particle >= shape.first_neighbor());
        }
    }
    let (steps, mut pairs) = (voxels.steps_within((1.0 - SPARED) * radius, shape.dimensions), 0.0);
    for (voxel, &[rows, _]) in counts.iter().filter(|(_, [rows, _])| *rows > 0) {
        let around = steps.iter().filter_map(|step| counts.get(&voxels.fold(from_fn(|axis| voxel[axis] + step[axis]))));
        let neighbors: u64 = around.map(|&[_, neighbors]| u64::from(neighbors)).sum();
        // One of them may be the particle itself.
        pairs += f64::from(rows) * neighbors.saturating_sub(1) as f64;
        so_far(pairs)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::{Builder, sites::Storage};
    use super::*;
    use crate::geometry::{Points, Scalar, SimulationBox};
    use crate::neighbors::{Input, NeighborList, Options};
    use crate::runtime::{Context, Executor};

    #[test]
    fn the_sure_pairs_are_a_good_part_of_the_pairs_and_never_more() {
        let (context, count) = (Context::cpu(Executor::new(1).unwrap()), 3000);
        let skewed = [[1.5, 0.0, 0.0], [0.5, 1.5, 0.0], [-0.4, 0.3, 1.5]];
        let boxes = [[true; 3], [true, false, true], [false; 3]].map(|periodic| (periodic, 3));
        for (periodic, dimensions) in boxes.into_iter().chain([([true, true, false], 2)]) {
            let along =
                |i: usize, axis: usize| 1.5 * (i as f64 * [0.8191725, 0.6710436, 0.5497005][axis]).fract() - 7.0;
            let given: Vec<[f64; 3]> =
                (0..count).map(|i| from_fn(|axis| if axis < dimensions { along(i, axis) } else { 0.0 })).collect();
            let axis =
                |axis: usize| if axis < dimensions { (&raw const given[0][axis]).cast() } else { std::ptr::null() };
            // SAFETY: the triples of `given`, which outlives the points.
            let points = unsafe { Points::new(&context, Scalar::F64, count as u64, from_fn(axis), 24) }.unwrap();
            let vectors = from_fn(|axis| if axis < dimensions { skewed[axis] } else { [0.0; 3] });
            let simulation_box = SimulationBox { origin: [0.0; 3], vectors, periodic };
            let options = Options {
                cutoff: 1.0,
                skin: 0.0,
                index_base: 0,
                half: false,
                sorted: false,
                keep_images: false,
                keep_vectors: false,
                keep_distances: false,
                keep_pairs: false,
            };
            let mut list = NeighborList::new(&context, options).unwrap();
            let input = Input { points, others: None, owned_count: None, simulation_box };
            list.build(&input).unwrap();
            let (plan, pairs) = (Plan::new(&options, &input).unwrap(), list.view().entries.unwrap() as f64);

            let (mut binner, mut storage, mut sure) =
                (Builder::new(&context, 1.0).unwrap().binner, Storage::new(), 0.0);
            let bins = binner.bin(&context.executor(), &points, &plan.lattice.fitted).unwrap();
            let sites = Sites::new(&context.executor(), &plan, &given, bins, &mut storage).unwrap();
            let note = |so_far| {
                sure = so_far;
                Ok(())
            };
            count_sure_pairs(&sites, note).unwrap();
            assert!(0.3 * pairs < sure && sure <= pairs, "{sure} of {pairs} in {periodic:?}");
        }
    }
}
