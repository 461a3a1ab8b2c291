//! Bins the particles of a system whose cells far outnumber them, by sorting them by their cells' coordinates. Hashing
//! would scatter adjacent cells through memory, which makes a search three times slower.

use super::STREAM_GRAIN;
use super::bins::Bins;
use crate::geometry::batch::{BATCH, Batch, batches};
use crate::geometry::placing::Placer;
use crate::geometry::{Grid, Points, describe_bad_point};
use crate::runtime::{Buffer, Context, Executor, Result, SharedSlice, share, simd};
use crate::sort::{KeyType, Payload, Request, Segments, Sorter};
use fearless_simd::dispatch;
use std::array::from_fn;
use std::ops::Range;
use std::sync::{Arc, Mutex};

/// Where a cell's coordinate lies in its key.
#[derive(Clone, Copy)]
struct Field {
    lowest: i64,
    word: usize,
    shift: u32,
    mask: u64,
}

/// A key is one word, unless the system is over two million cells wide. Later words count for more.
fn fields_for([lowest, highest]: [[i64; 3]; 2]) -> [Field; 3] {
    let (mut word, mut used) = (0, 0);
    from_fn(|axis| {
        let bits = (highest[axis].abs_diff(lowest[axis]) | 1).ilog2() + 1;
        if used + bits > u64::BITS {
            (word, used) = (word + 1, 0);
        }
        used += bits;
        Field { lowest: lowest[axis], word, shift: used - bits, mask: u64::MAX >> (u64::BITS - bits) }
    })
}

/// Calls `visit(range, cells)` for each batch of points, with a column of cells for each axis.
fn for_each_batch(
    executor: &Executor,
    grid: &Grid,
    points: &Points,
    visit: impl Fn(Range<usize>, [&[i64]; 3]) + Sync,
) -> Result<()> {
    let parts = executor.threads_for(points.count(), STREAM_GRAIN);
    let placed = executor.try_run(parts, |part| {
        let (mut batch, mut placer, mut cells) = (Batch::default(), Placer::new(grid), [[0; BATCH]; 3]);
        batches(share(points.count(), parts, part)).try_for_each(|range| {
            batch.read(points, range.clone());
            let found = placer.find_wide_cells(&batch, &mut cells);
            found.map_err(|(at, position)| Grid::bad_point(0, range.start + at, position))?;
            visit(range.clone(), from_fn(|axis| &cells[axis][..range.len()]));
            Ok(())
        })
    });
    placed.map_err(describe_bad_point)
}

/// The lowest cell along each axis, and the highest.
fn extent(executor: &Executor, grid: &Grid, points: &Points) -> Result<[[i64; 3]; 2]> {
    let all = Mutex::new([[i64::MAX; 3], [i64::MIN; 3]]);
    for_each_batch(executor, grid, points, |_, cells| {
        let mut own = [(i64::MAX, i64::MIN); 3];
        dispatch!(simd::level(), _simd => {
            for (own, cells) in own.iter_mut().zip(cells) {
                *own = cells.iter().fold(*own, |(low, high), &cell| (low.min(cell), high.max(cell)));
            }
        });
        let [lowest, highest] = &mut *all.lock().expect("joining does not panic");
        (*lowest, *highest) =
            (from_fn(|axis| lowest[axis].min(own[axis].0)), from_fn(|axis| highest[axis].max(own[axis].1)));
    })?;
    Ok(all.into_inner().expect("joining does not panic"))
}

pub struct SparseCells {
    grid: Grid,
    /// Each word of all keys in turn, by particle.
    keys: Buffer<u64>,
    /// One word of the keys, by rank.
    sorted: Buffer<u64>,
    sorter: Sorter,
    index: Buffer<u32>,
    start: Buffer<u32>,
    occupied: Buffer<[i64; 3]>,
}

