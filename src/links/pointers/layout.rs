//! How the caller's nodes are linked. A *link* here is a pointer's value, and a *node* is the address of its struct.

use crate::nodes::{Blocks, can_be_node};
use crate::runtime::{Result, checked_count, checked_index_base, ensure, error};

const POINTER_BYTES: usize = size_of::<usize>();

/// Pointer lists as the caller describes them. A stride of zero means packed.
pub struct PointerLayout {
    pub is_circular: bool,
    pub index_base: u32,
    pub node_bytes: usize,
    pub next_offset: usize,
    pub link_offset: usize,
    pub list_count: u64,
    pub heads: *const u8,
    pub heads_stride: isize,
}

pub struct PointerLists {
    pub(super) is_circular: bool,
    pub(super) index_base: u32,
    pub(super) node_bytes: usize,
    pub(super) link_offset: usize,
    pub(super) list_count: usize,
    /// `None` if the nodes may lie anywhere.
    pub(super) blocks: Option<Blocks>,
    /// From where a link points to that node's `next`; it wraps if that comes earlier.
    link_to_next: usize,
    heads: usize,
    heads_stride: isize,
}

impl PointerLists {
    /// `read_blocks` is called once the size of a node has been checked.
    ///
    /// # Safety
    /// The heads, sentinels and blocks are live, as is every node that the lists reach if there are no blocks. Nothing
    /// changes them while the result is used.
    pub unsafe fn new(layout: PointerLayout, read_blocks: impl FnOnce() -> Result<Option<Blocks>>) -> Result<Self> {
        let PointerLayout { is_circular, node_bytes, next_offset, link_offset, heads, heads_stride, .. } = layout;
        ensure!(
            next_offset.saturating_add(POINTER_BYTES) <= node_bytes,
            InvalidArgument,
            "links.next_offset is {next_offset} and links.node_bytes is {node_bytes}; give an offsetof and a sizeof"
        );
        ensure!(
            link_offset < node_bytes,
            InvalidArgument,
            "links.link_offset is {link_offset}, past the end of a node of {node_bytes} bytes; give an offsetof"
        );
        let list_count = checked_count("links.list_count", layout.list_count)?;
        ensure!(list_count == 0 || !heads.is_null(), InvalidArgument, "links.heads is NULL; pass an array");
        ensure!(
            heads_stride == 0 || heads_stride.unsigned_abs() >= POINTER_BYTES,
            InvalidArgument,
            "links.heads_stride is {heads_stride}; give bytes, at least those of a pointer"
        );
        let lists = Self {
            is_circular,
            index_base: checked_index_base(layout.index_base)?,
            node_bytes,
            link_offset,
            list_count,
            blocks: read_blocks()?,
            link_to_next: next_offset.wrapping_sub(link_offset),
            heads: heads.expose_provenance(),
            heads_stride: if heads_stride == 0 { POINTER_BYTES as isize } else { heads_stride },
        };
        if let Some(list) = lists.sentinels().position(|sentinel| !can_be_node(sentinel)) {
            let (head, list) = (lists.head(list), list + lists.index_base as usize);
            let head = if head == 0 { "NULL".into() } else { format!("{head:#x}") };
            return Err(error!(
                InvalidData,
                "the head of list {list} is {head}; a circular list's head is its sentinel"
            ));
        }
        Ok(lists)
    }

    #[inline(always)]
    fn head(&self, list: usize) -> usize {
        assert!(list < self.list_count);
        // SAFETY: in bounds.
        unsafe { read_pointer(self.heads.wrapping_add_signed(list as isize * self.heads_stride)) }
    }

    /// The link to each list's sentinel, or nothing if the lists are not circular.
    pub(super) fn sentinels(&self) -> impl Iterator<Item = usize> + Clone {
        (0..if self.is_circular { self.list_count } else { 0 }).map(|list| self.head(list))
    }

    /// The link to a list's first node, and the link that ends it.
    #[inline(always)]
    pub(super) fn first_and_end(&self, list: usize) -> (usize, usize) {
        let head = self.head(list);
        // SAFETY: a sentinel is live.
        if self.is_circular { (unsafe { self.follow(head) }, head) } else { (head, 0) }
    }

    #[inline(always)]
    pub(super) fn next_field(&self, link: usize) -> *const u8 {
        std::ptr::with_exposed_provenance(link.wrapping_add(self.link_to_next))
    }

    /// # Safety
    /// `link` leads to a live node or sentinel.
    #[inline(always)]
    pub(super) unsafe fn follow(&self, link: usize) -> usize {
        // SAFETY: the caller's promise.
        unsafe { read_pointer(link.wrapping_add(self.link_to_next)) }
    }

    #[inline(always)]
    pub(super) fn node_of(&self, link: usize) -> usize {
        link.wrapping_sub(self.link_offset)
    }
}

/// # Safety
/// The bytes are readable. They need no alignment, since a struct may be packed.
#[inline(always)]
unsafe fn read_pointer(address: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { std::ptr::with_exposed_provenance::<usize>(address).read_unaligned() }
}

/// Finds a cycle as Brent does: by comparing each link with the last one at a power of two.
#[derive(Clone, Copy, Default)]
pub(super) struct CycleWatch {
    anchor: usize,
    pub steps: usize,
}

impl CycleWatch {
    /// Counts a step to `link`, which is not null, and says whether it is known to have come before.
    #[inline(always)]
    pub fn repeats(&mut self, link: usize) -> bool {
        let repeats = link == self.anchor;
        self.anchor = std::hint::select_unpredictable(self.steps & (self.steps + 1) == 0, link, self.anchor);
        self.steps += 1;
        repeats
    }
}
