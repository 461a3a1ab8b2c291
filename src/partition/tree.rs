//! Cubes of the Hilbert lattice, small where particles are dense, and numbered along the curve.
//!
//! A particle finds its leaf from its cell with a look-up or two, so only the leaves need keys.

use super::job::{PARTITION_BRANCH, PARTITION_LEVELS_SHIFT, PartitionCells as Cells};
use super::space::Space;
use crate::hilbert::finest_keys;
use crate::runtime::{Result, vectors};

/// The most levels that one branch's table settles.
const MOST_LEVELS: u32 = 7;
/// A spot takes this many bits for each axis.
const SPOT_BITS: u32 = 2;
const MOST_NODES: usize = 1 << PARTITION_LEVELS_SHIFT;

#[derive(Clone, Copy)]
pub struct Leaf {
    /// The cube, less what lies beyond the lattice.
    pub cells: Cells,
    /// The cube is 2^this cells wide.
    pub shift: u32,
    pub(super) node: u32,
}

pub struct Tree {
    pub space: Space,
    finest_shift: u32,
    pub(super) root_shift: u32,
    /// Of the narrowest leaf.
    pub(super) least_shift: u32,
    /// No leaf lies below more branches than this.
    pub(super) depth: u32,
    /// Along each axis.
    pub(super) roots: [u32; 3],
    /// A leaf's number, or `PARTITION_BRANCH` with the levels and the first node of a table.
    pub(super) nodes: Vec<u32>,
    leaves: Vec<Leaf>,
}

impl Cells {
    #[inline(always)]
    pub fn meet(self, other: Self) -> Self {
        Self {
            low: [0, 1, 2].map(|axis| self.low[axis].max(other.low[axis])),
            high: [0, 1, 2].map(|axis| self.high[axis].min(other.high[axis])),
        }
    }

    pub fn hull(self, other: Self) -> Self {
        Self {
            low: [0, 1, 2].map(|axis| self.low[axis].min(other.low[axis])),
            high: [0, 1, 2].map(|axis| self.high[axis].max(other.high[axis])),
        }
    }

    #[inline(always)]
    pub fn holds(&self, cell: [u32; 3]) -> bool {
        (0..3).fold(true, |inside, axis| inside & (self.low[axis] <= cell[axis]) & (cell[axis] <= self.high[axis]))
    }

    /// Calls `visit` with the place of each cube of 2^`shift` cells that these touch.
    #[inline(always)]
    fn for_each_cube(self, shift: u32, mut visit: impl FnMut([u32; 3])) {
        let along = |axis: usize| u64::from(self.low[axis] >> shift)..u64::from(self.high[axis] >> shift) + 1;
        for x in along(0) {
            for y in along(1) {
                along(2).for_each(|z| visit([x as u32, y as u32, z as u32]));
            }
        }
    }

    fn cube(place: [u32; 3], shift: u32) -> Self {
        Self { low: place.map(|at| at << shift), high: place.map(|at| at << shift | ((1 << shift) - 1)) }
    }
}

/// Which quarter of its leaf a cell is in, along one axis. The three quarters make a *spot*, x highest.
#[inline(always)]
fn quarter(cell: u32, shift: u32) -> u32 {
    (u64::from(cell) << SPOT_BITS >> shift) as u32 & 3
}

impl Leaf {
    /// A bit for each spot that `cells`, which overlap the leaf, touch.
    #[inline(always)]
    pub fn spots(&self, cells: Cells) -> u64 {
        let Cells { low, high } = self.cells.meet(cells);
        let along = |axis: usize, apart: u32, all: u64| {
            let (first, last) = (quarter(low[axis], self.shift) * apart, quarter(high[axis], self.shift) * apart);
            all & u64::MAX << first & u64::MAX >> (63 - last)
        };
        along(0, 16, 0x0001_0001_0001_0001) * along(1, 4, 0x1111) * along(2, 1, 0xf)
    }
}

