//! Linked lists to arrays and back: the contract for index lists, and what both back ends share.

mod cpu;
mod cuda;
mod faults;
mod indices;
mod job;
pub mod pointers;

pub use indices::{IndexLayout, IndexLists, LinkType};
pub use job::{LINKS_END, LinkColumn};

use crate::runtime::{Buffer, Context, Result, checked_count, ensure};
use faults::{FAULTS, describe};
use job::ListArrays;
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct Options {
    pub keep_lists: bool,
    pub keep_ranks: bool,
}

/// The sizes that buffers follow.
#[derive(Clone, Copy, Default)]
struct Room {
    count: usize,
    /// The most lists that there can be.
    lists: usize,
    finds_heads: bool,
}

impl Room {
    fn new(count: usize, list_count: Option<usize>) -> Self {
        Self { count, lists: list_count.unwrap_or(count), finds_heads: list_count.is_none() }
    }
}

struct Outputs {
    /// The number of lists, and of nodes in them.
    counts: Buffer<u32>,
    start: Buffer<u32>,
    order: Buffer<u32>,
    /// These two stay empty unless they are kept.
    list: Buffer<u32>,
    rank: Buffer<u32>,
}

/// Where the last result lies, in context memory. Arrays that were not asked for are null.
pub struct View {
    pub count: usize,
    pub index_base: u32,
    pub counts: *const u32,
    pub start: *const u32,
    pub order: *const u32,
    pub list: *const u32,
    pub rank: *const u32,
}

enum Backend {
    Cpu(cpu::Flattener),
    Cuda(cuda::Kernels),
}

pub struct FlatLists {
    context: Arc<Context>,
    options: Options,
    outputs: Outputs,
    /// The `start` of an empty result, which survives a failure to grow the real one.
    lone_start: Buffer<u32>,
    /// What the last call filled.
    filled: Room,
    index_base: u32,
    backend: Backend,
}

