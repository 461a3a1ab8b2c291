//! Keys and orders on the CPU.

mod planes;
mod refit;

use super::curve::{Curve, Shape};
use super::job::{HILBERT_BAD_POINT, HILBERT_CELL_TOO_LARGE, HILBERT_KEY_TOO_LARGE};
use super::lattice::Lattice;
use super::{Arrays, Conversion, Options};
use crate::geometry::batch::{BATCH, Batch, batches};
use crate::geometry::bounds::Bounds;
use crate::geometry::placing::Placer;
use crate::geometry::{Grid, Points, Scalar};
use crate::runtime::{Executor, Fault, Result, SharedSlice, Unsigned, share, simd, vectors};
use fearless_simd::dispatch;
use planes::{BLOCK, Block};
use std::ops::Range;
use std::slice;

/// The points that are worth waking a thread for.
const GRAIN: usize = 1 << 15;

type Outcome = std::result::Result<(), Fault>;

fn blocks(range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(BLOCK).map(move |first| first..range.end.min(first + BLOCK))
}

/// Fills `keys` from the cells that `fill` puts in a block, for each of the [`blocks`]. Each thread has its own `fill`.
fn encode_all<K: Unsigned, Fill: FnMut(Range<usize>, &mut Block) -> Outcome>(
    executor: &Executor,
    shape: Shape,
    keys: &mut [K],
    new_fill: impl Fn() -> Fill + Sync,
) -> Outcome {
    let (count, keys) = (keys.len(), SharedSlice::new(keys));
    let parts = executor.threads_for(count, GRAIN);
    executor.try_run(parts, |part| {
        let (mut block, mut fill) = (Block::new(), new_fill());
        for range in blocks(share(count, parts, part)) {
            fill(range.clone(), &mut block)?;
            block.encode(shape, range.len());
            // SAFETY: the parts do not overlap.
            let keys = unsafe { keys.part(range) };
            dispatch!(simd::level(), _simd => {
                for (at, key) in (0..BLOCK).zip(keys) {
                    *key = K::truncate(block.get(at));
                }
            });
        }
        Ok(())
    })
}

/// The 64-bit Hilbert key of each item's cell, on this thread.
pub fn finest_keys<T>(dimensions: usize, items: &[T], cell: impl Fn(&T) -> [u32; 3]) -> Result<Vec<u64>> {
    let (shape, mut block) = (Shape::new(Curve::Hilbert, dimensions, 64), Block::new());
    let mut keys = Vec::new();
    vectors::reserve(&mut keys, items.len())?;
    for items in items.chunks(BLOCK) {
        items.iter().enumerate().for_each(|(at, item)| block.set_cell(shape, at, cell(item)));
        block.encode(shape, items.len());
        keys.extend((0..items.len()).map(|at| block.get(at)));
    }
    Ok(keys)
}

fn encode_points<K: Unsigned>(
    executor: &Executor,
    shape: Shape,
    grid: &Grid,
    points: &Points,
    keys: &mut [K],
) -> Outcome {
    encode_all(executor, shape, keys, || {
        let (mut batch, mut placer, mut cells) = (Batch::default(), Placer::new(grid), [[0; BATCH]; 3]);
        move |range: Range<usize>, block: &mut Block| {
            let start = range.start;
            for range in batches(range) {
                batch.read(points, range.clone());
                placer
                    .find_cells(&batch, &mut cells)
                    .map_err(|(at, position)| Grid::bad_point(HILBERT_BAD_POINT, range.start + at, position))?;
                block.set_finest_cells(shape, range.start - start, &cells);
            }
            Ok(())
        }
    })
}

pub fn make_keys(
    executor: &Executor,
    options: &Options,
    mut lattice: Lattice,
    points: &Points,
    arrays: &mut Arrays,
) -> Outcome {
    let (count, shape) = (points.count(), options.shape(points.dimensions()));
    if lattice.needs_fit {
        let normals = lattice.grid.axes.map(|axis| axis.normal);
        lattice.fit(match points.scalar() {
            Scalar::F32 => Bounds::of::<f32>(points, normals, executor),
            Scalar::F64 => Bounds::of::<f64>(points, normals, executor),
        });
    }
    let grid = &mut arrays.grid.slice_mut(1)[0];
    *grid = lattice.grid_for(points);
    if options.key_bytes() == 8 {
        return encode_points(executor, shape, grid, points, arrays.keys.slice_mut(count));
    }
    let keys: &mut [u32] = bytemuck::cast_slice_mut(arrays.keys.slice_mut(count.div_ceil(2)));
    encode_points(executor, shape, grid, points, &mut keys[..count])
}

