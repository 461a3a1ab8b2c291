//! The passes over the particles, on the CPU. Locating a particle twice costs less than storing its leaf.

use super::halos::{Halos, NOBODY};
use super::host::HostPoints;
use super::job::PartitionEntry as Entry;
use super::layout::Entries;
use super::locate::{Located, Locator};
use super::tree::Tree;
use super::{Backend, changed_meanwhile, spans};
use crate::geometry::batch::BATCH;
use crate::runtime::{Executor, Result, SharedSlice};
use std::ops::Range;

/// The points that are worth waking a thread for.
const GRAIN: usize = 1 << 15;
/// How far beyond a chunk's cursor the order is prefetched. The processor follows only a few such streams by itself.
const AHEAD: usize = 24;

pub struct OnCpu<'a> {
    executor: &'a Executor,
    points: HostPoints<'a>,
    /// Each task's points, and how many of them the last count found in each leaf.
    spans: Vec<Range<usize>>,
    counts: Vec<Vec<u32>>,
}

impl<'a> OnCpu<'a> {
    pub fn new(executor: &'a Executor, points: HostPoints<'a>) -> Self {
        Self { executor, points, spans: Vec::new(), counts: Vec::new() }
    }

    #[inline(always)]
    fn for_each(&self, tree: &Tree, task: usize, visit: impl FnMut(&Located)) -> Result<()> {
        let span = self.spans[task].clone();
        Locator::new(tree).for_each(&self.points.part(span.clone()), 0..span.len(), span.start, visit)
    }

    /// For each task, its places in the order of each chunk.
    fn places(&self, halos: &Halos, starts: &[usize]) -> Vec<Vec<Range<usize>>> {
        let mut places = self.executor.map(self.spans.len(), |task| {
            let mut places = vec![0..0; starts.len()];
            for (leaf, &count) in halos.leaves.iter().zip(&self.counts[task]).filter(|(leaf, _)| leaf.part != NOBODY) {
                places[leaf.part as usize].end += count as usize;
            }
            places
        });
        for (chunk, &(mut start)) in starts.iter().enumerate() {
            for of_task in &mut places {
                of_task[chunk] = start..start + of_task[chunk].end;
                start = of_task[chunk].end;
            }
        }
        places
    }
}

/// One task's share of a scatter.
struct Scatter<'a> {
    halos: &'a Halos,
    order: SharedSlice<'a, u64>,
    places: Vec<Range<usize>>,
    first: usize,
    /// Of the present batch.
    found: Vec<Entry>,
}

impl Scatter<'_> {
    /// Fails if a point is not where it was counted.
    #[inline(never)]
    fn add(&mut self, batch: &Located) -> Option<()> {
        let (leaves, places, order) = (&self.halos.leaves[..], &mut self.places[..], self.order);
        let (first, mut near_edge, mut count) = (self.first + batch.range.start, [0_u8; BATCH], 0);
        for at in 0..batch.range.len().min(BATCH) {
            let leaf = &leaves[batch.leaves[at] as usize];
            let place = places.get_mut(leaf.part as usize)?.next()?;
            order.prefetch(place + AHEAD);
            // SAFETY: the place is one of this task's own.
            unsafe { order.write(place, (first + at) as u64) };
            near_edge[count % BATCH] = at as u8;
            count += usize::from(leaf.may_claim(batch.spots[at]));
        }
        self.found.clear();
        for at in near_edge[..count].iter().map(|&at| usize::from(at)) {
            let particle = (batch.range.start + at) as u32;
            self.halos
                .for_each_group(batch.leaves[at], batch.cell(at), |group| self.found.push(Entry { group, particle }));
        }
        Some(())
    }
}

impl Backend for OnCpu<'_> {
    fn count(&mut self, tree: &Tree) -> Result<Vec<u64>> {
        let (count, leaves) = (self.points.count(), tree.leaves().len());
        // Together the tasks' counters take at most a byte a point.
        self.spans = spans(count, self.executor.threads_for(count, GRAIN.max(4 * leaves)));
        self.counts.clear();
        let counted = self.executor.map(self.spans.len(), |task| {
            let mut counts = vec![0_u32; leaves];
            let counters = &mut counts[..];
            self.for_each(tree, task, |batch| {
                batch.leaves[..batch.range.len()].iter().for_each(|&leaf| counters[leaf as usize] += 1);
            })?;
            Ok(counts)
        });
        self.counts = counted.into_iter().collect::<Result<_>>()?;
        let mut sums = vec![0; leaves];
        for counts in &self.counts {
            sums.iter_mut().zip(counts).for_each(|(sum, &count)| *sum += u64::from(count));
        }
        Ok(sums)
    }

    fn scatter(&mut self, tree: &Tree, halos: &Halos, starts: &[usize], order: &mut [u64]) -> Result<Vec<Entries>> {
        let (places, order) = (self.places(halos, starts), SharedSlice::new(order));
        let lists = self.executor.map(self.spans.len(), |task| {
            let first = self.spans[task].start;
            let mut scatter = Scatter { halos, order, places: places[task].clone(), first, found: Vec::new() };
            let (mut list, mut outcome) = (Entries { first, entries: Vec::new() }, Ok(()));
            self.for_each(tree, task, |batch| {
                if outcome.is_ok() {
                    outcome =
                        scatter.add(batch).ok_or_else(changed_meanwhile).and_then(|()| list.append(&scatter.found));
                }
            })?;
            outcome.map(|()| list)
        });
        lists.into_iter().collect()
    }
}
