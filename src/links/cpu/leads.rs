//! Leads: each list from its head up to and with its first splitter, which is all of most short lists. Walking them
//! gives each list its length, and each run its list.

use super::marks::Marks;
use super::queue::{BATCH, Queue};
use super::runs::GROUP_BITS;
use super::walker::Run;
use super::{GRAIN, Heads, SPLITTER};
use crate::links::job::{LINKS_BAD, LINKS_END};
use crate::runtime::{Executor, Result, SharedSlice, error, simd};
use fearless_simd::dispatch;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The nodes that each of several tasks queues before all stop to work out their offsets.
const WAVE_NODES: usize = GRAIN;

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

/// A task's share of a wave.
#[derive(Default)]
struct Share {
    queue: Queue,
    /// Where each of the first batches ends in the queue. Those that it had no room to keep are walked again.
    kept_ends: Vec<usize>,
    /// The whole length of its lists, and later their place in the order.
    listed: usize,
}

impl Share {
    /// Queues the leads of a batch of lists from `first` on, and returns their end.
    fn walk(&mut self, course: &Course, lists: Range<usize>, first: usize) -> Result<usize, GaveUp> {
        let heads = &mut [0; BATCH][..lists.len()];
        course.heads.read(lists.start, heads);
        let end = dispatch!(simd::level(), simd => {
            let has_bad_head = heads.iter().fold(false, |any, &head| any | (head == LINKS_BAD));
            self.queue.walk(simd, course.links, heads, first).filter(|_| !has_bad_head)
        });
        end.ok_or(GaveUp)
    }

    /// Walks the leads of the lists from `first_list` on, checks the lists, and gives their lengths.
    fn measure(&mut self, course: &Course, task: usize, first_list: usize, lengths: &mut [u32]) -> Result<(), GaveUp> {
        let (last_nodes, mut listed) = (course.last_nodes.layer(task), 0);
        let most_kept = task_nodes(course.links.len(), course.last_nodes.tasks) * 9 / 8;
        self.kept_ends.clear();
        for (batch, lengths) in lengths.chunks_mut(BATCH).enumerate() {
            let (first_list, kept) = (first_list + batch * BATCH, self.kept_ends.last().copied().unwrap_or(0));
            let end = self.walk(course, first_list..first_list + lengths.len(), kept)?;
            if batch == self.kept_ends.len() && (batch == 0 || end <= most_kept) {
                self.kept_ends.push(end);
            }
            lengths.fill(0);
            for (slot, rank, mut last) in self.queue.stops() {
                let (mut length, mut ending) = (rank + 1, course.links[last as usize]);
                if ending == SPLITTER {
                    (length, last, ending) = course.follow_runs(first_list + slot, length, last)?;
                }
                // Lists that meet anywhere end at the same node.
                if ending != LINKS_END || last_nodes.set(last) {
                    return Err(GaveUp);
                }
                lengths[slot] = length;
                listed += length as usize;
            }
        }
        self.listed = listed;
        Ok(())
    }

    /// Turns the lengths of the measured lists into their ends, and writes their leads.
    ///
    /// # Safety
    /// `order` has room for the lists, and nothing else uses that part meanwhile.
    unsafe fn put(
        &mut self,
        course: &Course,
        first_list: usize,
        lengths: &mut [u32],
        order: SharedSlice<u32>,
        base: u32,
    ) -> Result<(), GaveUp> {
        let (mut places, mut place, mut queued) = ([0; BATCH], self.listed as u32, 0..0);
        for (batch, lengths) in lengths.chunks_mut(BATCH).enumerate() {
            let first_list = first_list + batch * BATCH;
            queued = match self.kept_ends.get(batch) {
                Some(&end) => queued.end..end,
                None => 0..self.walk(course, first_list..first_list + lengths.len(), 0)?,
            };
            for (length, own) in lengths.iter_mut().zip(&mut places) {
                (*own, place) = (place, place + *length);
                *length = place + base;
            }
            // SAFETY: the caller's promise, and no list is shorter than its lead.
            unsafe { self.queue.put(queued.clone(), &places, order, base) };
        }
        Ok(())
    }
}

/// The most that a task should queue, so that all queues together take little more than a byte a node.
fn task_nodes(count: usize, tasks: usize) -> usize {
    (count / tasks / 8).min(WAVE_NODES)
}

/// The nodes that decide how many tasks walk the leads. Each is woken twice a wave, so a wave must be worth that.
pub(super) fn work(count: usize, list_count: usize) -> usize {
    (list_count << GROUP_BITS).min(count / 4)
}

#[derive(Default)]
pub(super) struct Leads {
    shares: Vec<Mutex<Share>>,
}

impl Leads {
    pub fn bytes(&self) -> usize {
        (0..self.shares.len()).map(|task| self.share(task).queue.bytes()).sum()
    }

    /// Room for the usual wave. A batch of lists that are far longer than the rest may need more.
    pub fn reserve(&mut self, executor: &Executor, count: usize) -> Result<()> {
        let tasks = executor.threads_for(work(count, count), GRAIN);
        self.shares.resize_with(self.shares.len().max(tasks), Mutex::default);
        let room = task_nodes(count, tasks) * 9 / 8;
        let made = (0..tasks).try_for_each(|task| self.share(task).queue.reserve(room));
        made.ok_or_else(|| error!(OutOfMemory, "no host memory is left to queue {room} nodes; free some"))
    }

    fn share(&self, task: usize) -> std::sync::MutexGuard<'_, Share> {
        self.shares[task].lock().unwrap_or_else(std::sync::PoisonError::into_inner)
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
        let wave_nodes =
            if most_tasks == 1 { BATCH * mean_lead } else { WAVE_NODES }.min(task_nodes(count, most_tasks));
        let task_lists = (wave_nodes / mean_lead).min(list_count.div_ceil(most_tasks)).max(1);
        let (ends, order, mut listed) = (SharedSlice::new(ends), SharedSlice::new(order), 0);
        for wave in (0..list_count).step_by(most_tasks * task_lists) {
            let tasks = most_tasks.min((list_count - wave).div_ceil(task_lists));
            let lists_of = |task: usize| wave + task * task_lists..list_count.min(wave + (task + 1) * task_lists);
            executor.try_run(tasks, |task| {
                // SAFETY: each task has lists of its own.
                let lengths = unsafe { ends.part(lists_of(task)) };
                self.share(task).measure(&course, task, lists_of(task).start, lengths)
            })?;
            for mut share in (0..tasks).map(|task| self.share(task)) {
                listed += std::mem::replace(&mut share.listed, listed);
            }
            if listed > count {
                return Err(GaveUp);
            }
            executor.try_run(tasks, |task| {
                // SAFETY: as above, and the lists' places follow from their lengths.
                unsafe { self.share(task).put(&course, lists_of(task).start, ends.part(lists_of(task)), order, base) }
            })?;
        }
        course.last_nodes.merge(executor).map_or(Ok(listed), |_| Err(GaveUp))
    }
}
