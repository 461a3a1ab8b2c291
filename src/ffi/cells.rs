//! Cell lists.

use super::arguments::{choice, create, destroy, flag, handle, handle_mut, read_struct_or_zeros, write, write_struct};
use super::context::{cellfold_context, read_context};
use super::geometry::{
    cellfold_box, cellfold_points, cellfold_scalar, read_box, read_points, read_scalar, scalar_code,
};
use super::status::{cellfold_status, guard};
use crate::cells::{CellList, Ids, Options};
use crate::geometry::layout::{CELLFOLD_LAYOUT_VERSION, cellfold_grid};
use crate::runtime::{Result, checked_index_base};
use std::ffi::c_void;

/// A cell list: particles grouped by the cell that they lie in. It owns its result and its scratch.
pub struct cellfold_cells(CellList);

/// Where a point outside a given open box goes. One exactly on a face is inside.
pub type cellfold_outside = u32;
/// To the nearest cell, where the visitor finds it. The default.
pub const CELLFOLD_OUTSIDE_NEAREST: cellfold_outside = 0;
/// To one extra slot, the last, which the visitor never visits.
pub const CELLFOLD_OUTSIDE_BUCKET: cellfold_outside = 1;

/// Options of a cell list.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_cells_options {
    pub size: u32,
    /// 0 or 1: where the values in `start`, `index`, `slot` and your cell ids count from.
    pub index_base: u32,
    /// The number of cells along each box vector, at most 2e9 in all; a 0 beside other counts is 1. Cell (x, y, z) then
    /// always has slot `x + cell_counts[0] * (y + cell_counts[1] * z)`. All zero: the width sets the cells.
    pub cell_counts: [u32; 3],
    /// A `CELLFOLD_OUTSIDE_*` value.
    pub outside: cellfold_outside,
    /// 1 to get the view's `positions`, which the visitor's distances need.
    pub keep_positions: u32,
    /// 1 to get the view's `slot`.
    pub keep_slots: u32,
    /// NULL, or a word in context memory that outlives the list. Each build reads it when it runs, also from a CUDA
    /// graph, and takes only that many of the particles that it was given.
    pub live_count: *const u32,
    /// NULL, or a word like `live_count`. While it is not zero a build does nothing, provided that the last one
    /// succeeded with the same count, slot count, scalar and dimensions.
    pub skip: *const u32,
}

/// A cell list's result. The arrays are in context memory and belong to the list; each build overwrites them. They move
/// only when a build or a reserve is larger than any before. A kernel can take the view by value.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_cells_view {
    pub size: u32,
    /// The library's `CELLFOLD_LAYOUT_VERSION`.
    pub layout_version: u32,
    /// The count that the build was given. With a live count, or after a kernel found bad data, the result holds only
    /// `grid->count` particles.
    pub count: u32,
    /// The number of slots, which follows from the build's arguments alone. With a width it is at most
    /// `2 * count + 2049`, and cells are hashed onto slots when they outnumber them.
    pub slot_count: u32,
    /// As in the options.
    pub index_base: u32,
    /// The type of `positions`.
    pub scalar: cellfold_scalar,
    /// `slot_count + 1` entries. Slot `s` holds entries `start[s]` up to `start[s + 1]` of `index` and `positions`.
    pub start: *const u32,
    /// The particles, slot by slot, ascending within each.
    pub index: *const u32,
    /// NULL, or each particle's slot, in your order.
    pub slot: *const u32,
    /// NULL, or the positions in the order of `index`, as packed xyz triples or xy pairs. A point outside the box on a
    /// periodic axis is moved in by whole box vectors, in double and rounded once; all others keep their bits.
    pub positions: *const c_void,
    /// The grid's description.
    pub grid: *const cellfold_grid,
}

