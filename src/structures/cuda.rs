//! Translates references on the GPU.

use super::job::{HostBlock, MoveJob, Numbering, STRUCTURES_ALL_GOOD, STRUCTURES_THREADS, TranslateJob, Translation};
use crate::nodes::{Blocks, Column, Staging};
use crate::runtime::cuda::{Gpu, Kernel, Launch, fatbin};
use crate::runtime::{Buffer, Context, Result};
use std::sync::Arc;

pub struct Translator {
    translate: Kernel,
    move_bytes: Kernel,
    by_address: Buffer<HostBlock>,
    in_order: Buffer<HostBlock>,
    block_count: usize,
    /// A word for each translation.
    first_bad: Buffer<u64>,
}

impl Translator {
    pub fn new(context: &Arc<Context>, gpu: &Gpu) -> Result<Self> {
        let fatbin = fatbin!("structures");
        Ok(Self {
            translate: gpu.kernel(fatbin, c"structures_translate", STRUCTURES_THREADS, 0)?,
            move_bytes: gpu.kernel(fatbin, c"structures_move", STRUCTURES_THREADS, 0)?,
            by_address: Buffer::new(context),
            in_order: Buffer::new(context),
            block_count: 0,
            first_bad: Buffer::new(context),
        })
    }

    pub fn bytes(&self) -> usize {
        self.by_address.bytes() + self.in_order.bytes() + self.first_bad.bytes()
    }

    /// Tells the GPU where the caller's nodes lie.
    pub fn set_blocks(&mut self, staging: &mut Staging, blocks: &Blocks) -> Result<()> {
        self.block_count = blocks.in_order().len();
        self.by_address.reserve(self.block_count)?;
        self.in_order.reserve(self.block_count)?;
        let columns = [&self.by_address, &self.in_order]
            .map(|table| Column { first: table.pointer().cast(), item_bytes: size_of::<HostBlock>() });
        // SAFETY: the tables have room, and each part has room for these blocks and is aligned.
        unsafe {
            staging.upload(self.block_count, &columns, |range, parts| {
                for (part, table) in parts.iter().zip([blocks.by_address(), blocks.in_order()]) {
                    for (index, block) in table[range.clone()].iter().enumerate() {
                        let (address, first_node, count) = (block.address as u64, block.first_node, block.count);
                        part.first.cast::<HostBlock>().add(index).write(HostBlock { address, first_node, count });
                    }
                }
                Ok(())
            })
        }
    }

    /// # Safety
    /// The job's rows exist.
    pub unsafe fn move_bytes(&self, gpu: &Gpu, job: &MoveJob) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { launch(gpu, &self.move_bytes, job.rows * job.row_bytes, job) }
    }

    /// Gives the first translation with a bad reference, and the first such place in it. Waits.
    ///
    /// # Safety
    /// The translations' rows exist and are aligned.
    pub unsafe fn translate(
        &mut self,
        gpu: &Gpu,
        numbering: Numbering,
        translations: &[Translation],
    ) -> Result<Option<(usize, u64)>> {
        let mut first_bad = vec![STRUCTURES_ALL_GOOD; translations.len()];
        self.first_bad.reserve(first_bad.len())?;
        self.first_bad.fill_words(first_bad.len(), STRUCTURES_ALL_GOOD as u32)?;
        for (index, &translation) in translations.iter().enumerate() {
            let job = TranslateJob {
                translation,
                numbering,
                by_address: self.by_address.pointer(),
                in_order: self.in_order.pointer(),
                block_count: self.block_count as u64,
                first_bad: self.first_bad.pointer().wrapping_add(index),
            };
            // SAFETY: the caller's promise, and the tables are as `set_blocks` left them.
            unsafe { launch(gpu, &self.translate, translation.rows * u64::from(translation.row_length), &job)? };
        }
        // SAFETY: both have a word for each translation.
        unsafe {
            gpu.copy_and_wait(
                first_bad.as_mut_ptr().cast(),
                self.first_bad.pointer().cast(),
                size_of_val(&first_bad[..]),
            )?
        };
        Ok(first_bad.into_iter().enumerate().find(|&(_, place)| place != STRUCTURES_ALL_GOOD))
    }
}

/// # Safety
/// As for [`Gpu::launch`].
unsafe fn launch<Job>(gpu: &Gpu, kernel: &Kernel, items: u64, job: &Job) -> Result<()> {
    let blocks = items.div_ceil(STRUCTURES_THREADS.into()).min(kernel.resident_blocks.into()) as u32;
    if blocks == 0 {
        return Ok(());
    }
    // SAFETY: the caller's promise.
    unsafe { gpu.launch(kernel, Launch::Plain, blocks, job) }
}
