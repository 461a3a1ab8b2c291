//! Turns a group's masks into rows of the list.

use super::entries::Entries;
use super::notes::{Chunk, Group};
use super::scan::{STEP, Step, mask_words, pick, pick_step, set_bits};
use super::sites::Sites;
use crate::geometry::Real;
use crate::runtime::{Buffer, Result, simd};
use fearless_simd::{dispatch, prelude::*};
use std::array::from_fn;

/// Rows are picked until they have this many entries and only then copied, since a load that spans several recent
/// stores waits for them.
const BATCH_ENTRIES: usize = 256;
/// How many rows ahead the list's memory is asked for, and for how many of a row's entries.
const ROWS_AHEAD: usize = 8;
const ENTRIES_AHEAD: usize = 256;
const NOTES_AHEAD: usize = 256;

/// A particle, and where its entries begin and end in the list.
#[derive(Clone, Copy, Default)]
pub struct Row {
    pub particle: usize,
    pub begin: usize,
    pub end: usize,
}

/// All but `hits` and `row_images` have an element for each candidate.
pub struct Writer {
    labels: Buffer<u32>,
    hits: Buffer<u32>,
    /// 0, 1, 2 and so on; after sorting, where each candidate went.
    places: Buffer<u32>,
    /// A label above its place, for sorting.
    keys: Buffer<u64>,
    /// The image as seen from a particle inside the box.
    images: Buffer<[i32; 3]>,
    /// A row's mask in the order of the sorted candidates.
    sorted_mask: Buffer<u64>,
    /// A row's images, where the list keeps none.
    row_images: Buffer<[i32; 3]>,
}

#[inline(always)]
fn steps(column: &Buffer<u32>, count: usize) -> &[Step<u32>] {
    column.slice(count.next_multiple_of(STEP)).as_chunks().0
}

impl Writer {
    pub fn new() -> Self {
        let [labels, hits, places] = from_fn(|_| Buffer::host());
        let ([keys, sorted_mask], [images, row_images]) = (from_fn(|_| Buffer::host()), from_fn(|_| Buffer::host()));
        Self { labels, hits, places, keys, images, sorted_mask, row_images }
    }

    pub fn bytes(&self) -> usize {
        let words = self.labels.bytes() + self.hits.bytes() + self.places.bytes();
        words + self.keys.bytes() + self.sorted_mask.bytes() + self.images.bytes() + self.row_images.bytes()
    }

    /// Writes the group's rows, which are the first of `rows`.
    ///
    /// # Safety
    /// Nothing else uses the entries of these rows meanwhile.
    pub unsafe fn write<T: Real>(
        &mut self,
        sites: &Sites,
        entries: &Entries<T>,
        group: &Group,
        rows: &[Row],
    ) -> Result<()> {
        let (options, room) = (&sites.plan.options, group.candidates + STEP);
        self.labels.reserve(room)?;
        self.hits.reserve(room + BATCH_ENTRIES)?;
        if options.sorted || options.needs_images() {
            self.places.reserve(room)?;
            self.keys.reserve(if options.sorted { room } else { 0 })?;
            self.sorted_mask.reserve(mask_words(room))?;
            self.images.reserve(if options.needs_images() { room } else { 0 })?;
            self.row_images.reserve(if options.needs_images() && !options.keep_images { room } else { 0 })?;
        }
        // SAFETY: the caller's promise.
        dispatch!(simd::level(), simd => unsafe {
            self.find_labels(simd, sites, group);
            if options.sorted || options.needs_images() {
                self.write_in_detail(simd, sites, entries, group, rows);
            } else {
                self.write_indices(simd, entries, group, rows);
            }
        });
        for row in &rows[..if options.keep_pairs { group.rows } else { 0 }] {
            let (own, range) = (row.particle as u32 + options.index_base, row.begin..row.end);
            // SAFETY: the caller's promise.
            let (pairs, indices) = unsafe { (entries.pairs.part(range.clone()), entries.indices.part(range)) };
            pairs.iter_mut().zip(indices).for_each(|(pair, index)| *pair = [own, *index]);
        }
        Ok(())
    }

    #[inline(always)]
    fn find_labels<S: Simd>(&mut self, simd: S, sites: &Sites, group: &Group) {
        let (labels, mut count, mut spare) = (self.labels.slice_mut(group.candidates + STEP), 0, [0; STEP]);
        let offset = sites.label_offset();
        for &Chunk { rank, kept } in group.chunks {
            let particles = sites.particles_from(rank as usize, &mut spare);
            simd::prefetch(particles.as_ptr().wrapping_add(3 * STEP));
            let to = labels[count..].first_chunk_mut().expect("a step to spare");
            count += pick_step(simd, &from_fn(|lane| particles[lane].wrapping_add(offset)), kept as u16, to);
        }
    }

    /// # Safety
    /// As for [`write`](Self::write).
    #[inline(always)]
    unsafe fn write_indices<S: Simd, T: Real>(&mut self, simd: S, entries: &Entries<T>, group: &Group, rows: &[Row]) {
        let (labels, hits) = (steps(&self.labels, group.candidates), self.hits.slice_mut(self.hits.capacity()));
        let (mut copied, mut picked) = (0, 0);
        for row in 0..group.rows {
            prefetch(entries, rows.get(row + ROWS_AHEAD));
            simd::prefetch(group.mask(row).as_ptr().wrapping_add(NOTES_AHEAD));
            picked += pick(simd, labels, group.mask(row), &mut hits[picked..]);
            if picked > BATCH_ENTRIES || row + 1 == group.rows {
                let mut rest = &hits[..picked];
                for row in &rows[copied..=row] {
                    let own = rest.split_off(..row.end - row.begin).expect("as many as were counted");
                    // SAFETY: the caller's promise.
                    copy_row(own, unsafe { entries.indices.part(row.begin..row.end) });
                }
                (copied, picked) = (row + 1, 0);
            }
        }
    }

