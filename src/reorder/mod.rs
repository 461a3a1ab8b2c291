//! Moves a caller's arrays by an order, and mends the indices that point into them.

mod cpu;
mod cuda;
mod job;
mod request;

pub use cpu::{copy_picked, copy_straight};
pub use request::{Array, List, MAX_ELEMENT_BYTES, MAX_WIDTH, Order, Request, Rows};

use crate::runtime::{Buffer, Context, Error, Fault, FaultSource, Result, error, spell};
use job::{REORDER_BAD_INDEX, REORDER_ENTRY_OUT_OF_RANGE, REORDER_ENTRY_REPEATED};
use request::Label;
use std::sync::Arc;

static FAULTS: FaultSource = FaultSource { id: 4, describe };

fn valid_range(base: u64, count: u64) -> String {
    if count == 0 { "there are no elements".into() } else { format!("use {base} to {}", base + count - 1) }
}

fn describe(fault: Fault) -> Error {
    let Fault { element, values: [value, other], .. } = fault;
    let spelled = spell(value);
    match fault.code {
        REORDER_ENTRY_OUT_OF_RANGE => {
            let valid = valid_range(other >> 32, other & 0xffff_ffff);
            error!(InvalidData, "order[{element}] (counting from 0) is {spelled}, out of range; {valid}")
        }
        REORDER_ENTRY_REPEATED => error!(
            InvalidData,
            "order[{element}] (counting from 0) is {spelled}, which repeats order[{other}]; to work in place, invert or \
             renumber, give each element once"
        ),
        REORDER_BAD_INDEX => {
            let Label { list, width, index_base, old_count } = Label::unpack(other);
            let (record, column) = (element / width, element % width);
            let wrong = match value.wrapping_sub(index_base) < old_count {
                true => "which the order leaves out; set `none` to cut such links".into(),
                false => format!("out of range; {}, or name it as `none`", valid_range(index_base, old_count)),
            };
            error!(
                InvalidData,
                "index {column} of record {record} of lists[{list}] (counting from 0) is {spelled}, {wrong}"
            )
        }
        code => error!(Internal, "a reordering reported the unknown fault {code}"),
    }
}

/// The scratch that reorderings work in.
pub struct Reorderer {
    context: Arc<Context>,
    /// In turn: the marks that find repeats, the order's inverse, and each array that moves in place.
    scratch: Buffer<[u32; 4]>,
    cuda: Option<cuda::Mover>,
}

impl Reorderer {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let cuda = context.gpu()?.map(|gpu| cuda::Mover::new(context, &gpu)).transpose()?;
        Ok(Self { context: Arc::clone(context), scratch: Buffer::new(context), cuda })
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn bytes_held(&self) -> usize {
        self.scratch.bytes()
    }

    /// Makes room for `count` elements of up to `element_bytes` each.
    pub fn reserve(&mut self, count: usize, element_bytes: usize) -> Result<()> {
        self.scratch.reserve(count.saturating_mul(element_bytes).div_ceil(16)).map(drop)
    }

    /// Checks the order and every list, then renumbers the lists, and then moves the arrays.
    ///
    /// # Safety
    /// The request would pass [`Request::check`], and its arrays stay valid and otherwise unused until the work is done.
    pub unsafe fn run(&mut self, request: &Request) -> Result<()> {
        self.reserve(request.order.source_count, request.scratch_per_element())?;
        let scratch = self.scratch.pointer().cast();
        // SAFETY: the caller's promise, and the scratch is reserved.
        unsafe {
            match &self.cuda {
                Some(mover) => mover.run(&self.context.gpu()?.expect("a CUDA context"), request, scratch),
                None => cpu::run(&self.context.executor(), request, scratch).map_err(describe),
            }
        }
    }
}
