//! What the host and the sort kernels share. The kernels see this file as `sort_job.h`.

/// Element: the index of an offset below `index_base` or past `count + index_base`. Values: that offset, and
/// `index_base << 32 | count`.
pub const SORT_OFFSET_OUT_OF_RANGE: u32 = 0;
/// Element: the index of an offset that is less than the one before. Values: that offset, and the one before.
pub const SORT_OFFSET_DESCENDS: u32 = 1;
/// Element: the index of a key in a segment with a bit set past the declared ones. Values: its bits, and `key_bits`.
pub const SORT_KEY_TOO_WIDE: u32 = 2;
