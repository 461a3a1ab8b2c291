//! Index lists.

use super::arguments::{
    check_reserved, choice, create, destroy, flag, handle, handle_mut, read_struct, read_struct_or_zeros, write,
    write_struct,
};
use super::context::{cellfold_context, read_context};
use super::geometry::{CELLFOLD_I32, CELLFOLD_I64, CELLFOLD_U32, CELLFOLD_U64, cellfold_scalar};
use super::status::{cellfold_status, guard};
use crate::links::{FlatLists, IndexLayout, IndexLists, LinkColumn, LinkType, Options};
use crate::runtime::{Context, Result};
use std::ffi::c_void;

/// Turns index lists into arrays, and arrays into index lists. It owns its result and its scratch.
pub struct cellfold_lists(FlatLists);

/// The list and the rank of a node that no head reaches.
pub const CELLFOLD_UNLISTED: u32 = 0xffff_ffff;
const _: () = assert!(CELLFOLD_UNLISTED == crate::links::LINKS_END);

/// Singly linked lists whose links are indices into one pool of nodes, such as the `head` and `next` of a cell list.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_links {
    pub size: u32,
    /// The type of `next` and `heads`: `CELLFOLD_I32`, `CELLFOLD_U32`, `CELLFOLD_I64` or `CELLFOLD_U64`.
    pub scalar: cellfold_scalar,
    /// The nodes in the pool, at most 4,000,000,000.
    pub count: u64,
    /// The first node's link, in context memory. Only `cellfold_lists_link` writes it.
    pub next: *mut c_void,
    /// Bytes from one node's link to the next one's; it may be negative. 0 means packed.
    pub next_stride: isize,
    /// The number of heads, at most 4,000,000,000.
    pub list_count: u64,
    /// Each list's first node, or `end` for an empty list; in context memory. Only `cellfold_lists_link` writes it.
    pub heads: *mut c_void,
    /// As `next_stride`.
    pub heads_stride: isize,
    /// The link that ends a list, usually -1 with base 0 and 0 with base 1. For an unsigned type -1 is its largest
    /// value. If it is a node's index, that node is in no list.
    pub end: i64,
    /// 0 or 1: the index of the first node. Results and messages count nodes, lists, ranks and offsets from it too.
    pub index_base: u32,
    /// Leave it 0.
    pub reserved: u32,
}

/// Options of a `cellfold_lists`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_lists_options {
    pub size: u32,
    /// 1 to get the view's `list`.
    pub keep_lists: u32,
    /// 1 to get the view's `rank`.
    pub keep_ranks: u32,
}

/// Lists as arrays. The arrays are in context memory and belong to the handle; each flatten overwrites them. They move
/// only when a flatten or a reserve is larger than any before. A kernel can take the view by value.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_lists_view {
    pub size: u32,
    /// As in the links.
    pub index_base: u32,
    /// The nodes in the pool.
    pub count: u64,
    /// One word: the number of lists. `cellfold_lists_get_counts` brings it to the host.
    pub list_count: *const u32,
    /// One word: the number of nodes in the lists, and so in `order`.
    pub listed_count: *const u32,
    /// An entry for each list, and one more. List `l` holds entries `start[l]` up to `start[l + 1]` of `order`.
    pub start: *const u32,
    /// The nodes, list by list, each list from its head to its tail.
    pub order: *const u32,
    /// NULL, or the list of each node in the pool, or `CELLFOLD_UNLISTED`.
    pub list: *const u32,
    /// NULL, or each node's place in its list, or `CELLFOLD_UNLISTED`.
    pub rank: *const u32,
}

/// # Safety
/// `links` is null or as the header describes it.
unsafe fn read_links(context: &Context, links: *const cellfold_links) -> Result<IndexLists> {
    // SAFETY: the caller's promise.
    let given = unsafe { read_struct("links", links)? };
    check_reserved("links", given.reserved)?;
    let types = [CELLFOLD_U32, CELLFOLD_I32, CELLFOLD_U64, CELLFOLD_I64].map(|scalar| {
        let is_wide = matches!(scalar, CELLFOLD_U64 | CELLFOLD_I64);
        (scalar, LinkType { is_wide, is_signed: matches!(scalar, CELLFOLD_I32 | CELLFOLD_I64) })
    });
    let names = "CELLFOLD_I32, CELLFOLD_U32, CELLFOLD_I64 or CELLFOLD_U64";
    let layout = IndexLayout {
        link_type: choice("links.scalar", given.scalar, &types, names)?,
        count: given.count,
        list_count: given.list_count,
        next: LinkColumn { first: given.next.cast(), stride: given.next_stride },
        heads: LinkColumn { first: given.heads.cast(), stride: given.heads_stride },
        end: given.end,
        index_base: given.index_base,
    };
    // SAFETY: the caller's promise.
    unsafe { IndexLists::new(context, layout) }
}

