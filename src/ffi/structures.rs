//! Pointer structures.

use super::arguments::{create, destroy, handle, handle_mut, read_each, read_struct, slice, write, write_struct};
use super::context::{cellfold_context, read_context};
use super::nodes::{cellfold_field, read_blocks, read_fields};
use super::status::{cellfold_status, guard};
use crate::nodes::Blocks;
use crate::runtime::{Result, checked_count, ensure};
use crate::structures::{NodeLayout, PointerField, Source, Structure};
use std::ffi::c_void;

/// Mirrors structs in host memory that point at each other: as a copy in context memory whose pointers are valid there,
/// or as separate arrays with indices in place of pointers. Cycles, shared nodes and NULL are fine. It owns its result.
pub struct cellfold_structure(Structure);

/// The index that stands for NULL when indices count from 0. When they count from 1 it is 0.
pub const CELLFOLD_NO_NODE: u32 = 0xffff_ffff;
const _: () = assert!(CELLFOLD_NO_NODE == crate::structures::STRUCTURES_NO_NODE);

/// A pointer, or an array of pointers, from your struct to others of its type.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_pointer_field {
    pub size: u32,
    /// The number of pointers; 0 means 1.
    pub count: u32,
    /// The field's `offsetof`, a multiple of 8.
    pub offset: usize,
    /// The byte of a node that they point at: 0, or for an intrusive link the `offsetof` of that member.
    pub target_offset: usize,
}

/// Your struct. Pointers that it does not list are plain bytes, and stay as they are.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_node_layout {
    pub size: u32,
    /// 0 or 1: the index of the first node, in the arrays and in messages.
    pub index_base: u32,
    /// The struct's `sizeof`, at most 2^30.
    pub node_bytes: usize,
    /// In host memory.
    pub pointers: *const cellfold_pointer_field,
    /// The number of entries in `pointers`, at most 4096.
    pub pointer_count: usize,
}

/// Where your nodes are: give blocks or roots. All of it is host memory. At most 4,000,000,000 nodes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_structure_nodes {
    pub size: u32,
    /// The nodes in each block, if `block_lengths` is NULL; 0 means 1.
    pub block_length: u32,
    /// The first node of each block, an array of nodes. Nodes are numbered through the blocks in this order. Every
    /// pointer must be NULL or lead into a block, which is checked; give a sentinel a block of its own.
    pub blocks: *const *mut c_void,
    /// NULL, or the nodes in each block.
    pub block_lengths: *const u64,
    pub block_count: usize,
    /// Nodes, or NULL, from which all others are found and numbered, breadth first and by ascending offset. Every
    /// pointer is followed, so A DANGLING OR UNINITIALIZED POINTER CANNOT BE DETECTED and may crash the program. Nodes
    /// that were neighbors in an array need not be so in the result.
    pub roots: *const *mut c_void,
    pub root_count: usize,
}

/// A structure's result, which you may change. It holds until the next copy or split, and what the handle owns moves only
/// when that is larger than any before.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_structure_view {
    pub size: u32,
    /// As in the layout.
    pub index_base: u32,
    /// The number of nodes.
    pub count: u64,
    /// After a copy, an array of your structs in context memory; otherwise NULL.
    pub nodes: *mut c_void,
    /// After a split, a table in host memory with each field's array, which is in context memory; otherwise NULL.
    pub arrays: *const *mut c_void,
    /// The number of fields that were split.
    pub array_count: usize,
}

/// # Safety
/// `nodes` is null or as the header describes it.
unsafe fn read_source<'a>(nodes: *const cellfold_structure_nodes, node_bytes: usize) -> Result<Source<'a>> {
    // SAFETY: the caller's promise.
    unsafe {
        let given = read_struct("nodes", nodes)?;
        let block_count = checked_count("nodes.block_count", given.block_count as u64)?;
        let root_count = checked_count("nodes.root_count", given.root_count as u64)?;
        ensure!(
            block_count == 0 || root_count == 0,
            InvalidArgument,
            "nodes has both blocks and roots; give one or the other"
        );
        if root_count > 0 {
            slice("nodes.roots", given.roots.cast(), root_count).map(Source::Roots)
        } else if given.block_lengths.is_null() {
            let (blocks, length) = (slice("nodes.blocks", given.blocks, block_count)?, given.block_length.max(1));
            Blocks::new("nodes.blocks", node_bytes, blocks.iter().map(|block| (block.cast(), length.into())))
                .map(Source::Blocks)
        } else {
            read_blocks("nodes", node_bytes, given.blocks, given.block_lengths, block_count).map(Source::Blocks)
        }
    }
}

