//! Sorts on the CPU.

mod segments;

use super::job::SORT_KEY_TOO_WIDE;
use super::{Payload, Request, Room, describe};
use crate::runtime::{Buffer, Executor, Fault, Result};
use segments::Bounds;

pub struct Sorter {
    /// Flipped key, place and value.
    records: Buffer<[u64; 3]>,
}

impl Sorter {
    pub fn new() -> Self {
        Self { records: Buffer::host() }
    }

    pub fn reserve(&mut self, _executor: &Executor, room: Room) -> Result<()> {
        self.records.reserve(room.count).map(drop)
    }

    pub fn bytes(&self) -> usize {
        self.records.bytes()
    }

    /// # Safety
    /// As for [`super::Sorter::sort`].
    pub unsafe fn sort(&mut self, executor: &Executor, request: &Request) -> Result<()> {
        // SAFETY: the caller's promise.
        let bounds = unsafe { Bounds::new(request) }.map_err(describe)?;
        self.reserve(executor, request.room())?;
        let (key_bytes, flips) = (request.key_type.bytes(), request.flips());
        // SAFETY: the caller's promise, and `at` is below the count.
        let read = |array: *const u8, bytes, at| unsafe {
            if bytes == 4 { array.cast::<u32>().add(at).read().into() } else { array.cast::<u64>().add(at).read() }
        };
        // SAFETY: as for `read`.
        let write = |array: *mut u8, bytes, at, value: u64| unsafe {
            if bytes == 4 {
                array.cast::<u32>().add(at).write(value as u32)
            } else {
                array.cast::<u64>().add(at).write(value)
            }
        };
        let records = self.records.slice_mut(request.count);
        for (at, record) in records.iter_mut().enumerate() {
            let key = read(request.keys, key_bytes, at);
            if key > request.key_mask() && bounds.covered().contains(&at) {
                let values = [key, request.key_bits.into()];
                return Err(describe(Fault { code: SORT_KEY_TOO_WIDE, element: at as u64, values }));
            }
            let value = match request.payload {
                Payload::Values { bytes, from, .. } => read(from, bytes, at),
                _ => at as u64 + u64::from(request.index_base),
            };
            *record = [key, at as u64, value];
        }
        for segment in 0..bounds.count() {
            let rank = |&[key, at, _]: &[u64; 3]| (key ^ flips[(key >> (8 * key_bytes - 1)) as usize], at);
            records[bounds.start(segment)..bounds.start(segment + 1)].sort_unstable_by_key(rank);
        }
        for (at, &[key, _, value]) in records.iter().enumerate() {
            if !request.sorted_keys.is_null() {
                write(request.sorted_keys, key_bytes, at, key);
            }
            match request.payload {
                Payload::None => {}
                Payload::Values { bytes, to, .. } => write(to, bytes, at, value),
                Payload::Order(order) => write(order.cast(), 4, at, value),
            }
        }
        Ok(())
    }
}
