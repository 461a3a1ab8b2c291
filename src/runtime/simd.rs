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
