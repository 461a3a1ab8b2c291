//! Keys and orders on the GPU: one launch before the sort, and at most one after it.

use super::curve::{Curve, step_table};
use super::job::{
    HILBERT_KEY_THREADS, HILBERT_LONGEST_RUN, HILBERT_THREADS, HilbertConvertJob, HilbertFinishJob, HilbertKeysJob,
    HilbertRun, HilbertState,
};
use super::lattice::Lattice;
use super::{Arrays, Conversion, FAULTS, Options};
use crate::geometry::{Points, Scalar};
use crate::runtime::cuda::{Gpu, Kernel, Launch, fatbin};
use crate::runtime::job::FaultSink;
use crate::runtime::{Buffer, Context, Result};
use std::sync::{Arc, OnceLock};

pub struct Kernels {
    keys_f32: Kernel,
    keys_f64: Kernel,
    finish: Kernel,
    convert: Kernel,
    faults: FaultSink,
    /// For 2D and 3D.
    tables: [Buffer<u16>; 2],
    state: Buffer<HilbertState>,
    partial_bounds: Buffer<[f64; 6]>,
    runs: Buffer<HilbertRun>,
    /// A refit's second array, where the keys are to be kept.
    spare: Buffer<u64>,
}

fn most_runs(count: usize) -> usize {
    count / (HILBERT_LONGEST_RUN as usize + 1)
}

/// # Safety
/// As for [`Gpu::launch`].
unsafe fn launch<Job>(context: &Context, kernel: &Kernel, wanted_blocks: usize, job: &Job) -> Result<()> {
    let blocks = wanted_blocks.clamp(1, kernel.resident_blocks as usize) as u32;
    // SAFETY: the caller's promise.
    unsafe { context.gpu()?.expect("a CUDA context").launch(kernel, Launch::Cooperative, blocks, job) }
}

/// In 2D and in 3D. Working them out takes far longer than a build.
fn step_tables(curve: Curve) -> &'static [Vec<u16>; 2] {
    static TABLES: [OnceLock<[Vec<u16>; 2]>; 2] = [OnceLock::new(), OnceLock::new()];
    TABLES[usize::from(curve == Curve::Hilbert)].get_or_init(|| [step_table::<2>(curve), step_table::<3>(curve)])
}

impl Kernels {
    pub fn new(context: &Arc<Context>, gpu: &Gpu, curve: Curve) -> Result<Self> {
        let (image, tables) = (fatbin!("hilbert"), step_tables(curve));
        let table_bytes = 2 * step_tables(Curve::Hilbert)[1].len() as u32; // a kernel has one limit for all handles
        let mut kernels = Self {
            keys_f32: gpu.kernel(image, c"hilbert_keys_f32", HILBERT_KEY_THREADS, table_bytes)?,
            keys_f64: gpu.kernel(image, c"hilbert_keys_f64", HILBERT_KEY_THREADS, table_bytes)?,
            finish: gpu.kernel(image, c"hilbert_finish", HILBERT_THREADS, 0)?,
            convert: gpu.kernel(image, c"hilbert_convert", HILBERT_THREADS, 0)?,
            faults: gpu.fault_sink(&FAULTS),
            tables: [Buffer::new(context), Buffer::new(context)],
            state: Buffer::new(context),
            partial_bounds: Buffer::new(context),
            runs: Buffer::new(context),
            spare: Buffer::new(context),
        };
        let blocks = kernels.keys_f32.resident_blocks.max(kernels.keys_f64.resident_blocks);
        kernels.partial_bounds.reserve(blocks as usize)?;
        kernels.state.reserve(1)?;
        // SAFETY: each buffer is reserved just before.
        unsafe {
            gpu.fill(kernels.state.pointer().cast(), 0, size_of::<HilbertState>() / 4)?;
            for (buffer, table) in kernels.tables.iter_mut().zip(tables) {
                buffer.reserve(table.len())?;
                gpu.copy_and_wait(buffer.pointer().cast(), table.as_ptr().cast(), size_of_val(&table[..]))?;
            }
        }
        Ok(kernels)
    }

    pub fn bytes(&self) -> usize {
        let fixed = self.tables.iter().map(Buffer::bytes).sum::<usize>() + self.state.bytes();
        fixed + self.partial_bounds.bytes() + self.runs.bytes() + self.spare.bytes()
    }

    pub fn reserve(&mut self, options: &Options, count: usize) -> Result<()> {
        if options.refits() {
            self.runs.reserve(2 * most_runs(count))?;
            self.spare.reserve(if options.keep_keys { count } else { 0 })?;
        }
        Ok(())
    }

    pub fn make_keys(
        &self,
        context: &Context,
        options: &Options,
        lattice: Lattice,
        points: &Points,
        arrays: &Arrays,
    ) -> Result<()> {
        let table = &self.tables[points.dimensions() - 2];
        let job = HilbertKeysJob {
            grid: lattice.grid_for(points),
            points: points.raw(),
            faults: self.faults,
            state: self.state.pointer(),
            built_grid: arrays.grid.pointer(),
            partial_bounds: self.partial_bounds.pointer().cast(),
            table: table.pointer(),
            keys: arrays.keys.pointer().cast(),
            table_entries: table.capacity() as u32,
            levels: options.shape(points.dimensions()).levels as u32,
            key_bytes: options.key_bytes() as u32,
            needs_fit: lattice.needs_fit.into(),
            stretch: lattice.stretch.into(),
        };
        let kernel = if points.scalar() == Scalar::F32 { &self.keys_f32 } else { &self.keys_f64 };
        // SAFETY: the points are checked, and the keys reserved.
        unsafe { launch(context, kernel, points.count().div_ceil(HILBERT_KEY_THREADS as usize), &job) }
    }

    /// What follows the sort.
    pub fn finish_order(&self, context: &Context, options: &Options, points: &Points, arrays: &Arrays) -> Result<()> {
        if !options.refits() && !options.keep_inverse {
            return Ok(());
        }
        let job = HilbertFinishJob {
            points: points.raw(),
            state: self.state.pointer(),
            grid: arrays.grid.pointer(),
            sorted_keys: arrays.sorted_keys.pointer(),
            spare: if options.keep_keys { &self.spare } else { &arrays.keys }.pointer(),
            runs: self.runs.pointer(),
            order: arrays.order.pointer(),
            inverse: arrays.inverse.pointer(),
            most_runs: most_runs(points.count()) as u32,
            scalar_bytes: points.scalar().bytes() as u32,
            morton: (options.curve == Curve::Morton).into(),
            index_base: options.index_base,
        };
        // SAFETY: the points are checked, and what the options want is reserved; the rest is null.
        unsafe { launch(context, &self.finish, points.count().div_ceil(4 * HILBERT_THREADS as usize), &job) }
    }

    /// # Safety
    /// The arrays are checked and apart.
    pub unsafe fn convert(&self, context: &Context, options: &Options, conversion: Conversion) -> Result<()> {
        let job = HilbertConvertJob {
            faults: self.faults,
            state: self.state.pointer(),
            cells: conversion.cells,
            keys: conversion.keys,
            count: conversion.count as u32,
            dimensions: conversion.dimensions,
            levels: options.shape(conversion.dimensions as usize).levels as u32,
            key_bytes: options.key_bytes() as u32,
            morton: (options.curve == Curve::Morton).into(),
            decode: conversion.decode.into(),
        };
        // SAFETY: the caller's promise.
        unsafe { launch(context, &self.convert, job.count.div_ceil(HILBERT_THREADS) as usize, &job) }
    }
}
