//! Brings particles into a periodic box. A halo is laid around a rank's piece of the box, so its own particles must lie
//! in that piece, and not at an image of it.

use crate::geometry::batch::{BATCH, batches};
use crate::geometry::{Grid, Points, Real, Scalar, describe_bad_point, dot};
use crate::runtime::{Context, Result, error, simd};
use fearless_simd::dispatch;
use std::ops::Range;

/// Where a particle will lie once it has migrated.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Wrapped {
    /// Values that the points' scalar can hold.
    pub position: [f64; 3],
    pub index: usize,
}

/// The wrapped positions, as points of their own.
pub fn as_points<'a>(context: &Context, wrapped: &'a [Wrapped], dimensions: usize) -> Result<Points<'a>> {
    let first = wrapped.as_ptr().cast::<f64>();
    let axes = [0, 1, 2].map(|axis| if axis < dimensions { first.wrapping_add(axis).cast() } else { std::ptr::null() });
    // SAFETY: each element starts with its position, and the slice stays borrowed.
    unsafe { Points::new(context, Scalar::F64, wrapped.len() as u64, axes, size_of::<Wrapped>() as isize) }
}

/// Calls `visit` for each point of `range` that lies outside the periodic box.
pub fn for_each_outside(
    grid: &Grid,
    points: &Points,
    range: Range<usize>,
    visit: impl FnMut(Wrapped) -> Result<()>,
) -> Result<()> {
    match points.scalar() {
        _ if grid.axes.iter().all(|axis| axis.periodic == 0) => Ok(()),
        Scalar::F32 => scan::<f32>(grid, points, range, visit),
        Scalar::F64 => scan::<f64>(grid, points, range, visit),
    }
}

fn scan<T: Real>(
    grid: &Grid,
    points: &Points,
    range: Range<usize>,
    mut visit: impl FnMut(Wrapped) -> Result<()>,
) -> Result<()> {
    // Short of the upper face by more than rounding, a point is surely inside.
    let slabs = grid.axes.map(|axis| match axis.periodic {
        1 => (axis.normal, axis.offset, axis.height * (1.0 - 1e-12)),
        _ => ([0.0; 3], 0.0, 1.0),
    });
    let (mut copies, mut doubtful) = ([[T::zeroed(); 3]; BATCH], [0_u8; BATCH]);
    for range in batches(range) {
        let positions = points.triples(range.clone()).unwrap_or_else(|| {
            points.copy_to(range.start, &mut copies[..range.len()]);
            &copies[..range.len()]
        });
        doubtful.fill(0);
        dispatch!(simd::level(), _simd => {
            for (doubt, &[x, y, z]) in doubtful.iter_mut().zip(positions) {
                for (normal, offset, height) in slabs {
                    let depth = dot(normal, [x.into(), y.into(), z.into()]) - offset;
                    *doubt |= u8::from(!((depth >= 0.0) & (depth < height)));
                }
            }
        });
        let eights = doubtful.as_chunks::<8>().0.iter().enumerate().filter(|(_, eight)| **eight != [0; 8]);
        for at in eights.flat_map(|(eight, _)| 8 * eight..8 * eight + 8).filter(|&at| doubtful[at] == 1) {
            wrap(grid, range.start + at, positions[at])?.map_or(Ok(()), &mut visit)?;
        }
    }
    Ok(())
}

/// `None` for a point that is inside.
fn wrap<T: Real>(grid: &Grid, index: usize, position: [T; 3]) -> Result<Option<Wrapped>> {
    let wide = position.map(Into::into);
    let image = grid.locate(wide).ok_or_else(|| describe_bad_point(Grid::bad_point(0, index, wide)))?.image;
    if image == [0; 3] {
        return Ok(None);
    }
    let position = settle(grid, grid.wrap(position, image)).ok_or_else(|| {
        error!(
            Limit,
            "point {index} (counting from 0) has no position in the box that its scalar can hold; move the box's origin \
             nearer to 0"
        )
    })?;
    Ok(Some(Wrapped { position, index }))
}

/// Rounding can leave a wrapped point just outside, as -1e-17 becomes the box's length. It is moved in, by steps that
/// double from the least that could tell.
fn settle<T: Real>(grid: &Grid, mut position: [T; 3]) -> Option<[f64; 3]> {
    let mut step = if T::SCALAR == Scalar::F32 { f32::EPSILON.into() } else { f64::EPSILON } / 2.0;
    while step < 1.0 {
        let wide = position.map(Into::into);
        let image = grid.locate(wide)?.image;
        if image == [0; 3] {
            return Some(wide);
        }
        let back = image.map(|boxes| f64::from(boxes.signum()) * step);
        position = [0, 1, 2].map(|part| T::round_from(wide[part] - dot(back, grid.axes.map(|axis| axis.vector[part]))));
        step *= 2.0;
    }
    None
}
