//! Who sends which particles to whom, and the moving of their elements. A migration and a halo are each a route.

use super::transport::Transport;
use crate::reorder::{Array, Rows, copy_picked, copy_straight};
use crate::runtime::{Buffer, Executor, Result, checked_count};
use std::ops::Range;
use std::sync::Mutex;

/// The records that are worth waking a thread for.
const GRAIN: usize = 1 << 15;
/// The records that stay in the cache while each column takes its turn.
const BLOCK: usize = 1 << 11;

/// The records that go to one rank, and those that come from it.
struct Link {
    peer: usize,
    sent: Range<usize>,
    received: Range<usize>,
}

pub struct Route {
    /// By rank, this one too, and only where something moves.
    links: Vec<Link>,
    /// For each sent record, the particle that it is made of.
    picks: Buffer<u32>,
}

/// Where the first of each count starts.
pub fn starts(counts: &[u64]) -> Vec<usize> {
    counts.iter().scan(0, |sum, &count| Some(std::mem::replace(sum, *sum + count as usize))).collect()
}

impl Route {
    pub fn new() -> Self {
        Self { links: Vec::new(), picks: Buffer::host() }
    }

    /// Takes the number of records for each rank and from each. Returns the picks, for the caller to fill.
    pub fn lay(&mut self, sent: &[u64], received: &[u64]) -> Result<&mut [u32]> {
        let sent_count = checked_count("the number of particles that this rank sends", sent.iter().sum())?;
        self.picks.reserve(sent_count)?;
        let (sent_starts, received_starts) = (starts(sent), starts(received));
        let link = |peer: usize| Link {
            peer,
            sent: sent_starts[peer]..sent_starts[peer] + sent[peer] as usize,
            received: received_starts[peer]..received_starts[peer] + received[peer] as usize,
        };
        self.links = (0..sent.len()).filter(|&peer| sent[peer] + received[peer] > 0).map(link).collect();
        Ok(self.picks.slice_mut(sent_count))
    }

    pub fn sent_count(&self) -> usize {
        self.links.last().map_or(0, |link| link.sent.end)
    }

    pub fn received_count(&self) -> usize {
        self.links.last().map_or(0, |link| link.received.end)
    }

    pub fn peers(&self) -> impl Iterator<Item = usize> {
        self.links.iter().map(|link| link.peer)
    }

    pub fn bytes_held(&self) -> usize {
        self.picks.bytes() + self.links.capacity() * size_of::<Link>()
    }
}

/// The elements that received records go to.
#[derive(Clone, Copy)]
pub enum Landing<'a> {
    /// One for each record, and all distinct.
    At(&'a [u32]),
    /// Those after this many, in turn.
    After(usize),
}

/// The records under way: each holds one particle's element of every column.
pub struct Mail {
    sent: Buffer<u8>,
    received: Buffer<u8>,
}

/// What a transport that failed may still be using.
static ABANDONED: Mutex<Vec<Mail>> = Mutex::new(Vec::new());

fn record_bytes(columns: &[Rows]) -> usize {
    columns.iter().map(|column| column.bytes).sum()
}

/// Calls `copy(column, field, block)` for each column and each block of `count` records. `field` starts at the block.
/// One task has all of a particle, in the columns' order, so columns may hold the same bytes.
fn for_each_block(
    executor: &Executor,
    columns: &[Rows],
    records: Rows,
    count: usize,
    copy: impl Fn(Rows, Rows, Range<usize>) + Sync,
) {
    let records = &records;
    executor.run_in_parts(count, GRAIN, |part| {
        for start in part.clone().step_by(BLOCK) {
            let mut first = records.at(start);
            for &column in columns {
                copy(column, Rows { first, stride: records.stride, ..column }, start..part.end.min(start + BLOCK));
                first = first.wrapping_add(column.bytes);
            }
        }
    });
}

impl Mail {
    pub fn new() -> Self {
        Self { sent: Buffer::host(), received: Buffer::host() }
    }

    pub fn bytes_held(&self) -> usize {
        self.sent.bytes() + self.received.bytes()
    }

    /// Takes all the memory that packing and delivering need, so that they cannot fail on one rank alone.
    pub fn reserve(&mut self, route: &Route, columns: &[Rows]) -> Result<()> {
        self.sent.reserve(route.sent_count().saturating_mul(record_bytes(columns)))?;
        self.received.reserve(route.received_count().saturating_mul(record_bytes(columns))).map(drop)
    }

    /// Makes the records to send, and returns them.
    ///
    /// # Safety
    /// The room is [reserved](Self::reserve), and each column holds the elements that the route picks.
    pub unsafe fn pack(&mut self, executor: &Executor, route: &Route, columns: &[Rows]) -> Rows {
        let picks = route.picks.slice(route.sent_count());
        let records = Rows::new(self.sent.pointer(), 0, record_bytes(columns));
        // SAFETY: the caller's promise.
        for_each_block(executor, columns, records, picks.len(), |from, to, block| unsafe {
            copy_picked(Array { from, to }, &picks[block], false);
        });
        records
    }

    /// Trades the packed records, and only then writes to the columns.
    ///
    /// # Safety
    /// The same columns were just packed, on all ranks, and have room for the landing.
    pub unsafe fn deliver(
        &mut self,
        executor: &Executor,
        transport: &mut Transport,
        route: &Route,
        columns: &[Rows],
        landing: Landing,
    ) -> Result<()> {
        let (bytes, count) = (record_bytes(columns), route.received_count());
        let sent = self.sent.slice(route.sent_count() * bytes);
        let mut unfilled = self.received.slice_mut(count * bytes);
        let (mut sends, mut receives) = (Vec::new(), Vec::new());
        for link in &route.links {
            let from = &sent[link.sent.start * bytes..link.sent.end * bytes];
            let to = unfilled.split_off_mut(..link.received.len() * bytes).expect("the links cover the records");
            if link.peer == transport.rank {
                to.copy_from_slice(from);
            } else {
                sends.push((link.peer, from));
                receives.push((link.peer, to));
            }
        }
        // Each rank starts with the one after it, so that they do not all send to the first at once.
        let lower = sends.partition_point(|&(peer, _)| peer < transport.rank);
        sends.rotate_left(lower);
        // SAFETY: after a failure the buffers are kept for good.
        unsafe { transport.trade(sends, receives) }.inspect_err(|_| {
            ABANDONED.lock().expect("pushing does not panic").push(std::mem::replace(self, Self::new()));
        })?;

        let records = Rows::new(self.received.pointer(), 0, bytes);
        // SAFETY: the caller's promise.
        for_each_block(executor, columns, records, count, |to, from, block| unsafe {
            match landing {
                Landing::At(places) => copy_picked(Array { from, to }, &places[block], true),
                Landing::After(owned) => {
                    copy_straight(Array { from, to: to.skip(owned + block.start) }, block.len(), false)
                }
            }
        });
        Ok(())
    }
}
