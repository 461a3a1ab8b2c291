//! Cell lists.

use super::handle::{Handle, defaults, read_status, runs};
use super::{Context, Points, Real, Result, SimulationBox, cellfold_grid};
use crate::ffi::cells::*;
use std::marker::PhantomData;
use std::ptr::{from_ref, null};

#[derive(Clone, Copy, Debug, Default)]
pub struct CellOptions {
    /// The cells along each box vector. Cell (x, y, z) then has slot `x + nx * (y + ny * z)`. Zeros: the width sets them.
    pub cell_counts: [u32; 3],
    /// Points outside an open box go to one extra slot, the last, and not to the nearest cell.
    pub outside_bucket: bool,
    pub keep_positions: bool,
    pub keep_slots: bool,
}

/// Particles grouped by the cell that they lie in. A failed build leaves it empty.
pub struct CellList<T>(Handle<cellfold_cells>, PhantomData<T>);

impl<T: Real> CellList<T> {
    /// Cells are at least `width` wide. With `cell_counts` it may be 0.
    pub fn new(context: &Context, width: f64, options: CellOptions) -> Result<Self> {
        // SAFETY: a public struct, and a matching pair of functions.
        unsafe {
            let options = cellfold_cells_options {
                cell_counts: options.cell_counts,
                outside: if options.outside_bucket { CELLFOLD_OUTSIDE_BUCKET } else { CELLFOLD_OUTSIDE_NEAREST },
                keep_positions: options.keep_positions.into(),
                keep_slots: options.keep_slots.into(),
                ..defaults()
            };
            let create = |made: &mut _| cellfold_cells_create(context.0.raw, width, &options, made);
            Ok(Self(Handle::new(create, cellfold_cells_destroy)?, PhantomData))
        }
    }

    pub fn build<'a>(&mut self, points: impl Into<Points<'a, T>>, within: &SimulationBox) -> Result<()> {
        // SAFETY: the points are borrowed.
        read_status(unsafe { cellfold_cells_build(self.0.raw, &points.into().raw, &within.raw()) })
    }

    /// Bins by your own cell ids, which needs `cell_counts`. Only `keep_positions` needs `points`.
    pub fn build_from_ids(&mut self, ids: &[u32], points: Option<Points<T>>) -> Result<()> {
        let points = points.as_ref().map_or(null(), |points| from_ref(&points.raw));
        // SAFETY: the ids and the points are borrowed.
        read_status(unsafe { cellfold_cells_build_from_ids(self.0.raw, ids.as_ptr(), 0, ids.len() as u64, points) })
    }

    /// The particles of each slot. With a width, distant cells may share a slot.
    pub fn cells(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        runs(self.start(), self.index())
    }

    /// Slot `s` holds entries `start[s]` up to `start[s + 1]` of [`index`](Self::index).
    pub fn start(&self) -> &[u32] {
        let view = self.view();
        // SAFETY: the header's contract.
        unsafe { self.0.lend(view.start, view.slot_count as usize + 1) }
    }

    /// The particles, slot by slot, ascending within each.
    pub fn index(&self) -> &[u32] {
        let view = self.view();
        // SAFETY: the header's contract.
        unsafe { self.0.lend(view.index, view.count as usize) }
    }

    /// With `keep_slots`, each particle's slot.
    pub fn slots(&self) -> &[u32] {
        let view = self.view();
        // SAFETY: the header's contract.
        unsafe { self.0.lend(view.slot, view.count as usize) }
    }

    /// With `keep_positions`, the wrapped positions in the order of [`index`](Self::index), as pairs or triples.
    pub fn positions(&self) -> &[T] {
        let view = self.view();
        // SAFETY: the header's contract, and every build was from a `T`.
        unsafe { self.0.lend(view.positions.cast(), view.count as usize * self.grid().dimensions as usize) }
    }

    /// The cells along each axis, and whether they are hashed.
    pub fn grid(&self) -> &cellfold_grid {
        // SAFETY: the header's contract.
        unsafe { &self.0.lend(self.view().grid, 1)[0] }
    }

    fn view(&self) -> cellfold_cells_view {
        // SAFETY: the handle's own view.
        unsafe { self.0.view(cellfold_cells_get_view) }
    }
}
