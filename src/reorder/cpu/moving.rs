//! Moves elements of any size, one array after another, so that each has the cache to itself.

use super::{Checked, GRAIN, Unsigned};
use crate::reorder::{Array, Request, Rows};
use crate::runtime::Executor;
use crate::runtime::simd::{CAN_STREAM, LINE, copy_past_cache, finish_streaming, prefetch, store_words, stream_line};
use std::array::from_fn;
use std::ops::Range;
use std::ptr::copy_nonoverlapping;

/// How many elements ahead the picked row is asked for.
const AHEAD: usize = 48;
const AT_ONCE: usize = 8;
const FAR_AHEAD: usize = 512;
/// Rows that lie within this many bytes stay in the second-level cache.
const CACHED_BYTES: usize = 1 << 20;
/// A call that writes more than this would only fill the cache with lines that it first had to read.
const STREAMED_FROM: usize = 8 << 20;
const WIDEST_PACKED: usize = 24;

/// The entries that stay in that cache while several arrays use them.
const STRETCH: usize = 1 << 15;

/// Which rows are asked for ahead.
#[derive(Clone, Copy, PartialEq)]
enum Asking {
    None,
    /// One in a few, where most rows share a cache line with others that move at about the same time.
    Some,
    /// As `Some`, and the rows are written past the cache.
    Streaming,
    Each,
}

/// How elements are copied and found.
trait Element {
    /// The size, if the compiler knows it and the rows are packed.
    const PACKED: Option<usize> = None;

    /// # Safety
    /// Both hold `bytes`, a size that this type takes, and are apart.
    unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize);

    #[inline(always)]
    fn at(rows: Rows, row: usize) -> *mut u8 {
        Self::PACKED.map_or(rows.at(row), |bytes| rows.first.wrapping_add(row * bytes))
    }
}

struct Packed<const BYTES: usize>;
/// From `PIECE` bytes to twice that, as two pieces that may overlap.
struct Pieces<const PIECE: usize>;
struct Large;

impl<const BYTES: usize> Element for Packed<BYTES> {
    const PACKED: Option<usize> = Some(BYTES);

    #[inline(always)]
    unsafe fn copy(from: *const u8, to: *mut u8, _: usize) {
        // SAFETY: the caller's promise.
        unsafe { copy_nonoverlapping(from, to, BYTES) }
    }
}

impl<const PIECE: usize> Element for Pieces<PIECE> {
    #[inline(always)]
    unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            copy_nonoverlapping(from, to, PIECE);
            copy_nonoverlapping(from.add(bytes - PIECE), to.add(bytes - PIECE), PIECE);
        }
    }
}

impl Element for Large {
    #[inline(always)]
    unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { copy_nonoverlapping(from, to, bytes) }
    }
}

/// The rows that each place is copied from and to.
trait Route: Copy {
    const SCATTERS: bool = false;

    /// # Safety
    /// `place` is within the order.
    unsafe fn rows(self, place: usize) -> (usize, usize);
}

#[derive(Clone, Copy)]
struct Straight;

impl Route for Straight {
    #[inline(always)]
    unsafe fn rows(self, place: usize) -> (usize, usize) {
        (place, place)
    }
}

#[derive(Clone, Copy)]
struct Through<'a, E, const INVERSE: bool>(Checked<'a, E>);

impl<E: Unsigned, const INVERSE: bool> Route for Through<'_, E, INVERSE> {
    const SCATTERS: bool = INVERSE;

    #[inline(always)]
    unsafe fn rows(self, place: usize) -> (usize, usize) {
        // SAFETY: the caller's promise.
        let picked = self.0.pick(unsafe { *self.0.entries.get_unchecked(place) });
        if INVERSE { (place, picked) } else { (picked, place) }
    }
}

/// Gathers the packed rows of [`AT_ONCE`] places from `first` on, to `to`.
///
/// # Safety
/// As for [`copy_as`], and `to` has room for them.
#[inline(always)]
unsafe fn gather_group<T: Element>(route: impl Route, from: Rows, first: usize, to: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe {
        let source = |step: usize| T::at(from, route.rows(first + step).0);
        if T::PACKED != Some(4) {
            return (0..AT_ONCE)
                .for_each(|step| T::copy(source(step), T::at(Rows { first: to, ..from }, step), from.bytes));
        }
        // Stores are the limit for rows this small.
        for step in (0..AT_ONCE).step_by(4) {
            store_words(to.add(4 * step), from_fn(|word| source(step + word).cast::<u32>().read_unaligned()));
        }
    }
}

