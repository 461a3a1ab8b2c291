//! Domains: particles spread over ranks.

use super::arguments::{
    check_reserved, create, destroy, handle, handle_mut, read_each, read_struct, read_struct_or_zeros, write,
    write_struct,
};
use super::context::{cellfold_context, read_context};
use super::geometry::{cellfold_box, cellfold_points, cellfold_scalar, read_box, read_points, read_scalar};
use super::reorder::read_element_bytes;
use super::status::{cellfold_status, guard};
use crate::domain::{Callbacks, Domain, Input, Particles, Transport, Weights};
use crate::geometry::Points;
use crate::reorder::Rows;
use crate::runtime::{Context, Result, checked_count, ensure, error};
use std::ffi::{c_int, c_void};

/// One rank's share of particles that are spread over many: it cuts the Hilbert curve into a piece for each rank, moves
/// particles to their owners, and fills halos. `cellfold/mpi.h` makes one from an MPI communicator.
///
/// A call marked *collective* is made by all ranks in the same order, and waits. It succeeds on all, or fails on all with
/// the same status and message and with your arrays as they were. Only a NULL `domain`, and a failure of the transport
/// itself, stay on their own rank.
pub struct cellfold_domain(Domain);

/// How a transport combines values.
pub type cellfold_reduction = u32;
pub const CELLFOLD_REDUCE_SUM: cellfold_reduction = 0;
pub const CELLFOLD_REDUCE_MAX: cellfold_reduction = 1;

/// Moves bytes between ranks. `cellfold/mpi.h` fills it for MPI. The callbacks run on the thread that called the
/// domain, take host memory, and return 0 for success; any other value gives `CELLFOLD_ERROR_FATAL`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_transport {
    pub size: u32,
    /// Below `rank_count`.
    pub rank: u32,
    /// At least 1.
    pub rank_count: u32,
    /// Leave it 0.
    pub reserved: u32,
    /// Passed to each callback.
    pub user: *mut c_void,
    /// Replaces each value by its sum or its greatest over all ranks.
    pub reduce:
        Option<unsafe extern "C" fn(user: *mut c_void, how: cellfold_reduction, values: *mut i64, count: u32) -> c_int>,
    /// Gives `sent[r]` to each rank `r`, and sets `received[r]` to what that rank gave this one.
    pub all_to_all: Option<unsafe extern "C" fn(user: *mut c_void, sent: *const u64, received: *mut u64) -> c_int>,
    /// Starts to send to another rank, without waiting for it, and sets `request` for `wait`.
    pub send: Option<
        unsafe extern "C" fn(user: *mut c_void, peer: u32, data: *const c_void, bytes: u32, request: *mut u64) -> c_int,
    >,
    /// Likewise starts to receive the peer's next message, which has exactly this size.
    pub receive: Option<
        unsafe extern "C" fn(user: *mut c_void, peer: u32, data: *mut c_void, bytes: u32, request: *mut u64) -> c_int,
    >,
    /// Finishes one request. The others must go on meanwhile.
    pub wait: Option<unsafe extern "C" fn(user: *mut c_void, request: u64) -> c_int>,
    /// NULL, or called once when the domain is destroyed, or when creating it fails with a well-formed transport.
    pub release: Option<unsafe extern "C" fn(user: *mut c_void)>,
}

/// Options of a domain, the same on all ranks.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_domain_options {
    pub size: u32,
    /// The most bytes in one message, from 8 to 2^30; 0 is 2^30. More than that travels in several.
    pub message_bytes: u32,
}

/// What each point costs, in any unit: finite and not negative.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_weights {
    pub size: u32,
    /// `CELLFOLD_F32` or `CELLFOLD_F64`.
    pub scalar: cellfold_scalar,
    /// The first point's weight, in host memory, aligned for its type. It may be NULL with no points.
    pub first: *const c_void,
    /// Bytes from one weight to the next; it may be negative. 0 means packed.
    pub stride: isize,
}

/// An array with an element for each particle: a plain one, whole structs, or one field of each. It is in host memory,
/// at any alignment, and is changed in place.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_domain_array {
    pub size: u32,
    /// The size of an element, from 1 to 2^30, and the same on all ranks.
    pub element_bytes: u32,
    /// The first element. It may be NULL on a rank that needs no room.
    pub first: *mut c_void,
    /// Bytes from one element to the next; it may be negative. 0 means packed.
    pub stride: isize,
}

