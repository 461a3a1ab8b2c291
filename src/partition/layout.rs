//! A finished partition: who owns each particle, and each chunk's halo.

use super::census::Census;
use super::halos::{Group, NOBODY};
use super::job::{PartitionCells as Cells, PartitionEntry as Entry};
use super::space::Space;
use crate::geometry::Scalar;
use crate::geometry::bounds::Bounds;
use crate::runtime::{Buffer, Executor, Result, SharedSlice, share, vectors};
use std::ops::Range;

/// The halo entries that are worth waking a thread for.
const GRAIN: usize = 1 << 15;
/// How far beyond a cursor its array is prefetched. The processor follows only a few such streams by itself.
pub const AHEAD: usize = 24;
/// The entries in two huge pages, which are quick to touch and to free.
const LARGEST_BLOCK: usize = 1 << 19;

/// The halo entries of some adjacent particles, ascending by particle.
pub struct Entries {
    /// The index of the particle that entries call 0.
    first: usize,
    block: Buffer<Entry>,
    count: usize,
}

// SAFETY: two words.
unsafe impl bytemuck::Zeroable for Entry {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Entry {}

impl Entries {
    /// Adds entries to the last of `lists`, which all have this `first`, or else to a new and larger one.
    pub fn append(lists: &mut Vec<Self>, first: usize, entries: &[Entry]) -> Result<()> {
        let (used, room) = lists.last().map_or((0, 0), |last| (last.count, last.block.capacity()));
        if used + entries.len() > room {
            let mut block = Buffer::host();
            block.reserve(entries.len().max(LARGEST_BLOCK.min(8 * room)))?;
            vectors::push(lists, Self { first, block, count: 0 })?;
        }
        if let Some(Self { block, count, .. }) = lists.last_mut() {
            block.slice_mut(*count + entries.len())[*count..].copy_from_slice(entries);
            *count += entries.len();
        }
        Ok(())
    }

    fn entries(&self) -> &[Entry] {
        self.block.slice(self.count)
    }
}

/// Where one chunk lies in the layout's arrays.
struct Extent {
    owned: Range<usize>,
    halo: Range<usize>,
    runs: Range<usize>,
    bounds: Bounds,
}

#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    pub number: usize,
    /// Ascending.
    pub owned: &'a [u64],
    /// In runs, each ascending and of one image.
    pub halo: &'a [u64],
    pub run_ends: &'a [u64],
    pub run_images: &'a [[i32; 3]],
    /// Along x, y and z, around the owned particles once wrapped.
    pub bounds: Bounds,
}

impl Chunk<'_> {
    pub fn count(&self) -> usize {
        self.owned.len() + self.halo.len()
    }

    /// The owned particles and then the halo, as rows that share an image.
    pub fn runs(&self) -> impl Iterator<Item = (Range<usize>, [i32; 3])> {
        let ends = [&0].into_iter().chain(self.run_ends).map(|&end| self.owned.len() + end as usize);
        let rows = ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end));
        rows.zip([&[0; 3]].into_iter().chain(self.run_images).copied())
    }
}

pub struct Layout {
    order: Buffer<u64>,
    halo: Buffer<u64>,
    extents: Vec<Extent>,
    run_ends: Vec<u64>,
    run_images: Vec<[i32; 3]>,
}

impl Layout {
    pub fn new() -> Self {
        let (order, halo) = (Buffer::host(), Buffer::host());
        Self { order, halo, extents: Vec::new(), run_ends: Vec::new(), run_images: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.extents.clear();
        self.run_ends.clear();
        self.run_images.clear();
    }

    /// The particles of the chunks before this one.
    pub fn owned_before(&self, chunk: usize) -> usize {
        chunk.checked_sub(1).map_or(0, |last| self.extents[last].owned.end)
    }

    pub fn chunk_count(&self) -> usize {
        self.extents.len()
    }

    pub fn order(&self) -> &[u64] {
        self.order.slice(self.owned_before(self.chunk_count()))
    }

    pub fn halo(&self) -> &[u64] {
        self.halo.slice(self.extents.last().map_or(0, |last| last.halo.end))
    }

    /// The particles of the largest chunk, with its halo.
    pub fn largest(&self) -> usize {
        self.extents.iter().map(|extent| extent.owned.len() + extent.halo.len()).max().unwrap_or(0)
    }

    pub fn chunk(&self, number: usize) -> Chunk<'_> {
        let Extent { owned, halo, runs, bounds } = &self.extents[number];
        Chunk {
            number,
            owned: &self.order()[owned.clone()],
            halo: &self.halo()[halo.clone()],
            run_ends: &self.run_ends[runs.clone()],
            run_images: &self.run_images[runs.clone()],
            bounds: *bounds,
        }
    }

