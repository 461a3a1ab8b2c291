//! Positions as kernels take them. The kernels see this file as `geometry_job.h`.

#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawPoints {
    /// The first point's coordinates. In 2D the last is null.
    pub axes: [*const u8; 3],
    pub stride: i64,
    pub count: u32,
    pub dimensions: u32,
}
