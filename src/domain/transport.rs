//! The host's callbacks that move bytes between ranks, and the cutting of what they move into messages.

use crate::runtime::{Result, ensure};
use std::ffi::{c_int, c_void};

/// Counts in MPI are `int`s, and some implementations fail well before they overflow.
pub const MAX_MESSAGE_BYTES: usize = 1 << 30;

/// A transport as the C API documents it, with every callback present but `release`.
pub struct Callbacks {
    pub user: *mut c_void,
    pub reduce: unsafe extern "C" fn(*mut c_void, u32, *mut i64, u32) -> c_int,
    pub all_to_all: unsafe extern "C" fn(*mut c_void, *const u64, *mut u64) -> c_int,
    pub send: unsafe extern "C" fn(*mut c_void, u32, *const c_void, u32, *mut u64) -> c_int,
    pub receive: unsafe extern "C" fn(*mut c_void, u32, *mut c_void, u32, *mut u64) -> c_int,
    pub wait: unsafe extern "C" fn(*mut c_void, u64) -> c_int,
    pub release: Option<unsafe extern "C" fn(*mut c_void)>,
}

#[derive(Clone, Copy)]
pub enum Reduction {
    Sum = 0,
    Max = 1,
}

pub struct Transport {
    callbacks: Callbacks,
    pub rank: usize,
    pub rank_count: usize,
    /// The same on all ranks, and at least a word.
    pub message_bytes: usize,
    /// A callback has failed, so the ranks may be out of step, and messages may still be under way.
    broken: bool,
}

impl Transport {
    /// # Safety
    /// The callbacks do what the C API asks of them, and `rank` is below `rank_count`.
    pub unsafe fn new(callbacks: Callbacks, rank: usize, rank_count: usize) -> Self {
        Self { callbacks, rank, rank_count, message_bytes: MAX_MESSAGE_BYTES, broken: false }
    }

    fn call(&mut self, name: &str, callback: impl FnOnce(&Callbacks) -> c_int) -> Result<()> {
        ensure!(!self.broken, Fatal, "this domain's transport has failed; destroy the domain");
        let code = callback(&self.callbacks);
        self.broken = code != 0;
        ensure!(code == 0, Fatal, "transport.{name} failed with {code}; the other ranks may not know, so end the job");
        Ok(())
    }

    /// Combines each value over all ranks.
    pub fn reduce(&mut self, how: Reduction, values: &mut [i64]) -> Result<()> {
        values.chunks_mut(self.message_bytes / size_of::<i64>()).try_for_each(|piece| {
            // SAFETY: the promise made to `new`.
            self.call("reduce", |it| unsafe {
                (it.reduce)(it.user, how as u32, piece.as_mut_ptr(), piece.len() as u32)
            })
        })
    }

    /// Gives each rank its word of `sent`, and takes a word from each.
    pub fn all_to_all(&mut self, sent: &[u64], received: &mut [u64]) -> Result<()> {
        assert!(sent.len() == self.rank_count && received.len() == self.rank_count);
        // SAFETY: the promise made to `new`, and the lengths are right.
        self.call("all_to_all", |it| unsafe { (it.all_to_all)(it.user, sent.as_ptr(), received.as_mut_ptr()) })
    }

    /// Sends and receives bytes, each with its peer. A round moves one message of each, which bounds the requests.
    ///
    /// # Safety
    /// If the transport breaks, the bytes are never freed: it may still use them.
    pub unsafe fn trade(&mut self, mut sent: Vec<(usize, &[u8])>, mut received: Vec<(usize, &mut [u8])>) -> Result<()> {
        let limit = self.message_bytes;
        let mut requests = vec![0; sent.len() + received.len()];
        loop {
            sent.retain(|(_, rest)| !rest.is_empty());
            received.retain(|(_, rest)| !rest.is_empty());
            if sent.is_empty() && received.is_empty() {
                return Ok(());
            }
            let (receiving, sending) = requests.split_at_mut(received.len());
            for ((peer, rest), request) in received.iter_mut().zip(receiving) {
                let piece = rest.split_off_mut(..limit.min(rest.len())).expect("within the length");
                // SAFETY: the promise made to `new`. The piece is borrowed until the wait.
                self.call("receive", |it| unsafe {
                    (it.receive)(it.user, *peer as u32, piece.as_mut_ptr().cast(), piece.len() as u32, request)
                })?;
            }
            for ((peer, rest), request) in sent.iter_mut().zip(sending) {
                let piece = rest.split_off(..limit.min(rest.len())).expect("within the length");
                // SAFETY: as above.
                self.call("send", |it| unsafe {
                    (it.send)(it.user, *peer as u32, piece.as_ptr().cast(), piece.len() as u32, request)
                })?;
            }
            for &request in &requests[..sent.len() + received.len()] {
                // SAFETY: the promise made to `new`, and the request is open.
                self.call("wait", |it| unsafe { (it.wait)(it.user, request) })?;
            }
        }
    }
}

impl Drop for Transport {
    fn drop(&mut self) {
        if let Some(release) = self.callbacks.release {
            // SAFETY: the promise made to `new`; this is the last call.
            unsafe { release(self.callbacks.user) }
        }
    }
}
