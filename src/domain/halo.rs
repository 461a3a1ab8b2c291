//! Plans which owned particles each rank gets as its halo, and at which periodic images.

use super::cuts::Cuts;
use super::lists::gather;
use super::particles::Coordinates;
use super::route::{Route, starts};
use super::transport::Transport;
use super::wrapping::for_each_outside;
use crate::geometry::layout::cellfold_grid_axis as Axis;
use crate::geometry::{Points, dot};
use crate::neighbors::Allowance;
use crate::partition::{Classifier, Entry, Group, Halos, Located, Locator, Space};
use crate::runtime::vectors::push;
use crate::runtime::{Context, Error, Result, checked_count, error};
use std::ops::Range;

/// The least that a halo particle takes: its claim, its pick, and a position on each side and in an array.
const BYTES_A_PARTICLE: usize = 36;

/// What one rank lends to others, and to itself.
pub struct Lending {
    groups: Vec<Group>,
    /// In the particles' order.
    claims: Vec<Entry>,
    allowance: Allowance,
}

fn strayed(index: usize) -> Error {
    error!(
        InvalidData,
        "point {index} (counting from 0) has left this rank's part of the box; assign or balance, and migrate, first"
    )
}

impl Lending {
    /// `points` are this rank's own.
    pub fn find(context: &Context, cuts: &mut Cuts, rank: u32, points: &Points, width: f64) -> Result<Self> {
        ensure_width(width)?;
        cuts.tree.space = Space::over(cuts.tree.space.grid, width)?;
        let (tree, occupants, executor) = (&cuts.tree, &cuts.occupants, context.executor());
        // A width in the wrong unit is refused before its images are listed.
        let copies = |axis: &Axis| if axis.periodic == 1 { (2.0 * width / axis.height).floor().max(1.0) } else { 1.0 };
        let fewest = points.count() as f64 * (tree.space.grid.axes.iter().map(copies).product::<f64>() - 1.0);
        let allowance = Allowance::new(width, 0);
        allowance.check(fewest, "halo particles", BYTES_A_PARTICLE)?;

        let halos = Halos::new(&executor, tree, occupants, |leaf| occupants[leaf] == rank)?;
        let claims = gather(&executor, points.count(), |range, claims| {
            let (mut classifier, mut outcome) = (Classifier::new(&halos), Ok(()));
            let mut claim = |batch: &Located| {
                for_each_outside(&tree.space.grid, points, batch.range.clone(), |outside| Err(strayed(outside.index)))?;
                let (owners, found) = classifier.classify(batch)?;
                match owners.iter().position(|&owner| owner != rank) {
                    Some(at) => Err(strayed(batch.range.start + at)),
                    None => found.iter().try_for_each(|&entry| push(claims, entry)),
                }
            };
            Locator::new(tree, points).for_each(range, 0, |batch| {
                if outcome.is_ok() {
                    outcome = claim(batch);
                }
            })?;
            outcome
        })?;
        Ok(Self { groups: halos.groups().to_vec(), claims, allowance })
    }
}

fn ensure_width(width: f64) -> Result<()> {
    Space::check_halo(width)
        .map_err(|_| error!(InvalidArgument, "width is {width:?}; give 0 or a positive, finite length"))
}

pub struct Halo {
    pub route: Route,
    /// The sent records that are periodic images.
    images: Vec<(Range<usize>, [i32; 3])>,
}

impl Halo {
    pub fn new() -> Self {
        Self { route: Route::new(), images: Vec::new() }
    }

    pub fn bytes_held(&self) -> usize {
        self.route.bytes_held() + size_of_val(&self.images[..])
    }

    /// Lays the route: by rank, then by image, then in the owner's order. Collective.
    pub fn plan(&mut self, transport: &mut Transport, lending: &Lending, owned_count: usize) -> Result<()> {
        let Lending { groups, claims, allowance } = lending;
        let mut sizes = vec![0; groups.len()];
        claims.iter().for_each(|claim| sizes[claim.group as usize] += 1);
        let (mut sent, mut received) = (vec![0; transport.rank_count], vec![0; transport.rank_count]);
        groups.iter().zip(&sizes).for_each(|(group, size)| sent[group.part as usize] += size);
        transport.all_to_all(&sent, &mut received)?;
        transport.agree(|| {
            let count = received.iter().sum::<u64>();
            checked_count("the number of owned and halo particles", owned_count as u64 + count)?;
            allowance.check(count as f64, "halo particles", BYTES_A_PARTICLE)?;
            let (picks, mut next) = (self.route.lay(&sent, &received)?, starts(&sizes));
            let records = next.iter().zip(&sizes).map(|(&start, &size)| start..start + size as usize);
            let images = records.zip(groups.iter().map(|group| group.image));
            self.images = images.filter(|(records, image)| !records.is_empty() && *image != [0; 3]).collect();
            for claim in claims {
                picks[next[claim.group as usize]] = claim.particle;
                next[claim.group as usize] += 1;
            }
            Ok(())
        })
    }

    /// Moves the positions in the sent records to their images.
    ///
    /// # Safety
    /// `records` are those of the route.
    pub unsafe fn shift(&self, records: Coordinates, axes: &[Axis; 3]) {
        for (range, image) in &self.images {
            let shift = [0, 1, 2].map(|part| dot(image.map(f64::from), axes.each_ref().map(|axis| axis.vector[part])));
            // SAFETY: the caller's promise.
            range.clone().for_each(|record| unsafe { records.update(record, |part, value| value + shift[part]) });
        }
    }
}
