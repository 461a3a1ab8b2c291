//! Lists whose length follows the input and is not known ahead. They fail with a status where a `Vec` would abort.

use crate::runtime::{Executor, Result, no_host_memory, share};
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
    let mut parts = executor.map(tasks, find).into_iter();
    let first = parts.next().expect("at least one part")?;
    parts.try_fold(first, |mut all, part| {
        let part = part?;
        all.try_reserve(part.len()).map_err(|_| no_host_memory(size_of_val(&all[..]) + size_of_val(&part[..])))?;
        all.extend(part);
        Ok(all)
    })
}

#[inline]
pub fn push<T>(list: &mut Vec<T>, item: T) -> Result<()> {
    list.try_reserve(1).map_err(|_| no_host_memory(2 * size_of_val(&list[..])))?;
    list.push(item);
    Ok(())
}
