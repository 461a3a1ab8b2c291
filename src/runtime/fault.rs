//! Bad data, in a form that a kernel can record and that both back ends word alike.

use super::job::{FAULT_CODE_SHIFT, FAULT_CODES, FAULT_ELEMENT_SHIFT, FAULT_WORDS};
use super::{Error, MAX_COUNT};

/// Of several faults, the one reported is the least: the lowest element of the lowest code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    /// One of the topic's own codes, below [`FAULT_CODES`].
    pub code: u32,
    /// Counted from 0, and below 2^38.
    pub element: u64,
    /// Whatever the message needs, such as the bad value and its limit.
    pub values: [u64; 2],
}

/// A topic's faults.
pub struct FaultSource {
    /// Unique among the topics, and below 31.
    pub id: u32,
    pub describe: fn(Fault) -> Error,
}

/// The caller's integers may be signed, and one this large is most likely negative.
pub fn spell(value: u64) -> String {
    match u32::try_from(value) {
        Ok(narrow) if value > MAX_COUNT => format!("{} ({value} if unsigned)", narrow as i32),
        _ => (value as i64).to_string(),
    }
}

impl Fault {
    /// The fault in a device's status words, with the id of its source.
    pub(super) fn unpack(words: [u64; FAULT_WORDS as usize]) -> Option<(u32, Self)> {
        let value = |parts: &[u64]| parts.iter().rev().fold(0, |value, part| value << 16 | !part & 0xffff);
        let head = (words[0] != 0).then_some(!words[0])?;
        let code = (head >> FAULT_CODE_SHIFT) as u32;
        let element = (head & ((1 << FAULT_CODE_SHIFT) - 1)) >> FAULT_ELEMENT_SHIFT;
        let values = [value(&words[..4]), value(&words[4..])];
        Some((code / FAULT_CODES, Self { code: code % FAULT_CODES, element, values }))
    }
}
