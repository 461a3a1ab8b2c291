//! Which rank owns which part of space. All ranks hold the same tree, since they make it from the same sums.

use super::migration::Migration;
use super::transport::{Reduction, Transport};
use super::weights::Loads;
use crate::geometry::bounds::Bounds;
use crate::geometry::{Frame, Points, Scalar};
use crate::partition::{Leaf, NOBODY, Space, Tree, cut};
use crate::runtime::{Context, Result, ensure, vectors};

/// Every rank holds all the leaves. These are enough that one division settles a cut in evenly spread particles.
const FIRST_LEAVES_A_RANK: usize = 32;
/// A few ranks with many particles take up to this many, which spares that division and tells better which particles
/// lie near a cut.
const AMPLE_LEAVES: u64 = 2048;
/// A cut may be out by half of a rank's share over this.
const TOLERANCE_IN_SHARE: u64 = 512;

pub struct Cuts {
    pub tree: Tree,
    /// The rank of each leaf.
    pub owners: Vec<u32>,
    /// The same, but [`NOBODY`] for a leaf with no particles, which needs no halo.
    pub occupants: Vec<u32>,
    pub scalar: Scalar,
}

/// The integer of the same rank as a float, and back.
fn ordered(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

/// What a balance must know of all ranks before it can lay its tree.
pub struct Survey {
    pub bounds: Bounds,
    pub greatest_weight: f64,
    pub count: u64,
}

impl Survey {
    pub fn join(self, transport: &mut Transport) -> Result<Self> {
        let parts = [self.bounds.low.map(|low| -low), self.bounds.high, [self.greatest_weight; 3]];
        let mut words = parts.map(|part| part.map(|value| ordered(value.to_bits() as i64)));
        let mut count = [self.count as i64];
        transport.reduce(Reduction::Max, words.as_flattened_mut())?;
        transport.reduce(Reduction::Sum, &mut count)?;
        let [negated_low, high, [greatest_weight, ..]] =
            words.map(|part| part.map(|word| f64::from_bits(ordered(word) as u64)));
        Ok(Self { bounds: Bounds { low: negated_low.map(|low| -low), high }, greatest_weight, count: count[0] as u64 })
    }
}

/// One rank's part in weighing the leaves.
pub struct Scales<'a> {
    pub context: &'a Context,
    pub transport: &'a mut Transport,
    pub migration: &'a mut Migration,
    pub points: &'a Points<'a>,
    pub loads: Loads<'a>,
}

impl Scales<'_> {
    /// The load of each leaf, from all ranks. The migration is left with each particle's leaf.
    fn weigh(&mut self, tree: &Tree) -> Result<Vec<u64>> {
        let mut sums = self.transport.agree(|| {
            let mut sums = vectors::filled(0, tree.leaves().len())?;
            self.loads.add(self.migration.locate(self.context, tree, self.points)?, &mut sums);
            Ok(sums)
        })?;
        self.transport.reduce(Reduction::Sum, bytemuck::cast_slice_mut(&mut sums))?;
        Ok(sums)
    }
}

fn occupants(owners: &[u32], loads: &[u64]) -> Vec<u32> {
    owners.iter().zip(loads).map(|(&owner, &load)| if load > 0 { owner } else { NOBODY }).collect()
}

impl Cuts {
    /// `count` is the number of particles on all ranks.
    pub fn balance(space: Space, count: u64, scales: &mut Scales) -> Result<Self> {
        let ranks = scales.transport.rank_count;
        // A wide halo compares all pairs of leaves, and that must not cost much more than its particles do.
        let affordable = (2 * (count / ranks as u64).isqrt()).min(AMPLE_LEAVES) as usize;
        let mut tree =
            scales.transport.agree(|| Tree::new(space, affordable.max(FIRST_LEAVES_A_RANK * (ranks - 1)), 0))?;
        loop {
            let loads = scales.weigh(&tree)?;
            let tolerance = loads.iter().sum::<u64>() / (TOLERANCE_IN_SHARE * ranks as u64);
            let tolerance = tolerance.max(scales.loads.heaviest);
            if !scales.transport.agree(|| cut::refine_at_cuts(&mut tree, &loads, ranks, tolerance))? {
                let owners = cut::evenly(&loads, ranks);
                return Ok(Self {
                    occupants: occupants(&owners, &loads),
                    owners,
                    tree,
                    scalar: scales.points.scalar(),
                });
            }
        }
    }

    /// Finds which leaves hold particles now.
    pub fn find_occupants(&mut self, scales: &mut Scales) -> Result<()> {
        self.occupants = occupants(&self.owners, &scales.weigh(&self.tree)?);
        Ok(())
    }

    pub fn dimensions(&self) -> usize {
        self.tree.space.dimensions() as usize
    }

    /// Refuses points of another kind than those that were balanced.
    pub fn check_points(&self, points: &Points) -> Result<()> {
        let (bytes, dimensions) = (self.scalar.bytes(), self.dimensions());
        ensure!(
            points.scalar() == self.scalar,
            InvalidArgument,
            "points.scalar is not that of the last balance, which had {bytes} bytes a coordinate; balance again"
        );
        ensure!(
            points.count() == 0 || points.dimensions() == dimensions,
            InvalidArgument,
            "points.z makes the points {}D, but those of the last balance were {dimensions}D; balance again",
            points.dimensions()
        );
        Ok(())
    }

    /// Refuses a box that the cuts cannot follow.
    pub fn check_frame(&self, frame: &Frame) -> Result<()> {
        let same = frame.axes.iter().zip(&self.tree.space.grid.axes).all(|(new, old)| new.periodic == old.periodic);
        ensure!(same, InvalidArgument, "box.periodic is not that of the last balance; balance again");
        Ok(())
    }

    /// Stretches the cuts with the periodic axes of a box that has changed. Along open ones they stay where they were.
    pub fn follow(&mut self, frame: &Frame) -> Result<()> {
        self.check_frame(frame)?;
        for (axis, new) in self.tree.space.grid.axes.iter_mut().zip(frame.axes) {
            axis.normal = new.normal;
            if axis.periodic == 1 {
                (axis.vector, axis.offset, axis.height) = (new.vector, new.offset, new.height);
                axis.divide(axis.cells as f64, axis.height, 0.0);
            }
        }
        Ok(())
    }

    pub fn bytes_held(&self) -> usize {
        // Beside its owner and its occupant, a leaf has a node.
        self.owners.len() * (size_of::<Leaf>() + 3 * size_of::<u32>())
    }
}