/// Gathers packed rows into a few cache lines at a time, and writes those whole. Gives the first row that is left.
///
/// # Safety
/// As for [`copy_as`].
#[inline(always)]
unsafe fn stream_rows<T: Element, R: Route>(route: R, Array { from, to }: Array, range: Range<usize>) -> usize {
    let Some(bytes) = T::PACKED.filter(|_| !R::SCATTERS && range.len() > LINE + FAR_AHEAD) else { return range.start };
    let (head, mut gathered) = (T::at(to, range.start).addr().wrapping_neg() % LINE, [0; (LINE + 1) * WIDEST_PACKED]);
    let (mut first, gathered) = (range.start + head / bytes, gathered.as_mut_ptr());
    // SAFETY: the caller's promise. `LINE` rows are whole lines, which begin `head % bytes` into the first row.
    unsafe {
        let source = |place| T::at(from, route.rows(place).0);
        let copy = |place, target| T::copy(source(place), target, bytes);
        (range.start..first).for_each(|place| copy(place, T::at(to, place)));
        std::ptr::copy_nonoverlapping(source(first), T::at(to, first), head % bytes);
        while first + LINE + FAR_AHEAD < range.end {
            let (coming, own) = (source(first + FAR_AHEAD), T::at(from, first + FAR_AHEAD));
            let near = coming.addr().abs_diff(own.addr()) < FAR_AHEAD * bytes;
            for line in 0..bytes {
                prefetch(if near {
                    own.wrapping_add(line * LINE)
                } else {
                    source(first + FAR_AHEAD + line * LINE / bytes)
                });
            }
            for row in (0..LINE).step_by(AT_ONCE) {
                gather_group::<T>(route, from, first + row, gathered.add(row * bytes));
            }
            copy(first + LINE, gathered.add(LINE * bytes));
            for at in (0..bytes).map(|line| head % bytes + line * LINE) {
                stream_line(gathered.add(at), T::at(to, first).add(at));
            }
            first += LINE;
        }
    }
    finish_streaming();
    first
}

/// # Safety
/// The route's rows for `range` are in the arrays, which are apart and suit `T`, and no other task writes them.
#[inline(never)]
unsafe fn copy_as<T: Element, R: Route>(route: R, Array { from, to }: Array, range: Range<usize>, asking: Asking) {
    let mut first = range.start;
    // SAFETY: the caller's promise.
    unsafe {
        let copy = |place: usize| {
            let (source, target) = route.rows(place);
            T::copy(T::at(from, source), T::at(to, target), from.bytes);
        };
        let copy_group = |first: usize| match T::PACKED {
            Some(_) if !R::SCATTERS => gather_group::<T>(route, from, first, T::at(to, first)),
            _ => (0..AT_ONCE).for_each(|step| copy(first + step)),
        };
        let ask_for = |place: usize, picked: bool| {
            let (source, target) = route.rows(place);
            let row = if R::SCATTERS == picked { T::at(to, target) } else { T::at(from, source) };
            prefetch(row);
            if picked && T::PACKED.is_none_or(|bytes| bytes > 8) {
                prefetch(row.wrapping_add(from.bytes - 1));
            }
        };
        while asking == Asking::Each && first + AHEAD < range.end {
            ask_for(first + AHEAD, true);
            copy(first);
            first += 1;
        }
        if asking == Asking::Streaming {
            first = stream_rows::<T, R>(route, Array { from, to }, range.clone());
        }
        while asking != Asking::None && first + FAR_AHEAD < range.end {
            ask_for(first + FAR_AHEAD, true);
            ask_for(first + FAR_AHEAD, false);
            copy_group(first);
            first += AT_ONCE;
        }
        while first + AT_ONCE <= range.end {
            copy_group(first);
            first += AT_ONCE;
        }
        (first..range.end).for_each(copy);
    }
}

/// # Safety
/// As for [`copy_as`].
unsafe fn copy_rows<R: Route>(route: R, array: Array, range: Range<usize>, asking: Asking) {
    let copy = match (array.from.bytes, array.from.is_packed() && array.to.is_packed()) {
        (1, true) => copy_as::<Packed<1>, R>,
        (2, true) => copy_as::<Packed<2>, R>,
        (4, true) => copy_as::<Packed<4>, R>,
        (8, true) => copy_as::<Packed<8>, R>,
        (12, true) => copy_as::<Packed<12>, R>,
        (16, true) => copy_as::<Packed<16>, R>,
        (24, true) => copy_as::<Packed<24>, R>,
        (1..=2, _) => copy_as::<Pieces<1>, R>,
        (3..=4, _) => copy_as::<Pieces<2>, R>,
        (5..=8, _) => copy_as::<Pieces<4>, R>,
        (9..=16, _) => copy_as::<Pieces<8>, R>,
        (17..=32, _) => copy_as::<Pieces<16>, R>,
        (33..=64, _) => copy_as::<Pieces<32>, R>,
        (65..=128, _) => copy_as::<Pieces<64>, R>,
        _ => copy_as::<Large, R>,
    };
    // SAFETY: the caller's promise, and the sizes match.
    unsafe { copy(route, array, range, asking) }
}

