//! How many particles a chunk may have.

use crate::runtime::{Error, MAX_COUNT, Result, ensure, error};

/// A chunk's arrays have room for a multiple of this many particles, which aligns each of them to as many bytes.
pub const ROOM_STEP: usize = 32;
/// The chunks in GPU memory at a time: one is worked on while the other is copied.
pub const SLOTS: usize = 2;

#[derive(Clone, Copy)]
pub struct Budget {
    pub max_particles: Option<u64>,
    pub max_bytes: Option<u64>,
    /// What a particle has in the streamed arrays, beside its position and its index.
    pub array_bytes: u64,
    /// What the caller's work on a chunk takes for each particle.
    pub scratch_bytes: u64,
}

/// The size of a budget, either way.
#[derive(Clone, Copy, Default)]
pub struct Size {
    pub particles: u64,
    pub bytes: u64,
}

impl Budget {
    pub fn check(&self) -> Result<()> {
        let given = self.max_particles.or(self.max_bytes).is_some();
        ensure!(given, InvalidArgument, "options.max_particles and options.max_bytes are both 0; set either or both");
        Ok(())
    }

    fn particle_bytes(&self, tuple_bytes: usize) -> u64 {
        SLOTS as u64 * ((tuple_bytes + size_of::<u64>()) as u64 + self.array_bytes) + self.scratch_bytes
    }

    /// Halo included. It is the same on every kind of context, so that the partition is.
    pub fn capacity(&self, tuple_bytes: usize) -> u64 {
        let fitting = |bytes: u64| bytes / self.particle_bytes(tuple_bytes) / ROOM_STEP as u64 * ROOM_STEP as u64;
        self.max_particles.into_iter().chain(self.max_bytes.map(fitting)).fold(MAX_COUNT, u64::min)
    }

    /// The least budget with this capacity.
    pub fn size_for(&self, particles: u64, tuple_bytes: usize) -> Size {
        let room = particles.next_multiple_of(ROOM_STEP as u64);
        Size { particles, bytes: room.saturating_mul(self.particle_bytes(tuple_bytes)) }
    }

    pub fn too_small(&self, needed: Size, cause: &str) -> Error {
        let limits =
            [("max_particles", self.max_particles, needed.particles), ("max_bytes", self.max_bytes, needed.bytes)];
        let remedies = Vec::from_iter(limits.into_iter().filter_map(|(name, given, needed)| {
            given.filter(|&given| given < needed).map(|given| format!("options.{name} from {given} to {needed}"))
        }));
        match needed.particles <= MAX_COUNT {
            true => error!(Limit, "the budget is too small: {cause}; raise {}", remedies.join(" and ")),
            false => error!(Limit, "no budget is enough: {cause}, and a chunk holds at most {MAX_COUNT} particles"),
        }
    }
}
