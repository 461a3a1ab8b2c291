//! The caller's positions, read in place.

use super::job::RawPoints;
use crate::runtime::simd::prefetch;
use crate::runtime::{Context, Error, Fault, Result, checked_count, ensure, error};
use std::marker::PhantomData;
use std::ops::Range;

const AXIS_NAMES: [&str; 3] = ["x", "y", "z"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    F32,
    F64,
}

impl Scalar {
    pub fn bytes(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }
}

/// `f32` or `f64`.
pub trait Real: bytemuck::Pod + Into<f64> + PartialOrd + Send + Sync {
    const SCALAR: Scalar;
    fn round_from(value: f64) -> Self;
}

impl Real for f32 {
    const SCALAR: Scalar = Scalar::F32;
    #[inline(always)]
    fn round_from(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    const SCALAR: Scalar = Scalar::F64;
    #[inline(always)]
    fn round_from(value: f64) -> Self {
        value
    }
}

/// Positions in a context's memory, checked to be aligned and within its reach.
#[derive(Clone, Copy)]
pub struct Points<'a> {
    raw: RawPoints,
    scalar: Scalar,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: it stands for shared slices.
unsafe impl Send for Points<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Points<'_> {}

impl Points<'_> {
    /// A null z means 2D. A stride of zero means packed: tuples if y follows x, and otherwise separate arrays.
    ///
    /// # Safety
    /// Each axis holds `count` scalars, `stride` bytes apart, which stay valid and unchanged while the points live.
    pub unsafe fn new(
        context: &Context,
        scalar: Scalar,
        count: u64,
        axes: [*const u8; 3],
        stride: isize,
    ) -> Result<Self> {
        let (count, size) = (checked_count("points.count", count)?, scalar.bytes());
        let dimensions = if axes[2].is_null() && !axes[0].is_null() { 2 } else { 3 };
        let adjacent = |axis: usize| axes[axis] == axes[axis - 1].wrapping_add(size);
        let packed = if adjacent(1) { size * (2 + usize::from(dimensions == 3 && adjacent(2))) } else { size };
        let (inferred, stride) = (stride == 0, if stride == 0 { packed as isize } else { stride });
        // A stride that was counted in scalars, such as 4 for a `float4`, would make the points overlap.
        let apart = stride.unsigned_abs() >= if count > 1 { packed } else { size };
        ensure!(apart, InvalidArgument, "points.stride is {stride}; give the bytes from one point to the next");
        ensure!(i32::try_from(stride).is_ok(), Limit, "points.stride is {stride}, past the limit of 2^31 bytes");
        if count > 0 && (1..dimensions).all(adjacent) {
            // One look-up instead of three, in the common case.
            context.check_strided("points.x", axes[0], count, stride, size, dimensions)?;
        } else {
            for (name, axis) in ["points.x", "points.y", "points.z"].into_iter().zip(axes).take(dimensions) {
                context.check_strided(name, axis, count, stride, size, 1)?;
            }
            if inferred && count > 1 {
                check_separate(&axes[..dimensions], count * size, adjacent(1))?;
            }
        }
        let raw = RawPoints { axes, stride: stride as i64, count: count as u32, dimensions: dimensions as u32 };
        Ok(Self { raw, scalar, borrow: PhantomData })
    }

    pub fn raw(&self) -> RawPoints {
        self.raw
    }

    pub fn scalar(&self) -> Scalar {
        self.scalar
    }

    pub fn count(&self) -> usize {
        self.raw.count as usize
    }

    /// Null arrays, as an empty MPI rank has, count as 3D.
    pub fn dimensions(&self) -> usize {
        self.raw.dimensions as usize
    }

    /// The first `count` points.
    pub fn prefix(mut self, count: usize) -> Self {
        self.raw.count = self.raw.count.min(count as u32);
        self
    }