/// The median distance between adjacent entries, from a sample.
fn usual_jump<E: Unsigned>(entries: &[E]) -> usize {
    const SAMPLES: usize = 31;
    if entries.len() < 4 * SAMPLES * SAMPLES {
        return 0;
    }
    let mut jumps: [u64; SAMPLES] = from_fn(|sample| {
        let at = sample * (entries.len() / SAMPLES) + sample;
        entries[at].into().abs_diff(entries[at + 1].into())
    });
    *jumps.select_nth_unstable(SAMPLES / 2).1 as usize
}

/// Copies the first `count` rows, on this thread.
///
/// # Safety
/// Both arrays hold them and are apart, and no other task writes them.
pub unsafe fn copy_straight(array @ Array { from, to }: Array, count: usize, past_cache: bool) {
    // SAFETY: the caller's promise.
    unsafe {
        match from.is_packed() && to.is_packed() {
            true if past_cache => copy_past_cache(from.first, to.first, count * from.bytes),
            true => copy_nonoverlapping(from.first, to.first, count * from.bytes),
            false => copy_rows(Straight, array, 0..count, Asking::None),
        }
    }
}

/// Copies row `entries[i]` to row `i`, or with `inverse` the other way, on this thread. For arrays far larger than the
/// cache.
///
/// # Safety
/// As for [`copy_straight`], of the rows that the entries pick.
pub unsafe fn copy_picked<E: Unsigned>(array: Array, entries: &[E], inverse: bool) {
    let (order, all) = (Checked { entries, base: 0 }, 0..entries.len());
    // SAFETY: the caller's promise.
    unsafe {
        match inverse {
            true => copy_rows(Through::<E, true>(order), array, all, Asking::Each),
            false => copy_rows(Through::<E, false>(order), array, all, Asking::Each),
        }
    }
}

/// # Safety
/// The request is checked, `scratch` has the room that it asks for, and entries are distinct where it needs that.
pub unsafe fn move_arrays<E: Unsigned>(executor: &Executor, request: &Request, order: Checked<E>, scratch: *mut u8) {
    let (count, inverse, jump) = (order.entries.len(), request.order.inverse, usual_jump(order.entries));
    let separate = || request.arrays.iter().filter(|array| !array.in_place());
    let streams = |row_bytes: usize| CAN_STREAM && count * row_bytes > STREAMED_FROM;
    let copy = |array: Array, range: Range<usize>, streams: bool| {
        let stride = if inverse { array.to } else { array.from }.stride.unsigned_abs();
        // Random entries differ by about a quarter of their range.
        let asking = match request.order.source_count * stride > CACHED_BYTES {
            true if streams && 4 * jump * stride <= CACHED_BYTES && stride <= WIDEST_PACKED => Asking::Streaming,
            true if stride > 12 || 4 * jump * stride > CACHED_BYTES => Asking::Each,
            true => Asking::Some,
            false => Asking::None,
        };
        // SAFETY: the caller's promise; each place writes a row of its own.
        unsafe {
            match inverse {
                true => copy_rows(Through::<E, true>(order), array, range, asking),
                false => copy_rows(Through::<E, false>(order), array, range, asking),
            }
        }
    };
    let all_stream = streams(separate().map(|array| array.to.bytes).sum());
    executor.run_in_parts(count, GRAIN, |range| {
        // An order that moves elements a short way leaves the cache room, so the arrays share one read of it.
        let stretch = if jump < STRETCH / 16 { STRETCH } else { count.max(1) };
        for first in range.clone().step_by(stretch) {
            let part = first..range.end.min(first + stretch);
            separate().for_each(|&array| copy(array, part.clone(), all_stream));
        }
    });
    for &Array { from, to } in request.arrays.iter().filter(|array| array.in_place() && count > 0) {
        let held = Rows::new(scratch, 0, from.bytes);
        executor.run_in_parts(count, GRAIN, |range| copy(Array { from, to: held }, range, streams(from.bytes)));
        // SAFETY: as above.
        executor.run_in_parts(count, GRAIN, |range| unsafe {
            copy_straight(
                Array { from: held.skip(range.start), to: to.skip(range.start) },
                range.len(),
                streams(from.bytes),
            );
        });
    }
}
