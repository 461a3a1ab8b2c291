//! Finds the leaves of points in host memory, a batch at a time.

use super::job::PARTITION_BRANCH;
use super::tree::Tree;
use crate::geometry::batch::{BATCH, Batch, batches};
use crate::geometry::estimate::{Doubts, Estimator, inner_cell};
use crate::geometry::placing::Placer;
use crate::geometry::{Grid, Points, describe_bad_point};
use crate::runtime::{Result, simd};
use fearless_simd::{dispatch, prelude::*};
use std::ops::Range;

/// Where the points of `range` lie. Entry 0 is the first of them.
#[repr(align(64))]
pub struct Located<'a> {
    /// In the right leaves, but up to `Space::slack` too high where they are not `exact`.
    cells: [[u32; BATCH]; 3],
    /// Each leaf's node, which takes no look-up where the leaf is a root. Entries past the points are nodes too.
    nodes: [u32; BATCH],
    /// Each leaf is 2^this cells wide.
    pub shifts: [u32; BATCH],
    pub range: Range<usize>,
    /// Every entry of `nodes` is below this.
    node_count: usize,
    exact: Doubts,
    grid: &'a Grid,
    points: Points<'a>,
}

impl Located<'_> {
    #[inline(always)]
    pub fn exact_cell(&self, at: usize) -> [u32; 3] {
        if self.exact.has(at) {
            self.rough_cell(at)
        } else {
            inner_cell(self.grid, self.points.get(self.range.start + at))
        }
    }

    #[inline(always)]
    pub fn rough_cell(&self, at: usize) -> [u32; 3] {
        [self.cells[0][at], self.cells[1][at], self.cells[2][at]]
    }

    #[inline(always)]
    pub fn node(&self, at: usize) -> usize {
        self.nodes[at] as usize
    }

    /// Copies what `table` has for each point's node, for as many points as `found` holds.
    #[inline(always)]
    pub fn look_up<T: Copy>(&self, table: &[T], found: &mut [T]) {
        assert!(table.len() >= self.node_count);
        // SAFETY: checked above.
        found.iter_mut().zip(&self.nodes).for_each(|(to, &node)| *to = unsafe { *table.get_unchecked(node as usize) });
    }

    /// Adds each point to its node's count.
    #[inline(never)]
    pub fn count(&self, counts: &mut [u32]) {
        assert!(counts.len() >= self.node_count);
        let (groups, rest) = self.nodes[..self.range.len()].as_chunks::<8>();
        // SAFETY: checked above.
        let mut add = |node: u32| unsafe { *counts.get_unchecked_mut(node as usize) += 1 };
        groups.iter().for_each(|&nodes| nodes.into_iter().for_each(&mut add));
        rest.iter().copied().for_each(add);
    }
}

pub struct Locator<'a> {
    tree: &'a Tree,
    placer: Placer<'a>,
    batch: Batch,
    estimator: Option<Estimator>,
    located: Located<'a>,
}

impl<'a> Locator<'a> {
    pub fn new(tree: &'a Tree, points: &Points<'a>) -> Self {
        let (grid, shift) = (&tree.space.grid, tree.least_shift);
        let is_close = |by: &Estimator| (u64::from(by.error) << shift >> by.step_bits) + 2 <= tree.space.slack().into();
        let located = Located {
            cells: [[0; BATCH]; 3],
            nodes: [0; BATCH],
            shifts: [tree.root_shift; BATCH],
            range: 0..0,
            node_count: tree.nodes.len(),
            exact: Doubts::ALL,
            grid,
            points: *points,
        };
        let estimator = Estimator::new(grid, points, shift).filter(is_close);
        Self { tree, placer: Placer::new(grid), batch: Batch::default(), estimator, located }
    }

    /// Stops at the first point that has no cell. The error calls point 0 `first_index`.
    #[inline(always)]
    pub fn for_each(&mut self, range: Range<usize>, first_index: usize, mut visit: impl FnMut(&Located)) -> Result<()> {
        for range in batches(range) {
            self.locate(range, first_index)?;
            visit(&self.located);
        }
        Ok(())
    }

