//! The boundary between the host's code and ours.

use super::float_mode::DefaultFloatMode;
use super::{Result, error};
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Runs our code on a thread that the host may own: in the default floating-point mode, with a panic turned into an
/// error and nothing printed.
pub fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        // A Rust host shares the hook with us, and keeps its own for its own panics.
        let hosts = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !INSIDE.get() {
                hosts(info);
            }
        }));
    });
    let _mode = DefaultFloatMode::enter();
    let was_inside = INSIDE.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    INSIDE.set(was_inside);
    outcome.unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Err(error!(Internal, "a bug in Cellfold, please report it: {}", text.unwrap_or("unknown panic")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::ErrorKind;

    #[test]
    fn a_panic_becomes_an_error_with_its_text() {
        let error = contain::<()>(|| panic!("slot {} of {}", 7, 3)).unwrap_err();
        assert_eq!(error.kind, ErrorKind::Internal);
        assert!(error.message.ends_with("slot 7 of 3"));
    }
}
