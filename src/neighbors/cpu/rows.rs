//! Counts or writes the rows of a range of ranks, cell by cell.

use super::candidates::{Candidates, Region};
use super::entries::Entries;
use super::scan::{Probe, ROWS, scan};
use super::sites::Sites;
use super::{TASK, widen};
use crate::geometry::{Real, dot};
use crate::neighbors::Plan;
use crate::neighbors::memory::Allowance;
use crate::runtime::{Buffer, Result, SharedSlice, simd};
use fearless_simd::{dispatch, prelude::*};
use std::array::from_fn;
use std::ops::Range;

pub enum Pass<'a, T> {
    /// Writes each row's length.
    Count(SharedSlice<'a, u64>),
    Fill(Entries<'a, T>),
}

pub struct Scratch {
    candidates: Candidates,
    hits: Buffer<u32>,
    /// A row's images, where the list keeps none.
    images: Buffer<[i32; 3]>,
}

impl Scratch {
    pub fn new() -> Self {
        Self { candidates: Candidates::new(), hits: Buffer::host(), images: Buffer::host() }
    }

    pub fn bytes(&self) -> usize {
        self.candidates.bytes() + self.hits.bytes() + self.images.bytes()
    }
}

/// Gives the number of entries in the rows. No other task may have any of these ranks, of which there are at most
/// [`TASK`].
pub fn run<T: Real>(
    sites: &Sites<T>,
    pass: &Pass<T>,
    ranks: Range<usize>,
    scratch: &mut Scratch,
    allowance: &Allowance,
) -> Result<u64> {
    scratch.candidates.reserve_runs(sites.cells_in_reach() as usize)?;
    dispatch!(simd::level(), simd => run_cells(simd, sites, pass, ranks, scratch, allowance))
}

#[inline(always)]
fn run_cells<S: Simd, T: Real>(
    simd: S,
    sites: &Sites<T>,
    pass: &Pass<T>,
    mut ranks: Range<usize>,
    scratch: &mut Scratch,
    allowance: &Allowance,
) -> Result<u64> {
    let Plan { options, shape, .. } = sites.plan;
    let (mut slot, mut group, mut total) = (sites.slot_of(ranks.start), [0; TASK], 0);
    let needs_images = options.keep_images || options.measures();
    // Hits are the list's indices, unless more must be known of them. Then they are places among the candidates.
    let by_place = sites.has_self_images() || (needs_images && matches!(pass, Pass::Fill(_)));
    while !ranks.is_empty() {
        let ((strip, members), mut size) = (sites.next_strip(&mut ranks, &mut slot), 0);
        for rank in members.filter(|&rank| (sites.index[rank] as usize) < shape.rows) {
            match pass {
                Pass::Count(lengths) => lengths.prefetch(sites.index[rank] as usize),
                Pass::Fill(entries) => simd::prefetch(&raw const entries.offsets[sites.index[rank] as usize]),
            }
            group[size] = rank as u32;
            size += 1;
        }
        if size == 0 {
            continue;
        }
        let region = Region::of(sites, &group[..size]);
        scratch.candidates.gather(simd, sites, strip, &region, allowance)?;
        if options.sorted && matches!(pass, Pass::Fill(_)) {
            scratch.candidates.sort();
        }
        let room = scratch.candidates.room;
        scratch.hits.reserve(ROWS * room)?;
        scratch.images.reserve(if needs_images { room } else { 0 })?;
        for batch in group[..size].chunks(ROWS) {
            let mut rows =
                Batch { sites, scratch, particles: [0; ROWS], probes: [Probe::default(); ROWS], size: batch.len() };
            rows.aim(&region, batch);
            total += match pass {
                Pass::Count(lengths) => rows.count(simd, by_place, region.doubt, *lengths),
                Pass::Fill(entries) => rows.fill(simd, by_place, entries),
            };
        }
    }
    Ok(total)
}

/// Rows that are scanned together.
struct Batch<'a, T> {
    sites: &'a Sites<'a, T>,
    scratch: &'a mut Scratch,
    particles: [usize; ROWS],
    probes: [Probe; ROWS],
    size: usize,
}

