//! Hands each chunk to the caller in context memory, and returns the owned results to the host arrays.

mod columns;
mod cpu;
mod cuda;

use super::budget::{ROOM_STEP, SLOTS};
use super::{Chunk, HostPoints, Layout, Partition, Space};
use crate::reorder::{Array, Rows};
use crate::runtime::{Buffer, Context, Result, ensure, error};
use columns::{Arena, Columns, FIRST_INPUT, INDICES, POSITIONS, Transfer};
use std::ffi::c_void;
use std::ptr::null_mut;

/// What is streamed. An array's `from` or `to` may be null.
pub struct Streamed<'a> {
    pub points: HostPoints<'a>,
    pub arrays: &'a [Array],
}

/// A chunk in context memory: the owned particles, and then the halo.
pub struct Resident<'a> {
    pub chunk: Chunk<'a>,
    /// Packed pairs or triples.
    pub positions: *const u8,
    pub indices: *const u64,
    /// One for each array, or null where it has none.
    pub from: &'a [*mut u8],
    pub to: &'a [*mut u8],
    pub stream: *mut c_void,
}

/// An error from either stops the stream.
pub trait Callbacks {
    fn process(&mut self, resident: &Resident) -> Result<()>;
    /// In owned particles.
    fn progress(&mut self, done: u64, total: u64) -> Result<()>;
}

/// One stream, as both back ends get it.
struct Run<'a> {
    context: &'a Context,
    layout: &'a Layout,
    space: Space,
    transfer: &'a Transfer<'a>,
    callbacks: &'a mut dyn Callbacks,
    /// The particles that a chunk's arrays have room for.
    room: usize,
    complete: &'a mut usize,
}

impl Run<'_> {
    fn process(&mut self, chunk: Chunk, inbound: &Columns, outbound: &Columns, stream: *mut c_void) -> Result<()> {
        let spread = |columns: &[Rows], side: fn(&Array) -> Rows| {
            let mut columns = columns.iter().map(|column| column.first);
            let column =
                |array| if side(array).first.is_null() { null_mut() } else { columns.next().expect("one each") };
            Vec::from_iter(self.transfer.streamed.arrays.iter().map(column))
        };
        let (from, to) = (spread(&inbound.0[FIRST_INPUT..], |array| array.from), spread(&outbound.0, |array| array.to));
        let (positions, indices) = (inbound.0[POSITIONS].first, inbound.0[INDICES].first.cast());
        self.callbacks.process(&Resident { chunk, positions, indices, from: &from, to: &to, stream })
    }

    /// The next chunk's results are in the host arrays.
    fn finish_chunk(&mut self) -> Result<()> {
        *self.complete += 1;
        self.callbacks.progress(self.layout.owned_before(*self.complete) as u64, self.layout.order().len() as u64)
    }
}

impl Streamed<'_> {
    /// The inputs and the outputs, if all are arrays and each output is apart from every other.
    fn check(&self, host: &Context) -> Result<[Vec<Rows>; 2]> {
        let count = self.points.count();
        let mut regions = Vec::from_iter(self.points.fields().map(|(_, field)| ("points".to_string(), field, false)));
        let mut sides = [Vec::new(), Vec::new()];
        for (index, &Array { from, to }) in self.arrays.iter().enumerate() {
            let given = !from.first.is_null() || !to.first.is_null();
            ensure!(given, InvalidArgument, "arrays[{index}].from and .to are both NULL; give an input or an output");
            for (field, rows, written) in [("from", from, false), ("to", to, true)] {
                if rows.first.is_null() {
                    continue;
                }
                let name = format!("arrays[{index}].{field}");
                rows.check(host, &name, count, 1)?;
                for (other_name, other, other_written) in &regions {
                    ensure!(
                        !(written || *other_written) || !rows.overlaps(count, *other, count),
                        InvalidArgument,
                        "{name} overlaps {other_name}; give each output an array of its own, since later halos would \
                         read changed values"
                    );
                }
                regions.push((name, rows, written));
                sides[usize::from(written)].push(rows);
            }
        }
        Ok(sides)
    }
}

impl Partition {
    /// Streams the chunks from `complete` on, and counts it up as their results arrive. `host` is a CPU context.
    ///
    /// # Safety
    /// The arrays have an element for each point, and nothing else changes them meanwhile.
    pub unsafe fn stream(
        &self,
        host: &Context,
        streamed: &Streamed,
        callbacks: &mut dyn Callbacks,
        complete: &mut usize,
    ) -> Result<()> {
        let busy =
            |_| error!(InvalidArgument, "the partition is streaming; start another stream after this one returns");
        let scratch = &mut *self.scratch.try_borrow_mut().map_err(busy)?;
        let (layout, points, budget) = (&self.layout, streamed.points, &self.options.budget);
        let (count, built_count, chunks) = (points.count(), layout.order().len(), layout.chunk_count());
        ensure!(
            count == built_count,
            InvalidArgument,
            "points.count is {count}, but the partition has {built_count} particles; build it from these points first"
        );
        ensure!(*complete <= chunks, InvalidArgument, "first_chunk is {complete}, but there are only {chunks} chunks");
        let Some(built) = self.built else { return Ok(()) };
        ensure!(
            (points.scalar(), points.dimensions()) == (built.scalar, built.space.dimensions() as usize),
            InvalidArgument,
            "points has another scalar or dimensions than at the build; build the partition from these points first"
        );
        let ([inputs, outputs], executor) = (streamed.check(host)?, self.context.executor());
        let array_bytes = inputs.iter().chain(&outputs).map(|rows| rows.bytes as u64).sum::<u64>();
        ensure!(
            budget.max_bytes.is_none() || array_bytes <= budget.array_bytes,
            InvalidArgument,
            "the arrays take more a particle than options.array_bytes, {}, allows for in the budget; set it to {array_bytes}",
            budget.array_bytes
        );

        // This also reports bad data from earlier work, which no chunk is to blame for.
        self.context.synchronize()?;
        let gpu = self.context.gpu()?;
        let transfer = &Transfer { executor: &executor, streamed, inputs, outputs, gpu_numbers: gpu.is_some() };
        let (room, slots) = (layout.largest().next_multiple_of(ROOM_STEP), if gpu.is_some() { SLOTS } else { 1 });
        let steps = (slots * room / ROOM_STEP).saturating_mul(transfer.widths().iter().flatten().sum());
        if steps > scratch.chunks.capacity() {
            // Growing in place would leave room to spare, which the budget may not have.
            scratch.chunks = Buffer::new(&self.context);
        }
        let reserved = scratch.chunks.reserve(steps);
        self.bytes_held.set(scratch.chunks.bytes());
        let memory = reserved.map(|_| Arena(scratch.chunks.pointer().cast()))?;
        let mut run = Run { context: &self.context, layout, space: built.space, transfer, callbacks, room, complete };
        // SAFETY: the caller's promise, and the checks above.
        let outcome = unsafe {
            match (&gpu, &mut scratch.cuda) {
                (Some(gpu), Some(cuda)) => cuda::stream(&mut run, gpu, cuda, memory),
                _ => cpu::stream(&mut run, memory),
            }
        };
        outcome.map_err(|mut cause| {
            cause.message.insert_str(0, &format!("the stream stopped with {complete} of {chunks} chunks complete: "));
            cause
        })
    }
}
