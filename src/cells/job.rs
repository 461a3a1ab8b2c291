//! What the host and the cell kernels share. The kernels see this file as `cells_job.h`.

pub const CELLS_BAD_LIVE_COUNT: u32 = 0;
pub const CELLS_BAD_POINT: u32 = 1;
pub const CELLS_BAD_ID: u32 = 2;