impl<T: Real> Batch<'_, T> {
    #[inline(always)]
    fn aim(&mut self, region: &Region, ranks: &[u32]) {
        let (sites, Plan { options, shape, .. }) = (self.sites, self.sites.plan);
        let meets_itself = sites.has_self_images() || shape.others.is_some();
        for (row, &rank) in ranks.iter().enumerate() {
            let (particle, [x, y, z]) = (sites.index[rank as usize], region.local(sites, rank));
            let own = particle + options.index_base;
            let label = match (options.half, meets_itself) {
                (true, false) => own + 1,
                (false, true) => u32::MAX,
                _ => own,
            };
            let limit = 1.0 + region.doubt - (x * x + y * y + z * z);
            self.probes[row] = Probe { pull: [-2.0 * x, -2.0 * y, -2.0 * z], limit, label };
            self.particles[row] = particle as usize;
        }
    }

    #[inline(always)]
    fn scan<S: Simd, const STORE: bool>(&mut self, simd: S, by_place: bool) -> ([usize; ROWS], [f32; ROWS]) {
        let Scratch { candidates, hits, .. } = &mut *self.scratch;
        let values = if by_place { &candidates.places } else { &candidates.labels }.slice(candidates.room);
        let hits = hits.slice_mut(ROWS * candidates.room);
        match self.sites.plan.options.half {
            true => scan::<S, true, STORE>(simd, candidates, &self.probes, values, hits),
            false => scan::<S, false, STORE>(simd, candidates, &self.probes, values, hits),
        }
    }

    #[inline(always)]
    fn count<S: Simd>(&mut self, simd: S, by_place: bool, doubt: f32, lengths: SharedSlice<u64>) -> u64 {
        let (mut counts, clearances) = self.scan::<S, false>(simd, false);
        let in_doubt = |row: usize| clearances[row] <= 2.0 * doubt;
        if by_place || (0..self.size).any(in_doubt) {
            counts = self.scan::<S, true>(simd, true).0;
            for row in (0..self.size).filter(|&row| by_place || in_doubt(row)) {
                counts[row] = self.settle(row, counts[row], in_doubt(row));
            }
        }
        let mut total = 0;
        for (&particle, count) in self.particles[..self.size].iter().zip(counts) {
            // SAFETY: a particle has one rank, and this task has that rank.
            unsafe { lengths.write(particle, count as u64) };
            total += count as u64;
        }
        total
    }

    #[inline(always)]
    fn fill<S: Simd>(&mut self, simd: S, mut by_place: bool, entries: &Entries<T>) -> u64 {
        let (options, mut lengths) = (&self.sites.plan.options, [0; ROWS]);
        for (length, &particle) in lengths.iter_mut().zip(&self.particles[..self.size]) {
            let range = entries.row(particle);
            *length = range.len();
            (range.start..range.end.min(range.start + 256) + 15)
                .step_by(16)
                .for_each(|at| entries.indices.prefetch(at));
        }
        // The hits include every pair, so a row with as many as were counted has nothing else.
        let mut counts = self.scan::<S, true>(simd, by_place).0;
        if !by_place && (0..self.size).any(|row| counts[row] != lengths[row]) {
            by_place = true;
            counts = self.scan::<S, true>(simd, true).0;
        }
        for row in 0..self.size {
            for measure in [false, true] {
                if counts[row] != lengths[row] {
                    counts[row] = self.settle(row, counts[row], measure);
                }
            }
            let (particle, Scratch { candidates, hits, images }) = (self.particles[row], &mut *self.scratch);
            let (range, room) = (entries.row(particle), candidates.room);
            assert_eq!(counts[row], range.len());
            let hits = &hits.slice(ROWS * room)[row * room..][..range.len()];
            // SAFETY: a particle has one rank, this task has that rank, and rows do not overlap.
            unsafe {
                let indices = entries.indices.part(range.clone());
                if by_place {
                    let labels = candidates.labels.slice(candidates.count);
                    indices.iter_mut().zip(hits).for_each(|(index, &place)| *index = labels[place as usize]);
                } else {
                    indices.copy_from_slice(hits);
                }
                if options.keep_pairs {
                    let own = particle as u32 + options.index_base;
                    entries
                        .pairs
                        .part(range.clone())
                        .iter_mut()
                        .zip(&*indices)
                        .for_each(|(pair, &index)| *pair = [own, index]);
                }
                if options.keep_images || options.measures() {
                    let images =
                        if options.keep_images { entries.images.part(range) } else { images.slice_mut(range.len()) };
                    let (own, (_, seen)) = (self.sites.image(particle), candidates.describe(self.sites));
                    for (image, &place) in images.iter_mut().zip(hits) {
                        *image = from_fn(|axis| seen[place as usize][axis] + own[axis]);
                    }
                    if options.measures() {
                        entries.measure(particle, self.sites.given, images);
                    }
                }
            }
        }
        lengths.iter().sum::<usize>() as u64
    }

    /// Drops from a row's hits, which are places, the particle itself and the images of it that a half list leaves
    /// out; and with `measure`, those beyond the radius in f64. Gives the number left.
    #[inline(never)]
    fn settle(&mut self, row: usize, count: usize, measure: bool) -> usize {
        let (sites, particle, room) = (self.sites, self.particles[row], self.scratch.candidates.room);
        let Plan { options, shape, lattice } = sites.plan;
        let hits = &mut self.scratch.hits.slice_mut(ROWS * room)[row * room..][..count];
        let (labels, seen) = self.scratch.candidates.describe(sites);
        let (own, position, mut kept) = (sites.image(particle), widen(sites.given[particle]), 0);
        for at in 0..count {
            let place = hits[at] as usize;
            let other = (labels[place] - options.index_base) as usize + shape.first_neighbor();
            let image: [i32; 3] = from_fn(|axis| seen[place][axis] + own[axis]);
            let mut keep = other != particle || if options.half { image > [0; 3] } else { image != [0; 3] };
            if measure {
                let vector = lattice.separation(position, widen(sites.given[other]), image);
                keep &= dot(vector, vector) < options.radius() * options.radius();
            }
            hits[kept] = place as u32;
            kept += usize::from(keep);
        }
        kept
    }
}
