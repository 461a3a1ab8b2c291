//! Memory, copies and waits on a device whose context is current.

use super::driver::Driver;
use super::{Device, DeviceLimits};
use crate::runtime::{Name, Result, ensure, error};
use cudarc::driver::sys::{CUmemorytype, CUpointer_attribute, CUstreamCaptureMode};
use std::marker::PhantomData;
use std::ptr::null_mut;

/// What CUDA knows of an address.
pub(super) struct Allocation {
    pub is_reachable: bool,
    pub bytes_left: usize,
}

/// A device with its CUDA context current on this thread. Dropping it restores the thread's own.
pub struct Gpu<'a> {
    pub(super) driver: &'static Driver,
    pub(super) device: &'a Device,
    pushed: bool,
    this_thread: PhantomData<*const ()>,
}

impl<'a> Gpu<'a> {
    pub(super) fn enter(driver: &'static Driver, device: &'a Device) -> Result<Self> {
        let mut current = null_mut();
        // SAFETY: the context is live, and `drop` undoes the push.
        unsafe {
            (driver.cuCtxGetCurrent)(&mut current).check("read the current CUDA context")?;
            if current != device.context {
                (driver.cuCtxPushCurrent_v2)(device.context).check("use the CUDA context")?;
            }
        }
        Ok(Self { driver, device, pushed: current != device.context, this_thread: PhantomData })
    }

    pub fn limits(&self) -> &DeviceLimits {
        &self.device.limits
    }

    /// Makes a call that CUDA would otherwise refuse, spoiling the graph, while any thread captures another stream.
    pub(super) fn relaxed<T>(&self, call: impl FnOnce() -> T) -> T {
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: swaps this thread's mode with a local.
        let mut swap = || _ = unsafe { (self.driver.cuThreadExchangeStreamCaptureMode)(&mut mode) };
        swap();
        let outcome = call();
        swap();
        outcome
    }

    pub fn is_capturing(&self) -> Result<bool> {
        let mut status = 0;
        // SAFETY: the out-pointer is a local.
        unsafe { (self.driver.cuStreamIsCapturing)(self.device.stream(), &mut status) }.check("query the stream")?;
        Ok(status != 0)
    }

    /// Fails before CUDA would, and so leaves the caller's capture valid.
    pub fn refuse_capture(&self, doing: &str) -> Result<()> {
        ensure!(
            !self.is_capturing()?,
            InvalidArgument,
            "cannot {doing} while the stream is captured into a graph; create and reserve before, and wait after"
        );
        Ok(())
    }

    pub fn allocate(&self, bytes: usize) -> Result<*mut u8> {
        self.refuse_capture("allocate")?;
        let mut memory = null_mut();
        // SAFETY: the out-pointer is a local.
        let code = self.relaxed(|| unsafe { (self.driver.cuMemAlloc_v2)(&mut memory, bytes) });
        code.check(format_args!("allocate {bytes} bytes of GPU memory")).map(|()| memory)
    }

    /// # Safety
    /// `memory` came from [`allocate`](Self::allocate), and nothing enqueued later uses it.
    pub unsafe fn free(&self, memory: *mut u8) {
        // SAFETY: the caller's promise.
        let _ = self.relaxed(|| unsafe { (self.driver.cuMemFree_v2)(memory) });
    }

    /// Page-locked host memory, which the GPU copies from and to at the full rate of its link.
    pub fn allocate_pinned(&self, bytes: usize) -> Result<*mut u8> {
        self.refuse_capture("allocate")?;
        let mut memory = null_mut();
        // SAFETY: the out-pointer is a local.
        let code = self.relaxed(|| unsafe { (self.driver.cuMemHostAlloc)(&mut memory, bytes, 0) });
        code.check(format_args!("pin {bytes} bytes of host memory")).map(|()| memory)
    }

    /// # Safety
    /// `memory` came from [`allocate_pinned`](Self::allocate_pinned), and nothing enqueued later uses it.
    pub unsafe fn free_pinned(&self, memory: *mut u8) {
        // SAFETY: the caller's promise.
        let _ = self.relaxed(|| unsafe { (self.driver.cuMemFreeHost)(memory) });
    }

