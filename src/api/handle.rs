//! Owning a C handle, and reading what it lends.

use crate::ffi::context::*;
use crate::ffi::status::*;
use crate::runtime::{Error, ErrorKind, Result, ensure};
use std::ffi::CStr;
use std::ptr::null_mut;

pub(super) fn read_status(status: cellfold_status) -> Result<()> {
    let kind = match status {
        CELLFOLD_OK => return Ok(()),
        CELLFOLD_ERROR_ARGUMENT => ErrorKind::InvalidArgument,
        CELLFOLD_ERROR_DATA => ErrorKind::InvalidData,
        CELLFOLD_ERROR_LIMIT => ErrorKind::Limit,
        CELLFOLD_ERROR_MEMORY => ErrorKind::OutOfMemory,
        _ => ErrorKind::Internal, // the others need a GPU or a callback
    };
    // SAFETY: the text ends with a zero, and only this thread writes it.
    let message = unsafe { CStr::from_ptr(cellfold_last_error()) }.to_string_lossy().into_owned();
    Err(Error { kind, message })
}

pub(super) struct Handle<H> {
    pub raw: *mut H,
    destroy: unsafe extern "C" fn(*mut H),
}

// SAFETY: these are handles of CPU contexts. What they share, the executor, is behind locks.
unsafe impl<H> Send for Handle<H> {}
// SAFETY: every call that changes a handle takes `&mut self`, but for a partition's, which opts out.
unsafe impl<H> Sync for Handle<H> {}

impl<H> Handle<H> {
    /// # Safety
    /// If `create` succeeds, it has stored a handle that `destroy` frees.
    pub unsafe fn new(
        create: impl FnOnce(&mut *mut H) -> cellfold_status,
        destroy: unsafe extern "C" fn(*mut H),
    ) -> Result<Self> {
        let mut raw = null_mut();
        read_status(create(&mut raw)).map(|()| Self { raw, destroy })
    }

    /// # Safety
    /// `V` is a public struct, and `get` fills it.
    pub unsafe fn view<V>(&self, get: unsafe extern "C" fn(*const H, *mut V) -> cellfold_status) -> V {
        // SAFETY: the caller's promise.
        unsafe {
            let mut view = defaults();
            read_status(get(self.raw, &mut view)).expect("a live handle has a view");
            view
        }
    }

    /// An array of the result, which is empty if it was not kept.
    ///
    /// # Safety
    /// `first` is null, or the handle's own array of `count` elements.
    pub unsafe fn lend<T>(&self, first: *const T, count: usize) -> &[T] {
        // SAFETY: the caller's promise; nothing changes the handle while it is borrowed.
        if first.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } }
    }
}

impl<H> Drop for Handle<H> {
    fn drop(&mut self) {
        // SAFETY: the promise made to `new`.
        unsafe { (self.destroy)(self.raw) }
    }
}

/// # Safety
/// `S` is a public struct: it starts with its size, and zeros are valid for the rest.
pub(super) unsafe fn defaults<S>() -> S {
    // SAFETY: the caller's promise.
    unsafe {
        let mut fields: S = std::mem::zeroed();
        (&raw mut fields).cast::<u32>().write(size_of::<S>() as u32);
        fields
    }
}

pub(super) fn check_length(name: &str, length: usize, wanted: usize, reason: &str) -> Result<()> {
    ensure!(length == wanted, InvalidArgument, "{name} has {length} elements; give {wanted}, {reason}");
    Ok(())
}

/// The runs of `entries` that `start` marks.
pub(super) fn runs<'a>(start: &'a [u32], entries: &'a [u32]) -> impl ExactSizeIterator<Item = &'a [u32]> {
    start.windows(2).map(|ends| &entries[(ends[0] - start[0]) as usize..(ends[1] - start[0]) as usize])
}

/// The threads that work runs on. Whatever is made from a context shares them, and may outlive it.
pub struct Context(pub(super) Handle<cellfold_context>);

impl Context {
    /// The calling thread is one of `threads`, and 0 means 1. The others start when a job is large enough to share.
    pub fn new(threads: usize) -> Result<Self> {
        let threads = threads.try_into().unwrap_or(u32::MAX);
        // SAFETY: a matching pair.
        unsafe { Handle::new(|made| cellfold_context_create_cpu(threads, made), cellfold_context_destroy).map(Self) }
    }
}
