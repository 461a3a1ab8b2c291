//! Where the segments lie.

use crate::runtime::Fault;
use crate::sort::job::{SORT_OFFSET_DESCENDS, SORT_OFFSET_OUT_OF_RANGE};
use crate::sort::{Request, Segments};
use std::ops::Range;

/// Segments that are known to ascend within the keys.
#[derive(Clone, Copy)]
pub enum Bounds<'a> {
    Even { length: usize, count: usize },
    Narrow { offsets: &'a [u32], base: usize },
    Wide { offsets: &'a [u64], base: usize },
}

impl Bounds<'_> {
    /// # Safety
    /// The request's offsets stay valid and unchanged while the result is used.
    pub unsafe fn new(request: &Request) -> Result<Self, Fault> {
        let base = request.index_base as usize;
        // SAFETY: the caller's promise.
        unsafe {
            Ok(match request.segments {
                Segments::Whole => Self::Even { length: request.count, count: 1 },
                Segments::Length(length) => Self::Even { length, count: request.count / length },
                Segments::Offsets { first, bytes: 4, count } => Self::Narrow {
                    offsets: checked(std::slice::from_raw_parts(first.cast(), count + 1), request)?,
                    base,
                },
                Segments::Offsets { first, count, .. } => {
                    Self::Wide { offsets: checked(std::slice::from_raw_parts(first.cast(), count + 1), request)?, base }
                }
            })
        }
    }

    pub fn count(self) -> usize {
        match self {
            Self::Even { count, .. } => count,
            Self::Narrow { offsets, .. } => offsets.len() - 1,
            Self::Wide { offsets, .. } => offsets.len() - 1,
        }
    }

    /// Where a segment starts, or for `count()`, where the last one ends.
    #[inline(always)]
    pub fn start(self, segment: usize) -> usize {
        match self {
            Self::Even { length, .. } => segment * length,
            Self::Narrow { offsets, base } => offsets[segment] as usize - base,
            Self::Wide { offsets, base } => offsets[segment] as usize - base,
        }
    }

    /// The keys that belong to a segment.
    pub fn covered(self) -> Range<usize> {
        self.rows(0..self.count())
    }

    pub fn rows(self, segments: Range<usize>) -> Range<usize> {
        self.start(segments.start)..self.start(segments.end)
    }

    /// These segments, counted from where the first starts.
    pub fn part(self, Range { start, end }: Range<usize>) -> Self {
        match self {
            Self::Even { length, .. } => Self::Even { length, count: end - start },
            Self::Narrow { offsets, .. } => {
                Self::Narrow { offsets: &offsets[start..=end], base: offsets[start] as usize }
            }
            Self::Wide { offsets, .. } => Self::Wide { offsets: &offsets[start..=end], base: offsets[start] as usize },
        }
    }

    /// The first segment that starts at `row` or later.
    pub fn first_from(self, row: usize) -> usize {
        match self {
            Self::Even { length, .. } => row.div_ceil(length),
            Self::Narrow { offsets, base } => offsets.partition_point(|&offset| (offset as usize) < row + base),
            Self::Wide { offsets, base } => offsets.partition_point(|&offset| (offset as usize) < row + base),
        }
    }

    /// Where the segments from `first` on end, if they are to have at most `rows` together, or be just one.
    pub fn end_of_batch(self, first: usize, rows: usize) -> usize {
        let near = self.part(first..self.count().min(first + rows));
        first + near.first_from(rows + 1).saturating_sub(1).clamp(1, near.count())
    }
}

fn checked<'a, T: Copy + Ord + Into<u64>>(offsets: &'a [T], request: &Request) -> Result<&'a [T], Fault> {
    let (base, count) = (u64::from(request.index_base), request.count as u64);
    let outside = |offset: T| offset.into().wrapping_sub(base) > count;
    if offsets.is_sorted() && !outside(offsets[0]) && !outside(offsets[offsets.len() - 1]) {
        return Ok(offsets);
    }
    let fault = |code, at: usize, other| Fault { code, element: at as u64, values: [offsets[at].into(), other] };
    if let Some(at) = offsets.iter().position(|&offset| outside(offset)) {
        return Err(fault(SORT_OFFSET_OUT_OF_RANGE, at, base << 32 | count));
    }
    let before = offsets.windows(2).position(|pair| pair[1] < pair[0]).expect("they are not sorted");
    Err(fault(SORT_OFFSET_DESCENDS, before + 1, offsets[before].into()))
}