    /// For rows that are sorted or have images.
    ///
    /// # Safety
    /// As for [`write`](Self::write).
    #[inline(always)]
    unsafe fn write_in_detail<S: Simd, T: Real>(
        &mut self,
        simd: S,
        sites: &Sites,
        entries: &Entries<T>,
        group: &Group,
        rows: &[Row],
    ) {
        let (options, count) = (&sites.plan.options, group.candidates);
        let has_images = options.needs_images() && self.find_images(sites, group);
        if options.sorted {
            self.sort(count);
        } else if has_images {
            self.places.slice_mut(count).iter_mut().zip(0..).for_each(|(to, place)| *to = place);
        }
        let (labels, places) = (steps(&self.labels, count), steps(&self.places, count));
        let hits = self.hits.slice_mut(count + STEP);
        for (number, &Row { particle, begin, end }) in rows[..group.rows].iter().enumerate() {
            prefetch(entries, rows.get(number + ROWS_AHEAD));
            let (mut mask, length) = (group.mask(number), end - begin);
            if options.sorted {
                let sorted = self.sorted_mask.slice_mut(mask.len());
                sorted.fill(0);
                pick(simd, places, mask, hits);
                hits[..length].iter().for_each(|&place| sorted[place as usize / 64] |= 1 << (place % 64));
                mask = sorted;
            }
            pick(simd, labels, mask, hits);
            // SAFETY: the caller's promise.
            copy_row(&hits[..length], unsafe { entries.indices.part(begin..end) });
            if !options.needs_images() {
                continue;
            }
            let images = match options.keep_images {
                // SAFETY: the caller's promise.
                true => unsafe { entries.images.part(begin..end) },
                false => self.row_images.slice_mut(length),
            };
            if !has_images {
                images.fill([0; 3]);
            } else if options.sorted {
                let (seen, keys) = (self.images.slice(count), self.keys.slice(count));
                images.iter_mut().zip(set_bits(mask)).for_each(|(image, at)| *image = seen[keys[at] as u32 as usize]);
            } else {
                pick(simd, places, mask, hits);
                let seen = self.images.slice(count);
                images.iter_mut().zip(&*hits).for_each(|(image, &place)| *image = seen[place as usize]);
            }
            let own = sites.image(particle);
            if own != [0; 3] {
                images.iter_mut().for_each(|image| *image = from_fn(|axis| image[axis] + own[axis]));
            }
            if options.measures() {
                // SAFETY: the caller's promise.
                unsafe { entries.measure(particle, sites.given.triples(), images) };
            }
        }
    }

    /// Fills `images` unless all would be zero, and says whether it did.
    fn find_images(&mut self, sites: &Sites, group: &Group) -> bool {
        let moved = |chunk: &Chunk| sites.wrapped_from(chunk.rank as usize) & chunk.kept;
        if group.stretches.is_empty() && group.chunks.iter().all(|chunk| moved(chunk) == 0) {
            return false;
        }
        let (images, mut first) = (self.images.slice_mut(group.candidates), 0);
        images.fill([0; 3]);
        group.stretches.iter().for_each(|stretch| images[stretch.places[0]..stretch.places[1]].fill(stretch.image));
        for chunk in group.chunks {
            for lane in set_bits(&[moved(chunk).into()]) {
                let image = &mut images[first + (chunk.kept & ((1 << lane) - 1)).count_ones() as usize];
                let own = sites.image(sites.index[chunk.rank as usize + lane] as usize);
                *image = from_fn(|axis| image[axis] - own[axis]);
            }
            first += chunk.kept.count_ones() as usize;
        }
        true
    }

    /// Sorts the labels, which sorts every row that is drawn from them.
    fn sort(&mut self, count: usize) {
        let (keys, labels) = (self.keys.slice_mut(count), self.labels.slice_mut(count));
        for (place, (key, &label)) in keys.iter_mut().zip(&*labels).enumerate() {
            *key = u64::from(label) << 32 | place as u64;
        }
        keys.sort_unstable();
        let places = self.places.slice_mut(count);
        for (at, (label, &key)) in labels.iter_mut().zip(&*keys).enumerate() {
            (*label, places[key as u32 as usize]) = ((key >> 32) as u32, at as u32);
        }
    }
}

/// Rows of about the same length take the same jumps here, which they do not in `memcpy`.
#[inline(always)]
fn copy_row(from: &[u32], to: &mut [u32]) {
    const PIECE: usize = 8;
    assert!(from.len() == to.len());
    let Some(last) = from.len().checked_sub(PIECE) else { return to.copy_from_slice(from) };
    for first in (0..from.len()).step_by(4 * PIECE) {
        for at in [0, 1, 2, 3].map(|piece| (first + piece * PIECE).min(last)) {
            // SAFETY: a piece from `last` ends with both rows.
            unsafe { std::ptr::copy_nonoverlapping(from.as_ptr().add(at), to.as_mut_ptr().add(at), PIECE) };
        }
    }
}

#[inline(always)]
fn prefetch<T: Real>(entries: &Entries<T>, row: Option<&Row>) {
    let Some(&Row { begin, end, .. }) = row else { return };
    let (mut at, end) = (begin & !15, end.min(begin + ENTRIES_AHEAD));
    while at < end {
        entries.indices.prefetch(at);
        at += 16;
    }
}
