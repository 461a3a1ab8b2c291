//! Loads and launches kernels.

use super::Gpu;
use crate::runtime::Result;
use cudarc::driver::sys::{self, CUfunction, CUfunction_attribute, CUlaunchAttributeID};
use std::ffi::CStr;
use std::ptr::{null, null_mut};

/// The compiled kernels of one file. The driver reads its header in place, so it must be aligned.
#[repr(C, align(16))]
pub struct Fatbin<Bytes: ?Sized = [u8]>(pub Bytes);

/// `fatbin!("cells")` embeds `kernels/cells.cu`, as a `&'static Fatbin`. Use it once for each file.
macro_rules! fatbin {
    ($name:literal) => {{
        static FATBIN: &$crate::runtime::cuda::Fatbin =
            &$crate::runtime::cuda::Fatbin(*include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".fatbin")));
        FATBIN
    }};
}
pub(crate) use fatbin;

/// An `extern "C" __global__` function with one struct as its argument, and the block that it runs with.
#[derive(Clone, Copy)]
pub struct Kernel {
    function: CUfunction,
    threads: u32,
    shared_bytes: u32,
    /// How many blocks the whole card runs at once: the most that a cooperative launch may have.
    pub resident_blocks: u32,
}

// SAFETY: the driver's handles work from any thread.
unsafe impl Send for Kernel {}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Launch {
    Plain,
    /// All blocks run at once, so the kernel may synchronize its grid.
    Cooperative,
}

impl Gpu<'_> {
    /// Loading may wait, so handles get their kernels when they are created. `shared_bytes` is the dynamic part.
    pub fn kernel(&self, fatbin: &'static Fatbin, name: &CStr, threads: u32, shared_bytes: u32) -> Result<Kernel> {
        let (driver, image) = (self.driver, fatbin.0.as_ptr());
        let mut modules = self.device.modules.lock().expect("never held across work");
        let known = modules.iter().find(|(address, _)| *address == image.addr());
        let mut module = known.map_or(null_mut(), |&(_, module)| module);
        let (mut function, mut resident) = (null_mut(), 0);
        // SAFETY: the image is nvcc's, and the out-pointers are locals.
        self.relaxed(|| unsafe {
            if module.is_null() {
                (driver.cuModuleLoadData)(&mut module, image).check("load the kernels")?;
                modules.push((image.addr(), module));
            }
            (driver.cuModuleGetFunction)(&mut function, module, name.as_ptr()).check(format_args!("load {name:?}"))?;
            let shared = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            (driver.cuFuncSetAttribute)(function, shared, shared_bytes as i32)
                .check(format_args!("give {name:?} {shared_bytes} bytes of shared memory"))?;
            let occupancy = driver.cuOccupancyMaxActiveBlocksPerMultiprocessor;
            occupancy(&mut resident, function, threads as i32, shared_bytes as usize).check("size a launch")
        })?;
        Ok(Kernel { function, threads, shared_bytes, resident_blocks: resident as u32 * self.limits().multiprocessors })
    }

    /// Enqueues `blocks` blocks on the context's stream.
    ///
    /// # Safety
    /// The kernel is this device's, `job` is its argument, and the job's arrays are as large as the kernel takes them
    /// to be.
    pub unsafe fn launch<Job>(&self, kernel: &Kernel, how: Launch, blocks: u32, job: &Job) -> Result<()> {
        // SAFETY: the attribute is plain data for which zeros are valid.
        let mut attribute: sys::CUlaunchAttribute = unsafe { std::mem::zeroed() };
        if how == Launch::Cooperative {
            attribute.id = CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
            attribute.value.cooperative = 1;
        }
        let config = sys::CUlaunchConfig {
            gridDimX: blocks,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: kernel.threads,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: kernel.shared_bytes,
            hStream: self.device.stream(),
            attrs: &mut attribute,
            numAttrs: u32::from(how != Launch::Plain),
        };
        let arguments = [std::ptr::from_ref(job).cast()];
        // SAFETY: the caller's promise; the driver copies the job before it returns.
        unsafe {
            self.add_to_draft(&config, kernel.function, arguments.as_ptr());
            (self.driver.cuLaunchKernelEx)(&config, kernel.function, arguments.as_ptr(), null())
                .check("launch a kernel")
        }
    }
}
