//! One stable pass that groups rows by the leading bits in which their keys differ.

use super::column::{CACHE_LINE, Rows, Source};
use super::digit::{BLOCK, Digit, MOST_BUCKETS};
use super::keys::{Key, Value};
use super::team::Team;
use crate::runtime::{SharedSlice, share};

/// Rows of fewer bytes are fetched whole before a scatter. With more, it fetches the line ahead of each cursor.
const PREFETCH_BYTES: usize = 2 << 20;

pub type Counters = [u32; MOST_BUCKETS];

/// Moves the rows, and gives the edges of their buckets. The `last` move aims for the output.
pub fn partition<'e, K: Key, V: Value>(
    rows: &mut Rows<K, V>,
    digit: impl Digit<K>,
    last: bool,
    team: &mut Team,
    edges: &'e mut [u32],
) -> &'e mut [u32] {
    let (count, tasks, far) = (rows.len(), team.size(), rows.bytes() >= PREFETCH_BYTES);
    let (keys, to_keys) = rows.keys.start_move(last);
    let (values, to_values) = rows.values.start_move(last);
    let keys = keys.array();
    let to = (SharedSlice::new(to_keys), SharedSlice::new(to_values));
    team.run(|task, space| {
        let range = share(count, tasks, task);
        count_keys(&keys[range.clone()], digit, &mut space.counters, |at| {
            if !far {
                to.0.prefetch(range.start + at);
                to.1.prefetch(range.start + at);
                values.prefetch(range.start + at);
            }
        });
    });

    let mut next = 0;
    for (bucket, edge) in edges[..digit.buckets()].iter_mut().enumerate() {
        *edge = next;
        for space in team.spaces() {
            next += std::mem::replace(&mut space.counters[digit.counter_of_bucket(bucket)], next);
        }
    }
    edges[digit.buckets()] = next;

    team.run(|task, space| {
        let range = share(count, tasks, task);
        let (keys, cursors) = (&keys[range.clone()], &mut space.counters);
        // SAFETY: the cursors come from counting these keys, so each place is in bounds and is this task's alone.
        unsafe {
            match values.part(range) {
                Source::Array(values) => scatter(keys, |at| *values.get_unchecked(at), digit, cursors, to, far),
                Source::Counting(first) => {
                    scatter(keys, |at| V::from_u64((first + at) as u64), digit, cursors, to, far)
                }
            }
        }
    });
    &mut edges[..=digit.buckets()]
}

/// Counting leaves memory idle, so it calls `fetch` for each cache line of what the scatter will need.
#[inline(never)]
fn count_keys<K: Key>(keys: &[K], digit: impl Digit<K>, counters: &mut Counters, fetch: impl Fn(usize)) {
    const ROWS_A_LINE: usize = CACHE_LINE / size_of::<u64>();
    counters[..digit.counters()].fill(0);
    for (block, keys) in keys.chunks(BLOCK).enumerate() {
        (0..BLOCK).step_by(ROWS_A_LINE).for_each(|at| fetch(block * BLOCK + at));
        digit.for_each(keys, |_, counter| counters[counter] += 1);
    }
}

/// # Safety
/// The places that the cursors pass are in bounds, and no other task uses them.
#[inline(never)]
unsafe fn scatter<K: Key, V: Value>(
    keys: &[K],
    value: impl Fn(usize) -> V,
    digit: impl Digit<K>,
    cursors: &mut Counters,
    (to_keys, to_values): (SharedSlice<K>, SharedSlice<V>),
    far: bool,
) {
    let mut place = |at: usize, counter: usize| {
        let to = cursors[counter] as usize;
        cursors[counter] += 1;
        // SAFETY: the caller's promise, and `at` is a key's place.
        unsafe {
            let (key, value) = (*keys.get_unchecked(at), value(at));
            to_keys.write(to, key);
            to_values.write(to, value);
        }
        to
    };
    if !far {
        return digit.for_each(keys, |at, counter| _ = place(at, counter));
    }
    digit.for_each(keys, |at, counter| {
        let to = place(at, counter);
        // Every other row is enough to fetch nearly every line in time.
        if at % 2 == 0 {
            to_keys.prefetch(to + CACHE_LINE / size_of::<K>());
        } else if size_of::<V>() > 0 {
            to_values.prefetch(to + CACHE_LINE / size_of::<V>());
        }
    });
}
