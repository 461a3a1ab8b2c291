//! One reordering, as both back ends get it, and the checks that need no look at the data.

use crate::runtime::{Context, Name, Result, ensure, error};
use std::fmt;

pub const MAX_ELEMENT_BYTES: usize = 1 << 30;
pub const MAX_WIDTH: usize = 1 << 16;
/// Of one list: a fault can name no later one.
const MAX_INDICES: usize = 1 << 38;

/// `count` entries, which pick among `source_count` elements.
#[derive(Clone, Copy)]
pub struct Order {
    pub entries: *const u8,
    /// 4 or 8.
    pub entry_bytes: usize,
    pub count: usize,
    pub source_count: usize,
    pub index_base: u32,
    /// Element `i` goes to place `order[i]`, and not the other way.
    pub inverse: bool,
}

impl Order {
    pub fn old_count(&self) -> usize {
        if self.inverse { self.count } else { self.source_count }
    }

    pub fn new_count(&self) -> usize {
        if self.inverse { self.source_count } else { self.count }
    }
}

/// Rows of `bytes` bytes each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Rows {
    pub first: *mut u8,
    pub stride: isize,
    pub bytes: usize,
}

// SAFETY: it stands for a slice, which tasks write only in places of their own.
unsafe impl Sync for Rows {}
// SAFETY: it stands for a shared slice.
unsafe impl Sync for Order {}

impl Rows {
    /// A stride of zero means packed.
    pub fn new(first: *mut u8, stride: isize, bytes: usize) -> Self {
        Self { first, stride: if stride == 0 { bytes as isize } else { stride }, bytes }
    }

    #[inline(always)]
    pub fn at(&self, row: usize) -> *mut u8 {
        self.first.wrapping_offset(row as isize * self.stride)
    }

    /// The rows from `row` on.
    pub fn skip(self, row: usize) -> Self {
        Self { first: self.at(row), ..self }
    }

    pub fn is_packed(&self) -> bool {
        self.stride == self.bytes as isize
    }

    /// Refuses `count` rows that overlap each other, or that [`Context::check_strided`] refuses.
    pub fn check(self, context: &Context, name: impl Name, count: usize, alignment: usize) -> Result<()> {
        let Self { first, stride, bytes } = self;
        ensure!(
            stride.unsigned_abs() >= bytes,
            InvalidArgument,
            "the stride of {name} is {stride}, less than the {bytes} bytes of an element; give bytes, or 0 for packed"
        );
        context.check_strided(name, first, count, stride, alignment, bytes / alignment)
    }

    /// From the lowest byte of `count` rows up to the highest.
    fn span(self, count: usize) -> (usize, usize) {
        let (first, last) = (self.first.addr(), self.at(count - 1).addr());
        (first.min(last), first.max(last) + self.bytes)
    }

    /// Fields of the same structs are apart. Arrays with different strides must not interleave at all.
    pub fn overlaps(self, count: usize, other: Self, other_count: usize) -> bool {
        if count == 0 || other_count == 0 {
            return false;
        }
        let ((our_start, our_end), (their_start, their_end)) = (self.span(count), other.span(other_count));
        if our_end <= their_start || their_end <= our_start {
            return false;
        }
        let period = self.stride.unsigned_abs();
        let gap = (their_start as i128 - our_start as i128).rem_euclid(period as i128) as usize;
        period != other.stride.unsigned_abs() || gap < self.bytes || gap + other.bytes > period
    }
}

#[derive(Clone, Copy)]
pub struct Array {
    pub from: Rows,
    pub to: Rows,
}

impl Array {
    pub fn in_place(&self) -> bool {
        self.from == self.to
    }
}

/// Stored indices, some in each of `count` records.
#[derive(Clone, Copy)]
pub struct List {
    pub records: Rows,
    pub count: usize,
    /// 4 or 8.
    pub index_bytes: usize,
    pub index_base: u32,
    /// As an unsigned number of the indices' size.
    pub none: Option<u64>,
}

impl List {
    pub fn width(&self) -> usize {
        self.records.bytes / self.index_bytes
    }
}

/// What the message about a bad index needs to know of its list, in one of a fault's values.
pub struct Label {
    pub list: u64,
    pub width: u64,
    pub index_base: u64,
    pub old_count: u64,
}

