//! The vector instructions that the CPU back end uses.

use fearless_simd::Level;
use std::sync::OnceLock;

/// The best level that this processor has, for `fearless_simd::dispatch!`. `CELLFOLD_SIMD=avx2` or `baseline` lowers
/// it, so that one machine can test and time every level.
pub fn level() -> Level {
    static LEVEL: OnceLock<Level> = OnceLock::new();
    *LEVEL.get_or_init(|| {
        let best = Level::new();
        match std::env::var("CELLFOLD_SIMD").as_deref() {
            Ok("baseline") => Level::baseline(),
            #[cfg(target_arch = "x86_64")]
            Ok("avx2") => best.as_avx2().map_or(best, Level::Avx2),
            _ => best,
        }
    })
}

/// Starts to bring the cache line at `address` near. Any address is allowed.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a hint, which neither reads nor faults.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

/// As [`prefetch`], but also takes the line from any other core that holds it.
#[inline(always)]
pub fn prefetch_for_write<T>(address: *const T) {
    // SAFETY: a hint, which neither reads nor faults.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

/// As [`prefetch`], and takes the line from any other core that has read it.
#[inline(always)]
pub fn prefetch_to_write<T>(address: *const T) {
    // SAFETY: a hint, which neither reads nor faults. x86-64 processors that lack it take it for a no-op.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

/// A `memcpy` for one task's part of a copy that is far larger than the cache. `memcpy` itself would go by the size of
/// the part, and read each line before it writes it.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
pub unsafe fn copy_past_cache(from: *const u8, to: *mut u8, bytes: usize) {
    const LINE: usize = 64;
    const LEAST_BYTES: usize = 16 << 10;
    let head =
        if cfg!(target_arch = "x86_64") && bytes >= LEAST_BYTES { to.addr().wrapping_neg() % LINE } else { bytes };
    let tail = bytes - (bytes - head) % LINE;
    // SAFETY: the caller's promise. The lines between head and tail are aligned, and the fence publishes them.
    unsafe {
        std::ptr::copy_nonoverlapping(from, to, head);
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{_mm_loadu_si128, _mm_sfence, _mm_stream_si128};
            for line in (head..tail).step_by(LINE) {
                prefetch(from.wrapping_add(line + 32 * LINE));
                for at in [0, 16, 32, 48].map(|within| line + within) {
                    _mm_stream_si128(to.add(at).cast(), _mm_loadu_si128(from.add(at).cast()));
                }
            }
            _mm_sfence();
        }
        std::ptr::copy_nonoverlapping(from.add(tail), to.add(tail), bytes - tail);
    }
}
