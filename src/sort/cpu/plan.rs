//! Chooses how each segment is sorted, and by which threads. The buckets of a radix pass are segments in their turn.

use super::column::Rows;
use super::digit::{Centered, Even, MOST_BUCKETS};
use super::keys::{Key, Order, Span, Value};
use super::segments::Bounds;
use super::tally::Frequent;
use super::team::{GRAIN, Team};
use super::{leaf, radix, words};
use crate::runtime::share;
use std::hint::select_unpredictable;
use std::sync::Mutex;

/// Adjacent segments go to a leaf together while they have at most this many rows.
const BATCH: usize = 1024;
const DIGIT_BITS: u32 = MOST_BUCKETS.ilog2();
/// Larger rows are split first, so that their second pass runs in the cache.
const CACHED_BYTES: usize = 8 << 20;
/// Beyond the second-level cache, writing to more places at once costs more than longer leaves do.
const MOST_FAR_BUCKETS: usize = 512;
/// Threads take turns at this many pieces each, which evens out their work.
const PIECES_A_THREAD: usize = 16;

/// `bounds` covers the rows.
pub fn sort_segments<K: Key, V: Value>(mut rows: Rows<K, V>, bounds: Bounds, team: &mut Team) {
    let (count, mut team) = (rows.len(), team.for_rows(rows.len()));
    if team.size() == 1 {
        return sort_in_turn(rows, bounds, &mut team);
    }
    // A piece is the segments that start in its share of the rows. Only its last can be long enough for the whole team.
    let (pieces, long) = (PIECES_A_THREAD * team.size(), (count / team.size() / 2).max(8 * GRAIN));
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
    let part = unsafe { rows.sharer() };
    team.for_rows(left).share(pieces, |index, alone| {
        let (short, _) = piece(index);
        sort_in_turn(part(bounds.rows(short.clone())), bounds.part(short), alone);
    });
}

fn sort_in_turn<K: Key, V: Value>(mut rows: Rows<K, V>, bounds: Bounds, team: &mut Team) {
    let mut first = 0;
    while first < bounds.count() {
        let batch = first..bounds.end_of_batch(first, BATCH);
        let range = bounds.rows(batch.clone());
        if !leaf::are_bare::<K, V>() {
            rows.prefetch(range.end..rows.len().min(range.end + range.len().min(BATCH)));
        }
        let part = rows.part(range);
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
    // A radix pass wakes its threads several times, so each needs more rows to pay for it.
    let (count, order, mut team) = (rows.len(), rows.order, team.for_rows(rows.len() / 4));
    if order.is_sorted(rows.keys()) {
        return finish(rows, &mut team);
    }
    if let Some(frequent) = Frequent::among(&rows)
        && frequent.try_sort(&mut rows, &mut team, |rest, team| sort(rest, None, team))
    {
        return;
    }
    let span = span.unwrap_or_else(|| span_of(order, rows.keys(), &mut team));
    if leaf::suits::<K, V>(count, span) && !is_one_dense_digit(count, span.bits()) {
        leaf::sort(rows, Bounds::Even { length: count, count: 1 }, Some(span), &mut team.spaces()[0].leaf);
    } else {
        sort_by_radix(rows, span, &mut team);
    }
}

fn is_one_dense_digit(count: usize, bits: u32) -> bool {
    bits <= DIGIT_BITS && bits + 1 < count.ilog2()
}

fn sort_by_radix<K: Key, V: Value>(mut rows: Rows<K, V>, span: Span<K>, team: &mut Team) {
    let (count, order, bits, network) = (rows.len(), rows.order, span.bits(), words::network_capacity());
    // Beyond this count, a second radix pass costs less than the leaves would.
    let least = network * if bits <= 16 { 256 } else { 512 };
    let two_passes = bits < 2 * DIGIT_BITS && count > least && !order.turns_within(span);
    let edges = &mut [0; MOST_BUCKETS + 1];
    let buckets = if bits <= DIGIT_BITS {
        MOST_BUCKETS
    } else if two_passes && (rows.bytes() <= CACHED_BYTES || bits >= count.ilog2()) {
        let (low, high) = Even::halves(order, span);
        radix::partition(&mut rows, low, false, team, edges);
        radix::partition(&mut rows, high, true, team, edges);
        return finish(rows, team);
    } else if two_passes {
        1 << (bits / 2).max(bits - DIGIT_BITS + 1)
    } else {
        (4 * count / network).min(if rows.bytes() < radix::FAR_BYTES { MOST_BUCKETS } else { MOST_FAR_BUCKETS })
    };
    let digit = Even::new(order, span, buckets);
    if digit.is_last() {
        radix::partition(&mut rows, digit, true, team, edges);
        return finish(rows, team);
    }
    let edges = match digit.crowded_rank(rows.keys()) {
        Some(center) => radix::partition(&mut rows, Centered::new(order, span, center), false, team, edges),
        None => radix::partition(&mut rows, digit, false, team, edges),
    };
    sort_segments(rows, Bounds::Narrow { offsets: join_small(edges), base: 0 }, team);
}

/// Drops edges so that small buckets fill a network together, which takes as long when it is half empty.
fn join_small(edges: &mut [u32]) -> &[u32] {
    let (capacity, mut kept, mut start) = (words::network_capacity() as u32, 1, 0);
    for next in 2..edges.len() {
        let (edge, full) = (edges[next - 1], edges[next] - start > capacity);
        edges[kept] = edge;
        (kept, start) = select_unpredictable(full, (kept + 1, edge), (kept, start));
    }
    edges[kept] = edges[edges.len() - 1];
    &edges[..=kept]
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
