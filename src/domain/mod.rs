//! Particles spread over ranks: balancing along the Hilbert curve, migration and halos.
//!
//! The host supplies a [`Transport`]. Each collective call reads its arguments inside an [agreement], so that a bad one
//! on one rank fails the call on all, and takes its memory before it writes to the caller's arrays.

mod agreement;
mod cuts;
mod halo;
mod lists;
mod migration;
mod particles;
mod route;
mod transport;
mod weights;
mod wrapping;

pub use particles::Particles;
pub use transport::{Callbacks, Transport};
pub use weights::Weights;

use crate::geometry::bounds::Bounds;
use crate::geometry::{Frame, Points, SimulationBox};
use crate::partition::Space;
use crate::runtime::{Context, Result, ensure, error};
use agreement::{Call, Fact, Facts};
use cuts::{Cuts, Scales, Survey};
use halo::{Halo, Lending};
use migration::Migration;
use particles::Coordinates;
use route::{Landing, Mail};
use std::sync::Arc;
use transport::MAX_MESSAGE_BYTES;
use weights::Loads;

/// How far the calls have come since the last balance or assignment began.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Unplanned,
    Planned,
    Migrated,
    WithHalo,
}

/// What a balance or an assignment is given.
pub struct Input<'a> {
    pub points: Points<'a>,
    pub simulation_box: SimulationBox,
    pub weights: Option<Weights<'a>>,
}

#[derive(Default)]
pub struct View {
    pub owned: usize,
    pub halo: usize,
    pub capacity: usize,
    pub leaving: usize,
    pub arriving: usize,
    pub peers: usize,
}

pub struct Domain {
    context: Arc<Context>,
    transport: Transport,
    stage: Stage,
    /// Present from the first balance that succeeds.
    cuts: Option<Cuts>,
    migration: Migration,
    halo: Halo,
    mail: Mail,
}

fn state_box(facts: &mut Facts, given: Option<&SimulationBox>) {
    // Adding zero makes -0.0 and 0.0 alike.
    let bits = |vector: [f64; 3]| vector.map(|part| (part + 0.0).to_bits());
    facts.state_digest(Fact::Box, given.map(|given| (bits(given.origin), given.vectors.map(bits), given.periodic)));
}

