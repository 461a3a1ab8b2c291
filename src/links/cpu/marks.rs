//! A bit for each node. Tasks set bits in layers of their own, since a cache line that two cores write at random costs
//! more than the walk; the layers are merged afterwards.

use super::GRAIN;
use crate::runtime::{Buffer, Executor, Result, share};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A byte a node. Further tasks share layers.
const MOST_LAYERS: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Marks<'a> {
    words: &'a [AtomicU32],
    count: usize,
    pub tasks: usize,
}

/// Whole cache lines.
fn layer_words(count: usize) -> usize {
    count.div_ceil(512) * 16
}

impl<'a> Marks<'a> {
    pub fn reserve(buffer: &mut Buffer<u32>, executor: &Executor, count: usize) -> Result<()> {
        buffer.reserve(layer_words(count) * executor.threads_for(count, GRAIN).min(MOST_LAYERS)).map(drop)
    }

    /// For as many tasks as `work` nodes of a pool of `count` keep busy.
    pub fn cleared(buffer: &'a mut Buffer<u32>, executor: &Executor, count: usize, work: usize) -> Self {
        let tasks = executor.threads_for(work.min(count), GRAIN);
        let marks =
            Self { words: atomics(buffer.slice_mut(layer_words(count) * tasks.min(MOST_LAYERS))), count, tasks };
        executor
            .run(tasks.min(MOST_LAYERS), |task| marks.layer(task).words.iter().for_each(|word| word.store(0, Relaxed)));
        marks
    }

    pub fn layer(self, task: usize) -> Layer<'a> {
        let size = layer_words(self.count);
        Layer { words: &self.words[task % MOST_LAYERS * size..][..size], is_shared: self.tasks > MOST_LAYERS }
    }

    /// Gathers all bits in the first layer, and gives the least node that was set in more than one.
    pub fn merge(self, executor: &Executor) -> Option<usize> {
        let (merged, parts) = (self.layer(0).words, executor.threads_for(layer_words(self.count), GRAIN));
        let outcome = executor.try_run(parts, |part| {
            let (own, mut repeated) = (share(merged.len(), parts, part), usize::MAX);
            for layer in (1..self.tasks.min(MOST_LAYERS)).map(|task| self.layer(task).words) {
                for word in own.clone() {
                    let (known, more) = (merged[word].load(Relaxed), layer[word].load(Relaxed));
                    merged[word].store(known | more, Relaxed);
                    if known & more != 0 {
                        repeated = repeated.min(32 * word + (known & more).trailing_zeros() as usize);
                    }
                }
            }
            if repeated == usize::MAX { Ok(()) } else { Err(repeated) }
        });
        outcome.err()
    }

    /// The nodes whose bits are clear after a merge, ascending.
    pub fn unset(self) -> impl Iterator<Item = u32> {
        let in_word = |(word, first): (&AtomicU32, u32)| {
            let rest = std::iter::successors(Some(!word.load(Relaxed)), |bits| Some(bits & bits.wrapping_sub(1)));
            rest.take_while(|&bits| bits != 0).map(move |bits| first + bits.trailing_zeros())
        };
        let nodes = self.layer(0).words.iter().zip((0..).step_by(32)).flat_map(in_word);
        nodes.filter(move |&node| (node as usize) < self.count)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Layer<'a> {
    words: &'a [AtomicU32],
    is_shared: bool,
}

impl Layer<'_> {
    /// Returns whether the bit was set before.
    #[inline(always)]
    pub fn set(self, node: u32) -> bool {
        let (word, bit) = (&self.words[node as usize / 32], 1 << (node % 32));
        if self.is_shared {
            return word.fetch_or(bit, Relaxed) & bit != 0;
        }
        let before = word.load(Relaxed);
        word.store(before | bit, Relaxed);
        before & bit != 0
    }
}

/// Lets several tasks use the words at once.
pub(super) fn atomics(words: &mut [u32]) -> &[AtomicU32] {
    // SAFETY: the same layout, and the borrow is exclusive.
    unsafe { std::slice::from_raw_parts(words.as_mut_ptr().cast(), words.len()) }
}
