//! Leads: each list from its head up to and with its first splitter, which is all of most short lists. A batch of lists
//! is walked breadth first, through a queue, so that no branch depends on where a list ends.

use super::marks::{Layer, Marks};
use super::runs::{GROUP_BITS, Run};
use super::{GRAIN, Heads, SPLITTER, is_node};
use crate::links::job::{LINKS_BAD, LINKS_END};
use crate::runtime::{Executor, Result, SharedSlice, error, simd};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const BATCH: usize = 512;
/// By chance a lead is this long once in e^64 times, so it has met a cycle.
const LONGEST_LEAD: u32 = 64 << GROUP_BITS;
/// The nodes that each of several tasks queues before all stop to work out their offsets.
const WAVE_NODES: usize = 2 * GRAIN;

/// The lists have a flaw, or no memory is left to queue them. The serial walk needs none, and names the flaw.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct GaveUp;

/// What the tasks share.
#[derive(Clone, Copy)]
pub(super) struct Course<'a> {
    pub links: &'a [u32],
    pub heads: Heads<'a>,
    pub runs: &'a [Run],
    /// For each run: its list, or `LINKS_END` until one reaches it; and the rank of its first node.
    pub owners: &'a [[AtomicU32; 2]],
    pub last_nodes: Marks<'a>,
}

impl Course<'_> {
    /// Follows a list's runs from the splitter that ends its lead, and gives its length, last node and ending.
    #[inline(never)]
    fn follow_runs(&self, list: usize, mut length: u32, mut last: u32) -> Result<(u32, u32, u32), GaveUp> {
        loop {
            let index = (last >> GROUP_BITS) as usize;
            let (run, [owner, rank]) = (&self.runs[index], &self.owners[index]);
            if owner.load(Relaxed) != LINKS_END {
                return Err(GaveUp);
            }
            // Two tasks may both get past that test, but then they meet at the last node.
            owner.store(list as u32, Relaxed);
            rank.store(length, Relaxed);
            (length, last) = (length.wrapping_add(run.length), run.last);
            if run.ending != SPLITTER {
                return Ok((length, last, run.ending));
            }
        }
    }
}

/// The nodes that a task has met, each with its list's place in the batch.
#[derive(Default)]
struct Queue {
    nodes: Vec<u32>,
    slots: Vec<u16>,
    /// Where each batch ends.
    batch_ends: Vec<usize>,
    /// The whole length of the task's lists.
    listed: usize,
}

impl Queue {
    fn make_room(&mut self, count: usize) -> Option<()> {
        let more = count.saturating_sub(self.slots.len());
        self.nodes.try_reserve(more).and(self.slots.try_reserve(more)).ok()?;
        self.nodes.resize(self.nodes.len() + more, 0);
        self.slots.resize(self.slots.len() + more, 0);
        Some(())
    }

    /// Walks the leads of the lists from `first_list` on, checks the lists, and gives their lengths.
    fn measure(
        &mut self,
        course: &Course,
        last_nodes: Layer,
        first_list: usize,
        lengths: &mut [u32],
    ) -> Result<(), GaveUp> {
        let (links, mut lasts) = (course.links, [LINKS_END; BATCH]);
        let (mut read, mut rank) = (self.batch_ends.last().copied().unwrap_or(0), 0);
        self.make_room(read + BATCH).ok_or(GaveUp)?;
        let (heads, mut written) = (&mut lasts[..lengths.len()], read);
        course.heads.read(first_list, heads);
        for (slot, &head) in heads.iter().enumerate() {
            simd::prefetch(links.as_ptr().wrapping_add(if is_node(head) { head as usize } else { 0 }));
            (self.nodes[written], self.slots[written]) = (head, slot as u16);
            written += usize::from(is_node(head));
        }
        lengths.fill(0);
        while read < written {
            rank += 1;
            if rank > LONGEST_LEAD || written > links.len() {
                return Err(GaveUp);
            }
            self.make_room(written + BATCH).ok_or(GaveUp)?;
            let (nodes, slots) = (self.nodes.as_mut_ptr(), self.slots.as_mut_ptr());
            for at in std::mem::replace(&mut read, written)..written {
                // SAFETY: a round adds at most a batch to the queue, which holds only nodes and slots of this batch.
                unsafe {
                    let (node, slot) = (nodes.add(at).read(), slots.add(at).read());
                    let link = *links.get_unchecked(node as usize);
                    simd::prefetch(
                        links.as_ptr().add(std::hint::select_unpredictable(is_node(link), link, node) as usize),
                    );
                    (*lasts.get_unchecked_mut(usize::from(slot)), *lengths.get_unchecked_mut(usize::from(slot))) =
                        (node, rank);
                    (*nodes.add(written), *slots.add(written)) = (link, slot);
                    written += usize::from(is_node(link));
                }
            }
        }
        self.batch_ends.push(written);

        let mut listed = 0;
        for ((length, mut last), list) in lengths.iter_mut().zip(lasts).zip(first_list..) {
            if last == LINKS_END {
                continue;
            }
            let mut ending = links.get(last as usize).copied().unwrap_or(LINKS_BAD);
            if ending == SPLITTER {
                (*length, last, ending) = course.follow_runs(list, *length, last)?;
            }
            // Lists that meet anywhere end at the same node.
            if ending != LINKS_END || last_nodes.set(last) {
                return Err(GaveUp);
            }
            listed += *length as usize;
        }
        self.listed += listed;
        Ok(())
    }

