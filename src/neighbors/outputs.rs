//! The arrays of a list, in context memory.

use super::job::Outcome;
use super::{Options, Plan};
use crate::geometry::Scalar;
use crate::runtime::{Buffer, Context, Error, Result, error};
use std::sync::Arc;

pub struct Outputs {
    context: Arc<Context>,
    pub offsets: Buffer<u64>,
    pub indices: Buffer<u32>,
    pub images: Buffer<[i32; 3]>,
    pub vectors: Buffer<u8>,
    pub distances: Buffer<u8>,
    pub pairs: Buffer<[u32; 2]>,
    pub outcome: Buffer<Outcome>,
    /// The entries that the caller has reserved. The arrays then never grow past them.
    pub fixed_room: Option<usize>,
}

pub fn out_of_room(entries: u64, room: u64) -> Error {
    error!(OutOfMemory, "the list needs {entries} entries, but {room} are reserved; reserve more")
}

impl Outputs {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let mut outcome = Buffer::new(context);
        outcome.reserve(1)?;
        outcome.fill_words(1, 0)?;
        Ok(Self {
            context: Arc::clone(context),
            offsets: Buffer::new(context),
            indices: Buffer::new(context),
            images: Buffer::new(context),
            vectors: Buffer::new(context),
            distances: Buffer::new(context),
            pairs: Buffer::new(context),
            outcome,
            fixed_room: None,
        })
    }

    /// The bytes of indices, images, vectors, distances and pairs.
    pub fn held(&self) -> [usize; 5] {
        [self.indices.bytes(), self.images.bytes(), self.vectors.bytes(), self.distances.bytes(), self.pairs.bytes()]
    }

    pub fn bytes(&self) -> usize {
        self.held().iter().sum::<usize>() + self.offsets.bytes() + self.outcome.bytes()
    }

    /// The most entries that a search may write.
    pub fn room(&self, plan: &Plan) -> usize {
        let arrays = self.held().into_iter().zip(plan.options.entry_bytes(&plan.shape));
        arrays.filter_map(|(held, each)| held.checked_div(each)).chain(self.fixed_room).min().unwrap_or(0)
    }

    /// Makes room for the entries that a search on the CPU has counted.
    pub fn reserve(&mut self, plan: &Plan, entries: usize) -> Result<()> {
        let exceeded = self.fixed_room.filter(|&room| entries > room);
        let outcome = &mut self.outcome.slice_mut(1)[0];
        (outcome.pairs_needed, outcome.out_of_room) = (entries as u64, exceeded.is_some().into());
        match exceeded {
            Some(room) => Err(out_of_room(entries as u64, room as u64)),
            None => self.grow(&plan.options, plan.shape.scalar, entries),
        }
    }

    /// A failure gives back all the entries' arrays, so that the list does not sit on the part that it got.
    pub fn grow(&mut self, options: &Options, scalar: Scalar, entries: usize) -> Result<()> {
        let bytes = options.entry_bytes_of(scalar).map(|bytes| bytes.saturating_mul(entries));
        let mut grow = || {
            self.indices.reserve(entries)?;
            self.images.reserve(bytes[1] / size_of::<[i32; 3]>())?;
            self.vectors.reserve(bytes[2])?;
            self.distances.reserve(bytes[3])?;
            self.pairs.reserve(bytes[4] / size_of::<[u32; 2]>()).map(drop)
        };
        grow().inspect_err(|cause: &Error| {
            if cause.kind == crate::runtime::ErrorKind::OutOfMemory {
                let context = &self.context;
                (self.indices, self.images, self.pairs) =
                    (Buffer::new(context), Buffer::new(context), Buffer::new(context));
                (self.vectors, self.distances) = (Buffer::new(context), Buffer::new(context));
            }
        })
    }
}

// SAFETY: plain numbers with no padding.
unsafe impl bytemuck::Zeroable for Outcome {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Outcome {}
