//! A stream on the GPU. While the caller's kernels work on one chunk, the results of the chunk before come down and the
//! next chunk goes up, both in pieces that the host packs or unpacks while the link moves others.

use super::Run;
use super::columns::{Arena, Columns, INDICES, POSITIONS, Staged};
use crate::partition::Chunk;
use crate::partition::budget::{ROOM_STEP, SLOTS};
use crate::partition::cuda::{Kernels, launch};
use crate::partition::host::Picks;
use crate::partition::job::{PartitionNumberJob, PartitionShiftJob};
use crate::runtime::cuda::{Event, Gpu, Lane, Pinned};
use crate::runtime::{Result, error};
use std::ops::RangeInclusive;

/// Of all columns of a piece. Waking the threads shows in a small one, and pinning in a large one.
const PIECE_BYTES: RangeInclusive<usize> = 16 << 20..=128 << 20;
/// Within those limits, a stream has this many.
const PIECES: usize = 128;
const STAGES_UP: usize = 3;
const STAGES_DOWN: usize = 2;

/// Some rows of a chunk, from `row` on.
#[derive(Clone, Copy)]
struct Piece<'a> {
    picks: Picks<'a>,
    row: usize,
}

fn pieces(picks: Picks<'_>, first_row: usize, room: usize) -> impl Iterator<Item = Piece<'_>> {
    let piece = move |at: usize| Piece { picks: picks.part(at..picks.count().min(at + room)), row: first_row + at };
    (0..picks.count()).step_by(room).map(piece)
}

/// One direction of the link: pinned stages that are used in turn, each with the end of its last copy.
struct Link<'a> {
    lane: Lane<'a>,
    stages: Vec<(Columns, Event<'a>)>,
    used: usize,
}

impl<'a> Link<'a> {
    fn new(gpu: &'a Gpu, pinned: &mut Arena, widths: &[usize], room: usize, stages: usize) -> Result<Self> {
        let stages = (0..stages).map(|_| Ok((pinned.columns(widths, room), gpu.event()?)));
        Ok(Self { stages: stages.collect::<Result<_>>()?, lane: gpu.lane()?, used: 0 })
    }

    /// The stage that was taken this many turns before the next.
    fn stage(&self, back: usize) -> &(Columns, Event<'a>) {
        &self.stages[(self.used - back) % self.stages.len()]
    }

    /// That stage for a piece, once its last copy has ended.
    fn await_stage<'b>(&'b self, back: usize, Piece { picks, .. }: Piece<'b>) -> Result<Staged<'b>> {
        let (columns, copied) = self.stage(back);
        copied.wait().map(|()| Staged { picks, columns, first_row: 0 })
    }

    /// # Safety
    /// The next stage holds the piece, and `to` has its rows.
    unsafe fn upload(&mut self, Piece { picks, row }: Piece, with_indices: bool, to: &Columns) -> Result<()> {
        let (stage, copied) = self.stage(0);
        for column in (0..to.0.len()).filter(|&column| with_indices || column != INDICES) {
            let from = stage.0[column];
            // SAFETY: the caller's promise.
            unsafe { self.lane.copy(to.0[column].at(row), from.first, picks.count() * from.bytes)? };
        }
        copied.record(Some(&self.lane)).map(|()| self.used += 1)
    }

    /// # Safety
    /// A stage has room for the piece, the next one has been unpacked, and `from` has the piece's rows.
    unsafe fn download(&mut self, Piece { picks, row }: Piece, from: &Columns) -> Result<()> {
        let (stage, copied) = self.stage(0);
        for (to, from) in stage.0.iter().zip(&from.0) {
            // SAFETY: the caller's promise.
            unsafe { self.lane.copy(to.first, from.at(row), picks.count() * to.bytes)? };
        }
        copied.record(Some(&self.lane)).map(|()| self.used += 1)
    }
}

/// A chunk's place in GPU memory.
struct Slot<'a> {
    inbound: Columns,
    outbound: Columns,
    computed: Event<'a>,
    /// A pinned copy of the status word, as the chunk's kernels left it.
    status: *mut u64,
}

struct Pipeline<'a> {
    gpu: &'a Gpu<'a>,
    kernels: &'a Kernels,
    status_word: *const u64,
    /// The particles of a piece.
    room: usize,
    up: Link<'a>,
    down: Link<'a>,
}

