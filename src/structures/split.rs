//! Plans the separate arrays of a structure's fields.
//!
//! Fields move as plain bytes. Those that are pointers pass through scratch, where they turn into indices and back.

use super::job::{References, STRUCTURES_HOST, STRUCTURES_INDEX};
use super::layout::{NodeLayout, POINTER_BYTES, PointerField};
use super::translator::Step;
use crate::nodes::{Column, Field, Fields};
use crate::runtime::{Buffer, Context, Result, error};

/// Arrays start at multiples of this, which suits any vector.
const ALIGNMENT: usize = 256;

pub struct Split {
    count: usize,
    fields: Vec<SplitField>,
    /// For the view.
    pub arrays: Vec<*mut u8>,
}

struct SplitField {
    offset: usize,
    bytes: usize,
    /// With where they lie in the scratch.
    pointers: Option<(PointerField, usize)>,
}

impl Split {
    /// Fields without an array get a part of `owned`.
    pub fn new(
        context: &Context,
        layout: &NodeLayout,
        given: &[Field],
        count: usize,
        owned: &mut Buffer<u8>,
    ) -> Result<Self> {
        let mut split = Self { count, fields: Vec::new(), arrays: Vec::new() };
        let (mut owned_bytes, mut scratch_bytes, mut owned_at) = (0, 0, Vec::new());
        // With no nodes, this checks all but the arrays.
        Fields::new(context, given, layout.node_bytes, 0)?;
        for (index, &Field { offset, array: Column { first, item_bytes: bytes } }) in given.iter().enumerate() {
            if let Some(other) = split
                .fields
                .iter()
                .position(|other| other.offset < offset + bytes && offset < other.offset + other.bytes)
            {
                return Err(error!(
                    InvalidArgument,
                    "fields[{other}] and fields[{index}] overlap; choose each byte of a node once"
                ));
            }
            let pointers = layout.pointers_in(index, offset..offset + bytes)?.map(|field| (field, scratch_bytes));
            let (item_bytes, alignment) =
                pointers.map_or((bytes, 1), |(field, _)| (field.count * size_of::<u32>(), align_of::<u32>()));
            scratch_bytes += if pointers.is_some() { count * bytes } else { 0 };
            owned_at.push(owned_bytes);
            if first.is_null() {
                owned_bytes += (count * item_bytes).next_multiple_of(ALIGNMENT);
            } else {
                context.check_array(&format!("fields[{index}].array"), first, count * item_bytes, alignment)?;
            }
            split.fields.push(SplitField { offset, bytes, pointers });
        }
        owned.reserve(owned_bytes)?;
        let array = |(field, at): (&Field, usize)| {
            if field.array.first.is_null() { owned.pointer().wrapping_add(at) } else { field.array.first }
        };
        split.arrays = given.iter().zip(owned_at).map(array).collect();
        Ok(split)
    }

    pub fn scratch_bytes(&self) -> usize {
        self.fields
            .iter()
            .filter_map(|field| field.pointers)
            .map(|(field, _)| self.count * field.count * POINTER_BYTES)
            .sum()
    }

    /// The fields as plain bytes, with the pointers in `scratch`.
    pub fn plain_fields(&self, context: &Context, layout: &NodeLayout, scratch: *mut u8) -> Result<Fields> {
        let plain = self.fields.iter().zip(&self.arrays).map(|(field, &array)| {
            let first = field.pointers.map_or(array, |(_, at)| scratch.wrapping_add(at));
            Field { offset: field.offset, array: Column { first, item_bytes: field.bytes } }
        });
        Fields::new(context, &plain.collect::<Vec<_>>(), layout.node_bytes, self.count)
    }

    /// From the pointers in `scratch` to the arrays' indices, or back.
    pub fn steps(&self, scratch: *mut u8, to_indices: bool) -> Vec<Step> {
        let step = |(field, &array): (&SplitField, &*mut u8)| {
            let (field, at) = field.pointers?;
            let pointers = References::packed(STRUCTURES_HOST, scratch.wrapping_add(at), field.count);
            let indices = References::packed(STRUCTURES_INDEX, array, field.count);
            let (from, to) = if to_indices { (pointers, indices) } else { (indices, pointers) };
            Some(Step::of_nodes(&field, self.count, from, to))
        };
        self.fields.iter().zip(&self.arrays).filter_map(step).collect()
    }
}
