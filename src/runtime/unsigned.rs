/// `u32` or `u64`, for code that serves keys or indices of either width.
pub trait Unsigned: Copy + Ord + Into<u64> + Send + Sync {
    fn truncate(number: u64) -> Self;
}

impl Unsigned for u32 {
    #[inline(always)]
    fn truncate(number: u64) -> Self {
        number as u32
    }
}

impl Unsigned for u64 {
    #[inline(always)]
    fn truncate(number: u64) -> Self {
        number
    }
}
