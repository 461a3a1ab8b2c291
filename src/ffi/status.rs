//! Statuses, and the message behind the last one.

use crate::runtime::{ErrorKind, Result, panic};
use std::cell::{Cell, UnsafeCell};
use std::ffi::{CStr, c_char};

/// `CELLFOLD_OK` or a `CELLFOLD_ERROR_*` value. Handles stay usable after any error but `CELLFOLD_ERROR_FATAL`.
pub type cellfold_status = i32;

pub const CELLFOLD_OK: cellfold_status = 0;
/// An argument is null, malformed or out of range, or the call is not allowed now.
pub const CELLFOLD_ERROR_ARGUMENT: cellfold_status = 1;
/// An element of an array is bad, such as a NaN or an index out of range.
pub const CELLFOLD_ERROR_DATA: cellfold_status = 2;
/// The input is past a documented limit.
pub const CELLFOLD_ERROR_LIMIT: cellfold_status = 3;
/// Host or GPU memory ran out.
pub const CELLFOLD_ERROR_MEMORY: cellfold_status = 4;
/// No usable GPU: a build without CUDA, no driver, a driver or card that is too old, or the child of a fork.
pub const CELLFOLD_ERROR_UNAVAILABLE: cellfold_status = 5;
/// The CUDA driver refused a call.
pub const CELLFOLD_ERROR_CUDA: cellfold_status = 6;
/// The CUDA context is lost, to a failed kernel or a reset; or a domain's transport failed. Only destroying still works.
pub const CELLFOLD_ERROR_FATAL: cellfold_status = 7;
/// A bug in Cellfold.
pub const CELLFOLD_ERROR_INTERNAL: cellfold_status = 8;
/// A callback of yours failed or cancelled the call.
pub const CELLFOLD_ERROR_STOPPED: cellfold_status = 9;

const MESSAGE_BYTES: usize = 768;

thread_local! {
    // An array has no destructor, so it still works in `atexit` handlers and never pins the library in memory.
    static MESSAGE: UnsafeCell<[u8; MESSAGE_BYTES]> = const { UnsafeCell::new([0; MESSAGE_BYTES]) };
    static FAILURES: Cell<u64> = const { Cell::new(0) };
}

/// The body of every fallible C function.
pub(super) fn guard(call: impl FnOnce() -> Result<()>) -> cellfold_status {
    let Err(error) = panic::contain(call) else { return CELLFOLD_OK };
    let text = &error.message.as_bytes()[..error.message.len().min(MESSAGE_BYTES - 1)];
    let mut message = [0; MESSAGE_BYTES];
    message[..text.len()].copy_from_slice(text);
    // SAFETY: only this thread has the array, and Rust holds no reference to it.
    MESSAGE.with(|last| unsafe { last.get().write(message) });
    FAILURES.set(FAILURES.get() + 1);
    match error.kind {
        ErrorKind::InvalidArgument => CELLFOLD_ERROR_ARGUMENT,
        ErrorKind::InvalidData => CELLFOLD_ERROR_DATA,
        ErrorKind::Limit => CELLFOLD_ERROR_LIMIT,
        ErrorKind::OutOfMemory => CELLFOLD_ERROR_MEMORY,
        ErrorKind::Unavailable => CELLFOLD_ERROR_UNAVAILABLE,
        ErrorKind::Cuda => CELLFOLD_ERROR_CUDA,
        ErrorKind::Fatal => CELLFOLD_ERROR_FATAL,
        ErrorKind::Internal => CELLFOLD_ERROR_INTERNAL,
        ErrorKind::Stopped => CELLFOLD_ERROR_STOPPED,
    }
}

/// What a callback returns, and the message of the last call that failed within it.
pub(super) fn with_new_error<T>(callback: impl FnOnce() -> T) -> (T, Option<String>) {
    let (before, answer) = (FAILURES.get(), callback());
    // SAFETY: the message ends with a zero, and only this thread changes it.
    let message = || unsafe { CStr::from_ptr(cellfold_last_error()) }.to_string_lossy().into_owned();
    (answer, (FAILURES.get() != before).then(message))
}

/// What went wrong in this thread's last failed call: the argument or element at fault, its value, and the remedy.
/// Never NULL. The library owns the text, which holds until this thread's next failed call.
#[unsafe(no_mangle)]
pub extern "C" fn cellfold_last_error() -> *const c_char {
    MESSAGE.with(|last| last.get().cast_const().cast())
}
