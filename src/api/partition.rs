//! Partitions.

use super::handle::{Handle, defaults, read_status};
use super::{Context, Points, Real, Result, SimulationBox};
use crate::ffi::partition::*;
use std::cell::Cell;
use std::marker::PhantomData;

/// Particles split into compact chunks that each fit a budget with their halo. A failed build leaves it empty.
// Not `Sync`: even reading its handle counts a borrow.
pub struct Partition(Handle<cellfold_partition>, PhantomData<Cell<()>>);

/// One chunk of a [`Partition`].
#[derive(Clone, Copy, Debug)]
pub struct Chunk<'a> {
    /// Ascending.
    pub owned: &'a [u64],
    /// Every other particle, and every periodic image, within the halo distance of an owned one, and some further.
    pub halo: &'a [u64],
    /// Where each run of the halo ends. A run's particles share an image.
    pub run_ends: &'a [u64],
    /// A run's particles lie at their wrapped positions plus `image . vectors`.
    pub run_images: &'a [[i32; 3]],
}

impl Partition {
    /// No chunk will have over `max_particles`, with its halo of this width.
    pub fn new(context: &Context, halo: f64, max_particles: u64) -> Result<Self> {
        // SAFETY: a public struct, and a matching pair of functions.
        unsafe {
            let options = cellfold_partition_options { max_particles, ..defaults() };
            let create = |made: &mut _| cellfold_partition_create(context.0.raw, halo, &options, made);
            Ok(Self(Handle::new(create, cellfold_partition_destroy)?, PhantomData))
        }
    }

    pub fn build<'a, T: Real>(&mut self, points: impl Into<Points<'a, T>>, within: &SimulationBox) -> Result<()> {
        // SAFETY: the points are borrowed.
        read_status(unsafe { cellfold_partition_build(self.0.raw, &points.into().raw, &within.raw()) })
    }

    pub fn chunks(&self) -> impl ExactSizeIterator<Item = Chunk<'_>> {
        // SAFETY: the handle's own view.
        let count = unsafe { self.0.view(cellfold_partition_get_view) }.chunk_count;
        // SAFETY: a public struct, whose arrays are as the header says.
        (0..count as usize).map(|number| unsafe {
            let mut chunk: cellfold_chunk = defaults();
            read_status(cellfold_partition_get_chunk(self.0.raw, number as u64, &mut chunk)).expect("a listed chunk");
            Chunk {
                owned: self.0.lend(chunk.owned, chunk.owned_count as usize),
                halo: self.0.lend(chunk.halo, chunk.halo_count as usize),
                run_ends: self.0.lend(chunk.run_ends, chunk.run_count as usize),
                run_images: self.0.lend(chunk.run_images.cast(), chunk.run_count as usize),
            }
        })
    }
}
