//! A neighbor list's life: building, keeping, and giving up its result.

use super::cuda_step::Stepper;
use super::job::Outcome;
use super::lattice::Deformation;
use super::{Input, Options, Outputs, Plan, cpu};
use crate::geometry::Scalar;
use crate::runtime::{Buffer, Context, Result, checked_count, ensure};
use std::mem::offset_of;
use std::sync::Arc;

/// Where the last result lies, in context memory. Arrays that were not asked for are null.
pub struct View {
    pub rows: usize,
    /// `None` if only the GPU knows.
    pub entries: Option<usize>,
    pub scalar: Scalar,
    pub index_base: u32,
    pub offsets: *const u64,
    pub indices: *const u32,
    pub images: *const i32,
    pub vectors: *const u8,
    pub distances: *const u8,
    pub pairs: *const u32,
    pub rebuilt: *const u32,
    pub out_of_room: *const u32,
    pub pairs_needed: *const u64,
}

enum Backend {
    Cpu(Box<cpu::Builder>),
    Cuda(Box<Stepper>),
}

pub struct NeighborList {
    context: Arc<Context>,
    options: Options,
    backend: Backend,
    outputs: Outputs,
    /// The `offsets` of an empty result, which survive a failure to grow the real ones.
    lone_offset: Buffer<u64>,
    /// The last build and its number of entries, unless it is known to have failed. On the GPU, the last call.
    built: Option<(Plan, Option<usize>)>,
}

