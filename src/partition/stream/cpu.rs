//! A stream on a CPU context: one chunk after another, gathered straight into its arrays.

use super::Run;
use super::columns::{Arena, POSITIONS, Staged};
use crate::geometry::{Real, Scalar};
use crate::partition::host::Picks;
use crate::partition::{Chunk, Space};
use crate::reorder::Rows;
use crate::runtime::{Executor, Result};
use std::ptr::null_mut;

/// The particles that are worth waking a thread for.
const GRAIN: usize = 1 << 14;

/// # Safety
/// `positions` holds the chunk's, as `[T; N]`.
unsafe fn shift<T: Real, const N: usize>(executor: &Executor, space: &Space, chunk: &Chunk, positions: Rows) {
    for (rows, image) in chunk.runs() {
        executor.run_in_parts(rows.len(), GRAIN, |range| {
            let first = positions.at(rows.start + range.start).cast::<[T; N]>();
            // SAFETY: the caller's promise, and the tasks' rows are apart.
            space.shift(unsafe { std::slice::from_raw_parts_mut(first, range.len()) }, image);
        });
    }
}

/// # Safety
/// The host arrays are checked, and `memory` has room for the largest chunk.
pub unsafe fn stream(run: &mut Run, mut memory: Arena) -> Result<()> {
    let [inbound, outbound] = run.transfer.widths().map(|widths| memory.columns(&widths, run.room));
    let (transfer, points) = (run.transfer, run.transfer.streamed.points);
    let shift = match (points.scalar(), points.dimensions()) {
        (Scalar::F32, 2) => shift::<f32, 2>,
        (Scalar::F32, _) => shift::<f32, 3>,
        (Scalar::F64, 2) => shift::<f64, 2>,
        (Scalar::F64, _) => shift::<f64, 3>,
    };
    for number in *run.complete..run.layout.chunk_count() {
        let chunk = run.layout.chunk(number);
        let owned = Picks::from_ascending(chunk.owned);
        // SAFETY: the caller's promise.
        unsafe {
            for (picks, first_row) in [(owned, 0), (Picks::Listed(chunk.halo), owned.count())] {
                transfer.exchange(Some(Staged { picks, columns: &inbound, first_row }), None);
            }
            if run.space.is_periodic() {
                shift(transfer.executor, &run.space, &chunk, inbound.0[POSITIONS]);
            }
            outbound.0.iter().for_each(|output| output.first.write_bytes(0, chunk.count() * output.bytes));
            run.process(chunk, &inbound, &outbound, null_mut())?;
            transfer.exchange(None, Some(Staged { picks: owned, columns: &outbound, first_row: 0 }));
        }
        run.finish_chunk()?;
    }
    Ok(())
}
