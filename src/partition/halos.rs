//! Which parts need a particle as halo, and as which periodic image.
//!
//! Each leaf lists its *claims*: the boxes within it that another part, or an image of its own, reaches.

use super::job::{PartitionCells as Cells, PartitionClaim as Claim, PartitionLeaf};
use super::tree::{Leaf, Tree};
use crate::runtime::{Executor, Result, share, vectors};

/// The part of a leaf that needs no halo.
pub const NOBODY: u32 = u32::MAX;
/// Past this many claims of one group on a leaf, another joins the one that it enlarges least.
const MOST_CLAIMS: usize = 8;
/// The leaves that are worth waking a thread for.
const GRAIN: usize = 1 << 10;

/// The halo particles that a part gets at their wrapped positions plus `image` boxes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Group {
    pub part: u32,
    pub image: [i32; 3],
}

pub struct Halos {
    groups: Vec<Group>,
    /// With one more at the end, where the last leaf's claims end.
    pub(super) leaves: Vec<PartitionLeaf>,
    /// A leaf's claims ascend by group.
    pub(super) claims: Vec<Claim>,
    /// For the CPU, by node: a leaf's part, and a bit for each of its zones that a claim touches.
    pub(super) summaries: Vec<[u32; 2]>,
    /// Likewise, where its claims begin and end.
    pub(super) claims_of_node: Vec<[u32; 2]>,
    pub(super) reach: [i32; 3],
}

