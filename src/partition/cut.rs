//! Cuts the leaves, in their order along the curve, into a given number of parts of equal weight.

use super::tree::Tree;
use crate::runtime::{Result, vectors};

/// The most children that a leaf gets in one round, which bounds the weights that ranks exchange.
const MOST_PIECES: u64 = 512;

/// Each leaf's weight, with the weight before it.
fn running(weights: &[u64]) -> impl Iterator<Item = (u128, u128)> {
    weights.iter().scan(0, |sum, &weight| Some((std::mem::replace(sum, *sum + u128::from(weight)), weight.into())))
}

fn total(weights: &[u64]) -> u128 {
    weights.iter().map(|&weight| u128::from(weight)).sum::<u128>().max(1)
}

/// The part of each leaf: the one that holds the middle of its weight. Parts may be empty.
pub fn evenly(weights: &[u64], parts: usize) -> Vec<u32> {
    let (total, parts) = (total(weights), parts as u128);
    running(weights).map(|(before, own)| ((2 * before + own) * parts / (2 * total)).min(parts - 1) as u32).collect()
}

/// Divides the leaves that are heavier than `tolerance` and that an exact cut would cross. If it says that it did,
/// weigh the new leaves and call it again.
pub fn refine_at_cuts(tree: &mut Tree, weights: &[u64], parts: usize, tolerance: u64) -> Result<bool> {
    let (total, parts, tolerance) = (total(weights), parts as u128, u128::from(tolerance.max(1)));
    let levels = |(before, own): (u128, u128)| {
        let crossed = own > tolerance && before * parts / total != ((before + own) * parts - 1) / total;
        if crossed { tree.levels_for((8 * own / tolerance).min(MOST_PIECES.into()) as u64) } else { 0 }
    };
    let levels = vectors::collect(running(weights).map(levels))?;
    tree.refine(|leaf| levels[leaf])
}
