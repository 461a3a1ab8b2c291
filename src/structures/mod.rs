//! Structs that point at each other: a copy whose pointers are valid in context memory, or arrays with indices.
//!
//! Bytes move unchanged, and references are rewritten in context memory, so for a GPU the host only copies.

mod address_table;
mod cpu;
mod cuda;
mod job;
mod layout;
mod node_set;
mod search;
mod split;
mod translator;
mod whole;

pub use job::STRUCTURES_NO_NODE;
pub use layout::{NodeLayout, PointerField};

use crate::nodes::{Blocks, Field, Nodes, Staging};
use crate::runtime::{Buffer, Context, Result, checked_count, ensure, error};
use job::{Numbering, References, STRUCTURES_COPY, STRUCTURES_HOST, STRUCTURES_INDEX};
use layout::POINTER_BYTES;
use node_set::NodeSet;
use split::Split;
use std::ops::Range;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use translator::{Step, Translator, reference_bytes};

/// Where the caller's nodes are.
pub enum Source<'a> {
    Blocks(Blocks),
    Roots(&'a [*mut u8]),
}

/// The last result. What its form lacks is null.
pub struct View {
    pub count: usize,
    pub index_base: u32,
    pub nodes: *mut u8,
    pub arrays: *const *mut u8,
    pub array_count: usize,
}

/// A copy, unless it is split.
struct Mirror {
    nodes: NodeSet,
    numbering: Numbering,
    split: Option<Split>,
}

impl Mirror {
    fn form(&self) -> u32 {
        if self.split.is_some() { STRUCTURES_INDEX } else { STRUCTURES_COPY }
    }
}

pub struct Structure {
    context: Arc<Context>,
    layout: NodeLayout,
    mirror: Option<Mirror>,
    /// The table of the result before, until a call takes its memory.
    last_blocks: Option<Blocks>,
    /// The copy, or the arrays that the caller did not bring.
    output: Buffer<u8>,
    scratch: Buffer<u8>,
    staging: Staging,
    translator: Translator,
}

fn no_result() -> crate::runtime::Error {
    error!(InvalidArgument, "the structure holds no result; copy or split it first, and check that call's status")
}

fn span(first: *mut u8, bytes: usize) -> Range<usize> {
    first.addr()..first.addr() + bytes
}

impl Structure {
    pub fn new(context: &Arc<Context>, layout: NodeLayout) -> Result<Self> {
        let (output, scratch, staging) = (Buffer::new(context), Buffer::new(context), Staging::new(context));
        let translator = Translator::new(context)?;
        Ok(Self {
            context: Arc::clone(context),
            layout,
            mirror: None,
            last_blocks: None,
            output,
            scratch,
            staging,
            translator,
        })
    }

    pub fn node_bytes(&self) -> usize {
        self.layout.node_bytes
    }

    /// Forgets the result, so that nothing stale can be written back.
    pub fn clear(&mut self) {
        self.last_blocks = self.mirror.take().map(|mirror| mirror.nodes.blocks);
    }

    /// # Safety
    /// The nodes are live, as is whatever roots reach.
    pub unsafe fn copy(&mut self, source: Source) -> Result<()> {
        // SAFETY: the caller's promise, and the output has room for the nodes.
        unsafe {
            let (nodes, numbering) = self.begin(source)?;
            self.output.reserve(nodes.blocks.count() * self.layout.node_bytes)?;
            let copy = self.output.pointer();
            let numbering = Numbering { copy: copy.expose_provenance() as u64, ..numbering };
            whole::upload(&mut self.staging, &nodes.blocks, copy)?;
            let steps = Step::in_place(&self.layout, copy, nodes.blocks.count(), STRUCTURES_HOST, STRUCTURES_COPY);
            self.translator.run(&nodes, numbering, &steps)?;
            self.mirror = Some(Mirror { nodes, numbering, split: None });
        }
        Ok(())
    }

    /// # Safety
    /// As for [`copy`](Self::copy), and each field's array is null or has room for it.
    pub unsafe fn split(&mut self, source: Source, fields: &[Field]) -> Result<()> {
        // SAFETY: the caller's promise, and the split has sized the rest.
        unsafe {
            let (nodes, numbering) = self.begin(source)?;
            let split = Split::new(&self.context, &self.layout, fields, &nodes, &mut self.output)?;
            self.scratch.reserve(split.scratch_bytes)?;
            let scratch = self.scratch.pointer();
            split.gather(&mut self.staging, &self.translator, &nodes.blocks, scratch)?;
            self.translator.run(&nodes, numbering, &split.steps(scratch, true))?;
            self.mirror = Some(Mirror { nodes, numbering, split: Some(split) });
        }
        Ok(())
    }

