//! Finds the nodes that some roots reach.

use super::address_table::AddressTable;
use super::layout::{NodeLayout, POINTER_BYTES};
use crate::nodes::can_be_node;
use crate::runtime::{Buffer, Error, MAX_COUNT, Result, ensure, error, simd, vectors};
use std::ops::Range;
use std::ptr::with_exposed_provenance;

/// About this many pointers are read before any is looked up, so that their cache misses overlap.
const BATCH_POINTERS: usize = 256;
/// The most addresses that are remembered outside the table. They fit the second-level cache.
const MOST_RECENT: usize = 1 << 15;

/// The nodes' addresses and numbers, in an order that does not depend on the addresses.
///
/// # Safety
/// Each root, and each pointer of a node reached, is null or leads to a live node.
pub unsafe fn breadth_first(
    layout: &NodeLayout,
    roots: &[*mut u8],
    likely_count: usize,
) -> Result<(Vec<usize>, AddressTable)> {
    let table = AddressTable::with_room(likely_count.max(roots.len()), layout.node_bytes)?;
    let mut search = Search { layout, table, found: Vec::new() };
    vectors::reserve(&mut search.found, likely_count)?;
    for (index, &root) in roots.iter().enumerate().filter(|(_, root)| !root.is_null()) {
        let met = search.meet(root.expose_provenance())?;
        ensure!(
            met,
            InvalidArgument,
            "nodes.roots[{index}] is {root:p}, where no such node can start; give a node or NULL"
        );
    }
    let per_node = layout.pointers.iter().map(|field| field.count).sum::<usize>().max(1);
    let (step, mut done) = (BATCH_POINTERS.div_ceil(per_node), 0);
    let (mut recent, mut candidates) = (Buffer::host(), Buffer::host());
    candidates.reserve(step * per_node)?;
    while done < search.found.len() {
        let batch = done..search.found.len().min(done + step);
        done = batch.end;
        let remembered = search.found.len().max(likely_count).max(step).next_power_of_two().min(MOST_RECENT);
        recent.reserve(remembered)?;
        // SAFETY: the caller's promise.
        unsafe {
            let candidates =
                search.sift(batch.clone(), recent.slice_mut(remembered), candidates.slice_mut(step * per_node));
            candidates.iter().for_each(|&address| search.table.prefetch(address));
            for &address in candidates {
                if !search.meet(address)? {
                    return Err(search.blame(batch, address));
                }
            }
        }
    }
    Ok((search.found, search.table))
}

struct Search<'a> {
    layout: &'a NodeLayout,
    table: AddressTable,
    found: Vec<usize>,
}

/// # Safety
/// A pointer lies there.
#[inline(always)]
unsafe fn read_pointer(address: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { with_exposed_provenance::<usize>(address).read() }
}

impl Search<'_> {
    /// The addresses that these nodes lead to, less those seen lately, which in a mesh are most. It has no branch on
    /// the data.
    ///
    /// # Safety
    /// The nodes are live. The length of `recent` is a power of two.
    unsafe fn sift<'a>(&self, nodes: Range<usize>, recent: &mut [usize], candidates: &'a mut [usize]) -> &'a [usize] {
        let (last, shift, mut count) = (recent.len() - 1, self.layout.node_bytes.ilog2(), 0);
        for node in nodes.clone() {
            let (address, later) = (self.found[node], self.found[(node + nodes.len()).min(self.found.len() - 1)]);
            for field in &self.layout.pointers {
                let bytes = later + field.offset..later + field.offset + field.count * POINTER_BYTES;
                let lines = bytes.start / simd::LINE..bytes.end.div_ceil(simd::LINE);
                lines.for_each(|line| simd::prefetch(with_exposed_provenance::<u8>(line * simd::LINE)));
                for offset in field.offsets() {
                    // SAFETY: the caller's promise, and the layout's pointers lie aligned within a node.
                    let pointer = unsafe { read_pointer(address + offset) };
                    let target = pointer.wrapping_sub(field.target);
                    // Zero stands for nothing here, so a pointer that leads to it always goes on, to be refused.
                    let noted = if pointer == 0 { 0 } else { target };
                    let seen = std::mem::replace(&mut recent[noted >> shift & last], noted) == noted;
                    candidates[count] = target;
                    count += usize::from((pointer != 0) & (!seen | (target == 0)));
                }
            }
        }
        &candidates[..count]
    }

    /// False if the address cannot be a node's.
    #[inline(always)]
    fn meet(&mut self, address: usize) -> Result<bool> {
        if self.table.get(address).is_some() {
            return Ok(true);
        }
        let aligned = address.is_multiple_of(POINTER_BYTES) || self.layout.pointers.is_empty();
        if !aligned || !can_be_node(address) {
            return Ok(false);
        }
        let count = self.found.len();
        ensure!((count as u64) < MAX_COUNT, Limit, "the roots reach more nodes than the limit of {MAX_COUNT}");
        self.found
            .try_reserve(1)
            .map_err(|_| error!(OutOfMemory, "no memory to list over {count} nodes; free some"))?;
        self.found.push(address);
        self.table.push(address).map(|()| true)
    }

    /// Names the first pointer of these nodes that leads to `bad`.
    ///
    /// # Safety
    /// The nodes are live.
    unsafe fn blame(&self, nodes: Range<usize>, bad: usize) -> Error {
        let fields =
            || self.layout.pointers.iter().flat_map(|field| field.offsets().map(|offset| (offset, field.target)));
        let mut places =
            nodes.flat_map(|node| fields().map(move |(offset, target)| (node, offset, bad.wrapping_add(target))));
        let holds = |&(node, offset, pointer): &_| {
            // SAFETY: the caller's promise.
            pointer != 0 && pointer == unsafe { read_pointer(self.found[node] + offset) }
        };
        let (node, offset, pointer): (usize, usize, usize) = places.find(holds).expect("one of them gave the address");
        error!(
            InvalidData,
            "the pointer at offset {offset} of node {} (at {:#x}) is {pointer:#x}, where no such node can be; set unused \
             pointers to NULL",
            node + self.layout.index_base as usize,
            self.found[node]
        )
    }
}
