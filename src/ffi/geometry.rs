//! Positions and boxes.

use super::arguments::{choice, flag, read_struct, read_struct_or_zeros};
use crate::geometry::{Points, Scalar, SimulationBox};
use crate::runtime::{Context, Result};
use std::ffi::c_void;

/// The type of an array's elements.
pub type cellfold_scalar = u32;
/// `float`. The default.
pub const CELLFOLD_F32: cellfold_scalar = 0;
/// `double`.
pub const CELLFOLD_F64: cellfold_scalar = 1;
/// `uint32_t`. The integer types are for sort keys and offsets.
pub const CELLFOLD_U32: cellfold_scalar = 2;
/// `int32_t`.
pub const CELLFOLD_I32: cellfold_scalar = 3;
/// `uint64_t`.
pub const CELLFOLD_U64: cellfold_scalar = 4;
/// `int64_t`.
pub const CELLFOLD_I64: cellfold_scalar = 5;

/// Positions, read in place: xyz triples, `float4`, separate arrays, or fields of your own struct.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_points {
    pub size: u32,
    /// `CELLFOLD_F32` or `CELLFOLD_F64`.
    pub scalar: cellfold_scalar,
    /// At most 4,000,000,000. With none, the pointers may be NULL.
    pub count: u64,
    /// The first point's x, in context memory, aligned for its type.
    pub x: *const c_void,
    /// The first point's y.
    pub y: *const c_void,
    /// The first point's z, or NULL in 2D.
    pub z: *const c_void,
    /// Bytes from one point to the next; it may be negative, and is below 2^31. 0 means packed: xyz triples, xy
    /// pairs, or separate arrays.
    pub stride: isize,
}

/// A box of any shape but a flat one. Points may lie anywhere: outside it, unwrapped, or exactly on a face.
/// In 2D only x and y of the origin and of the first two vectors count.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellfold_box {
    pub size: u32,
    /// 1 where the box repeats along that vector, 0 where it is open.
    pub periodic: [u32; 3],
    /// The corner that the vectors start from.
    pub origin: [f64; 3],
    /// A vector a row. An open axis whose vector is zero is fitted to the points, at right angles to the others.
    pub vectors: [[f64; 3]; 3],
}

pub(super) fn read_scalar(name: &str, scalar: cellfold_scalar) -> Result<Scalar> {
    choice(name, scalar, &[(CELLFOLD_F32, Scalar::F32), (CELLFOLD_F64, Scalar::F64)], "CELLFOLD_F32 or CELLFOLD_F64")
}

pub(super) fn scalar_code(scalar: Scalar) -> cellfold_scalar {
    match scalar {
        Scalar::F32 => CELLFOLD_F32,
        Scalar::F64 => CELLFOLD_F64,
    }
}

/// # Safety
/// `points` is null or as the header describes it.
pub(super) unsafe fn read_points<'a>(context: &Context, points: *const cellfold_points) -> Result<Points<'a>> {
    // SAFETY: the caller's promise.
    unsafe {
        let cellfold_points { scalar, count, x, y, z, stride, .. } = read_struct("points", points)?;
        Points::new(context, read_scalar("points.scalar", scalar)?, count, [x, y, z].map(|axis| axis.cast()), stride)
    }
}

/// No box is the same as one that is all zeros: open and fitted.
///
/// # Safety
/// `given` is null or as the header describes it.
pub(super) unsafe fn read_box(given: *const cellfold_box) -> Result<SimulationBox> {
    // SAFETY: the caller's promise.
    let cellfold_box { periodic: [x, y, z], origin, vectors, .. } = unsafe { read_struct_or_zeros("box", given)? };
    let periodic = [flag("box.periodic[0]", x)?, flag("box.periodic[1]", y)?, flag("box.periodic[2]", z)?];
    Ok(SimulationBox { origin, vectors, periodic })
}
