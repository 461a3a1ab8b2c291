//! A chunk's arrays side by side in one allocation, and their way from and to the host arrays.

use super::Streamed;
use crate::partition::host::Picks;
use crate::reorder::Rows;
use crate::runtime::Executor;

/// The particles that are worth waking a thread for.
const GRAIN: usize = 1 << 14;

/// The first columns on the way in. The caller's inputs follow.
pub const POSITIONS: usize = 0;
pub const INDICES: usize = 1;
pub const FIRST_INPUT: usize = 2;

/// Packed arrays with room for the same number of particles.
pub struct Columns(pub Vec<Rows>);

/// Hands out adjacent [`Columns`].
pub struct Arena(pub *mut u8);

impl Arena {
    pub fn columns(&mut self, widths: &[usize], room: usize) -> Columns {
        let column = |&width: &usize| {
            let first = self.0;
            self.0 = first.wrapping_add(room * width);
            Rows::new(first, 0, width)
        };
        Columns(widths.iter().map(column).collect())
    }
}

/// The host arrays of one stream.
pub struct Transfer<'a> {
    pub executor: &'a Executor,
    pub streamed: &'a Streamed<'a>,
    pub inputs: Vec<Rows>,
    pub outputs: Vec<Rows>,
}

impl Transfer<'_> {
    /// The element sizes on the way in, and on the way out.
    pub fn widths(&self) -> [Vec<usize>; 2] {
        let own = [self.streamed.points.tuple_bytes(), size_of::<u64>()];
        let inbound = own.into_iter().chain(self.inputs.iter().map(|input| input.bytes));
        [inbound.collect(), self.outputs.iter().map(|output| output.bytes).collect()]
    }

    /// Fills the rows of host columns from `row` on.
    ///
    /// # Safety
    /// The columns have those rows, and nothing else uses them meanwhile.
    pub unsafe fn gather(&self, picks: Picks, Columns(to): &Columns, row: usize, with_indices: bool) {
        let (points, inputs) = (self.streamed.points, &self.inputs[..]);
        let to = &to[..];
        self.executor.run_in_parts(picks.count(), GRAIN, |range| {
            let (picks, row) = (picks.part(range.clone()), row + range.start);
            // SAFETY: the caller's promise, and the tasks' rows are apart.
            unsafe {
                points.gather(picks, to[POSITIONS].skip(row));
                if with_indices {
                    picks.write_indices(std::slice::from_raw_parts_mut(to[INDICES].at(row).cast(), range.len()));
                }
                inputs.iter().zip(&to[FIRST_INPUT..]).for_each(|(&input, to)| picks.gather(input, to.skip(row)));
            }
        });
    }

    /// Returns the first rows of host columns to their particles' places.
    ///
    /// # Safety
    /// The columns have those rows, and the picks are distinct.
    pub unsafe fn scatter(&self, picks: Picks, Columns(from): &Columns) {
        let (from, outputs) = (&from[..], &self.outputs[..]);
        self.executor.run_in_parts(picks.count(), GRAIN, |range| {
            for (from, &output) in from.iter().zip(outputs) {
                // SAFETY: the caller's promise.
                unsafe { picks.part(range.clone()).scatter(from.skip(range.start), output) };
            }
        });
    }
}
