//! The cells that a curve runs through: a grid with those of a 64-bit key, whatever the key, so that a coarser key is
//! always a prefix of a finer one. `kernels/hilbert.cu` fits it with the same operations.

use crate::geometry::bounds::Bounds;
use crate::geometry::{Frame, Grid, Points};
use crate::runtime::Result;

#[derive(Clone, Copy)]
pub struct Lattice {
    pub grid: Grid,
    pub needs_fit: bool,
    /// Each axis gets all the cells, which are then no cubes.
    pub stretch: bool,
}

impl Lattice {
    pub fn over(frame: &Frame, stretch: bool) -> Result<Self> {
        let mut lattice = Self { grid: Grid::over(frame, 0.0, Some([1; 3]))?, needs_fit: frame.needs_fit(), stretch };
        if !lattice.needs_fit {
            lattice.fit(Bounds::EMPTY);
        }
        Ok(lattice)
    }

    /// The grid as a view shows it.
    pub fn grid_for(&self, points: &Points) -> Grid {
        let count = points.count() as u32;
        Grid { count, capacity: count, scalar_bytes: points.scalar().bytes() as u32, ..self.grid }
    }

    /// Puts the missing faces at the bounds, and lays the cells.
    pub fn fit(&mut self, bounds: Bounds) {
        self.grid.fit(bounds, 0.0, 1);
        let axes = &mut self.grid.axes[..self.grid.dimensions as usize];
        let most = (1_u64 << (64 / axes.len())) as f64;
        let side = axes.iter().fold(0.0, |side, axis| axis.height.max(side));
        for axis in axes {
            let cells = if self.stretch { most } else { (axis.height / side * most).ceil().max(1.0) };
            axis.cells = cells as i64;
            axis.divide(cells, axis.height, 0.0);
        }
    }
}
