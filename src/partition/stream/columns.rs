//! A chunk's arrays side by side in one allocation, and their way from and to the host arrays.

use super::Streamed;
use crate::partition::host::Picks;
use crate::reorder::Rows;
use crate::runtime::{Executor, share};
use std::convert::Infallible;
use std::ops::Range;

/// What one task moves. Many small tasks let the threads that wake first take over from the others.
const TASK_BYTES: usize = 256 << 10;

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

/// Some particles, and their rows in columns of host memory.
#[derive(Clone, Copy)]
pub struct Staged<'a> {
    pub picks: Picks<'a>,
    pub columns: &'a Columns,
    pub first_row: usize,
}

impl Staged<'_> {
    fn tasks(self) -> usize {
        let bytes = self.picks.count() * self.columns.0.iter().map(|column| column.bytes).sum::<usize>();
        bytes.div_ceil(TASK_BYTES).min(self.picks.count())
    }

    fn part(self, range: Range<usize>) -> Self {
        Self { picks: self.picks.part(range.clone()), first_row: self.first_row + range.start, ..self }
    }

    fn rows(self, column: usize) -> Rows {
        self.columns.0[column].skip(self.first_row)
    }
}

/// The host arrays of one stream.
pub struct Transfer<'a> {
    pub executor: &'a Executor,
    pub streamed: &'a Streamed<'a>,
    pub inputs: Vec<Rows>,
    pub outputs: Vec<Rows>,
    /// Whether a kernel numbers adjacent particles, which spares the link.
    pub gpu_numbers: bool,
}

impl Transfer<'_> {
    /// The element sizes on the way in, and on the way out.
    pub fn widths(&self) -> [Vec<usize>; 2] {
        let own = [self.streamed.points.tuple_bytes(), size_of::<u64>()];
        let inbound = own.into_iter().chain(self.inputs.iter().map(|input| input.bytes));
        [inbound.collect(), self.outputs.iter().map(|output| output.bytes).collect()]
    }

    /// Whether the host writes these particles' indices.
    pub fn numbers(&self, picks: Picks) -> bool {
        !self.gpu_numbers || matches!(picks, Picks::Listed(_))
    }

    /// Fills the rows of `coming` from the inputs, and returns those of `leaving` to the outputs.
    ///
    /// # Safety
    /// The columns have those rows, nothing else uses them meanwhile, and the picks that leave are distinct.
    pub unsafe fn exchange(&self, coming: Option<Staged>, leaving: Option<Staged>) {
        let [gathers, scatters] = [coming, leaving].map(|staged| staged.map_or(0, Staged::tasks));
        let (points, inputs, outputs) = (self.streamed.points, &self.inputs[..], &self.outputs[..]);
        let with_indices = coming.is_some_and(|coming| self.numbers(coming.picks));
        let workers = self.executor.threads_for(gathers + scatters, 2);
        let Ok(()) = self.executor.try_run_on_workers::<Infallible>(workers, gathers + scatters, |_, task| {
            let (whole, tasks, own) = match task.checked_sub(gathers) {
                None => (coming, gathers, task),
                Some(own) => (leaving, scatters, own),
            };
            let part = whole.map(|whole| whole.part(share(whole.picks.count(), tasks, own))).expect("it has tasks");
            // SAFETY: the caller's promise, and the tasks' rows are apart.
            unsafe {
                if task >= gathers {
                    outputs.iter().zip(0..).for_each(|(&output, column)| part.picks.scatter(part.rows(column), output));
                    return Ok(());
                }
                points.gather(part.picks, part.rows(POSITIONS));
                if with_indices {
                    let indices = std::slice::from_raw_parts_mut(part.rows(INDICES).first.cast(), part.picks.count());
                    part.picks.write_indices(indices);
                }
                inputs
                    .iter()
                    .zip(FIRST_INPUT..)
                    .for_each(|(&input, column)| part.picks.gather(input, part.rows(column)));
            }
            Ok(())
        });
    }
}
