//! Pointer lists.

use super::arguments::{create, destroy, flag, handle, handle_mut, read_struct, write, write_struct};
use super::context::{cellfold_context, read_context};
use super::nodes::{cellfold_field, read_blocks, read_fields};
use super::status::{cellfold_status, guard};
use crate::links::pointers::{FlatPointerLists, PointerLayout, PointerLists};
use crate::runtime::Result;
use std::ffi::c_void;

/// Lists the nodes of pointer lists, and copies their fields to arrays and back. It owns its result and its scratch.
pub struct cellfold_pointer_lists(FlatPointerLists);

/// Lists of your own structs, linked by pointers. All of it is in host memory, on either kind of context. Of a doubly
/// linked list, describe one direction.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_pointer_links {
    pub size: u32,
    /// 0: each head points to a list's first node, and NULL ends the list. 1: each head points to a list's sentinel,
    /// and the list ends when it comes back there. Only a sentinel's `next` is read, so it need not be a whole node.
    pub circular: u32,
    /// 0 or 1: where `start`, and the lists in messages, count from.
    pub index_base: u32,
    /// The `sizeof` of a node.
    pub node_bytes: u32,
    /// The `offsetof` of the pointer to the next node.
    pub next_offset: usize,
    /// Where in a node the heads and links point: 0 for its start, or the `offsetof` of the member that chains an
    /// intrusive list.
    pub link_offset: usize,
    /// The number of lists, at most 4,000,000,000.
    pub list_count: u64,
    /// The address of the first list's head, which is itself a pointer.
    pub heads: *const c_void,
    /// Bytes from one head to the next; it may be negative. 0 means an array of pointers.
    pub heads_stride: isize,
    /// The number of arrays that hold all the nodes, such as one pool, or 0 if nodes may lie anywhere. With blocks,
    /// each pointer is checked before it is followed, and even one list is walked in parallel; the `next` of every node
    /// in them is read. Without blocks a dangling pointer cannot be detected: it is followed, as your own code would.
    pub block_count: usize,
    /// The first node of each block. A sentinel may lie inside the blocks or outside.
    pub blocks: *const *mut c_void,
    /// The number of nodes in each block.
    pub block_lengths: *const u64,
}

/// Pointer lists as arrays. The arrays belong to the handle, and hold until its next flatten.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_pointer_lists_view {
    pub size: u32,
    /// As in the links.
    pub index_base: u32,
    pub list_count: u64,
    /// The nodes in all the lists, without sentinels.
    pub count: u64,
    /// `list_count + 1` entries in context memory. List `l` holds entries `start[l]` up to `start[l + 1]` of `nodes`
    /// and of each field's array.
    pub start: *const u32,
    /// The same entries in host memory.
    pub host_start: *const u32,
    /// In host memory: the address of each node's struct, list by list, each list from its head to its tail.
    pub nodes: *const *mut c_void,
}

/// # Safety
/// `links` is null or as the header describes it.
unsafe fn read_links(links: *const cellfold_pointer_links) -> Result<PointerLists> {
    // SAFETY: the caller's promise.
    unsafe {
        let given = read_struct("links", links)?;
        let layout = PointerLayout {
            is_circular: flag("links.circular", given.circular)?,
            index_base: given.index_base,
            node_bytes: given.node_bytes as usize,
            next_offset: given.next_offset,
            link_offset: given.link_offset,
            list_count: given.list_count,
            heads: given.heads.cast(),
            heads_stride: given.heads_stride,
        };
        let blocks =
            || read_blocks("links", given.node_bytes as usize, given.blocks, given.block_lengths, given.block_count);
        PointerLists::new(layout, || (given.block_count > 0).then(blocks).transpose())
    }
}

/// Creates a handle with an empty result. Its work runs on the context's host threads, which
/// `cellfold_context_set_threads` sets for a CUDA context too; the context decides where the fields' arrays live.
/// Waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_pointer_lists_create(
    context: *mut cellfold_context,
    lists: *mut *mut cellfold_pointer_lists,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        create("lists", lists, || FlatPointerLists::new(read_context(context)?).map(cellfold_pointer_lists))
    })
}

/// Frees the handle and its result. NULL is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_pointer_lists_destroy(lists: *mut cellfold_pointer_lists) {
    // SAFETY: the header's contract.
    unsafe { destroy(lists) }
}

/// Lists the nodes, at most 4,000,000,000, and changes none. A cycle that misses the sentinel, a tail that two lists
/// share, and a pointer outside the blocks or off `link_offset` are errors that name a node. A failure leaves no lists.
/// Waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_pointer_lists_flatten(
    lists: *mut cellfold_pointer_lists,
    links: *const cellfold_pointer_links,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let flat = &mut handle_mut("lists", lists)?.0;
        read_links(links).and_then(|links| flat.flatten(&links)).inspect_err(|_| drop(flat.clear()))
    })
}

/// Copies fields of the listed nodes to your arrays, in the order of the view's `nodes`. `fields` is in host memory.
/// No link is followed, so one flatten serves for as long as its nodes live. Waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_pointer_lists_read_fields(
    lists: *mut cellfold_pointer_lists,
    fields: *const cellfold_field,
    field_count: usize,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { handle_mut("lists", lists)?.0.read_fields(&read_fields(fields, field_count)?) })
}

/// Copies your arrays back to these fields of the listed nodes, and changes no other byte. It first waits and reports
/// as `cellfold_context_synchronize` does; after such a report or a bad argument, nothing has been written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_pointer_lists_write_fields(
    lists: *mut cellfold_pointer_lists,
    fields: *const cellfold_field,
    field_count: usize,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { handle_mut("lists", lists)?.0.write_fields(&read_fields(fields, field_count)?) })
}

/// Fills `view`, whose `size` you set, for the last flatten. Never waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_pointer_lists_get_view(
    lists: *const cellfold_pointer_lists,
    view: *mut cellfold_pointer_lists_view,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let result = handle("lists", lists)?.0.view();
        let filled = cellfold_pointer_lists_view {
            size: 0,
            index_base: result.index_base,
            list_count: result.list_count as u64,
            count: result.count as u64,
            start: result.start,
            host_start: result.host_start,
            nodes: result.nodes.cast(),
        };
        write_struct("view", view, filled)
    })
}

/// Gives the bytes of host and context memory that the handle holds: its result and its scratch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_pointer_lists_bytes_held(
    lists: *const cellfold_pointer_lists,
    bytes: *mut u64,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { write("bytes", bytes, handle("lists", lists)?.0.bytes_held() as u64) })
}
