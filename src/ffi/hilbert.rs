//! Hilbert keys and orders.

use super::arguments::{
    check_reserved, choice, create, destroy, flag, handle, handle_mut, read_struct_or_zeros, write, write_struct,
};
use super::context::{cellfold_context, read_context};
use super::geometry::{cellfold_box, cellfold_points, read_box, read_points};
use super::status::{cellfold_status, guard};
use crate::geometry::layout::cellfold_grid;
use crate::geometry::{Points, SimulationBox};
use crate::hilbert::{Conversion, Curve, Hilbert, Options};
use crate::runtime::{Result, checked_index_base};
use std::ffi::c_void;

/// Keys along a space-filling curve, and the order that they put points in. It owns its result and its scratch.
pub struct cellfold_hilbert(Hilbert);

/// A space-filling curve. `cellfold/hilbert.h` gives the same keys to your own code.
pub type cellfold_curve = u32;
/// Skilling's Hilbert curve, on which consecutive cells share a face. The default.
pub const CELLFOLD_CURVE_HILBERT: cellfold_curve = 0;
/// The Z curve: the bits of x, y and z in turn, from the highest.
pub const CELLFOLD_CURVE_MORTON: cellfold_curve = 1;

/// Options of keys and orders.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_hilbert_options {
    pub size: u32,
    /// A `CELLFOLD_CURVE_*` value.
    pub curve: cellfold_curve,
    /// 3 to 64: keys get `key_bits / dimensions` levels, and are `uint32_t` up to 32 and `uint64_t` above. The order is
    /// then just their stable sort. 0 is 64, and wherever over 32 points share a key, as beside a far outlier, the order
    /// goes on along a curve fitted to those points.
    pub key_bits: u32,
    /// 1 to cut every axis of the box into 2^levels cells. With 0 only the longest is, and the cells are cubes.
    pub stretch: u32,
    /// 0 or 1: where `order` and `inverse` count from.
    pub index_base: u32,
    /// 1 to get the view's `keys` with an order.
    pub keep_keys: u32,
    /// 1 to get the view's `inverse`.
    pub keep_inverse: u32,
    /// Leave it 0.
    pub reserved: u32,
}

/// The last build's result. The arrays are in context memory and belong to the handle; each build overwrites them. They
/// move only when a build or a reserve is larger than any before. A kernel can take the view by value.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_hilbert_view {
    pub size: u32,
    /// The number of points; 0 if nothing was built or the build failed.
    pub count: u32,
    /// The cube of the curve has 2^levels cells a side.
    pub levels: u32,
    /// 4 or 8.
    pub key_bytes: u32,
    /// As in the options.
    pub index_base: u32,
    /// Always 0.
    pub reserved: u32,
    /// NULL, or each point's key, in your order.
    pub keys: *const c_void,
    /// NULL, or the points along the curve: `new[i] = old[order[i]]`. Points that nothing tells apart keep their order.
    pub order: *const u32,
    /// NULL, or each point's place in `order`.
    pub inverse: *const u32,
    /// NULL, or the cells' description, for `cellfold_hilbert_locate`.
    pub grid: *const cellfold_grid,
}

/// Creates a handle for keys and orders. `options` may be NULL. Waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_hilbert_create(
    context: *mut cellfold_context,
    options: *const cellfold_hilbert_options,
    hilbert: *mut *mut cellfold_hilbert,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        create("hilbert", hilbert, || {
            let given = read_struct_or_zeros("options", options)?;
            check_reserved("options", given.reserved)?;
            let curves = [(CELLFOLD_CURVE_HILBERT, Curve::Hilbert), (CELLFOLD_CURVE_MORTON, Curve::Morton)];
            let options = Options {
                curve: choice(
                    "options.curve",
                    given.curve,
                    &curves,
                    "CELLFOLD_CURVE_HILBERT or CELLFOLD_CURVE_MORTON",
                )?,
                key_bits: (given.key_bits != 0).then_some(given.key_bits),
                stretch: flag("options.stretch", given.stretch)?,
                index_base: checked_index_base(given.index_base)?,
                keep_keys: flag("options.keep_keys", given.keep_keys)?,
                keep_inverse: flag("options.keep_inverse", given.keep_inverse)?,
            };
            Hilbert::new(read_context(context)?, options).map(cellfold_hilbert)
        })
    })
}