impl Pipeline<'_> {
    /// Takes one chunk's results out of a slot and sends another chunk there, a piece of each in turn.
    ///
    /// # Safety
    /// The slot has room for both, and the GPU is done with it.
    unsafe fn exchange(&mut self, run: &Run, slot: &Slot, leaving: Option<Chunk>, coming: Option<Chunk>) -> Result<()> {
        let (transfer, room) = (run.transfer, self.room);
        let leaving = leaving.filter(|_| !transfer.outputs.is_empty()).into_iter();
        let mut downs = leaving.flat_map(|chunk| pieces(Picks::from_ascending(chunk.owned), 0, room));
        let mut ups = coming.into_iter().flat_map(|chunk| {
            let halo = pieces(Picks::Listed(chunk.halo), chunk.owned.len(), room);
            pieces(Picks::from_ascending(chunk.owned), 0, room).chain(halo)
        });
        let mut arriving: Option<Piece> = None;
        loop {
            let (down, up) = (downs.next(), ups.next());
            // SAFETY: the caller's promise. At most two downloads are under way.
            unsafe {
                down.map_or(Ok(()), |piece| self.down.download(piece, &slot.outbound))?;
                let arrived = std::mem::replace(&mut arriving, down);
                let to_unpack = arrived.map(|piece| self.down.await_stage(1 + usize::from(down.is_some()), piece));
                let to_pack = up.map(|piece| self.up.await_stage(0, piece));
                transfer.exchange(to_pack.transpose()?, to_unpack.transpose()?);
                up.map_or(Ok(()), |piece| self.up.upload(piece, transfer.numbers(piece.picks), &slot.inbound))?;
            }
            if down.is_none() && up.is_none() {
                return Ok(());
            }
        }
    }

    /// Enqueues on the caller's stream what is left to do before the callback.
    ///
    /// # Safety
    /// The chunk is the last that was sent, to this slot.
    unsafe fn prepare(&self, run: &Run, slot: &Slot, chunk: &Chunk) -> Result<()> {
        let (gpu, scalar_bytes) = (self.gpu, run.transfer.streamed.points.scalar().bytes() as u32);
        // SAFETY: the caller's promise. Room comes in steps, so an output has room up to a whole word.
        unsafe {
            for output in &slot.outbound.0 {
                gpu.fill(output.first.cast(), 0, (chunk.count() * output.bytes).div_ceil(4))?;
            }
            if let Picks::Adjacent { first, count } = Picks::from_ascending(chunk.owned) {
                let indices = slot.inbound.0[INDICES].first.cast();
                let job = PartitionNumberJob { indices, first: first as u64, count: count as u64 };
                launch(gpu, &self.kernels.number, count, &job)?;
            }
            self.up.stage(1).1.hold_stream()?;
            for (rows, image) in chunk.runs().filter(|_| run.space.is_periodic()) {
                let (grid, positions) = (run.space.grid, slot.inbound.0[POSITIONS].at(rows.start));
                let job = PartitionShiftJob { grid, positions, count: rows.len() as u32, scalar_bytes, image };
                launch(gpu, &self.kernels.shift, rows.len(), &job)?;
            }
        }
        Ok(())
    }

    /// Waits for a chunk's kernels, and refuses its results if one of ours found bad data.
    fn await_results(&self, slot: &Slot) -> Result<()> {
        slot.computed.wait()?;
        // SAFETY: the copy came before the event.
        if unsafe { slot.status.read() } == 0 {
            return Ok(());
        }
        self.gpu.synchronize()?;
        Err(error!(InvalidData, "a kernel found bad data, which a waiting call in a later callback has reported"))
    }

    /// # Safety
    /// The slots have room for the largest chunk.
    unsafe fn run(&mut self, run: &mut Run, slots: &[Slot]) -> Result<()> {
        let (layout, first) = (run.layout, *run.complete);
        // After a callback has failed, the chunks before its own are still finished.
        let (mut end, mut failure, mut step) = (layout.chunk_count(), Ok(()), first);
        while step < end + SLOTS {
            let (slot, coming) = (&slots[step % SLOTS], (step < end).then(|| layout.chunk(step)));
            let leaving = (step >= first + SLOTS).then(|| layout.chunk(step - SLOTS));
            let earlier_first = |cause| failure.clone().err().unwrap_or(cause);
            leaving.map_or(Ok(()), |_| self.await_results(slot)).map_err(earlier_first)?;
            // SAFETY: the caller's promise, and the wait above.
            unsafe { self.exchange(run, slot, leaving, coming)? };
            leaving.map_or(Ok(()), |_| run.finish_chunk()).map_err(earlier_first)?;
            if let Some(chunk) = coming {
                // SAFETY: the chunk has just been sent, and the slot's status is a pinned word.
                unsafe {
                    self.prepare(run, slot, &chunk)?;
                    failure = run.process(chunk, &slot.inbound, &slot.outbound, self.gpu.stream());
                    if failure.is_err() {
                        end = step;
                    } else {
                        self.gpu.copy(slot.status.cast(), self.status_word.cast(), size_of::<u64>())?;
                        slot.computed.record(None)?;
                    }
                }
            }
            step += 1;
        }
        failure
    }
}

/// # Safety
/// The host arrays are checked, and `memory` has room for the largest chunk in each slot.
pub unsafe fn stream(
    run: &mut Run,
    gpu: &Gpu,
    (kernels, pinned): &mut (Kernels, Pinned),
    mut memory: Arena,
) -> Result<()> {
    let [inbound, outbound] = run.transfer.widths();
    let [bytes_up, bytes_down] = [&inbound, &outbound].map(|widths| widths.iter().sum::<usize>());
    let all_bytes = run.layout.order().len().saturating_mul(bytes_up + bytes_down);
    let piece_bytes = (all_bytes / PIECES).clamp(*PIECE_BYTES.start(), *PIECE_BYTES.end());
    let room = (piece_bytes / (bytes_up + bytes_down) + 1).next_multiple_of(size_of::<u64>()).min(run.room);
    // SAFETY: dropping a link waits for its copies, and the stream is waited for below.
    let words = unsafe { pinned.reserve(gpu, ROOM_STEP + room * (STAGES_UP * bytes_up + STAGES_DOWN * bytes_down))? };
    let mut stages = Arena(words.wrapping_add(ROOM_STEP));
    let slots = (0..SLOTS).map(|slot| {
        let [inbound, outbound] = [&inbound, &outbound].map(|widths| memory.columns(widths, run.room));
        Ok(Slot { inbound, outbound, computed: gpu.event()?, status: words.cast::<u64>().wrapping_add(slot) })
    });
    let slots = slots.collect::<Result<Vec<_>>>()?;
    let up = Link::new(gpu, &mut stages, &inbound, room, STAGES_UP)?;
    let down = Link::new(gpu, &mut stages, &outbound, room, STAGES_DOWN)?;
    let status_word = run.context.device().expect("a CUDA context").status_word();
    // SAFETY: the caller's promise.
    let outcome = unsafe { Pipeline { gpu, kernels, status_word, room, up, down }.run(run, &slots) };
    outcome.and(gpu.synchronize())
}
