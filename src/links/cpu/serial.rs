//! One walk down each list. It is the fastest way for a pool that fits in the nearest caches, and the way to name the
//! exact node when the parallel path has met a flaw.

use super::{Counts, Flaw, Target, VISITED, is_node};
use crate::links::job::LINKS_END;

/// Walks the lists from `heads`, which come after those that `done` counts, and marks their links.
pub(super) fn walk(links: &mut [u32], heads: &[u32], done: &mut Counts, target: &mut Target) -> Result<(), Flaw> {
    let base = target.index_base;
    for &head in heads {
        let (list, first) = (done.lists, done.nodes);
        let (mut link, mut at) = (head, first);
        while is_node(link) {
            let node = link as usize;
            link = std::mem::replace(&mut links[node], VISITED);
            if link == VISITED {
                return Err(revisit(target, list, at, node));
            }
            target.order[at] = node as u32 + base;
            at += 1;
        }
        if link != LINKS_END {
            let last = target.order[first..at].last().map(|&node| (node - base) as usize);
            return Err(last.map_or(Flaw::BadHead { list }, |node| Flaw::BadLink { list, node }));
        }
        target.start[list + 1] = at as u32 + base;
        *done = Counts { lists: list + 1, nodes: at };
    }
    Ok(())
}

/// `list` has come to a node that is among the first `listed` in the order.
fn revisit(target: &Target, list: usize, listed: usize, node: usize) -> Flaw {
    let base = target.index_base;
    let at = target.order[..listed].iter().position(|&seen| seen == node as u32 + base).expect("it was visited");
    let owner = target.start[..=list].partition_point(|&start| (start - base) as usize <= at) - 1;
    if owner == list { Flaw::Cycle { list, node } } else { Flaw::SharedTail { lists: [owner, list], node } }
}
