//! Sorts.

use super::handle::{Handle, check_length, defaults, read_status};
use super::{Context, Integer, Result, Scalar};
use crate::ffi::sort::*;
use std::marker::PhantomData;
use std::ptr::{from_ref, null};

/// Runs of adjacent keys, each sorted on its own.
#[derive(Clone, Copy)]
pub struct Segments<'a>(cellfold_segments, PhantomData<&'a [u8]>);

impl<'a> Segments<'a> {
    /// Segments of one length, which divides the number of keys.
    pub fn of_length(length: usize) -> Self {
        // SAFETY: a public struct.
        Self(cellfold_segments { length: length as u64, ..unsafe { defaults() } }, PhantomData)
    }

    /// Segment `s` is the keys from `offsets[s]` up to `offsets[s + 1]`.
    pub fn from_offsets<I: Integer>(offsets: &'a [I]) -> Self {
        let (count, offsets) = (offsets.len().saturating_sub(1) as u64, offsets.as_ptr().cast());
        // SAFETY: a public struct.
        Self(cellfold_segments { offset_type: I::CODE, count, offsets, ..unsafe { defaults() } }, PhantomData)
    }
}

#[derive(Clone, Copy, Default)]
pub struct SortOptions<'a> {
    pub descending: bool,
    /// Promises integer keys from 0 to 2^key_bits - 1, which saves work. Any other key is an error.
    pub key_bits: Option<u32>,
    pub segments: Option<Segments<'a>>,
}

/// The scratch for stable sorts. Floats follow IEEE total order.
pub struct Sorter(Handle<cellfold_sorter>);

impl Sorter {
    pub fn new(context: &Context) -> Result<Self> {
        // SAFETY: a matching pair.
        unsafe { Handle::new(|made| cellfold_sorter_create(context.0.raw, made), cellfold_sorter_destroy).map(Self) }
    }

    pub fn sort<K: Scalar>(&mut self, keys: &mut [K], options: SortOptions) -> Result<()> {
        // SAFETY: the keys are borrowed.
        unsafe { self.run(in_place(keys), options) }
    }

    /// Each value moves with its key.
    pub fn sort_with_values<K: Scalar, V: Scalar>(
        &mut self,
        keys: &mut [K],
        values: &mut [V],
        options: SortOptions,
    ) -> Result<()> {
        check_length("values", values.len(), keys.len(), "one for each key")?;
        let (sorted_values, value_bytes) = (values.as_mut_ptr().cast(), size_of::<V>() as u32);
        let sort = cellfold_sort { values: sorted_values, sorted_values, value_bytes, ..in_place(keys) };
        // SAFETY: both arrays are borrowed, and as long.
        unsafe { self.run(sort, options) }
    }

    /// Sorts in place, and fills `order` with the place that each key came from.
    pub fn sort_with_order<K: Scalar>(
        &mut self,
        keys: &mut [K],
        order: &mut [u32],
        options: SortOptions,
    ) -> Result<()> {
        check_length("order", order.len(), keys.len(), "one for each key")?;
        // SAFETY: both arrays are borrowed, and as long.
        unsafe { self.run(cellfold_sort { order: order.as_mut_ptr(), ..in_place(keys) }, options) }
    }

    /// Fills `order`, so that `keys[order[i]]` is sorted.
    pub fn argsort<K: Scalar>(&mut self, keys: &[K], order: &mut [u32], options: SortOptions) -> Result<()> {
        check_length("order", order.len(), keys.len(), "one for each key")?;
        // SAFETY: both arrays are borrowed, and as long.
        unsafe { self.run(cellfold_sort { order: order.as_mut_ptr(), ..of_keys(keys.as_ptr(), keys.len()) }, options) }
    }

    /// # Safety
    /// The arrays of `sort` are as the header asks.
    unsafe fn run(&mut self, mut sort: cellfold_sort, options: SortOptions) -> Result<()> {
        sort.descending = options.descending.into();
        (sort.has_key_bits, sort.key_bits) = options.key_bits.map_or((0, 0), |bits| (1, bits));
        let segments = options.segments.as_ref().map_or(null(), |segments| from_ref(&segments.0));
        // SAFETY: the caller's promise; the offsets are borrowed.
        read_status(unsafe { cellfold_sorter_sort(self.0.raw, &sort, segments) })
    }
}

fn of_keys<K: Scalar>(first: *const K, count: usize) -> cellfold_sort {
    // SAFETY: a public struct.
    cellfold_sort { key_type: K::CODE, count: count as u64, keys: first.cast(), ..unsafe { defaults() } }
}

fn in_place<K: Scalar>(keys: &mut [K]) -> cellfold_sort {
    let (count, first) = (keys.len(), keys.as_mut_ptr());
    cellfold_sort { sorted_keys: first.cast(), ..of_keys(first, count) }
}
