//! Launches that recur unchanged, as one graph. The driver takes a graph in less time than a single launch.
//!
//! The graph is built node by node. Capturing a stream would make a `cudaDeviceSynchronize` fail on any other thread.

use super::Gpu;
use crate::runtime::{Context, Result};
use cudarc::driver::sys::{CUDA_KERNEL_NODE_PARAMS, CUfunction, CUgraph, CUgraphExec, CUgraphNode, CUlaunchConfig};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Arc, MutexGuard, PoisonError};

/// Making a graph takes about as long as this many calls then save.
const CALLS_BEFORE_A_GRAPH: u32 = 8;

/// A graph that each launch adds a node to, after the last.
pub(super) struct Draft {
    graph: CUgraph,
    last: Option<CUgraphNode>,
    is_whole: bool,
}

pub struct Replay {
    context: Arc<Context>,
    calls: u32,
    runnable: CUgraphExec,
}

// SAFETY: the driver's handles work from any thread.
unsafe impl Send for Replay {}

impl Replay {
    pub fn new(context: &Arc<Context>) -> Self {
        Self { context: Arc::clone(context), calls: 0, runnable: null_mut() }
    }

    /// Has the effect of `enqueue` on the stream, and may not call it.
    ///
    /// # Safety
    /// Every `enqueue` given to this replay launches the same kernels with the same jobs, and does not wait.
    pub unsafe fn run(&mut self, gpu: &Gpu, enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
        if gpu.is_capturing()? {
            return enqueue();
        }
        if !self.runnable.is_null() {
            // SAFETY: the caller's promise keeps the jobs valid.
            let launch = || unsafe { (gpu.driver.cuGraphLaunch)(self.runnable, gpu.device.stream()) };
            return gpu.relaxed(launch).check("launch the kernels");
        }
        self.calls = self.calls.saturating_add(1);
        if self.calls != CALLS_BEFORE_A_GRAPH {
            return enqueue();
        }
        gpu.begin_draft();
        let enqueued = enqueue();
        self.runnable = gpu.end_draft(enqueued.is_ok());
        enqueued
    }
}

impl Drop for Replay {
    fn drop(&mut self) {
        if let Some(Ok(Some(gpu))) = (!self.runnable.is_null()).then(|| self.context.gpu()) {
            // SAFETY: the graph is ours. The driver lets launches that are under way finish.
            let _ = gpu.relaxed(|| unsafe { (gpu.driver.cuGraphExecDestroy)(self.runnable) });
        }
    }
}

// The launches go to the stream all the same, so a graph that cannot be made is no error.
impl Gpu<'_> {
    fn draft(&self) -> MutexGuard<'_, Option<Draft>> {
        self.device.draft.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn begin_draft(&self) {
        let mut graph = null_mut();
        // SAFETY: the out-pointer is a local.
        if self.relaxed(|| unsafe { (self.driver.cuGraphCreate)(&mut graph, 0) }).is_success() {
            *self.draft() = Some(Draft { graph, last: None, is_whole: true });
        }
    }

    /// Gives null if there is no graph to run.
    fn end_draft(&self, is_wanted: bool) -> CUgraphExec {
        let (Some(draft), mut runnable) = (self.draft().take(), null_mut()) else { return null_mut() };
        // SAFETY: the graph is ours, and what runs is a copy of it.
        self.relaxed(|| unsafe {
            let instantiate = self.driver.cuGraphInstantiateWithFlags;
            let is_made = is_wanted && draft.is_whole && instantiate(&mut runnable, draft.graph, 0).is_success();
            let _ = (self.driver.cuGraphDestroy)(draft.graph);
            if is_made { runnable } else { null_mut() }
        })
    }

    /// For work on the stream that a graph of kernels would leave out.
    pub(super) fn spoil_draft(&self) {
        if let Some(draft) = &mut *self.draft() {
            draft.is_whole = false;
        }
    }

    /// # Safety
    /// These are valid arguments of `cuLaunchKernelEx`, with at most one attribute.
    pub(super) unsafe fn add_to_draft(&self, config: &CUlaunchConfig, function: CUfunction, job: *const *const c_void) {
        let Some(draft) = &mut *self.draft() else { return };
        let parameters = CUDA_KERNEL_NODE_PARAMS {
            func: function,
            gridDimX: config.gridDimX,
            gridDimY: config.gridDimY,
            gridDimZ: config.gridDimZ,
            blockDimX: config.blockDimX,
            blockDimY: config.blockDimY,
            blockDimZ: config.blockDimZ,
            sharedMemBytes: config.sharedMemBytes,
            kernelParams: job.cast_mut().cast(),
            extra: null_mut(),
            kern: null_mut(),
            ctx: null_mut(),
        };
        let (mut node, before) = (null_mut(), draft.last.as_slice());
        // SAFETY: the caller's promise; the driver copies the job.
        draft.is_whole &= self.relaxed(|| unsafe {
            let (add, set) = (self.driver.cuGraphAddKernelNode_v2, self.driver.cuGraphKernelNodeSetAttribute);
            add(&mut node, draft.graph, before.as_ptr(), before.len(), &parameters).is_success()
                && (config.numAttrs == 0 || set(node, (*config.attrs).id, &(*config.attrs).value).is_success())
        });
        draft.last = Some(node);
    }
}
