//! Arrays that the caller keeps alive beyond the buffer that owns them.

use super::{Result, error};
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

#[derive(Default)]
struct Holds {
    count: u64,
    /// The array's size, once its buffer has let go of it.
    orphaned_bytes: Option<usize>,
}

/// By the address of the first element.
#[derive(Default)]
pub struct Retained(Mutex<BTreeMap<*mut u8, Holds>>);

// SAFETY: the addresses are only keys, and the map is locked.
unsafe impl Send for Retained {}
// SAFETY: as for `Send`.
unsafe impl Sync for Retained {}

impl Retained {
    fn arrays(&self) -> MutexGuard<'_, BTreeMap<*mut u8, Holds>> {
        self.0.lock().expect("never held across work")
    }

    pub fn add_hold(&self, array: *mut u8) {
        self.arrays().entry(array).or_default().count += 1;
    }

    /// Gives the array's size if it is now the caller's to free.
    pub fn drop_hold(&self, array: *mut u8) -> Result<Option<usize>> {
        let mut arrays = self.arrays();
        let Some(holds) = arrays.get_mut(&array) else {
            return Err(error!(InvalidArgument, "array is {array:p}, which is not retained on this context"));
        };
        holds.count -= 1;
        Ok(if holds.count == 0 { arrays.remove(&array).and_then(|holds| holds.orphaned_bytes) } else { None })
    }

    /// Takes over an array that its buffer is done with, if it is retained, and says so.
    pub fn adopt(&self, array: *mut u8, bytes: usize) -> bool {
        self.arrays().get_mut(&array).map(|holds| holds.orphaned_bytes = Some(bytes)).is_some()
    }

    /// Forgets every hold, and gives the arrays that are then the caller's to free, with their sizes.
    pub fn take_orphans(&self) -> impl Iterator<Item = (*mut u8, usize)> + use<> {
        std::mem::take(&mut *self.arrays())
            .into_iter()
            .filter_map(|(array, holds)| Some((array, holds.orphaned_bytes?)))
    }
}
