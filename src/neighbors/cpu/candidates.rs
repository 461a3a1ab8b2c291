//! The particles that may be near a group of rows, in units of the radius and relative to the group's middle.

use super::notes::{Chunk, Stretch};
use super::scan::{Columns, STEP};
use super::sites::{Hints, Run, Sites, Strip};
use crate::geometry::dot;
use crate::neighbors::memory::Allowance;
use crate::runtime::simd::{self, compress};
use crate::runtime::{Buffer, Result, checked_count, error};
use fearless_simd::prelude::*;
use std::array::from_fn;

/// A bound on the scratch that a candidate takes, here and in the rows.
pub const BYTES_EACH: usize = 160;

/// Where a group of rows lies, and how far f32 can be trusted there.
pub struct Region {
    middle: [f64; 3],
    scale: f64,
    half_extent: [f32; 3],
    /// Bounds the error of a squared distance near 1.
    pub doubt: f32,
}

impl Region {
    #[inline(always)]
    pub fn of(sites: &Sites, ranks: &[u32]) -> Self {
        let (mut low, mut high) = ([f64::INFINITY; 3], [f64::NEG_INFINITY; 3]);
        for &rank in ranks {
            for axis in 0..3 {
                let value = sites.columns[axis][rank as usize];
                low[axis] = if low[axis] < value { low[axis] } else { value };
                high[axis] = if high[axis] > value { high[axis] } else { value };
            }
        }
        let scale = 1.0 / sites.plan.options.radius();
        let middle: [f64; 3] = from_fn(|axis| low[axis] / 2.0 + high[axis] / 2.0);
        let half: [f64; 3] = from_fn(|axis| (high[axis] - low[axis]) / 2.0 * scale);
        let size = (middle[0].abs() + middle[1].abs() + middle[2].abs() + sites.wrap_size) * scale;
        let farthest = 1.0 + 2.0 * dot(half, half).sqrt();
        let doubt = 5.0 * f64::from(f32::EPSILON) * farthest * farthest + 32.0 * f64::EPSILON * size;
        if doubt < 0.1 {
            Self { middle, scale, half_extent: half.map(|half| half as f32), doubt: doubt as f32 }
        } else {
            // With every coordinate zero, all is in doubt and f64 decides.
            Self { middle: [0.0; 3], scale: 0.0, half_extent: [0.0; 3], doubt: 2.0 }
        }
    }

    /// What takes scaled positions that are seen through `shift` to local ones.
    #[inline(always)]
    pub fn offset(&self, shift: [f64; 3]) -> [f64; 3] {
        from_fn(|axis| (shift[axis] - self.middle[axis]) * self.scale)
    }

    /// The local positions of a vector of ranks.
    ///
    /// # Safety
    /// The vector ends within a [`STEP`] of the last rank.
    #[inline(always)]
    pub unsafe fn local<S: Simd>(&self, simd: S, columns: [&[f64]; 3], rank: usize, offset: [f64; 3]) -> [S::f32s; 3] {
        let mut local = [S::f32s::splat(simd, 0.0); 3];
        for axis in 0..3 {
            // SAFETY: the caller's promise, and a column has a step to spare.
            let (low, high) = unsafe { columns[axis].get_unchecked(rank..rank + S::f32s::LEN) }.split_at(S::f64s::LEN);
            let low = S::f64s::from_slice(simd, low).mul_add(self.scale, offset[axis]);
            local[axis] = low.narrow(S::f64s::from_slice(simd, high).mul_add(self.scale, offset[axis]));
        }
        local
    }
}

pub struct Candidates {
    pub count: usize,
    /// x, y, z and the squared length.
    coordinates: [Buffer<f32>; 4],
    /// Each particle's index as the list gives it.
    labels: Buffer<u32>,
    room: usize,
    runs: Vec<Run>,
    hints: Hints,
    /// Where the candidates came from.
    chunks: Buffer<Chunk>,
    chunk_count: usize,
    pub stretches: Vec<Stretch>,
    /// The first chunk and the first place of the run that holds the rows themselves.
    own_run: (usize, usize),
}

