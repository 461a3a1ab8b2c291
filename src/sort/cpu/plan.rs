//! Chooses how each segment is sorted, and by which threads. The buckets of a radix pass are segments in their turn.

use super::column::Rows;
use super::keys::{Key, Order, Span, Value};
use super::radix::{self, Digit, MOST_BUCKETS};
use super::segments::Bounds;
use super::team::{GRAIN, Team};
use super::{leaf, words};
use crate::runtime::share;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Adjacent segments go to a leaf together while they have at most this many rows.
const BATCH: usize = 1024;
/// Threads take turns at this many pieces each, which evens out their work.
const PIECES_A_THREAD: usize = 16;

/// `bounds` covers the rows.
pub fn sort_segments<K: Key, V: Value>(mut rows: Rows<K, V>, bounds: Bounds, team: &mut Team) {
    let (count, mut team) = (rows.len(), team.for_rows(rows.len()));
    if team.size() == 1 {
        return sort_in_turn(rows, bounds, &mut team);
    }
    // A piece is the segments that start in its share of the rows. Only its last can be long enough for the whole team.
    let (pieces, long) = (PIECES_A_THREAD * team.size(), (count / team.size() / 2).max(2 * GRAIN));
    let piece = |piece: usize| {
        let starts = share(count, pieces, piece);
        let (first, end) = (bounds.first_from(starts.start), bounds.first_from(starts.end));
        let ends_long = first < end && bounds.rows(end - 1..end).len() > long;
        (first..end - usize::from(ends_long), ends_long)
    };
    let mut left = count;
    for (short, _) in (0..pieces).map(piece).filter(|&(_, ends_long)| ends_long) {
        let range = bounds.rows(short.end..short.end + 1);
        left -= range.len();
        sort(rows.part(range), None, &mut team);
    }
    // SAFETY: each piece is taken once, and pieces do not overlap.
    let (part, next, executor) = (unsafe { rows.sharer() }, AtomicUsize::new(0), team.executor);
    team.for_rows(left).run(|_, space| {
        let mut alone = Team::new(executor, std::slice::from_mut(space));
        let tickets = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for (short, _) in tickets.take_while(|&ticket| ticket < pieces).map(piece) {
            sort_in_turn(part(bounds.rows(short.clone())), bounds.part(short), &mut alone);
        }
    });
}

fn sort_in_turn<K: Key, V: Value>(mut rows: Rows<K, V>, bounds: Bounds, team: &mut Team) {
    let mut first = 0;
    while first < bounds.count() {
        let batch = first..bounds.end_of_batch(first, BATCH);
        let part = rows.part(bounds.rows(batch.clone()));
        if part.len() > BATCH {
            sort(part, None, team);
        } else if part.len() > 0 {
            leaf::sort(part, bounds.part(batch.clone()), None, &mut team.spaces()[0].leaf);
        }
        first = batch.end;
    }
}

/// Sorts one segment, whose span may be known.
pub fn sort<K: Key, V: Value>(mut rows: Rows<K, V>, span: Option<Span<K>>, team: &mut Team) {
    let (count, order, mut team) = (rows.len(), rows.order, team.for_rows(rows.len()));
    if order.is_sorted(rows.keys()) {
        return finish(rows, &mut team);
    }
    let span = span.unwrap_or_else(|| span_of(order, rows.keys(), &mut team));
    let Some(buckets) = buckets_for(count, span.bits()) else {
        return leaf::sort(rows, Bounds::Even { length: count, count: 1 }, Some(span), &mut team.spaces()[0].leaf);
    };
    let (digit, mut edges) = (Digit::new(order, span, buckets), [0; MOST_BUCKETS + 1]);
    radix::partition(&mut rows, digit, &mut edges, &mut team);
    if digit.is_last() {
        finish(rows, &mut team);
    } else {
        sort_segments(rows, Bounds::Narrow { offsets: &edges[..=digit.buckets], base: 0 }, &mut team);
    }
}

/// The most buckets that a radix pass should make, or `None` if a leaf is faster.
fn buckets_for(count: usize, bits: u32) -> Option<usize> {
    let (digit_bits, dense) = (MOST_BUCKETS.ilog2(), bits < count.ilog2());
    if bits <= digit_bits && (dense || count > words::CAPACITY) {
        Some(MOST_BUCKETS)
    } else if count <= words::CAPACITY {
        None
    } else if dense && bits <= 2 * digit_bits {
        Some(1 << (bits / 2).min(bits - digit_bits + 2))
    } else {
        Some((2 * count / words::best_length()).min(MOST_BUCKETS))
    }
}

pub fn span_of<K: Key>(order: Order<K>, keys: &[K], team: &mut Team) -> Span<K> {
    let (all, tasks) = (Mutex::new(order.span(&[])), team.size());
    team.executor.run(tasks, |task| {
        let span = order.span(&keys[share(keys.len(), tasks, task)]);
        let mut all = all.lock().expect("a union does not panic");
        *all = all.union(span);
    });
    all.into_inner().expect("a union does not panic")
}

/// Brings the rows to the output in the order that they have.
pub fn finish<K: Key, V: Value>(mut rows: Rows<K, V>, team: &mut Team) {
    let (count, tasks) = (rows.len(), team.for_rows(rows.len() / 4).size());
    // SAFETY: shares do not overlap.
    let part = unsafe { rows.sharer() };
    team.executor.run(tasks, |task| part(share(count, tasks, task)).finish());
}
