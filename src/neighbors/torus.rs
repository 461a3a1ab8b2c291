//! Plans the coordinates in which `kernels/neighbors/few.cuh` tests every pair.

use super::job::{Setting, TORUS_BITS, Torus};
use crate::geometry::dot;
use std::array::from_fn;

/// In radii. A longer period would cost precision, and a shorter one would leave more particles outside it.
const LONGEST_PERIOD: f64 = 256.0;

fn length(vector: [f64; 3]) -> f64 {
    dot(vector, vector).sqrt()
}

impl Torus {
    /// In a box that is thin or very skewed, it leaves every pair to the rule in f64.
    pub fn new(setting: &Setting, radius: f64, is_thin: bool) -> Self {
        let Setting { basis, duals, periodic, .. } = *setting;
        // How many periods make up each vector of the basis.
        let periods: [f64; 3] = from_fn(|axis| {
            let fitting = 1.0 / (length(duals[axis]) * radius * LONGEST_PERIOD);
            if periodic[axis] == 1 { fitting.ceil() } else { fitting }
        });
        let [a, b, c] = from_fn(|axis| basis[axis].map(|part| part / periods[axis] / radius));
        // Eight steps of a coordinate cover its own rounding, and that of the products in f32.
        let error = (length(a) + length(b) + length(c)) * 8.0 / f64::from(1 << TORUS_BITS);
        let gain = 2.0 / (2.02 * error + error * error + 1e-6);

        // The periods, turned so that they form a triangle.
        let (ax, bx, cx) = (length(a), dot(a, b) / length(a), dot(a, c) / length(a));
        let by = (dot(b, b) - bx * bx).sqrt();
        let cy = (dot(b, c) - bx * cx) / by;
        let cz = (dot(c, c) - cx * cx - cy * cy).sqrt();
        let triangle = [[ax, bx, cx], [0.0, by, cy], [0.0, 0.0, cz]];

        let skew: f64 = (0..3).map(|axis| length(duals[axis]) * length(basis[axis])).sum();
        let serves = !is_thin && skew < 1000.0 && triangle.as_flattened().iter().all(|part| part.is_finite());
        let scaled = triangle.map(|row| row.map(|part| if serves { (part * gain.sqrt()) as f32 } else { 0.0 }));
        Self {
            duals: from_fn(|axis| duals[axis].map(|part| part * periods[axis])),
            is_cut: from_fn(|axis| (periodic[axis] == 0 || periods[axis] > 1.0).into()),
            triangle: scaled,
            centering: scaled.map(|row| (-1.5 * row.map(f64::from).iter().sum::<f64>()) as f32),
            gain: if serves { gain as f32 } else { 0.0 },
        }
    }
}