/// This rank's counts. They are zero until a balance, and after one that failed.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_domain_view {
    pub size: u32,
    /// The other ranks that an exchange sends to or receives from.
    pub peer_count: u32,
    /// The particles that this rank owns once they have migrated.
    pub owned_count: u64,
    /// The halo particles, which follow the owned ones; 0 until the halo is found.
    pub halo_count: u64,
    /// The elements that each array needs room for in the next migration or exchange.
    pub capacity: u64,
    /// The particles that the last balance or assignment sends to other ranks.
    pub leaving_count: u64,
    /// Those that it brings from other ranks.
    pub arriving_count: u64,
}

/// # Safety
/// `given` is null or as the header describes it.
unsafe fn read_transport(given: *const cellfold_transport) -> Result<Transport> {
    // SAFETY: the caller's promise.
    let given = unsafe { read_struct("transport", given)? };
    let cellfold_transport { rank, rank_count, reserved, user, release, .. } = given;
    ensure!(
        rank_count > 0,
        InvalidArgument,
        "transport.rank_count is 0; with MPI, pass an intracommunicator, between MPI_Init and MPI_Finalize"
    );
    ensure!(rank < rank_count, InvalidArgument, "transport.rank is {rank}; use 0 to {}", rank_count - 1);
    check_reserved("transport", reserved)?;
    let missing = |name: &str| error!(InvalidArgument, "transport.{name} is NULL; this callback is required");
    let callbacks = Callbacks {
        user,
        reduce: given.reduce.ok_or_else(|| missing("reduce"))?,
        all_to_all: given.all_to_all.ok_or_else(|| missing("all_to_all"))?,
        send: given.send.ok_or_else(|| missing("send"))?,
        receive: given.receive.ok_or_else(|| missing("receive"))?,
        wait: given.wait.ok_or_else(|| missing("wait"))?,
        release,
    };
    // SAFETY: the caller's promise.
    Ok(unsafe { Transport::new(callbacks, rank as usize, rank_count as usize) })
}

/// # Safety
/// The pointers are null or as the header describes them.
unsafe fn read_input<'a>(
    context: &Context,
    points: *const cellfold_points,
    given_box: *const cellfold_box,
    weights: *const cellfold_weights,
) -> Result<Input<'a>> {
    // SAFETY: the caller's promise.
    unsafe {
        let points = read_points(context, points)?;
        let read_weights = || {
            let cellfold_weights { scalar, first, stride, .. } = read_struct("weights", weights)?;
            Weights::new(context, read_scalar("weights.scalar", scalar)?, first.cast(), stride, points.count())
        };
        let weights = (!weights.is_null()).then(read_weights).transpose()?;
        Ok(Input { points, simulation_box: read_box(given_box)?, weights })
    }
}

/// # Safety
/// The pointers are null or as the header describes them.
unsafe fn read_particles<'a>(
    context: &Context,
    points: *const cellfold_points,
    arrays: *const cellfold_domain_array,
    array_count: usize,
    capacity: u64,
) -> Result<Particles<'a>> {
    let read_array = |name: std::fmt::Arguments, given: cellfold_domain_array| {
        Ok(Rows::new(given.first.cast(), given.stride, read_element_bytes(name, given.element_bytes)?))
    };
    // SAFETY: the caller's promise.
    unsafe {
        let read_room = || -> Result<Points<'a>> {
            let given = cellfold_points { count: capacity, ..read_struct("points", points)? };
            read_points(context, &cellfold_points { size: size_of_val(&given) as u32, ..given })
        };
        Ok(Particles {
            capacity: checked_count("capacity", capacity)?,
            points: (!points.is_null()).then(read_room).transpose()?,
            arrays: read_each("arrays", arrays, array_count, read_array)?,
        })
    }
}

/// Creates a domain; MPI programs call `cellfold_domain_create_mpi` instead. `context` is a CPU context, whose threads do
/// the local work. `options` may be NULL. Collective, but for a malformed `transport`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_domain_create(
    context: *mut cellfold_context,
    transport: *const cellfold_transport,
    options: *const cellfold_domain_options,
    domain: *mut *mut cellfold_domain,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        // A rank with nowhere to put its handle must still tell the others.
        let cleared = write("domain", domain, std::ptr::null_mut());
        let made = Domain::new(read_transport(transport)?, || {
            cleared?;
            Ok((read_context(context)?, read_struct_or_zeros("options", options)?.message_bytes as usize))
        })?;
        create("domain", domain, || Ok(cellfold_domain(made)))
    })
}

