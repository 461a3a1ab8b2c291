//! Arrays of nodes, numbered through in the order that they were given.

use super::Nodes;
use crate::runtime::{MAX_COUNT, Name, Result, ensure, error};
use std::ops::Range;

/// Divides by the size of a node with one multiplication. Only exact quotients come out small.
#[derive(Clone, Copy)]
struct ExactDivisor {
    odd_inverse: u64,
    twos: u32,
}

impl ExactDivisor {
    fn new(divisor: u64) -> Self {
        let (twos, odd) = (divisor.trailing_zeros(), divisor >> divisor.trailing_zeros());
        // An odd number is its own inverse in the low three bits, and each of Newton's steps doubles them.
        let improve = |inverse: u64, _| inverse.wrapping_mul(2_u64.wrapping_sub(odd.wrapping_mul(inverse)));
        Self { odd_inverse: (0..5).fold(odd, improve), twos }
    }

    #[inline(always)]
    fn divide(self, value: u64) -> u64 {
        value.wrapping_mul(self.odd_inverse).rotate_right(self.twos)
    }
}

#[derive(Clone, Copy)]
pub struct Block {
    pub address: usize,
    pub count: u32,
    /// The number of its first node.
    pub first_node: u32,
    node_bytes: ExactDivisor,
}

impl Block {
    /// The number of the node that starts at `address`, if it is one of this block's.
    #[inline(always)]
    pub fn node_at(&self, address: usize) -> Option<u32> {
        let index = self.node_bytes.divide(address.wrapping_sub(self.address) as u64);
        (index < self.count.into()).then(|| self.first_node + index as u32)
    }
}

/// Where an address lies.
pub enum Landing {
    Inside { node: u32, offset: usize },
    Outside,
}

/// Blocks that do not overlap. Empty ones are left out.
pub struct Blocks {
    node_bytes: usize,
    in_order: Vec<Block>,
    by_address: Vec<Block>,
}

impl Blocks {
    /// Takes the first node and the count of each block. `name` is theirs in messages, and `node_bytes` is not zero.
    pub fn new(
        name: impl Name,
        node_bytes: usize,
        given: impl ExactSizeIterator<Item = (*mut u8, u64)>,
    ) -> Result<Self> {
        Self::reusing(None, name, node_bytes, given)
    }

    /// As [`new`](Self::new), in the memory of `old`, which spares a large table its page faults.
    pub fn reusing(
        old: Option<Self>,
        name: impl Name,
        node_bytes: usize,
        given: impl ExactSizeIterator<Item = (*mut u8, u64)>,
    ) -> Result<Self> {
        let [mut in_order, mut by_address] = old.map(|old| [old.in_order, old.by_address]).unwrap_or_default();
        in_order.clear();
        by_address.clear();
        let room = in_order.try_reserve_exact(given.len()).and(by_address.try_reserve_exact(given.len()));
        room.map_err(|_| error!(OutOfMemory, "no memory for a table of {} {name}; use fewer", given.len()))?;
        let (divisor, mut total) = (ExactDivisor::new(node_bytes as u64), 0);
        for (index, (first, count)) in given.enumerate().filter(|&(_, (_, count))| count > 0) {
            ensure!(count <= MAX_COUNT - total, Limit, "{name} hold more nodes than the limit of {MAX_COUNT}");
            ensure!(!first.is_null(), InvalidArgument, "{name}[{index}] is NULL but has {count} nodes; pass an array");
            let end = node_bytes.checked_mul(count as usize).and_then(|bytes| first.addr().checked_add(bytes));
            ensure!(end.is_some(), InvalidArgument, "{name}[{index}] cannot hold {count} nodes of {node_bytes} bytes");
            let address = first.expose_provenance();
            in_order.push(Block { address, count: count as u32, first_node: total as u32, node_bytes: divisor });
            total += count;
        }
        by_address.extend_from_slice(&in_order);
        by_address.sort_unstable_by_key(|block| block.address);
        for pair in by_address.windows(2) {
            let (lower, upper) = (pair[0].address, pair[1].address);
            let apart = pair[0].count as usize * node_bytes <= upper - lower;
            ensure!(apart, InvalidArgument, "{name} at {lower:#x} and {upper:#x} overlap; declare each node once");
        }
        Ok(Self { node_bytes, in_order, by_address })
    }

