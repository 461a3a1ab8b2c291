//! Finds the leaves of points in host memory, a batch at a time.

use super::job::{PARTITION_BRANCH, PARTITION_SPOT_BITS};
use super::tree::Tree;
use crate::geometry::batch::{BATCH, Batch, batches};
use crate::geometry::placing::Placer;
use crate::geometry::{Grid, Points, describe_bad_point};
use crate::runtime::{Result, simd};
use fearless_simd::dispatch;
use std::ops::Range;

/// Where the points of `range` lie. Entry 0 is the first of them.
#[repr(align(64))]
pub struct Located {
    cells: [[u32; BATCH]; 3],
    pub leaves: [u32; BATCH],
    /// Which of the leaf's 4 x 4 x 4 parts.
    pub spots: [u32; BATCH],
    pub range: Range<usize>,
}

impl Located {
    #[inline(always)]
    pub fn cell(&self, at: usize) -> [u32; 3] {
        [self.cells[0][at], self.cells[1][at], self.cells[2][at]]
    }
}

pub struct Locator<'a> {
    tree: &'a Tree,
    placer: Placer<'a>,
    batch: Batch,
    located: Located,
}

impl<'a> Locator<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        let located = Located { cells: [[0; BATCH]; 3], leaves: [0; BATCH], spots: [0; BATCH], range: 0..0 };
        Self { tree, placer: Placer::new(&tree.space.grid), batch: Batch::default(), located }
    }

    /// Stops at the first point that has no cell. The error calls point 0 `first_index`.
    #[inline(always)]
    pub fn for_each(
        &mut self,
        points: &Points,
        range: Range<usize>,
        first_index: usize,
        mut visit: impl FnMut(&Located),
    ) -> Result<()> {
        for range in batches(range) {
            self.batch.read(points, range.clone());
            self.placer.find_cells(&self.batch, &mut self.located.cells).map_err(|(at, position)| {
                describe_bad_point(Grid::bad_point(0, first_index + range.start + at, position))
            })?;
            self.located.range = range;
            self.find_leaves();
            visit(&self.located);
        }
        Ok(())
    }

    fn find_leaves(&mut self) {
        let Self { tree, located: Located { cells: [x, y, z], leaves, spots, range }, .. } = self;
        let (shift, [_, rows, columns], count) = (tree.root_shift, tree.roots, range.len().min(BATCH));
        let to_quarters = shift - PARTITION_SPOT_BITS;
        dispatch!(simd::level(), _simd => {
            for at in 0..BATCH {
                let row = (x[at] >> shift).wrapping_mul(rows).wrapping_add(y[at] >> shift);
                leaves[at] = row.wrapping_mul(columns).wrapping_add(z[at] >> shift);
                spots[at] = (x[at] >> to_quarters & 3) << 4 | (y[at] >> to_quarters & 3) << 2 | z[at] >> to_quarters & 3;
            }
        });
        let (nodes, mut any) = (&tree.nodes[..], 0);
        for leaf in &mut leaves[..count] {
            *leaf = nodes[*leaf as usize];
            any |= *leaf;
        }
        if any < PARTITION_BRANCH {
            return;
        }
        // Listing the branches first spares a mispredicted jump for each.
        let (mut deeper, mut found) = ([0; BATCH], 0);
        for (at, &node) in leaves[..count].iter().enumerate() {
            deeper[found % BATCH] = at;
            found += usize::from(node >= PARTITION_BRANCH);
        }
        for &at in &deeper[..found] {
            (leaves[at], spots[at]) = tree.descend(leaves[at], [x[at], y[at], z[at]]);
        }
    }
}
