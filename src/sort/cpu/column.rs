//! Keys or values on their way, through scratch, from the caller's input to its output.

use super::keys::{Key, Order, Value};
use crate::runtime::SharedSlice;
use crate::runtime::simd::prefetch;
use std::ops::Range;

pub const CACHE_LINE: usize = 64;

/// Elements to read.
#[derive(Clone, Copy)]
pub enum Source<'a, T> {
    Array(&'a [T]),
    /// The numbers from this one up, as an argsort starts with.
    Counting(usize),
}

impl<'a, T: Value> Source<'a, T> {
    pub fn part(self, range: Range<usize>) -> Self {
        match self {
            Self::Array(elements) => Self::Array(&elements[range]),
            Self::Counting(first) => Self::Counting(first + range.start),
        }
    }

    /// Only values count, so keys are always an array.
    pub fn array(self) -> &'a [T] {
        let Self::Array(elements) = self else { unreachable!("keys are an array") };
        elements
    }

    #[inline(always)]
    pub fn prefetch(self, at: usize) {
        if let (Self::Array(elements), 1..) = (self, size_of::<T>()) {
            prefetch(elements.as_ptr().wrapping_add(at));
        }
    }

    fn copy_to(self, to: &mut [T]) {
        match self {
            Self::Array(elements) => to.copy_from_slice(elements),
            Self::Counting(first) => {
                to.iter_mut().zip(first as u32..).for_each(|(to, at)| *to = T::from_u64(at.into()))
            }
        }
    }
}

#[derive(Clone, Copy)]
pub enum Place<'a, T> {
    Input(Source<'a, T>),
    Output,
    Spare,
}

/// `output` and `spare` are equally long.
pub struct Column<'a, T> {
    pub place: Place<'a, T>,
    pub output: &'a mut [T],
    pub spare: &'a mut [T],
    /// False if `output` is only more scratch.
    pub wanted: bool,
}

impl<'a, T: Value> Column<'a, T> {
    pub fn read(&self) -> Source<'_, T> {
        match self.place {
            Place::Input(source) => source,
            Place::Output => Source::Array(self.output),
            Place::Spare => Source::Array(self.spare),
        }
    }

    /// Gives the elements, and the array that the caller must move them to: the output if this is the `last` move and
    /// they are elsewhere.
    pub fn start_move(&mut self, last: bool) -> (Source<'_, T>, &mut [T]) {
        let (place, from, to) = match self.place {
            Place::Input(source) if last => (Place::Output, source, &mut *self.output),
            Place::Input(source) => (Place::Spare, source, &mut *self.spare),
            Place::Output => (Place::Spare, Source::Array(&*self.output), &mut *self.spare),
            Place::Spare => (Place::Output, Source::Array(&*self.spare), &mut *self.output),
        };
        self.place = place;
        (from, to)
    }

    /// As [`start_move`](Self::start_move), but always from an array to the output.
    pub fn start_gather(&mut self) -> (&[T], &mut [T]) {
        if matches!(self.place, Place::Output | Place::Input(Source::Counting(_))) {
            let (from, to) = self.start_move(false);
            from.copy_to(to);
        }
        let (from, to) = self.start_move(true);
        (from.array(), to)
    }

    /// Brings the elements to the output as they are.
    fn finish(&mut self) {
        if self.wanted && !matches!(self.place, Place::Output) {
            let (from, to) = self.start_move(true);
            from.copy_to(to);
        }
    }

    fn prefetch(&self, range: Range<usize>) {
        let (from, to) = (self.read(), Source::Array(&*self.output));
        let to_elsewhere = self.wanted && !matches!(self.place, Place::Output);
        for at in range.step_by(CACHE_LINE.checked_div(size_of::<T>()).unwrap_or(usize::MAX)) {
            from.prefetch(at);
            if to_elsewhere {
                to.prefetch(at);
            }
        }
    }

    /// Parts are sorted one after another, so each takes the start of any free scratch, which is still in the cache.
    fn part(&mut self, range: Range<usize>) -> Column<'_, T> {
        let pick = |in_use: bool| if in_use { range.clone() } else { 0..range.len() };
        Column {
            place: self.place.part(range.clone()),
            output: &mut self.output[pick(self.wanted || matches!(self.place, Place::Output))],
            spare: &mut self.spare[pick(matches!(self.place, Place::Spare))],
            wanted: self.wanted,
        }
    }

    /// # Safety
    /// The ranges that the result is called with do not overlap.
    unsafe fn sharer<'b>(&'b mut self) -> impl Fn(Range<usize>) -> Column<'b, T> + Sync {
        let (place, wanted) = (self.place, self.wanted);
        let (output, spare) = (SharedSlice::new(self.output), SharedSlice::new(self.spare));
        move |range| {
            // SAFETY: the caller's promise.
            let (output, spare) = unsafe { (output.part(range.clone()), spare.part(range.clone())) };
            Column { place: place.part(range), output, spare, wanted }
        }
    }
}

impl<T: Value> Place<'_, T> {
    fn part(self, range: Range<usize>) -> Self {
        if let Self::Input(source) = self { Self::Input(source.part(range)) } else { self }
    }
}

/// Keys to sort, with their values.
pub struct Rows<'a, K, V> {
    pub order: Order<K>,
    pub keys: Column<'a, K>,
    pub values: Column<'a, V>,
}

impl<K: Key, V: Value> Rows<'_, K, V> {
    pub fn len(&self) -> usize {
        self.keys.output.len()
    }

    pub fn bytes(&self) -> usize {
        self.len() * (size_of::<K>() + size_of::<V>())
    }

    pub fn keys(&self) -> &[K] {
        self.keys.read().array()
    }

    pub fn part(&mut self, range: Range<usize>) -> Rows<'_, K, V> {
        Rows { order: self.order, keys: self.keys.part(range.clone()), values: self.values.part(range) }
    }

    /// Starts to bring near what sorting these rows will touch.
    pub fn prefetch(&self, range: Range<usize>) {
        self.keys.prefetch(range.clone());
        self.values.prefetch(range);
    }

    /// Brings the rows to the output in the order that they have.
    pub fn finish(mut self) {
        self.keys.finish();
        self.values.finish();
    }

    /// Gives tasks their parts.
    ///
    /// # Safety
    /// The ranges that the result is called with do not overlap.
    pub unsafe fn sharer<'b>(&'b mut self) -> impl Fn(Range<usize>) -> Rows<'b, K, V> + Sync {
        // SAFETY: the caller's promise.
        let (order, keys, values) = unsafe { (self.order, self.keys.sharer(), self.values.sharer()) };
        move |range| Rows { order, keys: keys(range.clone()), values: values(range) }
    }
}
