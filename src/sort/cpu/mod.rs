//! Sorts on the CPU: radix passes from the leading bits down, until a vector sort can finish each bucket in the cache.

mod column;
mod digit;
mod keys;
mod leaf;
mod network;
mod plan;
mod radix;
mod schedule;
mod segments;
mod staged;
mod tally;
mod team;
mod words;

use super::job::SORT_KEY_TOO_WIDE;
use super::{Payload, Request, Room, describe};
use crate::runtime::{Buffer, Executor, Fault, Result};
use column::{Column, Place, Rows, Source};
use keys::{Key, Order, Span, Value};
use segments::Bounds;
use std::ptr::dangling_mut;
use std::slice::{from_raw_parts, from_raw_parts_mut};
use team::{GRAIN, Team, Workspace};

pub struct Sorter {
    spare_keys: Buffer<u64>,
    spare_values: Buffer<u64>,
    /// Stands in for the sorted keys when the caller wants none.
    unwanted_keys: Buffer<u64>,
    spaces: Buffer<Workspace>,
}

impl Sorter {
    pub fn new() -> Self {
        let [spare_keys, spare_values, unwanted_keys] = [(); 3].map(|()| Buffer::host());
        Self { spare_keys, spare_values, unwanted_keys, spaces: Buffer::host() }
    }

    pub fn reserve(&mut self, executor: &Executor, room: Room) -> Result<()> {
        self.grow(executor, room, room.value_bytes == 0)
    }

    pub fn bytes(&self) -> usize {
        self.spare_keys.bytes() + self.spare_values.bytes() + self.unwanted_keys.bytes() + self.spaces.bytes()
    }

    /// # Safety
    /// As for [`super::Sorter::sort`].
    pub unsafe fn sort(&mut self, executor: &Executor, request: &Request) -> Result<()> {
        // SAFETY: the caller's promise.
        let bounds = unsafe { Bounds::new(request) }.map_err(describe)?;
        if request.count == 0 {
            return Ok(());
        }
        self.grow(executor, request.room(), !request.sorted_keys.is_null())?;
        let sort = match (request.key_type.bytes(), request.payload.bytes()) {
            (4, 0) => Self::sort_as::<u32, ()>,
            (4, 4) => Self::sort_as::<u32, u32>,
            (4, _) => Self::sort_as::<u32, u64>,
            (_, 0) => Self::sort_as::<u64, ()>,
            (_, 4) => Self::sort_as::<u64, u32>,
            _ => Self::sort_as::<u64, u64>,
        };
        // SAFETY: the caller's promise, and the types have the request's sizes.
        unsafe { sort(self, executor, request, bounds) }.map_err(describe)
    }

    fn grow(&mut self, executor: &Executor, room: Room, keys_wanted: bool) -> Result<()> {
        let words = |bytes: usize| (room.count * bytes).div_ceil(size_of::<u64>());
        self.spare_keys.reserve(words(room.key_bytes))?;
        self.spare_values.reserve(words(room.value_bytes))?;
        self.unwanted_keys.reserve(if keys_wanted { 0 } else { words(room.key_bytes) })?;
        self.spaces.reserve(executor.threads_for(room.count, GRAIN)).map(drop)
    }

    /// # Safety
    /// As for [`sort`](Self::sort), with room made, and with `K` and `V` of the request's sizes.
    unsafe fn sort_as<K: Key, V: Value>(
        &mut self,
        executor: &Executor,
        request: &Request,
        bounds: Bounds,
    ) -> std::result::Result<(), Fault> {
        let (count, covered, wanted) = (request.count, bounds.covered(), !request.sorted_keys.is_null());
        let sorted_keys = if wanted { request.sorted_keys } else { self.unwanted_keys.pointer().cast() };
        let spare_values = self.spare_values.pointer().cast();
        // SAFETY: the caller's promise.
        let (keys, values) = unsafe {
            let keys = Column::<K>::new(Some(request.keys), sorted_keys, self.spare_keys.pointer().cast(), request);
            let values = match request.payload {
                Payload::None => Column::<V>::new(Some(dangling_mut()), dangling_mut(), dangling_mut(), request),
                Payload::Values { from, to, .. } => Column::new(Some(from), to, spare_values, request),
                Payload::Order(order) => Column::new(None, order.cast(), spare_values, request),
            };
            (Column { wanted, ..keys }, values)
        };
        let mut rows = Rows { order: Order::new(request.flips()), keys, values };
        let mut team = Team::new(executor, self.spaces.slice_mut(executor.threads_for(count, GRAIN)));

        let span = check_key_bits(request, &rows.part(covered.clone()), covered.start, &mut team)?;
        for outside in [0..covered.start, covered.end..count].into_iter().filter(|range| !range.is_empty()) {
            plan::finish(rows.part(outside), &mut team);
        }
        match bounds.count() {
            1 => plan::sort(rows.part(covered), span, &mut team),
            segments => plan::sort_segments(rows.part(covered), bounds.part(0..segments), &mut team),
        }
        Ok(())
    }
}

impl<T: Value> Column<'_, T> {
    /// Without an `input`, the column counts from the request's index base.
    ///
    /// # Safety
    /// The arrays hold the request's count of `T` and are apart, except that `input` may be `output`.
    unsafe fn new(input: Option<*const u8>, output: *mut u8, spare: *mut u8, request: &Request) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let place = match input {
                None => Place::Input(Source::Counting(request.index_base as usize)),
                Some(input) if input == output => Place::Output,
                Some(input) => Place::Input(Source::Array(from_raw_parts(input.cast(), request.count))),
            };
            let [output, spare] = [output, spare].map(|array| from_raw_parts_mut(array.cast(), request.count));
            Self { place, output, spare, wanted: true }
        }
    }
}

/// Gives a span of the rows, which start at key `first`, if it had to find one or can tell one at little cost.
fn check_key_bits<K: Key, V: Value>(
    request: &Request,
    rows: &Rows<K, V>,
    first: usize,
    team: &mut Team,
) -> std::result::Result<Option<Span<K>>, Fault> {
    let (keys, mask) = (rows.keys(), request.key_mask());
    if request.keys_fit || request.key_bits == K::BITS {
        return Ok(rows.order.span_if_spread(keys, mask));
    }
    let span = plan::span_of(rows.order, keys, team);
    if span.greatest.into() <= mask {
        return Ok(Some(span));
    }
    let at = keys.iter().position(|&key| key.into() > mask).expect("ranks keep the bits past the mask");
    let values = [keys[at].into(), request.key_bits.into()];
    Err(Fault { code: SORT_KEY_TOO_WIDE, element: (first + at) as u64, values })
}
