/// What a caller can do about an error. The C API has a status for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    InvalidArgument,
    InvalidData,
    Limit,
    OutOfMemory,
    Unavailable,
    Cuda,
    Fatal,
    Internal,
    Stopped,
}

/// The message names the argument or element at fault, its value, and the remedy.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// `error!(Kind, "format", ...)` makes an [`Error`].
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::runtime::Error { kind: $crate::runtime::ErrorKind::$kind, message: format!($($message)+) }
    };
}

/// `ensure!(condition, Kind, "format", ...)` returns the error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        match $condition {
            true => {}
            false => return Err($crate::runtime::error!($($error)+)),
        }
    };
}

pub(crate) use {ensure, error};