/// Creates a handle with an empty result. `options` may be NULL. Waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_lists_create(
    context: *mut cellfold_context,
    options: *const cellfold_lists_options,
    lists: *mut *mut cellfold_lists,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        create("lists", lists, || {
            let given = read_struct_or_zeros("options", options)?;
            let options = Options {
                keep_lists: flag("options.keep_lists", given.keep_lists)?,
                keep_ranks: flag("options.keep_ranks", given.keep_ranks)?,
            };
            FlatLists::new(read_context(context)?, options).map(cellfold_lists)
        })
    })
}

/// Frees the handle and its result. NULL is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_lists_destroy(lists: *mut cellfold_lists) {
    // SAFETY: the header's contract.
    unsafe { destroy(lists) }
}

/// Makes room, so that no call with up to `count` nodes and `list_count` heads allocates or waits. A `list_count` of 0
/// makes room to find the heads. If the handle has to grow, this waits and the result is emptied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_lists_reserve(
    lists: *mut cellfold_lists,
    count: u64,
    list_count: u64,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { handle_mut("lists", lists)?.0.reserve(count, (list_count > 0).then_some(list_count)) })
}

/// Turns the lists into arrays. Nodes that no head reaches are left out, whatever their links hold. If `links.heads` is
/// NULL, every node that no link names is a head, and the lists come in the order of their heads.
///
/// A cycle, a tail that two lists share and a link out of range are errors that name a node; on the GPU they are
/// reported through the status word, by the next waiting call. A failure leaves no lists, and `start` says that each is
/// empty. The result is the same on every back end and thread count. Waits only if it has to grow.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_lists_flatten(
    lists: *mut cellfold_lists,
    links: *const cellfold_links,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let flat = &mut handle_mut("lists", lists)?.0;
        read_links(flat.context(), links).and_then(|links| flat.flatten(&links)).inspect_err(|_| drop(flat.clear()))
    })
}

/// The way back: writes `links.next` of every node in the lists, and `links.heads` unless it is NULL. `start` has
/// `links.list_count + 1` entries and `order` has `order_count`, of which `start` may use fewer. Both are in context
/// memory and laid out as in a `cellfold_lists_view`; a cell list's `start` and `index` fit too.
///
/// If `start` does not ascend, or a node is out of range or in `order` twice, nothing is written and the error is
/// reported as for `cellfold_lists_flatten`. The handle's result stays as it is. Waits only if it has to grow.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_lists_link(
    lists: *mut cellfold_lists,
    start: *const u32,
    order: *const u32,
    order_count: u64,
    links: *const cellfold_links,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let flat = &mut handle_mut("lists", lists)?.0;
        flat.link(start, order, order_count, &read_links(flat.context(), links)?)
    })
}

/// Fills `view`, whose `size` you set, for the last flatten. Never waits: on the GPU, read the arrays in stream order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_lists_get_view(
    lists: *const cellfold_lists,
    view: *mut cellfold_lists_view,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let result = handle("lists", lists)?.0.view();
        let filled = cellfold_lists_view {
            size: 0,
            index_base: result.index_base,
            count: result.count as u64,
            list_count: result.counts,
            listed_count: result.counts.wrapping_add(1),
            start: result.start,
            order: result.order,
            list: result.list,
            rank: result.rank,
        };
        write_struct("view", view, filled)
    })
}

/// Gives the number of lists, and of nodes in them. Waits, and then reports as `cellfold_context_synchronize` does; the
/// counts are 0 after any failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_lists_get_counts(
    lists: *const cellfold_lists,
    list_count: *mut u64,
    listed_count: *mut u64,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let give = |[lists, listed]: [u32; 2]| {
            write("list_count", list_count, lists.into()).and(write("listed_count", listed_count, listed.into()))
        };
        give([0; 2])?;
        give(handle("lists", lists)?.0.counts()?)
    })
}

/// Gives the bytes of context memory that the handle holds: its result and its scratch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_lists_bytes_held(lists: *const cellfold_lists, bytes: *mut u64) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { write("bytes", bytes, handle("lists", lists)?.0.bytes_held() as u64) })
}