impl Label {
    pub fn unpack(label: u64) -> Self {
        Self {
            width: label >> 45,
            list: label >> 33 & 0xfff,
            index_base: label >> 32 & 1,
            old_count: label & 0xffff_ffff,
        }
    }
}

/// It has at most 4096 lists, which a [`Label`] can number.
pub struct Request<'a> {
    pub order: Order,
    pub arrays: &'a [Array],
    pub lists: &'a [List],
}

impl Request<'_> {
    pub fn needs_distinct_entries(&self) -> bool {
        self.order.inverse || !self.lists.is_empty() || self.arrays.iter().any(Array::in_place)
    }

    /// The bytes of scratch for each of the order's `source_count` elements: an index, or the largest moved in place.
    pub fn scratch_per_element(&self) -> usize {
        let in_place = self.arrays.iter().filter(|array| array.in_place()).map(|array| array.from.bytes);
        if self.needs_distinct_entries() { in_place.fold(4, usize::max) } else { 0 }
    }

    /// See [`Label`].
    pub fn label(&self, list: usize) -> u64 {
        let (width, base) = (self.lists[list].width() as u64, u64::from(self.lists[list].index_base));
        width << 45 | (list as u64) << 33 | base << 32 | self.order.old_count() as u64
    }

    /// Refuses what a caller got wrong, as far as the host can tell without reading an array.
    pub fn check(&self, context: &Context) -> Result<()> {
        let Order { entries, entry_bytes, count, source_count, .. } = self.order;
        let mut regions = vec![Region {
            name: Path("order", None, "entries"),
            rows: Rows::new(entries.cast_mut(), 0, entry_bytes),
            count,
            alignment: entry_bytes,
            written: false,
        }];
        for (index, array) in self.arrays.iter().enumerate() {
            let region = |field, rows, count, written| Region {
                name: Path("arrays", Some(index), field),
                rows,
                count,
                alignment: 1,
                written,
            };
            ensure!(
                !array.in_place() || count == source_count || count == 0,
                InvalidArgument,
                "arrays[{index}] is to move in place, but the order has {count} entries for {source_count} elements; \
                 give it a separate `to`"
            );
            regions.push(region("from", array.from, self.order.old_count(), array.in_place()));
            regions.extend((!array.in_place()).then(|| region("to", array.to, self.order.new_count(), true)));
        }
        for (index, list) in self.lists.iter().enumerate() {
            let (base, total) = (u64::from(list.index_base), list.count * list.width());
            ensure!(total <= MAX_INDICES, Limit, "lists[{index}] has {total} indices, past the limit of {MAX_INDICES}");
            if let Some(none) = list.none.filter(|none| (base..base + count.max(source_count) as u64).contains(none)) {
                return Err(error!(
                    InvalidArgument,
                    "lists[{index}].none is {none}, which is also an index from base {base}; check its index_base"
                ));
            }
            let name = Path("lists", Some(index), "indices");
            regions.push(Region {
                name,
                rows: list.records,
                count: list.count,
                alignment: list.index_bytes,
                written: true,
            });
        }
        for (place, region) in regions.iter().enumerate() {
            region.check(context)?;
            regions[..place].iter().try_for_each(|earlier| region.check_apart_from(earlier))?;
        }
        Ok(())
    }
}

/// An argument, its index if it is an array, and a field.
#[derive(Clone, Copy)]
struct Path(&'static str, Option<usize>, &'static str);

impl fmt::Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self(argument, Some(index), field) => write!(out, "{argument}[{index}].{field}"),
            Self(argument, None, field) => write!(out, "{argument}.{field}"),
        }
    }
}

struct Region {
    name: Path,
    rows: Rows,
    count: usize,
    alignment: usize,
    written: bool,
}

impl Region {
    fn check(&self, context: &Context) -> Result<()> {
        self.rows.check(context, self.name, self.count, self.alignment)
    }

    fn check_apart_from(&self, other: &Self) -> Result<()> {
        // A list may lie in the elements that move: it is renumbered before they do.
        let carried = self.name.0 == "lists" && other.name.2 == "from";
        ensure!(
            carried || !(self.written || other.written) || !self.rows.overlaps(self.count, other.rows, other.count),
            InvalidArgument,
            "{} overlaps {}; list each array once, and give it a separate output or none",
            self.name,
            other.name
        );
        Ok(())
    }
}
