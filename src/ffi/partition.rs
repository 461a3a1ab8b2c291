//! Partitions.

use super::arguments::{choice, create, destroy, handle, read_struct, write, write_struct};
use super::context::{cellfold_context, read_context};
use super::geometry::{cellfold_box, cellfold_points, read_box, read_scalar};
use super::status::{cellfold_status, guard};
use crate::partition::{Budget, Chunk, HostPoints, Method, Options, Partition};
use crate::runtime::{Context, Executor, Result, ensure, error};
use std::cell::{Ref, RefCell};
use std::sync::Arc;

/// Particles in host memory, split into compact chunks that each fit a budget with their halo. It owns its result, and
/// the memory that chunks are streamed through.
pub struct cellfold_partition {
    /// A stream's callback can reach the handle.
    partition: RefCell<Partition>,
    /// Checks host arrays, which the partition's own context might refuse.
    pub(super) host: Arc<Context>,
}

/// What passes over the particles to partition them. The result is the same.
pub type cellfold_partition_method = u32;
/// The faster for the count and the context's threads, and the CPU if the GPU lacks the memory.
pub const CELLFOLD_PARTITION_DEFAULT: cellfold_partition_method = 0;
/// The context's threads alone.
pub const CELLFOLD_PARTITION_CPU: cellfold_partition_method = 1;
/// The GPU, a piece at a time and within the budget. It needs a CUDA context.
pub const CELLFOLD_PARTITION_GPU: cellfold_partition_method = 2;

/// The budget of a partition. Set `max_particles`, `max_bytes` or both.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_partition_options {
    pub size: u32,
    pub method: cellfold_partition_method,
    /// The most particles in a chunk, its halo included. It is never over 4,000,000,000.
    pub max_particles: u64,
    /// The most context memory for a stream: two chunks' positions, indices and arrays, and your scratch for one.
    pub max_bytes: u64,
    /// For `max_bytes`: the element sizes of all the inputs and outputs that you will stream, added up.
    pub array_bytes: u32,
    /// For `max_bytes`: what your callback takes for each particle of a chunk, such as a neighbor list.
    pub scratch_bytes: u32,
}

/// A partition's result. It is in host memory, belongs to the partition, and holds until the next build.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_partition_view {
    pub size: u32,
    /// The one that the build took, or 0 if the result is empty.
    pub method: cellfold_partition_method,
    /// The number of particles.
    pub count: u64,
    pub chunk_count: u64,
    /// The particles in all halos.
    pub halo_count: u64,
    /// The particles in the largest chunk, its halo included.
    pub largest_count: u64,
    /// `count` indices from 0: each chunk's owned particles in turn.
    pub order: *const u64,
    /// After a build whose budget was too small, a `max_particles` that works. Otherwise 0.
    pub needed_particles: u64,
    /// Likewise a `max_bytes`.
    pub needed_bytes: u64,
}

/// One chunk of a partition. Its arrays are in host memory, and hold as the view does. Indices count from 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_chunk {
    pub size: u32,
    /// The number of runs that make up `halo`. Each has one periodic image.
    pub run_count: u32,
    /// Its place among the chunks, from 0.
    pub number: u64,
    /// Never 0.
    pub owned_count: u64,
    pub halo_count: u64,
    /// The owned particles, ascending.
    pub owned: *const u64,
    /// Every other particle, and every periodic image, within the halo distance of an owned one, and some that are a
    /// little further. Each run ascends.
    pub halo: *const u64,
    /// Where each run ends in `halo`.
    pub run_ends: *const u64,
    /// Three for each run: its particles lie at their positions wrapped into the box, plus `image . box.vectors`.
    pub run_images: *const i32,
    /// The lower corner of a box along x, y and z that holds the owned particles, once they are wrapped.
    pub low: [f64; 3],
    /// Its upper corner.
    pub high: [f64; 3],
}

impl cellfold_partition {
    pub(super) fn read(&self) -> Result<Ref<'_, Partition>> {
        self.partition.try_borrow().map_err(|_| error!(InvalidArgument, "the partition is being built; wait for that"))
    }

    /// # Safety
    /// `points` is null or as the header describes it.
    pub(super) unsafe fn read_points<'a>(&self, points: *const cellfold_points) -> Result<HostPoints<'a>> {
        // SAFETY: the caller's promise.
        unsafe {
            let cellfold_points { scalar, count, x, y, z, stride, .. } = read_struct("points", points)?;
            let (scalar, axes) = (read_scalar("points.scalar", scalar)?, [x, y, z].map(|axis| axis.cast()));
            HostPoints::new(&self.host, scalar, count, axes, stride)
        }
    }
}

