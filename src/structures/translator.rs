//! Runs translations on either back end, and words a bad reference.

use super::job::{MoveJob, Numbering, References, STRUCTURES_COPY, STRUCTURES_INDEX, Translation};
use super::layout::{NodeLayout, POINTER_BYTES, PointerField};
use super::node_set::NodeSet;
use super::{cpu, cuda};
use crate::nodes::{Landing, Staging};
use crate::runtime::{Context, Result, error};
use std::sync::Arc;

pub struct Translator {
    context: Arc<Context>,
    cuda: Option<cuda::Translator>,
}

/// Whose references a translation reads, for a message.
#[derive(Clone, Copy)]
enum Holder {
    /// A row for each node, from this offset in it.
    Nodes(usize),
    /// A row for each element of this argument.
    Array(&'static str),
}

pub struct Step {
    translation: Translation,
    holder: Holder,
}

impl References {
    pub fn new(form: u32, first: *mut u8, stride: usize) -> Self {
        Self { first, stride: stride as u64, form: form.into() }
    }

    /// Rows of `length` with nothing between them.
    pub fn packed(form: u32, first: *mut u8, length: usize) -> Self {
        Self::new(form, first, length * reference_bytes(form))
    }
}

pub fn reference_bytes(form: u32) -> usize {
    if form == STRUCTURES_INDEX { size_of::<u32>() } else { POINTER_BYTES }
}

impl Step {
    pub fn of_nodes(field: &PointerField, count: usize, from: References, to: References) -> Self {
        let (row_length, target) = (field.count as u32, field.target as u32);
        Self {
            translation: Translation { from, to, rows: count as u64, row_length, target },
            holder: Holder::Nodes(field.offset),
        }
    }

    /// Changes the form of every pointer in an array of whole nodes.
    pub fn in_place(layout: &NodeLayout, nodes: *mut u8, count: usize, from: u32, to: u32) -> Vec<Self> {
        let step = |field: &PointerField| {
            let [from, to] =
                [from, to].map(|form| References::new(form, nodes.wrapping_add(field.offset), layout.node_bytes));
            Self::of_nodes(field, count, from, to)
        };
        layout.pointers.iter().map(step).collect()
    }

    pub fn of_array(name: &'static str, count: usize, from: References, to: References) -> Self {
        Self {
            translation: Translation { from, to, rows: count as u64, row_length: 1, target: 0 },
            holder: Holder::Array(name),
        }
    }
}

impl Translator {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let cuda = context.gpu()?.map(|gpu| cuda::Translator::new(context, &gpu)).transpose()?;
        Ok(Self { context: Arc::clone(context), cuda })
    }

    pub fn bytes(&self) -> usize {
        self.cuda.as_ref().map_or(0, cuda::Translator::bytes)
    }

    /// Comes before any [`run`](Self::run) with these nodes.
    pub fn prepare(&mut self, staging: &mut Staging, nodes: &NodeSet) -> Result<()> {
        self.cuda.as_mut().map_or(Ok(()), |cuda| cuda.set_blocks(staging, &nodes.blocks))
    }

    /// Enqueues the moves, which only a GPU is given.
    ///
    /// # Safety
    /// Their rows exist.
    pub unsafe fn move_bytes(&self, moves: &[MoveJob]) -> Result<()> {
        let (Some(cuda), Some(gpu)) = (&self.cuda, self.context.gpu()?) else { return Ok(()) };
        // SAFETY: the caller's promise.
        moves.iter().try_for_each(|job| unsafe { cuda.move_bytes(&gpu, job) })
    }

    /// Waits, and reports what kernels have found.
    ///
    /// # Safety
    /// The steps' rows are aligned context memory that nothing else uses meanwhile.
    pub unsafe fn run(&mut self, nodes: &NodeSet, numbering: Numbering, steps: &[Step]) -> Result<()> {
        // SAFETY: the caller's promise.
        let first_bad = unsafe {
            if let (Some(cuda), Some(gpu)) = (&mut self.cuda, self.context.gpu()?) {
                let translations: Vec<_> = steps.iter().map(|step| step.translation).collect();
                cuda.translate(&gpu, numbering, &translations)?
            } else {
                let run = |(index, step): (usize, &Step)| {
                    let place = cpu::translate(&self.context.executor(), nodes, numbering, &step.translation);
                    place.map(|place| place.map(|place| (index, place))).transpose()
                };
                steps.iter().enumerate().find_map(run).transpose()?
            }
        };
        match first_bad {
            Some((index, place)) => self.refuse(nodes, numbering, &steps[index], place),
            None => self.context.synchronize(),
        }
    }

    fn refuse(&self, nodes: &NodeSet, numbering: Numbering, step: &Step, place: u64) -> Result<()> {
        let Translation { from, row_length, target, .. } = step.translation;
        let (row, column) = (place / u64::from(row_length), (place % u64::from(row_length)) as usize);
        let (form, base, mut bytes) = (from.form as u32, u64::from(numbering.index_base), [0; 8]);
        let at = from.first.wrapping_add((row * from.stride) as usize + column * reference_bytes(form));
        // SAFETY: the translation read this reference, and left it.
        unsafe { self.context.copy_and_report(bytes.as_mut_ptr(), at, reference_bytes(form))? };
        let value = u64::from_le_bytes(bytes);
        let holder = match step.holder {
            Holder::Array(name) => format!("{name}[{row}]"),
            Holder::Nodes(offset) => format!(
                "the {} at offset {} of node {} (at {:p})",
                if form == STRUCTURES_INDEX { "index for the pointer" } else { "pointer" },
                offset + column * POINTER_BYTES,
                row + base,
                nodes.blocks.address_of(row as u32)
            ),
        };
        if form == STRUCTURES_INDEX {
            let (count, none) = (numbering.count, numbering.index_base.wrapping_sub(1));
            return Err(error!(
                InvalidData,
                "{holder} is {value}, out of range for {count} nodes counted from {base}; use {none} for none"
            ));
        }
        let (within, landing) = if form == STRUCTURES_COPY {
            let offset = value.wrapping_sub(numbering.copy);
            let (node, offset) = (offset / numbering.node_bytes, (offset % numbering.node_bytes) as usize);
            let inside = node < numbering.count.into();
            (
                "the copy; store only its own nodes or NULL",
                if inside { Landing::Inside { node: node as u32, offset } } else { Landing::Outside },
            )
        } else {
            ("the known nodes; declare its block, or set it to NULL", nodes.blocks.landing(value as usize))
        };
        Err(match landing {
            Landing::Outside => error!(InvalidData, "{holder} is {value:#x}, outside {within}"),
            Landing::Inside { node, offset } => error!(
                InvalidData,
                "{holder} is {value:#x}, at byte {offset} of node {}; it must point at byte {target} of a node",
                u64::from(node) + base
            ),
        })
    }
}
