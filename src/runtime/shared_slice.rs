use std::marker::PhantomData;
use std::ops::Range;

/// A slice that several tasks write at once, each to places of its own, as in a scatter.
pub struct SharedSlice<'a, T> {
    first: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

impl<T> Clone for SharedSlice<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for SharedSlice<'_, T> {}

// SAFETY: it stands for a `&mut [T]`, and every access promises that no other task touches the same place.
unsafe impl<T: Send> Send for SharedSlice<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send> Sync for SharedSlice<'_, T> {}

impl<'a, T> SharedSlice<'a, T> {
    pub fn new(slice: &'a mut [T]) -> Self {
        Self { first: slice.as_mut_ptr(), len: slice.len(), borrow: PhantomData }
    }

    /// Starts to bring place `at` near. It need not be in bounds.
    #[inline(always)]
    pub fn prefetch(self, at: usize) {
        super::simd::prefetch_for_write(self.first.wrapping_add(at));
    }

    /// # Safety
    /// `at` is in bounds, and no other task uses that place meanwhile.
    #[inline(always)]
    pub unsafe fn write(self, at: usize, value: T) {
        debug_assert!(at < self.len);
        // SAFETY: the caller's promise.
        unsafe { self.first.add(at).write(value) }
    }

    /// # Safety
    /// Nothing else uses `range` while the result lives.
    #[inline(always)]
    pub unsafe fn part(self, range: Range<usize>) -> &'a mut [T] {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: in bounds, and exclusive by the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.first.add(range.start), range.len()) }
    }
}
