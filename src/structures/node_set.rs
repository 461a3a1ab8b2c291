//! The caller's nodes: declared in blocks, or found from roots.

use super::address_table::AddressTable;
use super::layout::NodeLayout;
use super::search;
use crate::nodes::{Blocks, Nodes};
use crate::runtime::Result;
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;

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
            let table = table.insert(AddressTable::with_room(count, blocks.node_bytes())?);
            blocks.in_order().iter().try_for_each(|block| table.push(block.address))?;
        }
        Ok(Self { blocks, table })
    }

    /// The `last` nodes lend their memory, and their count spares the table from growing.
    ///
    /// # Safety
    /// Each root, and each pointer of a node reached, is null or leads to a live node.
    pub unsafe fn reached(layout: &NodeLayout, roots: &[*mut u8], last: Option<Blocks>, on_host: bool) -> Result<Self> {
        let likely_count = last.as_ref().map_or(0, Blocks::count);
        // SAFETY: the caller's promise.
        let (found, table) = unsafe { search::breadth_first(layout, roots, likely_count)? };
        let singles = found.iter().map(|&address| (with_exposed_provenance_mut(address), 1));
        let blocks = Blocks::reusing(last, "nodes that the roots reach", layout.node_bytes, singles)?;
        Ok(Self { blocks, table: on_host.then_some(table) })
    }

    /// A node that has some of these bytes.
    pub fn node_within(&self, span: &Range<usize>) -> Option<u32> {
        let block = self.blocks.block_near(span.clone().next_back()?)?;
        let passed = span.start.saturating_sub(block.address) / self.blocks.node_bytes();
        (passed < block.count as usize).then(|| block.first_node + passed as u32)
    }

    pub fn bytes(&self) -> usize {
        self.blocks.bytes() + self.table.as_ref().map_or(0, AddressTable::bytes)
    }
}
