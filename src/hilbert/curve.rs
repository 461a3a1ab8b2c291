//! The curves, a level at a time. `include/cellfold/hilbert.h` has the same ones for C.
//!
//! Skilling's transform reflects and exchanges the axes below each level. Here those moves add up in an orientation,
//! using only logic on single bits, so the same code serves one point or one for each bit of a vector.

use super::job::{HILBERT_STEP_LEVELS_2D, HILBERT_STEP_LEVELS_3D};
use std::ops::{BitAnd, BitXor, Not};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Curve {
    #[default]
    Hilbert,
    Morton,
}

/// A curve through 2^`levels` cells along each axis.
#[derive(Clone, Copy)]
pub struct Shape {
    pub curve: Curve,
    pub dimensions: usize,
    pub levels: usize,
}

impl Shape {
    /// As many levels as `key_bits` hold.
    pub fn new(curve: Curve, dimensions: usize, key_bits: u32) -> Self {
        Self { curve, dimensions, levels: key_bits as usize / dimensions }
    }

    pub fn bits(self) -> usize {
        self.dimensions * self.levels
    }

    /// The levels between these cells and those of a 64-bit key.
    pub fn finer_levels(self) -> usize {
        64 / self.dimensions - self.levels
    }
}

pub trait Bits: Copy + BitAnd<Output = Self> + BitXor<Output = Self> + Not<Output = Self> {}
impl<B: Copy + BitAnd<Output = B> + BitXor<Output = B> + Not<Output = B>> Bits for B {}

/// Which of the cell's axes plays one of the curve's: x unless it says otherwise.
#[derive(Clone, Copy, PartialEq)]
struct Role<B> {
    is_y: B,
    is_z: B,
    reflected: B,
}

#[inline(always)]
fn exchange<B: Bits>(wanted: B, a: &mut B, b: &mut B) {
    let change = wanted & (*a ^ *b);
    (*a, *b) = (*a ^ change, *b ^ change);
}

/// How the Hilbert curve lies in the part of the cube that the levels so far have chosen.
#[derive(Clone, Copy, PartialEq)]
pub struct Orientation<B, const D: usize> {
    roles: [Role<B>; D],
    /// The key's latest bit, which the Gray code goes on from.
    last_bit: B,
}

impl<B: Bits, const D: usize> Orientation<B, D> {
    #[inline(always)]
    pub fn new(zero: B) -> Self {
        let mut roles = [Role { is_y: zero, is_z: zero, reflected: zero }; D];
        roles[1].is_y = !zero;
        if D == 3 {
            roles[D - 1].is_z = !zero;
        }
        Self { roles, last_bit: zero }
    }

    /// From the next bit of each coordinate to the key's next bits, highest first.
    #[inline(always)]
    pub fn encode(&mut self, cell: [B; D]) -> [B; D] {
        let (x, mut turned, mut key) = (cell[0], cell, cell);
        for axis in 0..D {
            let Role { is_y, is_z, reflected } = self.roles[axis];
            turned[axis] = x ^ reflected ^ (is_y & (x ^ cell[1])) ^ (is_z & (x ^ cell[D - 1]));
            self.last_bit = self.last_bit ^ turned[axis];
            key[axis] = self.last_bit;
        }
        self.descend(turned);
        key
    }

    /// Undoes [`encode`](Self::encode).
    #[inline(always)]
    pub fn decode(&mut self, key: [B; D]) -> [B; D] {
        let (mut turned, mut cell) = (key, [key[0] & !key[0]; D]);
        for axis in 0..D {
            let Role { is_y, is_z, reflected } = self.roles[axis];
            (turned[axis], self.last_bit) = (key[axis] ^ self.last_bit, key[axis]);
            let bit = turned[axis] ^ reflected;
            cell[0] = cell[0] ^ (bit & !(is_y ^ is_z));
            cell[1] = cell[1] ^ (bit & is_y);
            cell[D - 1] = cell[D - 1] ^ (bit & is_z);
        }
        self.descend(turned);
        cell
    }

    #[inline(always)]
    fn descend(&mut self, turned: [B; D]) {
        let mut first = self.roles[0];
        first.reflected = first.reflected ^ turned[0];
        for (role, &set) in self.roles[1..].iter_mut().zip(&turned[1..]) {
            first.reflected = first.reflected ^ set;
            exchange(!set, &mut first.is_y, &mut role.is_y);
            exchange(!set, &mut first.is_z, &mut role.is_z);
            exchange(!set, &mut first.reflected, &mut role.reflected);
        }
        self.roles[0] = first;
    }
}

/// What the kernels walk, several levels a step. An index is an orientation's number and then a few bits each of x, y
/// and z. Its entry is the next orientation's number and then as many bits of the key.
pub fn step_table<const D: usize>(curve: Curve) -> Vec<u16> {
    let levels = if D == 2 { HILBERT_STEP_LEVELS_2D } else { HILBERT_STEP_LEVELS_3D } as usize;
    let (bits, mut known, mut table) = (D * levels, vec![Orientation::<bool, D>::new(false)], Vec::new());
    while let Some(mut orientation) = known.get(table.len() >> bits).copied() {
        let key = (0..levels).rev().fold(0, |key, level| {
            let cell = std::array::from_fn(|axis| table.len() >> ((D - 1 - axis) * levels + level) & 1 == 1);
            let next = if curve == Curve::Hilbert { orientation.encode(cell) } else { cell };
            next.into_iter().fold(key, |key, bit| key << 1 | usize::from(bit))
        });
        let number = known.iter().position(|other| *other == orientation).unwrap_or_else(|| {
            known.push(orientation);
            known.len() - 1
        });
        table.push(u16::try_from(number << bits | key).expect("a cube has 48 orientations"));
    }
    table
}
