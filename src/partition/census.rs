//! Counts particles in the leaves of a tree, and refines it until chunks can be cut from them.

use super::host::HostPoints;
use super::locate::Locator;
use super::space::Space;
use super::tree::Tree;
use super::{Backend, spans};
use crate::geometry::bounds::Bounds;
use crate::geometry::{Frame, Scalar, dot};
use crate::runtime::{Executor, Result, share, vectors};

/// More leaves make a chunk's surface smoother, but no longer fit the cache.
const LEAVES_A_CHUNK: u64 = 1024;
const MOST_ROOTS: u64 = 1 << 18;
const LEAST_PER_ROOT: u64 = 64;
/// A round is a pass over all particles. Where few leaves are divided, it may as well make this many.
const CHEAP_LEAVES: u64 = 4096;
/// Bounds the time on input that has outliers at every scale.
const MOST_ZOOMS: usize = 8;
/// The leaves that are worth waking a thread for.
const GRAIN: usize = 1 << 10;

pub struct Census {
    pub tree: Tree,
    pub counts: Vec<u64>,
    /// The most particles that one leaf and those near it hold. Any capacity from here up works: refining further never
    /// raises it, and a census refines as far as it can wherever that matters.
    pub need: u64,
    /// The first leaf with that need.
    neediest: usize,
}

/// What a census is taken of.
pub struct Survey<'a> {
    pub executor: &'a Executor,
    pub points: HostPoints<'a>,
    pub frame: Frame,
    pub bounds: Bounds,
    pub halo: f64,
}

impl Survey<'_> {
    /// It depends on the set of points alone, not on their order.
    pub fn census(&self, capacity: u64, backend: &mut dyn Backend) -> Result<Census> {
        let (mut bounds, mut census) = (self.bounds, self.census_within(self.bounds, capacity, backend)?);
        let mut least_need = census.need;
        // A far outlier stretches the lattice until all others share a cell. Then it is laid over those alone.
        for _ in 0..MOST_ZOOMS {
            if census.need <= capacity || census.tree.space.finest_useful_shift() > 0 || !self.frame.needs_fit() {
                break;
            }
            let closer = self.bounds_near(&census, bounds)?;
            if closer == bounds {
                break;
            }
            (bounds, census) = (closer, self.census_within(closer, capacity, backend)?);
            least_need = least_need.min(census.need);
        }
        Ok(Census { need: least_need, ..census })
    }

    fn census_within(&self, bounds: Bounds, capacity: u64, backend: &mut dyn Backend) -> Result<Census> {
        let (space, count) = (Space::new(&self.frame, bounds, self.halo)?, self.points.count() as u64);
        let roots = (count.div_ceil(capacity) * LEAVES_A_CHUNK).min(count / LEAST_PER_ROOT).min(MOST_ROOTS);
        let mut tree = Tree::new(space, roots as usize, space.finest_useful_shift())?;
        let is_one_chunk = count <= capacity && (!space.is_periodic() || self.halo == 0.0);
        loop {
            let counts = backend.count(&tree)?;
            let needs = self.needs(&tree, &counts)?;
            let levels = if is_one_chunk {
                vectors::filled(0, counts.len())?
            } else {
                levels(&tree, &counts, &needs, capacity)?
            };
            if !tree.refine(|leaf| levels[leaf])? {
                let need = needs.iter().copied().max().expect("a tree has a leaf");
                let neediest = needs.iter().position(|&other| other == need).expect("it is one of them");
                return Ok(Census { tree, counts, need, neediest });
            }
        }
    }

    /// For each leaf, a bound on the size of a chunk that owns no other.
    fn needs(&self, tree: &Tree, counts: &[u64]) -> Result<Vec<u64>> {
        let need = |leaf: usize| {
            let mut sum = 0;
            if counts[leaf] > 0 {
                tree.for_each_near(leaf, |other, _, _| sum += counts[other]);
            }
            sum
        };
        let tasks = self.executor.threads_for(counts.len(), GRAIN);
        vectors::joined(self.executor.map(tasks, |task| vectors::collect(share(counts.len(), tasks, task).map(need))))
    }

    /// Of the points that are within `outer`, and within reach of the neediest leaf.
    fn bounds_near(&self, Census { tree, neediest, .. }: &Census, outer: Bounds) -> Result<Bounds> {
        let window = tree.within_reach(tree.leaves()[*neediest].cells, [0; 3]);
        let spans = spans(self.points.count(), self.executor.threads());
        let found = self.executor.map(spans.len(), |task| {
            let (points, mut bounds) = (self.points.part(spans[task].clone()), Bounds::EMPTY);
            Locator::new(tree, &points).for_each(0..points.count(), spans[task].start, |batch| {
                for (_, index) in batch.range.clone().enumerate().filter(|&(at, _)| window.holds(batch.exact_cell(at)))
                {
                    let position = match points.scalar() {
                        Scalar::F32 => points.get::<f32>(index).map(f64::from),
                        Scalar::F64 => points.get(index),
                    };
                    let along = self.frame.axes.map(|axis| dot(axis.normal, position));
                    if (0..3).all(|axis| outer.low[axis] <= along[axis] && along[axis] <= outer.high[axis]) {
                        bounds.include(along);
                    }
                }
            })?;
            Ok(bounds)
        });
        found.into_iter().try_fold(Bounds::EMPTY, |all, bounds: Result<Bounds>| Ok(all.join(bounds?)))
    }
}

/// By how many levels to divide each leaf: those too heavy to balance chunks with, and the widest ones around a leaf
/// whose halo might fill half a chunk.
fn levels(tree: &Tree, counts: &[u64], needs: &[u64], capacity: u64) -> Result<Vec<u32>> {
    let heavy = (capacity / 64).max((capacity / 4).clamp(1, 256));
    let for_balance = |&count: &u64| if count > heavy { tree.levels_for(8 * count / heavy) } else { 0 };
    let mut levels = vectors::collect(counts.iter().map(for_balance))?;
    let (mut near, mut outcome) = (Vec::new(), Ok(()));
    for leaf in (0..counts.len()).filter(|&leaf| needs[leaf] > (capacity / 2).max(1)) {
        near.clear();
        tree.for_each_near(leaf, |other, _, _| {
            if counts[other] > 0 && tree.can_refine(other) {
                vectors::push_or_note(&mut near, (tree.leaves()[other].shift, other), &mut outcome);
            }
        });
        let widest = near.iter().map(|&(shift, _)| shift).max();
        for &(_, other) in near.iter().filter(|&&(shift, _)| Some(shift) == widest) {
            levels[other] = levels[other].max(1);
        }
    }
    let divided = (0..levels.len()).filter(|&leaf| levels[leaf] > 0 && tree.can_refine(leaf)).count() as u64;
    let cheap = tree.levels_for(CHEAP_LEAVES / divided.max(1));
    levels.iter_mut().filter(|levels| **levels > 0).for_each(|levels| *levels = cheap.max(*levels));
    outcome.map(|()| levels)
}
