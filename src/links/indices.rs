//! The caller's `next` and `heads` arrays.

use super::cpu::{Flaw, Packed, Pool};
use super::job::*;
use crate::runtime::{Context, Fault, Result, checked_count, checked_index_base, ensure, simd};
use std::hint::select_unpredictable;

/// The type of a link.
#[derive(Clone, Copy)]
pub struct LinkType {
    pub is_wide: bool,
    pub is_signed: bool,
}

/// Index lists as the caller describes them. Strides of zero mean packed.
pub struct IndexLayout {
    pub link_type: LinkType,
    pub count: u64,
    pub list_count: u64,
    pub next: LinkColumn,
    pub heads: LinkColumn,
    pub end: i64,
    pub index_base: u32,
}

/// Index lists whose arrays are aligned and within the context's reach.
pub struct IndexLists(pub(super) LinkArrays);

// SAFETY: it stands for two slices, and whoever writes them promises that no other task uses the same link.
unsafe impl Sync for IndexLists {}

impl IndexLists {
    /// # Safety
    /// The arrays are as `layout` says, and nothing else changes them while the result is used.
    pub unsafe fn new(context: &Context, layout: IndexLayout) -> Result<Self> {
        let IndexLayout { link_type: LinkType { is_wide, is_signed }, end, .. } = layout;
        let count = checked_count("links.count", layout.count)?;
        let list_count = checked_count("links.list_count", layout.list_count)?;
        let index_base = checked_index_base(layout.index_base)?;
        let named = count + index_base as usize <= 1 << 31 || is_wide || !is_signed;
        ensure!(named, Limit, "links.count is {count}, more nodes than CELLFOLD_I32 can name; use a wider type");
        let fits = is_wide || i32::try_from(end).is_ok() || (!is_signed && u32::try_from(end).is_ok());
        ensure!(fits, InvalidArgument, "links.end is {end}, which links.scalar cannot hold; give a value that it can");
        let end = if is_wide { end as u64 } else { u64::from(end as u32) };
        let end_node = Some(end.wrapping_sub(index_base.into())).filter(|&node| node < count as u64);

        let size = if is_wide { 8 } else { 4 };
        let column = |name, LinkColumn { first, stride }, count| {
            let stride = if stride == 0 { size as isize } else { stride };
            context.check_strided(name, first, count, stride, size, 1).map(|()| LinkColumn { first, stride })
        };
        Ok(Self(LinkArrays {
            next: column("links.next", layout.next, count)?,
            heads: column("links.heads", layout.heads, if layout.heads.first.is_null() { 0 } else { list_count })?,
            end,
            count: count as u32,
            list_count: list_count as u32,
            index_base,
            end_node: end_node.map_or(LINKS_END, |node| node as u32),
            is_wide,
            is_signed,
        }))
    }

    /// A copy for a task to keep in registers.
    pub(super) fn arrays(&self) -> LinkArrays {
        self.0
    }

    /// # Safety
    /// The column is in host memory and has this entry.
    unsafe fn read_raw(&self, column: LinkColumn, at: usize) -> u64 {
        let address = column.at(at);
        // SAFETY: the caller's promise.
        unsafe {
            match (self.0.is_wide, self.0.is_signed) {
                (true, _) => address.cast::<u64>().read(),
                (false, true) => address.cast::<i32>().read() as u64,
                (false, false) => address.cast::<u32>().read().into(),
            }
        }
    }

    /// # Safety
    /// As for [`read_raw`](Self::read_raw), and no other task uses the entry.
    #[inline(always)]
    pub(super) unsafe fn write_raw(&self, column: LinkColumn, at: usize, value: u64) {
        let address = column.at(at);
        // SAFETY: the caller's promise.
        unsafe {
            if self.0.is_wide { address.cast::<u64>().write(value) } else { address.cast::<u32>().write(value as u32) }
        }
    }

