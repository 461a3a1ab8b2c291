//! Lists in one pool, on the CPU.

mod leads;
mod link;
mod marks;
mod queue;
mod runs;
mod serial;
mod walker;

use super::job::{LINKS_BAD, LINKS_END, ListArrays};
use super::{IndexLists, Room, describe};
use crate::runtime::{Buffer, Executor, Result, SharedSlice, share};
use leads::{Course, Leads};
use marks::{Marks, atomics};
use runs::{Runs, Twin, run_count};
pub use serial::Packed;
use std::sync::atomic::Ordering::Relaxed;

/// The nodes that make a thread worth waking.
pub const GRAIN: usize = 1 << 17;
/// The links of a pool this small stay so near that overlapping their misses gains nothing.
const MOST_SERIAL_NODES: usize = 24_000;
/// More threads than this outrun even a walk that the processor foresees.
const MOST_THREADS_FOR_SERIAL: usize = 3;

/// These take the place of a splitter's link, and of one that the marking walk has followed.
const SPLITTER: u32 = LINKS_BAD - 1;
const VISITED: u32 = LINKS_BAD - 2;

/// Lists whose nodes are numbered from 0. A link is read as a node, `LINKS_END` or `LINKS_BAD`.
pub trait Pool: Sync {
    fn count(&self) -> usize;
    /// `None` if the heads are to be found.
    fn list_count(&self) -> Option<usize>;
    /// A node that is not a head though no link names it, or `LINKS_END`.
    fn end_node(&self) -> u32;
    /// Whether the links lie so close together that reading them all twice costs little.
    fn is_compact(&self) -> bool;
    /// The links where they lie, if they need no conversion.
    fn packed(&self) -> Option<Packed<'_>> {
        None
    }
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

#[inline(always)]
fn is_node(link: u32) -> bool {
    link < VISITED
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
    /// The heads that were found, or else the twin of the links.
    spare: Buffer<u32>,
    marks: Buffer<u32>,
    owners: Buffer<u32>,
    runs: Runs,
    leads: Leads,
}

impl Flattener {
    pub fn new() -> Self {
        let [links, spare, marks, owners] = [(); 4].map(|()| Buffer::host());
        Self { links, spare, marks, owners, runs: Runs::new(), leads: Leads::default() }
    }

    pub fn bytes(&self) -> usize {
        let words = [&self.links, &self.spare, &self.marks, &self.owners];
        words.map(Buffer::bytes).iter().sum::<usize>() + self.runs.bytes() + self.leads.bytes()
    }

    pub(super) fn reserve(&mut self, executor: &Executor, room: Room, may_be_compact: bool) -> Result<()> {
        self.links.reserve(room.count + 1)?;
        Marks::reserve(&mut self.marks, executor, room.count)?;
        self.spare.reserve(if room.finds_heads || (may_be_compact && Twin::pays(executor, room.count)) {
            room.count + 1
        } else {
            0
        })?;
        if room.count <= MOST_SERIAL_NODES {
            return Ok(());
        }
        self.owners.reserve(2 * run_count(room.count))?;
        self.runs.reserve(executor, room.count)?;
        self.leads.reserve(executor, room.count)
    }

    /// There is room for the pool, here and in `target`.
    pub fn flatten(&mut self, executor: &Executor, pool: &dyn Pool, mut target: Target) -> Result<Counts, Flaw> {
        let (count, base) = (pool.count(), target.index_base);
        let links = self.links.slice_mut(count + 1);
        let (heads, twin_room) = match pool.list_count() {
            Some(list_count) => (Heads { pool, found: None, count: list_count }, Some(&mut self.spare)),
            None => {
                read_links(executor, pool, &mut links[..count]);
                let marks = Marks::cleared(&mut self.marks, executor, count, count);
                let found = find_heads(executor, &links[..count], pool.end_node(), marks, self.spare.slice_mut(count));
                (Heads { pool, found: Some(found), count: found.len() }, None)
            }
        };
        let are_long = count > heads.count << runs::GROUP_BITS;
        let is_serial = count <= MOST_SERIAL_NODES
            || (executor.threads_for(count, GRAIN) <= MOST_THREADS_FOR_SERIAL
                && if are_long { serial::is_straight(pool) } else { serial::is_foreseeable(heads) });
        let packed = pool.packed().filter(|_| is_serial);
        let twin_room = twin_room.filter(|_| !is_serial && pool.is_compact() && Twin::pays(executor, count));
        if heads.found.is_none() && packed.is_none() && twin_room.is_none() {
            read_links(executor, pool, &mut links[..count]);
        }
        target.start[0] = base;
        let listed = if is_serial {
            let packed = packed.unwrap_or(Packed { links: &links[..count], base: 0, end: LINKS_END });
            let walk = if are_long { serial::walk::<true> } else { serial::walk::<false> };
            walk(packed, heads, (executor, &mut self.marks), &mut target)
        } else {
            self.runs.walk(executor, links, twin_room.map(|room| Twin { pool, links: room.slice_mut(count + 1) }));
            let owners = self.owners.slice_mut(2 * run_count(count));
            owners.fill(LINKS_END);
            let owners = atomics(owners).as_chunks().0;
            let last_nodes = Marks::cleared(&mut self.marks, executor, count, leads::work(count, heads.count));
            let course = Course { links: &links[..count], heads, runs: self.runs.runs(), owners, last_nodes };
            put_lists(executor, course, &self.leads, &self.runs, &mut target)
        };
        // Without heads every node is in a list, unless it lies on a cycle.
        let is_whole =
            |listed: &Counts| heads.found.is_none() || listed.nodes + usize::from(is_node(pool.end_node())) == count;
        let counts = match listed.filter(is_whole) {
            Some(counts) => counts,
            None => {
                read_links(executor, pool, &mut links[..count]);
                serial::walk_and_mark(&mut links[..count], heads, &mut target)?
            }
        };
        label_nodes(executor, counts, &mut target);
        Ok(counts)
    }

    /// # Safety
    /// The arrays are in host memory, and the links are writable.
    pub(super) unsafe fn link(&mut self, executor: &Executor, arrays: ListArrays, to: &IndexLists) -> Result<()> {
        Marks::reserve(&mut self.marks, executor, to.count())?;
        let marks = Marks::cleared(&mut self.marks, executor, to.count(), arrays.order_count as usize);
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
    executor.run(marks.tasks, |task| {
        let layer = marks.layer(task);
        for node in share(links.len(), marks.tasks, task) {
            let named = if node as u32 == end_node { end_node } else { links[node] };
            if is_node(named) {
                layer.set(named);
            }
        }
    });
    marks.merge(executor);
    let found = marks.unset().zip(room.iter_mut()).map(|(head, slot)| *slot = head).count();
    &room[..found]
}

/// Writes the leads, which also gives every run its list and rank, and then the runs.
fn put_lists(executor: &Executor, course: Course, leads: &Leads, runs: &Runs, target: &mut Target) -> Option<Counts> {
    let (heads, base) = (course.heads, target.index_base);
    let nodes = leads.put(executor, course, &mut target.start[1..=heads.count], target.order, base).ok()?;
    let start = &*target.start;
    let place_of = |run: usize| {
        let [list, rank] = course.owners[run].each_ref().map(|word| word.load(Relaxed));
        is_node(list).then(|| (start[list as usize] - base + rank) as usize)
    };
    // SAFETY: the lists' lengths were summed from these runs.
    unsafe { runs.put(executor, course.links, place_of, SharedSlice::new(target.order), base) };
    Some(Counts { lists: heads.count, nodes })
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
