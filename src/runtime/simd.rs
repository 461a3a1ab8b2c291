//! The vector instructions that the CPU back end uses.

use fearless_simd::{Level, prelude::*};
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

/// Aligns the calling function's frame, and with it the vectors that it spills. Without that, whether they straddle
/// cache lines depends on where the stack begins, and a loop's time can double from one run to the next.
#[inline(always)]
pub fn align_spills() {
    #[repr(align(64))]
    struct Line(#[expect(dead_code)] u8);
    std::hint::black_box(&mut Line(0));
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

/// A `memcpy` for one task's part of a copy that is far larger than the cache. `memcpy` itself would go by the size of
/// the part, and read each line before it writes it.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
pub unsafe fn copy_past_cache(from: *const u8, to: *mut u8, bytes: usize) {
    const LEAST_BYTES: usize = 16 << 10;
    let head = if CAN_STREAM && bytes >= LEAST_BYTES { to.addr().wrapping_neg() % LINE } else { bytes };
    // Two places at once keep more reads under way. Four that are a power of two apart are far slower on AMD.
    const WAYS: usize = 2;
    let part = (bytes - head) / (WAYS * LINE) * LINE;
    let tail = head + WAYS * part;
    // SAFETY: the caller's promise. The lines between head and tail are aligned.
    unsafe {
        std::ptr::copy_nonoverlapping(from, to, head);
        for first in (head..head + part).step_by(LINE) {
            for line in (0..WAYS).map(|way| first + way * part) {
                prefetch(from.wrapping_add(line + 8 * LINE));
                stream_line(from.add(line), to.add(line));
            }
        }
        finish_streaming();
        std::ptr::copy_nonoverlapping(from.add(tail), to.add(tail), bytes - tail);
    }
}

/// One store where the compiler would take four.
///
/// # Safety
/// As for [`std::ptr::write_unaligned`].
#[inline(always)]
pub unsafe fn store_words(to: *mut u8, words: [u32; 4]) {
    // SAFETY: the caller's promise.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        {
            let [first, second, third, fourth] = words.map(u32::cast_signed);
            std::arch::x86_64::_mm_storeu_si128(
                to.cast(),
                std::arch::x86_64::_mm_setr_epi32(first, second, third, fourth),
            );
        }
        #[cfg(not(target_arch = "x86_64"))]
        to.cast::<[u32; 4]>().write_unaligned(words);
    }
}

pub const LINE: usize = 64;
/// Whether [`stream_line`] is more than a copy.
pub const CAN_STREAM: bool = cfg!(target_arch = "x86_64");

/// Writes a cache line without reading it first.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`] of a line, at which `to` begins. The thread calls [`finish_streaming`]
/// before anything else touches those bytes.
#[inline(always)]
pub unsafe fn stream_line(from: *const u8, to: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        for at in [0, 16, 32, 48] {
            use std::arch::x86_64::{_mm_loadu_si128, _mm_stream_si128};
            _mm_stream_si128(to.add(at).cast(), _mm_loadu_si128(from.add(at).cast()));
        }
        #[cfg(not(target_arch = "x86_64"))]
        std::ptr::copy_nonoverlapping(from, to, LINE);
    }
}

#[inline(always)]
pub fn finish_streaming() {
    // SAFETY: a fence, which every x86-64 has.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_sfence()
    }
}

/// Moves the lanes whose bits are set to the front. What follows them is unspecified.
#[inline(always)]
pub fn compress<S: Simd>(simd: S, values: S::u32s, bits: u64) -> S::u32s {
    // The portable form would turn the bits into lanes and back, and clear the rest.
    #[cfg(target_arch = "x86_64")]
    if let Level::Avx2(avx2) = simd.level() {
        let packed = avx2::compress(avx2, SimdBase::from_slice(avx2, values.as_slice()), bits as u8);
        return S::u32s::from_slice(simd, packed.as_slice());
    }
    values.compress(S::mask32s::from_bitmask(simd, bits))
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use fearless_simd::{Avx2, prelude::*, u32x8};

    #[repr(align(32))]
    struct Orders([[u32; 8]; 256]);

    /// For each byte, the places of its set bits.
    static ORDERS: Orders = {
        let (mut orders, mut at) = ([[0; 8]; 256], 0_usize);
        while at < 256 * 8 {
            let (byte, bit) = (at / 8, at % 8);
            orders[byte][(byte & ((1 << bit) - 1)).count_ones() as usize] = bit as u32;
            at += 1;
        }
        Orders(orders)
    };

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn compress(avx2: Avx2, values: u32x8<Avx2>, bits: u8) -> u32x8<Avx2> {
            let order = u32x8::load_array_ref(avx2, &ORDERS.0[usize::from(bits)]);
            std::arch::x86_64::_mm256_permutevar8x32_epi32(values.into(), order.into()).simd_into(avx2)
        }
    );
}