impl Candidates {
    pub fn new() -> Self {
        Self {
            count: 0,
            coordinates: from_fn(|_| Buffer::host()),
            labels: Buffer::host(),
            room: 0,
            runs: Vec::new(),
            hints: Hints::default(),
            chunks: Buffer::host(),
            chunk_count: 0,
            stretches: Vec::new(),
            own_run: (0, 0),
        }
    }

    pub fn bytes(&self) -> usize {
        let lists = self.runs.capacity() * size_of::<Run>() + self.stretches.capacity() * size_of::<Stretch>();
        5 * self.labels.bytes() + self.chunks.bytes() + lists
    }

    pub fn reserve_runs(&mut self, count: usize) -> Result<()> {
        self.runs.clear();
        self.stretches.clear();
        let reserved = self.runs.try_reserve(count).and_then(|()| self.stretches.try_reserve(count));
        reserved.map_err(|_| error!(OutOfMemory, "cannot allocate a list of {count} cells to search"))
    }

    #[cold]
    fn grow(&mut self, count: usize, allowance: &Allowance) -> Result<()> {
        allowance.check(count as f64, "particles around one cell", BYTES_EACH)?;
        let room = checked_count("the number of particles around one cell", count as u64)? + count / 16;
        self.room = 0;
        self.coordinates.iter_mut().try_for_each(|column| column.reserve(room).map(drop))?;
        self.labels.reserve(room)?;
        self.chunks.reserve(room)?;
        self.room = room;
        Ok(())
    }

    /// Takes the particles around `strip` that are within the radius of the region's bounds. `own` is a rank in it.
    #[inline(always)]
    pub fn gather<S: Simd>(
        &mut self,
        simd: S,
        sites: &Sites,
        (strip, own): (Strip, u32),
        region: &Region,
        allowance: &Allowance,
    ) -> Result<()> {
        simd::align_spills();
        let most = sites.find_runs(strip, &mut self.runs, &mut self.hints) + 2 * STEP;
        if most > self.room {
            self.grow(most, allowance)?;
        }
        let (lanes, first_neighbor) = (S::u32s::LEN, sites.plan.shape.first_neighbor() as u32);
        let (to_label, columns) = (sites.label_offset(), sites.columns);
        let [x, y, z, squares] = self.coordinates.each_mut().map(|column| column.slice_mut(most));
        let (labels, chunks) = (self.labels.slice_mut(most), self.chunks.slice_mut(most));
        let (mut count, mut chunk_count, mut spare) = (0, 0, [0; STEP]);
        let unshifted = region.offset([0.0; 3]);
        self.stretches.clear();
        for &Run { ranks: [first, end], image } in &self.runs {
            let (mut offset, first_place, is_image) = (unshifted, count, image[0] | image[1] | image[2] != 0);
            if is_image {
                offset = region.offset(sites.plan.lattice.shift(image));
            } else if (first..end).contains(&own) {
                self.own_run = (chunk_count, count);
            }
            let (mut rank, end) = (first as usize, end as usize);
            while rank < end {
                let (particles, in_run) = (sites.particles_from(rank, &mut spare), (1 << (end - rank).min(STEP)) - 1);
                let mut kept = 0;
                for part in (0..STEP / lanes).map(|part| part * lanes) {
                    // SAFETY: `rank` is a particle's.
                    let local = unsafe { region.local(simd, columns, rank + part, offset) };
                    let mut gap = S::f32s::splat(simd, 0.0);
                    for (along, half_extent) in local.into_iter().zip(region.half_extent) {
                        let beyond = (along.abs() - half_extent).max(0.0);
                        gap = beyond.mul_add(beyond, gap);
                    }
                    let particles = S::u32s::from_slice(simd, &particles[part..part + lanes]);
                    let near = gap.simd_lt(1.0 + region.doubt) & particles.simd_ge(first_neighbor);
                    let bits = near.to_bitmask() & (in_run >> part);
                    let to = count..count + lanes;
                    // SAFETY: no more are kept than the runs hold, and `most` is two steps more.
                    unsafe {
                        let packed: S::f32s = compress(simd, local[0].bitcast(), bits).bitcast();
                        packed.store_slice(x.get_unchecked_mut(to.clone()));
                        let packed: S::f32s = compress(simd, local[1].bitcast(), bits).bitcast();
                        packed.store_slice(y.get_unchecked_mut(to.clone()));
                        let packed: S::f32s = compress(simd, local[2].bitcast(), bits).bitcast();
                        packed.store_slice(z.get_unchecked_mut(to.clone()));
                        compress(simd, particles + to_label, bits).store_slice(labels.get_unchecked_mut(to));
                    }
                    (count, kept) = (count + bits.count_ones() as usize, kept | (bits as u32) << part);
                }
                chunks[chunk_count] = Chunk { rank: rank as u32, kept };
                (chunk_count, rank) = (chunk_count + usize::from(kept != 0), rank + STEP);
            }
            if is_image && count > first_place {
                self.stretches.push(Stretch { places: [first_place, count], image, padding: 0 });
            }
        }
        for column in [&mut *x, &mut *y, &mut *z] {
            column[count..count + STEP].fill(0.0);
        }
        let columns = x.chunks_exact(lanes).zip(y.chunks_exact(lanes)).zip(z.chunks_exact(lanes));
        for (squares, ((x, y), z)) in squares[..count.next_multiple_of(lanes)].chunks_exact_mut(lanes).zip(columns) {
            let (x, y, z) = (S::f32s::from_slice(simd, x), S::f32s::from_slice(simd, y), S::f32s::from_slice(simd, z));
            x.mul_add(x, y.mul_add(y, z * z)).store_slice(squares);
        }
        squares[count..count + STEP].fill(f32::MAX);
        (self.count, self.chunk_count) = (count, chunk_count);
        Ok(())
    }

