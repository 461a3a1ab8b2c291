//! Nodes in declared blocks. Their pointers become indices, which take the parallel path of index lists.

use super::address_set::Sentinels;
use super::{Listing, PointerLists, Stop};
use crate::links::Room;
use crate::links::cpu::{Flattener, GRAIN, Pool, Target};
use crate::links::job::{LINKS_BAD, LINKS_END};
use crate::nodes::{Block, Blocks, Nodes};
use crate::runtime::{Buffer, Executor, SharedSlice, share};

struct PointerPool<'a> {
    lists: &'a PointerLists,
    blocks: &'a Blocks,
    /// Those that lie in the blocks.
    sentinels: Sentinels<'a>,
}

impl PointerPool<'_> {
    /// Tries `likely` before it searches the blocks. A circular list ends at any link that is not to a node; which one
    /// it was is checked afterwards.
    #[inline(always)]
    fn index_of(&self, link: usize, likely: Option<&Block>) -> u32 {
        let node = self.lists.node_of(link);
        let stop = if link == 0 || self.lists.is_circular { LINKS_END } else { LINKS_BAD };
        let index = likely.and_then(|block| block.node_at(node)).or_else(|| self.blocks.node_at(node));
        index.filter(|_| !self.sentinels.contains(link)).unwrap_or(stop)
    }
}

impl Pool for PointerPool<'_> {
    fn count(&self) -> usize {
        self.blocks.count()
    }

    fn list_count(&self) -> Option<usize> {
        Some(self.lists.list_count)
    }

    fn end_node(&self) -> u32 {
        LINKS_END
    }

    fn is_compact(&self) -> bool {
        false
    }

    fn read_next(&self, first: usize, links: &mut [u32]) {
        for (nodes, start) in self.blocks.pieces(first..first + links.len()) {
            let own = self.blocks.block_near(start.addr()).copied();
            let own_links = (start.addr() + self.lists.link_offset..).step_by(self.lists.node_bytes);
            for (next, link) in links[nodes.start - first..nodes.end - first].iter_mut().zip(own_links) {
                // SAFETY: the blocks are live.
                *next = self.index_of(unsafe { self.lists.follow(link) }, own.as_ref());
            }
        }
    }

    fn read_heads(&self, first: usize, heads: &mut [u32]) {
        for (head, list) in heads.iter_mut().zip(first..) {
            *head = self.index_of(self.lists.first_and_end(list).0, None);
        }
    }
}

pub(super) struct Scratch {
    flattener: Flattener,
    order: Buffer<u32>,
}

impl Scratch {
    pub fn new() -> Self {
        Self { flattener: Flattener::new(), order: Buffer::host() }
    }

    pub fn bytes(&self) -> usize {
        self.flattener.bytes() + self.order.bytes()
    }

    pub fn flatten(
        &mut self,
        executor: &Executor,
        lists: &PointerLists,
        blocks: &Blocks,
        ends: &mut Buffer<usize>,
        listing: &mut Listing,
    ) -> Result<(), Stop> {
        let inner = lists.sentinels().filter(|&link| blocks.node_at(lists.node_of(link)).is_some());
        let pool = PointerPool { lists, blocks, sentinels: Sentinels::new(ends, inner)? };
        self.flattener.reserve(executor, Room::new(pool.count(), pool.list_count()), pool.is_compact())?;
        self.order.reserve(pool.count())?;
        let (index_base, start) = (lists.index_base, listing.start.slice_mut(lists.list_count + 1));
        let target =
            Target { index_base, start, order: self.order.slice_mut(pool.count()), list: &mut [], rank: &mut [] };
        let count = self.flattener.flatten(executor, &pool, target).map_err(|_| None)?.nodes;

        listing.nodes.reserve(count)?;
        let (order, nodes) = (self.order.slice(count), SharedSlice::new(listing.nodes.slice_mut(count)));
        let tasks = executor.threads_for(count, GRAIN);
        executor.run(tasks, |task| {
            let own = share(count, tasks, task);
            // SAFETY: the shares do not overlap.
            for (node, &index) in unsafe { nodes.part(own.clone()) }.iter_mut().zip(&order[own]) {
                *node = blocks.address_of(index - index_base).addr();
            }
        });
        listing.count = count;
        if lists.is_circular { check_sentinels(executor, lists, listing) } else { Ok(()) }
    }
}

/// Each list has to have stopped at its own sentinel.
fn check_sentinels(executor: &Executor, lists: &PointerLists, listing: &Listing) -> Result<(), Stop> {
    let (start, nodes) = (listing.start.slice(lists.list_count + 1), listing.nodes.slice(listing.count));
    let comes_back = |list: usize| {
        let (first, sentinel) = lists.first_and_end(list);
        let own = &nodes[(start[list] - lists.index_base) as usize..(start[list + 1] - lists.index_base) as usize];
        // SAFETY: the node is in a block.
        own.last().map_or(first, |&last| unsafe { lists.follow(last + lists.link_offset) }) == sentinel
    };
    let tasks = executor.threads_for(lists.list_count, GRAIN);
    let check = |task| if share(lists.list_count, tasks, task).all(comes_back) { Ok(()) } else { Err(()) };
    executor.try_run(tasks, check).map_err(|()| None)
}
