//! What the search leaves for the pass that writes the rows: a bit for each candidate of each row.

use super::scan::mask_words;
use crate::neighbors::memory::Allowance;
use crate::runtime::{Buffer, Result, SharedSlice, error};
use bytemuck::{Pod, Zeroable};
use std::sync::atomic::{AtomicUsize, Ordering};

/// The room that notes always get. A full list of 100 neighbors needs about this.
const WORDS_A_ROW: usize = 10;
const LEAST_WORDS: usize = 512;
/// The share of the result's size that notes may grow to. A buffer adds up to an eighth, so they stay below half.
const MOST_OF_RESULT: f64 = 0.4;

/// One step of consecutive ranks, with a bit for each that is a candidate.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Chunk {
    pub rank: u32,
    pub kept: u32,
}

/// Consecutive candidates that are seen through an image other than the box itself.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Stretch {
    pub places: [usize; 2],
    pub image: [i32; 3],
    pub padding: u32,
}

// SAFETY: plain numbers with no implicit padding.
unsafe impl Zeroable for Chunk {}
// SAFETY: as above.
unsafe impl Pod for Chunk {}
// SAFETY: as above.
unsafe impl Zeroable for Stretch {}
// SAFETY: as above.
unsafe impl Pod for Stretch {}

/// Rows that share their candidates. As words, it is four counts and then its arrays.
#[derive(Clone, Copy)]
pub struct Group<'a> {
    pub rows: usize,
    pub candidates: usize,
    pub chunks: &'a [Chunk],
    pub stretches: &'a [Stretch],
    /// A mask for each row.
    pub masks: &'a [u64],
}

impl<'a> Group<'a> {
    #[inline(always)]
    pub fn append_to(&self, words: &mut Vec<u64>) -> Result<()> {
        let counts = [self.rows, self.candidates, self.chunks.len(), self.stretches.len()].map(|count| count as u32);
        let chunks = self.chunks.iter().map(|&chunk| bytemuck::cast::<_, u64>(chunk));
        let stretches: &[u64] = bytemuck::cast_slice(self.stretches);
        let length = 2 + chunks.len() + stretches.len() + self.masks.len();
        words.try_reserve(length).map_err(|_| error!(OutOfMemory, "cannot allocate {length} words of scratch"))?;
        words.extend(bytemuck::cast::<_, [u64; 2]>(counts));
        words.extend(chunks);
        words.extend_from_slice(stretches);
        words.extend_from_slice(self.masks);
        Ok(())
    }

    /// Reads the first group of `words`, and moves past it.
    #[inline(always)]
    pub fn take_from(words: &mut &'a [u64]) -> Self {
        let mut take = |count: usize| words.split_off(..count).expect("a whole group");
        let counts: &[u32] = bytemuck::cast_slice(take(2));
        let (rows, candidates) = (counts[0] as usize, counts[1] as usize);
        let chunks = bytemuck::cast_slice(take(counts[2] as usize));
        let stretches = bytemuck::cast_slice(take(counts[3] as usize * size_of::<Stretch>() / 8));
        Self { rows, candidates, chunks, stretches, masks: take(rows * mask_words(candidates)) }
    }

    #[inline(always)]
    pub fn mask(&self, row: usize) -> &'a [u64] {
        let words = mask_words(self.candidates);
        &self.masks[row * words..][..words]
    }
}

/// The groups of all tasks, as far as they fit. A task whose groups do not is searched again, with the same result.
pub struct Notes {
    words: Buffer<u64>,
    /// Where each task's words begin and end. Empty if they were not kept.
    spans: Buffer<[usize; 2]>,
    /// The words that the tasks had, kept or not.
    wanted: AtomicUsize,
}

/// The notes while tasks add to them.
pub struct OpenNotes<'a> {
    words: SharedSlice<'a, u64>,
    room: usize,
    spans: SharedSlice<'a, [usize; 2]>,
    wanted: &'a AtomicUsize,
}

impl Notes {
    pub fn new() -> Self {
        Self { words: Buffer::host(), spans: Buffer::host(), wanted: AtomicUsize::new(0) }
    }

    pub fn bytes(&self) -> usize {
        self.words.bytes() + self.spans.bytes()
    }

    pub fn open(&mut self, rows: usize, tasks: usize) -> Result<OpenNotes<'_>> {
        self.words.reserve(WORDS_A_ROW * rows + LEAST_WORDS)?;
        self.spans.reserve(tasks)?;
        let (room, spans) = (self.words.capacity(), self.spans.slice_mut(tasks));
        spans.fill([0; 2]);
        *self.wanted.get_mut() = 0;
        let (words, spans) = (SharedSlice::new(self.words.slice_mut(room)), SharedSlice::new(spans));
        Ok(OpenNotes { words, room, spans, wanted: &self.wanted })
    }

    pub fn of_task(&self, task: usize) -> Option<&[u64]> {
        let [begin, end] = self.spans.slice(task + 1)[task];
        (begin < end).then(|| &self.words.slice(end)[begin..])
    }

    /// Forgets the notes, and makes room for all those of a build like the last, if memory allows.
    pub fn grow(&mut self, result_bytes: usize, allowance: &Allowance) {
        let wanted = *self.wanted.get_mut();
        let words = (wanted + wanted / 32).min((MOST_OF_RESULT * result_bytes as f64) as usize / 8);
        if wanted > self.words.capacity() && allowance.check((result_bytes + 9 * words) as f64, "bytes", 1).is_ok() {
            // The list is whole either way, and the next build asks for the least room again.
            let _ = self.words.reserve(words);
        }
    }
}

impl OpenNotes<'_> {
    /// # Safety
    /// `task` is below the number given to [`Notes::open`], and no other call has it.
    pub unsafe fn keep(&self, task: usize, words: &[u64]) {
        let begin = self.wanted.fetch_add(words.len(), Ordering::Relaxed);
        let end = begin + words.len();
        if end <= self.room {
            // SAFETY: the counter gives each call words of its own, and the caller vouches for `task`.
            unsafe {
                self.words.part(begin..end).copy_from_slice(words);
                self.spans.write(task, [begin, end]);
            }
        }
    }
}
