//! Memory, copies, waits and fault reports on a device whose context is current.

use super::driver::Driver;
use super::{Device, DeviceLimits};
use crate::runtime::job::{FAULT_CODES, FAULT_WORDS, FaultSink};
use crate::runtime::{Fault, FaultSource, Name, Result, ensure, error};
use cudarc::driver::sys::{CUmemorytype, CUpointer_attribute, CUstreamCaptureMode};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};
use std::sync::PoisonError;

pub(super) type FaultWords = [u64; FAULT_WORDS as usize];

/// Pinned memory for short downloads. Each copy to pageable memory would be a wait of its own.
#[repr(C)]
pub(super) struct Mailbox {
    fault_words: FaultWords,
    bytes: [u8; Self::BYTES],
}

impl Mailbox {
    const BYTES: usize = 1024;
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

    /// Waits for the stream, then reports and clears the fault that kernels have recorded, if any.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: no bytes.
        unsafe { self.download(null_mut(), null(), 0) }
    }

    /// Copies to host memory, and then [synchronizes](Self::synchronize).
    ///
    /// # Safety
    /// Both hold `bytes` bytes.
    pub unsafe fn download(&self, to_host: *mut u8, from: *const u8, bytes: usize) -> Result<()> {
        self.refuse_capture("wait")?;
        let is_short = (1..=Mailbox::BYTES).contains(&bytes) && self.is_pageable(to_host)?;
        let mut mailbox = self.device.mailbox.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the caller's promise. The mailbox is ours until the wait has ended.
        let words = unsafe {
            let (words, short) = (&raw mut (**mailbox).fault_words, &raw mut (**mailbox).bytes);
            self.copy(if is_short { short.cast() } else { to_host }, from, bytes)?;
            self.copy_and_wait(words.cast(), self.device.fault_words.cast(), size_of::<FaultWords>())?;
            if is_short {
                to_host.copy_from_nonoverlapping(short.cast(), bytes);
            }
            words.read()
        };
        let Some((id, fault)) = Fault::unpack(words) else { return Ok(()) };
        self.clear_faults()?;
        let sources = self.device.fault_sources.lock().expect("never held across work");
        let source = sources.iter().find(|source| source.id == id);
        Err(source.map_or_else(|| error!(Internal, "the status word was overwritten"), |found| (found.describe)(fault)))
    }

    pub(super) fn clear_faults(&self) -> Result<()> {
        // SAFETY: the device owns the words.
        unsafe { self.fill(self.device.fault_words.cast(), 0, 2 * FAULT_WORDS as usize)? };
        self.wait()
    }

    /// Where a topic's kernels report. Ask once, when a handle is created.
    pub fn fault_sink(&self, source: &'static FaultSource) -> FaultSink {
        let mut sources = self.device.fault_sources.lock().expect("never held across work");
        if !sources.iter().any(|known| std::ptr::eq(*known, source)) {
            assert!(sources.iter().all(|known| known.id != source.id), "two topics share a fault id");
            sources.push(source);
        }
        FaultSink { words: self.device.fault_words, first_code: u64::from(source.id * FAULT_CODES) }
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

    fn is_pageable(&self, address: *const u8) -> Result<bool> {
        let (asked, mut kind) = (CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 0_u32);
        // SAFETY: the answer has its attribute's type. Memory that CUDA does not know leaves it zero.
        unsafe { (self.driver.cuPointerGetAttributes)(1, &asked, &(&raw mut kind).cast(), address) }
            .check("look up a pointer")?;
        Ok(kind == 0)
    }

    /// How many bytes from `address` on are known to be reachable, or `None` if `address` itself is not.
    fn reach_from(&self, address: *const u8) -> Result<Option<usize>> {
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
        if kind == 0 {
            return Ok(self.limits().reaches_pageable_memory.then_some(usize::MAX));
        }
        let local = kind == CUmemorytype::CU_MEMORYTYPE_DEVICE as u32 && ordinal == self.device.ordinal;
        Ok((local || mapped == address.addr()).then_some((start + size).saturating_sub(address.addr())))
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
