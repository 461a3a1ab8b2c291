//! Vectors whose length follows the input. They fail with a status where a `Vec`'s own methods would abort.

use super::{Error, Result, no_host_memory};

#[cold]
fn no_room<T>(list: &[T], more: usize) -> Error {
    no_host_memory(list.len().saturating_add(more).saturating_mul(size_of::<T>()))
}

#[inline(always)]
pub fn reserve<T>(list: &mut Vec<T>, more: usize) -> Result<()> {
    list.try_reserve(more).map_err(|_| no_room(list, more))
}

#[inline(always)]
pub fn push<T>(list: &mut Vec<T>, item: T) -> Result<()> {
    reserve(list, 1).map(|()| list.push(item))
}

/// For a visitor, which cannot return: a failure is left in `outcome`.
#[inline(always)]
pub fn push_or_note<T>(list: &mut Vec<T>, item: T, outcome: &mut Result<()>) {
    if let Err(cause) = push(list, item) {
        *outcome = Err(cause);
    }
}

pub fn extend<T>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Result<()> {
    let mut items = items.into_iter();
    let (least, most) = items.size_hint();
    reserve(list, least)?;
    if most != Some(least) {
        return items.try_for_each(|item| push(list, item));
    }
    list.extend(items);
    Ok(())
}

pub fn collect<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let mut list = Vec::new();
    extend(&mut list, items).map(|()| list)
}

pub fn filled<T: Clone>(item: T, count: usize) -> Result<Vec<T>> {
    collect(std::iter::repeat_n(item, count))
}

/// The parts one after another, or the error of the first that has one.
pub fn joined<T>(parts: Vec<Result<Vec<T>>>) -> Result<Vec<T>> {
    let mut parts = parts.into_iter();
    let first = parts.next().unwrap_or(Ok(Vec::new()))?;
    parts.try_fold(first, |mut all, part| extend(&mut all, part?).map(|()| all))
}
