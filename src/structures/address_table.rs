//! Numbers separately allocated nodes by their addresses.
//!
//! The standard map cannot prefetch, and nearly every look-up here misses the cache.

use crate::runtime::{Buffer, Result, simd};

/// An address, or zero where the place is free, and a node's number.
type Entry = [u64; 2];

pub struct AddressTable {
    entries: Buffer<Entry>,
    /// A power of two, at least twice `count`.
    places: usize,
    count: usize,
    /// A node has at least 2^this bytes.
    node_shift: u32,
}

impl AddressTable {
    pub fn with_room(count: usize, node_bytes: usize) -> Result<Self> {
        let (mut entries, places) = (Buffer::host(), (2 * count).next_power_of_two().max(16));
        entries.reserve(places)?;
        Ok(Self { entries, places, count: 0, node_shift: node_bytes.ilog2() })
    }

    pub fn bytes(&self) -> usize {
        self.entries.bytes()
    }

    #[inline(always)]
    pub fn prefetch(&self, address: usize) {
        simd::prefetch(self.entries.pointer().wrapping_add(self.home(address)));
    }

    #[inline(always)]
    pub fn get(&self, address: usize) -> Option<u32> {
        let [found, node] = self.entries.slice(self.places)[self.place(address)];
        (found != 0).then_some(node as u32)
    }

    /// Gives the next number to an address that is neither zero nor known.
    pub fn push(&mut self, address: usize) -> Result<()> {
        if 2 * self.count >= self.places {
            let mut larger = Self { count: self.count, ..Self::with_room(self.places, 1 << self.node_shift)? };
            self.entries.slice(self.places).iter().filter(|entry| entry[0] != 0).for_each(|&entry| larger.put(entry));
            *self = larger;
        }
        self.put([address as u64, self.count as u64]);
        self.count += 1;
        Ok(())
    }

    fn put(&mut self, entry: Entry) {
        let place = self.place(entry[0] as usize);
        self.entries.slice_mut(self.places)[place] = entry;
    }

    /// Nodes that are adjacent in memory, as linked ones often are, get adjacent places. Each stretch of memory that the
    /// table spans starts at a place of its own.
    #[inline(always)]
    fn home(&self, address: usize) -> usize {
        let node = address >> self.node_shift;
        node.wrapping_add(mix(node >> self.places.trailing_zeros())) & (self.places - 1)
    }

    /// Where the address is, or would go. Whole stretches of places fill up, so later tries take random steps.
    #[inline(always)]
    fn place(&self, address: usize) -> usize {
        let (entries, mut place) = (self.entries.slice(self.places), self.home(address));
        while entries[place][0] != address as u64 && entries[place][0] != 0 {
            place = place.wrapping_add(mix(address) | 1) & (self.places - 1);
        }
        place
    }
}

/// Nodes often lie at even steps, which one multiplication would leave in clumps for some steps.
#[inline(always)]
fn mix(number: usize) -> usize {
    let mixed = (number as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93).rotate_left(32) as usize
}
