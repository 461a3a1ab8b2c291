//! The inner loops: a few rows against all their candidates, and a row's hits picked out by its mask.

use crate::runtime::simd::compress;
use fearless_simd::prelude::*;

/// The rows that share each load of candidates.
pub const ROWS: usize = 4;
/// The candidates in one step, which is the most 32-bit lanes that a vector has. Columns have this many to spare.
pub const STEP: usize = 16;

pub type Step<T> = [T; STEP];

/// The words in a row's mask, which has a bit for each candidate.
pub fn mask_words(candidates: usize) -> usize {
    candidates.div_ceil(64)
}

/// The places of the bits that are set.
pub fn set_bits(mask: &[u64]) -> impl Iterator<Item = usize> {
    mask.iter().enumerate().flat_map(|(word, &bits)| {
        let rest = std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)));
        rest.take_while(|&bits| bits != 0).map(move |bits| 64 * word + bits.trailing_zeros() as usize)
    })
}

#[inline(always)]
pub fn clear_bit(mask: &mut [u64], place: usize) {
    mask[place / 64] &= !(1 << (place % 64));
}

/// Candidates in whole steps. Those that pad the last step are near nothing.
#[derive(Clone, Copy)]
pub struct Columns<'a> {
    /// x, y, z and the squared length.
    pub coordinates: [&'a [Step<f32>]; 4],
    pub labels: &'a [Step<u32>],
}

#[derive(Clone, Copy, Default)]
pub struct Probe {
    /// The row's local position times -2, so that a squared distance is a dot product and two squared lengths.
    pub pull: [f32; 3],
    /// The squared radius with its doubt, less the position's squared length.
    pub limit: f32,
    /// The least label to take in a half list.
    pub label: u32,
}

/// Writes each probe's hits to its share of `masks`, and says whether any was within `margin` of its limit.
#[inline(always)]
pub fn scan<S: Simd, const HALF: bool>(
    simd: S,
    candidates: Columns,
    probes: &[Probe; ROWS],
    margin: f32,
    masks: &mut [u64],
) -> bool {
    let (lanes, steps) = (S::u32s::LEN, candidates.labels.len());
    let [x, y, z, squares] = candidates.coordinates;
    let (x, y, z, squares) = (&x[..steps], &y[..steps], &z[..steps], &squares[..steps]);
    let masks: &mut [[u8; STEP / 8]] = bytemuck::cast_slice_mut(masks);
    let share = masks.len() / ROWS;
    assert!(share >= steps);
    // As an integer, the negative float that is nearest to zero is the least.
    let mut nearest = [S::i32s::splat(simd, 0); 2];
    for step in 0..steps {
        for part in 0..STEP / lanes {
            let at = part * lanes..(part + 1) * lanes;
            let x = S::f32s::from_slice(simd, &x[step][at.clone()]);
            let y = S::f32s::from_slice(simd, &y[step][at.clone()]);
            let z = S::f32s::from_slice(simd, &z[step][at.clone()]);
            let squares = S::f32s::from_slice(simd, &squares[step][at.clone()]);
            let labels = S::u32s::from_slice(simd, &candidates.labels[step][at]);
            for (row, probe) in probes.iter().enumerate() {
                let reach = x.mul_add(probe.pull[0], y.mul_add(probe.pull[1], z.mul_add(probe.pull[2], squares)));
                let excess: S::i32s = (reach - probe.limit).bitcast();
                nearest[row % 2] = nearest[row % 2].min(excess);
                let hit = if HALF { excess.simd_lt(0) & labels.simd_ge(probe.label) } else { excess.simd_lt(0) };
                // SAFETY: `row` is below `ROWS` and `step` below `share`.
                let (to, bits) = (unsafe { masks.get_unchecked_mut(row * share + step) }, hit.to_bitmask());
                match lanes {
                    16 => *to = (bits as u16).to_le_bytes(),
                    8 => to[part] = bits as u8,
                    _ if part % 2 == 0 => to[part / 2] = bits as u8,
                    _ => to[part / 2] |= (bits as u8) << 4,
                }
            }
        }
    }
    nearest[0].min(nearest[1]).simd_le((-margin).to_bits() as i32).any_true()
}

/// Packs the `values` whose bits are set into the start of `to`, and gives their number. It may overwrite the rest.
#[inline(always)]
pub fn pick<S: Simd>(simd: S, values: &[Step<u32>], mask: &[u64], to: &mut [u32]) -> usize {
    let ((groups, rest), mut count) = (values.as_chunks::<{ 64 / STEP }>(), 0);
    assert!(to.len() >= STEP * values.len());
    // SAFETY: each step before this one added at most `STEP`.
    let mut room = |count: usize| unsafe { &mut *to.as_mut_ptr().add(count).cast() };
    // Many virtual machines make a read wait for the addresses of earlier writes, so the next word is read early.
    let mut later = mask.iter().copied();
    let mut word = later.next().unwrap_or(0);
    for steps in groups {
        let bits = std::mem::replace(&mut word, later.next().unwrap_or(0));
        for (step, values) in steps.iter().enumerate() {
            count += pick_step(simd, values, (bits >> (STEP * step)) as u16, room(count));
        }
    }
    for values in rest {
        count += pick_step(simd, values, word as u16, room(count));
        word >>= STEP;
    }
    count
}

/// As [`pick`], for one step.
#[inline(always)]
pub fn pick_step<S: Simd>(simd: S, values: &Step<u32>, bits: u16, to: &mut Step<u32>) -> usize {
    let (lanes, mut count) = (S::u32s::LEN, 0);
    for (part, values) in values.chunks_exact(lanes).enumerate() {
        let bits = u64::from(bits) >> (part * lanes) & ((1 << lanes) - 1);
        compress(simd, S::u32s::from_slice(simd, values), bits).store_slice(&mut to[count..count + lanes]);
        count += bits.count_ones() as usize;
    }
    count
}
