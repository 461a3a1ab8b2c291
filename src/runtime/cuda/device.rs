//! Which CUDA context and stream a Cellfold context uses, and what it holds there.

use super::driver::Driver;
use super::gpu::Gpu;
use super::mailbox::Mailbox;
use super::replay::Draft;
use crate::runtime::{Result, ensure};
use cudarc::driver::sys::{CUcontext, CUdevice, CUdevice_attribute, CUmodule, CUresult, CUstream};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, Ordering};

const OLDEST_CAPABILITY: u32 = 75;

#[derive(Clone, Copy)]
pub struct DeviceLimits {
    /// 90 for sm_90.
    pub capability: u32,
    pub multiprocessors: u32,
    /// The most dynamic shared memory that a block can opt in to.
    pub shared_bytes: u32,
    pub l2_bytes: u32,
    pub memory_bytes: u64,
    pub reaches_pageable_memory: bool,
}

pub struct Device {
    pub limits: DeviceLimits,
    pub(super) ordinal: CUdevice,
    pub(super) context: CUcontext,
    /// Changes when the host resets the device, which frees all that we hold there.
    context_id: u64,
    retained_primary: bool,
    stream: AtomicPtr<c_void>,
    pub(super) mailbox: Mailbox,
    /// By the address of their fatbin.
    pub(super) modules: Mutex<Vec<(usize, CUmodule)>>,
    pub(super) draft: Mutex<Option<Draft>>,
}

// SAFETY: the driver's handles work from any thread.
unsafe impl Send for Device {}
// SAFETY: as for `Send`; what changes is atomic or locked.
unsafe impl Sync for Device {}

/// The number of cards, if one of them can run our kernels; otherwise the reason.
pub fn usable_device_count() -> Result<u32> {
    let driver = Driver::get()?;
    let count = device_count(driver)?;
    let limits = |ordinal| DeviceLimits::of(driver, device_at(driver, ordinal)?);
    (1..count).fold(limits(0), |best, ordinal| best.or_else(|_| limits(ordinal))).map(|_| count as u32)
}

fn device_count(driver: &Driver) -> Result<i32> {
    let mut count = 0;
    // SAFETY: the out-pointer is a local.
    unsafe { (driver.cuDeviceGetCount)(&mut count) }.check("count the GPUs")?;
    ensure!(count > 0, Unavailable, "the CUDA driver sees no GPU; check CUDA_VISIBLE_DEVICES");
    Ok(count)
}

fn device_at(driver: &Driver, ordinal: i32) -> Result<CUdevice> {
    let (last, mut device) = (device_count(driver)? - 1, 0);
    ensure!((0..=last).contains(&ordinal), InvalidArgument, "device is {ordinal}; use 0 to {last}, or -1");
    // SAFETY: the out-pointer is a local.
    unsafe { (driver.cuDeviceGet)(&mut device, ordinal) }.check("find the GPU")?;
    Ok(device)
}

