//! How a radix pass assigns keys to buckets.

use super::keys::{Key, Order, SAMPLE, Span};
use crate::runtime::simd;
use fearless_simd::dispatch;

pub const MOST_BUCKETS: usize = 2048;
/// The keys whose counters are found together, with vector instructions.
pub const BLOCK: usize = 256;

/// Buckets ascend with the keys. Each has a counter, though the counters may come in another order.
pub trait Digit<K>: Copy + Sync {
    fn buckets(self) -> usize;
    fn counters(self) -> usize;
    /// Calls `visit` with each key's place and counter.
    fn for_each(self, keys: &[K], visit: impl FnMut(usize, usize));
    fn counter_of_bucket(self, bucket: usize) -> usize;
}

/// A bucket holds the ranks that agree above `shift`. Its counter is found from a key's own bits, which saves the inner
/// loops from ranking each key.
#[derive(Clone, Copy)]
pub struct Even<K> {
    order: Order<K>,
    shift: u32,
    first_bucket: u64,
    buckets: usize,
    counter_mask: usize,
}

impl<K: Key> Even<K> {
    /// The finest digit with at most `most` buckets, which is 2 to [`MOST_BUCKETS`].
    pub fn new(order: Order<K>, span: Span<K>, most: usize) -> Self {
        let span = if order.turns_within(span) { Span { least: K::zeroed(), greatest: K::from_u64(!0) } } else { span };
        let (least, greatest): (u64, u64) = (span.least.into(), span.greatest.into());
        let mut shift = ((greatest - least) / most as u64).checked_ilog2().unwrap_or(0);
        while (greatest >> shift) - (least >> shift) >= most as u64 {
            shift += 1;
        }
        let buckets = ((greatest >> shift) - (least >> shift)) as usize + 1;
        Self { order, shift, first_bucket: least >> shift, buckets, counter_mask: buckets.next_power_of_two() - 1 }
    }

    /// The low and the high digit of a span in which the order does not turn, of fewer bits than two digits have.
    pub fn halves(order: Order<K>, span: Span<K>) -> (Self, Self) {
        let high = Self::new(order, span, 1 << span.bits().div_ceil(2));
        let (first_bucket, buckets) = (high.first_bucket << high.shift, 1 << high.shift);
        (Self { order, shift: 0, first_bucket, buckets, counter_mask: buckets - 1 }, high)
    }

    /// Whether a bucket's keys are all equal.
    pub fn is_last(self) -> bool {
        self.shift == 0
    }

    #[inline(always)]
    fn counter(self, key: K) -> usize {
        (key >> self.shift).into() as usize & (self.counter_mask & (MOST_BUCKETS - 1))
    }

    /// The rank where the keys are densest, if a sample says that one bucket would take half of them.
    pub fn crowded_rank(self, keys: &[K]) -> Option<K> {
        let sample = self.order.sampled_ranks(keys);
        let crowded =
            sample.windows(SAMPLE / 2).any(|half| half[0] >> self.shift == half[SAMPLE / 2 - 1] >> self.shift);
        sample.windows(5).min_by_key(|near| near[4] - near[0]).filter(|_| crowded).map(|near| near[2])
    }
}

impl<K: Key> Digit<K> for Even<K> {
    fn buckets(self) -> usize {
        self.buckets
    }

    fn counters(self) -> usize {
        self.counter_mask + 1
    }

    #[inline(always)]
    fn for_each(self, keys: &[K], mut visit: impl FnMut(usize, usize)) {
        let (fours, rest) = keys.as_chunks::<4>();
        for (four, keys) in fours.iter().enumerate() {
            keys.map(|key| self.counter(key))
                .into_iter()
                .enumerate()
                .for_each(|(at, counter)| visit(4 * four + at, counter));
        }
        rest.iter().enumerate().for_each(|(at, &key)| visit(4 * fours.len() + at, self.counter(key)));
    }

    #[inline(always)]
    fn counter_of_bucket(self, bucket: usize) -> usize {
        self.counter(self.order.key(K::from_u64((self.first_bucket + bucket as u64) << self.shift)))
    }
}

/// For skewed keys: buckets are one rank wide at `center` and widen with the distance from it, as floats do from zero.
#[derive(Clone, Copy)]
pub struct Centered<K> {
    order: Order<K>,
    center: K,
    center_bucket: u32,
    buckets: usize,
}

impl<K: Key> Centered<K> {
    /// As many as keep both sides within [`MOST_BUCKETS`].
    const MANTISSA_BITS: u32 = if K::BITS == 32 { 5 } else { 4 };

    pub fn new(order: Order<K>, span: Span<K>, center: K) -> Self {
        let [below, above] = [center - span.least, span.greatest - center].map(Self::buckets_away);
        Self { order, center, center_bucket: below, buckets: (below + above + 1) as usize }
    }

    #[inline(always)]
    fn buckets_away(distance: K) -> u32 {
        let exponent = distance.bit_length().saturating_sub(Self::MANTISSA_BITS + 1);
        (exponent << Self::MANTISSA_BITS) + (distance >> exponent).into() as u32
    }

    #[inline(never)]
    fn find_counters(self, keys: &[K], counters: &mut [u16]) {
        dispatch!(simd::level(), _ => {
            for (counter, &key) in counters.iter_mut().zip(keys) {
                let rank = self.order.rank(key);
                let away = Self::buckets_away(rank.max(self.center) - rank.min(self.center));
                *counter = if rank < self.center { self.center_bucket - away } else { self.center_bucket + away } as u16;
            }
        });
    }
}

impl<K: Key> Digit<K> for Centered<K> {
    fn buckets(self) -> usize {
        self.buckets
    }

    fn counters(self) -> usize {
        self.buckets
    }

    #[inline(always)]
    fn for_each(self, keys: &[K], mut visit: impl FnMut(usize, usize)) {
        let mut counters = [0; BLOCK];
        for (block, keys) in keys.chunks(BLOCK).enumerate() {
            self.find_counters(keys, &mut counters);
            for (at, &counter) in counters[..keys.len()].iter().enumerate() {
                visit(block * BLOCK + at, usize::from(counter) % MOST_BUCKETS);
            }
        }
    }

    fn counter_of_bucket(self, bucket: usize) -> usize {
        bucket
    }
}
