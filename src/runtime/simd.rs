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
