//! Keys along a space-filling curve, and the order that they put points in.

mod cpu;
mod cuda;
mod curve;
mod job;
mod lattice;

pub use cpu::finest_keys;
pub use curve::Curve;
pub use lattice::Lattice;

use crate::geometry::{Frame, Grid, Points, SimulationBox, describe_bad_point};
use crate::runtime::{Buffer, Context, Error, Fault, FaultSource, Result, checked_count, ensure, error};
use crate::sort::{KeyType, Payload, Request, Room, Segments, Sorter};
use curve::Shape;
use job::{HILBERT_BAD_POINT, HILBERT_CELL_TOO_LARGE, HILBERT_KEY_TOO_LARGE};
use std::ptr::null_mut;
use std::sync::Arc;

static FAULTS: FaultSource = FaultSource { id: 3, describe };

fn describe(fault: Fault) -> Error {
    let Fault { element, values: [value, limit], .. } = fault;
    match fault.code {
        HILBERT_BAD_POINT => describe_bad_point(fault),
        HILBERT_CELL_TOO_LARGE => {
            let (levels, dimensions) = (limit >> 8, limit & 0xff);
            let (cell, axis) = (element / dimensions, ["x", "y", "z"][(element % dimensions) as usize]);
            error!(
                InvalidData,
                "cell {cell} (counting from 0) has {axis} = {value}; with {levels} levels use 0 to {}, or raise key_bits",
                (1_u64 << levels) - 1
            )
        }
        HILBERT_KEY_TOO_LARGE => {
            error!(InvalidData, "keys[{element}] (counting from 0) is {value}; these keys have only {limit} bits")
        }
        code => error!(Internal, "a Hilbert kernel reported the unknown fault {code}"),
    }
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub curve: Curve,
    /// `None` is 64 bits, and then an order that is refitted inside long runs of equal keys.
    pub key_bits: Option<u32>,
    pub stretch: bool,
    pub index_base: u32,
    pub keep_keys: bool,
    pub keep_inverse: bool,
}

impl Options {
    fn refits(&self) -> bool {
        self.key_bits.is_none()
    }

    fn shape(&self, dimensions: usize) -> Shape {
        Shape::new(self.curve, dimensions, self.key_bits.unwrap_or(64))
    }

    fn key_bytes(&self) -> usize {
        if self.key_bits.is_some_and(|bits| bits <= 32) { 4 } else { 8 }
    }
}

/// A build's result, in context memory. What it did not make is null.
#[derive(Clone, Copy)]
pub struct View {
    pub count: usize,
    pub levels: usize,
    pub key_bytes: usize,
    pub index_base: u32,
    pub keys: *const u8,
    pub order: *const u32,
    pub inverse: *const u32,
    pub grid: *const Grid,
}

/// Integer coordinates and their keys, one of which is made from the other.
#[derive(Clone, Copy)]
pub struct Conversion {
    pub dimensions: u32,
    pub count: u64,
    pub cells: *mut u32,
    pub keys: *mut u8,
    pub decode: bool,
}

/// What both back ends work in. Keys of either width lie in `u64` buffers.
struct Arrays {
    grid: Buffer<Grid>,
    keys: Buffer<u64>,
    sorted_keys: Buffer<u64>,
    order: Buffer<u32>,
    inverse: Buffer<u32>,
    sorter: Sorter,
}

enum Backend {
    Cpu,
    Cuda(Box<cuda::Kernels>),
}

pub struct Hilbert {
    context: Arc<Context>,
    options: Options,
    arrays: Arrays,
    backend: Backend,
    view: Option<View>,
}

