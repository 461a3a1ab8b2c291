//! The caller's nodes: declared in blocks, or found from roots.

use super::address_table::AddressTable;
use super::layout::{NodeLayout, POINTER_BYTES};
use crate::nodes::{Blocks, Nodes};
use crate::runtime::{MAX_COUNT, Result, ensure, error, simd};
use std::ptr::with_exposed_provenance_mut;

/// No node lies in the first page, so a pointer there is a marker such as `(node *)1`.
const LOWEST_ADDRESS: usize = 4096;
/// How many nodes ahead of the one in hand the search prefetches the table, and half as many as it does nodes.
const AHEAD: usize = 8;
/// Up to this many blocks, a binary search stays in the cache.
const FEW_BLOCKS: usize = 1024;

pub struct NodeSet {
    pub blocks: Blocks,
    /// Only where each block is one node.
    pub table: Option<AddressTable>,
}

impl NodeSet {
    /// `on_host` says whether the host will look addresses up.
    pub fn declared(blocks: Blocks, on_host: bool) -> Result<Self> {
        let (count, mut table) = (blocks.count(), None);
        if on_host && count == blocks.in_order().len() && count > FEW_BLOCKS {
            let table = table.insert(AddressTable::with_room(count)?);
            blocks.in_order().iter().try_for_each(|block| table.push(block.address))?;
        }
        Ok(Self { blocks, table })
    }

    /// Numbers the nodes breadth first, so that the order does not depend on their addresses.
    ///
    /// # Safety
    /// Each root, and each pointer of a node reached, is null or leads to a live node.
    pub unsafe fn reached(layout: &NodeLayout, roots: &[*mut u8], on_host: bool) -> Result<Self> {
        let mut search = Search { layout, table: AddressTable::with_room(roots.len())?, found: Vec::new() };
        for (index, &root) in roots.iter().enumerate().filter(|(_, root)| !root.is_null()) {
            let met = search.meet(root.expose_provenance())?;
            ensure!(
                met,
                InvalidArgument,
                "nodes.roots[{index}] is {root:p}, where no such node can start; give a node or NULL"
            );
        }
        let mut next = 0;
        while next < search.found.len() {
            // SAFETY: the caller's promise.
            unsafe { search.expand(next)? };
            next += 1;
        }
        let singles = search.found.iter().map(|&address| (with_exposed_provenance_mut(address), 1));
        let blocks = Blocks::new("nodes that the roots reach", layout.node_bytes, singles)?;
        Ok(Self { blocks, table: on_host.then_some(search.table) })
    }

    pub fn bytes(&self) -> usize {
        2 * size_of_val(self.blocks.in_order()) + self.table.as_ref().map_or(0, AddressTable::bytes)
    }
}

struct Search<'a> {
    layout: &'a NodeLayout,
    table: AddressTable,
    found: Vec<usize>,
}

impl Search<'_> {
    /// False if the address cannot be a node's.
    #[inline(always)]
    fn meet(&mut self, address: usize) -> Result<bool> {
        if self.table.get(address).is_some() {
            return Ok(true);
        }
        let aligned = address.is_multiple_of(POINTER_BYTES) || self.layout.pointers.is_empty();
        if !aligned || !(LOWEST_ADDRESS..isize::MAX as usize).contains(&address) {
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

    /// # Safety
    /// The nodes found are live.
    unsafe fn expand(&mut self, node: usize) -> Result<()> {
        // SAFETY: the caller's promise, and the layout's pointers lie aligned within a node.
        let read = |address: usize| unsafe { with_exposed_provenance_mut::<usize>(address).read() };
        let (address, soon, later) =
            (self.found[node], self.found.get(node + AHEAD).copied(), self.found.get(node + 2 * AHEAD).copied());
        for field in &self.layout.pointers {
            for offset in field.offsets() {
                simd::prefetch(with_exposed_provenance_mut::<u8>(later.unwrap_or(address) + offset));
                self.table.prefetch(read(soon.unwrap_or(address) + offset).wrapping_sub(field.target));
                let pointer = read(address + offset);
                ensure!(
                    pointer == 0 || self.meet(pointer.wrapping_sub(field.target))?,
                    InvalidData,
                    "the pointer at offset {offset} of node {} (at {address:#x}) is {pointer:#x}, where no such node can \
                     be; set unused pointers to NULL",
                    node + self.layout.index_base as usize
                );
            }
        }
        Ok(())
    }
}
