//! Translates references on the CPU.

use super::address_table::AddressTable;
use super::job::{
    Numbering, References, STRUCTURES_COPY, STRUCTURES_HOST, STRUCTURES_INDEX, STRUCTURES_NO_NODE as NO_NODE,
    Translation,
};
use super::node_set::NodeSet;
use crate::nodes::{Block, Blocks};
use crate::runtime::{Buffer, Executor, Result, SharedSlice, share};
use std::ops::Range;

/// The references that make a thread worth waking.
const GRAIN: usize = 1 << 15;
/// The same pointer of the next node mostly leads to the same block, so each column remembers its last.
const HINTS: usize = 32;
/// The references ahead of the one in hand whose entry in the table is prefetched.
const AHEAD: usize = 32;
/// The pointers that a thread remembers outside the table. They fit the second-level cache.
const MOST_RECENT: usize = 1 << 14;

// SAFETY: only addresses; `translate` answers for their use.
unsafe impl Sync for Translation {}

/// Gives the place of the first bad reference, if there is one.
///
/// # Safety
/// The translation's rows exist and are aligned, and nothing else uses them meanwhile.
pub unsafe fn translate(
    executor: &Executor,
    nodes: &NodeSet,
    numbering: Numbering,
    job: &Translation,
) -> Result<Option<u64>> {
    let copy = [(
        std::ptr::without_provenance_mut(numbering.copy as usize),
        if numbering.copy == 0 { 0 } else { numbering.count.into() },
    )];
    let copy = Blocks::new("the copy", numbering.node_bytes as usize, copy.into_iter())?;
    let references = job.rows as usize * job.row_length as usize;
    let parts = executor.threads_for(references, GRAIN);
    let remembered = if nodes.table.is_some() && job.from.form == STRUCTURES_HOST.into() {
        references.min(numbering.count as usize / 16).next_power_of_two().min(MOST_RECENT)
    } else {
        1
    };
    let mut recent = Buffer::host();
    recent.reserve(parts * remembered)?;
    let recent = SharedSlice::new(recent.slice_mut(parts * remembered));
    let outcome = executor.try_run(parts, |part| {
        let rows = share(job.rows as usize, parts, part);
        let pointers = |blocks| Pointers::new(blocks, job.target as usize);
        let (host, indices, into_copy) = (pointers(&nodes.blocks), Indices(numbering), IntoCopy(numbering, job.target));
        // SAFETY: the caller's promise, and the parts share no row and no recent pointer.
        unsafe {
            let recent = recent.part(part * remembered..(part + 1) * remembered);
            match (job.from.form as u32, job.to.form as u32, &nodes.table) {
                (STRUCTURES_HOST, STRUCTURES_COPY, None) => rewrite(job, rows, host, into_copy),
                (STRUCTURES_HOST, STRUCTURES_COPY, Some(table)) => {
                    rewrite(job, rows, Hashed::new(table, host.target, numbering, recent), into_copy)
                }
                (STRUCTURES_HOST, _, None) => rewrite(job, rows, host, indices),
                (STRUCTURES_HOST, _, Some(table)) => {
                    rewrite(job, rows, Hashed::new(table, host.target, numbering, recent), indices)
                }
                (STRUCTURES_INDEX, ..) => rewrite(job, rows, indices, host),
                _ => rewrite(job, rows, pointers(&copy), host),
            }
        }
    });
    Ok(outcome.err())
}

/// # Safety
/// As for [`translate`].
unsafe fn rewrite<R: Reader, W: Writer>(
    job: &Translation,
    rows: Range<usize>,
    mut reader: R,
    mut writer: W,
) -> std::result::Result<(), u64> {
    let (length, last) = (job.row_length as usize, rows.end.saturating_sub(1));
    let (start_of, rows_ahead) =
        (|of: References, row: usize| of.first.wrapping_add(row * of.stride as usize), AHEAD.div_ceil(length));
    for row in rows {
        let (from, to) = (start_of(job.from, row).cast::<R::Word>(), start_of(job.to, row).cast::<W::Word>());
        let later = start_of(job.from, last.min(row + rows_ahead)).cast::<R::Word>();
        for column in 0..length {
            // SAFETY: the caller's promise.
            unsafe {
                reader.expect(later.add(column).read());
                let node =
                    reader.node(from.add(column).read(), column % HINTS).ok_or((row * length + column) as u64)?;
                to.add(column).write(writer.word(node, column % HINTS));
            }
        }
    }
    Ok(())
}

trait Reader {
    type Word;
    /// `None` if the reference is bad.
    fn node(&mut self, word: Self::Word, hint: usize) -> Option<u32>;
    fn expect(&self, _word: Self::Word) {}
}