/// A failure leaves no result, even if the arguments could not be read.
///
/// # Safety
/// As the header describes the arguments.
unsafe fn mirror_with(
    structure: *mut cellfold_structure,
    nodes: *const cellfold_structure_nodes,
    mirror: impl FnOnce(&mut Structure, Source) -> Result<()>,
) -> cellfold_status {
    // SAFETY: the caller's promise.
    guard(|| unsafe {
        let structure = &mut handle_mut("structure", structure)?.0;
        structure.clear();
        mirror(structure, read_source(nodes, structure.node_bytes())?)
    })
}

/// Creates a handle for structs of this layout, with no result. Waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_structure_create(
    context: *mut cellfold_context,
    layout: *const cellfold_node_layout,
    structure: *mut *mut cellfold_structure,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        create("structure", structure, || {
            let given = read_struct("layout", layout)?;
            let pointers =
                read_each("layout.pointers", given.pointers, given.pointer_count, |_, field| Ok(field))?.into_iter();
            let pointers = pointers.map(|field| PointerField {
                offset: field.offset,
                count: field.count.max(1) as usize,
                target: field.target_offset,
            });
            let layout = NodeLayout::new(given.node_bytes, given.index_base, pointers.collect())?;
            Structure::new(read_context(context)?, layout).map(cellfold_structure)
        })
    })
}

/// Frees the handle and its result, but not your nodes. NULL is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_structure_destroy(structure: *mut cellfold_structure) {
    // SAFETY: the header's contract.
    unsafe { destroy(structure) }
}

/// Copies the nodes to one array in context memory, with their pointers leading into that array, so that code which
/// follows them runs there unchanged. Your nodes are only read. Waits. A failure leaves no result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_structure_copy(
    structure: *mut cellfold_structure,
    nodes: *const cellfold_structure_nodes,
) -> cellfold_status {
    // SAFETY: the header's contract.
    unsafe { mirror_with(structure, nodes, |structure, source| structure.copy(source)) }
}

/// Copies the chosen fields of the nodes to an array each. A field whose `array` is NULL gets one that the handle owns.
/// A field of `n` of the layout's pointers becomes `n` adjacent `uint32_t` indices for each node, so its array takes half
/// of `bytes` a node. `fields` is in host memory, and no two overlap. Otherwise as `cellfold_structure_copy`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_structure_split(
    structure: *mut cellfold_structure,
    nodes: *const cellfold_structure_nodes,
    fields: *const cellfold_field,
    field_count: usize,
) -> cellfold_status {
    // SAFETY: the header's contract.
    unsafe {
        mirror_with(structure, nodes, |structure, source| structure.split(source, &read_fields(fields, field_count)?))
    }
}

/// Writes the result, as it is now, to the nodes that it came from, which must still exist: every byte of a copy, or the
/// fields of a split. Pointers and indices become your own pointers again; if one leads to no node, nothing is written.
/// The result stays valid. Waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_structure_write_back(structure: *mut cellfold_structure) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { handle_mut("structure", structure)?.0.write_back() })
}

/// Translates `count` of your pointers to the start of a node, or NULL, such as a table of rows. `translated` gets
/// pointers into the copy, or after a split `uint32_t` indices. Each array may be in host or in context memory. If a
/// pointer leads to no node, nothing is written. Waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_structure_translate(
    structure: *mut cellfold_structure,
    pointers: *const c_void,
    count: u64,
    translated: *mut c_void,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        handle_mut("structure", structure)?.0.translate(pointers.cast_mut().cast(), translated.cast(), count, false)
    })
}

/// The reverse of `cellfold_structure_translate`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_structure_translate_back(
    structure: *mut cellfold_structure,
    translated: *const c_void,
    count: u64,
    pointers: *mut c_void,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        handle_mut("structure", structure)?.0.translate(pointers.cast(), translated.cast_mut().cast(), count, true)
    })
}

/// Fills `view`, whose `size` you set. Never waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_structure_get_view(
    structure: *const cellfold_structure,
    view: *mut cellfold_structure_view,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let result = handle("structure", structure)?.0.view();
        let filled = cellfold_structure_view {
            size: 0,
            index_base: result.index_base,
            count: result.count as u64,
            nodes: result.nodes.cast(),
            arrays: result.arrays.cast(),
            array_count: result.array_count,
        };
        write_struct("view", view, filled)
    })
}

/// Gives the bytes that the handle holds, in context and in host memory: its result and its scratch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellfold_structure_bytes_held(
    structure: *const cellfold_structure,
    bytes: *mut u64,
) -> cellfold_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { write("bytes", bytes, handle("structure", structure)?.0.bytes_held() as u64) })
}
