//! Neighbor lists on the CPU.
//!
//! The particles of a cell share one buffer of candidates, as f32 relative to the cell, which they scan with vector
//! instructions. A pair that comes too near the cutoff for f32 to decide is settled in f64 from the caller's positions.
//! The search leaves a bit for each candidate of each row. Once the rows are counted, a second pass writes them in
//! place from those bits, so no distance is tested twice and there is no second copy of the list.

mod bins;
mod candidates;
mod census;
mod entries;
mod notes;
mod rows;
mod scan;
mod search;
mod sites;
mod skin;
mod sparse;
mod writer;

use super::memory::Allowance;
use super::{Input, MARGIN, Options, Outputs, Plan};
use crate::geometry::bounds::Bounds;
use crate::geometry::{Grid, Points, Real, Scalar, describe_bad_point};
use crate::runtime::{Buffer, Context, Error, Executor, Result, SharedSlice, error, vectors};
use bins::Binner;
use entries::Entries;
use notes::Notes;
use rows::{Scratch, Task};
use sites::Sites;
pub use skin::Drift;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

/// The particles that are worth waking a thread for, when each is only read or copied.
const STREAM_GRAIN: usize = 1 << 14;
/// The same, when each has a row to find.
const ROW_GRAIN: usize = 1024;
/// The ranks in one task.
const TASK: usize = 512;

pub struct Builder {
    binner: Binner,
    /// Both sets as the last build got them, in triples of their scalar.
    reference: Buffer<u8>,
    sites: sites::Storage,
    notes: Notes,
    workers: Vec<Mutex<Scratch>>,
    skin: skin::State,
}

impl Options {
    fn needs_images(&self) -> bool {
        self.keep_images || self.measures()
    }
}

fn triples<T: Real>(buffer: &Buffer<u8>, count: usize) -> &[[T; 3]] {
    if count == 0 { &[] } else { bytemuck::cast_slice(buffer.slice(count * size_of::<[T; 3]>())) }
}

#[inline(always)]
fn widen<T: Real>([x, y, z]: [T; 3]) -> [f64; 3] {
    [x.into(), y.into(), z.into()]
}

/// Piece `piece` of `0..count` cut into lengths of `length`.
fn piece(count: usize, length: usize, piece: usize) -> Range<usize> {
    piece * length..count.min((piece + 1) * length)
}

/// Each set with the number of its first particle.
fn sets<'a>(input: &Input<'a>) -> impl Iterator<Item = (usize, Points<'a>)> {
    [(0, input.points)].into_iter().chain(input.others.map(|others| (input.points.count(), others)))
}

fn copy_sets<'a, T: Real>(executor: &Executor, input: &Input, to: &'a mut Buffer<u8>) -> Result<&'a [[T; 3]]> {
    let count = sets(input).map(|(_, set)| set.count()).sum::<usize>();
    let bytes = count.max(1) * size_of::<[T; 3]>();
    to.reserve(bytes)?;
    let all = SharedSlice::<[T; 3]>::new(bytemuck::cast_slice_mut(to.slice_mut(bytes)));
    for (first, set) in sets(input) {
        executor.run(set.count().div_ceil(STREAM_GRAIN), |task| {
            let Range { start, end } = piece(set.count(), STREAM_GRAIN, task);
            // SAFETY: pieces do not overlap.
            set.copy_to(start, unsafe { all.part(first + start..first + end) });
        });
    }
    Ok(triples(to, count))
}

/// Words a particle that is not finite or too many boxes away, in the numbering of its own set.
fn bad_particle(plan: &Plan, number: usize, position: [f64; 3]) -> Error {
    let Some(index) = number.checked_sub(plan.shape.points) else {
        return describe_bad_point(Grid::bad_point(0, number, position));
    };
    let cause = describe_bad_point(Grid::bad_point(0, index, position));
    Error { kind: cause.kind, message: format!("in sets.others, {cause}") }
}

impl Builder {
    pub fn new(context: &Arc<Context>, radius: f64) -> Result<Self> {
        let binner = Binner::new(context, radius)?;
        let (reference, sites, notes) = (Buffer::host(), sites::Storage::new(), Notes::new());
        Ok(Self { binner, reference, sites, notes, workers: Vec::new(), skin: skin::State::new() })
    }

    pub fn bytes(&self) -> usize {
        let workers: usize = self.workers.iter().flat_map(|scratch| scratch.lock()).map(|held| held.bytes()).sum();
        self.binner.bytes()
            + self.reference.bytes()
            + self.sites.bytes()
            + self.notes.bytes()
            + self.skin.bytes()
            + workers
    }

