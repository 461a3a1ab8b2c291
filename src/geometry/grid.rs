//! Lays cells over a frame, and finds a point's cell.
//!
//! All of it is in f64, whatever the points are. `include/cellfold/grid.h` places points and `kernels/fit.cuh` fits
//! grids with the same operations in the same order, which is what makes the back ends agree bit for bit.

use super::bounds::Bounds;
use super::frame::dot;
use super::job::MAX_AXIS_CELLS;
use super::layout::{CELLFOLD_GRID_DENSE, CELLFOLD_GRID_HASHED, cellfold_grid, cellfold_grid_axis as Axis};
use super::{Frame, Real};
use crate::runtime::{Fault, Result, ensure};

pub type Grid = cellfold_grid;

/// A visitor loops over every image within the width, so their number is bounded.
const MAX_WIDTH_IN_BOXES: f64 = 1024.0;
/// A visitor counts the cells that it has left in 32 bits.
const MAX_WIDTH_IN_CELLS: f64 = (1_u64 << 30) as f64;
pub(super) const MAX_IMAGE: f64 = (1_u64 << 30) as f64;
const MAX_PERIODIC_CELL: f64 = (1_u64 << 52) as f64;
const MAX_OPEN_CELL: f64 = (1_u64 << 62) as f64;

/// Where a point lies: it is in `cell` once moved back by `image` boxes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Location {
    pub cell: [i64; 3],
    pub image: [i32; 3],
    /// Beyond a face of an open box; `cell` is then the nearest.
    pub outside: bool,
}

/// A cell's number in 32 bits, which are quicker to hash. It keeps its place in its block of four.
#[inline(always)]
fn folded(cell: i64) -> u32 {
    (cell as u32).wrapping_add(((cell >> 32) as u32) << 2)
}

impl Axis {
    /// `cells` cells over `length`. A width of zero reaches the adjacent cells.
    pub fn divide(&mut self, cells: f64, length: f64, width: f64) {
        let scale = cells / length;
        let excess = scale.mul_add(length, -cells);
        self.scale = match scale.is_normal() {
            true => [
                if excess < 0.0 { scale.next_up() } else { scale },
                if excess > 0.0 { scale.next_down() } else { scale },
            ],
            false => [0.0; 2],
        };
        self.reach = if width > 0.0 { width * self.scale[0] } else { 1.0 };
    }

    /// Keeps a number of cells that was asked for; otherwise takes as many as fit.
    fn lay_cells(&mut self, width: f64) {
        if self.cells == 0 {
            self.cells = (self.height / width).floor().clamp(1.0, MAX_AXIS_CELLS as f64) as i64;
        }
        self.divide(self.cells as f64, self.height, width);
    }
}

impl Grid {
    /// Cells at least `width` wide, or `counts` of them. Axes that need fitting get theirs from [`fit`](Self::fit).
    pub fn over(frame: &Frame, width: f64, counts: Option<[u32; 3]>) -> Result<Self> {
        let mut grid = Self { axes: frame.axes, dimensions: frame.dimensions as u32, ..Self::default() };
        for (index, axis) in grid.axes.iter_mut().enumerate() {
            axis.cells = if index < frame.dimensions { counts.map_or(0, |counts| counts[index].into()) } else { 1 };
            if axis.fitted == 0 {
                ensure!(
                    axis.cells > 0 || axis.height <= MAX_AXIS_CELLS as f64 * width,
                    Limit,
                    "the box's height {:e} on axis {index} is over 2^40 times the width {width:?}; check the units, or give a zero vector",
                    axis.height
                );
                axis.lay_cells(width);
            }
            ensure!(
                axis.periodic == 0 || width <= MAX_WIDTH_IN_BOXES * axis.height,
                Limit,
                "the width {width:?} is over {MAX_WIDTH_IN_BOXES} times the periodic box's height {:?} on axis {index}; \
                 check the units",
                axis.height
            );
            ensure!(
                axis.periodic == 0 || axis.reach <= MAX_WIDTH_IN_CELLS,
                Limit,
                "the width {width:?} spans over {MAX_WIDTH_IN_CELLS} cells of periodic axis {index}; check the units"
            );
        }
        Ok(grid)
    }

    /// Zero until every axis has its cells.
    pub fn cell_count(&self) -> f64 {
        self.axes.iter().map(|axis| axis.cells as f64).product()
    }

    /// Gives each cell its own slot if `slots` are enough, and otherwise hashes cells onto them.
    pub fn assign_slots(&mut self, slots: u32) {
        let dense = self.cell_count() <= f64::from(slots);
        self.layout = if dense { CELLFOLD_GRID_DENSE } else { CELLFOLD_GRID_HASHED };
        self.cell_slots =
            if dense { self.cell_count() as u32 } else { slots >> self.block_bits() << self.block_bits() };
    }