// SAFETY: seven words.
unsafe impl bytemuck::Zeroable for Claim {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Claim {}

/// Along one axis, 0 for a cell within reach of its leaf's lower face, else 2 within reach of the upper, else 1. The
/// three axes make 27 *zones*, x highest.
#[inline(always)]
pub(super) fn zone(cell: u32, shift: u32, reach: i32) -> u32 {
    let last = !u32::MAX.wrapping_shl(shift);
    u32::from((cell & last) as i32 >= reach) << u32::from(((!cell & last) as i32) < reach)
}

/// A bit for each zone that `cells`, which lie in the leaf, touch, even if they are taken for `slack` higher.
fn zones(leaf: &Leaf, cells: Cells, reach: [i32; 3], slack: u32) -> u32 {
    let along = |axis: usize, apart: u32| {
        let highest = cells.high[axis].saturating_add(slack).min(cells.high[axis] | ((1 << leaf.shift) - 1));
        let [first, last] = [cells.low[axis], highest].map(|cell| zone(cell, leaf.shift, reach[axis]));
        (first..=last).map(|zone| 1 << (zone * apart)).sum::<u32>()
    };
    along(0, 9) * along(1, 3) * along(2, 1)
}

/// Adds to `claims` those on one leaf. Boxes of a group are joined where that adds no more than their own volume.
fn find_claims(tree: &Tree, parts: &[u32], leaf: usize, claims: &mut Vec<(usize, Group, Cells)>) -> Result<()> {
    let (first, own, mut outcome) = (claims.len(), tree.leaves()[leaf].cells, Ok(()));
    tree.for_each_near(leaf, |other, image, _| {
        if parts[other] != NOBODY && (parts[other] != parts[leaf] || image != [0; 3]) {
            let group = Group { part: parts[other], image: image.map(|boxes| -boxes) };
            let cells = own.meet(tree.within_reach(tree.leaves()[other].cells, image));
            vectors::push_or_note(claims, (leaf, group, cells), &mut outcome);
        }
    });
    let volume = |cells: &Cells| (0..3).map(|axis| u64::from(cells.high[axis] - cells.low[axis]) + 1).product::<u64>();
    claims[first..].sort_unstable_by_key(|(_, group, cells)| (*group, std::cmp::Reverse(volume(cells))));
    let (mut kept, mut group_start) = (first, first);
    for at in first..claims.len() {
        let (_, group, cells) = claims[at];
        if claims[group_start].1 != group {
            group_start = kept;
        }
        let growth = |other: Cells| volume(&other.hull(cells)) - volume(&other);
        let nearest = (group_start..kept).map(|earlier| (growth(claims[earlier].2), earlier)).min();
        match nearest.filter(|&(growth, _)| growth <= volume(&cells) || kept - group_start == MOST_CLAIMS) {
            Some((_, earlier)) => claims[earlier].2 = claims[earlier].2.hull(cells),
            None => (claims[kept], kept) = (claims[at], kept + 1),
        }
    }
    claims.truncate(kept);
    outcome
}

fn distinct(groups: impl Iterator<Item = Group>) -> Result<Vec<Group>> {
    let mut groups = vectors::collect(groups)?;
    groups.sort_unstable();
    groups.dedup();
    Ok(groups)
}

impl Halos {
    /// `parts` has the part of each leaf, or [`NOBODY`]. Only leaves that are `occupied` may be asked about.
    pub fn new(
        executor: &Executor,
        tree: &Tree,
        parts: &[u32],
        occupied: impl Fn(usize) -> bool + Sync,
    ) -> Result<Self> {
        let tasks = executor.threads_for(parts.len(), GRAIN);
        let found = executor.map(tasks, |task| {
            let mut claims = Vec::new();
            for leaf in share(parts.len(), tasks, task).filter(|&leaf| occupied(leaf)) {
                find_claims(tree, parts, leaf, &mut claims)?;
            }
            distinct(claims.iter().map(|claim| claim.1)).map(|groups| (claims, groups))
        });
        let found = found.into_iter().collect::<Result<Vec<_>>>()?;
        let groups = distinct(found.iter().flat_map(|(_, groups)| groups).copied())?;
        let slack = tree.space.slack();
        let reach = tree.space.reach.map(|reach| (reach + i64::from(slack)).min(i32::MAX.into()) as i32);
        let numbered = executor.map(tasks, |task| {
            let number = |&(_, group, cells): &(usize, Group, Cells)| Claim {
                cells,
                group: groups.binary_search(&group).expect("listed above") as u32,
            };
            let of_leaves = found[task].0.chunk_by(|a, b| a.0 == b.0).map(|own| {
                let leaf = &tree.leaves()[own[0].0];
                (own[0].0, own.len(), own.iter().fold(0, |all, claim| all | zones(leaf, claim.2, reach, slack)))
            });
            Ok((vectors::collect(found[task].0.iter().map(number))?, vectors::collect(of_leaves)?))
        });
        let (numbered, mut claims) = (numbered.into_iter().collect::<Result<Vec<_>>>()?, Vec::new());
        vectors::reserve(&mut claims, numbered.iter().map(|(claims, _)| claims.len()).sum())?;
        numbered.iter().for_each(|(own, _)| claims.extend_from_slice(own));
        assert!(u32::try_from(claims.len()).is_ok(), "fewer claims than bytes");
        let (mut pending, mut end) = (numbered.iter().flat_map(|(_, of_leaves)| of_leaves).peekable(), 0);
        let mut summaries = vectors::filled([NOBODY, 0], tree.nodes.len())?;
        let (mut claims_of_node, mut leaves) = (vectors::filled([0; 2], tree.nodes.len())?, Vec::new());
        vectors::reserve(&mut leaves, parts.len() + 1)?;
        for (number, (leaf, &part)) in tree.leaves().iter().zip(parts).enumerate() {
            let (_, count, zones) = pending.next_if(|own| own.0 == number).copied().unwrap_or_default();
            leaves.push(PartitionLeaf { part, first_claim: end });
            summaries[leaf.node as usize] = [part, zones];
            claims_of_node[leaf.node as usize] = [end, end + count as u32];
            end += count as u32;
        }
        leaves.push(PartitionLeaf { part: NOBODY, first_claim: end });
        Ok(Self { groups, leaves, claims, summaries, claims_of_node, reach })
    }

    /// They ascend by part.
    pub fn groups(&self) -> &[Group] {
        &self.groups
    }
}
