//! Positions and grid limits as kernels take them. The kernels see this file as `geometry_job.h`.

/// 2^40. More cells than this along an axis would be little wider than the rounding of an f64.
pub const MAX_AXIS_CELLS: u64 = 1_099_511_627_776;

#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub struct RawPoints {
    /// The first point's coordinates. In 2D the last is null.
    pub axes: [*const u8; 3],
    pub stride: i64,
    pub count: u32,
    pub dimensions: u32,
}
