//! Rewrites stored indices.

use super::{Checked, GRAIN, Outcome, Unsigned, slice_mut, try_in_parts};
use crate::reorder::job::{REORDER_BAD_INDEX, REORDER_LEFT_OUT};
use crate::reorder::{List, Request};
use crate::runtime::{Executor, Fault, SharedSlice};

/// Calls `visit` on stretches of adjacent indices, with the number of those before each.
///
/// # Safety
/// The list is checked, and its indices are of type `I`.
unsafe fn each_stretch<I>(
    executor: &Executor,
    list: &List,
    visit: impl Fn(usize, &mut [I]) -> Outcome + Sync,
) -> Outcome {
    let width = list.width();
    try_in_parts(executor, list.count, |range| {
        let records = if list.records.is_packed() { range.len().max(1) } else { 1 };
        // SAFETY: the caller's promise, and the parts do not overlap.
        range
            .step_by(records)
            .try_for_each(|row| visit(row * width, unsafe { slice_mut(list.records.at(row), records * width) }))
    })
}

/// # Safety
/// As for [`each_stretch`].
unsafe fn check<I: Unsigned>(
    executor: &Executor,
    request: &Request,
    which: usize,
    new_place: impl Fn(usize) -> u32 + Sync,
) -> Outcome {
    let (list, old_count, label) = (&request.lists[which], request.order.old_count() as u64, request.label(which));
    let may_be_left_out = list.none.is_none() && (request.order.count as u64) < old_count;
    let is_bad = |index: &I| {
        let old = (*index).into().wrapping_sub(list.index_base.into());
        if old < old_count {
            may_be_left_out && new_place(old as usize) == REORDER_LEFT_OUT
        } else {
            Some((*index).into()) != list.none
        }
    };
    let visit = |before: usize, indices: &mut [I]| {
        indices.iter().position(is_bad).map_or(Ok(()), |at| {
            Err(Fault { code: REORDER_BAD_INDEX, element: (before + at) as u64, values: [indices[at].into(), label] })
        })
    };
    // SAFETY: the caller's promise.
    unsafe { each_stretch(executor, list, visit) }
}

/// # Safety
/// As for [`each_stretch`].
unsafe fn rewrite<I: Unsigned>(executor: &Executor, list: &List, new_place: impl Fn(usize) -> u32 + Sync) -> Outcome {
    let (base, none) = (u64::from(list.index_base), list.none);
    let visit = |_, indices: &mut [I]| {
        for index in indices.iter_mut().filter(|index| Some((**index).into()) != none) {
            let place = new_place(((*index).into() - base) as usize);
            *index = I::truncate(none.filter(|_| place == REORDER_LEFT_OUT).unwrap_or(u64::from(place) + base));
        }
        Ok(())
    };
    // SAFETY: the caller's promise.
    unsafe { each_stretch(executor, list, visit) }
}

/// # Safety
/// The request is checked.
unsafe fn renumber_by(
    executor: &Executor,
    request: &Request,
    new_place: impl Fn(usize) -> u32 + Sync + Copy,
) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe {
        for (which, list) in request.lists.iter().enumerate() {
            match list.index_bytes {
                4 => check::<u32>(executor, request, which, new_place)?,
                _ => check::<u64>(executor, request, which, new_place)?,
            }
        }
        request.lists.iter().try_for_each(|list| match list.index_bytes {
            4 => rewrite::<u32>(executor, list, new_place),
            _ => rewrite::<u64>(executor, list, new_place),
        })
    }
}

/// Checks every list before it changes one. `inverse` is scratch, a place for each element that the order picks among.
///
/// # Safety
/// The request is checked, and the order's entries are distinct.
pub unsafe fn renumber<E: Unsigned>(
    executor: &Executor,
    request: &Request,
    order: Checked<E>,
    inverse: &mut [u32],
) -> Outcome {
    if request.order.inverse {
        // SAFETY: the caller's promise.
        return unsafe { renumber_by(executor, request, |old| order.pick(order.entries[old]) as u32) };
    }
    if order.entries.len() < inverse.len() {
        inverse.fill(REORDER_LEFT_OUT);
    }
    let shared = SharedSlice::new(inverse);
    executor.run_in_parts(order.entries.len(), GRAIN, |range| {
        // SAFETY: the entries are in range and distinct.
        range.for_each(|place| unsafe { shared.write(order.pick(order.entries[place]), place as u32) });
    });
    let inverse = &*inverse;
    // SAFETY: the caller's promise.
    unsafe { renumber_by(executor, request, |old| inverse[old]) }
}
