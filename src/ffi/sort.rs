//! Sorts.

use super::arguments::{check_reserved, choice, create, destroy, flag, handle, handle_mut, read_struct, write};
use super::context::{cellfold_context, read_context};
use super::geometry::{
    CELLFOLD_F32, CELLFOLD_F64, CELLFOLD_I32, CELLFOLD_I64, CELLFOLD_U32, CELLFOLD_U64, cellfold_scalar,
};
use super::status::{cellfold_status, guard};
use crate::runtime::{Result, checked_count, checked_index_base, ensure};
use crate::sort::{KeyType, Payload, Request, Room, Segments, Sorter};
use std::ffi::c_void;

/// The scratch for sorts. It keeps no result, so one sorter serves any number of arrays.
pub struct cellfold_sorter(Sorter);

/// What to sort, and where to. The arrays are in context memory, packed, and aligned for their elements. An output may
/// be the very array that it replaces, which sorts in place; any other overlap with an output is an error.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_sort {
    pub size: u32,
    /// Any `cellfold_scalar`. Floats follow IEEE total order: -NaN, -inf, ..., -0, +0, ..., +inf, +NaN.
    pub key_type: cellfold_scalar,
    /// The length of every array, at most 4,000,000,000. With 0, the pointers may be NULL.
    pub count: u64,
    /// The keys.
    pub keys: *const c_void,
    /// Gets the sorted keys. May be NULL if `sorted_values` or `order` is all that you want.
    pub sorted_keys: *mut c_void,
    /// NULL, or a value for each key, of `value_bytes` each.
    pub values: *const c_void,
    /// Gets the values in the order of the sorted keys.
    pub sorted_values: *mut c_void,
    /// NULL, or gets the argsort: `sorted_keys[i]` is `keys[order[i] - index_base]`. Not together with values.
    pub order: *mut u32,
    /// 4 or 8 with values, and otherwise 0.
    pub value_bytes: u32,
    /// 1 to put the greatest key first. Equal keys keep their order in either direction.
    pub descending: u32,
    /// 1 if `key_bits` is set.
    pub has_key_bits: u32,
    /// Promises that every key is an integer from 0 to 2^key_bits - 1, which saves work; one that is not is an error.
    /// The type's full width promises nothing.
    pub key_bits: u32,
    /// 0 or 1: where `order` and the segments' offsets count from.
    pub index_base: u32,
    /// Leave it 0.
    pub reserved: u32,
}

/// Runs of adjacent keys, each sorted on its own. Give `length`, or else `offsets`, `offset_type` and `count`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_segments {
    pub size: u32,
    /// `CELLFOLD_U32`, `CELLFOLD_U64`, `CELLFOLD_I32` or `CELLFOLD_I64`.
    pub offset_type: cellfold_scalar,
    /// The number of segments, at most 4,000,000,000. With `length` it may be left 0.
    pub count: u64,
    /// `count + 1` offsets in context memory that never descend, such as a cell list's `start`. Segment `s` is the keys
    /// from `offsets[s]` up to `offsets[s + 1]`. Keys before the first segment or after the last keep their places.
    pub offsets: *const c_void,
    /// The length of every segment, which divides the number of keys.
    pub length: u64,
}

fn read_key_type(name: &str, scalar: cellfold_scalar) -> Result<KeyType> {
    let types = [
        (CELLFOLD_F32, KeyType::F32),
        (CELLFOLD_F64, KeyType::F64),
        (CELLFOLD_U32, KeyType::U32),
        (CELLFOLD_I32, KeyType::I32),
        (CELLFOLD_U64, KeyType::U64),
        (CELLFOLD_I64, KeyType::I64),
    ];
    choice(name, scalar, &types, "CELLFOLD_U32, _I32, _F32, _U64, _I64 or _F64")
}

fn read_value_bytes(bytes: u32) -> Result<usize> {
    ensure!(matches!(bytes, 0 | 4 | 8), InvalidArgument, "value_bytes is {bytes}; use 4 or 8, or 0 without values");
    Ok(bytes as usize)
}

fn read_payload(sort: &cellfold_sort) -> Result<Payload> {
    let (bytes, from, to) = (read_value_bytes(sort.value_bytes)?, sort.values, sort.sorted_values);
    if bytes == 0 {
        ensure!(
            from.is_null() && to.is_null(),
            InvalidArgument,
            "sort.value_bytes is 0 but there are values; use 4 or 8"
        );
        return Ok(if sort.order.is_null() { Payload::None } else { Payload::Order(sort.order) });
    }
    ensure!(
        sort.order.is_null(),
        InvalidArgument,
        "both sort.order and sort.value_bytes are set; ask for the order alone, and move the values by it"
    );
    Ok(Payload::Values { bytes, from: from.cast(), to: to.cast() })
}

