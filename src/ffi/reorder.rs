//! Applying an order, and renumbering through it.

use super::arguments::{check_reserved, create, destroy, flag, handle, handle_mut, read_each, read_struct, write};
use super::context::{cellfold_context, read_context};
use super::status::{cellfold_status, guard};
use crate::reorder::{Array, List, MAX_ELEMENT_BYTES, MAX_WIDTH, Order, Reorderer, Request, Rows};
use crate::runtime::{Name, Result, checked_count, checked_index_base, ensure};
use std::ffi::c_void;
use std::fmt::Arguments;

/// The scratch for reorderings. It keeps no result.
pub struct cellfold_reorderer(Reorderer);

/// An order from anywhere, such as a Hilbert view's `order`, a cell list's `index` or an argsort:
/// `new[i] = old[entries[i]]`. Entries may repeat only if it is applied forward, to separate outputs, with no lists.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_order {
    pub size: u32,
    /// 4 or 8; 0 is 4.
    pub entry_bytes: u32,
    /// The number of entries, at most 4,000,000,000.
    pub count: u64,
    /// Packed, in context memory.
    pub entries: *const c_void,
    /// The number of elements that the entries pick among; 0 is `count`. Another number needs separate outputs.
    pub source_count: u64,
    /// 0 or 1: where the entries count from.
    pub index_base: u32,
    /// 1 to undo the order: `new[entries[i]] = old[i]`. Elements of `new` that no entry picks keep their bytes.
    pub inverse: u32,
}

/// An array to move: a plain one, whole structs, or one field of each. It is in context memory, at any alignment.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_array {
    pub size: u32,
    /// The size of an element, from 1 to 2^30.
    pub element_bytes: u32,
    /// The first old element. It is written only if `to` is the same or a list lies in it.
    pub from: *const c_void,
    /// The first new element: `from` itself to move in place, or else apart from every other array of the call.
    pub to: *mut c_void,
    /// Bytes from one old element to the next; it may be negative. 0 means packed.
    pub from_stride: isize,
    /// Likewise for the new elements. In place it is `from_stride`, or 0.
    pub to_stride: isize,
}

/// Stored indices of elements, in context memory: bonds, angles, a mesh's elements, or a `next` field of a struct.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_index_list {
    pub size: u32,
    /// 4 or 8, signed or not; 0 is 4.
    pub index_bytes: u32,
    /// The number of records, at most 4,000,000,000.
    pub count: u64,
    /// The first record's first index, aligned for its size.
    pub indices: *mut c_void,
    /// Bytes from one record to the next; it may be negative. 0 means packed.
    pub stride: isize,
    /// The value that points nowhere, such as -1, or 0 with base 1. It stays, and replaces the indices of elements that
    /// the order leaves out.
    pub none: i64,
    /// 1 if `none` is set.
    pub has_none: u32,
    /// The adjacent indices in a record, such as 2 for a bond, up to 65536; 0 is 1.
    pub width: u32,
    /// 0 or 1: where these indices count from.
    pub index_base: u32,
    /// Leave it 0.
    pub reserved: u32,
}

fn read_integer_bytes(name: impl Name, bytes: u32) -> Result<usize> {
    ensure!(matches!(bytes, 0 | 4 | 8), InvalidArgument, "{name} is {bytes}; use 4 or 8");
    Ok(bytes.max(4) as usize)
}

fn read_order(given: cellfold_order) -> Result<Order> {
    let count = checked_count("order.count", given.count)?;
    let source_count = checked_count("order.source_count", given.source_count)?;
    Ok(Order {
        entries: given.entries.cast(),
        entry_bytes: read_integer_bytes("order.entry_bytes", given.entry_bytes)?,
        count,
        source_count: if source_count == 0 { count } else { source_count },
        index_base: checked_index_base(given.index_base)?,
        inverse: flag("order.inverse", given.inverse)?,
    })
}

pub(super) fn read_element_bytes(name: impl Name, given: u32) -> Result<usize> {
    let bytes = given as usize;
    ensure!(bytes > 0, InvalidArgument, "{name}.element_bytes is 0; give the size of an element");
    ensure!(
        bytes <= MAX_ELEMENT_BYTES,
        Limit,
        "{name}.element_bytes is {bytes}, past the limit of {MAX_ELEMENT_BYTES}"
    );
    Ok(bytes)
}

