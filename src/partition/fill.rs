//! Cuts the leaves, in their order along the curve, into chunks that fit a capacity with their halos.

use super::census::Census;
use super::halos::NOBODY;
use super::job::PartitionCells as Cells;
use crate::runtime::{Result, no_host_memory, vectors};
use std::collections::HashMap;

/// The last chunks share what is left over, so that none is small.
const EVENED_CHUNKS: usize = 8;
const EVENING_TRIES: usize = 3;
/// Leaves are weighed in cubes of up to this many levels, which spares most looks at their neighbors.
const CUBE_LEVELS: u32 = 3;
/// An estimate allows for this much more than an even spread within a leaf.
const MARGIN: f32 = 1.125;

/// How much of a leaf at a chunk's edge counts as halo.
#[derive(Clone, Copy, PartialEq)]
pub enum Caution {
    /// The share of its spots that the chunk reaches. A chunk may turn out too large.
    Estimate,
    /// All of it.
    Certain,
}

/// How much of a leaf, or of one image of it, a chunk holds.
#[derive(Clone, Copy, Default)]
struct Held {
    spots: u64,
    particles: u64,
}

/// Weighs a chunk as it grows.
struct Scales<'a> {
    census: &'a Census,
    per_spot: Vec<f32>,
    held: Vec<Held>,
    touched: Vec<usize>,
    held_images: HashMap<(usize, [i32; 3]), Held>,
    /// What the last addition replaced.
    replaced: Vec<(usize, [i32; 3], Held)>,
    /// Once memory has run out, the weights mean nothing.
    outcome: Result<()>,
}

#[derive(Clone, Copy)]
struct Chunk {
    first_leaf: usize,
    size: u64,
}

impl<'a> Scales<'a> {
    fn new(census: &'a Census, caution: Caution) -> Result<Self> {
        let leaves = census.tree.leaves().iter().zip(&census.counts);
        let per_spot = vectors::collect(leaves.map(|(leaf, &count)| match caution {
            Caution::Estimate => MARGIN * count as f32 / leaf.spots(leaf.cells).count_ones() as f32,
            Caution::Certain => f32::INFINITY,
        }))?;
        let held = vectors::filled(Held::default(), per_spot.len())?;
        let (touched, held_images, replaced) = (Vec::new(), HashMap::new(), Vec::new());
        Ok(Self { census, per_spot, held, touched, held_images, replaced, outcome: Ok(()) })
    }

    fn clear(&mut self) {
        self.touched.drain(..).for_each(|leaf| self.held[leaf] = Held::default());
        self.held_images.clear();
    }

    /// The particles that the chunk gains by owning these cells too.
    fn add(&mut self, cells: Cells) -> u64 {
        let (Census { tree, counts, .. }, mut gain) = (self.census, 0);
        self.replaced.clear();
        tree.for_each_near_cells(
            cells,
            #[inline(always)]
            |other, image, window| {
                let (count, unmoved) = (counts[other], image[0] | image[1] | image[2] == 0);
                if !unmoved && self.held_images.try_reserve(1).is_err() {
                    self.outcome = Err(no_host_memory(self.held_images.len() * size_of::<(usize, [i32; 3], Held)>()));
                    return;
                }
                let held =
                    if unmoved { &mut self.held[other] } else { self.held_images.entry((other, image)).or_default() };
                if held.particles == count {
                    return;
                }
                if unmoved && held.spots == 0 {
                    vectors::push_or_note(&mut self.touched, other, &mut self.outcome);
                }
                vectors::push_or_note(&mut self.replaced, (other, image, *held), &mut self.outcome);
                held.spots |= tree.leaves()[other].spots(window);
                let likely = (held.spots.count_ones() as f32 * self.per_spot[other]) as i64;
                let particles = count.min(likely as u64 + 1);
                gain += particles - std::mem::replace(&mut held.particles, particles);
            },
        );
        gain
    }

    /// Takes back the last addition.
    fn undo(&mut self) {
        for (leaf, image, held) in self.replaced.drain(..) {
            match image {
                [0, 0, 0] => self.held[leaf] = held,
                _ => *self.held_images.get_mut(&(leaf, image)).expect("it was added") = held,
            }
        }
    }

