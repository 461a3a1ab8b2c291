//! The separate arrays of a structure's fields.
//!
//! The host gathers the fields as plain bytes, the pointers among them into scratch, where they turn into indices. If
//! the fields are most of a node, a GPU gets whole nodes into the scratch instead, and takes them apart itself.

use super::job::{MoveJob, References, STRUCTURES_HOST, STRUCTURES_INDEX};
use super::layout::{NodeLayout, PointerField};
use super::node_set::NodeSet;
use super::translator::{Step, Translator};
use super::{span, whole};
use crate::nodes::{Blocks, Column, Field, Fields, Nodes, Staging, overlap};
use crate::runtime::{Buffer, Context, Result, ensure, error};
use std::ops::Range;

/// Arrays start at multiples of this, which suits any vector.
const ALIGNMENT: usize = 256;

pub struct Split {
    count: usize,
    node_bytes: usize,
    fields: Vec<SplitField>,
    as_whole_nodes: bool,
    pub scratch_bytes: usize,
    /// Each field's.
    pub arrays: Vec<*mut u8>,
}

struct SplitField {
    bytes: Range<usize>,
    pointers: Option<PointerField>,
    /// Where the first node's field lies in the scratch, if it passes through it.
    in_scratch: usize,
}

/// Refuses arrays of the caller's, each with its field's index, that would spoil each other, the nodes or `owned` ones.
fn check_apart(brought: &[(usize, Range<usize>)], owned: &Range<usize>, nodes: &NodeSet, base: u32) -> Result<()> {
    for (place, (index, array)) in brought.iter().enumerate() {
        let other = if let Some((other, _)) = brought[..place].iter().find(|(_, other)| overlap(array, other)) {
            format!("fields[{other}].array")
        } else if let Some(node) = nodes.node_within(array) {
            format!("node {}", node + base)
        } else if overlap(array, owned) {
            "this structure's own result".into()
        } else {
            continue;
        };
        return Err(error!(InvalidArgument, "fields[{index}].array overlaps {other}; give a separate array, or NULL"));
    }
    Ok(())
}

impl Split {
    /// Fields without an array get a part of `owned`.
    pub fn new(
        context: &Context,
        layout: &NodeLayout,
        given: &[Field],
        nodes: &NodeSet,
        owned: &mut Buffer<u8>,
    ) -> Result<Self> {
        // With no nodes, this checks all but the arrays.
        Fields::new(context, given, layout.node_bytes, 0)?;
        let (count, mut brought) = (nodes.blocks.count(), Vec::new());
        let chosen_bytes = given.iter().map(|field| field.array.item_bytes).sum::<usize>();
        let as_whole_nodes = context.device().is_some() && 2 * chosen_bytes >= layout.node_bytes;
        let mut scratch_bytes = if as_whole_nodes { count * layout.node_bytes } else { 0 };
        let (mut fields, mut owned_at, mut owned_bytes) = (Vec::new(), Vec::new(), 0);
        for (index, &Field { offset, array: Column { first, item_bytes } }) in given.iter().enumerate() {
            let bytes = offset..offset + item_bytes;
            let other = fields.iter().position(|other: &SplitField| overlap(&other.bytes, &bytes)).unwrap_or(index);
            ensure!(
                other == index,
                InvalidArgument,
                "fields[{other}] and fields[{index}] overlap; choose each byte of a node once"
            );
            let pointers = layout.pointers_in(index, bytes.clone())?;
            let (array_bytes, alignment) = match pointers {
                Some(pointers) => (count * pointers.count * size_of::<u32>(), align_of::<u32>()),
                None => (count * item_bytes, 1),
            };
            owned_at.push(owned_bytes);
            if first.is_null() {
                owned_bytes += array_bytes.next_multiple_of(ALIGNMENT);
            } else {
                context.check_array(format_args!("fields[{index}].array"), first, array_bytes, alignment)?;
                brought.push((index, span(first, array_bytes)));
            }
            fields.push(SplitField {
                bytes,
                pointers,
                in_scratch: if as_whole_nodes { offset } else { scratch_bytes },
            });
            scratch_bytes += if pointers.is_some() && !as_whole_nodes { count * item_bytes } else { 0 };
        }
        let overwritten = span(owned.pointer(), if owned_bytes > 0 { owned.bytes() } else { 0 });
        check_apart(&brought, &overwritten, nodes, layout.index_base)?;
        owned.reserve(owned_bytes)?;
        let array = |(field, at): (&Field, usize)| {
            if field.array.first.is_null() { owned.pointer().wrapping_add(at) } else { field.array.first }
        };
        let arrays = given.iter().zip(owned_at).map(array).collect();
        Ok(Self { count, node_bytes: layout.node_bytes, fields, as_whole_nodes, scratch_bytes, arrays })
    }