impl Hilbert {
    pub fn new(context: &Arc<Context>, options: Options) -> Result<Self> {
        let bits = options.key_bits.unwrap_or(64);
        ensure!((3..=64).contains(&bits), InvalidArgument, "options.key_bits is {bits}; use 3 to 64, or 0");
        let mut arrays = Arrays {
            grid: Buffer::new(context),
            keys: Buffer::new(context),
            sorted_keys: Buffer::new(context),
            order: Buffer::new(context),
            inverse: Buffer::new(context),
            sorter: Sorter::new(context)?,
        };
        arrays.grid.reserve(1)?;
        let backend = match context.gpu()? {
            Some(gpu) => Backend::Cuda(Box::new(cuda::Kernels::new(context, &gpu, options.curve)?)),
            None => Backend::Cpu,
        };
        Ok(Self { context: Arc::clone(context), options, arrays, backend, view: None })
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn view(&self) -> View {
        self.view.unwrap_or(View {
            count: 0,
            levels: 0,
            key_bytes: self.options.key_bytes(),
            index_base: self.options.index_base,
            keys: null_mut(),
            order: null_mut(),
            inverse: null_mut(),
            grid: null_mut(),
        })
    }

    pub fn clear(&mut self) {
        self.view = None;
    }

    pub fn bytes_held(&self) -> usize {
        let Arrays { grid, keys, sorted_keys, order, inverse, sorter } = &self.arrays;
        let own = if let Backend::Cuda(kernels) = &self.backend { kernels.bytes() } else { 0 };
        own + grid.bytes() + keys.bytes() + sorted_keys.bytes() + order.bytes() + inverse.bytes() + sorter.bytes_held()
    }

    /// After this, no build of up to `count` points allocates or waits. If a result has to move, it is emptied.
    pub fn reserve(&mut self, count: u64) -> Result<()> {
        let count = checked_count("count", count)?;
        let (view, held) = (self.view.take(), self.bytes_held());
        self.reserve_keys(count)?;
        self.reserve_order(count)?;
        self.arrays.sorter.reserve(Room { count, key_bytes: self.options.key_bytes(), value_bytes: 4 })?;
        self.view = view.filter(|_| self.bytes_held() == held);
        Ok(())
    }

    fn reserve_keys(&mut self, count: usize) -> Result<()> {
        self.arrays.keys.reserve(count.div_ceil(8 / self.options.key_bytes())).map(drop)
    }

    fn reserve_order(&mut self, count: usize) -> Result<()> {
        let Self { options, arrays, .. } = self;
        arrays.order.reserve(count)?;
        arrays.inverse.reserve(if options.keep_inverse { count } else { 0 })?;
        arrays.sorted_keys.reserve(if options.refits() { count } else { 0 })?;
        match &mut self.backend {
            Backend::Cuda(kernels) => kernels.reserve(options, count),
            Backend::Cpu => Ok(()),
        }
    }

    /// Gives each point its key. A failure leaves an empty result.
    pub fn build_keys(&mut self, points: &Points, given: &SimulationBox) -> Result<()> {
        self.clear();
        let lattice = Lattice::over(&Frame::new(given, points.dimensions())?, self.options.stretch)?;
        self.reserve_keys(points.count())?;
        let Self { context, options, arrays, .. } = self;
        match &self.backend {
            Backend::Cpu => cpu::make_keys(&context.executor(), options, lattice, points, arrays).map_err(describe)?,
            Backend::Cuda(kernels) => kernels.make_keys(context, options, lattice, points, arrays)?,
        }
        let (keys, grid) = (arrays.keys.pointer().cast(), arrays.grid.pointer());
        let levels = options.shape(points.dimensions()).levels;
        self.view = Some(View { count: points.count(), levels, keys, grid, ..self.view() });
        Ok(())
    }

    /// Orders the points by their keys. A failure leaves an empty result.
    pub fn build(&mut self, points: &Points, given: &SimulationBox) -> Result<()> {
        self.clear();
        self.reserve_order(points.count())?;
        self.build_keys(points, given)?;
        let mut view = self.view.take().expect("just built");
        let Self { context, options, arrays, .. } = self;
        let request = Request {
            key_type: if view.key_bytes == 4 { KeyType::U32 } else { KeyType::U64 },
            key_bits: options.shape(points.dimensions()).bits() as u32,
            keys_fit: true,
            descending: false,
            index_base: options.index_base,
            count: view.count,
            keys: view.keys,
            sorted_keys: if matches!(self.backend, Backend::Cpu) {
                null_mut()
            } else {
                arrays.sorted_keys.pointer().cast()
            },
            payload: Payload::Order(arrays.order.pointer()),
            segments: Segments::Whole,
        };
        // SAFETY: the arrays are ours, and reserved above; `sorted_keys` is null unless the GPU's refit wants it.
        unsafe { arrays.sorter.sort(&request)? };
        match &self.backend {
            Backend::Cpu => cpu::finish_order(&context.executor(), options, points, arrays)?,
            Backend::Cuda(kernels) => kernels.finish_order(context, options, points, arrays)?,
        }
        (view.order, view.inverse) = (arrays.order.pointer(), arrays.inverse.pointer());
        self.view = Some(View { keys: if options.keep_keys { view.keys } else { null_mut() }, ..view });
        Ok(())
    }

    /// Checks every input before it writes an output.
    ///
    /// # Safety
    /// The arrays hold `count` tuples and keys, and stay valid and otherwise unused until the work is done.
    pub unsafe fn convert(&mut self, conversion: Conversion) -> Result<()> {
        let Conversion { dimensions, cells, keys, .. } = conversion;
        ensure!(matches!(dimensions, 2 | 3), InvalidArgument, "dimensions is {dimensions}; use 2 or 3");
        let (count, key_bytes) = (checked_count("count", conversion.count)?, self.options.key_bytes());
        let coordinates = count * dimensions as usize;
        self.context.check_slice("cells", cells, coordinates)?;
        self.context.check_array("keys", keys, count * key_bytes, key_bytes)?;
        let apart = cells.addr() + 4 * coordinates <= keys.addr() || keys.addr() + count * key_bytes <= cells.addr();
        ensure!(apart, InvalidArgument, "cells at {cells:p} and keys at {keys:p} overlap; give separate arrays");
        // SAFETY: the caller's promise, and the checks above.
        unsafe {
            match &self.backend {
                _ if count == 0 => Ok(()),
                Backend::Cpu => cpu::convert(&self.context.executor(), &self.options, conversion).map_err(describe),
                Backend::Cuda(kernels) => kernels.convert(&self.context, &self.options, conversion),
            }
        }
    }
}
