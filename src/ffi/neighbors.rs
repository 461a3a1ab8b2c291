//! Neighbor lists.

use super::arguments::{create, destroy, flag, handle, handle_mut, read_struct_or_zeros, write, write_struct};
use super::context::{cellfold_context, read_context};
use super::geometry::{
    cellfold_box, cellfold_points, cellfold_scalar, read_box, read_points, read_scalar, scalar_code,
};
use super::status::{cellfold_status, guard};
use crate::neighbors::{Input, NeighborList, Options, in_others};
use crate::runtime::{Context, Result, checked_index_base, ensure};
use std::ffi::c_void;

/// A view's `pair_count` after a call that did not wait for the GPU. A kernel finds the number in `offsets`.
pub const CELLFOLD_PAIR_COUNT_UNKNOWN: u64 = 0xffff_ffff_ffff_ffff;

/// A neighbor list: for each particle, the others within a cutoff. It owns its result and its scratch.
pub struct cellfold_neighbors(NeighborList);

/// Options of a neighbor list.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_neighbors_options {
    pub size: u32,
    /// 0 or 1: where the values in `offsets`, `indices` and `pairs` count from.
    pub index_base: u32,
    /// The list holds the pairs closer than the cutoff plus this, so that an update can keep it while particles move.
    pub skin: f64,
    /// 1 to list each pair once, in the row of its lower index. Of a particle's own images, those whose first nonzero
    /// component is positive are listed.
    pub half: u32,
    /// 1 to have each row ascend by index.
    pub sorted: u32,
    /// 1 to get the view's `images`. With a skin, `keep_vectors` and `keep_distances` imply it.
    pub keep_images: u32,
    /// 1 to get the view's `vectors`.
    pub keep_vectors: u32,
    /// 1 to get the view's `distances`.
    pub keep_distances: u32,
    /// 1 to get the view's `pairs`.
    pub keep_pairs: u32,
}

/// Which particles get rows, and which are neighbors. By default every point is both.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_neighbors_sets {
    pub size: u32,
    /// 1 if `owned_count` applies.
    pub has_owned_count: u32,
    /// Only this many of the first points get rows; the rest are ghosts. A half list has every pair of an owned
    /// particle and a ghost, in the owned one's row, and no pair of two ghosts.
    pub owned_count: u64,
    /// NULL, or a second set with the points' scalar and dimensions. Neighbors then come from it alone, and `indices`
    /// count within it. Not for a half list.
    pub others: *const cellfold_points,
}

/// A neighbor list's result. The arrays are in context memory and belong to the list. A rebuild overwrites them.
/// Without reserved room it may move them, so get the view again after one. Arrays that were not asked for are NULL;
/// those of a list with no entries may be.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_neighbors_view {
    pub size: u32,
    /// The number of rows.
    pub row_count: u32,
    /// As in the options.
    pub index_base: u32,
    /// The type of `vectors` and `distances`, which is that of the points.
    pub scalar: cellfold_scalar,
    /// The number of entries in all rows, or `CELLFOLD_PAIR_COUNT_UNKNOWN`.
    pub pair_count: u64,
    /// `row_count + 1` values. Particle `i` has entries `offsets[i]` up to `offsets[i + 1]` of the arrays below.
    pub offsets: *const u64,
    /// The neighbor `j` of each entry.
    pub indices: *const u32,
    /// Three for each entry, also in 2D: its vector is `x[j] - x[i] + image . box.vectors`, for the positions as given.
    pub images: *const i32,
    /// Three for each entry, also in 2D.
    pub vectors: *const c_void,
    /// One for each entry.
    pub distances: *const c_void,
    /// `i` and `j` for each entry.
    pub pairs: *const u32,
    /// A word that is 1 if the last build or update searched, and 0 if it kept the list.
    pub rebuilt: *const u32,
    /// A word that is 1 if the last search found more entries than were reserved, and so left every row empty.
    pub out_of_room: *const u32,
    /// The number of entries that the last search found.
    pub pairs_needed: *const u64,
}

/// Creates a list of the pairs that are strictly closer than `cutoff` plus the skin. `options` may be NULL. Waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_neighbors_create(
    context: *mut cellfold_context,
    cutoff: f64,
    options: *const cellfold_neighbors_options,
    neighbors: *mut *mut cellfold_neighbors,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        create("neighbors", neighbors, || {
            let given = read_struct_or_zeros("options", options)?;
            let options = Options {
                cutoff,
                skin: given.skin,
                index_base: checked_index_base(given.index_base)?,
                half: flag("options.half", given.half)?,
                sorted: flag("options.sorted", given.sorted)?,
                keep_images: flag("options.keep_images", given.keep_images)?,
                keep_vectors: flag("options.keep_vectors", given.keep_vectors)?,
                keep_distances: flag("options.keep_distances", given.keep_distances)?,
                keep_pairs: flag("options.keep_pairs", given.keep_pairs)?,
            };
            NeighborList::new(read_context(context)?, options).map(cellfold_neighbors)
        })
    })
}

