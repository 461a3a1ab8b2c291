//! One stable pass that groups rows by the leading bits in which their keys differ.

use super::column::{Rows, Source};
use super::keys::{Key, Order, Span, Value};
use super::team::Team;
use crate::runtime::{SharedSlice, share};

pub const MOST_BUCKETS: usize = 2048;
/// From this many bytes of rows, a scatter fetches the lines ahead of its cursors.
const PREFETCH_BYTES: usize = 2 << 20;

const CACHE_LINE: usize = 64;

pub type Counters = [u32; MOST_BUCKETS];

/// A bucket holds the ranks that agree above `shift`. Its counter is found from a key's own bits, which saves the inner
/// loops from ranking each key.
#[derive(Clone, Copy)]
pub struct Digit<K> {
    order: Order<K>,
    shift: u32,
    first_bucket: u64,
    pub buckets: usize,
}

impl<K: Key> Digit<K> {
    /// The finest digit with at most `most` buckets, which is 2 to [`MOST_BUCKETS`].
    pub fn new(order: Order<K>, span: Span<K>, most: usize) -> Self {
        let (least, greatest): (u64, u64) = if order.turns_within(span) {
            (0, K::from_u64(u64::MAX).into())
        } else {
            (span.least.into(), span.greatest.into())
        };
        let mut shift = ((greatest - least) / most as u64).checked_ilog2().unwrap_or(0);
        while (greatest >> shift) - (least >> shift) >= most as u64 {
            shift += 1;
        }
        Self {
            order,
            shift,
            first_bucket: least >> shift,
            buckets: ((greatest >> shift) - (least >> shift)) as usize + 1,
        }
    }

    /// Whether a bucket's keys are all equal.
    pub fn is_last(self) -> bool {
        self.shift == 0
    }

    #[inline(always)]
    fn counters(self) -> usize {
        self.buckets.next_power_of_two()
    }

    #[inline(always)]
    fn counter(self, key: K) -> usize {
        (key >> self.shift).into() as usize & (self.counters() - 1) & (MOST_BUCKETS - 1)
    }

    #[inline(always)]
    fn counter_of_bucket(self, bucket: usize) -> usize {
        self.counter(self.order.key(K::from_u64((self.first_bucket + bucket as u64) << self.shift)))
    }
}

/// Moves the rows, and gives the `digit.buckets + 1` edges of their buckets.
pub fn partition<K: Key, V: Value>(rows: &mut Rows<K, V>, digit: Digit<K>, edges: &mut [u32], team: &mut Team) {
    let (count, tasks) = (rows.len(), team.size());
    let (keys, to_keys) = rows.keys.start_move(digit.is_last());
    let (values, to_values) = rows.values.start_move(digit.is_last());
    let keys = keys.array();
    team.run(|task, space| count_keys(&keys[share(count, tasks, task)], digit, &mut space.counters));

    let mut next = 0;
    for (bucket, edge) in edges[..digit.buckets].iter_mut().enumerate() {
        *edge = next;
        for space in team.spaces() {
            next += std::mem::replace(&mut space.counters[digit.counter_of_bucket(bucket)], next);
        }
    }
    edges[digit.buckets] = next;

    let to = (SharedSlice::new(to_keys), SharedSlice::new(to_values));
    let far = count * (size_of::<K>() + size_of::<V>()) >= PREFETCH_BYTES;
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
}

fn count_keys<K: Key>(keys: &[K], digit: Digit<K>, counters: &mut Counters) {
    counters[..digit.counters()].fill(0);
    for &key in keys {
        counters[digit.counter(key)] += 1;
    }
}

/// # Safety
/// The places that the cursors pass are in bounds, and no other task uses them.
#[inline(never)]
unsafe fn scatter<K: Key, V: Value>(
    keys: &[K],
    value: impl Fn(usize) -> V,
    digit: Digit<K>,
    cursors: &mut Counters,
    (to_keys, to_values): (SharedSlice<K>, SharedSlice<V>),
    far: bool,
) {
    let mut place = |at: usize, key: K| {
        let cursor = &mut cursors[digit.counter(key)];
        let to = *cursor as usize;
        *cursor += 1;
        // SAFETY: the caller's promise.
        unsafe {
            to_keys.write(to, key);
            to_values.write(to, value(at));
        }
        to
    };
    if !far {
        return keys.iter().enumerate().for_each(|(at, &key)| _ = place(at, key));
    }
    for (at, &key) in keys.iter().enumerate() {
        let to = place(at, key);
        to_keys.prefetch(to + CACHE_LINE / size_of::<K>());
        if size_of::<V>() > 0 {
            to_values.prefetch(to + CACHE_LINE / size_of::<V>());
        }
    }
}
