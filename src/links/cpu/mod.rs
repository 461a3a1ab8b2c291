//! Lists in one pool, on the CPU.

mod link;
mod marks;
mod serial;

use super::job::{LINKS_END, ListArrays};
use super::{IndexLists, Room, describe};
use crate::runtime::{Buffer, Executor, MAX_COUNT, Result, SharedSlice, share};
use marks::Marks;

/// The nodes that make a thread worth waking.
pub const GRAIN: usize = 1 << 16;

/// Lists whose nodes are numbered from 0. A link is read as a node, `LINKS_END` or `LINKS_BAD`.
pub trait Pool: Sync {
    fn count(&self) -> usize;
    /// `None` if the heads are to be found.
    fn list_count(&self) -> Option<usize>;
    /// A node that is not a head though no link names it, or `LINKS_END`.
    fn end_node(&self) -> u32;
    fn read_next(&self, first: usize, links: &mut [u32]);
    fn read_heads(&self, first: usize, heads: &mut [u32]);
}

/// What is wrong with a pool's lists.
#[derive(Clone, Copy)]
pub enum Flaw {
    BadHead { list: usize },
    BadLink { list: usize, node: usize },
    Cycle { list: usize, node: usize },
    SharedTail { lists: [usize; 2], node: usize },
    HeadlessCycle { node: usize },
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub lists: usize,
    pub nodes: usize,
}

/// The arrays to fill. `list` and `rank` are empty if they are not wanted.
pub struct Target<'a> {
    pub index_base: u32,
    pub start: &'a mut [u32],
    pub order: &'a mut [u32],
    pub list: &'a mut [u32],
    pub rank: &'a mut [u32],
}

fn is_node(link: u32) -> bool {
    u64::from(link) < MAX_COUNT
}

/// The heads of the lists, given or found.
#[derive(Clone, Copy)]
struct Heads<'a> {
    pool: &'a dyn Pool,
    found: Option<&'a [u32]>,
    count: usize,
}

impl Heads<'_> {
    fn read(&self, first: usize, heads: &mut [u32]) {
        match self.found {
            Some(found) => heads.copy_from_slice(&found[first..][..heads.len()]),
            None => self.pool.read_heads(first, heads),
        }
    }
}

pub struct Flattener {
    /// The pool's links, packed and checked, in memory that we may mark.
    links: Buffer<u32>,
    found_heads: Buffer<u32>,
    marks: Buffer<u32>,
}

impl Flattener {
    pub fn new() -> Self {
        Self { links: Buffer::host(), found_heads: Buffer::host(), marks: Buffer::host() }
    }

    pub fn bytes(&self) -> usize {
        self.links.bytes() + self.found_heads.bytes() + self.marks.bytes()
    }

    pub(super) fn reserve(&mut self, room: Room, _threads: usize) -> Result<()> {
        self.links.reserve(room.count)?;
        self.marks.reserve(room.count.div_ceil(32))?;
        self.found_heads.reserve(if room.finds_heads { room.count } else { 0 }).map(drop)
    }

    /// There is room for the pool, here and in `target`.
    pub fn flatten(
        &mut self,
        executor: &Executor,
        pool: &dyn Pool,
        mut target: Target,
    ) -> Result<std::result::Result<Counts, Flaw>> {
        let count = pool.count();
        let links = self.links.slice_mut(count);
        read_links(executor, pool, links);
        let heads = match pool.list_count() {
            Some(count) => Heads { pool, found: None, count },
            None => {
                let marks = Marks::cleared(&mut self.marks, count)?;
                let found = find_heads(executor, links, pool.end_node(), marks, self.found_heads.slice_mut(count));
                Heads { pool, found: Some(found), count: found.len() }
            }
        };
        target.start[0] = target.index_base;
        let outcome = walk_serially(links, heads, &mut target);
        Ok(outcome.inspect(|&counts| label_nodes(executor, counts, &mut target)))
    }

    /// # Safety
    /// The arrays are in host memory, and the links are writable.
    pub(super) unsafe fn link(&mut self, executor: &Executor, arrays: ListArrays, to: &IndexLists) -> Result<()> {
        let marks = Marks::cleared(&mut self.marks, to.count())?;
        // SAFETY: the caller's promise.
        unsafe {
            let words = |first, count| if count == 0 { &[] } else { std::slice::from_raw_parts(first, count) };
            let start = words(arrays.start, to.0.list_count as usize + 1);
            let order = words(arrays.order, arrays.order_count as usize);
            link::check(executor, start, order, to, marks).map_err(describe)?;
            link::write(executor, start, order, to);
        }
        Ok(())
    }
}

fn read_links(executor: &Executor, pool: &dyn Pool, links: &mut [u32]) {
    let (count, links) = (links.len(), SharedSlice::new(links));
    let tasks = executor.threads_for(count, GRAIN);
    executor.run(tasks, |task| {
        let nodes = share(count, tasks, task);
        // SAFETY: the shares do not overlap.
        pool.read_next(nodes.start, unsafe { links.part(nodes) });
    });
}

/// The nodes that no link names, ascending.
fn find_heads<'a>(executor: &Executor, links: &[u32], end_node: u32, marks: Marks, room: &'a mut [u32]) -> &'a [u32] {
    let tasks = executor.threads_for(links.len(), GRAIN);
    executor.run(tasks, |task| {
        let marks = marks.shared_by(tasks);
        for node in share(links.len(), tasks, task) {
            let named = if node as u32 == end_node { end_node } else { links[node] };
            if is_node(named) {
                marks.set(named);
            }
        }
    });
    let found = marks.unset(links.len()).zip(room.iter_mut()).map(|(head, slot)| *slot = head).count();
    &room[..found]
}

fn walk_serially(links: &mut [u32], heads: Heads, target: &mut Target) -> std::result::Result<Counts, Flaw> {
    let (mut done, mut batch) = (Counts::default(), [0; 256]);
    while done.lists < heads.count {
        let batch = &mut batch[..256.min(heads.count - done.lists)];
        heads.read(done.lists, batch);
        serial::walk(links, batch, &mut done, target)?;
    }
    let missed = |&node: &usize| links[node] != serial::VISITED && node as u32 != heads.pool.end_node();
    let headless = heads.found.and_then(|_| (0..links.len()).find(missed));
    headless.map_or(Ok(done), |node| Err(Flaw::HeadlessCycle { node }))
}

/// Fills `list` and `rank` from `start` and `order`.
fn label_nodes(executor: &Executor, counts: Counts, target: &mut Target) {
    let (base, start, order) = (target.index_base, &target.start[..=counts.lists], &*target.order);
    let tasks = executor.threads_for(counts.nodes, GRAIN);
    for (labels, is_rank) in [(&mut *target.list, false), (&mut *target.rank, true)] {
        if labels.is_empty() {
            continue;
        }
        if counts.nodes < labels.len() {
            labels.fill(LINKS_END);
        }
        let labels = SharedSlice::new(labels);
        executor.run(tasks, |task| {
            let places = share(counts.nodes, tasks, task);
            let mut list = start.partition_point(|&first| first <= places.start as u32 + base) - 1;
            for at in places {
                while start[list + 1] <= at as u32 + base {
                    list += 1;
                }
                let label = if is_rank { at as u32 + base - start[list] } else { list as u32 };
                // SAFETY: each node is in the order once.
                unsafe { labels.write((order[at] - base) as usize, label + base) };
            }
        });
    }
}