/// Frees the list and its result. NULL is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_neighbors_destroy(neighbors: *mut cellfold_neighbors) {
    // SAFETY: the header's contract.
    unsafe { destroy(neighbors) }
}

/// Fixes the list's room at `pair_count` entries, and makes room for `count` particles of this type in all sets. Builds
/// and updates within that never move the result, and on the GPU neither allocate nor wait. One that finds more entries
/// fails with `CELLFOLD_ERROR_MEMORY`. This waits, and empties the result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_neighbors_reserve(
    neighbors: *mut cellfold_neighbors,
    count: u64,
    scalar: cellfold_scalar,
    pair_count: u64,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        handle_mut("neighbors", neighbors)?.0.reserve(count, read_scalar("scalar", scalar)?, pair_count)
    })
}

/// # Safety
/// The pointers are null or as the header describes them.
unsafe fn read_input<'a>(
    context: &Context,
    points: *const cellfold_points,
    given_box: *const cellfold_box,
    sets: *const cellfold_neighbors_sets,
) -> Result<Input<'a>> {
    // SAFETY: the caller's promise.
    unsafe {
        let cellfold_neighbors_sets { has_owned_count, owned_count, others, .. } = read_struct_or_zeros("sets", sets)?;
        let applies = flag("sets.has_owned_count", has_owned_count)?;
        ensure!(
            applies || owned_count == 0,
            InvalidArgument,
            "sets.owned_count is {owned_count}; set has_owned_count too"
        );
        let others = (!others.is_null()).then(|| read_points(context, others)).transpose();
        Ok(Input {
            points: read_points(context, points)?,
            others: others.map_err(in_others)?,
            owned_count: applies.then_some(owned_count),
            simulation_box: read_box(given_box)?,
        })
    }
}

/// Finds the pairs. A NULL `box` is open, and `sets` may be NULL. The result is the same, bit for bit, on every run and
/// at any thread count; the back ends find the same pairs, in an order of their own. A failure leaves an empty result.
/// On the GPU this waits once, to size the result. With room reserved it does not, and what its kernels find is
/// reported through the status word.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_neighbors_build(
    neighbors: *mut cellfold_neighbors,
    points: *const cellfold_points,
    r#box: *const cellfold_box,
    sets: *const cellfold_neighbors_sets,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let list = &mut handle_mut("neighbors", neighbors)?.0;
        read_input(list.context(), points, r#box, sets)
            .and_then(|input| list.build(&input))
            .inspect_err(|_| drop(list.clear()))
    })
}

/// As `cellfold_neighbors_build`, but keeps the rows if they surely still hold every pair within the cutoff. Images,
/// vectors and distances are then brought up to date, also for particles that you wrapped. `rebuilt` is NULL, or a host
/// word that gets 1 or 0, for which the call waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_neighbors_update(
    neighbors: *mut cellfold_neighbors,
    points: *const cellfold_points,
    r#box: *const cellfold_box,
    sets: *const cellfold_neighbors_sets,
    rebuilt: *mut u32,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let list = &mut handle_mut("neighbors", neighbors)?.0;
        let outcome =
            read_input(list.context(), points, r#box, sets).and_then(|input| list.update(&input, !rebuilt.is_null()));
        let did = outcome.inspect_err(|_| drop(list.clear()))?;
        if rebuilt.is_null() { Ok(()) } else { write("rebuilt", rebuilt, did.into()) }
    })
}

/// Sets the host word `stale` to 1 if an update with these arguments would rebuild, and otherwise to 0. It changes
/// nothing, so that MPI ranks can decide together. Waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_neighbors_check(
    neighbors: *const cellfold_neighbors,
    points: *const cellfold_points,
    r#box: *const cellfold_box,
    sets: *const cellfold_neighbors_sets,
    stale: *mut u32,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let list = &handle("neighbors", neighbors)?.0;
        write("stale", stale, list.is_stale(&read_input(list.context(), points, r#box, sets)?)?.into())
    })
}

/// Fills `view`, whose `size` you set, for the last build or update. Never waits: on the GPU, read the arrays in stream
/// order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_neighbors_get_view(
    neighbors: *const cellfold_neighbors,
    view: *mut cellfold_neighbors_view,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let result = handle("neighbors", neighbors)?.0.view();
        let filled = cellfold_neighbors_view {
            size: 0,
            row_count: result.rows as u32,
            index_base: result.index_base,
            scalar: scalar_code(result.scalar),
            pair_count: result.entries.map_or(CELLFOLD_PAIR_COUNT_UNKNOWN, |entries| entries as u64),
            offsets: result.offsets,
            indices: result.indices,
            images: result.images,
            vectors: result.vectors.cast(),
            distances: result.distances.cast(),
            pairs: result.pairs,
            rebuilt: result.rebuilt,
            out_of_room: result.out_of_room,
            pairs_needed: result.pairs_needed,
        };
        write_struct("view", view, filled)
    })
}

/// Gives the bytes of context memory that the list holds: its result and its scratch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_neighbors_bytes_held(
    neighbors: *const cellfold_neighbors,
    bytes: *mut u64,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { write("bytes", bytes, handle("neighbors", neighbors)?.0.bytes_held() as u64) })
}