impl FlatLists {
    pub fn new(context: &Arc<Context>, options: Options) -> Result<Self> {
        let backend = match context.gpu()? {
            Some(gpu) => Backend::Cuda(cuda::Kernels::new(context, &gpu)?),
            None => Backend::Cpu(cpu::Flattener::new()),
        };
        let [mut counts, start, order, list, rank, mut lone_start] = [(); 6].map(|()| Buffer::new(context));
        counts.reserve(2)?;
        lone_start.reserve(1)?;
        let outputs = Outputs { counts, start, order, list, rank };
        let (context, filled) = (Arc::clone(context), Room::default());
        let mut lists = Self { context, options, outputs, lone_start, filled, index_base: 0, backend };
        lists.settle()?;
        Ok(lists)
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// After this, no call of up to these sizes allocates a buffer. No `list_count` means that heads will be found.
    pub fn reserve(&mut self, count: u64, list_count: Option<u64>) -> Result<()> {
        let list_count = list_count.map(|lists| checked_count("list_count", lists)).transpose()?;
        let (room, held) = (Room::new(checked_count("count", count)?, list_count), self.bytes_held());
        let outcome = self.make_room(room);
        if self.bytes_held() != held { self.settle().and(outcome) } else { outcome }
    }

    /// After a failure the result is stale or partial until [`clear`](Self::clear).
    pub fn flatten(&mut self, lists: &IndexLists) -> Result<()> {
        let (links, list_count) = (&lists.0, cpu::Pool::list_count(lists));
        ensure!(
            list_count.is_some() || links.list_count == 0,
            InvalidArgument,
            "links.heads is NULL but links.list_count is {}; pass the heads, or 0 to find them",
            links.list_count
        );
        let room = Room::new(links.count as usize, list_count);
        self.make_room(room)?;
        (self.filled, self.index_base) = (room, links.index_base);
        match &mut self.backend {
            Backend::Cuda(kernels) => kernels.flatten(&self.context.gpu()?.expect("a GPU"), lists, &self.outputs),
            Backend::Cpu(flattener) => {
                let Outputs { counts, start, order, list, rank } = &mut self.outputs;
                let [list, rank] = [list, rank].map(|kept| kept.slice_mut(room.count.min(kept.capacity())));
                let (start, order) = (start.slice_mut(room.lists + 1), order.slice_mut(room.count));
                let target = cpu::Target { index_base: links.index_base, start, order, list, rank };
                let found = flattener.flatten(&self.context.executor(), lists, target);
                let found = found.map_err(|flaw| describe(lists.fault(flaw)))?;
                counts.slice_mut(2).copy_from_slice(&[found.lists as u32, found.nodes as u32]);
                Ok(())
            }
        }
    }

    /// Writes the heads and links of the lists that `start` and `order` hold. A failure writes nothing.
    ///
    /// # Safety
    /// `start` has an entry for each list and one more, `order` has `order_count`, and neither overlaps the links,
    /// which are writable.
    pub unsafe fn link(
        &mut self,
        start: *const u32,
        order: *const u32,
        order_count: u64,
        to: &IndexLists,
    ) -> Result<()> {
        let order_count = checked_count("order_count", order_count)?;
        self.context.check_slice("start", start, to.0.list_count as usize + 1)?;
        self.context.check_slice("order", order, order_count)?;
        let arrays = ListArrays { start, order, order_count: order_count as u32 };
        match &mut self.backend {
            Backend::Cuda(kernels) => kernels.link(&self.context.gpu()?.expect("a GPU"), arrays, to),
            // SAFETY: the caller's promise.
            Backend::Cpu(flattener) => unsafe { flattener.link(&self.context.executor(), arrays, to) },
        }
    }

    /// Leaves a valid result with nothing in it, under earlier views too.
    pub fn clear(&mut self) -> Result<()> {
        let Room { count, lists, .. } = std::mem::take(&mut self.filled);
        let Outputs { counts, start, list, rank, .. } = &mut self.outputs;
        counts.fill_words(2, 0)?;
        self.lone_start.fill_words(1, self.index_base)?;
        start.fill_words(start.capacity().min(lists + 1), self.index_base)?;
        [list, rank].into_iter().try_for_each(|kept| kept.fill_words(kept.capacity().min(count), LINKS_END))
    }

    pub fn view(&self) -> View {
        let Outputs { counts, start, order, list, rank } = &self.outputs;
        View {
            count: self.filled.count,
            index_base: self.index_base,
            counts: counts.pointer(),
            start: if start.capacity() > 0 { start.pointer() } else { self.lone_start.pointer() },
            order: order.pointer(),
            list: list.pointer(),
            rank: rank.pointer(),
        }
    }

    /// Waits, and gives the number of lists and of nodes in them.
    pub fn counts(&self) -> Result<[u32; 2]> {
        let (mut counts, held) = ([0_u32; 2], self.outputs.counts.pointer());
        // SAFETY: both hold two words.
        unsafe { self.context.copy_and_report(counts.as_mut_ptr().cast(), held.cast(), size_of_val(&counts))? };
        Ok(counts)
    }

    pub fn bytes_held(&self) -> usize {
        let scratch = match &self.backend {
            Backend::Cpu(flattener) => flattener.bytes(),
            Backend::Cuda(kernels) => kernels.bytes(),
        };
        let Outputs { counts, start, order, list, rank } = &self.outputs;
        scratch + [counts, start, order, list, rank, &self.lone_start].map(Buffer::bytes).iter().sum::<usize>()
    }

    fn make_room(&mut self, room: Room) -> Result<()> {
        let Outputs { start, order, list, rank, .. } = &mut self.outputs;
        start.reserve(room.lists + 1)?;
        for (buffer, kept) in [(order, true), (list, self.options.keep_lists), (rank, self.options.keep_ranks)] {
            buffer.reserve(if kept { room.count } else { 0 })?;
        }
        match &mut self.backend {
            Backend::Cpu(flattener) => flattener.reserve(&self.context.executor(), room, true),
            Backend::Cuda(kernels) => kernels.reserve(room),
        }
    }

    /// Empties the result and waits, so that the next call may come on any stream.
    fn settle(&mut self) -> Result<()> {
        self.clear()?;
        self.context.gpu()?.map_or(Ok(()), |gpu| gpu.wait())
    }
}