    /// Fills the plain arrays, and leaves the pointers in `scratch`.
    ///
    /// # Safety
    /// The nodes and the arrays are live, and the scratch has its bytes.
    pub unsafe fn gather(
        &self,
        staging: &mut Staging,
        translator: &Translator,
        blocks: &Blocks,
        scratch: *mut u8,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            if !self.as_whole_nodes {
                return self.plain_fields(staging.context(), scratch)?.gather(staging, blocks);
            }
            whole::upload(staging, blocks, scratch)?;
            translator.move_bytes(&self.moves(scratch, true))
        }
    }

    /// Writes the plain arrays, and the pointers in `scratch`, to the nodes.
    ///
    /// # Safety
    /// As for [`gather`](Self::gather).
    pub unsafe fn scatter(
        &self,
        staging: &mut Staging,
        translator: &Translator,
        blocks: &Blocks,
        scratch: *mut u8,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            if !self.as_whole_nodes {
                return self.plain_fields(staging.context(), scratch)?.scatter(staging, blocks);
            }
            translator.move_bytes(&self.moves(scratch, false))?;
            whole::download(staging, blocks, scratch, Some(&self.joined_bytes()))
        }
    }

    /// From the pointers in `scratch` to the arrays' indices, or back.
    pub fn steps(&self, scratch: *mut u8, to_arrays: bool) -> Vec<Step> {
        let step = |(field, &array): (&SplitField, &*mut u8)| {
            let stride = if self.as_whole_nodes { self.node_bytes } else { field.bytes.len() };
            let pointers = References::new(STRUCTURES_HOST, scratch.wrapping_add(field.in_scratch), stride);
            let indices = References::packed(STRUCTURES_INDEX, array, field.pointers?.count);
            let (from, to) = if to_arrays { (pointers, indices) } else { (indices, pointers) };
            Some(Step::of_nodes(&field.pointers?, self.count, from, to))
        };
        self.fields.iter().zip(&self.arrays).filter_map(step).collect()
    }

    fn plain_fields(&self, context: &Context, scratch: *mut u8) -> Result<Fields> {
        let plain = self.fields.iter().zip(&self.arrays).map(|(field, &array)| {
            let first = if field.pointers.is_some() { scratch.wrapping_add(field.in_scratch) } else { array };
            Field { offset: field.bytes.start, array: Column { first, item_bytes: field.bytes.len() } }
        });
        Fields::new(context, &plain.collect::<Vec<_>>(), self.node_bytes, self.count)
    }

    /// From the whole nodes in `scratch` to the plain arrays, or back.
    fn moves(&self, scratch: *mut u8, to_arrays: bool) -> Vec<MoveJob> {
        let job = |(field, &array): (&SplitField, &*mut u8)| {
            let (rows, row_bytes) = (self.count as u64, field.bytes.len() as u64);
            let (nodes, array) = ((scratch.wrapping_add(field.in_scratch), self.node_bytes as u64), (array, row_bytes));
            let ((from, from_stride), (to, to_stride)) = if to_arrays { (nodes, array) } else { (array, nodes) };
            MoveJob { from, to, from_stride, to_stride, rows, row_bytes }
        };
        self.fields.iter().zip(&self.arrays).filter(|(field, _)| field.pointers.is_none()).map(job).collect()
    }

    /// The fields' bytes in a node, in as few ranges as can be.
    fn joined_bytes(&self) -> Vec<Range<usize>> {
        let mut ranges: Vec<_> = self.fields.iter().map(|field| field.bytes.clone()).collect();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|upper, lower| (lower.end == upper.start).then(|| lower.end = upper.end).is_some());
        ranges
    }
}