    /// Starts anew with chunks that have no halo. Gives where each starts in the order, and the order to fill.
    pub fn start(
        &mut self,
        census: &Census,
        parts: &[u32],
        all: Bounds,
        scalar: Scalar,
    ) -> Result<(Vec<usize>, &mut [u64])> {
        self.clear();
        let mut chunks = Vec::<(usize, Cells)>::new();
        for (leaf, &part) in parts.iter().enumerate().filter(|&(_, &part)| part != NOBODY) {
            let (count, cells) = (census.counts[leaf] as usize, census.tree.leaves()[leaf].cells);
            match chunks.get_mut(part as usize) {
                Some(chunk) => *chunk = (chunk.0 + count, chunk.1.hull(cells)),
                None => vectors::push(&mut chunks, (count, cells))?,
            }
        }
        let mut end = 0;
        for (count, cells) in chunks {
            let bounds = cartesian_bounds(&census.tree.space, cells, all, scalar);
            vectors::push(&mut self.extents, Extent { owned: end..end + count, halo: 0..0, runs: 0..0, bounds })?;
            end += count;
        }
        self.order.reserve(end)?;
        Ok((vectors::collect(self.extents.iter().map(|extent| extent.owned.start))?, self.order.slice_mut(end)))
    }

    /// Sorts the entries, whose lists ascend by particle, into the chunks' halos.
    pub fn add_halos(&mut self, executor: &Executor, groups: &[Group], lists: &[Entries]) -> Result<()> {
        let total = lists.iter().map(|list| list.count).sum();
        let tasks = executor.threads_for(total, GRAIN.max(groups.len())).min(lists.len());
        let lists_of = |task: usize| &lists[share(lists.len(), tasks, task)];
        let counts = executor.map(tasks, |task| {
            let mut counts = vectors::filled(0, groups.len())?;
            lists_of(task).iter().flat_map(Entries::entries).for_each(|entry| counts[entry.group as usize] += 1);
            Ok(counts)
        });
        let mut cursors = counts.into_iter().collect::<Result<Vec<_>>>()?;
        let (mut end, mut groups) = (0, groups.iter().enumerate().peekable());
        for (number, extent) in self.extents.iter_mut().enumerate() {
            let (start, first_run) = (end, self.run_ends.len());
            while let Some((at, group)) = groups.next_if(|(_, group)| group.part as usize == number) {
                let run_start = end;
                cursors.iter_mut().for_each(|of_task| end += std::mem::replace(&mut of_task[at], end));
                if end > run_start {
                    vectors::push(&mut self.run_ends, (end - start) as u64)?;
                    vectors::push(&mut self.run_images, group.image)?;
                }
            }
            (extent.halo, extent.runs) = (start..end, first_run..self.run_ends.len());
        }
        self.halo.reserve(total)?;
        let halo = SharedSlice::new(self.halo.slice_mut(total));
        let written = executor.map(tasks, |task| {
            let mut cursors = vectors::collect(cursors[task].iter().copied())?;
            for list in lists_of(task) {
                for entry in list.entries() {
                    let cursor = &mut cursors[entry.group as usize];
                    halo.prefetch(*cursor + AHEAD);
                    // SAFETY: each task has the places that it counted above.
                    unsafe { halo.write(*cursor, list.first as u64 + u64::from(entry.particle)) };
                    *cursor += 1;
                }
            }
            Ok(())
        });
        written.into_iter().collect()
    }
}

/// A box along x, y and z around the points in `cells`. `all` bounds those beyond the lattice's open faces.
fn cartesian_bounds(space: &Space, cells: Cells, all: Bounds, scalar: Scalar) -> Bounds {
    let mut bounds = Bounds { low: [0.0; 3], high: [0.0; 3] };
    for (index, axis) in space.grid.axes.iter().enumerate().take(space.dimensions() as usize) {
        let (low, high) = (i64::from(cells.low[index]), i64::from(cells.high[index]) + 1);
        let face = |cell: i64, beyond: f64| match axis.fitted == 1 && (cell == 0 || cell == axis.cells) {
            true => beyond,
            false => axis.offset + axis.height * (cell as f64 / axis.cells as f64),
        };
        let faces = [face(low, all.low[index]), face(high, all.high[index])];
        for (part, step) in space.edge_direction(index).into_iter().enumerate() {
            bounds.low[part] += (step * faces[0]).min(step * faces[1]);
            bounds.high[part] += (step * faces[0]).max(step * faces[1]);
        }
    }
    // Locating and wrapping both round.
    let epsilon = if scalar == Scalar::F32 { f32::EPSILON.into() } else { 4.0 * f64::EPSILON };
    for (low, high) in bounds.low.iter_mut().zip(&mut bounds.high) {
        let margin = f64::from(f32::EPSILON) * (*high - *low) + epsilon * low.abs().max(high.abs());
        (*low, *high) = (*low - margin, *high + margin);
    }
    bounds
}
