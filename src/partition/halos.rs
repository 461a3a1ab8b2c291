//! Which parts need a particle as halo, and as which periodic image.
//!
//! Each leaf lists its *claims*: the boxes within it that another part, or an image of its own, reaches.

use super::job::{PartitionCells as Cells, PartitionClaim as Claim, PartitionLeaf};
use super::tree::Tree;
use crate::runtime::{Executor, share};
use std::collections::BTreeSet;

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
}

/// Adds to `claims` those on one leaf. Boxes of a group are joined where that adds no more than their own volume.
fn find_claims(tree: &Tree, parts: &[u32], leaf: usize, claims: &mut Vec<(usize, Group, Cells)>) {
    let (first, own) = (claims.len(), tree.leaves()[leaf].cells);
    tree.for_each_near(leaf, |other, image, _| {
        if parts[other] != NOBODY && (parts[other] != parts[leaf] || image != [0; 3]) {
            let group = Group { part: parts[other], image: image.map(|boxes| -boxes) };
            claims.push((leaf, group, own.meet(tree.within_reach(tree.leaves()[other].cells, image))));
        }
    });
    let volume = |cells: &Cells| (0..3).map(|axis| u64::from(cells.high[axis] - cells.low[axis]) + 1).product::<u64>();
    claims[first..].sort_by_key(|(_, group, cells)| (*group, std::cmp::Reverse(volume(cells))));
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
}

impl PartitionLeaf {
    #[inline(always)]
    pub fn may_claim(&self, spot: u32) -> bool {
        self.spots >> (spot & 63) & 1 == 1
    }
}

impl Halos {
    /// `parts` has the part of each leaf, or [`NOBODY`]. Only leaves that are `occupied` may be asked about.
    pub fn new(executor: &Executor, tree: &Tree, parts: &[u32], occupied: impl Fn(usize) -> bool + Sync) -> Self {
        let tasks = executor.threads_for(parts.len(), GRAIN);
        let found = executor.map(tasks, |task| {
            let mut claims = Vec::new();
            for leaf in share(parts.len(), tasks, task).filter(|&leaf| occupied(leaf)) {
                find_claims(tree, parts, leaf, &mut claims);
            }
            let mut groups = BTreeSet::new();
            groups.extend(claims.iter().map(|claim| claim.1));
            (claims, groups)
        });
        let groups = Vec::from_iter(found.iter().flat_map(|(_, groups)| groups).copied().collect::<BTreeSet<_>>());
        let mut pending = found.iter().flat_map(|(claims, _)| claims).peekable();
        let (mut leaves, mut claims) = (Vec::with_capacity(parts.len() + 1), Vec::new());
        for (leaf, &part) in parts.iter().chain(&[NOBODY]).enumerate() {
            let (first_claim, mut spots) = (u32::try_from(claims.len()).expect("fewer claims than bytes"), 0);
            while let Some(&(_, group, cells)) = pending.next_if(|claim| claim.0 == leaf) {
                spots |= tree.leaves()[leaf].spots(cells);
                claims.push(Claim { cells, group: groups.binary_search(&group).expect("listed above") as u32 });
            }
            leaves.push(PartitionLeaf { spots, part, first_claim });
        }
        Self { groups, leaves, claims }
    }

    /// They ascend by part.
    pub fn groups(&self) -> &[Group] {
        &self.groups
    }

    /// False for most particles that nobody needs.
    #[inline(always)]
    pub fn may_claim(&self, leaf: u32, spot: u32) -> bool {
        self.leaves[leaf as usize].may_claim(spot)
    }

    /// Calls `visit` once with the number of each group that needs a particle, in ascending order.
    #[inline(always)]
    pub fn for_each_group(&self, leaf: u32, cell: [u32; 3], mut visit: impl FnMut(u32)) {
        let [first, end] = [leaf, leaf + 1].map(|leaf| self.leaves[leaf as usize].first_claim as usize);
        let mut last = u32::MAX;
        for claim in &self.claims[first..end] {
            if claim.cells.holds(cell) & (claim.group != last) {
                last = claim.group;
                visit(last);
            }
        }
    }
}
