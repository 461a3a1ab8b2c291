//! Keys as plain bits, their order, and vector scans over them.

use crate::runtime::simd;
use bytemuck::Pod;
use fearless_simd::dispatch;
use std::ops::{BitAnd, BitXor, Shr, Sub};

/// A value that travels with a key, or `()`.
pub trait Value: Pod + Send + Sync {
    fn from_u64(bits: u64) -> Self;

    /// The first `count` in some aligned bytes.
    #[inline(always)]
    fn array_in(bytes: &mut [u8], count: usize) -> &mut [Self] {
        let bytes = &mut bytes[..count * size_of::<Self>()];
        assert!(bytes.as_ptr().cast::<Self>().is_aligned());
        // SAFETY: checked above, and any bytes are a `Pod`. Unlike bytemuck's casts, this works for `()`.
        unsafe { std::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), count) }
    }
}

impl Value for () {
    fn from_u64(_: u64) {}
}

pub trait Key:
    Value + Ord + Into<u64> + BitAnd<Output = Self> + BitXor<Output = Self> + Sub<Output = Self> + Shr<u32, Output = Self>
{
    const BITS: u32;
    /// All ones if the top bit is set, and otherwise zero.
    fn sign_fill(self) -> Self;
    fn bit_length(self) -> u32;
}

macro_rules! impl_key {
    ($($type:ty),*) => {$(
        impl Value for $type {
            #[inline(always)]
            fn from_u64(bits: u64) -> Self {
                bits as Self
            }
        }

        impl Key for $type {
            const BITS: u32 = Self::BITS;

            #[inline(always)]
            fn sign_fill(self) -> Self {
                (self.cast_signed() >> (Self::BITS - 1)).cast_unsigned()
            }

            #[inline(always)]
            fn bit_length(self) -> u32 {
                Self::BITS - self.leading_zeros()
            }
        }
    )*};
}

impl_key!(u32, u64);

pub const SAMPLE: usize = 32;

/// Steps of the golden ratio fall in with no period that the keys may have.
fn sample<K: Key>(keys: &[K]) -> [K; SAMPLE] {
    let place = |draw: usize| (u64::from((draw as u32).wrapping_mul(0x9e37_79b9)) * keys.len() as u64) >> u32::BITS;
    std::array::from_fn(|draw| keys[place(draw) as usize])
}

/// Maps keys to *ranks*, which ascend as unsigned numbers in the order asked for.
#[derive(Clone, Copy)]
pub struct Order<K> {
    flip: K,
    /// The further bits to flip in a negative float.
    negative_flip: K,
}

/// The least and greatest rank of some keys.
#[derive(Clone, Copy)]
pub struct Span<K> {
    pub least: K,
    pub greatest: K,
}

impl<K: Key> Span<K> {
    pub fn union(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), greatest: self.greatest.max(other.greatest) }
    }

    /// The bits that a rank needs once the least is taken from it.
    pub fn bits(self) -> u32 {
        (self.greatest - self.least).bit_length()
    }
}

impl<K: Key> Order<K> {
    pub fn new([positive, negative]: [u64; 2]) -> Self {
        Self { flip: K::from_u64(positive), negative_flip: K::from_u64(positive ^ negative) }
    }

    #[inline(always)]
    pub fn rank(self, key: K) -> K {
        key ^ self.flip ^ (key.sign_fill() & self.negative_flip)
    }

    #[inline(always)]
    pub fn key(self, rank: K) -> K {
        let signed = rank ^ self.flip;
        signed ^ (signed.sign_fill() & self.negative_flip)
    }

    /// Whether the span holds floats of both signs, whose bits run in opposite directions.
    pub fn turns_within(self, span: Span<K>) -> bool {
        (span.least ^ span.greatest).sign_fill() & self.negative_flip != K::zeroed()
    }

    pub fn span(self, keys: &[K]) -> Span<K> {
        dispatch!(simd::level(), _ => {
            let (mut least, mut greatest) = (K::from_u64(u64::MAX), K::zeroed());
            for &key in keys {
                (least, greatest) = (least.min(self.rank(key)), greatest.max(self.rank(key)));
            }
            Span { least, greatest }
        })
    }

    /// The ranks of a sample of the keys, ascending.
    pub fn sampled_ranks(self, keys: &[K]) -> [K; SAMPLE] {
        let mut ranks = sample(keys).map(|key| self.rank(key));
        ranks.sort_unstable();
        ranks
    }

    /// All ranks up to `mask`, if a sample covers most of them. That spares many keys a pass to find their span.
    pub fn span_if_spread(self, keys: &[K], mask: u64) -> Option<Span<K>> {
        if keys.len() < SAMPLE << 9 {
            return None;
        }
        let Span { least, greatest } = self.span(&sample(keys));
        ((greatest - least).into() > mask - mask / 4).then(|| Span { least: K::zeroed(), greatest: K::from_u64(mask) })
    }

    pub fn is_sorted(self, keys: &[K]) -> bool {
        let Some(later) = keys.get(1..) else { return true };
        dispatch!(simd::level(), _ => {
            for (block, later) in keys.chunks(256).zip(later.chunks(256)) {
                let mut descents = 0_u32;
                for (&key, &next) in block.iter().zip(later) {
                    descents |= u32::from(self.rank(next) < self.rank(key));
                }
                if descents != 0 {
                    return false;
                }
            }
            true
        })
    }
}
