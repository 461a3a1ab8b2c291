//! A scatter that collects each bucket's rows into short runs before it writes them.
//!
//! Equal buckets a power of two apart, as from a lattice or a permutation, put all their cursors in a few cache sets,
//! where each write evicts another's line. A plain scatter is then 10 to 25 times slower.

use super::column::CACHE_LINE;
use super::digit::{Digit, MOST_BUCKETS};
use super::keys::{Key, Value};
use super::radix::Targets;
use super::team::Workspace;

const CACHE_SETS: usize = 64;
const CACHE_WAYS: usize = 8;

/// Whether the buckets start in far fewer cache sets than they would by chance.
pub fn is_needed<K, V>(edges: &[u32]) -> bool {
    let rows_a_line = CACHE_LINE / size_of::<K>().max(size_of::<V>());
    if (edges[edges.len() - 1] as usize) < 2 * rows_a_line * edges.len() {
        return false;
    }
    let mut cursors = [0; CACHE_SETS];
    for bucket in edges.windows(2) {
        cursors[bucket[0] as usize / rows_a_line % CACHE_SETS] +=
            usize::from((bucket[1] - bucket[0]) as usize > rows_a_line);
    }
    let by_chance = cursors.iter().sum::<usize>() / CACHE_SETS;
    cursors.iter().any(|&in_set| in_set > CACHE_WAYS + 3 * by_chance)
}

/// # Safety
/// The places that the workspace's counters pass are in bounds, and no other task uses them.
#[inline(never)]
pub unsafe fn scatter<K: Key, V: Value>(
    keys: &[K],
    value: impl Fn(usize) -> V,
    digit: impl Digit<K>,
    space: &mut Workspace,
    (to_keys, to_values): Targets<K, V>,
) {
    // As many rows as fit in a leaf's scratch, which is free now.
    let run = const { if size_of::<K>() + size_of::<V>() > 12 { 8 } else { 16 } };
    let (key_bytes, value_bytes) =
        bytemuck::bytes_of_mut(&mut space.leaf).split_at_mut(MOST_BUCKETS * run * size_of::<K>());
    let (staged_keys, staged_values) =
        (K::array_in(key_bytes, MOST_BUCKETS * run), V::array_in(value_bytes, MOST_BUCKETS * run));
    let (cursors, mut seen) = (&mut space.counters, [0_u32; MOST_BUCKETS]);
    let mut write = |counter: usize, keys: &[K], values: &[V]| {
        let to = cursors[counter] as usize..cursors[counter] as usize + keys.len();
        cursors[counter] = to.end as u32;
        // SAFETY: the caller's promise.
        unsafe {
            to_keys.part(to.clone()).copy_from_slice(keys);
            to_values.part(to).copy_from_slice(values);
        }
    };
    digit.for_each(
        keys,
        #[inline(always)]
        |at, counter| {
            let (first, before) = (counter * run, seen[counter] as usize % run);
            (staged_keys[first + before], staged_values[first + before]) = (keys[at], value(at));
            seen[counter] += 1;
            if before + 1 == run {
                write(counter, &staged_keys[first..][..run], &staged_values[first..][..run]);
            }
        },
    );
    for (counter, &rows) in seen[..digit.counters()].iter().enumerate() {
        let rest = counter * run..counter * run + rows as usize % run;
        if rest.is_empty() {
            continue;
        }
        write(counter, &staged_keys[rest.clone()], &staged_values[rest]);
    }
}