/// What follows the sort.
pub fn finish_order(executor: &Executor, options: &Options, points: &Points, arrays: &mut Arrays) -> Result<()> {
    let (count, base) = (points.count(), options.index_base);
    if options.refits() {
        refit::refit_long_runs(executor, options, points, arrays)?;
    }
    if options.keep_inverse {
        let (order, inverse) = (arrays.order.slice(count), SharedSlice::new(arrays.inverse.slice_mut(count)));
        executor.run_in_parts(count, GRAIN, |part| {
            for place in part {
                // SAFETY: the order is a permutation.
                unsafe { inverse.write((order[place] - base) as usize, place as u32 + base) };
            }
        });
    }
    Ok(())
}

/// The first of `numbers` that has more than `bits` bits.
fn first_too_large<K: Unsigned>(executor: &Executor, numbers: &[K], bits: usize) -> Option<(u64, u64)> {
    let (parts, too_large) =
        (executor.threads_for(numbers.len(), 4 * GRAIN), |number: u64| number >> 1 >> (bits - 1) > 0);
    let found = executor.try_run(parts, |part| {
        let range = share(numbers.len(), parts, part);
        if !too_large(numbers[range.clone()].iter().fold(0, |all, &number| all | number.into())) {
            return Ok(());
        }
        Err(range.map(|at| (at as u64, numbers[at].into())).find(|found| too_large(found.1)).expect("seen above"))
    });
    found.err()
}

fn encode_cells<K: Unsigned>(executor: &Executor, shape: Shape, cells: &[u32], keys: &mut [K]) -> Outcome {
    if let Some((element, value)) = first_too_large(executor, cells, shape.levels) {
        let values = [value, (shape.levels << 8 | shape.dimensions) as u64];
        return Err(Fault { code: HILBERT_CELL_TOO_LARGE, element, values });
    }
    encode_all(executor, shape, keys, || {
        |range: Range<usize>, block: &mut Block| {
            let tuples = cells[range.start * shape.dimensions..].chunks_exact(shape.dimensions);
            for (at, cell) in (0..range.len()).zip(tuples) {
                block.set_cell(shape, at, [cell[0], cell[1], cell[shape.dimensions - 1]]);
            }
            Ok(())
        }
    })
}

fn decode_keys<K: Unsigned>(executor: &Executor, shape: Shape, keys: &[K], cells: &mut [u32]) -> Outcome {
    if let Some((element, value)) = first_too_large(executor, keys, shape.bits()) {
        return Err(Fault { code: HILBERT_KEY_TOO_LARGE, element, values: [value, shape.bits() as u64] });
    }
    let cells = SharedSlice::new(cells);
    executor.run_in_parts(keys.len(), GRAIN, |part| {
        let mut block = Block::new();
        for range in blocks(part) {
            keys[range.clone()].iter().enumerate().for_each(|(at, &key)| block.set(at, key.into()));
            block.decode(shape, range.len());
            // SAFETY: the parts do not overlap.
            let cells = unsafe { cells.part(range.start * shape.dimensions..range.end * shape.dimensions) };
            for (at, cell) in cells.chunks_exact_mut(shape.dimensions).enumerate() {
                cell.iter_mut().enumerate().for_each(|(axis, to)| *to = block.coordinate(shape, at, axis));
            }
        }
    });
    Ok(())
}

/// # Safety
/// The arrays are checked, apart and not empty.
pub unsafe fn convert(executor: &Executor, options: &Options, conversion: Conversion) -> Outcome {
    unsafe fn convert_as<K: Unsigned>(executor: &Executor, shape: Shape, conversion: Conversion) -> Outcome {
        let (cells, keys, count) = (conversion.cells, conversion.keys.cast::<K>(), conversion.count as usize);
        let coordinates = count * shape.dimensions;
        // SAFETY: the caller's promise.
        unsafe {
            if conversion.decode {
                let cells = slice::from_raw_parts_mut(cells, coordinates);
                decode_keys(executor, shape, slice::from_raw_parts(keys, count), cells)
            } else {
                let cells = slice::from_raw_parts(cells, coordinates);
                encode_cells(executor, shape, cells, slice::from_raw_parts_mut(keys, count))
            }
        }
    }
    let convert = if options.key_bytes() == 4 { convert_as::<u32> } else { convert_as::<u64> };
    // SAFETY: the caller's promise.
    unsafe { convert(executor, options.shape(conversion.dimensions as usize), conversion) }
}
