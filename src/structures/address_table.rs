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
}

impl AddressTable {
    pub fn with_room(count: usize) -> Result<Self> {
        let (mut entries, places) = (Buffer::host(), (2 * count).next_power_of_two().max(16));
        entries.reserve(places)?;
        Ok(Self { entries, places, count: 0 })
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
            let mut larger = Self { count: self.count, ..Self::with_room(self.places)? };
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

    /// Nodes often lie at even steps, which one multiplication would leave in clumps for some steps.
    #[inline(always)]
    fn home(&self, address: usize) -> usize {
        let mixed = (address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> (u64::BITS - self.places.trailing_zeros()))
            as usize
    }

    /// Where the address is, or would go.
    #[inline(always)]
    fn place(&self, address: usize) -> usize {
        let (entries, mut place) = (self.entries.slice(self.places), self.home(address));
        while entries[place][0] != address as u64 && entries[place][0] != 0 {
            place = (place + 1) & (self.places - 1);
        }
        place
    }
}