    /// Enqueues `count` copies of `value`.
    ///
    /// # Safety
    /// `to` is GPU memory with room for them.
    pub unsafe fn fill(&self, to: *mut u32, value: u32, count: usize) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        self.spoil_draft();
        // SAFETY: the caller's promise.
        unsafe { (self.driver.cuMemsetD32Async)(to, value, count, self.device.stream()) }.check("fill GPU memory")
    }

    /// Enqueues a copy between any two kinds of memory.
    ///
    /// # Safety
    /// Both hold `bytes` bytes until the stream has passed the copy.
    pub unsafe fn copy(&self, to: *mut u8, from: *const u8, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        self.spoil_draft();
        // SAFETY: the caller's promise.
        let code = unsafe { (self.driver.cuMemcpyAsync)(to, from, bytes, self.device.stream()) };
        code.check(format_args!("copy {bytes} bytes"))
    }

    /// Waits, but leaves any fault unreported.
    ///
    /// # Safety
    /// Both hold `bytes` bytes.
    pub unsafe fn copy_and_wait(&self, to: *mut u8, from: *const u8, bytes: usize) -> Result<()> {
        self.refuse_capture("wait")?;
        // SAFETY: the caller's promise, and the wait below.
        unsafe { self.copy(to, from, bytes)? };
        self.wait()
    }

    /// Waits for the stream, but leaves any fault unreported.
    pub fn wait(&self) -> Result<()> {
        self.refuse_capture("wait")?;
        // SAFETY: the stream is live while it is set.
        self.relaxed(|| unsafe { (self.driver.cuStreamSynchronize)(self.device.stream()) }).check("wait for the stream")
    }

    /// Refuses memory that a kernel would crash on. `bytes` is not zero.
    pub fn check_reachable(&self, name: impl Name, first: *const u8, bytes: usize) -> Result<()> {
        let Some(reach) = self.reach_from(first)? else {
            return Err(error!(
                InvalidArgument,
                "{name} is at {first:p}, which the GPU cannot reach; pass memory from cellfold_allocate or cudaMalloc"
            ));
        };
        // Mapped ranges may adjoin, so an array may end in another than it starts in.
        let whole = reach >= bytes || self.reach_from(first.wrapping_add(bytes - 1))?.is_some();
        ensure!(whole, InvalidArgument, "{name} needs {bytes} bytes but its allocation ends after {reach}");
        Ok(())
    }

    /// How many bytes from `address` on are known to be reachable, or `None` if `address` itself is not.
    fn reach_from(&self, address: *const u8) -> Result<Option<usize>> {
        Ok(match self.look_up(address)? {
            Some(allocation) => allocation.is_reachable.then_some(allocation.bytes_left),
            None => self.limits().reaches_pageable_memory.then_some(usize::MAX),
        })
    }

    /// `None` for pageable memory.
    pub(super) fn look_up(&self, address: *const u8) -> Result<Option<Allocation>> {
        use CUpointer_attribute::*;
        let (mut kind, mut ordinal, mut mapped, mut start, mut size) = (0_u32, 0_i32, 0_usize, 0_usize, 0_usize);
        let asked = [
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
            CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
            CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        ];
        let answers = [
            (&raw mut kind).cast(),
            (&raw mut ordinal).cast(),
            (&raw mut mapped).cast(),
            (&raw mut start).cast(),
            (&raw mut size).cast(),
        ];
        // SAFETY: each answer has its attribute's type. Memory that CUDA does not know leaves `kind` zero.
        unsafe { (self.driver.cuPointerGetAttributes)(asked.len() as u32, asked.as_ptr(), answers.as_ptr(), address) }
            .check("look up a pointer")?;
        let local = kind == CUmemorytype::CU_MEMORYTYPE_DEVICE as u32 && ordinal == self.device.ordinal;
        let bytes_left = (start + size).saturating_sub(address.addr());
        Ok((kind != 0).then_some(Allocation { is_reachable: local || mapped == address.addr(), bytes_left }))
    }
}

impl Drop for Gpu<'_> {
    fn drop(&mut self) {
        if self.pushed {
            // SAFETY: pops what `enter` pushed on this thread.
            let _ = unsafe { (self.driver.cuCtxPopCurrent_v2)(&mut null_mut()) };
        }
    }
}
