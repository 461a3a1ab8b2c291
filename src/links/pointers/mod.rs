//! Lists of the caller's structs, linked by pointers in host memory.

mod address_set;
mod diagnosis;
mod layout;
mod pooled;
mod scattered;

pub use layout::{PointerLayout, PointerLists};

use crate::nodes::{Column, Field, Fields, Nodes, Staging};
use crate::runtime::{Buffer, Context, Result};
use std::sync::Arc;

/// Why a fast path stopped: `None` if the lists have a flaw, which the diagnosis then names.
type Stop = Option<crate::runtime::Error>;

/// The lists as arrays in host memory.
struct Listing {
    index_base: u32,
    list_count: usize,
    count: usize,
    start: Buffer<u32>,
    /// The address of each node.
    nodes: Buffer<usize>,
}

impl Nodes for Listing {
    fn count(&self) -> usize {
        self.count
    }

    fn addresses(&self, first: usize, addresses: &mut [*mut u8]) {
        for (address, &node) in addresses.iter_mut().zip(&self.nodes.slice(self.count)[first..]) {
            *address = std::ptr::with_exposed_provenance_mut(node);
        }
    }
}

/// Where the last result lies.
pub struct View {
    pub index_base: u32,
    pub list_count: usize,
    pub count: usize,
    pub start: *const u32,
    pub host_start: *const u32,
    pub nodes: *const usize,
}

pub struct FlatPointerLists {
    staging: Staging,
    listing: Listing,
    node_bytes: usize,
    /// A copy of the listing's, on a GPU.
    gpu_start: Option<Buffer<u32>>,
    pooled: pooled::Scratch,
    scattered: scattered::Scratch,
    /// The sentinels of circular lists, or else the last nodes of scattered ones.
    ends: Buffer<usize>,
}

impl FlatPointerLists {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let mut lists = Self {
            staging: Staging::new(context),
            listing: Listing { index_base: 0, list_count: 0, count: 0, start: Buffer::host(), nodes: Buffer::host() },
            node_bytes: 0,
            gpu_start: context.device().map(|_| Buffer::new(context)),
            pooled: pooled::Scratch::new(),
            scattered: scattered::Scratch::default(),
            ends: Buffer::host(),
        };
        lists.clear()?;
        Ok(lists)
    }

    /// After a failure the result is stale or partial until [`clear`](Self::clear).
    pub fn flatten(&mut self, lists: &PointerLists) -> Result<()> {
        let (executor, listing) = (self.staging.context().executor(), &mut self.listing);
        (listing.index_base, listing.list_count, listing.count) = (lists.index_base, lists.list_count, 0);
        listing.start.reserve(lists.list_count + 1)?;
        let outcome = match &lists.blocks {
            Some(blocks) => self.pooled.flatten(&executor, lists, blocks, &mut self.ends, listing),
            None => self.scattered.flatten(&executor, lists, &mut self.ends, listing),
        };
        outcome.map_err(|stop| stop.unwrap_or_else(|| diagnosis::first_flaw(lists)))?;
        self.node_bytes = lists.node_bytes;
        self.upload_start()
    }

    /// Leaves a valid result with nothing in it.
    pub fn clear(&mut self) -> Result<()> {
        let listing = &mut self.listing;
        (listing.list_count, listing.count, self.node_bytes) = (0, 0, usize::MAX);
        listing.start.reserve(1)?;
        listing.start.fill_words(1, listing.index_base)?;
        self.upload_start()
    }

    /// Copies the fields of the listed nodes to their arrays. Waits.
    ///
    /// # Safety
    /// The nodes are still live, and each array has room for all of them and overlaps nothing else.
    pub unsafe fn read_fields(&mut self, fields: &[Field]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.checked(fields)?.gather(&mut self.staging, &self.listing) }
    }

    /// Copies the arrays back. Waits.
    ///
    /// # Safety
    /// As for [`read_fields`](Self::read_fields), and the nodes are writable.
    pub unsafe fn write_fields(&mut self, fields: &[Field]) -> Result<()> {
        // SAFETY: the caller's promise; flattening has shown that the nodes are distinct.
        unsafe { self.checked(fields)?.scatter(&mut self.staging, &self.listing) }
    }

    pub fn view(&self) -> View {
        let Listing { index_base, list_count, count, ref start, ref nodes } = self.listing;
        let (host_start, start) = (start.pointer(), self.gpu_start.as_ref().unwrap_or(start).pointer());
        View { index_base, list_count, count, start, host_start, nodes: nodes.pointer() }
    }

    /// In host and context memory together.
    pub fn bytes_held(&self) -> usize {
        let result =
            self.listing.start.bytes() + self.listing.nodes.bytes() + self.gpu_start.as_ref().map_or(0, Buffer::bytes);
        result + self.pooled.bytes() + self.scattered.bytes() + self.ends.bytes() + self.staging.bytes()
    }

    fn checked(&self, fields: &[Field]) -> Result<Fields> {
        Fields::new(self.staging.context(), fields, self.node_bytes, self.listing.count)
    }

    fn upload_start(&mut self) -> Result<()> {
        let Some(gpu_start) = &mut self.gpu_start else { return Ok(()) };
        let start = self.listing.start.slice(self.listing.list_count + 1);
        gpu_start.reserve(start.len())?;
        let column = Column { first: gpu_start.pointer().cast(), item_bytes: size_of::<u32>() };
        // SAFETY: the column has room, and so has each part for its entries.
        unsafe {
            self.staging.upload(start.len(), &[column], |entries, parts| {
                parts[0].first.cast::<u32>().copy_from_nonoverlapping(start[entries.clone()].as_ptr(), entries.len());
                Ok(())
            })
        }
    }
}