impl Tree {
    /// Equal leaves, about as many as wanted. Neither these nor later ones are narrower than 2^`finest_shift` cells.
    pub fn new(space: Space, wanted_leaves: usize, finest_shift: u32) -> Result<Self> {
        let widest = 64 / space.dimensions() - 1;
        let all = Cells { low: [0; 3], high: space.grid.axes.map(|axis| (axis.cells - 1) as u32) };
        let roots_at = |shift: u32| all.high.map(|last| (last >> shift) + 1);
        let count_at = |shift: u32| roots_at(shift).map(f64::from).into_iter().product::<f64>();
        let most = (2 * wanted_leaves).min(MOST_NODES / 8) as f64;
        let finest_shift = finest_shift.min(widest);
        let fitting = (finest_shift.max(SPOT_BITS)..widest).find(|&shift| count_at(shift) <= most);
        let (root_shift, mut leaves) = (fitting.unwrap_or(widest), Vec::new());
        vectors::reserve(&mut leaves, count_at(root_shift) as usize)?;
        all.for_each_cube(root_shift, |place| {
            let cells = all.meet(Cells::cube(place, root_shift));
            leaves.push(Leaf { cells, shift: root_shift, node: leaves.len() as u32 });
        });
        let nodes = vectors::filled(0, leaves.len())?;
        let mut tree = Self {
            space,
            finest_shift,
            root_shift,
            least_shift: root_shift,
            depth: 0,
            roots: roots_at(root_shift),
            nodes,
            leaves,
        };
        tree.number_leaves().map(|()| tree)
    }

    pub fn leaves(&self) -> &[Leaf] {
        &self.leaves
    }

    /// At the node of each leaf, its number.
    pub fn nodes(&self) -> &[u32] {
        &self.nodes
    }

    /// The node of the root whose place counts roots from the lattice's corner.
    #[inline(always)]
    pub(super) fn root(&self, [x, y, z]: [u32; 3]) -> usize {
        ((x * self.roots[1] + y) * self.roots[2] + z) as usize
    }

    pub fn can_refine(&self, leaf: usize) -> bool {
        self.leaves[leaf].shift > self.finest_shift
    }

    /// How many levels divide a leaf into at most `pieces`.
    pub fn levels_for(&self, pieces: u64) -> u32 {
        pieces.max(1).ilog2() / self.space.dimensions()
    }

    /// Divides each leaf by up to `levels(leaf)` levels, and says whether any was. The leaves are then numbered anew.
    /// After a failure the tree is of no use.
    pub fn refine(&mut self, levels: impl Fn(usize) -> u32) -> Result<bool> {
        let before = self.nodes.len();
        for number in 0..self.leaves.len() {
            let leaf = self.leaves[number];
            let levels = levels(number).min(MOST_LEVELS).min(leaf.shift - self.finest_shift);
            let (first, shift) = (self.nodes.len(), leaf.shift - levels);
            let end = first + (1 << (levels * self.space.dimensions()));
            if levels == 0 || end > MOST_NODES {
                continue;
            }
            let branch = PARTITION_BRANCH | levels << PARTITION_LEVELS_SHIFT | first as u32;
            self.least_shift = self.least_shift.min(shift);
            vectors::extend(&mut self.nodes, (first..end).map(|_| 0))?;
            vectors::reserve(&mut self.leaves, end - first)?;
            self.nodes[leaf.node as usize] = branch;
            leaf.cells.for_each_cube(shift, |place| {
                let cells = leaf.cells.meet(Cells::cube(place, shift));
                self.leaves.push(Leaf { cells, shift, node: Self::child(self.space.dimensions(), branch, place) });
            });
        }
        if self.nodes.len() > before {
            self.depth += 1;
            self.leaves.retain(|leaf| self.nodes[leaf.node as usize] < PARTITION_BRANCH);
            self.number_leaves()?;
        }
        Ok(self.nodes.len() > before)
    }

