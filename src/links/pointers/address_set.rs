use crate::runtime::{Buffer, Result, simd};
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A hash set of addresses other than null, which several tasks may fill at once.
#[derive(Clone, Copy)]
pub(super) struct AddressSet<'a>(&'a [AtomicUsize]);

impl<'a> AddressSet<'a> {
    pub fn with_room(buffer: &'a mut Buffer<usize>, count: usize) -> Result<Self> {
        let slot_count = count + count / 2 + 1;
        buffer.reserve(slot_count)?;
        let slots = buffer.slice_mut(slot_count);
        slots.fill(0);
        // SAFETY: the same layout, and the borrow is exclusive.
        Ok(Self(unsafe { std::slice::from_raw_parts(slots.as_mut_ptr().cast(), slot_count) }))
    }

    #[inline(always)]
    fn home(self, address: usize) -> usize {
        const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;
        let hash = (address as u64).wrapping_mul(MIXER);
        ((u128::from((hash ^ hash >> 32).wrapping_mul(MIXER)) * self.0.len() as u128) >> 64) as usize
    }

    #[inline(always)]
    fn probes(self, address: usize) -> impl Iterator<Item = &'a AtomicUsize> {
        let (before, from) = self.0.split_at(self.home(address));
        from.iter().chain(before)
    }

    #[inline(always)]
    pub fn prefetch(self, address: usize) {
        simd::prefetch(self.0.as_ptr().wrapping_add(self.home(address)));
    }

    /// Returns whether the address is new.
    #[inline(always)]
    pub fn insert(self, address: usize) -> bool {
        let settles = |slot: &AtomicUsize| match slot.load(Relaxed) {
            0 => slot
                .compare_exchange(0, address, Relaxed, Relaxed)
                .map_or_else(|held| (held == address).then_some(false), |_| Some(true)),
            held => (held == address).then_some(false),
        };
        self.probes(address).find_map(settles).expect("a slot is always free")
    }

    fn contains(self, address: usize) -> bool {
        self.probes(address).map(|slot| slot.load(Relaxed)).take_while(|&held| held != 0).any(|held| held == address)
    }
}

/// The sentinels that a walk could mistake for nodes.
pub(super) struct Sentinels<'a> {
    set: AddressSet<'a>,
    /// Sentinels often lie together, away from the nodes, which spares the look-up.
    span: RangeInclusive<usize>,
    pub has_repeats: bool,
}

impl<'a> Sentinels<'a> {
    pub fn new(buffer: &'a mut Buffer<usize>, links: impl Iterator<Item = usize> + Clone) -> Result<Self> {
        let set = AddressSet::with_room(buffer, links.clone().count())?;
        let (mut lowest, mut highest, mut has_repeats) = (usize::MAX, 0, false);
        let mut coming = links.clone().skip(16);
        for link in links {
            set.prefetch(coming.next().unwrap_or(link));
            (lowest, highest) = (lowest.min(link), highest.max(link));
            has_repeats |= !set.insert(link);
        }
        Ok(Self { set, span: lowest..=highest, has_repeats })
    }

    #[inline(always)]
    pub fn contains(&self, link: usize) -> bool {
        self.span.contains(&link) && self.set.contains(link)
    }
}
