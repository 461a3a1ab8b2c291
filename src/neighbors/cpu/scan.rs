//! The inner loop: a few rows against all their candidates.

use super::candidates::Candidates;
use fearless_simd::prelude::*;

/// The rows that share each load of candidates.
pub const ROWS: usize = 4;

#[derive(Clone, Copy, Default)]
pub struct Probe {
    /// The row's local position times -2, so that a squared distance is a dot product and two squared lengths.
    pub pull: [f32; 3],
    /// The squared radius with its doubt, less the position's squared length.
    pub limit: f32,
    /// The least label to take in a half list, and otherwise the one to leave out.
    pub label: u32,
}

/// Counts each probe's hits. With `STORE` it writes their `values` to that probe's share of `hits`, and otherwise it
/// finds how near to its limit each probe came.
#[inline(always)]
pub fn scan<S: Simd, const HALF: bool, const STORE: bool>(
    simd: S,
    candidates: &Candidates,
    probes: &[Probe; ROWS],
    values: &[u32],
    hits: &mut [u32],
) -> ([usize; ROWS], [f32; ROWS]) {
    let lanes = S::u32s::LEN;
    let (length, share) = (candidates.count.next_multiple_of(lanes), hits.len() / ROWS);
    let [x, y, z, squares] = &candidates.coordinates;
    let (x, y, z, squares) = (x.slice(length), y.slice(length), z.slice(length), squares.slice(length));
    let (labels, values) = (candidates.labels.slice(length), &values[..length]);
    assert!(share >= length);
    let (mut counts, mut farthest) = ([0; ROWS], [S::f32s::splat(simd, f32::MIN); ROWS]);
    let mut tallies = [S::u32s::splat(simd, 0); ROWS];
    let coordinates = x.chunks_exact(lanes).zip(y.chunks_exact(lanes)).zip(z.chunks_exact(lanes));
    let rest = squares.chunks_exact(lanes).zip(labels.chunks_exact(lanes)).zip(values.chunks_exact(lanes));
    for (((x, y), z), ((squares, labels), values)) in coordinates.zip(rest) {
        let (x, y, z) = (S::f32s::from_slice(simd, x), S::f32s::from_slice(simd, y), S::f32s::from_slice(simd, z));
        let (squares, labels) = (S::f32s::from_slice(simd, squares), S::u32s::from_slice(simd, labels));
        for (row, probe) in probes.iter().enumerate() {
            let reach = x.mul_add(probe.pull[0], y.mul_add(probe.pull[1], z.mul_add(probe.pull[2], squares)));
            let wanted = if HALF { labels.simd_ge(probe.label) } else { labels.simd_ne(probe.label) };
            let hit = reach.simd_lt(probe.limit) & wanted;
            if STORE {
                let at = row * share + counts[row];
                // SAFETY: a row has no more hits than candidates passed, so this ends within `length` of its share.
                let to = unsafe { hits.get_unchecked_mut(at..at + lanes) };
                S::u32s::from_slice(simd, values).compress(hit).store_slice(to);
                counts[row] += hit.to_bitmask().count_ones() as usize;
            } else {
                farthest[row] = hit.select(farthest[row].max(reach), farthest[row]);
                tallies[row] = hit.select(tallies[row] + 1, tallies[row]);
            }
        }
    }
    let mut clearances = [0.0; ROWS];
    for row in 0..if STORE { 0 } else { ROWS } {
        counts[row] = tallies[row].reduce_sum() as usize;
        clearances[row] = probes[row].limit - farthest[row].reduce_max();
    }
    (counts, clearances)
}