pub(super) fn read_array(name: Arguments, given: cellfold_array) -> Result<Array> {
    let bytes = read_element_bytes(name, given.element_bytes)?;
    let from = Rows::new(given.from.cast_mut().cast(), given.from_stride, bytes);
    let in_place = given.from == given.to && given.to_stride == 0;
    Ok(Array { from, to: if in_place { from } else { Rows::new(given.to.cast(), given.to_stride, bytes) } })
}

fn read_list(name: Arguments, given: cellfold_index_list) -> Result<List> {
    let (width, none) = (given.width.max(1) as usize, given.none);
    let index_bytes = read_integer_bytes(format_args!("{name}.index_bytes"), given.index_bytes)?;
    let has_none = flag(format_args!("{name}.has_none"), given.has_none)?;
    ensure!(has_none || none == 0, InvalidArgument, "{name}.none is {none} but has_none is 0; set it to 1");
    let fits = index_bytes == 8 || (i32::MIN.into()..=u32::MAX.into()).contains(&none);
    ensure!(fits, InvalidArgument, "{name}.none is {none}, which 4 bytes cannot hold; check index_bytes");
    ensure!(width <= MAX_WIDTH, Limit, "{name}.width is {width}, past the limit of {MAX_WIDTH}; use more records");
    check_reserved(name, given.reserved)?;
    Ok(List {
        records: Rows::new(given.indices.cast(), given.stride, width * index_bytes),
        count: checked_count(format_args!("{name}.count"), given.count)?,
        index_bytes,
        index_base: checked_index_base(given.index_base)?,
        none: has_none.then_some(none as u64 & u64::MAX >> (64 - 8 * index_bytes)),
    })
}

/// Creates a reorderer, which holds little until it works or reserves. Waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_reorderer_create(
    context: *mut cellfold_context,
    reorderer: *mut *mut cellfold_reorderer,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        create("reorderer", reorderer, || Reorderer::new(read_context(context)?).map(cellfold_reorderer))
    })
}

/// Frees the reorderer. NULL is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_reorderer_destroy(reorderer: *mut cellfold_reorderer) {
    // SAFETY: the header's contract.
    unsafe { destroy(reorderer) }
}

/// Makes room, so that no call on up to `count` elements allocates or waits. `element_bytes` is the largest element that
/// moves in place, or 0. Waits if the reorderer has to grow.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_reorderer_reserve(
    reorderer: *mut cellfold_reorderer,
    count: u64,
    element_bytes: u32,
) -> cellfold_status {
    guard(|| {
        let count = checked_count("count", count)?;
        // SAFETY: the header's contract.
        unsafe { handle_mut("reorderer", reorderer) }?.0.reserve(count, element_bytes.max(4) as usize)
    })
}

/// Moves `arrays` by the order, and renumbers `lists` where they lie so that each index follows its element. Both are
/// host arrays of up to 4096 descriptors, and either may be empty. Lists are renumbered first, so one may be a field of
/// the elements that move. Waits only if the reorderer has to grow.
///
/// The order and every list are checked before anything changes. On the GPU a bad entry or index is reported through the
/// status word, by the next waiting call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_reorderer_apply(
    reorderer: *mut cellfold_reorderer,
    order: *const cellfold_order,
    arrays: *const cellfold_array,
    array_count: usize,
    lists: *const cellfold_index_list,
    list_count: usize,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let reorderer = &mut handle_mut("reorderer", reorderer)?.0;
        let request = Request {
            order: read_order(read_struct("order", order)?)?,
            arrays: &read_each("arrays", arrays, array_count, read_array)?,
            lists: &read_each("lists", lists, list_count, read_list)?,
        };
        request.check(reorderer.context())?;
        reorderer.run(&request)
    })
}

/// Gives the bytes of context memory that the reorderer holds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_reorderer_bytes_held(
    reorderer: *const cellfold_reorderer,
    bytes: *mut u64,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { write("bytes", bytes, handle("reorderer", reorderer)?.0.bytes_held() as u64) })
}
