//! Applying an order.

use super::handle::{Handle, check_length, defaults, read_status};
use super::{Context, Integer, Pod, Result};
use crate::ffi::reorder::*;
use crate::runtime::ensure;

/// The scratch for reorderings. An order reads `new[i] = old[order[i]]`. After an error nothing has changed.
pub struct Reorderer(Handle<cellfold_reorderer>);

impl Reorderer {
    pub fn new(context: &Context) -> Result<Self> {
        // SAFETY: a matching pair.
        unsafe {
            Handle::new(|made| cellfold_reorderer_create(context.0.raw, made), cellfold_reorderer_destroy).map(Self)
        }
    }

    /// Moves `items` in place by a permutation.
    pub fn apply<T: Pod>(&mut self, order: &[u32], items: &mut [T]) -> Result<()> {
        self.move_in_place(describe(order), items)
    }

    /// Undoes [`apply`](Self::apply).
    pub fn undo<T: Pod>(&mut self, order: &[u32], items: &mut [T]) -> Result<()> {
        self.move_in_place(cellfold_order { inverse: 1, ..describe(order) }, items)
    }

    /// `to[i] = from[order[i]]`. The order may repeat elements, or leave some out.
    pub fn gather<T: Pod>(&mut self, order: &[u32], from: &[T], to: &mut [T]) -> Result<()> {
        check_length("to", to.len(), order.len(), "one for each entry of the order")?;
        // To the C API, a source of no elements means one as long as the order.
        ensure!(order.is_empty() || !from.is_empty(), InvalidArgument, "from is empty, but the order is not");
        let order = cellfold_order { source_count: from.len() as u64, ..describe(order) };
        // SAFETY: the arrays are borrowed, and have the order's two counts.
        unsafe { self.run(order, &[array(from.as_ptr(), to.as_mut_ptr())], &[]) }
    }

    /// Rewrites stored indices, such as the ends of bonds, so that each follows its element. `none` stays as it is.
    pub fn renumber<I: Integer>(&mut self, order: &[u32], indices: &mut [I], none: Option<i64>) -> Result<()> {
        // SAFETY: a public struct, and the indices are borrowed.
        unsafe {
            let list = cellfold_index_list {
                index_bytes: size_of::<I>() as u32,
                count: indices.len() as u64,
                indices: indices.as_mut_ptr().cast(),
                none: none.unwrap_or(0),
                has_none: none.is_some().into(),
                ..defaults()
            };
            self.run(describe(order), &[], &[list])
        }
    }

    fn move_in_place<T: Pod>(&mut self, order: cellfold_order, items: &mut [T]) -> Result<()> {
        check_length("items", items.len(), order.count as usize, "one for each entry of the order")?;
        let first = items.as_mut_ptr();
        // SAFETY: the items are borrowed, and have the order's count.
        unsafe { self.run(order, &[array(first, first)], &[]) }
    }

    /// # Safety
    /// What the descriptors point to is as the header asks.
    unsafe fn run(
        &mut self,
        order: cellfold_order,
        arrays: &[cellfold_array],
        lists: &[cellfold_index_list],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        read_status(unsafe {
            cellfold_reorderer_apply(self.0.raw, &order, arrays.as_ptr(), arrays.len(), lists.as_ptr(), lists.len())
        })
    }
}

fn describe(order: &[u32]) -> cellfold_order {
    // SAFETY: a public struct.
    cellfold_order { count: order.len() as u64, entries: order.as_ptr().cast(), ..unsafe { defaults() } }
}

fn array<T>(from: *const T, to: *mut T) -> cellfold_array {
    let element_bytes = size_of::<T>().try_into().unwrap_or(u32::MAX);
    // SAFETY: a public struct.
    cellfold_array { element_bytes, from: from.cast(), to: to.cast(), ..unsafe { defaults() } }
}
