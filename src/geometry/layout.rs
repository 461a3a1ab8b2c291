//! The description of a grid, which Rust, the kernels and the user's own code all read.
#![allow(non_camel_case_types)]

/// The version of `cellfold_grid` and of the rule that finds a point's slot. The visitor checks it.
pub const CELLFOLD_LAYOUT_VERSION: u32 = 1;

/// No result: nothing was built yet, or the last build failed.
pub const CELLFOLD_GRID_EMPTY: u32 = 0;
/// Cell (x, y, z) has slot `x + cells[0] * (y + cells[1] * z)`.
pub const CELLFOLD_GRID_DENSE: u32 = 1;
/// Blocks of 4 cells a side are hashed onto slots. Distant cells may share a slot; cells up to 3 apart never do.
pub const CELLFOLD_GRID_HASHED: u32 = 2;
/// The caller gave cell ids, so there is no geometry.
pub const CELLFOLD_GRID_IDS: u32 = 3;

/// One of a grid's three directions. A point lies `(normal . position - offset) * scale` cells along it.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct cellfold_grid_axis {
    /// The box vector; zero where the grid was fitted to the points.
    pub vector: [f64; 3],
    /// The unit normal of the two faces that this axis crosses.
    pub normal: [f64; 3],
    /// Where the lower face lies along the normal.
    pub offset: f64,
    /// The distance between the faces; 0 while they are not yet fitted.
    pub height: f64,
    /// Cells per unit length, rounded up; then rounded down, for points below `offset`. So a point exactly on a face
    /// of a cell belongs to the cell above it.
    pub scale: [f64; 2],
    /// How many cells to either side the visitor looks.
    pub reach: f64,
    /// The number of cells; 0 if the axis has no ends, as a fitted axis of a hashed grid has none.
    pub cells: i64,
    /// 1 if the axis is periodic.
    pub periodic: u32,
    /// 1 if the faces come from the points and not from a box.
    pub fitted: u32,
}

/// A built grid, in context memory. Read it through `cellfold/grid.h` and `cellfold/visit.h`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct cellfold_grid {
    pub axes: [cellfold_grid_axis; 3],
    /// A `CELLFOLD_GRID_*` value.
    pub layout: u32,
    /// The particles in the result: the live count, or 0 after a failed build.
    pub count: u32,
    /// The count that the build was given.
    pub capacity: u32,
    /// As in the view.
    pub slot_count: u32,
    /// How many of the slots cells map to. The others are empty, but for the bucket of outside points.
    pub cell_slots: u32,
    /// 1 if points outside an open box go to the last slot.
    pub has_outside_slot: u32,
    /// 2 or 3.
    pub dimensions: u32,
    /// The bytes of one coordinate.
    pub scalar_bytes: u32,
}

// SAFETY: plain numbers with no padding.
unsafe impl bytemuck::Zeroable for cellfold_grid {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for cellfold_grid {}
