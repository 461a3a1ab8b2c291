//! The periodic part of a box, which is all that pairs depend on, and how it changes between steps.

use super::job::{MAX_CELLS_AWAY, MAX_JUMP, Setting};
use super::{MARGIN, Plan, Shape};
use crate::geometry::bounds::Bounds;
use crate::geometry::{Frame, Grid, SimulationBox, dot};
use crate::runtime::Result;
use std::array::from_fn;
use std::f64::consts::PI;

pub use super::job::MAX_IMAGE;

#[derive(Clone, Copy)]
pub struct Lattice {
    /// The caller's box with every open axis fitted to the points, so that none lies outside.
    pub fitted: SimulationBox,
    pub normals: [[f64; 3]; 3],
    /// The periodic vectors, and unit vectors at right angles to them.
    basis: [[f64; 3]; 3],
    /// Row `a` takes a displacement to its multiple of `basis[a]`.
    duals: [[f64; 3]; 3],
}

impl Lattice {
    /// The limits of a cell list for `radius` apply, also to a search that needs none.
    pub fn new(given: &SimulationBox, dimensions: usize, radius: f64) -> Result<Self> {
        let axes = Frame::new(given, dimensions)?.axes;
        let periodic = axes.map(|axis| axis.periodic == 1);
        let vectors = from_fn(|axis| if periodic[axis] { axes[axis].vector } else { [0.0; 3] });
        let origin = from_fn(|part| if part < dimensions { given.origin[part] } else { 0.0 });
        let fitted = SimulationBox { origin, vectors, periodic };
        let frame = Frame::new(&fitted, dimensions)?;
        let normals = Grid::over(&frame, radius * (1.0 + MARGIN), None)?.axes.map(|axis| axis.normal);
        let basis: [_; 3] = from_fn(|axis| if periodic[axis] { vectors[axis] } else { normals[axis] });
        let duals = from_fn(|axis| normals[axis].map(|part| part / dot(normals[axis], basis[axis])));
        Ok(Self { fitted, normals, basis, duals })
    }

    /// Whether a position is finite, and within the boxes and the cells that can be counted.
    pub fn can_place(&self, position: [f64; 3], radius: f64) -> bool {
        let (offset, spread) = (from_fn(|part| position[part] - self.fitted.origin[part]), self.spread(radius));
        let most_boxes = |axis: usize| f64::from(MAX_IMAGE).min(MAX_CELLS_AWAY as f64 * spread[axis]);
        let is_near =
            |axis: usize| !self.fitted.periodic[axis] || dot(self.duals[axis], offset).abs() < most_boxes(axis);
        (0..3).all(|axis| position[axis].is_finite() && is_near(axis))
    }

    #[inline(always)]
    pub fn shift(&self, image: [i32; 3]) -> [f64; 3] {
        let ([a, b, c], image) = (&self.fitted.vectors, image.map(f64::from));
        from_fn(|part| dot(image, [a[part], b[part], c[part]]))
    }

    /// The vector that defines a pair. Swapping the ends and negating the image negates it exactly.
    #[inline(always)]
    pub fn separation(&self, from: [f64; 3], to: [f64; 3], image: [i32; 3]) -> [f64; 3] {
        let shift = self.shift(image);
        from_fn(|part| (to[part] - from[part]) + shift[part])
    }

    pub fn setting(&self, shape: &Shape) -> Setting {
        let SimulationBox { origin, vectors, periodic } = self.fitted;
        Setting {
            rows: shape.rows as u32,
            count: shape.count() as u32,
            first_neighbor: shape.first_neighbor() as u32,
            dimensions: shape.dimensions as u32,
            scalar_bytes: shape.scalar.bytes() as u32,
            periodic: periodic.map(u32::from),
            origin,
            vectors,
            basis: self.basis,
            duals: self.duals,
        }
    }

    /// How many boxes `radius` spans along each periodic axis.
    pub fn spread(&self, radius: f64) -> [f64; 3] {
        let height = |axis: usize| dot(self.normals[axis], self.basis[axis]);
        from_fn(|axis| if self.fitted.periodic[axis] { radius / height(axis) } else { 0.0 })
    }

    /// How many cells to either side can hold a neighbor.
    pub fn reach(&self, radius: f64) -> [u32; 3] {
        self.spread(radius * (1.0 + MARGIN / 2.0)).map(|boxes| (boxes.ceil() as u32).max(1))
    }

