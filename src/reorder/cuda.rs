//! Reordering on the GPU: a call becomes a list of steps, which one cooperative launch works through.

use super::job::*;
use super::{Array, FAULTS, Request, Rows};
use crate::runtime::cuda::{Gpu, Kernel, Launch, fatbin};
use crate::runtime::job::FaultSink;
use crate::runtime::{Buffer, Context, Result};
use std::ptr::null_mut;
use std::sync::Arc;

/// The widest load.
const WIDEST: usize = 16;

const NO_STEP: ReorderStep = ReorderStep {
    from: null_mut(),
    to: null_mut(),
    from_stride: 0,
    to_stride: 0,
    none: 0,
    label: 0,
    rows: 0,
    words: 1,
    pass_rows: 0,
    tiles: 0,
    word_bytes: 0,
    action: 0,
    waits: 0,
    holds: 0,
    has_none: 0,
    index_base: 0,
    first_block: 0,
};

/// Cuts the step's rows into tiles.
fn tiled(step: ReorderStep) -> ReorderStep {
    let fitting = (REORDER_THREADS / step.words).max(1);
    // Eight rows of words are whole sectors of the cache.
    let pass_rows = if fitting >= 64 { fitting / 8 * 8 } else { fitting };
    let passes = REORDER_BYTES_AT_ONCE / u32::from(step.word_bytes.max(4));
    ReorderStep {
        pass_rows,
        tiles: step.rows.div_ceil(passes * pass_rows) * step.words.div_ceil(REORDER_THREADS),
        ..step
    }
}

fn order_step(action: u32, request: &Request) -> ReorderStep {
    tiled(ReorderStep { action: action as u8, rows: request.order.count as u32, ..NO_STEP })
}

fn list_step(action: u32, request: &Request, index: usize) -> ReorderStep {
    let list = &request.lists[index];
    tiled(ReorderStep {
        to: list.records.first,
        to_stride: list.records.stride as i64,
        none: list.none.unwrap_or(0),
        label: request.label(index),
        rows: list.count as u32,
        words: list.width() as u32,
        word_bytes: list.index_bytes as u8,
        action: action as u8,
        has_none: list.none.is_some().into(),
        index_base: list.index_base as u8,
        ..NO_STEP
    })
}

/// Moves rows in the widest words that every address allows.
fn move_step(action: u32, from: Rows, to: Rows, rows: usize, waits: bool) -> ReorderStep {
    let offsets = WIDEST | from.bytes | from.first.addr() | to.first.addr() | (from.stride | to.stride) as usize;
    let word_bytes = 1 << offsets.trailing_zeros();
    tiled(ReorderStep {
        from: from.first,
        to: to.first,
        from_stride: from.stride as i64,
        to_stride: to.stride as i64,
        rows: rows as u32,
        words: (from.bytes / word_bytes) as u32,
        word_bytes: word_bytes as u8,
        action: action as u8,
        waits: waits.into(),
        ..NO_STEP
    })
}

fn plan(request: &Request, scratch: *mut u8, most_blocks: usize) -> Vec<ReorderStep> {
    let (order, lists) = (&request.order, 0..request.lists.len());
    let check = if request.needs_distinct_entries() { REORDER_CHECK_DISTINCT } else { REORDER_CHECK_RANGE };
    let mut steps = vec![order_step(check, request)];
    if !lists.is_empty() && !order.inverse {
        steps.push(order_step(REORDER_INVERT, request));
    }
    steps.extend(lists.clone().map(|index| list_step(REORDER_CHECK_LIST, request, index)));
    steps.extend(lists.clone().map(|index| list_step(REORDER_RENUMBER, request, index)));
    let (action, mut waits) = (if order.inverse { REORDER_SCATTER } else { REORDER_GATHER }, !lists.is_empty());
    for &Array { from, to } in request.arrays.iter().filter(|array| !array.in_place()) {
        steps.push(move_step(action, from, to, order.count, std::mem::take(&mut waits)));
    }
    for &Array { from, to } in request.arrays.iter().filter(|array| array.in_place() && order.count > 0) {
        let direct = move_step(action, from, to, order.count, waits);
        if direct.tiles as usize <= most_blocks {
            steps.push(ReorderStep { holds: 1, ..direct });
            waits = false;
            continue;
        }
        let held = Rows::new(scratch, 0, from.bytes);
        steps.push(move_step(action, from, held, order.count, std::mem::replace(&mut waits, true)));
        // Packed rows go back in groups that are whole wide words, and then the few that are left.
        let group = if to.is_packed() && to.bytes < 1 << 16 { WIDEST } else { 1 };
        let grouped = |rows: Rows| Rows { stride: rows.stride * group as isize, bytes: rows.bytes * group, ..rows };
        let rest = |rows: Rows| Rows { first: rows.at(order.count / group * group), ..rows };
        steps.push(move_step(REORDER_COPY, grouped(held), grouped(to), order.count / group, true));
        if !order.count.is_multiple_of(group) {
            steps.push(move_step(REORDER_COPY, rest(held), rest(to), order.count % group, false));
        }
    }
    steps
}

pub struct Mover {
    kernel: Kernel,
    faults: FaultSink,
    state: Buffer<ReorderState>,
}

impl Mover {
    pub fn new(context: &Arc<Context>, gpu: &Gpu) -> Result<Self> {
        let kernel = gpu.kernel(fatbin!("reorder"), c"reorder", REORDER_THREADS, 0)?;
        let mut state = Buffer::<ReorderState>::new(context);
        state.reserve(1)?;
        // SAFETY: reserved just before.
        unsafe { gpu.fill(state.pointer().cast(), 0, size_of::<ReorderState>() / 4)? };
        gpu.wait()?;
        Ok(Self { kernel, faults: gpu.fault_sink(&FAULTS), state })
    }

    /// # Safety
    /// The request is checked, and `scratch` has the room that it asks for.
    pub unsafe fn run(&self, gpu: &Gpu, request: &Request, scratch: *mut u8) -> Result<()> {
        let (order, most_blocks) = (&request.order, self.kernel.resident_blocks as usize);
        let mut steps = plan(request, scratch, most_blocks);
        let marked_tiles = order.source_count.div_ceil((REORDER_BYTES_AT_ONCE * REORDER_THREADS) as usize);
        let blocks =
            steps.iter().map(|step| step.tiles as usize).sum::<usize>().max(marked_tiles).clamp(1, most_blocks);
        let mut taken = 0;
        for step in &mut steps {
            (step.first_block, taken) = ((taken % blocks) as u16, taken + step.tiles as usize);
        }
        for first in (0..steps.len()).step_by(REORDER_STEPS as usize) {
            let step_count = (steps.len() - first).min(REORDER_STEPS as usize);
            let job = ReorderJob {
                faults: self.faults,
                state: self.state.pointer(),
                entries: order.entries,
                scratch,
                entry_bytes: order.entry_bytes as u32,
                count: order.count as u32,
                source_count: order.source_count as u32,
                index_base: order.index_base,
                inverse: order.inverse.into(),
                first_step: first as u32 + 1,
                step_count: step_count as u32,
                is_last: (first + step_count == steps.len()).into(),
                steps: std::array::from_fn(|at| steps.get(first + at).copied().unwrap_or(NO_STEP)),
            };
            // SAFETY: the caller's promise.
            unsafe { gpu.launch(&self.kernel, Launch::Cooperative, blocks as u32, &job)? };
        }
        Ok(())
    }
}
