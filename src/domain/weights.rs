//! What particles cost, as integers, whose sums do not depend on how the particles lie on the ranks.

use crate::geometry::Scalar;
use crate::reorder::Rows;
use crate::runtime::{Context, Result, ensure};
use std::marker::PhantomData;

/// The caller's weights, one for each point.
#[derive(Clone, Copy)]
pub struct Weights<'a> {
    rows: Rows,
    count: usize,
    borrow: PhantomData<&'a [u8]>,
}

impl Weights<'_> {
    /// # Safety
    /// `first` starts `count` scalars, `stride` bytes apart, which stay valid and unchanged while the weights live.
    pub unsafe fn new(
        context: &Context,
        scalar: Scalar,
        first: *const u8,
        stride: isize,
        count: usize,
    ) -> Result<Self> {
        let rows = Rows::new(first.cast_mut(), stride, scalar.bytes());
        context.check_strided("weights.first", first, count, rows.stride, rows.bytes, 1)?;
        Ok(Self { rows, count, borrow: PhantomData })
    }

    fn values(self) -> impl Iterator<Item = f64> {
        // SAFETY: the promise made to `new`.
        (0..self.count).map(move |index| unsafe {
            match self.rows.bytes == Scalar::F32.bytes() {
                true => self.rows.at(index).cast::<f32>().read().into(),
                false => self.rows.at(index).cast::<f64>().read(),
            }
        })
    }

    /// Checks them all on the way.
    pub fn greatest(self) -> Result<f64> {
        self.values().enumerate().try_fold(0.0, |greatest, (index, weight)| {
            ensure!(
                (0.0..f64::INFINITY).contains(&weight),
                InvalidData,
                "weight {index} (counting from 0) is {weight}; weights must be finite and not negative"
            );
            Ok(if weight > greatest { weight } else { greatest })
        })
    }
}

/// Each particle's load is at least 1, so a leaf with no load is empty.
#[derive(Clone, Copy)]
pub struct Loads<'a> {
    weights: Option<(Weights<'a>, f64)>,
    pub heaviest: u64,
}

impl<'a> Loads<'a> {
    pub const EQUAL: Self = Self { weights: None, heaviest: 1 };

    /// `greatest` and `total_count` are those of all ranks, whose loads then sum to less than 2^63.
    pub fn new(weights: Option<Weights<'a>>, greatest: f64, total_count: u64) -> Self {
        let heaviest = 1 << ((1 << 62) / total_count.max(1)).ilog2().min(f64::MANTISSA_DIGITS);
        weights.filter(|_| greatest > 0.0).map_or(Self::EQUAL, |it| Self { weights: Some((it, greatest)), heaviest })
    }

    /// Adds each particle's load to the sum of its leaf.
    pub fn add(&self, leaves: &[u32], sums: &mut [u64]) {
        let Some((weights, greatest)) = self.weights else {
            return leaves.iter().for_each(|&leaf| sums[leaf as usize] += 1);
        };
        for (&leaf, weight) in leaves.iter().zip(weights.values()) {
            sums[leaf as usize] += ((weight / greatest * self.heaviest as f64) as i64).max(1) as u64;
        }
    }
}