    /// The points in `range`, which is no longer than a `u32` counts.
    ///
    /// # Safety
    /// The promise made to [`new`](Self::new) covers them, though they may lie beyond its count.
    pub unsafe fn window(mut self, range: Range<usize>) -> Self {
        for axis in 0..self.dimensions() {
            self.raw.axes[axis] = self.address(axis, range.start);
        }
        self.raw.count = range.len().try_into().expect("a short range");
        self
    }

    /// Point `index`, of points in host memory. In 2D its z is zero.
    #[inline(always)]
    pub fn get<T: Real>(&self, index: usize) -> [T; 3] {
        assert!(index < self.count() && T::SCALAR == self.scalar);
        self.raw.axes.map(|axis| {
            if axis.is_null() {
                T::zeroed()
            } else {
                // SAFETY: in bounds and of this type, so the promise made to `new` covers it.
                unsafe { axis.offset(index as isize * self.raw.stride as isize).cast::<T>().read() }
            }
        })
    }

    /// Some points in host memory, if they lie as packed triples.
    #[inline(always)]
    pub fn triples<T: Real>(&self, range: Range<usize>) -> Option<&[[T; 3]]> {
        if self.dimensions() == 3 && !range.is_empty() { self.tuples(range) } else { None }
    }

    /// Copies the points from `first` on, of points in host memory, until `to` is full. In 2D their z is zero.
    #[inline(always)]
    pub fn copy_to<T: Real>(&self, first: usize, to: &mut [[T; 3]]) {
        match self.triples(first..first + to.len()) {
            Some(packed) => to.copy_from_slice(packed),
            None => to.iter_mut().zip(first..).for_each(|(to, index)| *to = self.get(index)),
        }
    }

    /// Copies point `index[i] - base`, of points in host memory with `N` dimensions, to each `to[i]`.
    pub fn gather<T: Real, const N: usize>(&self, index: &[u32], base: u32, to: &mut [[T; N]]) {
        /// Far enough ahead to hide a trip to memory.
        const AHEAD: usize = 48;
        /// Points within this many bytes come as soon without being asked for.
        const CACHED_BYTES: usize = 2 << 20;
        assert!(N == self.dimensions() && T::SCALAR == self.scalar);
        let (points, adjacent) = (*self, self.are_adjacent());
        if adjacent && self.count() * self.raw.stride.unsigned_abs() as usize <= CACHED_BYTES {
            for (&point, to) in index.iter().zip(to) {
                let point = point.wrapping_sub(base) as usize;
                assert!(point < points.count());
                // SAFETY: in bounds and of this type, so the promise made to `new` covers it.
                *to = unsafe { points.address(0, point).cast::<[T; N]>().read() };
            }
            return;
        }
        for (rank, (&point, to)) in index.iter().zip(to).enumerate() {
            let point = point.wrapping_sub(base) as usize;
            assert!(point < points.count());
            let later = index.get(rank + AHEAD).map_or(0, |later| later.wrapping_sub(base) as usize);
            // SAFETY: in bounds and of this type, so the promise made to `new` covers it.
            unsafe {
                if adjacent {
                    prefetch(points.address(0, later));
                    *to = points.address(0, point).cast::<[T; N]>().read();
                } else {
                    (0..N).for_each(|axis| prefetch(points.address(axis, later)));
                    *to = std::array::from_fn(|axis| points.address(axis, point).cast::<T>().read());
                }
            }
        }
    }

    /// The points from `index` on, or the last if there are none.
    pub(super) fn streams(&self, index: usize) -> Streams {
        let (index, adjacent) = (index.min(self.count() - 1), self.are_adjacent());
        // Tuples have one stream, which three points of each eight cover.
        let first = |part: usize| match adjacent {
            true => self.address(0, index + [0, 3, 5][part]),
            false => self.address(part % self.dimensions(), index),
        };
        Streams { firsts: [first(0), first(1), first(2)], stride: self.raw.stride as isize }
    }

    #[inline(always)]
    fn address(&self, axis: usize, index: usize) -> *const u8 {
        self.raw.axes[axis].wrapping_offset((index as isize).wrapping_mul(self.raw.stride as isize))
    }

