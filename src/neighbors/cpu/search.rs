//! Finds which of a group's candidates are in each of its rows.

use super::TASK;
use super::candidates::{Candidates, Region};
use super::notes::Group;
use super::scan::{Probe, ROWS, clear_bit, mask_words, scan, set_bits};
use super::sites::{Sites, Strip};
use crate::geometry::dot;
use crate::neighbors::Plan;
use crate::neighbors::memory::Allowance;
use crate::runtime::{Buffer, Result, simd};
use fearless_simd::{dispatch, prelude::*};
use std::array::from_fn;

/// The most rows in a group.
pub const MOST_ROWS: usize = 256;

pub struct Search {
    pub candidates: Candidates,
    /// The pulls and limits of the ranks from a group's first to its last.
    probes: [[f32; TASK]; 4],
    masks: Buffer<u64>,
    /// The masks of a batch of rows, for the hits that f32 cannot decide.
    doubtful: Buffer<u64>,
}

impl Search {
    pub fn new() -> Self {
        Self {
            candidates: Candidates::new(),
            probes: [[0.0; TASK]; 4],
            masks: Buffer::host(),
            doubtful: Buffer::host(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.candidates.bytes() + self.masks.bytes() + self.doubtful.bytes()
    }

    /// `ranks` are in `strip` and in one task, and ascend. There is at least one, and there are at most [`MOST_ROWS`].
    pub fn run(&mut self, sites: &Sites, strip: Strip, ranks: &[u32], allowance: &Allowance) -> Result<Group<'_>> {
        let region = dispatch!(simd::level(), simd => {
            let region = Region::of(sites, ranks);
            self.candidates.gather(simd, sites, (strip, ranks[0]), &region, allowance).map(|()| region)
        })?;
        let (rows, words) = (ranks.len(), mask_words(self.candidates.count));
        if words > 0 {
            self.masks.reserve(rows.next_multiple_of(ROWS) * words)?;
            self.doubtful.reserve(ROWS * words)?;
            match sites.plan.options.half {
                true => dispatch!(simd::level(), simd => self.find_masks::<_, true>(simd, sites, &region, ranks)),
                false => dispatch!(simd::level(), simd => self.find_masks::<_, false>(simd, sites, &region, ranks)),
            }
        }
        let (candidates, masks) = (&self.candidates, self.masks.slice(rows * words));
        let stretches = if sites.plan.options.needs_images() { &candidates.stretches[..] } else { &[] };
        Ok(Group { rows, candidates: candidates.count, chunks: candidates.chunks(), stretches, masks })
    }

    #[inline(always)]
    fn find_masks<S: Simd, const HALF: bool>(&mut self, simd: S, sites: &Sites, region: &Region, ranks: &[u32]) {
        simd::align_spills();
        let (candidates, words) = (&self.candidates, mask_words(self.candidates.count));
        let (columns, margin) = (candidates.columns(), 2.0 * region.doubt);
        let masks = self.masks.slice_mut(ranks.len().next_multiple_of(ROWS) * words);
        let (first, last, offset) = (ranks[0] as usize, ranks[ranks.len() - 1] as usize, region.offset([0.0; 3]));
        assert!(last < sites.index.len());
        for at in (0..last + 1 - first).step_by(S::f32s::LEN) {
            // SAFETY: the vector begins at a rank.
            let [x, y, z] = unsafe { region.local(simd, sites.columns, first + at, offset) };
            let limit = -x.mul_add(x, y.mul_add(y, z * z)) + (1.0 + region.doubt);
            for (column, values) in self.probes.iter_mut().zip([x * -2.0, y * -2.0, z * -2.0, limit]) {
                values.store_slice(&mut column[at..at + S::f32s::LEN]);
            }
        }
        let least_label = sites.plan.options.index_base + u32::from(!sites.has_self_images());
        for (batch, ranks) in ranks.chunks(ROWS).enumerate() {
            let (masks, mut probes) = (&mut masks[batch * ROWS * words..][..ROWS * words], [Probe::default(); ROWS]);
            for (row, probe) in probes.iter_mut().enumerate() {
                // A short batch repeats its last row.
                let rank = ranks[row.min(ranks.len() - 1)];
                let (at, [x, y, z, limits]) = (rank as usize - first, &self.probes);
                let label = if HALF { sites.index[rank as usize] + least_label } else { 0 };
                *probe = Probe { pull: [x[at], y[at], z[at]], limit: limits[at], label };
                masks[(row + 1) * words - 1] = 0;
            }
            if scan::<S, HALF>(simd, columns, &probes, margin, masks) {
                let doubtful = self.doubtful.slice_mut(ROWS * words);
                doubtful.fill(0);
                probes.iter_mut().for_each(|probe| probe.limit -= margin);
                scan::<S, HALF>(simd, columns, &probes, 0.0, doubtful);
                doubtful.iter_mut().zip(&*masks).for_each(|(sure, &hits)| *sure ^= hits);
                for (row, &rank) in ranks.iter().enumerate() {
                    let own = row * words..(row + 1) * words;
                    settle(sites, candidates, rank, &doubtful[own.clone()], &mut masks[own]);
                }
            }
        }
        if HALF && sites.has_self_images() {
            let rows = masks.chunks_exact_mut(words).zip(ranks);
            rows.for_each(|(mask, &rank)| halve_own_images(sites, candidates, rank, mask));
        } else if !HALF && sites.plan.shape.others.is_none() {
            for (row, place) in candidates.own_places(ranks).enumerate() {
                clear_bit(&mut masks[row * words..], place);
            }
        }
    }
}

/// Drops the doubtful hits that are beyond the radius in f64, from the positions as they were given.
#[inline(never)]
fn settle(sites: &Sites, candidates: &Candidates, rank: u32, doubtful: &[u64], mask: &mut [u64]) {
    let Plan { options, lattice, .. } = sites.plan;
    let particle = sites.index[rank as usize] as usize;
    let (own_image, position) = (sites.image(particle), sites.given.get(particle));
    for place in set_bits(doubtful) {
        let other = candidates.label(place).wrapping_sub(sites.label_offset()) as usize;
        let (seen, other_image) = (candidates.image(place), sites.image(other));
        let image = from_fn(|axis| seen[axis] - other_image[axis] + own_image[axis]);
        let vector = lattice.separation(position, sites.given.get(other), image);
        let is_pair = dot(vector, vector) < options.radius() * options.radius();
        if !is_pair {
            clear_bit(mask, place);
        }
    }
}

/// Drops the particle itself from its row, and those of its images that a half list leaves out.
#[inline(never)]
fn halve_own_images(sites: &Sites, candidates: &Candidates, rank: u32, mask: &mut [u64]) {
    let own = sites.index[rank as usize] + sites.plan.options.index_base;
    for (word, bits) in mask.iter_mut().enumerate() {
        for bit in set_bits(&[*bits]) {
            let place = 64 * word + bit;
            *bits &= !(u64::from(candidates.label(place) == own && candidates.image(place) <= [0; 3]) << bit);
        }
    }
}
