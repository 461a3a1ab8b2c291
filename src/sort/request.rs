//! One sort, as both back ends get it, and the checks that need no look at the data.

use crate::runtime::{Context, Result, ensure};
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyType {
    U32,
    I32,
    F32,
    U64,
    I64,
    F64,
}

impl KeyType {
    pub fn bytes(self) -> usize {
        if matches!(self, Self::U32 | Self::I32 | Self::F32) { 4 } else { 8 }
    }

    pub fn bits(self) -> u32 {
        8 * self.bytes() as u32
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

/// What travels with the keys.
#[derive(Clone, Copy)]
pub enum Payload {
    None,
    /// Of 4 or 8 `bytes` each. `to` is `from`, or apart from it.
    Values {
        bytes: usize,
        from: *const u8,
        to: *mut u8,
    },
    /// Gets each sorted key's place in the whole input, plus `index_base`.
    Order(*mut u32),
}

impl Payload {
    pub fn bytes(self) -> usize {
        match self {
            Self::None => 0,
            Self::Values { bytes, .. } => bytes,
            Self::Order(_) => size_of::<u32>(),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Segments {
    Whole,
    /// Not zero, and divides the count.
    Length(usize),
    /// `count + 1` offsets of 4 or 8 `bytes`, counted from `index_base` and not yet checked; `count` is not zero. Keys
    /// before the first offset or from the last one on keep their places, also in a separate output.
    Offsets {
        first: *const u8,
        bytes: usize,
        count: usize,
    },
}

/// The sizes that scratch follows.
#[derive(Clone, Copy)]
pub struct Room {
    pub count: usize,
    pub key_bytes: usize,
    /// 0, 4 or 8. An order takes 4.
    pub value_bytes: usize,
}

#[derive(Clone, Copy)]
pub struct Request {
    pub key_type: KeyType,
    /// At most the type's bits. If fewer, the type is an integer, and a key with any higher bit set is a fault.
    pub key_bits: u32,
    /// The library made the keys and knows that they fit `key_bits`, so a back end need not look.
    pub keys_fit: bool,
    pub descending: bool,
    pub index_base: u32,
    /// Zero reaches a back end only with offsets, which are still to be checked.
    pub count: usize,
    pub keys: *const u8,
    /// `keys`, or apart from it, or null if only the payload is wanted.
    pub sorted_keys: *mut u8,
    pub payload: Payload,
    pub segments: Segments,
}

// SAFETY: it stands for slices, which tasks write only in places of their own.
unsafe impl Sync for Request {}

impl Request {
    pub fn room(&self) -> Room {
        Room { count: self.count, key_bytes: self.key_type.bytes(), value_bytes: self.payload.bytes() }
    }

    /// The bits that a valid key may have set.
    pub fn key_mask(&self) -> u64 {
        u64::MAX.checked_shr(u64::BITS - self.key_bits).unwrap_or(0)
    }

    /// What to XOR a key's bits with, if its top bit is clear and if it is set, so that the results ascend as unsigned
    /// numbers in the order asked for. Valid keys stay within [`key_mask`](Self::key_mask).
    pub fn flips(&self) -> [u64; 2] {
        let mask = self.key_mask();
        let sign = mask & 1 << (self.key_type.bits() - 1);
        let ascending = match self.key_type {
            KeyType::U32 | KeyType::U64 => [0, 0],
            KeyType::I32 | KeyType::I64 => [sign, sign],
            KeyType::F32 | KeyType::F64 => [sign, mask],
        };
        ascending.map(|flip| if self.descending { flip ^ mask } else { flip })
    }

    /// Refuses what a caller got wrong, as far as the host can tell without reading an array.
    pub fn check(&self, context: &Context) -> Result<()> {
        let (count, bits, width) = (self.count, self.key_bits, self.key_type.bits());
        ensure!(bits <= width, InvalidArgument, "key_bits is {bits}, more than the {width} of key_type");
        let whole_floats = bits == width || !self.key_type.is_float();
        ensure!(whole_floats, InvalidArgument, "key_bits is {bits} but the keys are floats; leave it unset");
        if let Segments::Length(length) = self.segments {
            ensure!(
                count.is_multiple_of(length),
                InvalidArgument,
                "count is {count}, not a multiple of segments.length, {length}; give offsets for uneven segments"
            );
        }
        let arrays = self.arrays();
        for (place, array) in arrays.iter().enumerate() {
            context.check_array(array.name, array.first, array.count * array.size, array.size)?;
            arrays[..place].iter().try_for_each(|earlier| array.check_apart_from(earlier))?;
        }
        Ok(())
    }

    /// Inputs first. Those that the request lacks are empty.
    fn arrays(&self) -> [Array; 5] {
        let (count, key_bytes) = (self.count, self.key_type.bytes());
        let input = |name, first, count, size| Array { name, first, count, size, role: Role::Input };
        let output =
            |name, first: *mut u8, size, replaces| Array { name, first, count, size, role: Role::Output { replaces } };
        let absent = input("", std::ptr::null(), 0, 1);
        let offsets = match self.segments {
            Segments::Offsets { first, bytes, count } => input("offsets", first, count + 1, bytes),
            _ => absent,
        };
        let [values, sorted_values] = match self.payload {
            Payload::None => [absent; 2],
            Payload::Values { bytes, from, to } => {
                [input("values", from, count, bytes), output("sorted_values", to, bytes, Some("values"))]
            }
            Payload::Order(order) => [absent, output("order", order.cast(), size_of::<u32>(), None)],
        };
        let keys_wanted = !self.sorted_keys.is_null() || matches!(self.payload, Payload::None);
        let sorted_keys =
            if keys_wanted { output("sorted_keys", self.sorted_keys, key_bytes, Some("keys")) } else { absent };
        [input("keys", self.keys, count, key_bytes), values, offsets, sorted_keys, sorted_values]
    }
}

#[derive(Clone, Copy)]
enum Role {
    Input,
    /// It may be the very array that it `replaces`.
    Output {
        replaces: Option<&'static str>,
    },
}

#[derive(Clone, Copy)]
struct Array {
    name: &'static str,
    first: *const u8,
    count: usize,
    size: usize,
    role: Role,
}

impl Array {
    fn span(&self) -> Range<usize> {
        self.first.addr()..self.first.addr() + self.count * self.size
    }

    fn check_apart_from(&self, other: &Self) -> Result<()> {
        let Role::Output { replaces } = self.role else { return Ok(()) };
        let (ours, theirs, replacing) = (self.span(), other.span(), replaces == Some(other.name));
        let shared = ours.start.max(theirs.start)..ours.end.min(theirs.end);
        ensure!(
            shared.is_empty() || (replacing && ours == theirs),
            InvalidArgument,
            "{}[{}] overlaps {}[{}] (counting from 0); give separate arrays{}",
            self.name,
            (shared.start - ours.start) / self.size,
            other.name,
            (shared.start - theirs.start) / other.size,
            if replacing { ", or the same pointer to sort in place" } else { "" }
        );
        Ok(())
    }
}
