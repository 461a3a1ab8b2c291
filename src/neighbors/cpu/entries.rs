//! The arrays of a list whose offsets are known, for tasks that each write rows of their own.

use super::widen;
use crate::geometry::{Real, dot};
use crate::neighbors::{Outputs, Plan};
use crate::runtime::{Buffer, SharedSlice};
use bytemuck::Pod;
use std::ops::Range;

/// Arrays that were not asked for are empty.
pub struct Entries<'a, T> {
    plan: &'a Plan,
    pub offsets: &'a [u64],
    pub indices: SharedSlice<'a, u32>,
    pub images: SharedSlice<'a, [i32; 3]>,
    pub pairs: SharedSlice<'a, [u32; 2]>,
    vectors: SharedSlice<'a, [T; 3]>,
    distances: SharedSlice<'a, T>,
}

fn share<A: Pod, B: Pod>(buffer: &mut Buffer<A>, bytes: usize) -> SharedSlice<'_, B> {
    SharedSlice::new(if bytes == 0 {
        &mut []
    } else {
        bytemuck::cast_slice_mut(buffer.slice_mut(bytes / size_of::<A>()))
    })
}

impl<'a, T: Real> Entries<'a, T> {
    pub fn new(plan: &'a Plan, outputs: &'a mut Outputs) -> Self {
        let offsets = outputs.offsets.slice(plan.shape.rows + 1);
        let count = (offsets[plan.shape.rows] - offsets[0]) as usize;
        let [indices, images, vectors, distances, pairs] =
            plan.options.entry_bytes(&plan.shape).map(|each| each * count);
        Self {
            plan,
            offsets,
            indices: share(&mut outputs.indices, indices),
            images: share(&mut outputs.images, images),
            pairs: share(&mut outputs.pairs, pairs),
            vectors: share(&mut outputs.vectors, vectors),
            distances: share(&mut outputs.distances, distances),
        }
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> Range<usize> {
        let base = u64::from(self.plan.options.index_base);
        (self.offsets[row] - base) as usize..(self.offsets[row + 1] - base) as usize
    }

    /// Writes a row's vectors and distances, as far as they are kept, from its indices.
    ///
    /// # Safety
    /// Nothing else uses the row's indices, vectors and distances meanwhile.
    #[inline(always)]
    pub unsafe fn measure(&self, row: usize, positions: &[[T; 3]], images: &[[i32; 3]]) {
        let Plan { options, shape, lattice } = *self.plan;
        let (range, neighbors, own) = (self.row(row), &positions[shape.first_neighbor()..], widen(positions[row]));
        // SAFETY: the caller's promise.
        let indices = unsafe { self.indices.part(range.clone()) };
        for ((at, &index), &image) in range.zip(&*indices).zip(images) {
            let vector = lattice.separation(own, widen(neighbors[(index - options.index_base) as usize]), image);
            // SAFETY: the caller's promise, and a kept array is as long as the indices.
            unsafe {
                if options.keep_vectors {
                    self.vectors.write(at, vector.map(T::round_from));
                }
                if options.keep_distances {
                    self.distances.write(at, T::round_from(dot(vector, vector).sqrt()));
                }
            }
        }
    }
}
