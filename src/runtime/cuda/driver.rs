//! Loads the driver and turns its codes into errors.
//!
//! cudarc declares the types. Its loader prefers `libcuda.so`, which may be a toolkit's stub, and its wrappers panic on
//! a missing symbol and return an enum that a newer driver's codes overflow. So the few functions that we call are
//! declared here, returning integers.

use super::NVCC_MAJOR;
use crate::runtime::{Error, ErrorKind, Result, ensure, error};
use cudarc::driver::sys::{self, CUcontext, CUdevice, CUfunction, CUgraph, CUgraphNode, CUmodule, CUresult, CUstream};
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

#[repr(transparent)]
#[must_use]
#[derive(Clone, Copy)]
pub struct Code(c_uint);

macro_rules! driver_functions {
    ($($name:ident($($argument:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct Driver {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> Code,)*
        }

        impl Driver {
            /// # Safety
            /// `library` is the driver.
            unsafe fn resolve(library: *mut c_void) -> Result<Self> {
                // SAFETY: the caller's promise; the signatures are those of cuda.h, and the library is never closed.
                unsafe {
                    Ok(Self {
                        $($name: {
                            type Function = Option<unsafe extern "C" fn($($argument),*) -> Code>;
                            let address = libc::dlsym(library, concat!(stringify!($name), "\0").as_ptr().cast());
                            std::mem::transmute::<*mut c_void, Function>(address).ok_or_else(too_old)?
                        },)*
                    })
                }
            }
        }
    };
}

driver_functions! {
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuGetErrorString(Code, *mut *const c_char);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut CUdevice, c_int);
    cuDeviceGetAttribute(*mut c_int, sys::CUdevice_attribute, CUdevice);
    cuDeviceTotalMem_v2(*mut usize, CUdevice);
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuDevicePrimaryCtxRelease_v2(CUdevice);
    cuCtxGetCurrent(*mut CUcontext);
    cuCtxPushCurrent_v2(CUcontext);
    cuCtxPopCurrent_v2(*mut CUcontext);
    cuCtxGetDevice(*mut CUdevice);
    cuCtxGetId(CUcontext, *mut u64);
    cuStreamGetCtx(CUstream, *mut CUcontext);
    cuStreamIsCapturing(CUstream, *mut c_uint);
    cuStreamSynchronize(CUstream);
    cuStreamCreate(*mut CUstream, c_uint);
    cuStreamDestroy_v2(CUstream);
    cuStreamWaitEvent(CUstream, sys::CUevent, c_uint);
    cuEventCreate(*mut sys::CUevent, c_uint);
    cuEventDestroy_v2(sys::CUevent);
    cuEventRecord(sys::CUevent, CUstream);
    cuEventSynchronize(sys::CUevent);
    cuThreadExchangeStreamCaptureMode(*mut sys::CUstreamCaptureMode);
    cuMemAlloc_v2(*mut *mut u8, usize);
    cuMemFree_v2(*mut u8);
    cuMemHostAlloc(*mut *mut u8, usize, c_uint);
    cuMemFreeHost(*mut u8);
    cuMemcpyAsync(*mut u8, *const u8, usize, CUstream);
    cuMemsetD32Async(*mut u32, c_uint, usize, CUstream);
    cuPointerGetAttributes(c_uint, *const sys::CUpointer_attribute, *const *mut c_void, *const u8);
    cuModuleLoadData(*mut CUmodule, *const u8);
    cuModuleUnload(CUmodule);
    cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
    cuFuncSetAttribute(CUfunction, sys::CUfunction_attribute, c_int);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, CUfunction, c_int, usize);
    cuLaunchKernelEx(*const sys::CUlaunchConfig, CUfunction, *const *const c_void, *const *const c_void);
    cuGraphCreate(*mut CUgraph, c_uint);
    cuGraphDestroy(CUgraph);
    cuGraphAddKernelNode_v2(*mut CUgraphNode, CUgraph, *const CUgraphNode, usize, *const sys::CUDA_KERNEL_NODE_PARAMS);
    cuGraphKernelNodeSetAttribute(CUgraphNode, sys::CUlaunchAttributeID, *const sys::CUlaunchAttributeValue);
    cuGraphInstantiateWithFlags(*mut sys::CUgraphExec, CUgraph, u64);
    cuGraphLaunch(sys::CUgraphExec, CUstream);
    cuGraphExecDestroy(sys::CUgraphExec);
}

static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
/// Every call looks at this, where asking for the process id would cost it a system call.
static FORKED: AtomicBool = AtomicBool::new(false);

extern "C" fn note_fork() {
    FORKED.store(true, Ordering::Relaxed);
}