    /// Gives the number of entries.
    pub fn build(&mut self, context: &Context, plan: &Plan, input: &Input, outputs: &mut Outputs) -> Result<usize> {
        match plan.shape.scalar {
            Scalar::F32 => self.build_as::<f32>(context, plan, input, outputs),
            Scalar::F64 => self.build_as::<f64>(context, plan, input, outputs),
        }
    }

    fn build_as<T: Real>(
        &mut self,
        context: &Context,
        plan: &Plan,
        input: &Input,
        outputs: &mut Outputs,
    ) -> Result<usize> {
        let (executor, Plan { options, shape, lattice }) = (&*context.executor(), plan);
        let given = copy_sets::<T>(executor, input, &mut self.reference)?;
        self.skin.reset();
        let first = given.as_ptr().cast::<T>();
        let axes = [0, 1, 2]
            .map(|axis| if axis < shape.dimensions { first.wrapping_add(axis).cast() } else { std::ptr::null() });
        // SAFETY: the triples of `given`, which outlives the points.
        let points =
            unsafe { Points::new(context, T::SCALAR, given.len() as u64, axes, size_of::<[T; 3]>() as isize) }?;
        let bins = self.binner.bin(executor, &points, &lattice.fitted).map_err(|cause| {
            let bad = given.iter().position(|&point| !lattice.can_place(widen(point), options.radius()));
            bad.map_or(cause, |number| bad_particle(plan, number, widen(given[number])))
        })?;
        let sites = Sites::new(executor, plan, given, bins, &mut self.sites)?;

        let allowance = Allowance::new(options.radius(), outputs.held().iter().sum());
        let entry_bytes = options.entry_bytes(shape).iter().sum();
        if options.radius() > lattice.span() / 2.0 && lattice.span() > 0.0 {
            let fewest = plan.fewest_entries(Bounds::of::<T>(&points, lattice.normals, executor));
            allowance.check(fewest, "pairs", entry_bytes)?;
        }
        allowance.check(sites.cells_in_reach(), "cells to search", candidates::BYTES_EACH)?;
        census::check(&sites, &allowance, entry_bytes)?;

        let workers = executor.threads_for(given.len(), ROW_GRAIN);
        let more = workers.saturating_sub(self.workers.len());
        vectors::extend(&mut self.workers, (0..more).map(|_| Mutex::new(Scratch::new())))?;
        let (tasks, scratch) = (given.len().div_ceil(TASK), &self.workers[..workers]);
        let task = |number: usize| Task { sites: &sites, allowance: &allowance, number };

        outputs.offsets.reserve(shape.rows + 1)?;
        let (first, lengths) = outputs.offsets.slice_mut(shape.rows + 1).split_at_mut(1);
        let (shared, notes, total) =
            (SharedSlice::new(lengths), self.notes.open(shape.rows, tasks)?, AtomicU64::new(0));
        run_tasks(executor, scratch, tasks, |number, scratch| {
            // SAFETY: each task runs once.
            let found = unsafe { task(number).count(scratch, shared, &notes) }?;
            allowance.check((found + total.fetch_add(found, Ordering::Relaxed)) as f64, "pairs", entry_bytes)
        })?;
        first[0] = options.index_base.into();
        let mut end = first[0];
        for length in lengths {
            end += *length;
            *length = end;
        }
        let count = total.into_inner() as usize;
        outputs.reserve(plan, count).map_err(|cause| {
            error!(OutOfMemory, "a cutoff and skin of {} give {count} pairs: {cause}", options.radius())
        })?;
        if count > 0 {
            let entries = Entries::<T>::new(plan, outputs);
            // SAFETY: each task runs once.
            run_tasks(executor, scratch, tasks, |number, scratch| unsafe {
                task(number).fill(scratch, &entries, self.notes.of_task(number))
            })?;
        }
        self.notes.grow(count * entry_bytes, &allowance);
        Ok(count)
    }
}

/// Runs tasks on a worker for each scratch, until one fails.
fn run_tasks(
    executor: &Executor,
    scratch: &[Mutex<Scratch>],
    count: usize,
    task: impl Fn(usize, &mut Scratch) -> Result<()> + Sync,
) -> Result<()> {
    let failure = OnceLock::new();
    let _ = executor.try_run_on_workers(scratch.len(), count, |worker, number| {
        if failure.get().is_some() {
            return Ok(());
        }
        let mut scratch = scratch[worker].lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        task(number, &mut scratch).map_err(|cause| drop(failure.set(cause)))
    });
    failure.into_inner().map_or(Ok(()), Err)
}
