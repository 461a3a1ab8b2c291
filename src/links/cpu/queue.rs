//! Walks a batch of lists breadth first: each round takes one step in every list that has not ended. The loads of a
//! round are independent, and no branch depends on where a list ends.

use super::VISITED;
use crate::runtime::SharedSlice;
use fearless_simd::prelude::*;
use std::ops::Range;

pub(super) const BATCH: usize = 512;
/// A round's entries, and room to load and store whole vectors.
const ROUND: usize = BATCH + 16;
/// A tag holds a node's rank above its list's place in the batch.
const RANK_SHIFT: u32 = 16;
/// By chance a list goes this far without a splitter once in e^64 times, so it has met a cycle.
const MOST_ROUNDS: u32 = 64 << super::runs::GROUP_BITS;

#[derive(Default)]
struct Entries {
    nodes: Vec<u32>,
    tags: Vec<u32>,
}

impl Entries {
    /// For `count` entries and one more round.
    #[inline(always)]
    fn make_room(&mut self, count: usize) -> Option<()> {
        if count + ROUND > self.tags.len() {
            let length = count + count / 8 + ROUND;
            for words in [&mut self.nodes, &mut self.tags] {
                words.try_reserve_exact(length.saturating_sub(words.len())).ok()?;
                words.resize(length, 0);
            }
        }
        Some(())
    }

    /// Stores the chosen lanes from `at` on, and counts them.
    #[inline(always)]
    fn append<S: Simd>(&mut self, at: usize, nodes: S::u32s, tags: S::u32s, chosen: S::mask32s) -> usize {
        nodes.compress(chosen).store_slice(&mut self.nodes[at..][..S::u32s::LEN]);
        tags.compress(chosen).store_slice(&mut self.tags[at..][..S::u32s::LEN]);
        chosen.to_bitmask().count_ones() as usize
    }

    /// Each entry's place in the batch, rank and node.
    fn read(&self, range: Range<usize>) -> impl Iterator<Item = (usize, u32, u32)> {
        let entries = self.tags[range.clone()].iter().zip(&self.nodes[range]);
        entries.map(|(&tag, &node)| (tag as usize % BATCH, tag >> RANK_SHIFT, node))
    }
}

#[derive(Default)]
pub(super) struct Queue {
    met: Entries,
    /// Where the last batch's lists stopped, in no order.
    stops: Entries,
    stop_count: usize,
}

impl Queue {
    pub fn bytes(&self) -> usize {
        2 * (self.met.nodes.capacity() + self.stops.nodes.capacity()) * size_of::<u32>()
    }

    pub fn reserve(&mut self, count: usize) -> Option<()> {
        self.met.make_room(count).and(self.stops.make_room(0))
    }

    /// Walks from each head until a link is not a node, queues the nodes from `first` on, and returns their end. Gives
    /// up on a cycle, when it has met more nodes than there are, or without memory.
    #[inline(always)]
    pub fn walk<S: Simd>(&mut self, simd: S, links: &[u32], heads: &[u32], first: usize) -> Option<usize> {
        self.reserve(first)?;
        let Self { met, stops, stop_count } = self;
        // No link is `VISITED`, so a vector's spare lanes neither go on nor stop.
        let (lanes, mut followers, mut round) = (S::u32s::LEN, [VISITED; ROUND], first..first);
        followers[..heads.len()].copy_from_slice(heads);
        for at in (0..heads.len()).step_by(lanes) {
            let (heads, tags) = (load(simd, &followers, at), S::u32s::from_fn(simd, |lane| lane as u32) + at as u32);
            round.end += met.append::<S>(round.end, heads, tags, heads.simd_lt(VISITED));
        }
        *stop_count = 0;
        for _ in 0..MOST_ROUNDS {
            if round.is_empty() {
                return Some(round.end);
            }
            met.make_room(round.end).filter(|()| round.end <= links.len())?;
            for (follower, &node) in followers.iter_mut().zip(&met.nodes[round.clone()]) {
                *follower = links[node as usize];
            }
            followers[round.len()..][..lanes].fill(VISITED);
            let (mut queued, mut stopped) = (round.end, *stop_count);
            for at in round.clone().step_by(lanes) {
                let (nodes, tags) = (load(simd, &met.nodes, at), load(simd, &met.tags, at));
                let followers = load(simd, &followers, at - round.start);
                queued += met.append::<S>(queued, followers, tags + (1 << RANK_SHIFT), followers.simd_lt(VISITED));
                stopped += stops.append::<S>(stopped, nodes, tags, followers.simd_gt(VISITED));
            }
            (round, *stop_count) = (round.end..queued, stopped);
        }
        None
    }

    /// For each list of the last batch that is not empty: its place in the batch, and its last node's rank and number.
    pub fn stops(&self) -> impl Iterator<Item = (usize, u32, u32)> {
        self.stops.read(0..self.stop_count)
    }

    /// Writes the queued nodes of one batch to `order`, where each list begins at its entry of `places`.
    ///
    /// # Safety
    /// `order` has room for them, and nothing else uses those parts meanwhile.
    pub unsafe fn put(&self, batch: Range<usize>, places: &[u32; BATCH], order: SharedSlice<u32>, base: u32) {
        for (slot, rank, node) in self.met.read(batch) {
            // SAFETY: the caller's promise.
            unsafe { order.write((places[slot] + rank) as usize, node + base) };
        }
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, words: &[u32], at: usize) -> S::u32s {
    S::u32s::from_slice(simd, &words[at..][..S::u32s::LEN])
}
