//! The particles that may be near a group of rows, in units of the radius and relative to the group's middle.

use super::sites::{PADDING, Run, Sites, Strip};
use crate::geometry::{Real, dot};
use crate::neighbors::memory::Allowance;
use crate::runtime::{Buffer, Result, checked_count, error};
use fearless_simd::prelude::*;
use std::array::from_fn;

/// A bound on the scratch that a candidate takes, here and in the rows.
pub const BYTES_EACH: usize = 96;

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
    pub fn of<T>(sites: &Sites<T>, ranks: &[u32]) -> Self {
        let (mut low, mut high) = ([f64::INFINITY; 3], [f64::NEG_INFINITY; 3]);
        for &rank in ranks {
            for axis in 0..3 {
                let value = sites.columns[axis][rank as usize];
                low[axis] = if value < low[axis] { value } else { low[axis] };
                high[axis] = if value > high[axis] { value } else { high[axis] };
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
            Self { middle, scale: 0.0, half_extent: [0.0; 3], doubt: 2.0 }
        }
    }

    #[inline(always)]
    pub fn local<T>(&self, sites: &Sites<T>, rank: u32) -> [f32; 3] {
        from_fn(|axis| ((sites.columns[axis][rank as usize] - self.middle[axis]) * self.scale) as f32)
    }
}

/// Columns that are filled up to a multiple of [`PADDING`] with candidates that are near nothing.
pub struct Candidates {
    pub count: usize,
    /// x, y, z and the squared length.
    pub coordinates: [Buffer<f32>; 4],
    /// Each particle's index as the list gives it.
    pub labels: Buffer<u32>,
    /// 0, 1, 2 and so on.
    pub places: Buffer<u32>,
    run_numbers: Buffer<u32>,
    runs: Vec<Run>,
    /// Each candidate's image as seen from a particle inside the box, once `has_images`.
    images: Buffer<[i32; 3]>,
    has_images: bool,
    keys: Buffer<u64>,
    pub room: usize,
}

impl Candidates {
    pub fn new() -> Self {
        Self {
            count: 0,
            coordinates: from_fn(|_| Buffer::host()),
            labels: Buffer::host(),
            places: Buffer::host(),
            run_numbers: Buffer::host(),
            runs: Vec::new(),
            images: Buffer::host(),
            has_images: false,
            keys: Buffer::host(),
            room: 0,
        }
    }

    pub fn bytes(&self) -> usize {
        7 * self.labels.bytes() + self.images.bytes() + self.keys.bytes() + self.runs.capacity() * size_of::<Run>()
    }

    pub fn reserve_runs(&mut self, count: usize) -> Result<()> {
        self.runs.clear();
        self.runs
            .try_reserve(count)
            .map_err(|_| error!(OutOfMemory, "cannot allocate a list of {count} cells to search"))
    }

    #[cold]
    fn grow(&mut self, count: usize, allowance: &Allowance) -> Result<()> {
        allowance.check(count as f64, "particles around one cell", BYTES_EACH)?;
        let room = checked_count("the number of particles around one cell", count as u64)? + count / 16;
        self.room = 0;
        self.coordinates.iter_mut().try_for_each(|column| column.reserve(room).map(drop))?;
        self.labels.reserve(room)?;
        self.places.reserve(room)?;
        self.run_numbers.reserve(room)?;
        self.images.reserve(room)?;
        self.keys.reserve(room)?;
        self.places.slice_mut(room).iter_mut().enumerate().for_each(|(at, place)| *place = at as u32);
        self.room = room;
        Ok(())
    }

