//! The threads that work on some rows, each with scratch of its own.

use super::{leaf, radix};
use crate::runtime::{Executor, SharedSlice};
use bytemuck::{Pod, Zeroable};
use std::convert::Infallible;

/// The rows that make a thread worth waking.
pub const GRAIN: usize = 1 << 15;

#[repr(C, align(64))]
#[derive(Clone, Copy)]
pub struct Workspace {
    pub counters: radix::Counters,
    pub leaf: leaf::Scratch,
}

// SAFETY: it is only integers, without padding.
unsafe impl Zeroable for Workspace {}
// SAFETY: as for `Zeroable`.
unsafe impl Pod for Workspace {}

pub struct Team<'a> {
    pub executor: &'a Executor,
    spaces: &'a mut [Workspace],
}

impl<'a> Team<'a> {
    pub fn new(executor: &'a Executor, spaces: &'a mut [Workspace]) -> Self {
        Self { executor, spaces }
    }

    pub fn size(&self) -> usize {
        self.spaces.len()
    }

    pub fn spaces(&mut self) -> &mut [Workspace] {
        self.spaces
    }

    /// As many of the threads as `count` rows keep busy.
    pub fn for_rows(&mut self, count: usize) -> Team<'_> {
        let size = (count / GRAIN).clamp(1, self.size());
        Team::new(self.executor, &mut self.spaces[..size])
    }

    /// Calls `task` for each index below `count`, with whichever member is free as a team of one.
    pub fn share(&mut self, count: usize, task: impl Fn(usize, &mut Team) + Sync) {
        let (executor, size, spaces) = (self.executor, self.size(), SharedSlice::new(self.spaces));
        let Ok(()) = executor.try_run_on_workers(size, count, |member, index| {
            // SAFETY: a member's tasks never overlap.
            task(index, &mut Team::new(executor, unsafe { spaces.part(member..member + 1) }));
            Ok::<(), Infallible>(())
        });
    }

    /// Calls `task` once for each member.
    pub fn run(&mut self, task: impl Fn(usize, &mut Workspace) + Sync) {
        let (size, spaces) = (self.size(), SharedSlice::new(self.spaces));
        // SAFETY: each member runs once.
        self.executor.run(size, |member| task(member, unsafe { &mut spaces.part(member..member + 1)[0] }));
    }
}
