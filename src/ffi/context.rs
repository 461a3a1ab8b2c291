//! Contexts, their memory, and what the library can do on this machine.

use super::arguments::{create, destroy, handle, write};
use super::status::{cellfold_status, guard};
use crate::runtime::cuda::{self, Device};
use crate::runtime::{Context, Executor, HostParallelFor, Result, ensure, error};
use std::ffi::{c_char, c_void};
use std::sync::Arc;

/// Where work runs and arrays live: the CPU, or one GPU and a stream. The same calls work on both.
pub struct cellfold_context(pub(super) Arc<Context>);

/// One piece of a parallel loop.
pub type cellfold_task = unsafe extern "C" fn(index: usize, data: *mut c_void);

/// Your scheduler. It calls `task(i, data)` once for each `i` below `count`, on any threads and in any order, and
/// returns when all have returned. `cellfold/openmp.h` has one.
pub type cellfold_parallel_for =
    Option<unsafe extern "C" fn(user: *mut c_void, count: usize, task: cellfold_task, data: *mut c_void)>;

/// # Safety
/// `context` is null or live.
pub(super) unsafe fn read_context<'a>(context: *const cellfold_context) -> Result<&'a Arc<Context>> {
    // SAFETY: the caller's promise.
    unsafe { handle("context", context).map(|context| &context.0) }
}

/// The version of the linked library, such as "0.1.0". The text is static.
#[unsafe(no_mangle)]
pub extern "C" fn cellfold_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The major CUDA version that the kernels were compiled with, or 0 if the library was built without CUDA.
#[unsafe(no_mangle)]
pub extern "C" fn cellfold_cuda_version() -> u32 {
    cuda::NVCC_MAJOR
}

/// Counts the GPUs. If none is usable the count is 0, and the status and message say why. Starts the CUDA driver, so
/// call it after any `fork` whose child needs the GPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_cuda_device_count(count: *mut u32) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        write("count", count, 0)?;
        write("count", count, cuda::usable_device_count()?)
    })
}

/// Creates a context that works on `threads` threads, the calling one among them; 0 means 1. The others start when a
/// job is first large enough to share. It keeps working in the child of a `fork`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_context_create_cpu(
    threads: u32,
    context: *mut *mut cellfold_context,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        create("context", context, || Ok(cellfold_context(Context::cpu(Executor::new(threads as usize)?))))
    })
}

/// Creates a context that enqueues on `stream`, a `cudaStream_t` or `CUstream` that stays yours; NULL is the legacy
/// default stream. It uses the stream's CUDA context, else the thread's current one, else the device's primary one. No
/// call changes which is current. A `device` of -1 means that context's device, or device 0. Waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_context_create_cuda(
    device: i32,
    stream: *mut c_void,
    context: *mut *mut cellfold_context,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        create("context", context, || {
            Context::cuda(Device::open((device != -1).then_some(device), stream)?).map(cellfold_context)
        })
    })
}

/// Gives up the context; handles made from it keep working. NULL is allowed. Destroy it and its handles before a CUDA
/// context of your own that it uses. Destroying anything on the GPU waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_context_destroy(context: *mut cellfold_context) {
    // SAFETY: the header's contract.
    unsafe { destroy(context) }
}

/// Sets the threads for work on the host, on either kind of context. With a `parallel_for`, jobs are cut for `threads`
/// threads and run through it, with `user` as its first argument; with NULL they run on the context's own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_context_set_threads(
    context: *mut cellfold_context,
    threads: u32,
    parallel_for: cellfold_parallel_for,
    user: *mut c_void,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        read_context(context)?.set_executor(match parallel_for {
            Some(function) => Executor::with_host(threads as usize, HostParallelFor { function, user })?,
            None => Executor::new(threads as usize)?,
        });
        Ok(())
    })
}

/// Enqueues later calls on `stream`, which belongs to the same CUDA context. It does not wait: if work on the old
/// stream may still run, order the two streams yourself.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_context_set_stream(
    context: *mut cellfold_context,
    stream: *mut c_void,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let no_stream = || error!(InvalidArgument, "a CPU context has no stream; use cellfold_context_create_cuda");
        read_context(context)?.device().ok_or_else(no_stream)?.set_stream(stream)
    })
}

/// Waits for the stream, then reports bad data that a kernel has found since the last report, and clears the status
/// word. A CPU context has nothing to wait for, and reports bad data from the call that meets it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_context_synchronize(context: *mut cellfold_context) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { read_context(context)?.synchronize() })
}

/// Gives a word in context memory, for your kernels to read, that is not zero from when a kernel of ours finds bad data
/// until a waiting call has reported it. On a CPU context it is always zero. The context owns it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_context_status_word(
    context: *const cellfold_context,
    word: *mut *const u64,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { write("word", word, read_context(context)?.device().map_or(&0, Device::status_word)) })
}

/// Allocates context memory, which is yours until `cellfold_free`. Zero bytes give NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_allocate(
    context: *mut cellfold_context,
    bytes: usize,
    memory: *mut *mut c_void,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        write("memory", memory, std::ptr::null_mut())?;
        let context = read_context(context)?;
        if bytes == 0 { Ok(()) } else { write("memory", memory, context.allocate(bytes)?.cast()) }
    })
}

/// Frees what `cellfold_allocate` gave on this context. NULL is allowed. On the GPU it waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_free(context: *mut cellfold_context, memory: *mut c_void) {
    // SAFETY: the header's contract.
    guard(|| unsafe { if memory.is_null() { Ok(()) } else { read_context(context).map(|on| on.free(memory.cast())) } });
}

/// Keeps an array of a cell list's, neighbor list's, Hilbert or lists view allocated when its handle moves it or is
/// destroyed, until a matching release or the end of the context. Give the pointer as the present view has it, and the
/// context that the handle was made from. A later build still overwrites an array that it does not move. NULL is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_retain(context: *mut cellfold_context, array: *const c_void) -> cellfold_status {
    guard(|| {
        // SAFETY: the header's contract.
        let context = unsafe { read_context(context)? };
        if !array.is_null() {
            context.retain(array.cast_mut().cast());
        }
        Ok(())
    })
}

/// Undoes one `cellfold_retain`. The last frees the array if its handle no longer has it, which on the GPU waits.
/// NULL is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_release(context: *mut cellfold_context, array: *const c_void) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let context = read_context(context)?;
        if array.is_null() { Ok(()) } else { context.release(array.cast_mut().cast()) }
    })
}

/// Copies from host memory to context memory. Waits, and then reports as `cellfold_context_synchronize` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_upload(
    context: *mut cellfold_context,
    from_host: *const c_void,
    bytes: usize,
    to: *mut c_void,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let context = read_context(context)?;
        ensure!(bytes == 0 || !from_host.is_null(), InvalidArgument, "from_host is NULL; pass an array");
        context.check_array("to", to.cast(), bytes, 1)?;
        context.copy_and_report(to.cast(), from_host.cast(), bytes)
    })
}

/// Copies from context memory to host memory. Waits, and then reports as `cellfold_context_synchronize` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_download(
    context: *mut cellfold_context,
    from: *const c_void,
    bytes: usize,
    to_host: *mut c_void,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let context = read_context(context)?;
        ensure!(bytes == 0 || !to_host.is_null(), InvalidArgument, "to_host is NULL; pass an array");
        context.check_array("from", from.cast(), bytes, 1)?;
        context.copy_and_report(to_host.cast(), from.cast(), bytes)
    })
}