/// Frees the domain and releases its transport. NULL is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_domain_destroy(domain: *mut cellfold_domain) {
    // SAFETY: the header's contract.
    unsafe { destroy(domain) }
}

/// Cuts the Hilbert curve so that each rank gets an equal share of all ranks' points, or of their weights, and plans the
/// migration. Nothing moves yet: the view says how much room it needs. `box` is the same on all ranks, and NULL is
/// open. `weights` may be NULL on all ranks. Collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_domain_balance(
    domain: *mut cellfold_domain,
    points: *const cellfold_points,
    r#box: *const cellfold_box,
    weights: *const cellfold_weights,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { handle_mut("domain", domain)?.0.balance(|context| read_input(context, points, r#box, weights)) })
}

/// As `cellfold_domain_balance`, but keeps the last balance's cuts, so only particles that crossed one will migrate.
/// Collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_domain_assign(
    domain: *mut cellfold_domain,
    points: *const cellfold_points,
    r#box: *const cellfold_box,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        handle_mut("domain", domain)?.0.assign(|context| read_input(context, points, r#box, std::ptr::null()))
    })
}

/// Carries out the planned migration, once: moves the positions that it was planned for, and `arrays` with them. Arrivals
/// take the places of those that left. Positions are wrapped into a periodic box.
///
/// This writes to the positions, and does not read `points.count`. They and the arrays have room for `capacity`
/// elements, at least the view's. `arrays` is a host array of up to 4096 descriptors; it need not list the positions, but
/// may. After a failure you may call it again. Collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_domain_migrate(
    domain: *mut cellfold_domain,
    points: *const cellfold_points,
    arrays: *const cellfold_domain_array,
    array_count: usize,
    capacity: u64,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        handle_mut("domain", domain)?
            .0
            .migrate(|context| read_particles(context, points, arrays, array_count, capacity))
    })
}

/// Plans the halo: every particle of another rank, and every periodic image, that is closer than `width` to an owned one,
/// and some that are farther. `points` starts with the owned particles where the migration left them, in any order.
/// Collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_domain_find_halo(
    domain: *mut cellfold_domain,
    points: *const cellfold_points,
    width: f64,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { handle_mut("domain", domain)?.0.find_halo(|context| read_points(context, points), width) })
}

/// Writes the halo after the owned elements, from its owners' present values. Call it again to refresh the same halo
/// particles in the same places. Positions arrive shifted to their images, so search owned and halo with no box.
///
/// `points` is NULL to move only `arrays`. `box` is NULL unless its vectors have changed since the balance or assignment.
/// The rest is as for `cellfold_domain_migrate`. Collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_domain_exchange(
    domain: *mut cellfold_domain,
    points: *const cellfold_points,
    r#box: *const cellfold_box,
    arrays: *const cellfold_domain_array,
    array_count: usize,
    capacity: u64,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        handle_mut("domain", domain)?.0.exchange(|context| {
            let changed_box = (!r#box.is_null()).then(|| read_box(r#box)).transpose()?;
            Ok((read_particles(context, points, arrays, array_count, capacity)?, changed_box))
        })
    })
}

/// Fills `view`, whose `size` you set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_domain_get_view(
    domain: *const cellfold_domain,
    view: *mut cellfold_domain_view,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let counts = handle("domain", domain)?.0.view();
        let filled = cellfold_domain_view {
            size: 0,
            peer_count: counts.peers as u32,
            owned_count: counts.owned as u64,
            halo_count: counts.halo as u64,
            capacity: counts.capacity as u64,
            leaving_count: counts.leaving as u64,
            arriving_count: counts.arriving as u64,
        };
        write_struct("view", view, filled)
    })
}

/// Gives the bytes of host memory that the domain holds on this rank: its plans and its messages.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_domain_bytes_held(
    domain: *const cellfold_domain,
    bytes: *mut u64,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { write("bytes", bytes, handle("domain", domain)?.0.bytes_held() as u64) })
}