    #[inline(always)]
    pub fn columns(&self) -> Columns<'_> {
        let (length, [x, y, z, squares]) = (self.count.next_multiple_of(STEP), &self.coordinates);
        let coordinates = [x.slice(length), y.slice(length), z.slice(length), squares.slice(length)];
        let [x, y, z, squares] = coordinates;
        Columns {
            coordinates: [x.as_chunks().0, y.as_chunks().0, z.as_chunks().0, squares.as_chunks().0],
            labels: self.labels.slice(length).as_chunks().0,
        }
    }

    #[inline(always)]
    pub fn chunks(&self) -> &[Chunk] {
        self.chunks.slice(self.chunk_count)
    }

    pub fn label(&self, place: usize) -> u32 {
        self.labels.slice(self.count)[place]
    }

    /// The image of the box that a candidate is seen through.
    pub fn image(&self, place: usize) -> [i32; 3] {
        let stretch = self.stretches.get(self.stretches.partition_point(|stretch| stretch.places[1] <= place));
        stretch.filter(|stretch| stretch.places[0] <= place).map_or([0; 3], |stretch| stretch.image)
    }

    /// Where the rows themselves are among the candidates, for a single set. `ranks` ascend.
    #[inline(always)]
    pub fn own_places(&self, ranks: &[u32]) -> impl Iterator<Item = usize> {
        let (chunks, (mut chunk, mut first)) = (self.chunks(), self.own_run);
        ranks.iter().map(move |&rank| {
            while rank - chunks[chunk].rank >= STEP as u32 {
                (first, chunk) = (first + chunks[chunk].kept.count_ones() as usize, chunk + 1);
            }
            first + (chunks[chunk].kept & ((1 << (rank - chunks[chunk].rank)) - 1)).count_ones() as usize
        })
    }
}
