//! The caller's arrays in host memory, which may have more elements than a `u32` counts.

use crate::geometry::{Points, Scalar};
use crate::reorder::{Array, Rows, copy_picked, copy_straight};
use crate::runtime::{Context, MAX_COUNT, Result, ensure};
use std::ops::Range;

/// 2^44: their order alone would fill the address space.
const MOST_POINTS: u64 = 1 << 44;

#[derive(Clone, Copy)]
pub struct HostPoints<'a> {
    /// As many of the first as `Points` can count.
    head: Points<'a>,
    count: usize,
}

impl<'a> HostPoints<'a> {
    /// `host` is a CPU context.
    ///
    /// # Safety
    /// As for [`Points::new`].
    pub unsafe fn new(host: &Context, scalar: Scalar, count: u64, axes: [*const u8; 3], stride: isize) -> Result<Self> {
        ensure!(count <= MOST_POINTS, Limit, "points.count is {count}, past the limit of {MOST_POINTS}");
        // SAFETY: the caller's promise.
        let head = unsafe { Points::new(host, scalar, count.min(MAX_COUNT), axes, stride)? };
        Ok(Self { head, count: count as usize })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn scalar(&self) -> Scalar {
        self.head.scalar()
    }

    pub fn dimensions(&self) -> usize {
        self.head.dimensions()
    }

    /// Of a packed pair or triple.
    pub fn tuple_bytes(&self) -> usize {
        self.dimensions() * self.scalar().bytes()
    }

    /// At most [`MAX_COUNT`] of them.
    pub fn part(&self, range: Range<usize>) -> Points<'a> {
        assert!(range.end <= self.count);
        // SAFETY: within the arrays promised to `new`.
        unsafe { self.head.window(range) }
    }

    /// The coordinates, as one array if they follow each other, with where each lies in a packed tuple.
    pub fn fields(&self) -> impl Iterator<Item = (usize, Rows)> {
        let (raw, whole) = (self.head.raw(), self.head.are_adjacent());
        let (fields, bytes) = if whole { (1, self.tuple_bytes()) } else { (self.dimensions(), self.scalar().bytes()) };
        (0..fields).map(move |axis| (axis * bytes, Rows::new(raw.axes[axis].cast_mut(), raw.stride as isize, bytes)))
    }

    /// Copies the picked points to packed tuples, on this thread.
    ///
    /// # Safety
    /// As for [`Picks::gather`].
    pub unsafe fn gather(&self, picks: Picks, tuples: Rows) {
        for (within, field) in self.fields() {
            // SAFETY: the caller's promise.
            unsafe { picks.gather(field, Rows::new(tuples.first.add(within), tuples.stride, field.bytes)) };
        }
    }
}

/// Some elements of a host array.
#[derive(Clone, Copy)]
pub enum Picks<'a> {
    Adjacent { first: usize, count: usize },
    Listed(&'a [u64]),
}

impl<'a> Picks<'a> {
    pub fn from_ascending(indices: &'a [u64]) -> Self {
        match *indices {
            [first, .., last] if last - first + 1 == indices.len() as u64 => {
                Self::Adjacent { first: first as usize, count: indices.len() }
            }
            _ => Self::Listed(indices),
        }
    }

    pub fn count(self) -> usize {
        match self {
            Self::Adjacent { count, .. } => count,
            Self::Listed(indices) => indices.len(),
        }
    }

    pub fn part(self, range: Range<usize>) -> Self {
        match self {
            Self::Adjacent { first, .. } => Self::Adjacent { first: first + range.start, count: range.len() },
            Self::Listed(indices) => Self::Listed(&indices[range]),
        }
    }

    pub fn write_indices(self, to: &mut [u64]) {
        match self {
            Self::Adjacent { first, .. } => to.iter_mut().zip(first as u64..).for_each(|(to, index)| *to = index),
            Self::Listed(indices) => to.copy_from_slice(indices),
        }
    }

    /// # Safety
    /// `host` holds the picked rows and `to` as many. They are apart, and no other task writes them.
    pub unsafe fn gather(self, host: Rows, to: Rows) {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Adjacent { first, count } => copy_straight(Array { from: host.skip(first), to }, count, true),
                Self::Listed(indices) => copy_picked(Array { from: host, to }, indices, false),
            }
        }
    }

    /// # Safety
    /// As for [`gather`](Self::gather).
    pub unsafe fn scatter(self, from: Rows, host: Rows) {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Adjacent { first, count } => copy_straight(Array { from, to: host.skip(first) }, count, true),
                Self::Listed(indices) => copy_picked(Array { from, to: host }, indices, true),
            }
        }
    }
}
