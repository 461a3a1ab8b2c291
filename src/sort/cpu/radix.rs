//! One stable pass that groups rows by the leading bits in which their keys differ.

use super::column::{CACHE_LINE, Rows, Source};
use super::digit::{BLOCK, Digit, MOST_BUCKETS};
use super::keys::{Key, Value};
use super::staged;
use super::team::{Team, Workspace};
use crate::runtime::{SharedSlice, share};

/// Rows of fewer bytes are fetched whole before a scatter. With more, it fetches the line ahead of each cursor.
pub const FAR_BYTES: usize = 2 << 20;

/// Where keys and values go.
pub type Targets<'a, K, V> = (SharedSlice<'a, K>, SharedSlice<'a, V>);
pub type Counters = [u32; MOST_BUCKETS];

/// Moves the rows, and gives the edges of their buckets. The `last` move aims for the output.
pub fn partition<'e, K: Key, V: Value>(
    rows: &mut Rows<K, V>,
    digit: impl Digit<K>,
    last: bool,
    team: &mut Team,
    edges: &'e mut [u32],
) -> &'e mut [u32] {
    let (count, tasks, far) = (rows.len(), team.size(), rows.bytes() >= FAR_BYTES);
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

    let edges = &mut edges[..=digit.buckets()];
    let way = match far {
        _ if staged::is_needed::<K, V>(edges) => Way::Staged,
        true => Way::FetchingAhead,
        false => Way::Plain,
    };
    team.run(|task, space| {
        let range = share(count, tasks, task);
        let keys = &keys[range.clone()];
        // SAFETY: the counters come from these keys, so each place is in bounds and is this task's alone.
        unsafe {
            match values.part(range) {
                Source::Array(values) => scatter(keys, |at| *values.get_unchecked(at), digit, space, to, way),
                Source::Counting(first) => scatter(keys, |at| V::from_u64((first + at) as u64), digit, space, to, way),
            }
        }
    });
    edges
}

#[derive(Clone, Copy)]
enum Way {
    Plain,
    FetchingAhead,
    Staged,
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
/// As for [`staged::scatter`].
#[inline(never)]
unsafe fn scatter<K: Key, V: Value>(
    keys: &[K],
    value: impl Fn(usize) -> V,
    digit: impl Digit<K>,
    space: &mut Workspace,
    (to_keys, to_values): Targets<K, V>,
    way: Way,
) {
    let mut place = |at: usize, counter: usize| {
        let to = space.counters[counter] as usize;
        space.counters[counter] += 1;
        // SAFETY: the caller's promise, and `at` is a key's place.
        unsafe {
            let (key, value) = (*keys.get_unchecked(at), value(at));
            to_keys.write(to, key);
            to_values.write(to, value);
        }
        to
    };
    match way {
        Way::Plain => digit.for_each(keys, |at, counter| _ = place(at, counter)),
        Way::FetchingAhead => digit.for_each(keys, |at, counter| {
            let to = place(at, counter);
            // Every other row is enough to fetch nearly every line in time.
            if at.is_multiple_of(2) {
                to_keys.prefetch(to + CACHE_LINE / size_of::<K>());
            } else if size_of::<V>() > 0 {
                to_values.prefetch(to + CACHE_LINE / size_of::<V>());
            }
        }),
        // SAFETY: the caller's promise.
        Way::Staged => unsafe { staged::scatter(keys, value, digit, space, (to_keys, to_values)) },
    }
}