impl DeviceLimits {
    fn of(driver: &Driver, device: CUdevice) -> Result<Self> {
        use CUdevice_attribute::*;
        let read = |attribute| {
            let mut value = 0;
            // SAFETY: the out-pointer is a local.
            let code = unsafe { (driver.cuDeviceGetAttribute)(&mut value, attribute, device) };
            code.check("query the GPU").map(|()| value as u32)
        };
        let capability = 10 * read(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + read(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let recent = capability >= OLDEST_CAPABILITY;
        ensure!(recent, Unavailable, "GPU {device} is sm_{capability}; Cellfold needs sm_{OLDEST_CAPABILITY} or later");
        let mut memory_bytes = 0;
        // SAFETY: the out-pointer is a local.
        unsafe { (driver.cuDeviceTotalMem_v2)(&mut memory_bytes, device) }.check("query the GPU")?;
        Ok(Self {
            capability,
            memory_bytes: memory_bytes as u64,
            multiprocessors: read(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_bytes: read(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            l2_bytes: read(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
            reaches_pageable_memory: read(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS)? != 0,
        })
    }
}

/// Null, `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD` stand for a stream of whichever context is current.
fn is_default(stream: *mut c_void) -> bool {
    stream.addr() <= 2
}

/// The context that `stream` belongs to, and its device. `None` for a default stream with no current context.
///
/// # Safety
/// `stream` is a live stream or a default one.
unsafe fn callers_context(driver: &Driver, stream: *mut c_void) -> Result<Option<(CUcontext, CUdevice)>> {
    let (mut context, mut device) = (null_mut(), 0);
    // SAFETY: the caller's promise; the push is undone.
    unsafe {
        if is_default(stream) {
            (driver.cuCtxGetCurrent)(&mut context).check("read the current CUDA context")?;
        } else {
            (driver.cuStreamGetCtx)(stream.cast(), &mut context).check("use the stream")?;
        }
        if context.is_null() {
            return Ok(None);
        }
        (driver.cuCtxPushCurrent_v2)(context).check("use the caller's CUDA context")?;
        let found = (driver.cuCtxGetDevice)(&mut device);
        let _ = (driver.cuCtxPopCurrent_v2)(&mut null_mut());
        found.check("use the caller's CUDA context")?;
    }
    Ok(Some((context, device)))
}

impl Device {
    /// Uses the stream's context, else the thread's current one, else the primary context of the device. An `ordinal`
    /// of `None` takes that context's device, or the first.
    ///
    /// # Safety
    /// `stream` is a default stream, or one that lives for as long as it is set.
    pub unsafe fn open(ordinal: Option<i32>, stream: *mut c_void) -> Result<Self> {
        let driver = Driver::get()?;
        // SAFETY: the caller's promise.
        let callers = unsafe { callers_context(driver, stream)? };
        let ordinal = device_at(driver, ordinal.or(callers.map(|(_, device)| device)).unwrap_or(0))?;
        let limits = DeviceLimits::of(driver, ordinal)?;
        // After a reset the primary context stays current but is dead, until someone retains it again.
        // SAFETY: the out-pointer is a local.
        let alive =
            |context| !unsafe { (driver.cuCtxGetId)(context, &mut 0) }.is(CUresult::CUDA_ERROR_CONTEXT_IS_DESTROYED);
        let mut context = callers
            .filter(|&(context, device)| device == ordinal && alive(context))
            .map_or(null_mut(), |(context, _)| context);
        let retained_primary = context.is_null();
        if retained_primary {
            ensure!(is_default(stream), InvalidArgument, "the stream is not on device {ordinal}; pass -1 as device");
            // SAFETY: the out-pointer is a local.
            unsafe { (driver.cuDevicePrimaryCtxRetain)(&mut context, ordinal) }.check("open the GPU")?;
        }
        let mut device = Self {
            limits,
            ordinal,
            context,
            context_id: 0,
            retained_primary,
            stream: AtomicPtr::new(stream),
            mailbox: Mailbox::closed(),
            modules: Mutex::default(),
            draft: Mutex::default(),
        };
        // SAFETY: the context is live.
        unsafe { (driver.cuCtxGetId)(context, &mut device.context_id) }.check("open the GPU")?;
        let mut mailbox = Mailbox::closed();
        let opened = mailbox.open(&device.enter()?);
        device.mailbox = mailbox;
        opened.map(|()| device)
    }

    /// Makes our CUDA context current on this thread until the result is dropped.
    pub fn enter(&self) -> Result<Gpu<'_>> {
        let (driver, mut id) = (Driver::get()?, 0);
        // SAFETY: the out-pointer is a local, and the driver checks the handle.
        unsafe { (driver.cuCtxGetId)(self.context, &mut id) }.check("use the CUDA context")?;
        ensure!(id == self.context_id, Fatal, "the GPU was reset; destroy this context and its handles");
        Gpu::enter(driver, self)
    }

    /// # Safety
    /// As for [`open`](Self::open).
    pub unsafe fn set_stream(&self, stream: *mut c_void) -> Result<()> {
        let _current = self.enter()?;
        // SAFETY: the caller's promise.
        let owner = unsafe { callers_context(Driver::get()?, stream)? };
        let ours = owner.is_some_and(|(context, _)| context == self.context);
        ensure!(ours, InvalidArgument, "the stream belongs to another CUDA context; create a context from it");
        self.stream.store(stream, Ordering::Relaxed);
        Ok(())
    }

    pub(super) fn stream(&self) -> CUstream {
        self.stream.load(Ordering::Relaxed).cast()
    }

    /// Not zero from when a kernel finds bad data until a waiting call has reported it.
    pub fn status_word(&self) -> *const u64 {
        self.mailbox.fault_words
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // After a fork, a reset or the driver's shutdown our memory and code are gone already.
        if let Ok(gpu) = self.enter() {
            // SAFETY: the last handle is gone. Freeing waits for running kernels, so it comes before their code goes.
            unsafe {
                self.mailbox.close(&gpu);
                for (_, module) in self.modules.lock().iter().flat_map(|modules| modules.iter()) {
                    let _ = gpu.relaxed(|| (gpu.driver.cuModuleUnload)(*module));
                }
            }
        }
        if let (true, Ok(driver)) = (self.retained_primary, Driver::get()) {
            // SAFETY: undoes the retain in `open`, which a reset leaves standing.
            let _ = unsafe { (driver.cuDevicePrimaryCtxRelease_v2)(self.ordinal) };
        }
    }
}
