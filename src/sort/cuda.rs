//! Sorts on the GPU.

use super::{FAULTS, Request, Room};
use crate::runtime::cuda::Gpu;
use crate::runtime::{Context, Result, error};
use std::sync::Arc;

pub struct Sorter;

impl Sorter {
    pub fn new(_context: &Arc<Context>, gpu: &Gpu) -> Result<Self> {
        gpu.fault_sink(&FAULTS);
        Err(error!(Unavailable, "sorts do not run on the GPU yet; use a CPU context"))
    }

    pub fn reserve(&mut self, _gpu: &Gpu, _room: Room) -> Result<()> {
        unreachable!()
    }

    pub fn bytes(&self) -> usize {
        unreachable!()
    }

    /// Grows the scratch if this request needs more.
    ///
    /// # Safety
    /// As for [`super::Sorter::sort`].
    pub unsafe fn sort(&mut self, _gpu: &Gpu, _request: &Request) -> Result<()> {
        unreachable!()
    }
}