impl NeighborList {
    pub fn new(context: &Arc<Context>, mut options: Options) -> Result<Self> {
        let Options { cutoff, skin, .. } = options;
        ensure!(
            (1e-149..1e149).contains(&cutoff),
            InvalidArgument,
            "cutoff is {cutoff:?}; give a positive, finite cutoff (1e-149 to 1e149)"
        );
        ensure!((0.0..1e149).contains(&skin), InvalidArgument, "options.skin is {skin:?}; give 0 or a positive length");
        // An update measures the pairs again, for which it needs their images.
        options.keep_images |= skin > 0.0 && options.measures();
        let (outputs, mut lone_offset, base) =
            (Outputs::new(context)?, Buffer::<u64>::new(context), u64::from(options.index_base));
        lone_offset.reserve(1)?;
        let backend = match context.gpu()? {
            Some(gpu) => {
                // SAFETY: both hold one offset.
                unsafe { gpu.copy_and_wait(lone_offset.pointer().cast(), (&raw const base).cast(), size_of::<u64>())? };
                Backend::Cuda(Box::new(Stepper::new(context, &gpu, &options, &outputs)?))
            }
            None => {
                lone_offset.slice_mut(1)[0] = base;
                Backend::Cpu(Box::new(cpu::Builder::new(context, options.radius())?))
            }
        };
        Ok(Self { context: Arc::clone(context), options, backend, outputs, lone_offset, built: None })
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Fixes the room for entries, and empties the result. After a failure the list sizes itself again.
    pub fn reserve(&mut self, count: u64, scalar: Scalar, entries: u64) -> Result<()> {
        let (count, entries) = (checked_count("count", count)?, entries as usize);
        let context = Arc::clone(&self.context);
        let gpu = context.gpu()?;
        gpu.as_ref().map_or(Ok(()), |gpu| gpu.refuse_capture("reserve"))?;
        let mut grow = || {
            self.outputs.offsets.reserve(count + 1)?;
            self.outputs.grow(&self.options, scalar, entries)?;
            match &mut self.backend {
                Backend::Cpu(_) => Ok(()),
                Backend::Cuda(stepper) => stepper.builder.reserve(count, scalar, entries),
            }
        };
        let grown = grow();
        self.outputs.fixed_room = grown.is_ok().then_some(entries);
        self.clear()?;
        gpu.map_or(Ok(()), |gpu| gpu.wait()).and(grown)
    }

    /// After a failure the result is stale or partial until [`clear`](Self::clear).
    pub fn build(&mut self, input: &Input) -> Result<()> {
        self.step(input, false, false).map(drop)
    }

    /// Says whether it rebuilt, which a GPU list with reserved room knows only if it `waits`. Fails as
    /// [`build`](Self::build) does.
    pub fn update(&mut self, input: &Input, waits: bool) -> Result<bool> {
        self.step(input, self.options.skin > 0.0, waits)
    }

    /// Whether [`update`](Self::update) would rebuild.
    pub fn is_stale(&self, input: &Input) -> Result<bool> {
        let plan = Plan::new(&self.options, input)?;
        match &self.backend {
            Backend::Cpu(builder) => {
                let deformation = deformation(&self.built, &plan);
                Ok(deformation.is_none_or(|by| builder.drift(&self.context, &by, input) == cpu::Drift::TooFar))
            }
            Backend::Cuda(_) if self.built.is_none() || self.options.skin == 0.0 => Ok(true),
            Backend::Cuda(stepper) => {
                stepper.is_stale(&self.context.gpu()?.expect("a CUDA context"), &plan, input, &self.outputs)
            }
        }
    }

    /// Leaves a valid result with nothing in it, under earlier views too.
    pub fn clear(&mut self) -> Result<()> {
        self.built = None;
        match &mut self.backend {
            Backend::Cpu(_) => {
                let offsets = &mut self.outputs.offsets;
                offsets.slice_mut(offsets.capacity()).fill(self.options.index_base.into());
                Ok(())
            }
            Backend::Cuda(stepper) => stepper.clear(&self.context.gpu()?.expect("a CUDA context"), &self.outputs),
        }
    }

    pub fn view(&self) -> View {
        let outputs = &self.outputs;
        let (rows, scalar, entries) = self
            .built
            .map_or((0, Scalar::F32, Some(0)), |(plan, entries)| (plan.shape.rows, plan.shape.scalar, entries));
        let outcome = |offset| outputs.outcome.pointer().wrapping_byte_add(offset).cast_const();
        View {
            rows,
            entries,
            scalar,
            index_base: self.options.index_base,
            offsets: if outputs.offsets.capacity() > 0 { &outputs.offsets } else { &self.lone_offset }.pointer(),
            indices: outputs.indices.pointer(),
            images: outputs.images.pointer().cast(),
            vectors: outputs.vectors.pointer(),
            distances: outputs.distances.pointer(),
            pairs: outputs.pairs.pointer().cast(),
            rebuilt: outcome(offset_of!(Outcome, rebuilt)).cast(),
            out_of_room: outcome(offset_of!(Outcome, out_of_room)).cast(),
            pairs_needed: outcome(offset_of!(Outcome, pairs_needed)).cast(),
        }
    }

    pub fn bytes_held(&self) -> usize {
        let scratch = match &self.backend {
            Backend::Cpu(builder) => builder.bytes(),
            Backend::Cuda(stepper) => stepper.builder.bytes(),
        };
        self.outputs.bytes() + self.lone_offset.bytes() + scratch
    }

    /// Builds, unless the list `may_keep` its rows and they still hold. Says whether it built.
    fn step(&mut self, input: &Input, may_keep: bool, waits: bool) -> Result<bool> {
        let (plan, outputs) = (Plan::new(&self.options, input)?, &mut self.outputs);
        let builder = match &mut self.backend {
            Backend::Cpu(builder) => builder,
            Backend::Cuda(stepper) => {
                let gpu = self.context.gpu()?.expect("a CUDA context");
                let outcome = stepper.step(&gpu, &plan, input, outputs, may_keep, waits)?;
                self.built = Some((plan, outcome.map(|outcome| outcome.pairs_needed as usize)));
                return Ok(outcome.is_none_or(|outcome| outcome.rebuilt == 1));
            }
        };
        if let Some(by) = deformation(&self.built, &plan).filter(|_| may_keep) {
            let drift = builder.drift(&self.context, &by, input);
            if drift != cpu::Drift::TooFar {
                outputs.outcome.slice_mut(1)[0].rebuilt = 0;
                return builder.refresh(&self.context, &by, drift, input, outputs).map(|()| false);
            }
        }
        (self.built, outputs.outcome.slice_mut(1)[0]) = (None, Outcome { rebuilt: 1, ..Outcome::default() });
        self.built = Some((plan, Some(builder.build(&self.context, &plan, input, outputs)?)));
        Ok(true)
    }
}

/// `None` if a list on the CPU must be rebuilt wherever the particles are.
fn deformation(built: &Option<(Plan, Option<usize>)>, now: &Plan) -> Option<Deformation> {
    let (then, _) = built.as_ref().filter(|(then, _)| then.shape == now.shape && now.options.skin > 0.0)?;
    Deformation::between(then, now)
}