impl Driver {
    /// The initialized driver, or why there is none.
    pub fn get() -> Result<&'static Self> {
        let forked = FORKED.load(Ordering::Relaxed);
        ensure!(!forked, Unavailable, "CUDA does not work in the child of a fork; use a CPU context, or exec first");
        DRIVER.get_or_init(Self::load).as_ref().map_err(Error::clone)
    }

    fn load() -> Result<Self> {
        ensure!(NVCC_MAJOR != 0, Unavailable, "this Cellfold was built without CUDA; build it again with nvcc on PATH");
        // SAFETY: loading libcuda has no precondition, and the out-pointer is a local.
        unsafe {
            let library = libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY);
            let present = !library.is_null();
            ensure!(present, Unavailable, "no CUDA driver (libcuda.so.1) was found; install it or use a CPU context");
            let (driver, mut version) = (Self::resolve(library)?, 0);
            libc::pthread_atfork(None, None, Some(note_fork));
            let Code(started) = (driver.cuInit)(0);
            ensure!(started == 0, Unavailable, "the CUDA driver did not start: {}", driver.explain(Code(started)));
            if (driver.cuDriverGetVersion)(&mut version).0 != 0 || version < 1000 * NVCC_MAJOR as c_int {
                return Err(too_old());
            }
            Ok(driver)
        }
    }

    fn explain(&self, code: Code) -> String {
        let mut text = std::ptr::null();
        // SAFETY: the driver gives a static string, or leaves null for a code that it does not know.
        let text = unsafe {
            let _ = (self.cuGetErrorString)(code, &mut text);
            if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
        };
        format!("{} (CUDA error {})", text.to_string_lossy(), code.0)
    }
}

fn too_old() -> Error {
    let release = match NVCC_MAJOR {
        12 => " (release 525 or later)",
        13 => " (release 580 or later)",
        _ => "",
    };
    error!(Unavailable, "the CUDA driver is too old: this build needs one for CUDA {NVCC_MAJOR}{release}")
}

impl Code {
    pub fn is(self, code: CUresult) -> bool {
        self.0 == code as c_uint
    }

    pub fn is_success(self) -> bool {
        self.0 == 0
    }

    /// `doing` completes "cannot ...".
    #[inline]
    pub fn check(self, doing: impl std::fmt::Display) -> Result<()> {
        if self.is_success() { Ok(()) } else { Err(self.to_error(&doing)) }
    }

    #[cold]
    fn to_error(self, doing: &dyn std::fmt::Display) -> Error {
        use CUresult::*;
        // After these cuda.h says that the process must be relaunched. cudarc's CUDA 12.0 lacks the first two.
        const CONTAINED: c_uint = 226;
        const TENSOR_MEMORY_LEAK: c_uint = 721;
        const STICKY: [CUresult; 11] = [
            CUDA_ERROR_ILLEGAL_ADDRESS,
            CUDA_ERROR_LAUNCH_TIMEOUT,
            CUDA_ERROR_ASSERT,
            CUDA_ERROR_HARDWARE_STACK_ERROR,
            CUDA_ERROR_ILLEGAL_INSTRUCTION,
            CUDA_ERROR_MISALIGNED_ADDRESS,
            CUDA_ERROR_INVALID_ADDRESS_SPACE,
            CUDA_ERROR_INVALID_PC,
            CUDA_ERROR_LAUNCH_FAILED,
            CUDA_ERROR_MPS_CLIENT_TERMINATED,
            CUDA_ERROR_EXTERNAL_DEVICE,
        ];
        let sticky = matches!(self.0, CONTAINED | TENSOR_MEMORY_LEAK) || STICKY.into_iter().any(|code| self.is(code));
        let (kind, remedy) = if sticky {
            (ErrorKind::Fatal, "; a kernel in this process has failed, and CUDA works again only after a restart")
        } else if self.is(CUDA_ERROR_CONTEXT_IS_DESTROYED) || self.is(CUDA_ERROR_DEINITIALIZED) {
            (ErrorKind::Fatal, "; the GPU was reset or shut down, so destroy this context and its handles")
        } else if self.is(CUDA_ERROR_OUT_OF_MEMORY) {
            (ErrorKind::OutOfMemory, "; free some GPU memory or use a smaller input")
        } else if self.is(CUDA_ERROR_NO_BINARY_FOR_GPU) || self.is(CUDA_ERROR_UNSUPPORTED_PTX_VERSION) {
            (ErrorKind::Unavailable, "; add this card to CELLFOLD_CUDA_ARCHS and build again, or update the driver")
        } else {
            (ErrorKind::Cuda, "")
        };
        let cause = Driver::get().map_or_else(|error| error.message, |driver| driver.explain(self));
        Error { kind, message: format!("cannot {doing}: {cause}{remedy}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_codes_that_lose_the_context_are_fatal() {
        let kind = |code| Code(code).check("launch").unwrap_err().kind;
        assert_eq!([4, 226, 700, 709, 719, 810].map(kind), [ErrorKind::Fatal; 6]);
        assert_eq!([1, 2, 209].map(kind), [ErrorKind::Cuda, ErrorKind::OutOfMemory, ErrorKind::Unavailable]);
        assert_eq!(kind(123_456), ErrorKind::Cuda);
    }
}
