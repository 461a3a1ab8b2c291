use super::buffer::free_array;
use super::cuda::{Device, Gpu};
use super::retained::Retained;
use super::{Executor, Name, Result, ensure, error};
use std::sync::{Arc, Mutex};

/// Where work runs and arrays live. Handles share it, so they and the caller's own handle may go in any order.
pub struct Context {
    executor: Mutex<Arc<Executor>>,
    device: Option<Device>,
    pub(super) retained: Retained,
}

impl Context {
    pub fn cpu(executor: Executor) -> Arc<Self> {
        Self::new(executor, None)
    }

    pub fn cuda(device: Device) -> Result<Arc<Self>> {
        Ok(Self::new(Executor::new(1)?, Some(device)))
    }

    fn new(executor: Executor, device: Option<Device>) -> Arc<Self> {
        Arc::new(Self { executor: Mutex::new(Arc::new(executor)), device, retained: Retained::default() })
    }

    /// The threads for work on the host, on either kind of context.
    pub fn executor(&self) -> Arc<Executor> {
        Arc::clone(&self.executor.lock().expect("never held across work"))
    }

    pub fn set_executor(&self, executor: Executor) {
        *self.executor.lock().expect("never held across work") = Arc::new(executor);
    }

    pub fn device(&self) -> Option<&Device> {
        self.device.as_ref()
    }

    /// The GPU, ready for calls from this thread, or `None` on a CPU context.
    pub fn gpu(&self) -> Result<Option<Gpu<'_>>> {
        self.device().map(Device::enter).transpose()
    }

    /// Refuses a caller's array that is null, misaligned, or out of the GPU's reach. An empty one always passes.
    pub fn check_array(&self, name: impl Name, first: *const u8, bytes: usize, alignment: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        ensure!(!first.is_null(), InvalidArgument, "{name} is NULL; pass an array");
        let fits = bytes <= isize::MAX as usize && first.addr().checked_add(bytes).is_some();
        ensure!(fits, InvalidArgument, "{name} would span {bytes} bytes from {first:p}; check its count and stride");
        let aligned = first.addr().is_multiple_of(alignment);
        ensure!(aligned, InvalidArgument, "{name} is at {first:p}; align it to {alignment} bytes");
        self.gpu()?.map_or(Ok(()), |gpu| gpu.check_reachable(name, first, bytes))
    }

    /// [`check_array`](Self::check_array) for `count` elements `stride` bytes apart, each of `parts` adjacent scalars
    /// of `size` bytes.
    pub fn check_strided(
        &self,
        name: impl Name,
        first: *const u8,
        count: usize,
        stride: isize,
        size: usize,
        parts: usize,
    ) -> Result<()> {
        let Some(steps) = count.checked_sub(1) else { return Ok(()) };
        ensure!(!first.is_null(), InvalidArgument, "{name} is NULL; pass an array");
        let aligned = stride.unsigned_abs().is_multiple_of(size);
        ensure!(aligned, InvalidArgument, "the stride of {name} is {stride}; give bytes, a multiple of {size}");
        let span = steps.saturating_mul(stride.unsigned_abs());
        let lowest = if stride < 0 { first.wrapping_sub(span) } else { first };
        self.check_array(name, lowest, span.saturating_add(size * parts), size)
    }

    /// [`check_array`](Self::check_array) for `count` adjacent elements.
    pub fn check_slice<T>(&self, name: impl Name, first: *const T, count: usize) -> Result<()> {
        self.check_array(name, first.cast(), count.saturating_mul(size_of::<T>()), align_of::<T>())
    }

    /// Context memory, aligned for any scalar or vector. `bytes` is not zero.
    pub fn allocate(&self, bytes: usize) -> Result<*mut u8> {
        if let Some(gpu) = self.gpu()? {
            return gpu.allocate(bytes);
        }
        // SAFETY: any size may be asked for.
        let memory = unsafe { libc::malloc(bytes) };
        if memory.is_null() { Err(no_host_memory(bytes)) } else { Ok(memory.cast()) }
    }

    /// # Safety
    /// `memory` came from [`allocate`](Self::allocate), and nothing uses it afterwards.
    pub unsafe fn free(&self, memory: *mut u8) {
        // SAFETY: the caller's promise. A GPU that cannot be entered has taken its memory with it.
        unsafe {
            match self.gpu() {
                Ok(None) => libc::free(memory.cast()),
                Ok(Some(gpu)) => gpu.free(memory),
                Err(_) => {}
            }
        }
    }

    /// Keeps the array of the buffer that starts at this address allocated until a matching [`release`](Self::release).
    pub fn retain(&self, array: *mut u8) {
        self.retained.add_hold(array);
    }

    /// # Safety
    /// If this is the last hold and the array's buffer has let go of it, nothing uses it afterwards.
    pub unsafe fn release(&self, array: *mut u8) -> Result<()> {
        if let Some(bytes) = self.retained.drop_hold(array)? {
            // SAFETY: a buffer of this context handed it over, and the caller's promise.
            unsafe { free_array(Some(self), array, bytes) }
        }
        Ok(())
    }

    /// Copies between host and context memory, either way, and then [synchronizes](Self::synchronize).
    ///
    /// # Safety
    /// Both hold `bytes` bytes.
    pub unsafe fn copy_and_report(&self, to: *mut u8, from: *const u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.gpu()? {
                Some(gpu) => gpu.copy_and_report(to, from, bytes)?,
                None if bytes > 0 => std::ptr::copy(from, to, bytes),
                None => {}
            }
        }
        Ok(())
    }

    /// Waits for the stream, and reports what kernels have found since the last report.
    pub fn synchronize(&self) -> Result<()> {
        self.gpu()?.map_or(Ok(()), |gpu| gpu.synchronize())
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        for (array, bytes) in self.retained.take_orphans() {
            // SAFETY: a buffer of this context handed it over, and holds end with the context.
            unsafe { free_array(Some(self), array, bytes) }
        }
    }
}

pub fn no_host_memory(bytes: usize) -> super::Error {
    error!(OutOfMemory, "cannot allocate {bytes} bytes of host memory; free some or use a smaller input")
}