impl SparseCells {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let ([keys, sorted], [index, start]) = (from_fn(|_| Buffer::host()), from_fn(|_| Buffer::host()));
        let (grid, sorter) = (Grid::default(), Sorter::new(context)?);
        Ok(Self { grid, keys, sorted, sorter, index, start, occupied: Buffer::host() })
    }

    pub fn bytes(&self) -> usize {
        let result = self.index.bytes() + self.start.bytes() + self.occupied.bytes();
        result + self.keys.bytes() + self.sorted.bytes() + self.sorter.bytes_held()
    }

    pub fn bin(&mut self, executor: &Executor, points: &Points, grid: Grid) -> Result<Bins<'_>> {
        let (count, fields) = (points.count(), fields_for(extent(executor, &grid, points)?));
        let words = fields[2].word + 1;
        self.grid = grid;
        self.keys.reserve(words * count)?;
        self.sorted.reserve(count)?;
        self.index.reserve(count)?;
        self.start.reserve(count + 1)?;
        let keys = SharedSlice::new(self.keys.slice_mut(words * count));
        for_each_batch(executor, &grid, points, |range, cells| {
            dispatch!(simd::level(), _simd => {
                for (field, cells) in fields.into_iter().zip(cells) {
                    // SAFETY: batches do not overlap.
                    let keys = unsafe { keys.part(field.word * count + range.start..field.word * count + range.end) };
                    for (key, &cell) in keys.iter_mut().zip(cells) {
                        let earlier = if field.shift == 0 { 0 } else { *key };
                        *key = earlier | (cell.wrapping_sub(field.lowest) as u64) << field.shift;
                    }
                }
            });
        })?;
        (0..words).try_for_each(|word| self.sort_by(word, count))?;
        self.list_cells(fields, count)
    }

    /// The sort is stable, so sorting by each word in turn sorts by the whole key.
    fn sort_by(&mut self, word: usize, count: usize) -> Result<()> {
        let (keys, sorted) = (&self.keys.slice((word + 1) * count)[word * count..], self.sorted.slice_mut(count));
        let index = self.index.slice_mut(count);
        if word > 0 {
            sorted.iter_mut().zip(&*index).for_each(|(key, &particle)| *key = keys[particle as usize]);
        }
        let (sorted_keys, index) = (sorted.as_mut_ptr().cast(), index.as_mut_ptr());
        let (keys, payload) = match word {
            0 => (keys.as_ptr().cast(), Payload::Order(index)),
            _ => (sorted_keys as *const u8, Payload::Values { bytes: 4, from: index.cast(), to: index.cast() }),
        };
        let request = Request {
            key_type: KeyType::U64,
            key_bits: u64::BITS,
            keys_fit: true,
            descending: false,
            index_base: 0,
            count,
            keys,
            sorted_keys,
            payload,
            segments: Segments::Whole,
        };
        // SAFETY: slices of that length, which are apart or sorted in place.
        unsafe { self.sorter.sort(&request) }
    }

    fn list_cells(&mut self, fields: [Field; 3], count: usize) -> Result<Bins<'_>> {
        let (last, sorted, index) = (fields[2].word, self.sorted.slice(count), self.index.slice(count));
        let (keys, start) = (self.keys.slice(last * count), self.start.slice_mut(count + 1));
        let word_at = |word: usize, rank: usize| {
            if word == last { sorted[rank] } else { keys[word * count + index[rank] as usize] }
        };
        let mut slots = count.min(1);
        start[0] = 0;
        for rank in 1..count {
            let earlier_differ = (0..last).any(|word| word_at(word, rank) != word_at(word, rank - 1));
            start[slots] = rank as u32;
            slots += usize::from(earlier_differ | (sorted[rank] != sorted[rank - 1]));
        }
        start[slots] = count as u32;
        self.occupied.reserve(slots)?;
        let occupied = self.occupied.slice_mut(slots);
        for (cell, &rank) in occupied.iter_mut().zip(&*start) {
            let along = |Field { lowest, word, shift, mask }| {
                lowest.wrapping_add((word_at(word, rank as usize) >> shift & mask) as i64)
            };
            *cell = [along(fields[2]), along(fields[1]), along(fields[0])];
        }
        Ok(Bins { grid: &self.grid, index, start: &start[..=slots], occupied: Some(occupied) })
    }
}

/// The number of `occupied` cells before `cell`. It is quick if that is at or a little after `hint`.
#[inline(always)]
pub fn cells_before(occupied: &[[i64; 3]], cell: [i64; 3], hint: usize) -> usize {
    const NEAR: usize = 4;
    let precedes = |other: &[i64; 3]| {
        let earlier_row = (other[0] < cell[0]) | (other[0] == cell[0]) & (other[1] < cell[1]);
        earlier_row | (other[0] == cell[0]) & (other[1] == cell[1]) & (other[2] < cell[2])
    };
    if hint > 0 && !occupied.get(hint - 1).is_some_and(precedes) {
        return occupied.partition_point(precedes);
    }
    let (mut passed, mut step) = (hint, NEAR);
    while occupied.get(passed + step - 1).is_some_and(precedes) {
        (passed, step) = (passed + step, 2 * step);
    }
    passed + occupied[passed..occupied.len().min(passed + step - 1)].partition_point(precedes)
}
