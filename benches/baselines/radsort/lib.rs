//! radsort takes records, not separate arrays, and skips the bytes that all keys share.

#[repr(C)]
pub struct Pair<K> {
    key: K,
    value: u32,
}

/// # Safety
/// `pairs` holds `count` of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn radsort_u32(pairs: *mut Pair<u32>, count: usize) {
    radsort::sort_by_key(unsafe { std::slice::from_raw_parts_mut(pairs, count) }, |pair| pair.key);
}

/// # Safety
/// `pairs` holds `count` of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn radsort_u64(pairs: *mut Pair<u64>, count: usize) {
    radsort::sort_by_key(unsafe { std::slice::from_raw_parts_mut(pairs, count) }, |pair| pair.key);
}
