//! Runs: the lists, cut after each splitter. One node of each group of neighbors in the pool is a splitter, chosen by a
//! hash so that no stride through the pool makes a run long. Runs can be walked before it is known where they belong,
//! and so many at a time that their cache misses overlap.

use super::{GRAIN, SPLITTER, is_node};
use crate::links::job::{LINKS_BAD, LINKS_END};
use crate::runtime::{Buffer, Executor, Result, SharedSlice, share, simd};
use std::ops::Range;

pub(super) const GROUP_BITS: u32 = 8;
/// The runs that a task walks at once.
const LANES: usize = 64;
/// The steps that each lane takes between two looks for a cycle: a cache line of its log.
const STRETCH: usize = 16;
/// A lane's log has this much beyond its share, for the last runs to finish in.
const SPARE_STEPS: usize = 4 << GROUP_BITS;
/// Up to here a task first reads all the links in order. Those that other cores have just written then arrive as a
/// stream, where the walk would wait for them one by one.
const MOST_CACHED_NODES: usize = 4 << 20;
const NOT_LOGGED: u32 = u32::MAX;

/// The nodes after one splitter, up to and with the next splitter or the list's last node.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Run {
    /// The splitter's own link.
    first: u32,
    pub length: u32,
    /// The splitter itself, if the run is empty.
    pub last: u32,
    /// What took the place of the last node's link: `SPLITTER`, `LINKS_END`, or `LINKS_BAD`, which also ends a cycle.
    pub ending: u32,
    lane: u32,
    /// Where the run starts in its lane's log.
    step: u32,
}

// SAFETY: only `u32`s.
unsafe impl bytemuck::Zeroable for Run {}
// SAFETY: as for `Zeroable`.
unsafe impl bytemuck::Pod for Run {}

pub(super) fn run_count(count: usize) -> usize {
    count.div_ceil(1 << GROUP_BITS)
}

fn splitter_of(run: usize) -> usize {
    let hash = (run as u32).wrapping_mul(0x9e37_79b1);
    run << GROUP_BITS | ((hash ^ hash >> 15).wrapping_mul(0x85eb_ca6b) >> (32 - GROUP_BITS)) as usize
}

/// How the runs are shared out, and how long each lane's log is.
#[derive(Clone, Copy)]
struct Plan {
    tasks: usize,
    steps: usize,
}

impl Plan {
    fn new(count: usize, tasks: usize) -> Self {
        let steps = (count + count / 16) / (tasks * LANES) + SPARE_STEPS;
        // An odd number of cache lines keeps the lanes in different cache sets.
        Self { tasks, steps: (steps.div_ceil(STRETCH) | 1) * STRETCH }
    }
}

pub(super) struct Runs {
    runs: Buffer<Run>,
    log: Buffer<u32>,
    count: usize,
    plan: Plan,
}

impl Runs {
    pub fn new() -> Self {
        Self { runs: Buffer::host(), log: Buffer::host(), count: 0, plan: Plan::new(0, 1) }
    }

    pub fn bytes(&self) -> usize {
        self.runs.bytes() + self.log.bytes()
    }

    pub fn reserve(&mut self, executor: &Executor, count: usize) -> Result<()> {
        self.runs.reserve(run_count(count))?;
        let spare = executor.threads_for(count, GRAIN) * LANES * (SPARE_STEPS + 2 * STRETCH);
        self.log.reserve(count + count / 16 + spare).map(drop)
    }

    pub fn runs(&self) -> &[Run] {
        self.runs.slice(self.count)
    }

    /// Puts `SPLITTER` in the place of each splitter's link, and walks every run, whether or not a head reaches it.
    /// `links` ends with a spare entry, for lanes with nothing to do.
    pub fn walk(&mut self, executor: &Executor, links: &mut [u32]) {
        let idle = links.len() - 1;
        links[idle] = idle as u32;
        (self.count, self.plan) = (run_count(idle), Plan::new(idle, executor.threads_for(idle, GRAIN)));
        let (runs, Plan { tasks, steps }) = (self.runs.slice_mut(self.count), self.plan);
        for (index, run) in runs.iter_mut().enumerate() {
            let splitter = splitter_of(index);
            let first = links[..idle].get_mut(splitter).map_or(LINKS_END, |link| std::mem::replace(link, SPLITTER));
            *run = Run { first, length: 0, last: splitter as u32, ending: first, lane: 0, step: 0 };
        }
        let (runs, log) = (SharedSlice::new(runs), SharedSlice::new(self.log.slice_mut(tasks * LANES * steps)));
        executor.run(tasks, |task| {
            let own_log = task * LANES * steps..(task + 1) * LANES * steps;
            // SAFETY: each task has runs and a log of its own.
            let (runs, log) = unsafe { (runs.part(share(self.count, tasks, task)), log.part(own_log)) };
            if tasks > 1 && links.len() <= MOST_CACHED_NODES {
                std::hint::black_box(links.iter().step_by(STRETCH).fold(0, |all, link| all | link));
            }
            Walker::new(links, runs).walk(log);
        });
    }

