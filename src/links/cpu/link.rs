//! Arrays back to `heads` and `next`.

use super::{GRAIN, Marks};
use crate::links::IndexLists;
use crate::links::job::{LINKS_BAD_ORDER, LINKS_BAD_START, LINKS_REPEATED_NODE};
use crate::runtime::{Executor, Fault, share, simd};

/// How many nodes ahead a scattered write is announced.
const LOOKAHEAD: usize = 32;

/// Gives the least fault, as the kernel does. `marks` are clear.
pub(super) fn check(
    executor: &Executor,
    start: &[u32],
    order: &[u32],
    to: &IndexLists,
    marks: Marks,
) -> Result<(), Fault> {
    let (links, base) = (&to.0, to.0.index_base);
    let mut allowed = base..=base;
    for (list, &offset) in start.iter().enumerate() {
        if !allowed.contains(&offset) {
            let limits = u64::from(*allowed.start()) << 32 | u64::from(*allowed.end());
            return Err(links.fault(LINKS_BAD_START, list, [offset.into(), limits]));
        }
        allowed = offset..=order.len() as u32 + base;
    }
    let listed = (allowed.start() - base) as usize;
    let repeat = |node| links.fault(LINKS_REPEATED_NODE, node, [0; 2]);
    let outcome = executor.try_run(marks.tasks, |task| {
        let (links, layer, mut repeated) = (to.arrays(), marks.layer(task), None);
        for at in share(listed, marks.tasks, task) {
            let node = order[at].wrapping_sub(base);
            if node >= links.count || node == links.end_node {
                return Err(links.fault(LINKS_BAD_ORDER, at, [order[at].into(), links.count.into()]));
            }
            if layer.set(node) {
                repeated = Some(node.min(repeated.unwrap_or(node)));
            }
        }
        repeated.map_or(Ok(()), |node| Err(links.fault(LINKS_REPEATED_NODE, node as usize, [0; 2])))
    });
    outcome.err().into_iter().chain(marks.merge(executor).map(repeat)).min().map_or(Ok(()), Err)
}

/// Chains all the nodes, then cuts the chain after each list.
///
/// # Safety
/// [`check`] has passed, and the links are writable.
pub(super) unsafe fn write(executor: &Executor, start: &[u32], order: &[u32], to: &IndexLists) {
    let (base, list_count) = (to.0.index_base, start.len() - 1);
    let chained = ((start[list_count] - base) as usize).saturating_sub(1);
    let tasks = executor.threads_for(chained, GRAIN);
    executor.run(tasks, |task| {
        let next = to.0.next;
        for at in share(chained, tasks, task) {
            simd::prefetch_for_write(next.at((order[chained.min(at + LOOKAHEAD)] - base) as usize));
            // SAFETY: each node is in range, and in `order` once.
            unsafe { to.write_raw(next, (order[at] - base) as usize, order[at + 1].into()) };
        }
    });
    let tasks = executor.threads_for(list_count, GRAIN);
    executor.run(tasks, |task| {
        let links = &to.0;
        for list in share(list_count, tasks, task) {
            let nodes = &order[(start[list] - base) as usize..(start[list + 1] - base) as usize];
            // SAFETY: as above, and each list is one task's.
            unsafe {
                if !links.heads.first.is_null() {
                    to.write_raw(links.heads, list, nodes.first().map_or(links.end, |&head| head.into()));
                }
                if let Some(&last) = nodes.last() {
                    to.write_raw(links.next, (last - base) as usize, links.end);
                }
            }
        }
    });
}
