//! The passes over the particles, on the CPU. Locating a particle twice costs less than storing its leaf.

use super::classify::Classifier;
use super::halos::{Halos, NOBODY};
use super::host::HostPoints;
use super::layout::{AHEAD, Entries};
use super::locate::{Located, Locator};
use super::tree::Tree;
use super::{Backend, changed_meanwhile, spans};
use crate::runtime::{Executor, Result, SharedSlice, vectors};
use std::ops::Range;

/// The points that are worth waking a thread for.
const GRAIN: usize = 1 << 15;

pub struct OnCpu<'a> {
    executor: &'a Executor,
    points: HostPoints<'a>,
    /// Each task's points, and how many of them the last count found at each node.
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
        Locator::new(tree, &self.points.part(span.clone())).for_each(0..span.len(), span.start, visit)
    }

    /// For each task, its places in the order of each chunk.
    fn places(&self, halos: &Halos, starts: &[usize]) -> Result<Vec<Vec<Range<usize>>>> {
        let places = self.executor.map(self.spans.len(), |task| {
            let mut places = vectors::filled(0..0, starts.len())?;
            for (&[part, _], &count) in
                halos.summaries.iter().zip(&self.counts[task]).filter(|(own, _)| own[0] != NOBODY)
            {
                places[part as usize].end += count as usize;
            }
            Ok(places)
        });
        let mut places = places.into_iter().collect::<Result<Vec<_>>>()?;
        for (chunk, &(mut start)) in starts.iter().enumerate() {
            for of_task in &mut places {
                of_task[chunk] = start..start + of_task[chunk].end;
                start = of_task[chunk].end;
            }
        }
        Ok(places)
    }
}

/// Appends adjacent particles to their chunks. Fails if a point is not where it was counted.
///
/// # Safety
/// The places are in the order, and no other task uses them.
#[inline(never)]
unsafe fn append(parts: &[u32], first: usize, places: &mut [Range<usize>], order: SharedSlice<u64>) -> Option<()> {
    let write = |place: usize, at: usize| {
        order.prefetch(place + AHEAD);
        // SAFETY: the caller's promise.
        unsafe { order.write(place, (first + at) as u64) };
    };
    // Reads wait for the addresses of earlier writes in many virtual machines, so each step is taken for a whole group.
    let (groups, rest) = parts.as_chunks::<8>();
    for (group, &parts) in groups.iter().enumerate() {
        let mut taken = [0; 8];
        for (place, part) in taken.iter_mut().zip(parts) {
            *place = places.get_mut(part as usize)?.next()?;
        }
        taken.into_iter().enumerate().for_each(|(at, place)| write(place, 8 * group + at));
    }
    for (at, &part) in rest.iter().enumerate() {
        write(places.get_mut(part as usize)?.next()?, 8 * groups.len() + at);
    }
    Some(())
}

impl Backend for OnCpu<'_> {
    fn count(&mut self, tree: &Tree) -> Result<Vec<u64>> {
        let (count, nodes) = (self.points.count(), tree.nodes.len());
        // Together the tasks' counters take at most a byte a point.
        self.spans = spans(count, self.executor.threads_for(count, GRAIN.max(4 * nodes)));
        self.counts.clear();
        let counted = self.executor.map(self.spans.len(), |task| {
            let mut counts = vectors::filled(0_u32, nodes)?;
            self.for_each(tree, task, |batch| batch.count(&mut counts)).map(|()| counts)
        });
        self.counts = counted.into_iter().collect::<Result<_>>()?;
        let mut sums = vectors::filled(0, nodes)?;
        for counts in &self.counts {
            sums.iter_mut().zip(counts).for_each(|(sum, &count)| *sum += u64::from(count));
        }
        vectors::collect(tree.leaves().iter().map(|leaf| sums[leaf.node as usize]))
    }

    fn scatter(&mut self, tree: &Tree, halos: &Halos, starts: &[usize], order: &mut [u64]) -> Result<Vec<Entries>> {
        let (places, order) = (self.places(halos, starts)?, SharedSlice::new(order));
        let lists = self.executor.map(self.spans.len(), |task| {
            let first = self.spans[task].start;
            let (mut classifier, mut places) =
                (Classifier::new(halos), vectors::collect(places[task].iter().cloned())?);
            let (mut list, mut outcome) = (Vec::new(), Ok(()));
            self.for_each(tree, task, |batch| {
                if outcome.is_ok() {
                    outcome = classifier.classify(batch).and_then(|(parts, entries)| {
                        // SAFETY: each task has places of its own.
                        let appended = unsafe { append(parts, first + batch.range.start, &mut places, order) };
                        appended.ok_or_else(changed_meanwhile)?;
                        Entries::append(&mut list, first, entries)
                    });
                }
            })?;
            outcome.map(|()| list)
        });
        vectors::joined(lists)
    }
}
