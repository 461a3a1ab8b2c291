//! Stable sorts, of a whole array or of each of its segments.

mod cpu;
mod cuda;
mod job;
mod request;

pub use request::{KeyType, Payload, Request, Room, Segments};

use crate::runtime::{Context, Error, Fault, FaultSource, Result, error, spell};
use job::{SORT_KEY_TOO_WIDE, SORT_OFFSET_DESCENDS, SORT_OFFSET_OUT_OF_RANGE};
use std::sync::Arc;

static FAULTS: FaultSource = FaultSource { id: 2, describe };

fn describe(fault: Fault) -> Error {
    let Fault { element, values: [value, other], .. } = fault;
    match fault.code {
        SORT_OFFSET_OUT_OF_RANGE => {
            let (base, count) = (other >> 32, other as u32);
            error!(
                InvalidData,
                "offsets[{element}] (counting from 0) is {}, out of range; with {count} keys use {base} to {}",
                spell(value),
                base + u64::from(count)
            )
        }
        SORT_OFFSET_DESCENDS => error!(
            InvalidData,
            "offsets[{element}] (counting from 0) is {value}, less than the {other} before it; offsets must not descend"
        ),
        SORT_KEY_TOO_WIDE => error!(
            InvalidData,
            "keys[{element}] (counting from 0) is {value} read as unsigned, which needs {} bits, but key_bits is \
             {other}; raise key_bits or leave it unset",
            u64::BITS - value.leading_zeros()
        ),
        code => error!(Internal, "a sort reported the unknown fault {code}"),
    }
}

enum Backend {
    Cpu(cpu::Sorter),
    Cuda(Box<cuda::Sorter>),
}

/// The scratch that sorts work in.
pub struct Sorter {
    context: Arc<Context>,
    backend: Backend,
}

impl Sorter {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let backend = match context.gpu()? {
            Some(gpu) => Backend::Cuda(Box::new(cuda::Sorter::new(context, &gpu)?)),
            None => Backend::Cpu(cpu::Sorter::new()),
        };
        Ok(Self { context: Arc::clone(context), backend })
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// After this, no sort within `room` allocates or waits, whatever its segments.
    pub fn reserve(&mut self, room: Room) -> Result<()> {
        match &mut self.backend {
            Backend::Cpu(sorter) => sorter.reserve(&self.context.executor(), room),
            Backend::Cuda(sorter) => sorter.reserve(&self.context.gpu()?.expect("a CUDA context"), room),
        }
    }

    /// After a failure the input arrays still hold every key with its value.
    ///
    /// # Safety
    /// The request would pass [`Request::check`], and its arrays stay valid and otherwise unused until the sort is done.
    pub unsafe fn sort(&mut self, request: &Request) -> Result<()> {
        if request.count == 0 && !matches!(request.segments, Segments::Offsets { .. }) {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe {
            match &mut self.backend {
                Backend::Cpu(sorter) => sorter.sort(&self.context.executor(), request),
                Backend::Cuda(sorter) => sorter.sort(&self.context.gpu()?.expect("a CUDA context"), request),
            }
        }
    }

    pub fn bytes_held(&self) -> usize {
        match &self.backend {
            Backend::Cpu(sorter) => sorter.bytes(),
            Backend::Cuda(sorter) => sorter.bytes(),
        }
    }
}
