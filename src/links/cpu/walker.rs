//! One task's walk of its runs: a step in each of many lanes by turns, each of which logs its nodes.

use super::is_node;
use super::runs::{GROUP_BITS, MOST_CACHED_NODES};
use crate::links::job::{LINKS_BAD, LINKS_END};
use crate::runtime::simd;
use std::hint::select_unpredictable;
use std::ops::Range;

/// Enough to cover a miss to memory. Half as many do while the pool is cached.
pub(super) const MOST_LANES: usize = 64;
/// The steps that fill a cache line of a lane's log.
pub(super) const STRETCH: usize = 16;
/// In the place of a run's step: the log had no room, or the run needs none, since it goes straight through the pool.
pub(super) const NOT_LOGGED: u32 = u32::MAX;
pub(super) const STRAIGHT: u32 = u32::MAX - 1;
/// A run that starts this near its splitter is taken as a sign that the lists keep to one part of the pool at a time.
const NEAR: u32 = 4096;
const CYCLE_TEST_STEPS: usize = 8 * STRETCH;

/// The nodes after one splitter, up to and with the next splitter or the list's last node.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Run {
    /// The splitter's own link.
    pub first: u32,
    pub length: u32,
    /// The splitter itself, if the run is empty.
    pub last: u32,
    /// What took the place of the last node's link: `SPLITTER`, `LINKS_END`, or `LINKS_BAD`, which also ends a cycle.
    pub ending: u32,
    pub lane: u32,
    /// Where the run starts in its lane's log.
    pub step: u32,
}

// SAFETY: only `u32`s.
unsafe impl bytemuck::Zeroable for Run {}
// SAFETY: as for `Zeroable`.
unsafe impl bytemuck::Pod for Run {}

impl Run {
    /// Completes a new run if each of its nodes lies just after the one before, or each just before.
    fn go_straight(&mut self, links: &[u32]) -> bool {
        let first = self.first as usize;
        let last = match self.first.wrapping_sub(self.last) as i32 {
            1 => links[first..]
                .iter()
                .zip(self.first + 1..)
                .position(|(&link, next)| link != next)
                .map(|steps| first + steps),
            -1 => links[1..=first].iter().enumerate().rposition(|(next, &link)| link as usize != next).map(|at| at + 1),
            _ => None,
        };
        let Some(last) = last.filter(|&last| !is_node(links[last])) else { return false };
        let length = first.abs_diff(last) as u32 + 1;
        *self = Self { length, last: last as u32, ending: links[last], step: STRAIGHT, ..*self };
        true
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

pub(super) struct Walker<'a> {
    links: &'a [u32],
    runs: &'a mut [Run],
    waiting: Range<usize>,
    lanes: [Lane; MOST_LANES],
    busy: usize,
    /// The steps that the log keeps. Later ones all go to its last stretch.
    kept_steps: usize,
}

impl<'a> Walker<'a> {
    pub fn new(links: &'a [u32], runs: &'a mut [Run]) -> Self {
        Self { links, waiting: 0..runs.len(), runs, lanes: [Lane::default(); MOST_LANES], busy: 0, kept_steps: 0 }
    }

    fn idle(&self) -> u32 {
        self.links.len() as u32 - 1
    }

    /// Each lane has an equal part of `log`.
    pub fn walk<const LANES: usize>(mut self, log: &mut [u32]) {
        let (links, steps) = (self.links.as_ptr(), log.len() / LANES);
        self.kept_steps = steps - STRETCH;
        let mut nodes: [u32; LANES] = std::array::from_fn(|lane| self.start(lane, 0));
        for stretch in (0..).step_by(STRETCH) {
            if self.busy == 0 {
                return;
            }
            let row = log[stretch.min(self.kept_steps)..].as_mut_ptr();
            for step in 0..STRETCH {
                let mut place = row.wrapping_add(step);
                for (lane, node) in nodes.iter_mut().enumerate() {
                    // SAFETY: each lane's log has a whole stretch from `row` on, and every node has a link.
                    let link = unsafe {
                        place.write(*node);
                        links.add(*node as usize).read()
                    };
                    *node = if is_node(link) { link } else { self.finish(lane, stretch + step + 1, *node, link) };
                    simd::prefetch(links.wrapping_add(*node as usize));
                    place = place.wrapping_add(steps);
                }
                // Asking for the log's lines a few at a time leaves room for the links' misses.
                for lane in step * LANES / STRETCH..(step + 1) * LANES / STRETCH {
                    simd::prefetch(row.wrapping_add(lane * steps + 2 * STRETCH));
                }
            }
            if stretch % CYCLE_TEST_STEPS == 0 {
                self.end_cycles(&mut nodes, stretch + STRETCH);
            }
        }
    }

    fn end_cycles(&mut self, nodes: &mut [u32], step: usize) {
        for (index, node) in nodes.iter_mut().enumerate() {
            let (idle, lane) = (self.idle(), &mut self.lanes[index]);
            let (repeats, expired) = (*node == lane.anchor && *node != idle, step >= lane.anchor_expires);
            lane.anchor = select_unpredictable(expired, *node, lane.anchor);
            lane.anchor_expires = select_unpredictable(expired, 2 * step - lane.first_step, lane.anchor_expires);
            if repeats {
                *node = self.finish(index, step, *node, LINKS_BAD);
            }
        }
    }

    /// Gives the lane the next run that needs one, and returns its first node.
    fn start(&mut self, lane: usize, step: usize) -> u32 {
        for index in self.waiting.by_ref() {
            let run = &mut self.runs[index];
            if self.links.len() > MOST_CACHED_NODES && run.first.abs_diff(run.last) < NEAR {
                // Runs are taken in the pool's order, so later ones will want these links.
                let ahead = self.links.as_ptr().wrapping_add((run.last + NEAR) as usize >> GROUP_BITS << GROUP_BITS);
                (0..1 << GROUP_BITS).step_by(STRETCH).for_each(|at| simd::prefetch(ahead.wrapping_add(at)));
            }
            if is_node(run.first) && !run.go_straight(self.links) {
                self.lanes[lane] = Lane { run: index, first_step: step, anchor: LINKS_END, anchor_expires: step };
                self.busy += 1;
                return run.first;
            }
        }
        self.idle()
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
