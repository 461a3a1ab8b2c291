use crate::runtime::{Buffer, Result};
use bytemuck::Pod;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A bit for each node, which several tasks may set at once.
#[derive(Clone, Copy)]
pub(in crate::links) struct Marks<'a> {
    words: &'a [AtomicU32],
    shared: bool,
}

impl<'a> Marks<'a> {
    pub fn cleared(buffer: &'a mut Buffer<u32>, count: usize) -> Result<Self> {
        buffer.reserve(count.div_ceil(32))?;
        let words = buffer.slice_mut(count.div_ceil(32));
        words.fill(0);
        Ok(Self { words: atomics(words), shared: true })
    }

    /// A lone task needs no locked instructions.
    pub fn shared_by(self, tasks: usize) -> Self {
        Self { shared: tasks > 1, ..self }
    }

    /// Returns whether the bit was set before.
    #[inline(always)]
    pub fn set(self, node: u32) -> bool {
        let (word, bit) = (&self.words[node as usize / 32], 1 << (node % 32));
        if self.shared {
            return word.fetch_or(bit, Relaxed) & bit != 0;
        }
        let before = word.load(Relaxed);
        word.store(before | bit, Relaxed);
        before & bit != 0
    }

    /// The nodes below `count` whose bits are clear, ascending.
    pub fn unset(self, count: usize) -> impl Iterator<Item = u32> {
        let in_word = |(word, first): (&AtomicU32, u32)| {
            let rest = std::iter::successors(Some(!word.load(Relaxed)), |bits| Some(bits & bits.wrapping_sub(1)));
            rest.take_while(|&bits| bits != 0).map(move |bits| first + bits.trailing_zeros())
        };
        self.words.iter().zip((0..).step_by(32)).flat_map(in_word).filter(move |&node| (node as usize) < count)
    }
}

/// Lets several tasks use the words at once.
pub(super) fn atomics<T: Pod>(words: &mut [T]) -> &[AtomicU32] {
    let words: &mut [u32] = bytemuck::cast_slice_mut(words);
    // SAFETY: the same layout, and the borrow is exclusive.
    unsafe { std::slice::from_raw_parts(words.as_mut_ptr().cast(), words.len()) }
}
