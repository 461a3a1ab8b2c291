//! The extent of points in host memory.

use super::frame::dot;
use super::{Points, Real};
use crate::runtime::Executor;

/// The least and greatest projection on each of three directions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub low: [f64; 3],
    pub high: [f64; 3],
}

impl Bounds {
    pub const EMPTY: Self = Self { low: [f64::INFINITY; 3], high: [f64::NEG_INFINITY; 3] };

    /// Means nothing if a point is not finite; placing that point reports it.
    pub fn of<T: Real>(points: &Points, normals: [[f64; 3]; 3], _executor: &Executor) -> Self {
        (0..points.count()).fold(Self::EMPTY, |bounds, index| {
            let along = normals.map(|normal| dot(normal, points.get::<T>(index).map(Into::into)));
            bounds.join(Self { low: along, high: along })
        })
    }

    fn join(self, other: Self) -> Self {
        Self {
            low: [0, 1, 2].map(|axis| self.low[axis].min(other.low[axis])),
            high: [0, 1, 2].map(|axis| self.high[axis].max(other.high[axis])),
        }
    }
}
