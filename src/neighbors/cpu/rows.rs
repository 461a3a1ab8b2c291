//! The two passes over a task's rows: one searches and counts, and the other writes.

use super::entries::Entries;
use super::notes::{Group, OpenNotes};
use super::search::{MOST_ROWS, Search};
use super::sites::{Sites, Strip};
use super::writer::{Row, Writer};
use super::{TASK, piece};
use crate::geometry::Real;
use crate::neighbors::memory::Allowance;
use crate::runtime::{Result, SharedSlice, simd};
use fearless_simd::dispatch;

/// A task with longer notes than this, or with some thousands of neighbors a row, keeps none.
const MOST_TASK_WORDS: usize = 1 << 17;

/// Aligned so that workers share no cache line.
#[repr(align(128))]
pub struct Scratch {
    search: Search,
    writer: Writer,
    notes: Vec<u64>,
}

/// [`TASK`] consecutive ranks.
pub struct Task<'a> {
    pub sites: &'a Sites<'a>,
    pub allowance: &'a Allowance,
    pub number: usize,
}

impl Scratch {
    pub fn new() -> Self {
        Self { search: Search::new(), writer: Writer::new(), notes: Vec::new() }
    }

    pub fn bytes(&self) -> usize {
        self.search.bytes() + self.writer.bytes() + size_of::<u64>() * self.notes.capacity()
    }
}

impl Task<'_> {
    /// Writes each row's length, and gives their sum.
    ///
    /// # Safety
    /// No other task has this number. `lengths` has every row, and `notes` every task.
    pub unsafe fn count(&self, scratch: &mut Scratch, lengths: SharedSlice<u64>, notes: &OpenNotes) -> Result<u64> {
        let (sites, Scratch { search, notes: words, .. }) = (self.sites, scratch);
        let (mut total, mut is_noted) = (0, true);
        words.clear();
        search.candidates.reserve_runs(sites.cells_in_reach() as usize)?;
        self.for_each_group(|strip, ranks| {
            ranks.iter().for_each(|&rank| lengths.prefetch(sites.index[rank as usize] as usize));
            let group = search.run(sites, strip, ranks, self.allowance)?;
            dispatch!(simd::level(), _simd => {
                for (row, &rank) in ranks.iter().enumerate() {
                    let length = count_bits(group.mask(row));
                    // SAFETY: a particle has one rank, and this task has that rank.
                    unsafe { lengths.write(sites.index[rank as usize] as usize, length) };
                    total += length;
                }
            });
            is_noted &= words.len() + group.masks.len() <= MOST_TASK_WORDS;
            if is_noted { group.append_to(words) } else { Ok(()) }
        })?;
        if is_noted {
            // SAFETY: the caller's promise.
            unsafe { notes.keep(self.number, words) };
        }
        Ok(total)
    }

    /// Writes the rows, from the task's notes if it has any.
    ///
    /// # Safety
    /// No other task has this number.
    pub unsafe fn fill<T: Real>(
        &self,
        scratch: &mut Scratch,
        entries: &Entries<T>,
        notes: Option<&[u64]>,
    ) -> Result<()> {
        let (sites, Scratch { search, writer, .. }) = (self.sites, scratch);
        let (mut rows, mut count) = ([Row::default(); TASK], 0);
        for &particle in &sites.index[piece(sites.index.len(), TASK, self.number)] {
            if (particle as usize) < sites.plan.shape.rows {
                let range = entries.row(particle as usize);
                rows[count] = Row { particle: particle as usize, begin: range.start, end: range.end };
                count += 1;
            }
        }
        let mut rows = &rows[..count];
        let mut write = |group: Group| {
            let from_group = rows;
            rows = &rows[group.rows..];
            // SAFETY: a particle has one rank, this task has that rank, and rows do not overlap.
            unsafe { writer.write(sites, entries, &group, from_group) }
        };
        let Some(mut words) = notes else {
            search.candidates.reserve_runs(sites.cells_in_reach() as usize)?;
            return self.for_each_group(|strip, ranks| write(search.run(sites, strip, ranks, self.allowance)?));
        };
        while !words.is_empty() {
            write(Group::take_from(&mut words))?;
        }
        Ok(())
    }

    /// Visits the ranks that have rows, in order.
    #[inline(always)]
    fn for_each_group(&self, mut visit: impl FnMut(Strip, &[u32]) -> Result<()>) -> Result<()> {
        let (sites, mut group) = (self.sites, [0; TASK]);
        let mut ranks = piece(sites.index.len(), TASK, self.number);
        let mut slot = sites.slot_of(ranks.start);
        while !ranks.is_empty() {
            let ((strip, members), mut size) = (sites.next_strip(&mut ranks, &mut slot), 0);
            for rank in members {
                group[size] = rank as u32;
                size += usize::from((sites.index[rank] as usize) < sites.plan.shape.rows);
            }
            group[..size].chunks(MOST_ROWS).try_for_each(|ranks| visit(strip, ranks))?;
        }
        Ok(())
    }
}

#[inline(always)]
fn count_bits(mask: &[u64]) -> u64 {
    mask.iter().map(|word| u64::from(word.count_ones())).sum()
}