impl Domain {
    /// `read` gives the context and the most bytes in a message.
    pub fn new<'a>(mut transport: Transport, read: impl FnOnce() -> Result<(&'a Arc<Context>, usize)>) -> Result<Self> {
        let ((context, message_bytes), _) = transport.agree_on(Call::Create, |facts| {
            let (context, given) = read()?;
            ensure!(context.device().is_none(), Unavailable, "a domain works on host arrays; give it a CPU context");
            let bytes = if given == 0 { MAX_MESSAGE_BYTES } else { given };
            ensure!(
                (size_of::<i64>()..=MAX_MESSAGE_BYTES).contains(&bytes),
                InvalidArgument,
                "options.message_bytes is {bytes}; use 8 to {MAX_MESSAGE_BYTES}, or 0"
            );
            facts.state(Fact::MessageBytes, bytes as u32);
            Ok((Arc::clone(context), bytes))
        })?;
        transport.message_bytes = message_bytes;
        let (migration, halo, mail) = (Migration::new(), Halo::new(), Mail::new());
        Ok(Self { context, transport, stage: Stage::Unplanned, cuts: None, migration, halo, mail })
    }

    pub fn view(&self) -> View {
        let (migration, route) = (&self.migration, &self.halo.route);
        if self.stage == Stage::Unplanned {
            return View::default();
        }
        let (owned, leaving, arriving) = (migration.new_count, migration.leaving_count, migration.arriving_count());
        let view = View { owned, leaving, arriving, capacity: owned, ..View::default() };
        match self.stage {
            Stage::Planned => View { capacity: migration.capacity(), ..view },
            Stage::WithHalo => {
                let peers = route.peers().filter(|&peer| peer != self.transport.rank).count();
                View { halo: route.received_count(), capacity: owned + route.received_count(), peers, ..view }
            }
            _ => view,
        }
    }

    pub fn bytes_held(&self) -> usize {
        let plans = self.cuts.as_ref().map_or(0, Cuts::bytes_held) + self.migration.bytes_held();
        plans + self.halo.bytes_held() + self.mail.bytes_held()
    }

    pub fn balance<'a>(&mut self, read: impl FnOnce(&Context) -> Result<Input<'a>>) -> Result<()> {
        self.stage = Stage::Unplanned;
        let Self { context, transport, migration, .. } = self;
        let ((input, greatest_weight), facts) = transport.agree_on(Call::Balance, |facts| {
            let input = read(context)?;
            if input.points.count() > 0 {
                facts.state(Fact::Dimensions, input.points.dimensions() as u32);
            }
            facts.state(Fact::Scalar, input.points.scalar().bytes() as u32);
            facts.state(Fact::Weighted, input.weights.is_some().into());
            state_box(facts, Some(&input.simulation_box));
            let greatest_weight = input.weights.map_or(Ok(0.0), Weights::greatest)?;
            Ok((input, greatest_weight))
        })?;
        let points = &input.points;
        // With no particles anywhere, only the box's third axis can tell.
        let flat = input.simulation_box.vectors[2] == [0.0; 3];
        let dimensions = facts.get(Fact::Dimensions).unwrap_or(if flat { 2 } else { 3 });
        let (frame, bounds) = transport.agree(|| {
            let frame = Space::frame(&input.simulation_box, dimensions as usize)?;
            Ok((frame, Bounds::for_fitting(&frame, points, &context.executor())))
        })?;
        let survey = Survey { bounds, greatest_weight, count: points.count() as u64 }.join(transport)?;
        let space = transport.agree(|| {
            let space = Space::new(&frame, survey.bounds, 0.0)?;
            migration.begin(context, &space.grid, points).map(|()| space)
        })?;
        let loads = Loads::new(input.weights, survey.greatest_weight, survey.count);
        let cuts = Cuts::balance(space, survey.count, &mut Scales { context, transport, migration, points, loads })?;
        migration.plan(transport, &self.cuts.insert(cuts).owners)?;
        self.stage = Stage::Planned;
        Ok(())
    }

    pub fn assign<'a>(&mut self, read: impl FnOnce(&Context) -> Result<Input<'a>>) -> Result<()> {
        self.stage = Stage::Unplanned;
        let Self { context, transport, migration, cuts, .. } = self;
        let ((cuts, points), _) = transport.agree_on(Call::Assign, |facts| {
            let Input { points, simulation_box, .. } = read(context)?;
            let cuts = cuts.as_mut().ok_or_else(|| error!(InvalidArgument, "there are no cuts yet; balance first"))?;
            state_box(facts, Some(&simulation_box));
            cuts.check_points(&points)?;
            cuts.follow(&Space::frame(&simulation_box, cuts.dimensions())?)?;
            migration.begin(context, &cuts.tree.space.grid, &points)?;
            Ok((cuts, points))
        })?;
        cuts.find_occupants(&mut Scales { context, transport, migration, points: &points, loads: Loads::EQUAL })?;
        migration.plan(transport, &cuts.owners)?;
        self.stage = Stage::Planned;
        Ok(())
    }

    /// # Safety
    /// The particles' arrays have the room that they claim, and nothing else uses them meanwhile.
    pub unsafe fn migrate<'a>(&mut self, read: impl FnOnce(&Context) -> Result<Particles<'a>>) -> Result<()> {
        let Self { context, transport, migration, mail, stage, cuts, .. } = self;
        let ((positions, columns), _) = transport.agree_on(Call::Migrate, |facts| {
            let cuts = cuts.as_ref().filter(|_| *stage == Stage::Planned);
            let cuts =
                cuts.ok_or_else(|| error!(InvalidArgument, "no migration is planned; balance or assign first"))?;
            let particles = read(context)?;
            let points =
                particles.points.ok_or_else(|| error!(InvalidArgument, "points is NULL; positions migrate too"))?;
            let columns = particles.columns(context, cuts, migration.capacity(), facts)?;
            mail.reserve(&migration.route, &columns)?;
            Ok((Coordinates::of(&points, cuts.dimensions()), columns))
        })?;
        // SAFETY: the caller's promise, and the room is checked and reserved.
        unsafe {
            migration.wrapped.iter().for_each(|it| positions.update(it.index, |part, _| it.position[part]));
            mail.pack(&context.executor(), &migration.route, &columns);
            mail.deliver(&context.executor(), transport, &migration.route, &columns, Landing::At(migration.places()))?;
        }
        *stage = Stage::Migrated;
        // A first migration moves nearly everything, and its scratch would dwarf that of the later ones.
        if 4 * migration.leaving_count.max(migration.arriving_count()) > migration.capacity() {
            migration.release();
            *mail = Mail::new();
        }
        Ok(())
    }

    pub fn find_halo<'a>(&mut self, read: impl FnOnce(&Context) -> Result<Points<'a>>, width: f64) -> Result<()> {
        if self.stage == Stage::WithHalo {
            self.stage = Stage::Migrated;
        }
        let Self { context, transport, stage, cuts, .. } = self;
        let (rank, owned) = (transport.rank as u32, self.migration.new_count);
        let (lending, _) = transport.agree_on(Call::FindHalo, |facts| {
            let cuts = cuts.as_mut().filter(|_| *stage == Stage::Migrated);
            let cuts =
                cuts.ok_or_else(|| error!(InvalidArgument, "particles are not with their owners; migrate first"))?;
            let points = read(context)?;
            let count = points.count();
            ensure!(count >= owned, InvalidArgument, "points.count is {count}; this rank owns {owned} particles");
            cuts.check_points(&points.prefix(owned))?;
            facts.state_digest(Fact::Width, (width + 0.0).to_bits());
            Lending::find(context, cuts, rank, &points.prefix(owned), width)
        })?;
        self.halo.plan(transport, &lending, owned)?;
        *stage = Stage::WithHalo;
        Ok(())
    }

    /// `read` also gives the box, if it has changed.
    ///
    /// # Safety
    /// As for [`migrate`](Self::migrate).
    pub unsafe fn exchange<'a>(
        &mut self,
        read: impl FnOnce(&Context) -> Result<(Particles<'a>, Option<SimulationBox>)>,
    ) -> Result<()> {
        let Self { context, transport, halo, mail, stage, cuts, .. } = self;
        let owned = self.migration.new_count;
        let ((positions, columns, axes), _) = transport.agree_on(Call::Exchange, |facts| {
            let cuts = cuts.as_ref().filter(|_| *stage == Stage::WithHalo);
            let cuts = cuts.ok_or_else(|| error!(InvalidArgument, "no halo is planned; find the halo first"))?;
            let (particles, changed_box) = read(context)?;
            state_box(facts, changed_box.as_ref());
            let frame = changed_box.map(|given| Frame::new(&given, cuts.dimensions())).transpose()?;
            frame.iter().try_for_each(|frame| cuts.check_frame(frame))?;
            let columns = particles.columns(context, cuts, owned + halo.route.received_count(), facts)?;
            mail.reserve(&halo.route, &columns)?;
            let positions = particles.points.map(|points| Coordinates::of(&points, cuts.dimensions()));
            Ok((positions, columns, frame.map_or(cuts.tree.space.grid.axes, |frame| frame.axes)))
        })?;
        // SAFETY: the caller's promise, and the room is checked and reserved.
        unsafe {
            let records = mail.pack(&context.executor(), &halo.route, &columns);
            positions.iter().for_each(|positions| halo.shift(positions.at_end_of(records), &axes));
            mail.deliver(&context.executor(), transport, &halo.route, &columns, Landing::After(owned))
        }
    }
}