    /// Whether a point's coordinates follow each other.
    #[inline(always)]
    pub fn are_adjacent(&self) -> bool {
        let axes = &self.raw.axes[..self.dimensions()];
        axes.windows(2).all(|pair| pair[1] == pair[0].wrapping_add(self.scalar.bytes()))
    }

    /// Points in host memory as tuples of `N` scalars that start with the coordinates, if they lie so. What follows the
    /// very last point's coordinates may not exist, so that point is only ever part of a packed tuple.
    #[inline(always)]
    pub(super) fn tuples<T: Real, const N: usize>(&self, range: Range<usize>) -> Option<&[[T; N]]> {
        assert!(range.start < range.end && range.end <= self.count() && T::SCALAR == self.scalar);
        let whole = N == self.dimensions() || range.end < self.count();
        // SAFETY: within the array promised to `new`. Callers read only the coordinates.
        (self.raw.stride == size_of::<[T; N]>() as i64 && self.are_adjacent() && whole)
            .then(|| unsafe { std::slice::from_raw_parts(self.address(0, range.start).cast(), range.len()) })
    }

    /// Points in host memory as an array for each of their axes, if they lie so.
    #[inline(always)]
    pub(super) fn arrays<T: Real>(&self, range: Range<usize>) -> Option<impl Iterator<Item = &[T]>> {
        assert!(range.start < range.end && range.end <= self.count() && T::SCALAR == self.scalar);
        // SAFETY: within the arrays promised to `new`.
        let array =
            move |axis| unsafe { std::slice::from_raw_parts(self.address(axis, range.start).cast(), range.len()) };
        (self.raw.stride == size_of::<T>() as i64).then(|| (0..self.dimensions()).map(array))
    }
}

/// Axes that are not tuples and have no stride must be arrays of `bytes` each, or they would be read wrongly.
fn check_separate(axes: &[*const u8], bytes: usize, y_follows_x: bool) -> Result<()> {
    ensure!(
        !y_follows_x,
        InvalidArgument,
        "points.stride is 0 and y directly follows x, but z does not follow y; give the bytes from one point to the next"
    );
    for (first, second) in [(0, 1), (0, 2), (1, 2)].into_iter().filter(|&(_, second)| second < axes.len()) {
        let distance = axes[first].addr().abs_diff(axes[second].addr());
        ensure!(
            distance >= bytes,
            InvalidArgument,
            "points.stride is 0, but points.{} and points.{} are {distance} bytes apart, which is neither a packed \
             tuple nor separate arrays; check them and points.scalar, or give the stride",
            AXIS_NAMES[first],
            AXIS_NAMES[second]
        );
    }
    Ok(())
}

/// Where some points lie, for prefetching.
pub(super) struct Streams {
    pub firsts: [*const u8; 3],
    pub stride: isize,
}

impl Streams {
    /// Starts to bring near up to eight points from `at` on.
    #[inline(always)]
    pub fn prefetch(&self, at: usize) {
        (0..3).for_each(|stream| self.prefetch_stream(stream, at));
    }

    #[inline(always)]
    pub fn prefetch_stream(&self, stream: usize, at: usize) {
        prefetch(self.firsts[stream].wrapping_offset((at as isize).wrapping_mul(self.stride)));
    }
}

/// Words a point that no grid can place. The fault's values are the axis and the bits of that coordinate as an f64.
pub fn describe_bad_point(fault: Fault) -> Error {
    let (index, axis) = (fault.element, AXIS_NAMES[fault.values[0].min(2) as usize]);
    match f64::from_bits(fault.values[1]) {
        far if far.is_finite() => error!(
            Limit,
            "point {index} (counting from 0) has {axis} = {far:e}, over 2^30 periodic boxes or 2^52 cells away; \
             wrap it or leave it out"
        ),
        value => error!(InvalidData, "point {index} (counting from 0) has {axis} = {value}; positions must be finite"),
    }
}