trait Writer {
    type Word;
    fn word(&mut self, node: u32, hint: usize) -> Self::Word;
}

struct Indices(Numbering);

impl Reader for Indices {
    type Word = u32;
    fn node(&mut self, index: u32, _hint: usize) -> Option<u32> {
        Some(index.wrapping_sub(self.0.index_base)).filter(|&node| node < self.0.count || node == NO_NODE)
    }
}

impl Writer for Indices {
    type Word = u32;
    fn word(&mut self, node: u32, _hint: usize) -> u32 {
        node.wrapping_add(self.0.index_base)
    }
}

/// Pointers to this byte of the copy's nodes.
struct IntoCopy(Numbering, u32);

impl Writer for IntoCopy {
    type Word = u64;
    #[inline(always)]
    fn word(&mut self, node: u32, _hint: usize) -> u64 {
        let Self(Numbering { copy, node_bytes, .. }, target) = *self;
        if node == NO_NODE { 0 } else { copy + u64::from(node) * node_bytes + u64::from(target) }
    }
}

struct Pointers<'a> {
    blocks: &'a Blocks,
    target: usize,
    /// Places among the blocks: by address for a reader, and in order for a writer.
    hints: [usize; HINTS],
}

impl<'a> Pointers<'a> {
    fn new(blocks: &'a Blocks, target: usize) -> Self {
        Self { blocks, target, hints: [0; HINTS] }
    }
}

/// The last block of those at the start for which `holds`. It is quick if that is next to `hint`.
#[inline(always)]
fn last_where(blocks: &[Block], hint: usize, holds: impl Fn(&Block) -> bool) -> Option<usize> {
    let is_last = |&at: &usize| blocks.get(at).is_some_and(&holds) && !blocks.get(at + 1).is_some_and(&holds);
    [hint + 1, hint.wrapping_sub(1)].into_iter().find(is_last).or_else(|| blocks.partition_point(&holds).checked_sub(1))
}

impl Reader for Pointers<'_> {
    type Word = usize;
    #[inline(always)]
    fn node(&mut self, pointer: usize, hint: usize) -> Option<u32> {
        if pointer == 0 {
            return Some(NO_NODE);
        }
        let address = pointer.wrapping_sub(self.target);
        let (blocks, hint) = (self.blocks.by_address(), &mut self.hints[hint]);
        blocks.get(*hint)?.node_at(address).or_else(|| {
            *hint = last_where(blocks, *hint, |block| block.address <= address)?;
            blocks[*hint].node_at(address)
        })
    }
}

impl Writer for Pointers<'_> {
    type Word = usize;
    #[inline(always)]
    fn word(&mut self, node: u32, hint: usize) -> usize {
        if node == NO_NODE {
            return 0;
        }
        let (blocks, hint) = (self.blocks.in_order(), &mut self.hints[hint]);
        if node.wrapping_sub(blocks[*hint].first_node) >= blocks[*hint].count {
            *hint = self.blocks.holder(node as usize);
        }
        let block = &blocks[*hint];
        block.address + (node - block.first_node) as usize * self.blocks.node_bytes() + self.target
    }
}

/// The caller's pointers to single nodes.
struct Hashed<'a> {
    table: &'a AddressTable,
    target: usize,
    /// Pointers seen lately, with their nodes, by their low bits. In a mesh most pointers are among them.
    recent: &'a mut [[usize; 2]],
    shift: u32,
}

impl<'a> Hashed<'a> {
    fn new(table: &'a AddressTable, target: usize, numbering: Numbering, recent: &'a mut [[usize; 2]]) -> Self {
        recent.fill([0, NO_NODE as usize]);
        Self { table, target, recent, shift: numbering.node_bytes.ilog2() }
    }

    #[inline(always)]
    fn recent_place(&self, pointer: usize) -> usize {
        pointer >> self.shift & (self.recent.len() - 1)
    }
}

impl Reader for Hashed<'_> {
    type Word = usize;
    #[inline(always)]
    fn node(&mut self, pointer: usize, _hint: usize) -> Option<u32> {
        let place = self.recent_place(pointer);
        if self.recent[place][0] != pointer {
            let node = if pointer == 0 { NO_NODE } else { self.table.get(pointer.wrapping_sub(self.target))? };
            self.recent[place] = [pointer, node as usize];
        }
        Some(self.recent[place][1] as u32)
    }

    #[inline(always)]
    fn expect(&self, pointer: usize) {
        if self.recent[self.recent_place(pointer)][0] != pointer {
            self.table.prefetch(pointer.wrapping_sub(self.target));
        }
    }
}
