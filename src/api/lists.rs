//! Index lists.

use super::handle::{Handle, check_length, defaults, read_status, runs};
use super::{Context, Integer, Result};
use crate::ffi::links::*;
use std::ptr::slice_from_raw_parts_mut;

#[derive(Clone, Copy, Debug, Default)]
pub struct ListOptions {
    pub keep_lists: bool,
    pub keep_ranks: bool,
}

/// How links name nodes. By default they count from 0, and -1 ends a list.
#[derive(Clone, Copy, Debug)]
pub struct LinkStyle {
    /// 0 or 1: the index of the first node. Results count from it too.
    pub base: u32,
    /// For an unsigned type, -1 is its largest value.
    pub end: i64,
}

impl Default for LinkStyle {
    fn default() -> Self {
        Self { base: 0, end: -1 }
    }
}

impl LinkStyle {
    fn describe<I: Integer>(self, next: *mut [I], heads: *mut [I]) -> cellfold_links {
        cellfold_links {
            scalar: I::CODE,
            count: next.len() as u64,
            next: next.cast(),
            list_count: heads.len() as u64,
            heads: heads.cast(),
            end: self.end,
            index_base: self.base,
            // SAFETY: a public struct.
            ..unsafe { defaults() }
        }
    }
}

/// Turns linked lists of indices into arrays, and back. A failed flatten leaves it empty.
pub struct Lists(Handle<cellfold_lists>);

impl Lists {
    /// The list and the rank of a node that no head reaches.
    pub const UNLISTED: u32 = CELLFOLD_UNLISTED;

    pub fn new(context: &Context, options: ListOptions) -> Result<Self> {
        let (keep_lists, keep_ranks) = (options.keep_lists.into(), options.keep_ranks.into());
        // SAFETY: a public struct, and a matching pair of functions.
        unsafe {
            let options = cellfold_lists_options { keep_lists, keep_ranks, ..defaults() };
            Handle::new(|made| cellfold_lists_create(context.0.raw, &options, made), cellfold_lists_destroy).map(Self)
        }
    }

    /// Without `heads`, every node that no link names is one. Cycles and shared tails are errors.
    pub fn flatten<I: Integer>(&mut self, next: &[I], heads: Option<&[I]>, style: LinkStyle) -> Result<()> {
        let only_read = |links: &[I]| std::ptr::from_ref(links).cast_mut();
        let heads = heads.map_or(slice_from_raw_parts_mut(std::ptr::null_mut(), 0), only_read);
        // SAFETY: the arrays are borrowed, and a flatten does not write them.
        read_status(unsafe { cellfold_lists_flatten(self.0.raw, &style.describe(only_read(next), heads)) })
    }

    /// The way back: writes `heads`, and `next` of the nodes in `order`. After an error nothing has changed.
    pub fn link<I: Integer>(
        &mut self,
        start: &[u32],
        order: &[u32],
        next: &mut [I],
        heads: &mut [I],
        style: LinkStyle,
    ) -> Result<()> {
        check_length("start", start.len(), heads.len() + 1, "one more than heads has")?;
        let (links, count) = (style.describe(next, heads), order.len() as u64);
        // SAFETY: the arrays are borrowed, with the lengths that the header asks for.
        read_status(unsafe { cellfold_lists_link(self.0.raw, start.as_ptr(), order.as_ptr(), count, &links) })
    }

    /// The nodes of each list, from its head to its tail.
    pub fn lists(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        runs(self.start(), self.order())
    }

    /// List `l` holds entries `start[l]` up to `start[l + 1]` of [`order`](Self::order).
    pub fn start(&self) -> &[u32] {
        let view = self.view();
        // SAFETY: the header's contract.
        unsafe { self.0.lend(view.start, *view.list_count as usize + 1) }
    }

    /// The nodes, list by list.
    pub fn order(&self) -> &[u32] {
        let view = self.view();
        // SAFETY: the header's contract.
        unsafe { self.0.lend(view.order, *view.listed_count as usize) }
    }

    /// With `keep_lists`, the list of each node.
    pub fn list_of_nodes(&self) -> &[u32] {
        let view = self.view();
        // SAFETY: the header's contract.
        unsafe { self.0.lend(view.list, view.count as usize) }
    }

    /// With `keep_ranks`, each node's place in its list.
    pub fn ranks(&self) -> &[u32] {
        let view = self.view();
        // SAFETY: the header's contract.
        unsafe { self.0.lend(view.rank, view.count as usize) }
    }

    fn view(&self) -> cellfold_lists_view {
        // SAFETY: the handle's own view.
        unsafe { self.0.view(cellfold_lists_get_view) }
    }
}
