//! The parts that own a batch of located particles, and the groups that need them.
//!
//! Loops that read tables store only to places that are known ahead. Otherwise a processor that may not speculate past a
//! store, as in many virtual machines, waits for each read before it starts the next.

use super::halos::{Halos, zone};
use super::job::PartitionEntry as Entry;
use super::locate::Located;
use crate::geometry::batch::BATCH;
use crate::runtime::simd::{self, prefetch};
use crate::runtime::{Result, vectors};
use fearless_simd::{dispatch, prelude::*, u32x4};

pub struct Classifier<'a> {
    halos: &'a Halos,
    summaries: [[u32; 2]; BATCH],
    parts: [u32; BATCH],
    /// The particles in a zone that has claims, their exact cells, and where their leaves' claims begin and end.
    near_edge: [u32; BATCH],
    cells: [[u32; 4]; BATCH],
    claims: [[u32; 2]; BATCH],
    entries: Vec<Entry>,
}

impl<'a> Classifier<'a> {
    pub fn new(halos: &'a Halos) -> Self {
        let (words, pairs, cells) = ([0; BATCH], [[0; 2]; BATCH], [[0; 4]; BATCH]);
        Self { halos, summaries: pairs, parts: words, near_edge: words, cells, claims: pairs, entries: Vec::new() }
    }

    /// Each particle's part, and an entry for each group that needs one, ascending by particle and then by group.
    #[inline(never)]
    pub fn classify(&mut self, batch: &Located) -> Result<(&[u32], &[Entry])> {
        batch.look_up(&self.halos.summaries, &mut self.summaries);
        dispatch!(simd::level(), simd => {
                    let near_edge = self.find_near_edge(simd, batch);
                    self.find_groups(simd, batch, near_edge)
        })?;
        Ok((&self.parts[..batch.range.len()], &self.entries))
    }

    #[inline(always)]
    fn find_near_edge<S: Simd>(&mut self, simd: S, batch: &Located) -> usize {
        simd::align_spills();
        let (lanes, reach, count) = (S::u32s::LEN, self.halos.reach, batch.range.len());
        let mut claimed = [0; BATCH];
        for (at, claimed) in claimed.iter_mut().enumerate() {
            let ([part, zones], [x, y, z], shift) = (self.summaries[at], batch.rough_cell(at), batch.shifts[at]);
            let own = 9 * zone(x, shift, reach[0]) + 3 * zone(y, shift, reach[1]) + zone(z, shift, reach[2]);
            (self.parts[at], *claimed) = (part, zones << (31 - own % 32));
        }
        claimed[count..].fill(0);
        let mut words = [0_u64; BATCH / 64];
        for (word, claimed) in words.iter_mut().zip(claimed.as_chunks::<64>().0) {
            for (vector, claimed) in claimed.chunks_exact(lanes).enumerate() {
                *word |=
                    S::u32s::from_slice(simd, claimed).bitcast::<S::i32s>().simd_lt(0).to_bitmask() << (vector * lanes);
            }
        }
        let mut found = 0;
        for (first, mut word) in (0..).step_by(64).zip(words) {
            while word != 0 {
                self.near_edge[found % BATCH] = first + word.trailing_zeros();
                (found, word) = (found + 1, word & (word - 1));
            }
        }
        found
    }

    #[inline(always)]
    fn find_groups<S: Simd>(&mut self, simd: S, batch: &Located, near_edge: usize) -> Result<()> {
        let (Halos { claims, claims_of_node, .. }, near_edge) = (self.halos, &self.near_edge[..near_edge]);
        for ((ends, cell), &at) in self.claims.iter_mut().zip(&mut self.cells).zip(near_edge) {
            *ends = claims_of_node[batch.node(at as usize % BATCH)];
            prefetch(claims.as_ptr().wrapping_add(ends[0] as usize));
            prefetch(claims.as_ptr().wrapping_add(ends[1] as usize).wrapping_byte_sub(1));
            cell[..3].copy_from_slice(&batch.exact_cell(at as usize % BATCH));
        }
        self.entries.clear();
        for ((&[first, end], cell), &at) in self.claims.iter().zip(&self.cells).zip(near_edge) {
            let (cell, mut last) = (u32x4::load_array_ref(simd, cell), u32::MAX);
            for claims in claims[first as usize..end as usize].chunks(64) {
                let mut holding = 0_u64;
                for claim in claims.iter().rev() {
                    let words: &[u32; 7] = bytemuck::cast_ref(claim);
                    let (low, high) = (u32x4::from_slice(simd, &words[..4]), u32x4::from_slice(simd, &words[3..]));
                    holding = 2 * holding + ((cell.max(low).simd_eq(cell.min(high)).to_bitmask() & 7) + 1) / 8;
                }
                while holding != 0 {
                    let group = claims[holding.trailing_zeros() as usize].group;
                    if std::mem::replace(&mut last, group) != group {
                        vectors::push(&mut self.entries, Entry { group, particle: batch.range.start as u32 + at })?;
                    }
                    holding &= holding - 1;
                }
            }
        }
        Ok(())
    }
}