    /// Writes each run to `order` from `place_of(run)` on, unless that is `None`.
    ///
    /// # Safety
    /// The places are in bounds, and nothing else uses them meanwhile.
    pub unsafe fn put(
        &self,
        executor: &Executor,
        links: &[u32],
        place_of: impl Fn(usize) -> Option<usize> + Sync,
        order: SharedSlice<u32>,
        base: u32,
    ) {
        let Plan { tasks, steps } = self.plan;
        executor.run(tasks, |task| {
            let (log, mut unlogged) = (&self.log.slice(tasks * LANES * steps)[task * LANES * steps..], Vec::new());
            for index in share(self.count, tasks, task) {
                let (Some(place), run) = (place_of(index), self.runs()[index]) else { continue };
                // SAFETY: the caller's promise.
                let nodes = unsafe { order.part(place..place + run.length as usize) };
                if run.step == NOT_LOGGED {
                    unlogged.push((run.first, nodes.iter_mut()));
                    rewalk(links, &mut unlogged, LANES - 1, base);
                    continue;
                }
                let logged = &log[run.lane as usize * steps + run.step as usize..][..nodes.len()];
                fearless_simd::dispatch!(simd::level(), _simd => {
                    nodes.iter_mut().zip(logged).for_each(|(to, node)| *to = node + base);
                });
            }
            rewalk(links, &mut unlogged, 0, base);
        });
    }
}

/// Walks runs that the log had no room for, by turns, until only `keep` are unfinished.
fn rewalk(links: &[u32], runs: &mut Vec<(u32, std::slice::IterMut<u32>)>, keep: usize, base: u32) {
    while runs.len() > keep {
        runs.retain_mut(|(node, places)| {
            let Some(place) = places.next() else { return false };
            (*place, *node) = (*node + base, links[*node as usize]);
            simd::prefetch(links.as_ptr().wrapping_add(*node as usize));
            true
        });
    }
}

#[derive(Clone, Copy, Default)]
struct Lane {
    run: usize,
    first_step: usize,
    /// For Brent's test: a node of this run, which is replaced each time the run has doubled in length.
    anchor: u32,
    anchor_expires: usize,
}

struct Walker<'a> {
    links: &'a [u32],
    runs: &'a mut [Run],
    waiting: Range<usize>,
    lanes: [Lane; LANES],
    busy: usize,
    /// The steps that the log keeps. Later ones all go to its last stretch.
    kept_steps: usize,
}

impl<'a> Walker<'a> {
    fn new(links: &'a [u32], runs: &'a mut [Run]) -> Self {
        Self { links, waiting: 0..runs.len(), runs, lanes: [Lane::default(); LANES], busy: 0, kept_steps: 0 }
    }

    fn idle(&self) -> u32 {
        self.links.len() as u32 - 1
    }

    fn walk(mut self, log: &mut [u32]) {
        let (links, steps) = (self.links.as_ptr(), log.len() / LANES);
        self.kept_steps = steps - STRETCH;
        let mut nodes: [u32; LANES] = std::array::from_fn(|lane| self.start(lane, 0));
        for stretch in (0..).step_by(STRETCH) {
            if self.busy == 0 {
                return;
            }
            let row = log[stretch.min(self.kept_steps)..].as_mut_ptr();
            for step in 0..STRETCH {
                for (lane, node) in nodes.iter_mut().enumerate() {
                    // SAFETY: each lane's log has a whole stretch from `row` on, and every node has a link.
                    let link = unsafe {
                        row.add(lane * steps + step).write(*node);
                        links.add(*node as usize).read()
                    };
                    *node = if is_node(link) { link } else { self.finish(lane, stretch + step + 1, *node, link) };
                    simd::prefetch(links.wrapping_add(*node as usize));
                }
            }
            for (lane, node) in nodes.iter_mut().enumerate() {
                simd::prefetch(row.wrapping_add(lane * steps + 2 * STRETCH));
                if self.repeats(lane, stretch + STRETCH, *node) {
                    *node = self.finish(lane, stretch + STRETCH, *node, LINKS_BAD);
                }
            }
        }
    }

    #[inline(always)]
    fn repeats(&mut self, lane: usize, step: usize, node: u32) -> bool {
        let (idle, lane) = (self.idle(), &mut self.lanes[lane]);
        let (repeats, expired) = (node == lane.anchor && node != idle, step >= lane.anchor_expires);
        lane.anchor = std::hint::select_unpredictable(expired, node, lane.anchor);
        lane.anchor_expires = std::hint::select_unpredictable(expired, 2 * step - lane.first_step, lane.anchor_expires);
        repeats
    }

    /// Gives the lane the next run that is not empty, and returns its first node.
    fn start(&mut self, lane: usize, step: usize) -> u32 {
        let Some(run) = self.waiting.find(|&run| is_node(self.runs[run].first)) else { return self.idle() };
        self.lanes[lane] = Lane { run, first_step: step, anchor: LINKS_END, anchor_expires: step };
        self.busy += 1;
        self.runs[run].first
    }

    /// Records the lane's run, and starts another.
    #[cold]
    fn finish(&mut self, lane: usize, end_step: usize, last: u32, ending: u32) -> u32 {
        let Lane { run, first_step, .. } = self.lanes[lane];
        let step = if end_step <= self.kept_steps { first_step as u32 } else { NOT_LOGGED };
        let length = (end_step - first_step) as u32;
        self.runs[run] = Run { length, last, ending, lane: lane as u32, step, ..self.runs[run] };
        self.busy -= 1;
        self.start(lane, end_step)
    }
}
