//! The caller's arrays, as one call moves them.

use super::agreement::{Fact, Facts};
use super::cuts::Cuts;
use crate::geometry::{Points, Scalar};
use crate::reorder::Rows;
use crate::runtime::{Context, Result, ensure};

/// Coordinates that may be read and written: the caller's, or those in a message.
#[derive(Clone, Copy)]
pub struct Coordinates {
    axes: [Rows; 3],
    dimensions: usize,
}

impl Coordinates {
    /// An empty rank's points do not show their dimensions.
    pub fn of(points: &Points, dimensions: usize) -> Self {
        let (raw, bytes) = (points.raw(), points.scalar().bytes());
        Self { axes: raw.axes.map(|first| Rows::new(first.cast_mut(), raw.stride as isize, bytes)), dimensions }
    }

    /// The same coordinates as the last bytes of each of `records`.
    pub fn at_end_of(self, records: Rows) -> Self {
        let bytes = self.axes[0].bytes;
        let start = records.first.wrapping_add(records.bytes - self.dimensions * bytes);
        let axes = [0, 1, 2].map(|axis| Rows { first: start.wrapping_add(axis * bytes), bytes, ..records });
        Self { axes, ..self }
    }

    /// A tuple moves as one element.
    fn columns(&self) -> Vec<Rows> {
        let axes = &self.axes[..self.dimensions];
        match axes.windows(2).all(|pair| pair[1].first == pair[0].first.wrapping_add(pair[0].bytes)) {
            true => vec![Rows { bytes: axes.len() * axes[0].bytes, ..axes[0] }],
            false => axes.to_vec(),
        }
    }

    /// Replaces each coordinate of point `index` by `change(axis, coordinate)`, rounded once.
    ///
    /// # Safety
    /// The point is there, and nothing else uses it meanwhile.
    #[inline]
    pub unsafe fn update(&self, index: usize, change: impl Fn(usize, f64) -> f64) {
        for (axis, rows) in self.axes[..self.dimensions].iter().enumerate() {
            let (narrow, wide) = (rows.at(index).cast::<f32>(), rows.at(index).cast::<f64>());
            // SAFETY: the caller's promise.
            unsafe {
                match rows.bytes == Scalar::F32.bytes() {
                    true => narrow.write_unaligned(change(axis, narrow.read_unaligned().into()) as f32),
                    false => wide.write_unaligned(change(axis, wide.read_unaligned())),
                }
            }
        }
    }
}

/// Positions and other arrays, each with room for `capacity` elements.
pub struct Particles<'a> {
    pub points: Option<Points<'a>>,
    pub arrays: Vec<Rows>,
    pub capacity: usize,
}

impl Particles<'_> {
    /// Refuses arrays that are malformed, overlap, or lack room for `count` elements.
    fn check(&self, context: &Context, count: usize) -> Result<()> {
        let capacity = self.capacity;
        ensure!(capacity >= count, InvalidArgument, "capacity is {capacity}; make room for {count} elements");
        for (index, &rows) in self.arrays.iter().enumerate() {
            rows.check(context, format_args!("arrays[{index}].first"), count, 1)?;
            for (other, &earlier) in self.arrays[..index].iter().enumerate() {
                ensure!(
                    !rows.overlaps(count, earlier, count),
                    InvalidArgument,
                    "arrays[{index}] overlaps arrays[{other}] within {count} elements; list each once, and check its room"
                );
            }
            // Positions may be one of the arrays, or a field of its elements.
            for axis in self.points.iter().flat_map(|points| Coordinates::of(points, points.dimensions()).columns()) {
                ensure!(
                    !rows.overlaps(count, axis, count)
                        || (axis.stride == rows.stride
                            && axis.first.addr().abs_diff(rows.first.addr()) < rows.bytes.max(axis.bytes)),
                    InvalidArgument,
                    "arrays[{index}] overlaps the points of other particles within {count} elements; check its room"
                );
            }
        }
        Ok(())
    }

    /// What a record in a message is made of, if the arrays are fit for `count` elements. Positions come last, so they
    /// win over a struct that holds them.
    pub fn columns(&self, context: &Context, cuts: &Cuts, count: usize, facts: &mut Facts) -> Result<Vec<Rows>> {
        facts.state(Fact::Scalar, self.points.map_or(0, |points| points.scalar().bytes() as u32));
        facts.state_digest(Fact::Arrays, self.arrays.iter().map(|rows| rows.bytes).collect::<Vec<_>>());
        self.points.iter().try_for_each(|points| cuts.check_points(&points.prefix(count)))?;
        self.check(context, count)?;
        let positions = self.points.iter().flat_map(|points| Coordinates::of(points, cuts.dimensions()).columns());
        Ok(self.arrays.iter().copied().chain(positions).collect())
    }
}