    pub fn node_bytes(&self) -> usize {
        self.node_bytes
    }

    pub fn bytes(&self) -> usize {
        (self.in_order.capacity() + self.by_address.capacity()) * size_of::<Block>()
    }

    pub fn in_order(&self) -> &[Block] {
        &self.in_order
    }

    pub fn by_address(&self) -> &[Block] {
        &self.by_address
    }

    #[inline(always)]
    pub fn block_of(&self, node: u32) -> &Block {
        &self.in_order[self.holder(node as usize)]
    }

    /// The only block that can hold `address`.
    #[inline(always)]
    pub fn block_near(&self, address: usize) -> Option<&Block> {
        self.by_address.get(self.by_address.partition_point(|block| block.address <= address).wrapping_sub(1))
    }

    /// The number of the node that starts at `address`.
    #[inline(always)]
    pub fn node_at(&self, address: usize) -> Option<u32> {
        self.block_near(address)?.node_at(address)
    }

    pub fn landing(&self, address: usize) -> Landing {
        let Some(block) = self.block_near(address) else { return Landing::Outside };
        let (index, offset) =
            ((address - block.address) / self.node_bytes, (address - block.address) % self.node_bytes);
        if index < block.count as usize {
            Landing::Inside { node: block.first_node + index as u32, offset }
        } else {
            Landing::Outside
        }
    }

    #[inline(always)]
    pub fn address_of(&self, node: u32) -> *mut u8 {
        let block = self.block_of(node);
        std::ptr::with_exposed_provenance_mut(block.address + (node - block.first_node) as usize * self.node_bytes)
    }

    /// Cuts a range of nodes where blocks end, and gives each piece with the address of its first node.
    pub fn pieces(&self, nodes: Range<usize>) -> impl Iterator<Item = (Range<usize>, *mut u8)> {
        let later = self.in_order.iter().skip(if nodes.is_empty() { usize::MAX } else { self.holder(nodes.start) });
        later.take_while(move |block| (block.first_node as usize) < nodes.end).map(move |block| {
            let first = block.first_node as usize;
            let piece = nodes.start.max(first)..nodes.end.min(first + block.count as usize);
            let address = block.address + (piece.start - first) * self.node_bytes;
            (piece, std::ptr::with_exposed_provenance_mut(address))
        })
    }

    /// The place of a node's block, in order.
    #[inline(always)]
    pub fn holder(&self, node: usize) -> usize {
        if self.in_order.len() == self.count() {
            return node; // each block is one node
        }
        self.in_order.partition_point(|block| block.first_node as usize <= node) - 1
    }
}

impl Nodes for Blocks {
    fn count(&self) -> usize {
        self.in_order.last().map_or(0, |last| last.first_node as usize + last.count as usize)
    }

    fn addresses(&self, first: usize, addresses: &mut [*mut u8]) {
        for (nodes, start) in self.pieces(first..first + addresses.len()) {
            for (index, address) in addresses[nodes.start - first..nodes.end - first].iter_mut().enumerate() {
                *address = start.wrapping_add(index * self.node_bytes);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_start_of_a_node_finds_it() {
        for node_bytes in [1, 8, 24, 56, 192, 1000] {
            let (low, high) = (4096, 4096 + 6 * node_bytes);
            let given = [(high, 3), (0, 0), (low, 5)].map(|(at, count)| (std::ptr::without_provenance_mut(at), count));
            let blocks = Blocks::new("blocks", node_bytes, given.into_iter()).unwrap();
            let starts: Vec<_> =
                (0..3).map(|i| high + i * node_bytes).chain((0..5).map(|i| low + i * node_bytes)).collect();
            for address in (0..high + 5 * node_bytes).chain([usize::MAX]) {
                let wanted = starts.iter().position(|&start| start == address);
                assert_eq!(blocks.node_at(address).map(|node| node as usize), wanted);
            }
            let mut addresses = [std::ptr::null_mut(); 6];
            blocks.addresses(1, &mut addresses);
            assert_eq!(addresses.map(<*mut u8>::addr), starts[1..7]);
        }
    }
}