/// Frees the handle and its result. NULL is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_hilbert_destroy(hilbert: *mut cellfold_hilbert) {
    // SAFETY: the header's contract.
    unsafe { destroy(hilbert) }
}

/// Makes room, so that no build of up to `count` points allocates or waits. If the handle has to grow, this waits and
/// the result is emptied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_hilbert_reserve(hilbert: *mut cellfold_hilbert, count: u64) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { handle_mut("hilbert", hilbert) }?.0.reserve(count))
}

/// A failed build leaves an empty result, even if its arguments could not be read.
///
/// # Safety
/// As for [`cellfold_hilbert_build`].
unsafe fn build_with(
    hilbert: *mut cellfold_hilbert,
    points: *const cellfold_points,
    given: *const cellfold_box,
    build: fn(&mut Hilbert, &Points, &SimulationBox) -> Result<()>,
) -> cellfold_status {
    // SAFETY: the caller's promise.
    guard(|| unsafe {
        let hilbert = &mut handle_mut("hilbert", hilbert)?.0;
        hilbert.clear();
        let points = read_points(hilbert.context(), points)?;
        build(hilbert, &points, &read_box(given)?)
    })
}

/// Orders the points along the curve. A NULL `box` is open and fitted to them. Periodic axes are wrapped, and a point
/// outside an open box takes the nearest cell. The result is the same, bit for bit, on every run, back end and thread
/// count. Waits only if it has to grow.
///
/// A failure leaves an empty result. On the GPU a point that is not finite is reported through the status word, by the
/// next waiting call; `grid->count` and every key are then 0 and the order is the identity, so applying it moves nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_hilbert_build(
    hilbert: *mut cellfold_hilbert,
    points: *const cellfold_points,
    r#box: *const cellfold_box,
) -> cellfold_status {
    // SAFETY: the header's contract.
    unsafe { build_with(hilbert, points, r#box, Hilbert::build) }
}

/// As `cellfold_hilbert_build`, but stops at the keys.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_hilbert_build_keys(
    hilbert: *mut cellfold_hilbert,
    points: *const cellfold_points,
    r#box: *const cellfold_box,
) -> cellfold_status {
    // SAFETY: the header's contract.
    unsafe { build_with(hilbert, points, r#box, Hilbert::build_keys) }
}

/// Fills `view`, whose `size` you set, for the last build. Never waits: on the GPU, read the arrays in stream order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_hilbert_get_view(
    hilbert: *const cellfold_hilbert,
    view: *mut cellfold_hilbert_view,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let result = handle("hilbert", hilbert)?.0.view();
        let filled = cellfold_hilbert_view {
            size: 0,
            count: result.count as u32,
            levels: result.levels as u32,
            key_bytes: result.key_bytes as u32,
            index_base: result.index_base,
            reserved: 0,
            keys: result.keys.cast(),
            order: result.order,
            inverse: result.inverse,
            grid: result.grid,
        };
        write_struct("view", view, filled)
    })
}

/// Gives the keys of `count` cells: packed pairs or triples of integers below 2^levels, as `dimensions` is 2 or 3. Both
/// arrays are in context memory. A coordinate out of range is an error, and then no key is written. Never waits, and
/// leaves the view alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_hilbert_encode(
    hilbert: *mut cellfold_hilbert,
    dimensions: u32,
    count: u64,
    cells: *const u32,
    keys: *mut c_void,
) -> cellfold_status {
    let conversion = Conversion { dimensions, count, cells: cells.cast_mut(), keys: keys.cast(), decode: false };
    // SAFETY: the header's contract.
    guard(|| unsafe { handle_mut("hilbert", hilbert)?.0.convert(conversion) })
}

/// Undoes `cellfold_hilbert_encode`. A key with too many bits is an error, and then no cell is written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_hilbert_decode(
    hilbert: *mut cellfold_hilbert,
    dimensions: u32,
    count: u64,
    keys: *const c_void,
    cells: *mut u32,
) -> cellfold_status {
    let conversion = Conversion { dimensions, count, cells, keys: keys.cast_mut().cast(), decode: true };
    // SAFETY: the header's contract.
    guard(|| unsafe { handle_mut("hilbert", hilbert)?.0.convert(conversion) })
}

/// Gives the bytes of context memory that the handle holds: its result and its scratch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_hilbert_bytes_held(
    hilbert: *const cellfold_hilbert,
    bytes: *mut u64,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { write("bytes", bytes, handle("hilbert", hilbert)?.0.bytes_held() as u64) })
}
