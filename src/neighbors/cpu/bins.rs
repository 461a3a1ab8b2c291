//! The particles by cell, with the cells in the order of z, y and x.

use super::sparse::SparseCells;
use crate::cells::{self, CellList};
use crate::geometry::bounds::Bounds;
use crate::geometry::layout::CELLFOLD_GRID_DENSE;
use crate::geometry::{Frame, Grid, Points, SimulationBox};
use crate::neighbors::cell_options;
use crate::runtime::{Context, Executor, Result};
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct Bins<'a> {
    pub grid: &'a Grid,
    /// The particle at each rank.
    pub index: &'a [u32],
    /// The first rank of each slot, and then the count.
    pub start: &'a [u32],
    /// Each slot's z, y and x, if only the cells that hold a particle have slots.
    pub occupied: Option<&'a [[i64; 3]]>,
}

pub struct Binner {
    width: f64,
    dense: CellList,
    sparse: SparseCells,
}

impl Binner {
    pub fn new(context: &Arc<Context>, radius: f64) -> Result<Self> {
        let options = cell_options(radius);
        // SAFETY: both words are null.
        let dense = unsafe { CellList::new(context, options) }?;
        Ok(Self { width: options.width, dense, sparse: SparseCells::new(context)? })
    }

    pub fn bytes(&self) -> usize {
        self.dense.bytes_held() + self.sparse.bytes()
    }

    /// Every open axis of the box is to be fitted.
    pub fn bin(&mut self, executor: &Executor, points: &Points, fitted: &SimulationBox) -> Result<Bins<'_>> {
        let frame = Frame::new(fitted, points.dimensions())?;
        let mut grid = Grid::over(&frame, self.width, None)?;
        let bounds = Bounds::for_fitting(&frame, points, executor);
        grid.fit(bounds, self.width, cells::fewest_slots(points.count()) as u32);
        if grid.layout != CELLFOLD_GRID_DENSE {
            return self.sparse.bin(executor, points, grid);
        }
        self.dense.build(points, fitted)?;
        let view = self.dense.view();
        // SAFETY: the list's arrays, in host memory, which the borrow keeps as they are.
        unsafe {
            let index = if view.count == 0 { &[] } else { std::slice::from_raw_parts(view.index, view.count) };
            let start = std::slice::from_raw_parts(view.start, view.slot_count + 1);
            Ok(Bins { grid: &*view.grid, index, start, occupied: None })
        }
    }
}