    /// Turns the measured lists' lengths into their ends, and writes their leads to `order` from `place` on.
    ///
    /// # Safety
    /// `order` has room for the lists, and nothing else uses that part meanwhile.
    unsafe fn put(&self, lengths: &mut [u32], mut place: u32, order: SharedSlice<u32>, base: u32) {
        let (mut places, mut first) = ([0; BATCH], 0);
        for (lengths, &end) in lengths.chunks_mut(BATCH).zip(&self.batch_ends) {
            for (length, own) in lengths.iter_mut().zip(&mut places) {
                (*own, place) = (place, place + *length);
                *length = place + base;
            }
            for (&node, &slot) in self.nodes[first..end].iter().zip(&self.slots[first..end]) {
                let place = &mut places[usize::from(slot) % BATCH];
                // SAFETY: the caller's promise.
                unsafe { order.write(*place as usize, node + base) };
                *place += 1;
            }
            first = end;
        }
    }
}

#[derive(Default)]
pub(super) struct Leads {
    queues: Vec<Mutex<Queue>>,
}

impl Leads {
    pub fn bytes(&self) -> usize {
        (0..self.queues.len())
            .map(|task| self.queue(task).nodes.capacity() * (size_of::<u32>() + size_of::<u16>()))
            .sum()
    }

    /// Room for the usual wave. Lists that are far longer in one part of `heads` than in the rest may need more.
    pub fn reserve(&mut self, executor: &Executor, count: usize) -> Result<()> {
        let tasks = executor.threads_for(count, GRAIN);
        self.queues.resize_with(self.queues.len().max(tasks), Mutex::default);
        let room = (count / tasks).min(WAVE_NODES + WAVE_NODES / 4) + 2 * BATCH;
        let made = (0..tasks).try_for_each(|task| self.queue(task).make_room(room));
        made.ok_or_else(|| error!(OutOfMemory, "no host memory is left to queue {room} nodes; free some"))
    }

    fn queue(&self, task: usize) -> std::sync::MutexGuard<'_, Queue> {
        self.queues[task].lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// Fills `ends` with the end of each list, writes the leads, and gives the number of nodes in the lists.
    pub fn put(
        &self,
        executor: &Executor,
        course: Course,
        ends: &mut [u32],
        order: &mut [u32],
        base: u32,
    ) -> Result<usize, GaveUp> {
        let (count, list_count) = (order.len(), ends.len());
        let mean_lead = (count / list_count.max(1)).clamp(1, 1 << GROUP_BITS);
        let most_tasks = course.last_nodes.tasks;
        // A lone task knows each batch's offset at once, and so stays in the nearest cache.
        let task_lists = if most_tasks == 1 {
            BATCH
        } else {
            (WAVE_NODES / mean_lead).min(list_count.div_ceil(most_tasks)).next_multiple_of(BATCH)
        };
        let (ends, order, mut listed) = (SharedSlice::new(ends), SharedSlice::new(order), 0);
        for wave in (0..list_count).step_by(most_tasks * task_lists) {
            let tasks = most_tasks.min((list_count - wave).div_ceil(task_lists));
            let lists_of =
                |task| -> Range<usize> { wave + task * task_lists..list_count.min(wave + (task + 1) * task_lists) };
            executor.try_run(tasks, |task| {
                let (mut queue, lists) = (self.queue(task), lists_of(task));
                queue.batch_ends.clear();
                queue.listed = 0;
                // SAFETY: each task has lists of its own.
                let batches = unsafe { ends.part(lists.clone()) }.chunks_mut(BATCH);
                batches.zip(lists.step_by(BATCH)).try_for_each(|(lengths, first)| {
                    queue.measure(&course, course.last_nodes.layer(task), first, lengths)
                })
            })?;
            for mut queue in (0..tasks).map(|task| self.queue(task)) {
                listed += std::mem::replace(&mut queue.listed, listed);
            }
            if listed > count {
                return Err(GaveUp);
            }
            executor.run(tasks, |task| {
                let queue = self.queue(task);
                // SAFETY: as above, and the lists' places follow from their lengths.
                unsafe { queue.put(ends.part(lists_of(task)), queue.listed as u32, order, base) };
            });
        }
        course.last_nodes.merge(executor).map_or(Ok(listed), |_| Err(GaveUp))
    }
}
