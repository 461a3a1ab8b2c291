//! Arrays that a handle owns. They grow on demand, fail with a status, and never shrink.

use super::context::no_host_memory;
use super::{Context, Result};
use bytemuck::Pod;
use std::alloc::Layout;
use std::sync::Arc;

const CACHE_LINE: usize = 64;
/// From this size, host memory is mapped directly and asks for huge pages: first touch is six times cheaper.
const HUGE_PAGE: usize = 2 << 20;

pub struct Buffer<T> {
    /// The context whose memory holds the array, or `None` for host memory that no view shows.
    context: Option<Arc<Context>>,
    first: *mut T,
    capacity: usize,
}

// SAFETY: the buffer owns its memory, like a `Vec`.
unsafe impl<T: Send> Send for Buffer<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Buffer<T> {}

impl<T> Buffer<T> {
    /// An empty buffer in the context's memory.
    pub fn new(context: &Arc<Context>) -> Self {
        Self { context: Some(Arc::clone(context)), first: std::ptr::null_mut(), capacity: 0 }
    }

    /// An empty buffer in host memory.
    pub fn host() -> Self {
        Self { context: None, first: std::ptr::null_mut(), capacity: 0 }
    }

    /// Makes room for `count` elements, and says whether that took a new array. A new array keeps nothing of the old:
    /// it is zero on the host and undefined on the GPU. After a failure the buffer may be empty.
    pub fn reserve(&mut self, count: usize) -> Result<bool> {
        if count <= self.capacity {
            return Ok(false);
        }
        if let Some(Some(gpu)) = self.context.as_deref().map(Context::gpu).transpose()? {
            gpu.refuse_capture("allocate")?;
        }
        // A count that creeps up step by step must not allocate at every step.
        let roomy = count.max(self.capacity + self.capacity / 8);
        self.release();
        self.allocate(roomy).or_else(|error| if roomy > count { self.allocate(count) } else { Err(error) })?;
        Ok(true)
    }

    /// Null while the buffer is empty.
    pub fn pointer(&self) -> *mut T {
        self.first
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn bytes(&self) -> usize {
        self.capacity * size_of::<T>()
    }

    pub fn holds(&self, address: *const u8) -> bool {
        address.addr().wrapping_sub(self.first.addr()) < self.bytes()
    }

    fn gpu_context(&self) -> Option<&Context> {
        self.context.as_deref().filter(|context| context.device().is_some())
    }

    fn allocate(&mut self, count: usize) -> Result<()> {
        let bytes = count.saturating_mul(size_of::<T>());
        self.first = self.gpu_context().map_or_else(|| allocate_host(bytes), |on| on.allocate(bytes))?.cast();
        self.capacity = count;
        Ok(())
    }

    fn release(&mut self) {
        let (array, bytes, context) = (self.first.cast(), self.bytes(), self.context.as_deref());
        if self.capacity > 0 && !context.is_some_and(|context| context.retained.adopt(array, bytes)) {
            // SAFETY: `allocate` made the array, and it is forgotten below.
            unsafe { free_array(context, array, bytes) }
        }
        (self.first, self.capacity) = (std::ptr::null_mut(), 0);
    }
}

impl<T: Pod> Buffer<T> {
    /// The first `count` elements of a host buffer.
    pub fn slice(&self, count: usize) -> &[T] {
        // SAFETY: host memory starts as zeros, and any bytes are a valid `Pod`.
        unsafe { &*self.host_elements(count) }
    }

    pub fn slice_mut(&mut self, count: usize) -> &mut [T] {
        // SAFETY: as in `slice`.
        unsafe { &mut *self.host_elements(count) }
    }

    /// Sets every 32-bit word of the first `count` elements. On the GPU this is enqueued.
    pub fn fill_words(&mut self, count: usize, word: u32) -> Result<()> {
        assert!(count <= self.capacity && size_of::<T>().is_multiple_of(4));
        if let Some(Some(gpu)) = self.context.as_deref().map(Context::gpu).transpose()? {
            // SAFETY: within the capacity.
            return unsafe { gpu.fill(self.first.cast(), word, count * size_of::<T>() / 4) };
        }
        bytemuck::cast_slice_mut(self.slice_mut(count)).fill(word);
        Ok(())
    }

    fn host_elements(&self, count: usize) -> *mut [T] {
        assert!(self.gpu_context().is_none() && count <= self.capacity);
        std::ptr::slice_from_raw_parts_mut(if count == 0 { std::ptr::dangling_mut() } else { self.first }, count)
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        self.release();
    }
}

/// # Safety
/// `array` was a buffer's, of this context and size, and nothing uses it afterwards.
pub(super) unsafe fn free_array(context: Option<&Context>, array: *mut u8, bytes: usize) {
    // SAFETY: the caller's promise; `Buffer::allocate` chooses in the same way.
    unsafe {
        match context.filter(|context| context.device().is_some()) {
            Some(on_gpu) => on_gpu.free(array),
            None => free_host(array, bytes),
        }
    }
}

fn small_layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, CACHE_LINE).expect("a small size")
}

fn allocate_host(bytes: usize) -> Result<*mut u8> {
    // SAFETY: `bytes` is not zero, and the advice concerns only the new mapping.
    let memory = unsafe {
        if bytes < HUGE_PAGE {
            std::alloc::alloc_zeroed(small_layout(bytes))
        } else {
            let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            let mapped = libc::mmap(std::ptr::null_mut(), bytes, access, kind, -1, 0);
            if mapped == libc::MAP_FAILED {
                return Err(no_host_memory(bytes));
            }
            libc::madvise(mapped, bytes, libc::MADV_HUGEPAGE);
            mapped.cast()
        }
    };
    if memory.is_null() { Err(no_host_memory(bytes)) } else { Ok(memory) }
}

/// # Safety
/// `memory` came from `allocate_host(bytes)`.
unsafe fn free_host(memory: *mut u8, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        if bytes < HUGE_PAGE {
            std::alloc::dealloc(memory, small_layout(bytes));
        } else {
            libc::munmap(memory.cast(), bytes);
        }
    }
}
