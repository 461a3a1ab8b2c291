//! What copies need to run beside the caller's stream: streams of our own, events, and pinned memory.

use super::Gpu;
use crate::runtime::{Context, Result};
use cudarc::driver::sys::{CUevent, CUevent_flags, CUstream, CUstream_flags};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

/// A private stream, which does not wait for the legacy default one. Dropping it waits for its copies.
pub struct Lane<'a> {
    gpu: &'a Gpu<'a>,
    stream: CUstream,
}

/// A place in a stream. Until it is first recorded, it counts as passed.
pub struct Event<'a> {
    gpu: &'a Gpu<'a>,
    event: CUevent,
}

impl Gpu<'_> {
    /// The caller's own handle of the context's stream.
    pub fn stream(&self) -> *mut c_void {
        self.device.stream().cast()
    }

    pub fn lane(&self) -> Result<Lane<'_>> {
        let (mut stream, flags) = (null_mut(), CUstream_flags::CU_STREAM_NON_BLOCKING as u32);
        // SAFETY: the out-pointer is a local.
        unsafe { (self.driver.cuStreamCreate)(&mut stream, flags) }.check("create a stream")?;
        Ok(Lane { gpu: self, stream })
    }

    pub fn event(&self) -> Result<Event<'_>> {
        let (mut event, flags) = (null_mut(), CUevent_flags::CU_EVENT_DISABLE_TIMING as u32);
        // SAFETY: the out-pointer is a local.
        unsafe { (self.driver.cuEventCreate)(&mut event, flags) }.check("create an event")?;
        Ok(Event { gpu: self, event })
    }
}

impl Lane<'_> {
    /// As [`Gpu::copy`].
    ///
    /// # Safety
    /// Both hold `bytes` bytes until the lane has passed the copy.
    pub unsafe fn copy(&self, to: *mut u8, from: *const u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        let code = unsafe { (self.gpu.driver.cuMemcpyAsync)(to, from, bytes, self.stream) };
        code.check(format_args!("copy {bytes} bytes"))
    }
}

impl Drop for Lane<'_> {
    fn drop(&mut self) {
        // SAFETY: the stream is ours, and is not used again.
        self.gpu.relaxed(|| unsafe {
            let _ = (self.gpu.driver.cuStreamSynchronize)(self.stream);
            let _ = (self.gpu.driver.cuStreamDestroy_v2)(self.stream);
        });
    }
}

impl Event<'_> {
    /// Marks the present end of a lane, or with `None` of the context's stream.
    pub fn record(&self, lane: Option<&Lane>) -> Result<()> {
        let stream = lane.map_or(self.gpu.device.stream(), |lane| lane.stream);
        // SAFETY: both are live.
        unsafe { (self.gpu.driver.cuEventRecord)(self.event, stream) }.check("record an event")
    }

    /// Makes this thread wait for it.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is live.
        self.gpu.relaxed(|| unsafe { (self.gpu.driver.cuEventSynchronize)(self.event) }).check("wait for the GPU")
    }

    /// Makes later work on the context's stream wait for it.
    pub fn hold_stream(&self) -> Result<()> {
        // SAFETY: both are live.
        unsafe { (self.gpu.driver.cuStreamWaitEvent)(self.gpu.device.stream(), self.event, 0) }.check("order streams")
    }
}

impl Drop for Event<'_> {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and the driver keeps it until it has passed.
        let _ = unsafe { (self.gpu.driver.cuEventDestroy_v2)(self.event) };
    }
}

/// Pinned host memory that grows on demand. Pinning is slow, so a handle keeps it.
pub struct Pinned {
    context: Arc<Context>,
    first: *mut u8,
    bytes: usize,
}

impl Pinned {
    pub fn new(context: &Arc<Context>) -> Self {
        Self { context: Arc::clone(context), first: null_mut(), bytes: 0 }
    }

    /// Gives at least `bytes` bytes, which keep nothing.
    ///
    /// # Safety
    /// No copy is under way from or to what it gave before, now or when it is dropped.
    pub unsafe fn reserve(&mut self, gpu: &Gpu, bytes: usize) -> Result<*mut u8> {
        if bytes > self.bytes {
            *self = Self::new(&self.context);
            (self.first, self.bytes) = (gpu.allocate_pinned(bytes)?, bytes);
        }
        Ok(self.first)
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if let (true, Ok(Some(gpu))) = (self.bytes > 0, self.context.gpu()) {
            // SAFETY: the promise made to `reserve`.
            unsafe { gpu.free_pinned(self.first) };
        }
    }
}
