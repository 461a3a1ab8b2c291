//! Plans which particles leave, and where those that arrive go. Only what must move does.

use super::lists::gather;
use super::route::{Route, starts};
use super::transport::Transport;
use super::wrapping::{self, Wrapped};
use crate::geometry::{Grid, Points};
use crate::partition::{Locator, Tree};
use crate::runtime::vectors::push;
use crate::runtime::{Buffer, Context, Result, SharedSlice, checked_count};

pub struct Migration {
    /// The leaf of each particle, where it will lie.
    leaves: Buffer<u32>,
    pub wrapped: Vec<Wrapped>,
    pub route: Route,
    /// The element that each received record goes to.
    places: Buffer<u32>,
    pub old_count: usize,
    pub new_count: usize,
    pub leaving_count: usize,
}

impl Migration {
    pub fn new() -> Self {
        let (leaves, wrapped, route, places) = (Buffer::host(), Vec::new(), Route::new(), Buffer::host());
        Self { leaves, wrapped, route, places, old_count: 0, new_count: 0, leaving_count: 0 }
    }

    pub fn places(&self) -> &[u32] {
        self.places.slice(self.route.received_count())
    }

    pub fn arriving_count(&self) -> usize {
        self.new_count + self.leaving_count - self.old_count
    }

    /// The elements that each array needs room for.
    pub fn capacity(&self) -> usize {
        self.old_count.max(self.new_count)
    }

    pub fn bytes_held(&self) -> usize {
        self.leaves.bytes()
            + self.places.bytes()
            + self.wrapped.capacity() * size_of::<Wrapped>()
            + self.route.bytes_held()
    }

    /// Frees all but the counts.
    pub fn release(&mut self) {
        let Self { old_count, new_count, leaving_count, .. } = *self;
        *self = Self { old_count, new_count, leaving_count, ..Self::new() };
    }

    /// Takes room for these points, and finds those to wrap.
    pub fn begin(&mut self, context: &Context, grid: &Grid, points: &Points) -> Result<()> {
        self.old_count = points.count();
        self.leaves.reserve(points.count())?;
        self.wrapped = gather(&context.executor(), points.count(), |range, found| {
            wrapping::for_each_outside(grid, points, range, |wrapped| push(found, wrapped))
        })?;
        Ok(())
    }

    /// Gives the leaf of each of the points that it [began](Self::begin) with.
    pub fn locate(&mut self, context: &Context, tree: &Tree, points: &Points) -> Result<&[u32]> {
        let leaves = self.leaves.slice_mut(points.count());
        let shared = SharedSlice::new(leaves);
        gather::<()>(&context.executor(), points.count(), |range, _| {
            Locator::new(tree, points).for_each(range, 0, |batch| {
                // SAFETY: the tasks' ranges do not overlap.
                batch.look_up(tree.nodes(), unsafe { shared.part(batch.range.clone()) });
            })
        })?;
        // Rounding can take a wrapped position into another leaf.
        let wrapped = wrapping::as_points(context, &self.wrapped, tree.space.dimensions() as usize)?;
        Locator::new(tree, &wrapped).for_each(0..wrapped.count(), 0, |batch| {
            let wrapped = self.wrapped[batch.range.clone()].iter().enumerate();
            wrapped.for_each(|(at, it)| leaves[it.index] = tree.nodes()[batch.node(at)]);
        })?;
        Ok(leaves)
    }

    /// Lays the route for the particles that were last [located](Self::locate). Collective.
    pub fn plan(&mut self, transport: &mut Transport, owners: &[u32]) -> Result<()> {
        let (rank, leaves) = (transport.rank, self.leaves.slice(self.old_count));
        let owner = |index: usize| owners[leaves[index] as usize] as usize;
        let leavers = || (0..leaves.len()).filter(|&index| owner(index) != rank);
        let (mut sent, mut received) = (vec![0; transport.rank_count], vec![0; transport.rank_count]);
        leavers().for_each(|index| sent[owner(index)] += 1);
        transport.all_to_all(&sent, &mut received)?;
        transport.agree(|| {
            self.leaving_count = sent.iter().sum::<u64>() as usize;
            let new_count = (self.old_count - self.leaving_count) as u64 + received.iter().sum::<u64>();
            self.new_count = checked_count("the number of particles that this rank would own", new_count)?;
            // Those that stay but lie past the new end travel like arrivals, to the places that are left.
            let moves = |index: usize| owner(index) != rank || index >= self.new_count;
            sent[rank] = (self.new_count..self.old_count).filter(|&index| owner(index) == rank).count() as u64;
            received[rank] = sent[rank];
            let landing = received.iter().sum::<u64>() as usize;
            self.places.reserve(landing)?;
            let (picks, mut next) = (self.route.lay(&sent, &received)?, starts(&sent));
            let mut places = self.places.slice_mut(landing).iter_mut();
            for index in (0..self.old_count).filter(|&index| moves(index)) {
                picks[next[owner(index)]] = index as u32;
                next[owner(index)] += 1;
                if index < self.new_count {
                    *places.next().expect("a record for each place") = index as u32;
                }
            }
            places.zip(self.old_count..).for_each(|(place, index)| *place = index as u32);
            Ok(())
        })
    }
}