    fn locate(&mut self, range: Range<usize>, first_index: usize) -> Result<()> {
        self.located.range = range.clone();
        if dispatch!(simd::level(), simd => self.estimate_roots(simd)).is_none() {
            self.batch.read(&self.located.points, range.clone());
            self.placer.find_cells(&self.batch, &mut self.located.cells).map_err(|(at, position)| {
                describe_bad_point(Grid::bad_point(0, first_index + range.start + at, position))
            })?;
            self.located.exact = Doubts::ALL;
            dispatch!(simd::level(), simd => self.find_roots(simd));
        }
        if self.tree.depth > 0 {
            dispatch!(simd::level(), _simd => self.descend());
        }
        Ok(())
    }

    #[inline(always)]
    fn estimate_roots<S: Simd>(&mut self, simd: S) -> Option<()> {
        let Self { tree, estimator, located: Located { cells, nodes, range, exact, grid, points, .. }, .. } = self;
        let (estimator, roots) = (estimator.as_mut()?, Roots::of(tree));
        // The lattice has at most 2^21 cells along an axis, so a step is no longer than a cell.
        let to_cells = estimator.step_bits - tree.least_shift;
        *exact = estimator.estimate(
            simd,
            points,
            range.clone(),
            #[inline(always)]
            |at, [x, y, z]| {
                let (found, to) = ([x >> to_cells, y >> to_cells, z >> to_cells], at..at + S::u32s::LEN);
                (0..3).for_each(|axis| found[axis].store_slice(&mut cells[axis][to.clone()]));
                roots.nodes::<S>(found).store_slice(&mut nodes[to]);
            },
        )?;
        exact.try_for_each(|at| {
            let cell = grid.locate(points.get::<f32>(range.start + at).map(f64::from))?.cell.map(|cell| cell as u32);
            [cells[0][at], cells[1][at], cells[2][at]] = cell;
            nodes[at] = tree.root(cell.map(|cell| cell >> tree.root_shift)) as u32;
            Some(())
        })
    }

    #[inline(always)]
    fn find_roots<S: Simd>(&mut self, simd: S) {
        let (Located { cells: [x, y, z], nodes, .. }, roots) = (&mut self.located, Roots::of(self.tree));
        for at in (0..BATCH).step_by(S::u32s::LEN).map(|at| at..at + S::u32s::LEN) {
            let (x, y) = (S::u32s::from_slice(simd, &x[at.clone()]), S::u32s::from_slice(simd, &y[at.clone()]));
            roots.nodes::<S>([x, y, S::u32s::from_slice(simd, &z[at.clone()])]).store_slice(&mut nodes[at]);
        }
    }

    /// Takes the whole batch down a branch at a time, so that no jump depends on a point.
    #[inline(always)]
    fn descend(&mut self) {
        simd::align_spills();
        let (tree, located, mut contents) = (self.tree, &mut self.located, [0; BATCH]);
        let dimensions = tree.space.dimensions();
        located.shifts.fill(tree.root_shift);
        for _ in 0..tree.depth {
            located.look_up(&tree.nodes, &mut contents);
            if contents.iter().fold(0, |all, content| all | content) < PARTITION_BRANCH {
                return;
            }
            for (at, &content) in contents.iter().enumerate() {
                let is_branch = content >= PARTITION_BRANCH;
                let shift = located.shifts[at] - if is_branch { Tree::levels_of(content) } else { 0 };
                let [x, y, z] = located.rough_cell(at);
                let child = Tree::child(dimensions, content, [x >> shift, y >> shift, z >> shift]);
                located.nodes[at] = if is_branch { child } else { located.nodes[at] };
                located.shifts[at] = shift;
            }
        }
    }
}

/// [`Tree::root`] for a vector of cells.
#[derive(Clone, Copy)]
struct Roots {
    shift: u32,
    plane: u32,
    row: u32,
    last: u32,
}

impl Roots {
    #[inline(always)]
    fn of(tree: &Tree) -> Self {
        let [planes, rows, row] = tree.roots;
        Self { shift: tree.root_shift, plane: rows * row, row, last: planes * rows * row - 1 }
    }

    /// Even a lane that holds no point gets a node.
    #[inline(always)]
    fn nodes<S: Simd>(self, [x, y, z]: [S::u32s; 3]) -> S::u32s {
        ((x >> self.shift) * self.plane + (y >> self.shift) * self.row + (z >> self.shift)).min(self.last)
    }
}
