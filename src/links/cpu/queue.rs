//! Walks a batch of lists breadth first: each round takes one step in every list that has not ended. The loads of a
//! round are independent, and no branch depends on where a list ends.

use super::VISITED;
use crate::runtime::SharedSlice;
use fearless_simd::prelude::*;

pub(super) const BATCH: usize = 512;
/// Whole vectors are loaded and stored, so arrays have this much to spare.
const OVERRUN: usize = 16;
/// A tag holds a node's rank above its list's place in the batch.
const RANK_SHIFT: u32 = 16;

type Round = [u32; BATCH + OVERRUN];

/// The node at which each list that is not empty has stopped, in no order.
pub(super) struct Stops {
    nodes: Round,
    tags: Round,
    count: usize,
}

impl Stops {
    pub fn new() -> Self {
        Self { nodes: [0; BATCH + OVERRUN], tags: [0; BATCH + OVERRUN], count: 0 }
    }

    /// Each list's place in the batch, the number of nodes walked, and the last of them.
    pub fn iter(&self) -> impl Iterator<Item = (usize, u32, u32)> {
        let stops = self.tags.iter().zip(&self.nodes).take(self.count);
        stops.map(|(&tag, &node)| (tag as usize % BATCH, (tag >> RANK_SHIFT) + 1, node))
    }
}

/// Every node that has been met, batch after batch.
#[derive(Default)]
pub(super) struct Queue {
    nodes: Vec<u32>,
    tags: Vec<u32>,
    batch_ends: Vec<usize>,
}

impl Queue {
    pub fn bytes(&self) -> usize {
        (self.nodes.capacity() + self.tags.capacity()) * size_of::<u32>()
    }

    pub fn clear(&mut self) {
        self.batch_ends.clear();
    }

    /// For `count` nodes and one more round.
    #[inline(always)]
    pub fn make_room(&mut self, count: usize) -> Option<()> {
        let length = count + BATCH + OVERRUN;
        if length > self.tags.len() {
            for words in [&mut self.nodes, &mut self.tags] {
                words.try_reserve_exact((length + length / 8).saturating_sub(words.len())).ok()?;
                words.resize(words.capacity().min(length + length / 8), 0);
            }
        }
        Some(())
    }

    /// Walks from each head until a link is not a node. Gives up after `most_rounds`, which is below 2^16, when it has
    /// met more nodes than there are, or without memory.
    #[inline(always)]
    pub fn walk<S: Simd>(
        &mut self,
        simd: S,
        links: &[u32],
        heads: &[u32],
        most_rounds: u32,
        stops: &mut Stops,
    ) -> Option<()> {
        let lanes = S::u32s::LEN;
        let first = self.batch_ends.last().copied().unwrap_or(0);
        let (mut round, mut followers): (_, Round) = (first..first, [VISITED; BATCH + OVERRUN]);
        self.make_room(first)?;
        followers[..heads.len()].copy_from_slice(heads);
        let slots = S::u32s::from_fn(simd, |lane| lane as u32);
        for at in (0..heads.len()).step_by(lanes) {
            let heads = load(simd, &followers, at);
            round.end += append::<S>(
                &mut self.nodes,
                &mut self.tags,
                round.end,
                heads,
                slots + at as u32,
                heads.simd_lt(VISITED),
            );
        }
        stops.count = 0;
        for _ in 0..most_rounds {
            if round.is_empty() {
                self.batch_ends.push(round.end);
                return Some(());
            }
            self.make_room(round.end).filter(|()| round.end <= links.len())?;
            for (follower, &node) in followers.iter_mut().zip(&self.nodes[round.clone()]) {
                *follower = links[node as usize];
            }
            // No link has this value, so the last vector's spare lanes neither go on nor stop.
            followers[round.len()..][..OVERRUN].fill(VISITED);
            let (mut queued, mut stopped) = (round.end, stops.count);
            for at in (0..round.len()).step_by(lanes) {
                let (nodes, tags) =
                    (load(simd, &self.nodes, round.start + at), load(simd, &self.tags, round.start + at));
                let (followers, onward) = (load(simd, &followers, at), tags + (1 << RANK_SHIFT));
                queued +=
                    append::<S>(&mut self.nodes, &mut self.tags, queued, followers, onward, followers.simd_lt(VISITED));
                stopped +=
                    append::<S>(&mut stops.nodes, &mut stops.tags, stopped, nodes, tags, followers.simd_gt(VISITED));
            }
            (round, stops.count) = (round.end..queued, stopped);
        }
        None
    }

    /// Turns the lengths of the walked lists into their ends, and writes the nodes to `order` from `place` on.
    ///
    /// # Safety
    /// No list is shorter than its walk, `order` has room for all, and nothing else uses that part meanwhile.
    pub unsafe fn put(&self, lengths: &mut [u32], mut place: u32, order: SharedSlice<u32>, base: u32) {
        let (mut places, mut first) = ([0; BATCH], 0);
        for (lengths, &end) in lengths.chunks_mut(BATCH).zip(&self.batch_ends) {
            for (length, own) in lengths.iter_mut().zip(&mut places) {
                (*own, place) = (place, place + *length);
                *length = place + base;
            }
            for (&node, &tag) in self.nodes[first..end].iter().zip(&self.tags[first..end]) {
                // SAFETY: the caller's promise.
                unsafe { order.write((places[tag as usize % BATCH] + (tag >> RANK_SHIFT)) as usize, node + base) };
            }
            first = end;
        }
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, words: &[u32], at: usize) -> S::u32s {
    S::u32s::from_slice(simd, &words[at..][..S::u32s::LEN])
}

/// Stores the chosen lanes from `at` on, and counts them.
#[inline(always)]
fn append<S: Simd>(
    to_nodes: &mut [u32],
    to_tags: &mut [u32],
    at: usize,
    nodes: S::u32s,
    tags: S::u32s,
    chosen: S::mask32s,
) -> usize {
    nodes.compress(chosen).store_slice(&mut to_nodes[at..][..S::u32s::LEN]);
    tags.compress(chosen).store_slice(&mut to_tags[at..][..S::u32s::LEN]);
    chosen.to_bitmask().count_ones() as usize
}