    /// At least the diameter of the periodic cell.
    pub fn span(&self) -> f64 {
        self.fitted.vectors.iter().map(|&vector| dot(vector, vector).sqrt()).sum()
    }

    /// How many images of any particle within `bounds` are surely within `radius` of any other.
    pub fn fewest_images(&self, radius: f64, bounds: Bounds) -> f64 {
        let open = (0..3).filter(|&axis| !self.fitted.periodic[axis]);
        let across: f64 = open.clone().map(|axis| (bounds.high[axis] - bounds.low[axis]).powi(2)).sum();
        // The cells around the images cover a ball that is smaller by half a cell.
        let inner = ((radius * radius - across).sqrt() - self.span() / 2.0).max(0.0);
        let ball = [4.0 / 3.0 * PI * inner.powi(3), PI * inner * inner, 2.0 * inner, 0.0][open.count()];
        let [a, b, c] = self.basis;
        let cross = from_fn(|part| b[(part + 1) % 3] * c[(part + 2) % 3] - b[(part + 2) % 3] * c[(part + 1) % 3]);
        (ball / dot(a, cross).abs()).max(0.0)
    }
}

/// The affine map from the box of the last build to the present one.
pub struct Deformation {
    pub now: Plan,
    /// `None` if the box is as it was.
    map: Option<([[f64; 3]; 3], [f64; 3])>,
    /// The square of how far a particle may be from where the map takes it, with no pair missed.
    pub slack_squared: f64,
}

impl Deformation {
    /// `None` if the change of the box alone could bring an unlisted pair within the cutoff.
    pub fn between(built: &Plan, now: &Plan) -> Option<Self> {
        let (old, new) = (&built.lattice, &now.lattice);
        let (mut map, mut least_stretch) = (None, 1.0);
        if old.fitted != new.fitted {
            let column = |matrix: &[[f64; 3]; 3], part: usize| matrix.map(|row| row[part]);
            let matrix = from_fn(|row| from_fn(|part| dot(column(&new.basis, row), column(&old.duals, part))));
            // Gershgorin's circles bound the least eigenvalue of the metric.
            let metric = |a: usize, b: usize| dot(column(&matrix, a), column(&matrix, b));
            let circle = |a: usize| metric(a, a) - metric(a, (a + 1) % 3).abs() - metric(a, (a + 2) % 3).abs();
            least_stretch = (0..now.shape.dimensions).map(circle).fold(f64::INFINITY, f64::min).sqrt();
            map = Some((matrix, from_fn(|row| new.fitted.origin[row] - dot(matrix[row], old.fitted.origin))));
        }
        let slack = (least_stretch * now.options.radius() - now.options.cutoff) / 2.0;
        let holds = old.fitted.periodic == new.fitted.periodic && slack > 0.0 && slack.is_finite();
        holds.then_some(Self { now: *now, map, slack_squared: slack * slack })
    }

    pub fn is_identity(&self) -> bool {
        self.map.is_none()
    }

    /// How far a particle has moved, beyond going along with the box.
    #[inline(always)]
    pub fn displacement(&self, then: [f64; 3], now: [f64; 3]) -> [f64; 3] {
        match &self.map {
            Some((matrix, offset)) => from_fn(|row| now[row] - (dot(matrix[row], then) + offset[row])),
            None => from_fn(|row| now[row] - then[row]),
        }
    }

    /// The whole boxes in a displacement, or `None` if what remains is beyond the slack or not finite.
    #[inline(always)]
    pub fn jump(&self, displacement: [f64; 3]) -> Option<[i32; 3]> {
        if dot(displacement, displacement) <= self.slack_squared {
            return Some([0; 3]);
        }
        let lattice = &self.now.lattice;
        let boxes = |axis: usize| dot(lattice.duals[axis], displacement).round_ties_even() as i32;
        let jump: [i32; 3] = from_fn(|axis| if lattice.fitted.periodic[axis] { boxes(axis) } else { 0 });
        let rest = lattice.separation(displacement, [0.0; 3], jump);
        // Longer jumps could take an image out of an i32; a rebuild finds out.
        (dot(rest, rest) <= self.slack_squared && jump.iter().all(|boxes| boxes.unsigned_abs() <= MAX_JUMP))
            .then_some(jump)
    }
}
