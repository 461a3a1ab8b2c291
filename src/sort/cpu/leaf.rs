//! Sorts segments that fit in the nearest caches, several short ones at a time.
//!
//! Each key becomes a 32-bit word: as many of its leading bits as fit, then its index. Sorting the words is stable, and
//! says where to gather keys and values from. Where the bits left out matter, that run is packed and sorted again.

use super::column::Rows;
use super::keys::{Key, Order, Span, Value};
use super::network::OVERRUN;
use super::segments::Bounds;
use super::words::{self, Words};
use crate::runtime::simd;
use bytemuck::{Pod, Zeroable};
use fearless_simd::dispatch;
use std::ops::Range;

/// Runs up to this length are put right by insertion.
const SHORT_RUN: usize = 8;
/// The pairs of adjacent keys that are checked together.
const BLOCK: usize = 64;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Scratch {
    words: Words,
    spare: Words,
    sorted: Words,
}

// SAFETY: it is only integers, without padding.
unsafe impl Zeroable for Scratch {}
// SAFETY: as for `Zeroable`.
unsafe impl Pod for Scratch {}

impl Scratch {
    fn sort(&mut self, bounds: Bounds, coming: Option<*const u32>) {
        words::sort(&mut self.words, &mut self.spare, &mut self.sorted, bounds, coming);
    }
}

/// Whether one segment is best sorted here.
pub fn suits<K: Key, V: Value>(count: usize, span: Span<K>) -> bool {
    // Measured. The longer the index, the fewer bits of the key fit beside it, and the more keys tie.
    let networks = match are_bare::<K, V>() {
        true => 64,
        false if span.bits() + index_bits(count) <= u32::BITS => 128,
        false => 56,
    };
    count <= words::CAPACITY.min(networks * words::network_capacity())
}

pub fn are_bare<K: Key, V: Value>() -> bool {
    K::BITS == u32::BITS && size_of::<V>() == 0
}

fn index_bits(count: usize) -> u32 {
    count.next_power_of_two().ilog2()
}

/// `bounds` covers the rows, of which there are 1 to [`words::CAPACITY`].
pub fn sort<K: Key, V: Value>(mut rows: Rows<K, V>, bounds: Bounds, span: Option<Span<K>>, scratch: &mut Scratch) {
    if are_bare::<K, V>() {
        return sort_bare_keys(rows, bounds, scratch);
    }
    let (order, count, keys_wanted) = (rows.order, rows.len(), rows.keys.wanted);
    let span = span.unwrap_or_else(|| order.span(rows.keys()));
    let packing = Packing::new(order, span, index_bits(count));
    packing.pack(rows.keys(), 0..count as u32, &mut scratch.words);
    scratch.sort(bounds, None);
    if packing.dropped_bits > 0 {
        let (keys, sorted_keys) = rows.keys.start_gather();
        if keys_wanted {
            gather(keys, &scratch.sorted, sorted_keys);
        }
        Ties { keys, sorted_keys, are_gathered: keys_wanted, scratch }.resolve(packing, bounds);
    } else if keys_wanted {
        packing.unpack(&scratch.sorted, rows.keys.output);
    }
    if size_of::<V>() > 0 {
        let (values, sorted_values) = rows.values.start_gather();
        gather(values, &scratch.sorted, sorted_values);
    }
}

/// Equal keys without values cannot be told apart, so they need no index.
fn sort_bare_keys<K: Key, V: Value>(rows: Rows<K, V>, bounds: Bounds, scratch: &mut Scratch) {
    let (order, count, coming) = (rows.order, rows.len(), rows.keys().as_ptr_range().end.cast());
    convert(rows.keys(), bytemuck::cast_slice_mut(&mut scratch.words[..count]), move |key| order.rank(key));
    scratch.sort(bounds, Some(coming));
    convert(bytemuck::cast_slice(&scratch.sorted[..count]), rows.keys.output, move |rank| order.key(rank));
}

#[inline(always)]
fn convert<K: Key>(from: &[K], to: &mut [K], each: impl Fn(K) -> K + Copy) {
    dispatch!(simd::level(), _ => to.iter_mut().zip(from).for_each(move |(to, &from)| *to = each(from)));
}

#[derive(Clone, Copy)]
struct Packing<K> {
    order: Order<K>,
    least: K,
    dropped_bits: u32,
    index_bits: u32,
}

impl<K: Key> Packing<K> {
    fn new(order: Order<K>, span: Span<K>, index_bits: u32) -> Self {
        Self {
            order,
            least: span.least,
            dropped_bits: (span.bits() + index_bits).saturating_sub(u32::BITS),
            index_bits,
        }
    }

    fn pack(self, keys: &[K], indices: impl Iterator<Item = u32>, words: &mut [u32]) {
        dispatch!(simd::level(), _ => {
            for ((word, &key), index) in words.iter_mut().zip(keys).zip(indices) {
                let leading: u64 = ((self.order.rank(key) - self.least) >> self.dropped_bits).into();
                *word = (leading as u32) << self.index_bits | index;
            }
        });
    }

    /// No bits were dropped.
    fn unpack(self, words: &[u32], keys: &mut [K]) {
        dispatch!(simd::level(), _ => {
            for (key, &word) in keys.iter_mut().zip(words) {
                *key = self.order.key(K::from_u64(self.least.into() + u64::from(word >> self.index_bits)));
            }
        });
    }