    /// Takes the particles around `strip` that are within the radius of the region's bounds.
    #[inline(always)]
    pub fn gather<S: Simd, T: Real>(
        &mut self,
        simd: S,
        sites: &Sites<T>,
        strip: Strip,
        region: &Region,
        allowance: &Allowance,
    ) -> Result<()> {
        let most = sites.find_runs(strip, &mut self.runs) + 2 * PADDING;
        if most > self.room {
            self.grow(most, allowance)?;
        }
        let (lanes, first_neighbor) = (S::u32s::LEN, sites.plan.shape.first_neighbor() as u32);
        let to_label = sites.plan.options.index_base.wrapping_sub(first_neighbor);
        let [x, y, z, squares] = self.coordinates.each_mut().map(|column| column.slice_mut(most));
        let (labels, run_numbers) = (self.labels.slice_mut(most), self.run_numbers.slice_mut(most));
        let (lane, mut count) = (S::u32s::from_fn(simd, |lane| lane as u32), 0);
        for (number, run) in self.runs.iter().enumerate() {
            let mut middle = region.middle;
            if run.image != [0; 3] {
                let shift = sites.plan.lattice.shift(run.image);
                middle = from_fn(|axis| middle[axis] - shift[axis]);
            }
            let (mut rank, end) = (run.ranks[0] as usize, run.ranks[1] as usize);
            while rank < end {
                let (mut local, mut gap) = ([S::f32s::splat(simd, 0.0); 3], S::f32s::splat(simd, 0.0));
                for axis in 0..3 {
                    let (first, second) = sites.columns[axis][rank..rank + lanes].split_at(lanes / 2);
                    let first = (S::f64s::from_slice(simd, first) - middle[axis]) * region.scale;
                    local[axis] = first.narrow((S::f64s::from_slice(simd, second) - middle[axis]) * region.scale);
                    let beyond = (local[axis].abs() - region.half_extent[axis]).max(0.0);
                    gap = beyond.mul_add(beyond, gap);
                }
                let particles = match sites.index.get(rank..rank + lanes) {
                    Some(whole) => S::u32s::from_slice(simd, whole),
                    None => S::u32s::from_slice(simd, &last_lanes(&sites.index[rank..])[..lanes]),
                };
                let keep = gap.simd_lt(1.0 + region.doubt)
                    & lane.simd_lt((end - rank) as u32)
                    & particles.simd_ge(first_neighbor);
                local[0].compress(keep).store_slice(&mut x[count..count + lanes]);
                local[1].compress(keep).store_slice(&mut y[count..count + lanes]);
                local[2].compress(keep).store_slice(&mut z[count..count + lanes]);
                (particles + to_label).compress(keep).store_slice(&mut labels[count..count + lanes]);
                S::u32s::splat(simd, number as u32).store_slice(&mut run_numbers[count..count + lanes]);
                count += keep.to_bitmask().count_ones() as usize;
                rank += lanes;
            }
        }
        for column in [&mut *x, &mut *y, &mut *z] {
            column[count..count + PADDING].fill(0.0);
        }
        for at in (0..count).step_by(lanes) {
            let x = S::f32s::from_slice(simd, &x[at..at + lanes]);
            let y = S::f32s::from_slice(simd, &y[at..at + lanes]);
            let z = S::f32s::from_slice(simd, &z[at..at + lanes]);
            let real = lane.simd_lt((count - at) as u32);
            let square = real.select(x.mul_add(x, y.mul_add(y, z * z)), S::f32s::splat(simd, f32::MAX));
            square.store_slice(&mut squares[at..at + lanes]);
        }
        (self.count, self.has_images) = (count, false);
        Ok(())
    }

    /// Sorts by label, which sorts every row that is drawn from here.
    pub fn sort(&mut self) {
        let (count, keys) = (self.count, self.keys.slice_mut(self.count));
        for (place, (key, &label)) in keys.iter_mut().zip(self.labels.slice(count)).enumerate() {
            *key = u64::from(label) << 32 | place as u64;
        }
        keys.sort_unstable();
        let spare: &mut [u32] = &mut bytemuck::cast_slice_mut(self.images.slice_mut(count))[..count];
        let coordinates = self.coordinates.iter_mut().map(|column| bytemuck::cast_slice_mut(column.slice_mut(count)));
        for column in coordinates.chain([self.labels.slice_mut(count), self.run_numbers.slice_mut(count)]) {
            spare.copy_from_slice(column);
            column.iter_mut().zip(&*keys).for_each(|(to, &key)| *to = spare[key as u32 as usize]);
        }
    }

    /// The labels and the images.
    pub fn describe<T: Real>(&mut self, sites: &Sites<T>) -> (&[u32], &[[i32; 3]]) {
        let (labels, images) = (self.labels.slice(self.count), self.images.slice_mut(self.count));
        if !std::mem::replace(&mut self.has_images, true) {
            let (base, first_neighbor) = (sites.plan.options.index_base, sites.plan.shape.first_neighbor());
            for ((image, &label), &run) in images.iter_mut().zip(labels).zip(self.run_numbers.slice(self.count)) {
                let (seen, own) =
                    (self.runs[run as usize].image, sites.image((label - base) as usize + first_neighbor));
                *image = from_fn(|axis| seen[axis] - own[axis]);
            }
        }
        (labels, images)
    }
}

#[cold]
fn last_lanes(rest: &[u32]) -> [u32; PADDING] {
    from_fn(|lane| rest.get(lane).copied().unwrap_or(0))
}