    /// The end and the cells of the leaves in the cube this many levels above `first`, if it begins there and none is
    /// empty.
    fn cube_from(&self, first: usize, levels: u32) -> Option<(usize, Cells)> {
        let (leaves, counts) = (self.census.tree.leaves(), &self.census.counts);
        let (mut cells, shift, mut end) = (leaves[first].cells, leaves[first].shift + levels, first);
        let corner = cells.low;
        let is_inside =
            |leaf: usize| (0..3).all(|axis| u64::from(leaves[leaf].cells.low[axis] ^ corner[axis]) >> shift == 0);
        if first > 0 && is_inside(first - 1) {
            return None;
        }
        while end < leaves.len() && is_inside(end) {
            if counts[end] == 0 {
                return None;
            }
            (cells, end) = (cells.hull(leaves[end].cells), end + 1);
        }
        Some((end, cells))
    }

    /// Adds the largest cube from `leaf` on whose gain `fits`, and gives its end and that gain.
    fn add_cube(&mut self, leaf: usize, fits: impl Fn(u64) -> bool) -> Option<(usize, u64)> {
        (1..=CUBE_LEVELS).rev().find_map(|levels| {
            let (end, cells) = self.cube_from(leaf, levels)?;
            let gain = self.add(cells);
            if !fits(gain) {
                self.undo();
                return None;
            }
            Some((end, gain))
        })
    }

    /// Chunks from `leaf` on. Each ends when it is full, or when `is_enough(chunks, particles)` so far.
    fn fill(&mut self, mut leaf: usize, capacity: u64, is_enough: impl Fn(u64, u64) -> bool) -> Result<Vec<Chunk>> {
        let (census, mut chunks, mut total) = (self.census, Vec::<Chunk>::new(), 0);
        while let Some(skipped) = census.counts[leaf..].iter().position(|&count| count > 0) {
            leaf += skipped;
            let (cells, made) = (census.tree.leaves()[leaf].cells, chunks.len() as u64);
            if let Some(last) = chunks.last_mut().filter(|_| !is_enough(made, total)) {
                let cube = self.add_cube(leaf, |gain| last.size + gain <= capacity && !is_enough(made, total + gain));
                let (end, gain) = cube.unwrap_or_else(|| (leaf + 1, self.add(cells)));
                if last.size + gain <= capacity {
                    (last.size, total, leaf) = (last.size + gain, total + gain, end);
                    continue;
                }
            }
            self.clear();
            vectors::push(&mut chunks, Chunk { first_leaf: leaf, size: self.add(cells) })?;
            (total, leaf) = (total + chunks[chunks.len() - 1].size, leaf + 1);
        }
        self.outcome.clone().map(|()| chunks)
    }
}

/// The chunk of each leaf, or [`NOBODY`] for an empty one. The census's need is within the capacity.
pub fn fill(census: &Census, capacity: u64, caution: Caution) -> Result<Vec<u32>> {
    let mut scales = Scales::new(census, caution)?;
    let mut chunks = scales.fill(0, capacity, |_, _| false)?;
    let kept = chunks.len().saturating_sub(EVENED_CHUNKS);
    let (mut tail, wanted) = (chunks[kept..].to_vec(), (chunks.len() - kept) as u64);
    for _ in (0..EVENING_TRIES).filter(|_| wanted > 1) {
        let total: u64 = tail.iter().map(|chunk| chunk.size).sum();
        tail =
            scales.fill(tail[0].first_leaf, capacity, |made, held| made < wanted && held * wanted >= total * made)?;
        if tail.len() as u64 <= wanted {
            chunks.splice(kept.., tail);
            break;
        }
    }
    let mut parts = vectors::filled(NOBODY, census.counts.len())?;
    let mut chunk = 0;
    for (leaf, part) in parts.iter_mut().enumerate().filter(|&(leaf, _)| census.counts[leaf] > 0) {
        chunk += usize::from(chunks.get(chunk + 1).is_some_and(|next| next.first_leaf == leaf));
        *part = chunk as u32;
    }
    Ok(parts)
}
