//! What a waiting call learns from the GPU: a few bytes of a result, and any fault. Both come through pinned memory.

use super::{Gpu, Kernel, Launch, fatbin};
use crate::runtime::job::{FAULT_CODES, FAULT_WORDS, FaultSink, PostJob};
use crate::runtime::{Fault, FaultSource, Result, error};
use std::ptr::null_mut;
use std::sync::Mutex;

/// The longest download that goes through the mailbox.
const SHORT_BYTES: usize = 1024;

#[repr(C)]
struct Slot {
    bytes: [u8; SHORT_BYTES],
    /// A kernel sets this after the fault words.
    has_fault: u32,
}

/// One thread uses a context at a time, and no call leaves bytes here for another.
pub(super) struct Mailbox {
    pub fault_words: *mut u64,
    slot: *mut Slot,
    post: Option<Kernel>,
    fault_sources: Mutex<Vec<&'static FaultSource>>,
}

impl Mailbox {
    pub fn closed() -> Self {
        Self { fault_words: null_mut(), slot: null_mut(), post: None, fault_sources: Mutex::default() }
    }

    /// After a failure it must still be [closed](Self::close).
    pub fn open(&mut self, gpu: &Gpu) -> Result<()> {
        let mut words = [0_u64; FAULT_WORDS as usize + 1];
        self.post = Some(gpu.kernel(fatbin!("mailbox"), c"post_bytes", 256, 0)?);
        self.fault_words = gpu.allocate(size_of_val(&words))?.cast();
        self.slot = gpu.allocate_pinned(size_of::<Slot>())?.cast();
        // SAFETY: both have just been allocated.
        unsafe {
            let has_fault = &raw mut (*self.slot).has_fault;
            has_fault.write(0);
            words[FAULT_WORDS as usize] = has_fault.expose_provenance() as u64;
            gpu.copy_and_wait(self.fault_words.cast(), words.as_ptr().cast(), size_of_val(&words))
        }
    }

    /// # Safety
    /// Nothing uses it afterwards.
    pub unsafe fn close(&self, gpu: &Gpu) {
        // SAFETY: the caller's promise.
        unsafe {
            gpu.free(self.fault_words.cast());
            if !self.slot.is_null() {
                gpu.free_pinned(self.slot.cast());
            }
        }
    }
}

impl Gpu<'_> {
    /// Where a topic's kernels report. Ask once, when a handle is created.
    pub fn fault_sink(&self, source: &'static FaultSource) -> FaultSink {
        let mailbox = &self.device.mailbox;
        let mut sources = mailbox.fault_sources.lock().expect("never held across work");
        if !sources.iter().any(|known| std::ptr::eq(*known, source)) {
            assert!(sources.iter().all(|known| known.id != source.id), "two topics share a fault id");
            sources.push(source);
        }
        FaultSink { words: mailbox.fault_words, first_code: u64::from(source.id * FAULT_CODES) }
    }

    /// Waits for the stream, then reports and clears the fault that kernels have recorded, if any.
    pub fn synchronize(&self) -> Result<()> {
        self.wait().and_then(|()| self.report_fault())
    }

    fn report_fault(&self) -> Result<()> {
        let (mailbox, mut words) = (&self.device.mailbox, [0_u64; FAULT_WORDS as usize]);
        // SAFETY: the mailbox is open, and the stream is idle.
        unsafe {
            let has_fault = &raw mut (*mailbox.slot).has_fault;
            if has_fault.read_volatile() == 0 {
                return Ok(());
            }
            self.copy_and_wait(words.as_mut_ptr().cast(), mailbox.fault_words.cast(), size_of_val(&words))?;
            // The flag goes first, so that no fault is ever left without it.
            has_fault.write_volatile(0);
            let cleared = self.fill(mailbox.fault_words.cast(), 0, 2 * FAULT_WORDS as usize);
            cleared.and_then(|()| self.wait()).inspect_err(|_| has_fault.write_volatile(1))?;
        }
        let Some((id, fault)) = Fault::unpack(words) else { return Ok(()) };
        let sources = mailbox.fault_sources.lock().expect("never held across work");
        let source = sources.iter().find(|source| source.id == id);
        Err(source.map_or_else(|| error!(Internal, "the status word was overwritten"), |found| (found.describe)(fault)))
    }

    /// Enqueues the copy of a few bytes to the mailbox.
    ///
    /// # Safety
    /// A kernel can read that many there.
    pub unsafe fn post(&self, from: *const u8, bytes: usize) -> Result<()> {
        assert!(bytes <= SHORT_BYTES);
        let mailbox = &self.device.mailbox;
        let job = PostJob { to: mailbox.slot.cast(), from, bytes: bytes as u32 };
        // SAFETY: the caller's promise; the GPU reaches pinned memory at its host address.
        unsafe { self.launch(mailbox.post.as_ref().expect("an open mailbox"), Launch::Plain, 1, &job) }
    }

    /// [Synchronizes](Self::synchronize), and takes what was [posted](Self::post), whether or not there was a fault.
    ///
    /// # Safety
    /// `to` is host memory for that many bytes.
    pub unsafe fn collect(&self, to: *mut u8, bytes: usize) -> Result<()> {
        self.wait()?;
        // SAFETY: the caller's promise.
        unsafe { to.copy_from_nonoverlapping(self.device.mailbox.slot.cast(), bytes) };
        self.report_fault()
    }

    /// Copies between any two kinds of memory, and then [synchronizes](Self::synchronize).
    ///
    /// # Safety
    /// Both hold `bytes` bytes.
    pub unsafe fn copy_and_report(&self, to: *mut u8, from: *const u8, bytes: usize) -> Result<()> {
        self.refuse_capture("wait")?;
        let is_short_download = (1..=SHORT_BYTES).contains(&bytes)
            && self.look_up(to)?.is_none()
            && self.look_up(from)?.is_some_and(|memory| memory.is_reachable && memory.bytes_left >= bytes);
        // SAFETY: the caller's promise.
        unsafe {
            if is_short_download {
                self.post(from, bytes).and_then(|()| self.collect(to, bytes))
            } else {
                self.copy(to, from, bytes).and_then(|()| self.synchronize())
            }
        }
    }
}
