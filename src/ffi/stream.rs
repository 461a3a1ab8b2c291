//! Streaming a partition's chunks through callbacks.

use super::arguments::{handle, read_each, read_struct, write};
use super::geometry::{cellfold_points, scalar_code};
use super::partition::{cellfold_chunk, cellfold_partition, describe_chunk};
use super::reorder::{cellfold_array, read_array};
use super::status::{cellfold_status, guard, with_new_error};
use crate::partition::{Callbacks, HostPoints, Resident, Streamed};
use crate::runtime::{Result, ensure, error, in_hosts_mode};
use std::ffi::{c_int, c_void};
use std::ptr::null;

/// A chunk in context memory, for the length of one callback and of the work that it enqueues. Each array has
/// `points->count` packed elements and is aligned to 32 bytes: the owned particles, and then the halo.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_chunk_arrays {
    pub size: u32,
    /// The length of `from` and of `to`.
    pub array_count: u32,
    /// Its number, counts and bounds.
    pub chunk: *const cellfold_chunk,
    /// Wrapped into the box, with periodic images shifted, so use them with no box.
    pub points: *const cellfold_points,
    /// Each particle's index in the host arrays, from 0.
    pub indices: *const u64,
    /// A host array with the chunk's part of each input, or NULL where an array has no `from`.
    pub from: *const *const c_void,
    /// Likewise for the outputs, which start as zeros. Only the owned particles' results go back.
    pub to: *const *mut c_void,
    /// The context's stream, on which the arrays are ready and the results are awaited. NULL on a CPU context.
    pub stream: *mut c_void,
}

/// Works on one chunk, or enqueues that work. It returns 0, or anything else to stop the stream.
pub type cellfold_chunk_callback =
    Option<unsafe extern "C" fn(user: *mut c_void, arrays: *const cellfold_chunk_arrays) -> c_int>;

/// Hears that `done` of the `total` particles have their results in the host arrays. It returns 0, or anything else to
/// cancel the stream.
pub type cellfold_progress_callback = Option<unsafe extern "C" fn(user: *mut c_void, done: u64, total: u64) -> c_int>;

/// What a stream moves and calls.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_stream_job {
    pub size: u32,
    /// At most 4096.
    pub array_count: u32,
    /// Here their elements are in host memory, one for each point. `from` is an input and `to` an output; either may be
    /// NULL. An output overlaps neither the points nor another array, but they may be fields of the same structs.
    pub arrays: *const cellfold_array,
    /// Required.
    pub process: cellfold_chunk_callback,
    /// NULL, or called after each chunk.
    pub progress: cellfold_progress_callback,
    /// The first argument of both.
    pub user: *mut c_void,
    /// The chunk to start with, to resume a stream that stopped.
    pub first_chunk: u64,
}

/// Made only from a job that is as the header describes it.
struct Caller<'a> {
    job: cellfold_stream_job,
    points: HostPoints<'a>,
}

impl Callbacks for Caller<'_> {
    fn process(&mut self, resident: &Resident) -> Result<()> {
        let axis = |axis: usize| resident.positions.wrapping_add(axis * self.points.scalar().bytes()).cast();
        let points = cellfold_points {
            size: size_of::<cellfold_points>() as u32,
            scalar: scalar_code(self.points.scalar()),
            count: resident.chunk.count() as u64,
            x: axis(0),
            y: axis(1),
            z: if self.points.dimensions() == 3 { axis(2) } else { null() },
            stride: self.points.tuple_bytes() as isize,
        };
        let chunk = describe_chunk(&resident.chunk);
        let arrays = cellfold_chunk_arrays {
            size: size_of::<cellfold_chunk_arrays>() as u32,
            array_count: self.job.array_count,
            chunk: &chunk,
            points: &points,
            indices: resident.indices,
            from: resident.from.as_ptr().cast(),
            to: resident.to.as_ptr().cast(),
            stream: resident.stream,
        };
        let process = self.job.process.expect("checked before the stream");
        // SAFETY: the header's contract.
        let (answer, cause) = with_new_error(|| in_hosts_mode(|| unsafe { process(self.job.user, &arrays) }));
        let cause = || cause.map_or_else(String::new, |cause| format!(", after this error: {cause}"));
        ensure!(answer == 0, Stopped, "job.process returned {answer} for chunk {}{}", chunk.number, cause());
        Ok(())
    }

    fn progress(&mut self, done: u64, total: u64) -> Result<()> {
        // SAFETY: the header's contract.
        match self.job.progress.map_or(0, |progress| in_hosts_mode(|| unsafe { progress(self.job.user, done, total) }))
        {
            0 => Ok(()),
            answer => Err(error!(Stopped, "job.progress returned {answer}, which cancels")),
        }
    }
}

/// Calls `job->process` for each chunk in turn, on this thread, and returns the owned particles' results to their places
/// in the outputs. `points` are those of the build, in host memory. On the GPU, copies overlap with the work that the
/// callback enqueues. A callback may use the context and its other handles, and read the partition. Waits.
///
/// `complete` is NULL, or a host word that gets the number of the first chunk whose results have not arrived. Outputs of
/// the chunks from there on are as they were, unless CUDA itself failed. If a callback stops the stream, the status is
/// `CELLFOLD_ERROR_STOPPED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_partition_stream(
    partition: *mut cellfold_partition,
    points: *const cellfold_points,
    job: *const cellfold_stream_job,
    complete: *mut u64,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let report = |chunks: u64| if complete.is_null() { Ok(()) } else { write("complete", complete, chunks) };
        report(0)?;
        let (handle, job) = (handle("partition", partition)?, read_struct("job", job)?);
        report(job.first_chunk)?;
        ensure!(
            job.process.is_some(),
            InvalidArgument,
            "job.process is NULL; give the function to call for each chunk"
        );
        let points = handle.read_points(points)?;
        let arrays = &read_each("arrays", job.arrays, job.array_count as usize, read_array)?;
        let (mut caller, mut chunks) = (Caller { job, points }, job.first_chunk as usize);
        let outcome = handle.read()?.stream(&handle.host, &Streamed { points, arrays }, &mut caller, &mut chunks);
        report(chunks as u64).and(outcome)
    })
}
