//! Lists whose length follows the input and is not known ahead.

use crate::runtime::{Executor, Result, share, vectors};
use std::ops::Range;

/// The points that are worth waking a thread for.
const GRAIN: usize = 1 << 15;

/// What the tasks find in their parts of `0..count`, in order; or the error of the first part that fails.
pub fn gather<T: Copy + Send + Sync>(
    executor: &Executor,
    count: usize,
    task: impl Fn(Range<usize>, &mut Vec<T>) -> Result<()> + Sync,
) -> Result<Vec<T>> {
    let tasks = executor.threads_for(count, GRAIN);
    let find = |part| {
        let mut found = Vec::new();
        task(share(count, tasks, part), &mut found).map(|()| found)
    };
    vectors::joined(executor.map(tasks, find))
}
