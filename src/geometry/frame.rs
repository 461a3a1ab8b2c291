//! From the caller's box to three directions with faces.

use super::layout::cellfold_grid_axis as Axis;
use crate::runtime::{Result, ensure};

/// A vector closer than this share of its length to the plane of the others counts as lying in it.
const FLAT: f64 = 1e-12;
pub(super) const CARTESIAN: [[f64; 3]; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

/// An origin and a vector a row. An open axis whose vector is zero is fitted to the points.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SimulationBox {
    pub origin: [f64; 3],
    pub vectors: [[f64; 3]; 3],
    pub periodic: [bool; 3],
}

/// A checked box: each axis has its normal, and its faces unless they are to be fitted.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub axes: [Axis; 3],
    pub dimensions: usize,
}

#[inline(always)]
pub fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub fn cross(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// Exact for a vector along an axis, and safe from overflow. NaN for zero.
fn unit(vector: [f64; 3]) -> [f64; 3] {
    let largest = vector.iter().fold(0.0, |largest, part| part.abs().max(largest));
    let scaled = vector.map(|part| part / largest);
    scaled.map(|part| part / dot(scaled, scaled).sqrt())
}

/// Fills in the missing directions, at right angles to the others and as near to the Cartesian axes as can be.
fn complete(given: [Option<[f64; 3]>; 3]) -> [[f64; 3]; 3] {
    let mut known = given;
    for axis in (0..3).filter(|&axis| given[axis].is_none()) {
        let direction = match (known[(axis + 1) % 3], known[(axis + 2) % 3]) {
            (Some(next), Some(last)) => cross(next, last),
            (Some(only), None) | (None, Some(only)) => {
                let start = if only[axis].abs() < 0.9 { axis } else { (axis + 1) % 3 };
                cross(cross(only, CARTESIAN[start]), only)
            }
            (None, None) => CARTESIAN[axis],
        };
        known[axis] = Some(unit(direction));
    }
    known.map(|direction| direction.expect("filled in above"))
}

/// Each vector's direction, and the normal of the faces that it crosses.
fn directions_and_normals(vectors: &[[f64; 3]; 3]) -> [[[f64; 3]; 3]; 2] {
    let directions = complete(vectors.map(|vector| (vector != [0.0; 3]).then(|| unit(vector))));
    let normals = [0, 1, 2].map(|axis| {
        let across = unit(cross(directions[(axis + 1) % 3], directions[(axis + 2) % 3]));
        let side = dot(across, directions[axis]).signum();
        across.map(|part| part * side + 0.0)
    });
    [directions, normals]
}

/// Whether each vector is zero or points along its own Cartesian axis, which is then its direction and its normal.
fn is_upright(vectors: &[[f64; 3]; 3]) -> bool {
    (0..3).all(|axis| {
        let vector = vectors[axis];
        vector[axis] >= 0.0 && vector[(axis + 1) % 3] == 0.0 && vector[(axis + 2) % 3] == 0.0
    })
}

impl Frame {
    /// In 2D only x and y of the origin and of the first two vectors count.
    pub fn new(given: &SimulationBox, dimensions: usize) -> Result<Self> {
        let SimulationBox { mut origin, mut vectors, mut periodic } = *given;
        if dimensions == 2 {
            (origin[2], vectors[0][2], vectors[1][2], vectors[2], periodic[2]) = (0.0, 0.0, 0.0, CARTESIAN[2], false);
        }
        let finite = |vector: &[f64; 3]| vector.iter().all(|part| part.is_finite());
        ensure!(finite(&origin), InvalidArgument, "box.origin is {origin:?}; it must be finite");
        // The general case's roots and divisions take as long as binning a hundred points.
        let [directions, normals] =
            if is_upright(&vectors) { [CARTESIAN; 2] } else { directions_and_normals(&vectors) };
        let mut axes = [Axis::default(); 3];
        for (index, axis) in axes.iter_mut().enumerate() {
            let (vector, fitted) = (vectors[index], vectors[index] == [0.0; 3]);
            ensure!(finite(&vector), InvalidArgument, "box.vectors[{index}] is {vector:?}; it must be finite");
            ensure!(
                !(fitted && periodic[index]),
                InvalidArgument,
                "the box is singular: box.vectors[{index}] is zero but periodic; give it a length or make it open"
            );
            let normal = normals[index];
            let (offset, height) = if fitted { (0.0, 0.0) } else { (dot(normal, origin), dot(normal, vector)) };
            let (periodic, fitted) = (periodic[index].into(), fitted.into());
            *axis = Axis { vector, normal, offset, height, periodic, fitted, ..Axis::default() };
        }
        let spans = |index: usize| dot(axes[index].normal, directions[index]) > FLAT;
        let measurable = |axis: &Axis| axis.fitted == 1 || (1e-150..1e150).contains(&axis.height);
        ensure!(
            (0..3).all(spans),
            InvalidArgument,
            "the box is singular: its vectors {:?} are not independent; give one vector a row",
            &vectors[..dimensions]
        );
        ensure!(
            axes.iter().all(measurable),
            Limit,
            "box.vectors is {vectors:?}; opposite faces must be between 1e-150 and 1e150 apart"
        );
        Ok(Self { axes, dimensions })
    }

    /// Drops the faces of open axes that are longer than `limit`, such as a length of 1e30 that stands for "no walls".
    pub fn fit_axes_longer_than(&mut self, limit: f64) {
        for axis in self.axes[..self.dimensions].iter_mut().filter(|axis| axis.periodic == 0 && axis.height > limit) {
            *axis = Axis { normal: axis.normal, fitted: 1, ..Axis::default() };
        }
    }

    /// Whether some axis takes its faces from the points.
    pub fn needs_fit(&self) -> bool {
        self.axes.iter().any(|axis| axis.fitted == 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_general_rule_gives_an_upright_box_the_cartesian_normals() {
        let lengths = [0.0, -0.0, 1e-140, 0.3, 7e140];
        for choice in 0..lengths.len().pow(3) {
            let length = |axis: usize| lengths[choice / lengths.len().pow(axis as u32) % lengths.len()];
            let vectors = [0, 1, 2].map(|axis| CARTESIAN[axis].map(|part| part * length(axis)));
            let [directions, normals] = directions_and_normals(&vectors);
            assert!(is_upright(&vectors) && directions == CARTESIAN, "{vectors:?}");
            assert_eq!(bytemuck::bytes_of(&normals), bytemuck::bytes_of(&CARTESIAN), "{vectors:?}");
        }
    }
}
