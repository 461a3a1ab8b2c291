//! Runs: the lists, cut after each splitter. One node of each group of neighbors in the pool is a splitter, chosen by a
//! hash so that no stride through the pool makes a run long. Runs can be walked before it is known where they belong,
//! and so many at a time that their cache misses overlap.

use super::walker::{MOST_LANES, NOT_LOGGED, Run, STRAIGHT, STRETCH, Walker};
use super::{GRAIN, Pool, SPLITTER};
use crate::links::job::LINKS_END;
use crate::runtime::{Buffer, Executor, Result, SharedSlice, share, simd};

pub(super) const GROUP_BITS: u32 = 8;
/// A task's log has this much beyond its share, for the last runs to finish in.
const SPARE_NODES: usize = 96 << GROUP_BITS;
/// The largest pool whose links are taken to fit in the last cache.
pub(super) const MOST_CACHED_NODES: usize = 4 << 20;

pub(super) fn run_count(count: usize) -> usize {
    count.div_ceil(1 << GROUP_BITS)
}

fn splitter_of(run: usize) -> usize {
    let hash = (run as u32).wrapping_mul(0x9e37_79b1);
    run << GROUP_BITS | ((hash ^ hash >> 15).wrapping_mul(0x85eb_ca6b) >> (32 - GROUP_BITS)) as usize
}

fn lanes_for(count: usize) -> usize {
    if count <= MOST_CACHED_NODES { MOST_LANES / 2 } else { MOST_LANES }
}

/// How the runs are shared out, and how long each lane's log is.
#[derive(Clone, Copy)]
struct Plan {
    tasks: usize,
    lanes: usize,
    steps: usize,
}

impl Plan {
    fn new(count: usize, tasks: usize) -> Self {
        let lanes = lanes_for(count);
        let steps = ((count + count / 16) / tasks + SPARE_NODES) / lanes;
        // An odd number of cache lines keeps the lanes in different cache sets.
        Self { tasks, lanes, steps: (steps.div_ceil(STRETCH) | 1) * STRETCH }
    }
}

/// Room for a second copy of the links. Two tasks that share one copy of a cached pool can lose all that the second
/// core gains to moving it between their caches, so each reads the pool for itself.
pub(super) struct Twin<'a> {
    pub pool: &'a dyn Pool,
    pub links: &'a mut [u32],
}

impl Twin<'_> {
    pub fn pays(executor: &Executor, count: usize) -> bool {
        executor.threads_for(count, GRAIN) == 2 && 2 * count <= MOST_CACHED_NODES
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
        let spare = executor.threads_for(count, GRAIN) * (SPARE_NODES + 2 * STRETCH * MOST_LANES);
        self.log.reserve(count + count / 16 + spare).map(drop)
    }

    pub fn runs(&self) -> &[Run] {
        self.runs.slice(self.count)
    }

    /// Walks every run, whether or not a head reaches it, and leaves `SPLITTER` in the place of each splitter's link.
    /// `links` ends with a spare entry. It is filled already, unless there is a twin.
    pub fn walk(&mut self, executor: &Executor, links: &mut [u32], twin: Option<Twin>) {
        let count = links.len() - 1;
        (self.count, self.plan) = (run_count(count), Plan::new(count, executor.threads_for(count, GRAIN)));
        let (run_count, Plan { tasks, lanes, steps }) = (self.count, self.plan);
        let runs = SharedSlice::new(self.runs.slice_mut(run_count));
        let log = SharedSlice::new(self.log.slice_mut(tasks * lanes * steps));
        // SAFETY: each task has runs of its own, and takes them for one step at a time.
        let runs_of = |task| unsafe { runs.part(share(run_count, tasks, task)) };
        let walk = |task, links: &[u32]| {
            // SAFETY: each task has a log of its own.
            let log = unsafe { log.part(task * lanes * steps..(task + 1) * lanes * steps) };
            let walker = Walker::new(links, runs_of(task));
            if lanes == MOST_LANES { walker.walk::<MOST_LANES>(log) } else { walker.walk::<{ MOST_LANES / 2 }>(log) }
        };
        if let Some(Twin { pool, links: second }) = twin {
            let copies = [SharedSlice::new(links), SharedSlice::new(second)];
            executor.run(copies.len(), |task| {
                // SAFETY: each task has a copy of its own.
                let links = unsafe { copies[task].part(0..count + 1) };
                pool.read_next(0, &mut links[..count]);
                cut(links, share(run_count, tasks, task).start, runs_of(task));
                walk(task, links);
            });
        } else {
            // SAFETY: no task has started.
            cut(links, 0, unsafe { runs.part(0..run_count) });
            executor.run(tasks, |task| {
                if tasks > 1 {
                    stream_in(links);
                }
                walk(task, links);
            });
        }
        if tasks > 1 {
            stream_in(bytemuck::cast_slice(self.runs()));
        }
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
        let Plan { tasks, lanes, steps } = self.plan;
        executor.run(tasks, |task| {
            let (log, mut unlogged) = (&self.log.slice(tasks * lanes * steps)[task * lanes * steps..], Vec::new());
            for index in share(self.count, tasks, task) {
                let (Some(place), run) = (place_of(index), self.runs()[index]) else { continue };
                // SAFETY: the caller's promise.
                let nodes = unsafe { order.part(place..place + run.length as usize) };
                if run.step == NOT_LOGGED {
                    unlogged.push((run.first, nodes.iter_mut()));
                    rewalk(links, &mut unlogged, lanes - 1, base);
                    continue;
                }
                fearless_simd::dispatch!(simd::level(), _simd => {
                    if run.step == STRAIGHT {
                        let (first, step) = (run.first + base, if run.last < run.first { -1 } else { 1 });
                        nodes.iter_mut().zip(0..).for_each(|(to, rank)| *to = first.wrapping_add_signed(rank * step));
                    } else {
                        let logged = &log[run.lane as usize * steps + run.step as usize..][..nodes.len()];
                        nodes.iter_mut().zip(logged).for_each(|(to, node)| *to = node + base);
                    }
                });
            }
            rewalk(links, &mut unlogged, 0, base);
        });
    }
}

/// Marks every splitter, and begins the runs from `first_run` on. The spare link becomes a loop for idle lanes.
fn cut(links: &mut [u32], first_run: usize, runs: &mut [Run]) {
    let count = links.len() - 1;
    links[count] = count as u32;
    for index in 0..run_count(count) {
        let splitter = splitter_of(index);
        let first = links[..count].get_mut(splitter).map_or(LINKS_END, |link| std::mem::replace(link, SPLITTER));
        if let Some(run) = runs.get_mut(index.wrapping_sub(first_run)) {
            *run = Run { first, length: 0, last: splitter as u32, ending: first, lane: 0, step: 0 };
        }
    }
}

/// Reads words that other cores have just written, if they fit in a cache. They then arrive as a stream, where a walk
/// would wait for them one by one.
fn stream_in(words: &[u32]) {
    if words.len() <= MOST_CACHED_NODES {
        std::hint::black_box(words.iter().step_by(STRETCH).fold(0, |all, word| all | word));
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