pub(super) fn describe_chunk(chunk: &Chunk) -> cellfold_chunk {
    cellfold_chunk {
        size: size_of::<cellfold_chunk>() as u32,
        run_count: chunk.run_ends.len() as u32,
        number: chunk.number as u64,
        owned_count: chunk.owned.len() as u64,
        halo_count: chunk.halo.len() as u64,
        owned: chunk.owned.as_ptr(),
        halo: chunk.halo.as_ptr(),
        run_ends: chunk.run_ends.as_ptr(),
        run_images: chunk.run_images.as_ptr().cast(),
        low: chunk.bounds.low,
        high: chunk.bounds.high,
    }
}

/// Creates a partition whose chunks have a halo of this width; 0 is none. `options` is required. Waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_partition_create(
    context: *mut cellfold_context,
    halo: f64,
    options: *const cellfold_partition_options,
    partition: *mut *mut cellfold_partition,
) -> cellfold_status {
    let methods = [
        (CELLFOLD_PARTITION_DEFAULT, None),
        (CELLFOLD_PARTITION_CPU, Some(Method::Cpu)),
        (CELLFOLD_PARTITION_GPU, Some(Method::Gpu)),
    ];
    // SAFETY: the header's contract.
    guard(|| unsafe {
        create("partition", partition, || {
            let given = read_struct("options", options)?;
            let [max_particles, max_bytes] =
                [given.max_particles, given.max_bytes].map(|most| (most > 0).then_some(most));
            let [array_bytes, scratch_bytes] = [given.array_bytes, given.scratch_bytes].map(u64::from);
            let options = Options {
                halo,
                budget: Budget { max_particles, max_bytes, array_bytes, scratch_bytes },
                method: choice(
                    "options.method",
                    given.method,
                    &methods,
                    "0, CELLFOLD_PARTITION_CPU or CELLFOLD_PARTITION_GPU",
                )?,
            };
            let partition = RefCell::new(Partition::new(read_context(context)?, options)?);
            Ok(cellfold_partition { partition, host: Context::cpu(Executor::new(1)?) })
        })
    })
}

/// Frees the partition and its result. NULL is allowed. Never call it from the partition's own stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_partition_destroy(partition: *mut cellfold_partition) {
    // SAFETY: the header's contract.
    unsafe { destroy(partition) }
}

/// Splits the points, which are in host memory on either kind of context and may number up to 2^44. A NULL `box` is
/// open. Which chunk a point is in depends on neither the method, the threads nor the order of the points. Waits.
///
/// A failure leaves an empty result. If the budget is too small, the status is `CELLFOLD_ERROR_LIMIT`, and the message
/// and the view give one that works.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_partition_build(
    partition: *mut cellfold_partition,
    points: *const cellfold_points,
    r#box: *const cellfold_box,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let handle = handle("partition", partition)?;
        let busy = |_| error!(InvalidArgument, "the partition is streaming; build it after the stream returns");
        let mut partition = handle.partition.try_borrow_mut().map_err(busy)?;
        partition.clear();
        partition.build(handle.read_points(points)?, &read_box(r#box)?)
    })
}

/// Fills `view`, whose `size` you set, for the last build.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_partition_get_view(
    partition: *const cellfold_partition,
    view: *mut cellfold_partition_view,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let partition = handle("partition", partition)?.read()?;
        let (layout, needed) = (partition.layout(), partition.needed());
        let filled = cellfold_partition_view {
            size: 0,
            method: match partition.method() {
                None => CELLFOLD_PARTITION_DEFAULT,
                Some(Method::Cpu) => CELLFOLD_PARTITION_CPU,
                Some(Method::Gpu) => CELLFOLD_PARTITION_GPU,
            },
            count: layout.order().len() as u64,
            chunk_count: layout.chunk_count() as u64,
            halo_count: layout.halo().len() as u64,
            largest_count: layout.largest() as u64,
            order: layout.order().as_ptr(),
            needed_particles: needed.particles,
            needed_bytes: needed.bytes,
        };
        write_struct("view", view, filled)
    })
}

/// Fills `chunk`, whose `size` you set, for the chunk with this number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_partition_get_chunk(
    partition: *const cellfold_partition,
    number: u64,
    chunk: *mut cellfold_chunk,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let partition = handle("partition", partition)?.read()?;
        let chunks = partition.layout().chunk_count() as u64;
        ensure!(number < chunks, InvalidArgument, "number is {number}, but there are {chunks} chunks, counted from 0");
        write_struct("chunk", chunk, describe_chunk(&partition.layout().chunk(number as usize)))
    })
}

/// Gives the bytes of context memory that the partition holds for streamed chunks. The result is in host memory and is
/// not among them: it takes 8 bytes for each particle and for each halo particle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_partition_bytes_held(
    partition: *const cellfold_partition,
    bytes: *mut u64,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { write("bytes", bytes, handle("partition", partition)?.read()?.bytes_held() as u64) })
}