fn read_segments(given: cellfold_segments, keys: u64) -> Result<Segments> {
    let cellfold_segments { offset_type, count, offsets, length, .. } = given;
    if length > 0 {
        ensure!(offsets.is_null(), InvalidArgument, "segments has both a length and offsets; give one of them");
        ensure!(
            count == 0 || count.checked_mul(length) == Some(keys),
            InvalidArgument,
            "segments.count is {count} and segments.length is {length}, but there are {keys} keys"
        );
        return Ok(Segments::Length(length as usize));
    }
    if offsets.is_null() && keys == 0 {
        return Ok(Segments::Whole);
    }
    ensure!(!offsets.is_null(), InvalidArgument, "segments has neither a length nor offsets; give one of them");
    let sizes = [(CELLFOLD_U32, 4), (CELLFOLD_I32, 4), (CELLFOLD_U64, 8), (CELLFOLD_I64, 8)];
    let bytes = choice("segments.offset_type", offset_type, &sizes, "CELLFOLD_U32, _I32, _U64 or _I64")?;
    if count == 0 {
        ensure!(keys == 0, InvalidArgument, "segments.count is 0 but there are {keys} keys; count the segments");
        return Ok(Segments::Whole);
    }
    Ok(Segments::Offsets { first: offsets.cast(), bytes, count: checked_count("segments.count", count)? })
}

fn read_request(sort: cellfold_sort, segments: Segments) -> Result<Request> {
    let (key_type, bits) = (read_key_type("sort.key_type", sort.key_type)?, sort.key_bits);
    let has_bits = flag("sort.has_key_bits", sort.has_key_bits)?;
    ensure!(has_bits || bits == 0, InvalidArgument, "sort.key_bits is {bits} but has_key_bits is 0; set it to 1");
    check_reserved("sort", sort.reserved)?;
    Ok(Request {
        key_type,
        key_bits: if has_bits { bits } else { key_type.bits() },
        keys_fit: false,
        descending: flag("sort.descending", sort.descending)?,
        index_base: checked_index_base(sort.index_base)?,
        count: checked_count("sort.count", sort.count)?,
        keys: sort.keys.cast(),
        sorted_keys: sort.sorted_keys.cast(),
        payload: read_payload(&sort)?,
        segments,
    })
}

/// Creates a sorter, which holds little until it sorts or reserves. Waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_sorter_create(
    context: *mut cellfold_context,
    sorter: *mut *mut cellfold_sorter,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { create("sorter", sorter, || Sorter::new(read_context(context)?).map(cellfold_sorter)) })
}

/// Frees the sorter. NULL is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_sorter_destroy(sorter: *mut cellfold_sorter) {
    // SAFETY: the header's contract.
    unsafe { destroy(sorter) }
}

/// Makes room, so that no sort of up to `count` keys of this type allocates or waits, whatever its segments.
/// `value_bytes` is 0, 4 or 8; an order takes 4. Waits if the sorter has to grow.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_sorter_reserve(
    sorter: *mut cellfold_sorter,
    count: u64,
    key_type: cellfold_scalar,
    value_bytes: u32,
) -> cellfold_status {
    guard(|| {
        let (count, key_bytes) = (checked_count("count", count)?, read_key_type("key_type", key_type)?.bytes());
        let room = Room { count, key_bytes, value_bytes: read_value_bytes(value_bytes)? };
        // SAFETY: the header's contract.
        unsafe { handle_mut("sorter", sorter) }?.0.reserve(room)
    })
}

/// Sorts the whole array, or with `segments` each of them; it may be NULL. The sort is stable, so the result is the same
/// on every back end and thread count. Waits only if the sorter has to grow.
///
/// After a failure the inputs still hold every key with its value, though a sort in place on the GPU may have moved
/// some; separate outputs hold nothing of use. On the GPU a bad offset or key is reported through the status word, by
/// the next waiting call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_sorter_sort(
    sorter: *mut cellfold_sorter,
    sort: *const cellfold_sort,
    segments: *const cellfold_segments,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let (sorter, sort) = (&mut handle_mut("sorter", sorter)?.0, read_struct("sort", sort)?);
        let segments = if segments.is_null() {
            Segments::Whole
        } else {
            read_segments(read_struct("segments", segments)?, sort.count)?
        };
        let request = read_request(sort, segments)?;
        request.check(sorter.context())?;
        sorter.sort(&request)
    })
}

/// Gives the bytes of context memory that the sorter holds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_sorter_bytes_held(
    sorter: *const cellfold_sorter,
    bytes: *mut u64,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { write("bytes", bytes, handle("sorter", sorter)?.0.bytes_held() as u64) })
}
