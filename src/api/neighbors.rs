//! Neighbor lists.

use super::handle::{Handle, defaults, read_status};
use super::{Context, Points, Real, Result, SimulationBox};
use crate::ffi::neighbors::*;
use std::marker::PhantomData;
use std::ptr::{from_ref, null};

#[derive(Clone, Copy, Debug, Default)]
pub struct NeighborOptions {
    /// The list holds the pairs closer than the cutoff plus this, so that an update can keep it while particles move.
    pub skin: f64,
    /// Each pair once, in the row of its lower index.
    pub half: bool,
    /// Each row ascends.
    pub sorted: bool,
    pub keep_images: bool,
    pub keep_vectors: bool,
    pub keep_distances: bool,
    pub keep_pairs: bool,
}

/// Which particles get rows, and which are neighbors. Plain points convert to it, and are all both.
#[derive(Clone, Copy)]
pub struct Sets<'a, T> {
    pub points: Points<'a, T>,
    /// Only this many of the first points get rows; the rest are ghosts.
    pub owned_count: Option<usize>,
    /// Neighbors come from this set alone, and indices count within it.
    pub others: Option<Points<'a, T>>,
}

impl<'a, T: Real, P: Into<Points<'a, T>>> From<P> for Sets<'a, T> {
    fn from(points: P) -> Self {
        Self { points: points.into(), owned_count: None, others: None }
    }
}

impl<T> Sets<'_, T> {
    /// It points into `self`.
    fn raw(&self) -> cellfold_neighbors_sets {
        cellfold_neighbors_sets {
            size: size_of::<cellfold_neighbors_sets>() as u32,
            has_owned_count: self.owned_count.is_some().into(),
            owned_count: self.owned_count.unwrap_or(0) as u64,
            others: self.others.as_ref().map_or(null(), |others| from_ref(&others.raw)),
        }
    }
}

/// For each particle, the others strictly closer than a cutoff. A failed build or update leaves it empty.
pub struct NeighborList<T>(Handle<cellfold_neighbors>, PhantomData<T>);

impl<T: Real> NeighborList<T> {
    pub fn new(context: &Context, cutoff: f64, options: NeighborOptions) -> Result<Self> {
        // SAFETY: a public struct, and a matching pair of functions.
        unsafe {
            let options = cellfold_neighbors_options {
                skin: options.skin,
                half: options.half.into(),
                sorted: options.sorted.into(),
                keep_images: options.keep_images.into(),
                keep_vectors: options.keep_vectors.into(),
                keep_distances: options.keep_distances.into(),
                keep_pairs: options.keep_pairs.into(),
                ..defaults()
            };
            let create = |made: &mut _| cellfold_neighbors_create(context.0.raw, cutoff, &options, made);
            Ok(Self(Handle::new(create, cellfold_neighbors_destroy)?, PhantomData))
        }
    }

    /// Fixes the room at `pair_count` entries, and empties the result. A build that finds more then fails.
    pub fn reserve(&mut self, count: usize, pair_count: usize) -> Result<()> {
        // SAFETY: the handle is live, and nothing borrows its result.
        read_status(unsafe { cellfold_neighbors_reserve(self.0.raw, count as u64, T::CODE, pair_count as u64) })
    }

    pub fn build<'a>(&mut self, points: impl Into<Sets<'a, T>>, within: &SimulationBox) -> Result<()> {
        let sets = points.into();
        // SAFETY: the points are borrowed.
        read_status(unsafe { cellfold_neighbors_build(self.0.raw, &sets.points.raw, &within.raw(), &sets.raw()) })
    }

    /// Builds unless the rows surely still hold every pair within the cutoff. Returns whether it built.
    pub fn update<'a>(&mut self, points: impl Into<Sets<'a, T>>, within: &SimulationBox) -> Result<bool> {
        let (sets, within, mut built) = (points.into(), within.raw(), 0);
        // SAFETY: the points are borrowed.
        let status =
            unsafe { cellfold_neighbors_update(self.0.raw, &sets.points.raw, &within, &sets.raw(), &mut built) };
        read_status(status).map(|()| built == 1)
    }

    /// Whether an update would build.
    pub fn is_stale<'a>(&self, points: impl Into<Sets<'a, T>>, within: &SimulationBox) -> Result<bool> {
        let (sets, within, mut stale) = (points.into(), within.raw(), 0);
        // SAFETY: the points are borrowed.
        let status =
            unsafe { cellfold_neighbors_check(self.0.raw, &sets.points.raw, &within, &sets.raw(), &mut stale) };
        read_status(status).map(|()| stale == 1)
    }

    /// The neighbors of each particle. In a loop this is faster than [`row`](Self::row).
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        let indices = self.indices();
        self.offsets().windows(2).map(|ends| &indices[ends[0] as usize..ends[1] as usize])
    }

    /// The neighbors of one particle. Panics if it has no row.
    pub fn row(&self, particle: usize) -> &[u32] {
        let offsets = self.offsets();
        &self.indices()[offsets[particle] as usize..offsets[particle + 1] as usize]
    }

    /// Particle `i` has entries `offsets[i]` up to `offsets[i + 1]` of the other arrays.
    pub fn offsets(&self) -> &[u64] {
        let view = self.view();
        // SAFETY: the header's contract.
        unsafe { self.0.lend(view.offsets, view.row_count as usize + 1) }
    }

    /// The neighbor `j` of each entry.
    pub fn indices(&self) -> &[u32] {
        self.entries(|view| view.indices)
    }

    /// With `keep_images`: an entry's vector is `x[j] - x[i] + image . vectors`.
    pub fn images(&self) -> &[[i32; 3]] {
        self.entries(|view| view.images.cast())
    }

    /// With `keep_vectors`.
    pub fn vectors(&self) -> &[[T; 3]] {
        self.entries(|view| view.vectors.cast())
    }

    /// With `keep_distances`.
    pub fn distances(&self) -> &[T] {
        self.entries(|view| view.distances.cast())
    }

    /// With `keep_pairs`, `i` and `j`.
    pub fn pairs(&self) -> &[[u32; 2]] {
        self.entries(|view| view.pairs.cast())
    }

    fn entries<E>(&self, array: fn(&cellfold_neighbors_view) -> *const E) -> &[E] {
        let view = self.view();
        // SAFETY: the callers above give the header's types, and every build was from a `T`.
        unsafe { self.0.lend(array(&view), view.pair_count as usize) }
    }

    fn view(&self) -> cellfold_neighbors_view {
        // SAFETY: the handle's own view.
        unsafe { self.0.view(cellfold_neighbors_get_view) }
    }
}
