//! Positions and boxes.

use super::Real;
use super::handle::check_length;
use crate::ffi::geometry::{cellfold_box, cellfold_points};
use crate::runtime::{Result, ensure};
use std::marker::PhantomData;

pub use crate::geometry::SimulationBox;

/// Positions in 2D or 3D, read where they lie. A slice of `[T; 2]` or `[T; 3]` converts to it, and so does one of
/// `[T; 4]`, whose last part is ignored.
#[derive(Clone, Copy)]
pub struct Points<'a, T> {
    pub(super) raw: cellfold_points,
    borrow: PhantomData<&'a [T]>,
}

// SAFETY: it stands for shared slices of numbers.
unsafe impl<T: Real> Send for Points<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Real> Sync for Points<'_, T> {}

impl<'a, T: Real> Points<'a, T> {
    /// One field of each of your structs: `Points::from_field(&atoms, |atom| &atom.position)`.
    pub fn from_field<S, const N: usize>(items: &'a [S], field: impl Fn(&'a S) -> &'a [T; N]) -> Result<Self> {
        let offset_in = |item: &'a S| field(item).as_ptr().addr().wrapping_sub(std::ptr::from_ref(item).addr());
        let offset = items.first().map_or(0, offset_in);
        // For a plain field the compiler removes this loop.
        let is_field = items.iter().all(|item| offset_in(item) == offset);
        let is_inside = items.is_empty() || offset.saturating_add(size_of::<[T; N]>()) <= size_of::<S>();
        ensure!(is_field && is_inside, InvalidArgument, "field gives no fixed part of each item; copy the positions");
        Ok(Self::tuples::<N>(items.as_ptr().wrapping_byte_add(offset).cast(), items.len(), size_of::<S>()))
    }

    /// A slice for each of two or three axes.
    pub fn from_axes<const N: usize>(axes: [&'a [T]; N]) -> Result<Self> {
        const { assert!(N == 2 || N == 3, "points have 2 or 3 axes") };
        for (name, axis) in ["x", "y", "z"].into_iter().zip(axes) {
            check_length(name, axis.len(), axes[0].len(), "as x has")?;
        }
        Ok(Self::new(|axis| axes.get(axis).map(|values| values.as_ptr()), axes[0].len(), size_of::<T>()))
    }

    fn tuples<const N: usize>(first: *const T, count: usize, stride: usize) -> Self {
        const { assert!(N >= 2 && N <= 4, "a position has 2, 3 or 4 parts") };
        Self::new(|axis| (axis < N).then(|| first.wrapping_add(axis)), count, stride)
    }

    fn new(axis: impl Fn(usize) -> Option<*const T>, count: usize, stride: usize) -> Self {
        let [x, y, z] = [0, 1, 2].map(|number| axis(number).unwrap_or_default().cast());
        let (size, count, stride) = (size_of::<cellfold_points>() as u32, count as u64, stride as isize);
        Self { raw: cellfold_points { size, scalar: T::CODE, count, x, y, z, stride }, borrow: PhantomData }
    }
}

impl<'a, T: Real, const N: usize> From<&'a [[T; N]]> for Points<'a, T> {
    fn from(positions: &'a [[T; N]]) -> Self {
        Self::tuples::<N>(positions.as_ptr().cast(), positions.len(), size_of::<[T; N]>())
    }
}

impl<'a, T: Real, const N: usize> From<&'a Vec<[T; N]>> for Points<'a, T> {
    fn from(positions: &'a Vec<[T; N]>) -> Self {
        positions.as_slice().into()
    }
}

impl<'a, T: Real, const N: usize, const COUNT: usize> From<&'a [[T; N]; COUNT]> for Points<'a, T> {
    fn from(positions: &'a [[T; N]; COUNT]) -> Self {
        positions.as_slice().into()
    }
}

impl SimulationBox {
    /// A box with right angles and a corner at zero that repeats along every axis. In 2D the last length is ignored.
    pub fn periodic(lengths: [f64; 3]) -> Self {
        Self { periodic: [true; 3], ..Self::open(lengths) }
    }

    /// The same box with walls. For one that is fitted to the points, take the default.
    pub fn open([x, y, z]: [f64; 3]) -> Self {
        Self { vectors: [[x, 0.0, 0.0], [0.0, y, 0.0], [0.0, 0.0, z]], ..Self::default() }
    }

    pub(super) fn raw(&self) -> cellfold_box {
        let Self { origin, vectors, periodic } = *self;
        cellfold_box { size: size_of::<cellfold_box>() as u32, periodic: periodic.map(u32::from), origin, vectors }
    }
}
