//! Cell lists on the GPU.

use super::{Build, FAULTS, Outputs, Room};
use crate::runtime::cuda::Gpu;
use crate::runtime::{Context, Result, error};
use std::sync::Arc;

pub struct Builder;

impl Builder {
    pub fn new(_context: &Arc<Context>, gpu: &Gpu) -> Result<Self> {
        gpu.fault_sink(&FAULTS);
        Err(error!(Unavailable, "cell lists do not run on the GPU yet; use a CPU context"))
    }

    pub fn reserve(&mut self, _room: Room) -> Result<()> {
        unreachable!()
    }

    pub fn bytes(&self) -> usize {
        unreachable!()
    }

    pub fn build(&mut self, _gpu: &Gpu, _build: &Build, _outputs: &Outputs) -> Result<()> {
        unreachable!()
    }
}
