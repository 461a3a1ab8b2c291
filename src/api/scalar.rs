//! The number types that the C API has a code for.

use crate::ffi::geometry::*;

/// `f32`, `f64`, `u32`, `i32`, `u64` or `i64`.
pub trait Scalar: Coded {}
/// `f32` or `f64`.
pub trait Real: Scalar {}
/// `u32`, `i32`, `u64` or `i64`.
pub trait Integer: Scalar {}

/// No other crate can name it, and so none can claim a wrong code.
pub trait Coded: bytemuck::Pod + Send + Sync {
    const CODE: cellfold_scalar;
}

macro_rules! scalars {
    ($kind:ident: $($type:ty = $code:ident),+) => {$(
        impl Coded for $type {
            const CODE: cellfold_scalar = $code;
        }
        impl Scalar for $type {}
        impl $kind for $type {}
    )+};
}

scalars!(Real: f32 = CELLFOLD_F32, f64 = CELLFOLD_F64);
scalars!(Integer: u32 = CELLFOLD_U32, i32 = CELLFOLD_I32, u64 = CELLFOLD_U64, i64 = CELLFOLD_I64);
