//! The Hilbert lattice over a whole system, and how many of its cells a halo reaches.

use crate::geometry::bounds::Bounds;
use crate::geometry::placing::Placer;
use crate::geometry::{Frame, Grid, Real, SimulationBox, cross, dot};
use crate::hilbert::Lattice;
use crate::runtime::{Result, ensure};

/// Every image within the halo is visited, so their number is bounded.
const MAX_HALO_IN_BOXES: f64 = 16.0;

#[derive(Clone, Copy)]
pub struct Space {
    /// Points beyond an open face lie in the nearest cell, which brings no two of them further apart.
    pub grid: Grid,
    /// Two points within the halo distance are at most this many cells apart along each axis.
    pub reach: [i64; 3],
}

impl Space {
    /// Walls mean nothing to a partition, so open axes are always fitted to the points.
    pub fn frame(given: &SimulationBox, dimensions: usize) -> Result<Frame> {
        let mut frame = Frame::new(given, dimensions)?;
        frame.fit_axes_longer_than(0.0);
        Ok(frame)
    }

    pub fn check_halo(halo: f64) -> Result<()> {
        ensure!((0.0..1e149).contains(&halo), InvalidArgument, "halo is {halo:?}; give 0 or a positive, finite length");
        Ok(())
    }

    pub fn new(frame: &Frame, bounds: Bounds, halo: f64) -> Result<Self> {
        let mut lattice = Lattice::over(frame, false)?;
        if lattice.needs_fit {
            lattice.fit(bounds);
        }
        Self::over(lattice.grid, halo)
    }

    /// The same lattice with another halo.
    pub fn over(grid: Grid, halo: f64) -> Result<Self> {
        Self::check_halo(halo)?;
        let mut reach = [0; 3];
        for (index, axis) in grid.axes.iter().enumerate().take(grid.dimensions as usize).filter(|_| halo > 0.0) {
            ensure!(
                axis.periodic == 0 || halo <= MAX_HALO_IN_BOXES * axis.height,
                Limit,
                "the halo {halo} is over {MAX_HALO_IN_BOXES} times the periodic box's height {} on axis {index}; \
                 check the units",
                axis.height
            );
            // One more for where the two points lie in their cells, and one for rounding.
            let cells = (halo * axis.scale[0]).floor() + 2.0;
            reach[index] = if axis.periodic == 1 { cells } else { cells.min(axis.cells as f64) } as i64;
        }
        Ok(Self { grid, reach })
    }

    pub fn dimensions(&self) -> u32 {
        self.grid.dimensions
    }

    /// The most cells by which a rough cell is too high.
    pub fn slack(&self) -> u32 {
        (self.grid.axes.iter().map(|axis| axis.cells).max().expect("three axes") >> 16) as u32
    }

    pub fn is_periodic(&self) -> bool {
        self.grid.axes.iter().any(|axis| axis.periodic == 1)
    }

    /// The move that takes a point one unit along this axis's normal, and nowhere along the others'.
    pub fn edge_direction(&self, axis: usize) -> [f64; 3] {
        let [own, next, last] = [0, 1, 2].map(|turn| self.grid.axes[(axis + turn) % 3].normal);
        let edge = cross(next, last);
        edge.map(|part| part / dot(own, edge))
    }

    /// Cubes of 2^this cells are between a quarter and half of the halo wide. Narrower ones tell little more about it.
    pub fn finest_useful_shift(&self) -> u32 {
        let reach = self.reach.into_iter().max().expect("three axes");
        (reach / 2).max(1).ilog2()
    }

    /// Wraps points that have been located into the box and then moves them by `image` boxes, rounding once.
    /// `kernels/partition.cu` does the same.
    pub fn shift<T: Real, const N: usize>(&self, tuples: &mut [[T; N]], image: [i32; 3]) {
        if image == [0; 3] {
            if self.is_periodic() {
                Placer::new(&self.grid).wrap(tuples);
            }
            return;
        }
        for tuple in tuples {
            let position: [T; 3] = std::array::from_fn(|axis| tuple.get(axis).copied().unwrap_or(T::zeroed()));
            let own = self.grid.locate(position.map(Into::into)).unwrap_or_default().image;
            tuple.copy_from_slice(&self.grid.wrap(position, [0, 1, 2].map(|axis| own[axis] - image[axis]))[..N]);
        }
    }
}