    /// # Safety
    /// The column is in host memory and has an entry for each of `links`, from `first` on.
    unsafe fn read_links(&self, column: LinkColumn, first: usize, links: &mut [u32]) {
        let LinkArrays { end, count, index_base, is_wide, .. } = self.0;
        let classify = |is_end, is_node, node| {
            select_unpredictable(is_end, LINKS_END, select_unpredictable(is_node, node, LINKS_BAD))
        };
        // A negative link wraps past every count that its type allows. Without `move`, the loops would not use vectors.
        let narrow = move |raw: u32| {
            let node = raw.wrapping_sub(index_base);
            classify(raw == end as u32, node < count, node)
        };
        let wide = move |raw: u64| {
            let node = raw.wrapping_sub(index_base.into());
            classify(raw == end, node < count.into(), node as u32)
        };
        // SAFETY: the caller's promise.
        unsafe {
            fearless_simd::dispatch!(simd::level(), _simd => {
                if is_wide { column.convert(first, links, wide) } else { column.convert(first, links, narrow) }
            });
        }
    }

    /// The fault that the kernel reports for the same flaw.
    pub(super) fn fault(&self, flaw: Flaw) -> Fault {
        let (links, count) = (&self.0, u64::from(self.0.count));
        // SAFETY: a flaw names a list or node of ours.
        let raw = |column, at| unsafe { self.read_raw(column, at) };
        match flaw {
            Flaw::BadHead { list } => links.fault(LINKS_BAD_HEAD, list, [raw(links.heads, list), count]),
            Flaw::BadLink { list, node } => {
                links.fault(LINKS_BAD_LINK, list, [raw(links.next, node), (node as u64) << 32 | count])
            }
            Flaw::Cycle { list, node } => links.fault(LINKS_CYCLE, list, [node as u64, 0]),
            Flaw::SharedTail { lists, node } => links.fault(LINKS_SHARED_TAIL, node, lists.map(|list| list as u64)),
            Flaw::HeadlessCycle { node } => links.fault(LINKS_HEADLESS_CYCLE, node, [0; 2]),
        }
    }
}

impl LinkColumn {
    #[inline(always)]
    pub(super) fn at(self, index: usize) -> *mut u8 {
        self.first.wrapping_offset(index as isize * self.stride)
    }

    /// # Safety
    /// The column holds a `T` for each of `links`, from `first` on.
    #[inline(always)]
    unsafe fn convert<T: Copy>(self, first: usize, links: &mut [u32], convert: impl Fn(T) -> u32) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.stride == size_of::<T>() as isize && !links.is_empty() {
                let packed = std::slice::from_raw_parts(self.at(first).cast::<T>(), links.len());
                links.iter_mut().zip(packed).for_each(|(link, &raw)| *link = convert(raw));
            } else {
                links.iter_mut().zip(first..).for_each(|(link, at)| *link = convert(self.at(at).cast::<T>().read()));
            }
        }
    }
}

/// Only for a CPU context.
impl Pool for IndexLists {
    fn count(&self) -> usize {
        self.0.count as usize
    }

    fn list_count(&self) -> Option<usize> {
        (!self.0.heads.first.is_null()).then_some(self.0.list_count as usize)
    }

    fn end_node(&self) -> u32 {
        self.0.end_node
    }

    fn is_compact(&self) -> bool {
        self.0.next.stride.unsigned_abs() <= size_of::<u64>()
    }

    fn packed(&self) -> Option<Packed<'_>> {
        let LinkArrays { next, count, index_base, end, end_node, is_wide, .. } = self.0;
        let is_packed = !is_wide && next.stride == size_of::<u32>() as isize && count > 0 && end_node == LINKS_END;
        // SAFETY: the promise made to `new`.
        let links = || unsafe { std::slice::from_raw_parts(next.first.cast(), count as usize) };
        is_packed.then(|| Packed { links: links(), base: index_base, end: end as u32 })
    }

    fn read_next(&self, first: usize, links: &mut [u32]) {
        assert!(first + links.len() <= self.count());
        // SAFETY: in bounds.
        unsafe { self.read_links(self.0.next, first, links) }
    }

    fn read_heads(&self, first: usize, heads: &mut [u32]) {
        assert!(Some(first + heads.len()) <= self.list_count());
        // SAFETY: in bounds.
        unsafe { self.read_links(self.0.heads, first, heads) }
    }
}
