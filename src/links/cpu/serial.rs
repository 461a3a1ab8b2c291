//! One walk down each list, after another. It is the fastest way where the processor can foresee the walk, and the way to
//! name the exact node when another has met a flaw.

use super::marks::Marks;
use super::{Counts, Flaw, Heads, Pool, Target, VISITED, is_node};
use crate::links::job::LINKS_END;
use crate::runtime::{Buffer, Executor, share, simd};
use fearless_simd::dispatch;

const BATCH: usize = 256;
const BLOCK: usize = 32;
const SAMPLED_NODES: usize = 128;
const MOST_TURNS: usize = 1;
const SAMPLED_LISTS: usize = 16;
/// Of a sampled list.
const SAMPLED_STEPS: u32 = 8;
/// A step this short stays within a cache line or goes to the next.
const NEAR: u32 = 16;
/// Of a pool whose random reads a processor overlaps well enough by itself.
const MOST_NEAR_NODES: usize = 1 << 20;

/// Links of 32 bits in one array, whose nodes count from `base`. `end` is no node.
#[derive(Clone, Copy)]
pub struct Packed<'a> {
    pub links: &'a [u32],
    pub base: u32,
    pub end: u32,
}

/// Whether a sample shows lists that go from each node to one beside it, or equally short ones in a cached pool.
pub(super) fn is_foreseeable(heads: Heads) -> bool {
    let (mut lengths, mut steps, mut far_steps) = ([0; SAMPLED_LISTS], 0, 0);
    for (sample, length) in lengths.iter_mut().enumerate() {
        let mut link = [LINKS_END];
        heads.read(share(heads.count, SAMPLED_LISTS, sample).start, &mut link);
        while is_node(link[0]) && *length <= SAMPLED_STEPS {
            let [node] = link;
            heads.pool.read_next(node as usize, &mut link);
            steps += u32::from(is_node(link[0]));
            far_steps += u32::from(is_node(link[0]) && link[0].abs_diff(node) > NEAR);
            *length += 1;
        }
    }
    let are_equally_short = lengths.iter().all(|&length| length == lengths[0] && length <= SAMPLED_STEPS);
    (steps > 0 && 8 * far_steps <= steps) || (are_equally_short && heads.pool.count() <= MOST_NEAR_NODES)
}

/// Whether nearly all of a sample of the pool link to a node right beside them.
pub(super) fn is_straight(pool: &dyn Pool) -> bool {
    let turns = |&sample: &usize| {
        let (nodes, mut link) = (share(pool.count(), SAMPLED_NODES, sample), [LINKS_END]);
        let node = nodes.start + sample * sample % nodes.len();
        pool.read_next(node, &mut link);
        link[0].abs_diff(node as u32) != 1
    };
    (0..SAMPLED_NODES).filter(turns).nth(MOST_TURNS).is_none()
}

/// Writes the nodes from `node` on, a block at a time, while each links to the one `step` beyond it. Gives their number.
#[inline(never)]
fn go_straight(Packed { links, base, .. }: Packed, node: u32, step: i32, order: &mut [u32], index_base: u32) -> usize {
    dispatch!(simd::level(), _simd => {
        let (mut node, mut written) = (node, 0);
        for order in order.as_chunks_mut::<BLOCK>().0 {
            let (lowest, after) = (node.min(node.wrapping_add_signed(step * (BLOCK as i32 - 1))), node.wrapping_add_signed(step * BLOCK as i32));
            let Some(block) = links.get(lowest as usize..).and_then(<[u32]>::first_chunk::<BLOCK>) else { break };
            let first_link = (lowest + base).wrapping_add_signed(step);
            let strays = (0..BLOCK).fold(0, |strays, at| strays | block[at] ^ first_link.wrapping_add(at as u32));
            if strays != 0 || after as usize >= links.len() {
                break;
            }
            *order = std::array::from_fn(|at| (node + index_base).wrapping_add_signed(step * at as i32));
            (node, written) = (after, written + BLOCK);
        }
        written
    })
}

/// Leaves the links as they are, and gives `None` if the lists have a flaw. `STRAIGHT` looks for nodes that follow each
/// other in the pool.
#[inline(never)]
pub(super) fn walk<const STRAIGHT: bool>(
    packed @ Packed { links, base, end }: Packed,
    heads: Heads,
    (executor, marks): (&Executor, &mut Buffer<u32>),
    target: &mut Target,
) -> Option<Counts> {
    let (index_base, order) = (target.index_base, &mut *target.order);
    let (mut batch, mut at, mut past_last, mut lasts_ascend) = ([0; BATCH], 0, 0, true);
    for (number, ends) in target.start[1..=heads.count].chunks_mut(BATCH).enumerate() {
        let batch = &mut batch[..ends.len()];
        heads.read(number * BATCH, batch);
        for (&head, list_end) in batch.iter().zip(ends) {
            if let Some(&(mut link)) = links.get(head as usize) {
                let mut node = head;
                loop {
                    let step = link.wrapping_sub(base).wrapping_sub(node) as i32;
                    if STRAIGHT && at % BLOCK == 0 && matches!(step, -1 | 1) {
                        let written = go_straight(packed, node, step, &mut order[at..], index_base);
                        (at, node) = (at + written, node.wrapping_add_signed(step.wrapping_mul(written as i32)));
                        link = links[node as usize];
                    }
                    // A cycle ends here, when it has filled the order.
                    *order.get_mut(at)? = node + index_base;
                    at += 1;
                    let Some(&after) = links.get(link.wrapping_sub(base) as usize) else { break };
                    (node, link) = (link.wrapping_sub(base), after);
                }
                (link == end).then_some(())?;
                (lasts_ascend, past_last) = (lasts_ascend & (node >= past_last), node + 1);
            } else if head != LINKS_END {
                return None;
            }
            *list_end = at as u32 + index_base;
        }
    }
    // Lists that meet anywhere end at the same node.
    if !lasts_ascend {
        let last_nodes = Marks::cleared(marks, executor, links.len(), 0).layer(0);
        for ends in target.start[..=heads.count].windows(2).filter(|ends| ends[0] < ends[1]) {
            (!last_nodes.set(order[(ends[1] - index_base) as usize - 1] - index_base)).then_some(())?;
        }
    }
    Some(Counts { lists: heads.count, nodes: at })
}

/// As [`walk`], but marks the links, and so finds the first flaw.
pub(super) fn walk_and_mark(links: &mut [u32], heads: Heads, target: &mut Target) -> Result<Counts, Flaw> {
    let (base, mut at) = (target.index_base, 0);
    for list in 0..heads.count {
        let (first, mut head) = (at, [0]);
        heads.read(list, &mut head);
        let [mut link] = head;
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
    }
    let missed = |&node: &usize| links[node] != VISITED && node as u32 != heads.pool.end_node();
    let headless = heads.found.and_then(|_| (0..links.len()).find(missed));
    headless.map_or(Ok(Counts { lists: heads.count, nodes: at }), |node| Err(Flaw::HeadlessCycle { node }))
}

/// `list` has come to a node that is among the first `listed` in the order.
fn revisit(target: &Target, list: usize, listed: usize, node: usize) -> Flaw {
    let base = target.index_base;
    let at = target.order[..listed].iter().position(|&seen| seen == node as u32 + base).expect("it was visited");
    let owner = target.start[..=list].partition_point(|&start| (start - base) as usize <= at) - 1;
    if owner == list { Flaw::Cycle { list, node } } else { Flaw::SharedTail { lists: [owner, list], node } }
}