    /// A cube's keys are a range, so any of its cells places it on the curve.
    fn number_leaves(&mut self) -> Result<()> {
        let keys = finest_keys(self.space.dimensions() as usize, &self.leaves, |leaf| leaf.cells.low)?;
        let mut keyed = vectors::collect(keys.into_iter().zip(0_u32..))?;
        keyed.sort_unstable_by_key(|&(key, _)| key);
        self.leaves = vectors::collect(keyed.into_iter().map(|(_, old)| self.leaves[old as usize]))?;
        for (number, leaf) in self.leaves.iter().enumerate() {
            self.nodes[leaf.node as usize] = number as u32;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn levels_of(branch: u32) -> u32 {
        branch >> PARTITION_LEVELS_SHIFT & MOST_LEVELS
    }

    /// The node of a branch's child, whose place counts cubes of its own size from the lattice's corner.
    #[inline(always)]
    pub(super) fn child(dimensions: u32, branch: u32, [x, y, z]: [u32; 3]) -> u32 {
        let levels = Self::levels_of(branch);
        let within = (1 << levels) - 1;
        let row = (x & within) << levels | y & within;
        branch % MOST_NODES as u32 + (row << if dimensions == 3 { levels } else { 0 } | z & within)
    }

    /// Calls `visit(other, image, window)` for each leaf that, moved by `image` boxes, comes within reach of `leaf`.
    /// Those of its cells that do are in `window`. A leaf is near itself.
    #[inline(always)]
    pub fn for_each_near(&self, leaf: usize, visit: impl FnMut(usize, [i32; 3], Cells)) {
        self.for_each_near_cells(self.leaves[leaf].cells, visit);
    }

    #[inline(always)]
    pub fn for_each_near_cells(&self, cells: Cells, mut visit: impl FnMut(usize, [i32; 3], Cells)) {
        let images = |axis: usize| {
            let (along, reach) = (&self.space.grid.axes[axis], self.space.reach[axis]);
            let (low, high) = (i64::from(cells.low[axis]) - reach, i64::from(cells.high[axis]) + reach);
            let leaves_box = along.periodic == 1 && (low < 0 || high >= along.cells);
            if leaves_box { low.div_euclid(along.cells) as i32..high.div_euclid(along.cells) as i32 + 1 } else { 0..1 }
        };
        for x in images(0) {
            for y in images(1) {
                for z in images(2) {
                    let window = self.within_reach(cells, [-x, -y, -z]);
                    self.for_each_in(window, &mut |other| visit(other, [x, y, z], window));
                }
            }
        }
    }

    /// The lattice's cells that `cells`, moved by `image` boxes, reach. There must be some.
    #[inline(always)]
    pub fn within_reach(&self, cells: Cells, image: [i32; 3]) -> Cells {
        let edge = |axis: usize, from: u32, side: i64| {
            let count = self.space.grid.axes[axis].cells;
            (i64::from(from) + i64::from(image[axis]) * count + side * self.space.reach[axis]).clamp(0, count - 1)
                as u32
        };
        Cells {
            low: [0, 1, 2].map(|axis| edge(axis, cells.low[axis], -1)),
            high: [0, 1, 2].map(|axis| edge(axis, cells.high[axis], 1)),
        }
    }

    #[inline(always)]
    fn for_each_in(&self, window: Cells, visit: &mut impl FnMut(usize)) {
        window.for_each_cube(
            self.root_shift,
            #[inline(always)]
            |place| match self.nodes[self.root(place)] {
                leaf @ ..PARTITION_BRANCH => visit(leaf as usize),
                branch => self.for_each_below(branch, place, self.root_shift, window, visit),
            },
        );
    }

    fn for_each_below(&self, branch: u32, place: [u32; 3], shift: u32, window: Cells, visit: &mut impl FnMut(usize)) {
        let below = shift - Self::levels_of(branch);
        window.meet(Cells::cube(place, shift)).for_each_cube(below, |place| {
            match self.nodes[Self::child(self.space.dimensions(), branch, place) as usize] {
                leaf @ ..PARTITION_BRANCH => visit(leaf as usize),
                branch => self.for_each_below(branch, place, below, window, visit),
            }
        });
    }
}