    #[inline(always)]
    fn ties(self, word: u32, other: u32) -> bool {
        (word ^ other) >> self.index_bits == 0
    }

    #[inline(always)]
    fn any_tie(self, words: &[u32]) -> bool {
        let differences = words.iter().zip(&words[1..]).map(|(&word, &next)| word ^ next);
        differences.fold(u32::MAX, u32::min) >> self.index_bits == 0
    }

    /// A bit for each key that ties with the next in its word, and belongs after it. There are at most 65.
    #[inline(always)]
    fn inversions(self, keys: &[K], words: &[u32]) -> u64 {
        let (words, mut found) = (&words[..keys.len()], 0);
        for at in 0..keys.len() - 1 {
            let descends = self.order.rank(keys[at + 1]) < self.order.rank(keys[at]);
            found |= u64::from(descends & self.ties(words[at], words[at + 1])) << at;
        }
        found
    }
}

/// The low bits of each word are an index into `from`.
fn gather<T: Copy>(from: &[T], words: &[u32], to: &mut [T]) {
    let index_mask = from.len().next_power_of_two() - 1;
    for (to, &word) in to.iter_mut().zip(words) {
        // SAFETY: the words were packed with the indices of `from`, and sorting only moves them.
        *to = unsafe { *from.get_unchecked(word as usize & index_mask) };
    }
}

/// Keys that are sorted by their words alone.
struct Ties<'a, K> {
    keys: &'a [K],
    sorted_keys: &'a mut [K],
    /// Otherwise `sorted_keys` is only filled where words tie.
    are_gathered: bool,
    scratch: &'a mut Scratch,
}

impl<K: Key> Ties<'_, K> {
    #[inline(always)]
    fn gather(&mut self, range: Range<usize>) {
        if !self.are_gathered {
            gather(self.keys, &self.scratch.sorted[range.clone()], &mut self.sorted_keys[range]);
        }
    }

    /// The start of the first block in `range` that has [inversions](Packing::inversions), and those.
    fn next_inversions(&mut self, packing: Packing<K>, range: Range<usize>) -> Option<(usize, u64)> {
        dispatch!(simd::level(), _ => {
            for first in (range.start..range.end.saturating_sub(1)).step_by(BLOCK) {
                let block = first..range.end.min(first + BLOCK + 1);
                if packing.any_tie(&self.scratch.sorted[block.clone()]) {
                    self.gather(block.clone());
                    let found = packing.inversions(&self.sorted_keys[block.clone()], &self.scratch.sorted[block]);
                    if found != 0 {
                        return Some((first, found));
                    }
                }
            }
            None
        })
    }

    fn resolve(&mut self, packing: Packing<K>, bounds: Bounds) {
        let (Range { start: mut done, end }, mut segment) = (bounds.covered(), 0);
        let mut seen = done;
        while let Some((first, mut found)) = self.next_inversions(packing, seen.max(done)..end) {
            seen = end.min(first + BLOCK);
            while found != 0 {
                let (at, words) = (first + found.trailing_zeros() as usize, &self.scratch.sorted);
                found &= found - 1;
                if at < done {
                    continue;
                }
                while bounds.start(segment + 1) <= at {
                    segment += 1;
                }
                let ties = |other: &usize| packing.ties(words[at], words[*other]);
                let before = (done.max(bounds.start(segment))..at).rev().take_while(ties).count();
                done = at + (at..bounds.start(segment + 1)).take_while(ties).count();
                let run = at - before..done;
                self.gather(run.clone());
                if run.len() <= SHORT_RUN { self.insert(packing.order, run) } else { self.sort_again(packing, run) }
            }
        }
    }

    fn insert(&mut self, order: Order<K>, run: Range<usize>) {
        let (keys, words) = (&mut self.sorted_keys[run.clone()], &mut self.scratch.sorted[run]);
        for mut at in 1..keys.len() {
            while at > 0 && order.rank(keys[at]) < order.rank(keys[at - 1]) {
                keys.swap(at - 1, at);
                words.swap(at - 1, at);
                at -= 1;
            }
        }
    }

    fn sort_again(&mut self, Packing { order, index_bits, .. }: Packing<K>, run: Range<usize>) {
        let (keys, scratch) = (&mut self.sorted_keys[run.clone()], &mut *self.scratch);
        let packing = Packing::new(order, order.span(keys), index_bits);
        let indices = scratch.sorted[run.clone()].iter().map(|word| word & ((1 << index_bits) - 1));
        packing.pack(keys, indices, &mut scratch.words[run.clone()]);
        let following: [u32; OVERRUN] = *scratch.sorted[run.end..].first_chunk().expect("the words are padded");
        let offsets = [run.start as u32, run.end as u32];
        let bounds = Bounds::Narrow { offsets: &offsets, base: 0 };
        scratch.sort(bounds, None);
        scratch.sorted[run.end..][..OVERRUN].copy_from_slice(&following);
        gather(self.keys, &scratch.sorted[run], keys);
        if packing.dropped_bits > 0 {
            self.resolve(packing, bounds);
        }
    }
}
