//! Every crossing between C pointers and Rust values.

use super::status::guard;
use crate::runtime::{Name, Result, ensure, error};
use std::fmt::Arguments;

/// More than any struct will grow to, so a larger `size` is garbage.
const LARGEST_STRUCT: usize = 4096;
/// In one array of descriptors.
const MAX_STRUCTS: usize = 4096;

fn check_pointer<T>(name: impl Name, pointer: *const T) -> Result<()> {
    ensure!(!pointer.is_null(), InvalidArgument, "{name} is NULL; this argument is required");
    ensure!(pointer.is_aligned(), InvalidArgument, "{name} is at {pointer:p}; align it to {} bytes", align_of::<T>());
    Ok(())
}

/// # Safety
/// `pointer` is null, or a live handle that nothing changes meanwhile.
pub(super) unsafe fn handle<'a, T>(name: impl Name, pointer: *const T) -> Result<&'a T> {
    // SAFETY: the caller's promise.
    check_pointer(name, pointer).map(|()| unsafe { &*pointer })
}

/// # Safety
/// `pointer` is null, or a live handle that nothing else uses meanwhile.
pub(super) unsafe fn handle_mut<'a, T>(name: impl Name, pointer: *mut T) -> Result<&'a mut T> {
    // SAFETY: the caller's promise.
    check_pointer(name, pointer).map(|()| unsafe { &mut *pointer })
}

/// # Safety
/// `to` is null or writable.
pub(super) unsafe fn write<T>(name: impl Name, to: *mut T, value: T) -> Result<()> {
    // SAFETY: the caller's promise.
    check_pointer(name, to).map(|()| unsafe { to.write(value) })
}

/// An array in host memory. An empty one may be null.
///
/// # Safety
/// `first` is null, or holds `count` elements that nothing changes meanwhile.
pub(super) unsafe fn slice<'a, T>(name: impl Name, first: *const T, count: usize) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    crate::runtime::checked_count(format_args!("the length of {name}"), count as u64)?;
    // SAFETY: the caller's promise.
    check_pointer(name, first).map(|()| unsafe { std::slice::from_raw_parts(first, count) })
}

/// Stores a new handle, or null if making it fails.
///
/// # Safety
/// `to` is null or writable.
pub(super) unsafe fn create<T>(name: impl Name, to: *mut *mut T, make: impl FnOnce() -> Result<T>) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        write(name, to, std::ptr::null_mut())?;
        write(name, to, Box::into_raw(Box::new(make()?)))
    }
}

/// # Safety
/// `handle` is null, or came from [`create`] and is not used again.
pub(super) unsafe fn destroy<T>(handle: *mut T) {
    guard(|| {
        if !handle.is_null() {
            // SAFETY: the caller's promise.
            drop(unsafe { Box::from_raw(handle) });
        }
        Ok(())
    });
}

/// The `size` that starts a public struct, which must cover all of `T`.
///
/// # Safety
/// `pointer` is null or starts with a readable `u32`.
unsafe fn struct_size<T>(name: impl Name, pointer: *const T) -> Result<usize> {
    check_pointer(name, pointer)?;
    // SAFETY: the caller's promise.
    let size = unsafe { pointer.cast::<u32>().read() } as usize;
    let known = size_of::<T>();
    ensure!(
        (known..=LARGEST_STRUCT).contains(&size),
        InvalidArgument,
        "{name}.size is {size}; set it to its sizeof, {known}"
    );
    Ok(size)
}

/// Copies a public struct. One from a later header passes if it sets no field that this library lacks.
///
/// # Safety
/// `from` is null or holds as many bytes as its `size` says.
pub(super) unsafe fn read_struct<T: Copy>(name: impl Name, from: *const T) -> Result<T> {
    // SAFETY: the caller's promise.
    unsafe {
        let size = struct_size(name, from)?;
        let later = &std::slice::from_raw_parts(from.cast::<u8>(), size)[size_of::<T>()..];
        let unused = later.iter().all(|&byte| byte == 0);
        ensure!(
            unused,
            InvalidArgument,
            "{name}.size is {size} and sets fields that this library lacks; update Cellfold"
        );
        Ok(from.read())
    }
}

/// Reads a host array of public structs, each as long as the first one's `size` says. `read` gets each with its name.
///
/// # Safety
/// `first` is null or holds `count` such structs.
pub(super) unsafe fn read_each<T: Copy, U>(
    name: &str,
    first: *const T,
    count: usize,
    read: impl Fn(Arguments, T) -> Result<U>,
) -> Result<Vec<U>> {
    ensure!(
        count <= MAX_STRUCTS,
        Limit,
        "{name} has {count} entries, past the limit of {MAX_STRUCTS}; join adjacent ones"
    );
    let (mut all, mut next) = (Vec::with_capacity(count), first);
    for index in 0..count {
        let name = format_args!("{name}[{index}]");
        // SAFETY: the caller's promise; `read_struct` has checked the first pointer and size.
        unsafe {
            all.push(read(name, read_struct(name, next)?)?);
            next = next.wrapping_byte_add(first.cast::<u32>().read() as usize);
        }
    }
    Ok(all)
}

/// As [`read_struct`], but null gives all defaults.
///
/// # Safety
/// As for [`read_struct`], and zeros are a valid `T`.
pub(super) unsafe fn read_struct_or_zeros<T: Copy>(name: impl Name, from: *const T) -> Result<T> {
    // SAFETY: the caller's promise.
    unsafe { if from.is_null() { Ok(std::mem::zeroed()) } else { read_struct(name, from) } }
}

/// Fills a public struct but for its `size`, which the caller has set. Fields that this library lacks become zero.
///
/// # Safety
/// `to` is null or has room for as many bytes as its `size` says.
pub(super) unsafe fn write_struct<T>(name: impl Name, to: *mut T, value: T) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        let size = struct_size(name, to)?;
        to.cast::<u8>().write_bytes(0, size);
        to.write(value);
        to.cast::<u32>().write(size as u32);
    }
    Ok(())
}

/// A field that is 0 or 1.
pub(super) fn flag(name: impl Name, value: u32) -> Result<bool> {
    ensure!(value <= 1, InvalidArgument, "{name} is {value}; use 0 or 1");
    Ok(value == 1)
}

/// The `reserved` field of the struct with this name, which a later version may give a meaning.
pub(super) fn check_reserved(name: impl Name, value: u32) -> Result<()> {
    ensure!(value == 0, InvalidArgument, "{name}.reserved is {value}; leave it 0");
    Ok(())
}

/// The meaning of an enumeration's value. `names` lists the constants for the message.
pub(super) fn choice<T: Copy>(name: impl Name, value: u32, meanings: &[(u32, T)], names: &str) -> Result<T> {
    let found = meanings.iter().find(|(known, _)| *known == value);
    found
        .map(|&(_, meaning)| meaning)
        .ok_or_else(|| error!(InvalidArgument, "{name} is {value}, an unknown value; use {names}"))
}