    /// Writes nothing unless every reference is good.
    ///
    /// # Safety
    /// The result's nodes, and any arrays of the caller's, are still live.
    pub unsafe fn write_back(&mut self) -> Result<()> {
        self.refuse_capture()?;
        let Mirror { nodes, numbering, split } = self.mirror.as_ref().ok_or_else(no_result)?;
        let count = nodes.blocks.count();
        let bytes = split.as_ref().map_or(count * self.layout.node_bytes, |split| split.scratch_bytes);
        self.scratch.reserve(bytes)?;
        let scratch = self.scratch.pointer();
        // SAFETY: the caller's promise, and the scratch has room.
        unsafe {
            if let Some(split) = split {
                self.translator.run(nodes, *numbering, &split.steps(scratch, false))?;
                split.scatter(&mut self.staging, &self.translator, &nodes.blocks, scratch)
            } else {
                self.context.copy_and_report(scratch, self.output.pointer(), bytes)?;
                let steps = Step::in_place(&self.layout, scratch, count, STRUCTURES_COPY, STRUCTURES_HOST);
                self.translator.run(nodes, *numbering, &steps)?;
                whole::download(&mut self.staging, &nodes.blocks, scratch, None)
            }
        }
    }

    /// Turns `count` of the caller's pointers into the result's form, or `back`. Writes nothing unless all are good.
    ///
    /// # Safety
    /// `pointers` and `translated` each hold `count` references of their form, in host or context memory.
    pub unsafe fn translate(&mut self, pointers: *mut u8, translated: *mut u8, count: u64, back: bool) -> Result<()> {
        self.refuse_capture()?;
        let (mirror, count) = (self.mirror.as_ref().ok_or_else(no_result)?, checked_count("count", count)?);
        let mut sides = [("pointers", pointers, STRUCTURES_HOST), ("translated", translated, mirror.form())];
        for (name, array, _) in sides {
            ensure!(count == 0 || !array.is_null(), InvalidArgument, "{name} is NULL; pass an array");
        }
        sides.rotate_left(back.into());
        let [(name, from, from_form), (_, to, to_form)] = sides;
        self.scratch.reserve(2 * count * POINTER_BYTES)?;
        let (read, written) = (self.scratch.pointer(), self.scratch.pointer().wrapping_add(count * POINTER_BYTES));
        let step = Step::of_array(
            name,
            count,
            References::packed(from_form, read, 1),
            References::packed(to_form, written, 1),
        );
        // SAFETY: the caller's promise, and the scratch has room.
        unsafe {
            self.context.copy_and_report(read, from, count * reference_bytes(from_form))?;
            self.translator.run(&mirror.nodes, mirror.numbering, &[step])?;
            self.context.copy_and_report(to, written, count * reference_bytes(to_form))
        }
    }

    pub fn view(&self) -> View {
        let (mirror, index_base) = (self.mirror.as_ref(), self.layout.index_base);
        let arrays = mirror.and_then(|mirror| mirror.split.as_ref()).map(|split| &split.arrays[..]).unwrap_or_default();
        View {
            count: mirror.map_or(0, |mirror| mirror.nodes.blocks.count()),
            index_base,
            nodes: if mirror.is_some_and(|mirror| mirror.split.is_none()) { self.output.pointer() } else { null_mut() },
            arrays: if arrays.is_empty() { null() } else { arrays.as_ptr() },
            array_count: arrays.len(),
        }
    }

    pub fn bytes_held(&self) -> usize {
        let tables = self.mirror.as_ref().map_or(0, |mirror| mirror.nodes.bytes());
        let tables = tables + self.last_blocks.as_ref().map_or(0, Blocks::bytes);
        self.output.bytes() + self.scratch.bytes() + self.staging.bytes() + self.translator.bytes() + tables
    }

    /// # Safety
    /// Whatever roots reach is live.
    unsafe fn begin(&mut self, source: Source) -> Result<(NodeSet, Numbering)> {
        self.refuse_capture()?;
        let (&NodeLayout { node_bytes, index_base, .. }, on_host) = (&self.layout, self.context.device().is_none());
        let last = self.last_blocks.take();
        let nodes = match source {
            Source::Blocks(blocks) => NodeSet::declared(blocks, on_host)?,
            // SAFETY: the caller's promise.
            Source::Roots(roots) => unsafe { NodeSet::reached(&self.layout, roots, last, on_host)? },
        };
        ensure!(
            nodes.node_within(&span(self.output.pointer(), self.output.bytes())).is_none(),
            InvalidArgument,
            "the nodes lie in this structure's own result, which the call overwrites; use a second structure"
        );
        self.translator.prepare(&mut self.staging, &nodes)?;
        let count = nodes.blocks.count() as u32;
        Ok((nodes, Numbering { copy: 0, node_bytes: node_bytes as u64, count, index_base }))
    }

    fn refuse_capture(&self) -> Result<()> {
        self.context.gpu()?.map_or(Ok(()), |gpu| gpu.refuse_capture("wait"))
    }
}