/// Creates a list whose cells are at least `width` wide: as many as fit between the faces of the box. With
/// `options.cell_counts`, `width` only says how far the visitor looks, and 0 means the adjacent cells. `options` may be
/// NULL. Waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_cells_create(
    context: *mut cellfold_context,
    width: f64,
    options: *const cellfold_cells_options,
    cells: *mut *mut cellfold_cells,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        create("cells", cells, || {
            let given = read_struct_or_zeros("options", options)?;
            let outside = [(CELLFOLD_OUTSIDE_NEAREST, false), (CELLFOLD_OUTSIDE_BUCKET, true)];
            let names = "CELLFOLD_OUTSIDE_NEAREST or CELLFOLD_OUTSIDE_BUCKET";
            let options = Options {
                width,
                cell_counts: (given.cell_counts != [0; 3]).then(|| given.cell_counts.map(|count| count.max(1))),
                index_base: checked_index_base(given.index_base)?,
                outside_slot: choice("options.outside", given.outside, &outside, names)?,
                keep_positions: flag("options.keep_positions", given.keep_positions)?,
                keep_slots: flag("options.keep_slots", given.keep_slots)?,
                live_count: given.live_count,
                skip: given.skip,
            };
            CellList::new(read_context(context)?, options).map(cellfold_cells)
        })
    })
}

/// Frees the list and its result. NULL is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_cells_destroy(cells: *mut cellfold_cells) {
    // SAFETY: the header's contract.
    unsafe { destroy(cells) }
}

/// Makes room, so that no build of up to `count` points of this type allocates or waits, whatever its box. If the list
/// has to grow, this waits and the result is emptied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_cells_reserve(
    cells: *mut cellfold_cells,
    count: u64,
    scalar: cellfold_scalar,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { handle_mut("cells", cells)?.0.reserve(count, read_scalar("scalar", scalar)?) })
}

/// A failed build leaves an empty result, even if its arguments could not be read.
///
/// # Safety
/// `cells` is null or live.
unsafe fn build_with(cells: *mut cellfold_cells, build: impl FnOnce(&mut CellList) -> Result<()>) -> cellfold_status {
    guard(|| {
        // SAFETY: the caller's promise.
        let list = unsafe { &mut handle_mut("cells", cells)?.0 };
        build(list).inspect_err(|_| drop(list.clear()))
    })
}

/// Bins the points. A NULL `box` is open and fitted to them. The result is the same, bit for bit, on every run, back
/// end and thread count. Waits only if it has to grow. A failure leaves an empty result; on the GPU a point that is not
/// finite is reported through the status word, by the next waiting call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_cells_build(
    cells: *mut cellfold_cells,
    points: *const cellfold_points,
    r#box: *const cellfold_box,
) -> cellfold_status {
    // SAFETY: the header's contract.
    unsafe { build_with(cells, |list| list.build(&read_points(list.context(), points)?, &read_box(r#box)?)) }
}

/// Bins `count` particles by your own cell ids, which lie in context memory `stride` bytes apart (0: packed). The list
/// needs `options.cell_counts`, whose product is the number of cells. `points` may be NULL unless positions are kept;
/// they are copied as they are. Otherwise as `cellfold_cells_build`, but the visitor cannot read the result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_cells_build_from_ids(
    cells: *mut cellfold_cells,
    ids: *const u32,
    stride: isize,
    count: u64,
    points: *const cellfold_points,
) -> cellfold_status {
    // SAFETY: the header's contract.
    unsafe {
        build_with(cells, |list| {
            let ids = Ids::new(list.context(), ids, stride, count)?;
            let points = (!points.is_null()).then(|| read_points(list.context(), points)).transpose()?;
            list.build_from_ids(ids, points.as_ref())
        })
    }
}

/// Fills `view`, whose `size` you set, for the last build. Never waits: on the GPU, read the arrays in stream order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_cells_get_view(
    cells: *const cellfold_cells,
    view: *mut cellfold_cells_view,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let result = handle("cells", cells)?.0.view();
        let filled = cellfold_cells_view {
            size: 0,
            layout_version: CELLFOLD_LAYOUT_VERSION,
            count: result.count as u32,
            slot_count: result.slot_count as u32,
            index_base: result.index_base,
            scalar: scalar_code(result.scalar),
            start: result.start,
            index: result.index,
            slot: result.slot,
            positions: result.positions.cast(),
            grid: result.grid,
        };
        write_struct("view", view, filled)
    })
}

/// Gives the bytes of context memory that the list holds: its result and its scratch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_cells_bytes_held(cells: *const cellfold_cells, bytes: *mut u64) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { write("bytes", bytes, handle("cells", cells)?.0.bytes_held() as u64) })
}
