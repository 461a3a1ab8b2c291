//! One build or update on the GPU: which kernels run, and when the host waits.

use super::cuda::Builder;
use super::job::Outcome;
use super::{Input, Options, Outputs, Plan, Shape};
use crate::geometry::SimulationBox;
use crate::geometry::job::RawPoints;
use crate::runtime::cuda::{Gpu, Replay};
use crate::runtime::{Context, Result, error};
use std::sync::Arc;

/// The kernels between two waits.
#[derive(Clone, Copy, PartialEq)]
struct Stage {
    may_keep: bool,
    watches: bool,
    searches: bool,
    posts: bool,
}

/// All that a stage's jobs follow from. A buffer moves only when it grows, which shows in the bytes.
#[derive(PartialEq)]
struct Arguments {
    sets: [Option<RawPoints>; 2],
    shape: Shape,
    simulation_box: SimulationBox,
    bytes_held: usize,
}

pub struct Stepper {
    context: Arc<Context>,
    pub builder: Builder,
    /// A time step mostly has the same arguments as the last.
    arguments: Option<Arguments>,
    replays: Vec<(Stage, Replay)>,
}

impl Stepper {
    pub fn new(context: &Arc<Context>, gpu: &Gpu, options: &Options, outputs: &Outputs) -> Result<Self> {
        let builder = Builder::new(context, gpu, options, outputs)?;
        Ok(Self { context: Arc::clone(context), builder, arguments: None, replays: Vec::new() })
    }

    /// Enqueues the emptying of the list. It follows each failure and each change of the room.
    pub fn clear(&mut self, gpu: &Gpu, outputs: &Outputs) -> Result<()> {
        self.arguments = None;
        self.builder.clear(gpu, outputs)
    }

    /// Whether a step would rebuild. The list has a skin, and was built.
    pub fn is_stale(&self, gpu: &Gpu, plan: &Plan, input: &Input, outputs: &Outputs) -> Result<bool> {
        gpu.refuse_capture("wait")?;
        self.builder.check(gpu, plan, input, outputs)?;
        post_outcome(gpu, outputs)?;
        Ok(collect_outcome(gpu)?.stale == 1)
    }

    /// Gives the outcome if it waited, as it must to size the outputs.
    pub fn step(
        &mut self,
        gpu: &Gpu,
        plan: &Plan,
        input: &Input,
        outputs: &mut Outputs,
        may_keep: bool,
        waits: bool,
    ) -> Result<Option<Outcome>> {
        let (Plan { options, shape, .. }, waits) = (plan, waits || outputs.fixed_room.is_none());
        if waits {
            gpu.refuse_capture("wait")?;
        }
        outputs.offsets.reserve(shape.rows + 1)?;
        outputs.grow(options, shape.scalar, outputs.fixed_room.unwrap_or(0))?;
        let mut stage = Stage { may_keep, watches: true, searches: true, posts: waits };
        // Most updates keep the list, and then watching will do, unless images follow the particles.
        if waits && may_keep && !options.keep_images {
            self.enqueue(gpu, plan, input, outputs, Stage { searches: false, ..stage })?;
            let outcome = collect_outcome(gpu)?;
            if outcome.keep == 1 {
                return Ok(Some(outcome));
            }
            stage.watches = false;
        }
        self.enqueue(gpu, plan, input, outputs, stage)?;
        if !waits {
            return Ok(None);
        }
        let outcome = collect_outcome(gpu)?;
        if outcome.out_of_room == 1 {
            let entries = outcome.pairs_needed as usize;
            outputs.grow(options, shape.scalar, entries).map_err(|cause| {
                error!(OutOfMemory, "a cutoff and skin of {} give {entries} pairs: {cause}", options.radius())
            })?;
            self.builder.search(gpu, plan, input, outputs, false)?;
        }
        Ok(Some(outcome))
    }

    fn enqueue(&mut self, gpu: &Gpu, plan: &Plan, input: &Input, outputs: &Outputs, stage: Stage) -> Result<()> {
        let Self { context, builder, arguments, replays } = self;
        let now = Some(Arguments {
            sets: [Some(input.points.raw()), input.others.map(|others| others.raw())],
            shape: plan.shape,
            simulation_box: plan.lattice.fitted,
            bytes_held: builder.bytes() + outputs.bytes(),
        });
        if *arguments != now {
            replays.clear();
            *arguments = now;
        }
        let place = replays.iter().position(|(known, _)| *known == stage).unwrap_or_else(|| {
            replays.push((stage, Replay::new(context)));
            replays.len() - 1
        });
        let launch = || {
            if stage.watches {
                builder.watch(gpu, plan, input, outputs, stage.may_keep)?;
            }
            if stage.searches {
                builder.search(gpu, plan, input, outputs, stage.may_keep)?;
            }
            if stage.posts { post_outcome(gpu, outputs) } else { Ok(()) }
        };
        // SAFETY: the replay has seen only this stage, with these arguments.
        unsafe { replays[place].1.run(gpu, launch) }
    }
}

fn post_outcome(gpu: &Gpu, outputs: &Outputs) -> Result<()> {
    // SAFETY: the buffer holds one.
    unsafe { gpu.post(outputs.outcome.pointer().cast(), size_of::<Outcome>()) }
}

/// Also reports what kernels have found.
fn collect_outcome(gpu: &Gpu) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    // SAFETY: any bytes are an outcome.
    unsafe { gpu.collect((&raw mut outcome).cast(), size_of::<Outcome>()) }.map(|()| outcome)
}
