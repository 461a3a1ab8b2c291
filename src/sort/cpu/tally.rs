//! Sorts keys alone that mostly repeat a few values: it counts those, sorts the rest, and writes the counted ones as runs.

use super::column::Rows;
use super::digit::BLOCK;
use super::keys::{Key, Order, SAMPLE, Value};
use super::team::Team;
use crate::runtime::{SharedSlice, share, simd};
use fearless_simd::dispatch;

/// Each value costs a comparison with every key.
const MOST_VALUES: usize = 12;
/// Fewer keys sort too quickly to pay for a sample.
const FEWEST_KEYS: usize = 1 << 13;

/// The values that make up most of a sample, in order.
pub struct Frequent<K> {
    values: [K; MOST_VALUES],
    count: usize,
}

impl<K: Key> Frequent<K> {
    pub fn among<V: Value>(rows: &Rows<K, V>) -> Option<Self> {
        if size_of::<V>() > 0 || rows.len() < FEWEST_KEYS {
            return None;
        }
        let ranks = rows.order.sampled_ranks(rows.keys());
        let (mut frequent, mut covered) = (Self { values: [K::zeroed(); MOST_VALUES], count: 0 }, 0);
        for run in ranks.chunk_by(K::eq).filter(|run| run.len() > 1).take(MOST_VALUES) {
            frequent.values[frequent.count] = rows.order.key(run[0]);
            frequent.count += 1;
            covered += run.len();
        }
        (covered >= SAMPLE * 3 / 4).then_some(frequent)
    }

    fn values(&self) -> &[K] {
        &self.values[..self.count]
    }

    /// Gives false and leaves the rows alone if the sample misled, so `sort_rest` gets at most half of them.
    pub fn try_sort<V: Value>(
        &self,
        rows: &mut Rows<K, V>,
        team: &mut Team,
        sort_rest: impl FnOnce(Rows<K, V>, &mut Team),
    ) -> bool {
        // A task's counters have its count of each value, and then where its other keys start and end.
        const START: usize = MOST_VALUES;
        const END: usize = MOST_VALUES + 1;
        let (count, tasks, keys) = (rows.len(), team.size(), rows.keys());
        team.run(|task, space| self.tally(&keys[share(count, tasks, task)], &mut space.counters[..self.count]));
        let (mut totals, mut rest) = ([0; MOST_VALUES], 0);
        for (task, space) in team.spaces().iter_mut().enumerate() {
            space.counters[START] = rest as u32;
            rest += share(count, tasks, task).len();
            for (total, &found) in totals.iter_mut().zip(&space.counters[..self.count]) {
                *total += found as usize;
                rest -= found as usize;
            }
            space.counters[END] = rest as u32;
        }
        if rest > count / 2 {
            return false;
        }
        if rest > 0 {
            let (keys, to) = rows.keys.start_move(false);
            let (keys, to) = (keys.array(), SharedSlice::new(to));
            team.run(|task, space| {
                // SAFETY: the tasks' ranges follow one another.
                let to = unsafe { to.part(space.counters[START] as usize..space.counters[END] as usize) };
                self.copy_others(&keys[share(count, tasks, task)], to);
            });
            sort_rest(rows.part(0..rest), team);
        }
        self.insert_runs(rows.order, rows.keys.output, rest, &totals, team);
        true
    }

    fn tally(&self, keys: &[K], counts: &mut [u32]) {
        counts.fill(0);
        dispatch!(simd::level(), _ => {
            for keys in keys.chunks(4 * BLOCK) {
                for (count, &value) in counts.iter_mut().zip(self.values()) {
                    let mut found = 0;
                    for &key in keys {
                        found += u32::from(key == value);
                    }
                    *count += found;
                }
            }
        });
    }

    fn copy_others(&self, keys: &[K], to: &mut [K]) {
        let (mut others, mut copied) = ([K::zeroed(); BLOCK], 0);
        dispatch!(simd::level(), _ => {
            for keys in keys.chunks(BLOCK) {
                let mut is_other = [1_u32; BLOCK];
                for &value in self.values() {
                    for (is_other, &key) in is_other.iter_mut().zip(keys) {
                        *is_other &= u32::from(key != value);
                    }
                }
                let mut found = 0;
                for (&key, &is_other) in keys.iter().zip(&is_other) {
                    others[found % BLOCK] = key;
                    found += is_other as usize;
                }
                to[copied..copied + found].copy_from_slice(&others[..found]);
                copied += found;
            }
        });
    }

    /// Spreads the `sorted` keys at the start of `keys`, from the greatest down, and fills the gaps.
    fn insert_runs(&self, order: Order<K>, keys: &mut [K], mut sorted: usize, lengths: &[usize], team: &mut Team) {
        let mut end = keys.len();
        for (&value, &length) in self.values().iter().zip(lengths).rev() {
            let below = keys[..sorted].partition_point(|&key| order.rank(key) < order.rank(value));
            end -= sorted - below;
            keys.copy_within(below..sorted, end);
            let (run, tasks) = (SharedSlice::new(&mut keys[end - length..end]), team.for_rows(length / 4).size());
            // SAFETY: shares do not overlap.
            team.executor.run(tasks, |task| unsafe { run.part(share(length, tasks, task)) }.fill(value));
            (sorted, end) = (below, end - length);
        }
    }
}