    /// Puts the missing faces at the points' bounds, then assigns the slots.
    pub fn fit(&mut self, bounds: Bounds, width: f64, slots: u32) {
        for (index, axis) in self.axes.iter_mut().enumerate().filter(|(_, axis)| axis.fitted == 1) {
            let (low, high) = (bounds.low[index], bounds.high[index]);
            // Adding zero makes -0.0 and 0.0 alike, whichever the search met first.
            (axis.offset, axis.height) =
                if low <= high { (low + 0.0, (high - low).max(0.0) + 0.0) } else { (0.0, 0.0) };
            axis.lay_cells(width);
        }
        self.assign_slots(slots);
        // Cells counted from zero keep their precision however far an outlier lies.
        for axis in self.axes.iter_mut().filter(|axis| axis.fitted == 1 && self.layout == CELLFOLD_GRID_HASHED) {
            (axis.offset, axis.cells) = (0.0, 0);
            axis.divide(1.0, width, width);
        }
    }

    fn block_bits(&self) -> u32 {
        2 * self.dimensions
    }

    /// `None` if the point is not finite, or too many periodic boxes away.
    #[inline(always)]
    pub fn locate(&self, position: [f64; 3]) -> Option<Location> {
        let mut location = Location::default();
        let mut placed = position.iter().all(|coordinate| coordinate.is_finite());
        for (index, axis) in self.axes.iter().enumerate() {
            let depth = dot(axis.normal, position) - axis.offset;
            let along = (depth * axis.scale[usize::from(depth < 0.0)]).floor();
            // A NaN, which overflow can give, takes the lowest cell.
            let cell = if along > -MAX_OPEN_CELL { along.min(MAX_OPEN_CELL) } else { -MAX_OPEN_CELL } as i64;
            location.cell[index] = if axis.periodic == 1 {
                placed &= along.abs() < MAX_PERIODIC_CELL.min(MAX_IMAGE * axis.cells as f64);
                location.image[index] = cell.div_euclid(axis.cells) as i32;
                cell.rem_euclid(axis.cells)
            } else {
                location.outside |= axis.fitted == 0 && !(0.0..=axis.height).contains(&depth);
                if axis.cells == 0 { cell } else { cell.clamp(0, axis.cells - 1) }
            };
        }
        placed.then_some(location)
    }

    /// Whether [`locate`](Self::locate) would give a zero image, without its branches and divisions.
    #[inline(always)]
    pub fn needs_no_wrap(&self, position: [f64; 3]) -> bool {
        let mut inside = true;
        for axis in &self.axes {
            let depth = dot(axis.normal, position) - axis.offset;
            inside &= (axis.periodic == 0) | ((depth >= 0.0) & (depth * axis.scale[0] < axis.cells as f64));
        }
        inside
    }

    /// The boxes that a point which has been placed is moved back by.
    #[inline(always)]
    pub fn image_of(&self, position: [f64; 3]) -> [i32; 3] {
        if self.needs_no_wrap(position) { [0; 3] } else { self.locate(position).expect("placed before").image }
    }

    /// The fault for point `index`, which [`locate`](Self::locate) refused: its first coordinate that is not finite, or
    /// else its largest.
    pub fn bad_point(code: u32, index: usize, position: [f64; 3]) -> Fault {
        let worse = |axis: usize, than: usize| {
            position[than].is_finite() && (!position[axis].is_finite() || position[axis].abs() > position[than].abs())
        };
        let axis = (1..3).fold(0, |worst, axis| if worse(axis, worst) { axis } else { worst });
        Fault { code, element: index as u64, values: [axis as u64, position[axis].to_bits()] }
    }

    #[inline]
    pub fn slot_of_cell(&self, [x, y, z]: [i64; 3]) -> u32 {
        if self.layout == CELLFOLD_GRID_DENSE {
            (x + self.axes[0].cells * (y + self.axes[1].cells * z)) as u32
        } else {
            self.hashed_slot([x, y, z].map(folded))
        }
    }

    /// Takes each cell's [`folded`] number.
    #[inline(always)]
    pub(super) fn hashed_slot(&self, [x, y, z]: [u32; 3]) -> u32 {
        let block = |cell: u32, odd: u32| (cell >> 2).wrapping_mul(odd);
        let mixed = block(x, 0x9e37_79b1).wrapping_add(block(y, 0x85eb_ca77)).wrapping_add(block(z, 0xc2b2_ae3d));
        // One round leaves some lattices crowded.
        let mixed = (mixed ^ mixed >> 16).wrapping_mul(0x27d4_eb2f);
        let hash = (mixed ^ mixed >> 15).wrapping_mul(0x1656_67b1);
        let first = ((u64::from(hash) * u64::from(self.cell_slots >> self.block_bits())) >> 32) as u32;
        first << self.block_bits() | x & 3 | (y & 3) << 2 | (z & 3) << 4
    }

    #[inline]
    pub fn slot(&self, location: &Location) -> u32 {
        if location.outside && self.has_outside_slot == 1 {
            self.slot_count - 1
        } else {
            self.slot_of_cell(location.cell)
        }
    }

    /// The position moved back by `image` boxes, rounded once. With no image it keeps its bits.
    #[inline]
    pub fn wrap<T: Real>(&self, position: [T; 3], image: [i32; 3]) -> [T; 3] {
        if image == [0; 3] {
            return position;
        }
        let shift = |part: usize| dot(image.map(f64::from), self.axes.each_ref().map(|axis| axis.vector[part]));
        [0, 1, 2].map(|part| T::round_from(position[part].into() - shift(part)))
    }
}
