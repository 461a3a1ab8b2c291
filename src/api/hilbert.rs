//! Hilbert keys and orders.

use super::handle::{Handle, defaults, read_status};
use super::{Context, Points, Real, Result, SimulationBox};
use crate::ffi::hilbert::*;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub enum Curve {
    #[default]
    Hilbert = CELLFOLD_CURVE_HILBERT,
    Morton = CELLFOLD_CURVE_MORTON,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct HilbertOptions {
    pub curve: Curve,
    /// 3 to 64. With none it is 64, and the order goes on along a finer curve where many points share a key.
    pub key_bits: Option<u32>,
    /// Cuts every axis into as many cells, which are then not cubes.
    pub stretch: bool,
    pub keep_keys: bool,
    pub keep_inverse: bool,
}

/// Keys of up to 32 bits are narrow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keys<'a> {
    Narrow(&'a [u32]),
    Wide(&'a [u64]),
}

/// Keys along a space-filling curve, and the order that they put points in. A failed build leaves it empty.
pub struct Hilbert(Handle<cellfold_hilbert>);

impl Hilbert {
    pub fn new(context: &Context, options: HilbertOptions) -> Result<Self> {
        // SAFETY: a public struct, and a matching pair of functions.
        unsafe {
            let options = cellfold_hilbert_options {
                curve: options.curve as u32,
                key_bits: options.key_bits.unwrap_or(0),
                stretch: options.stretch.into(),
                keep_keys: options.keep_keys.into(),
                keep_inverse: options.keep_inverse.into(),
                ..defaults()
            };
            Handle::new(|made| cellfold_hilbert_create(context.0.raw, &options, made), cellfold_hilbert_destroy)
                .map(Self)
        }
    }

    pub fn build<'a, T: Real>(&mut self, points: impl Into<Points<'a, T>>, within: &SimulationBox) -> Result<()> {
        // SAFETY: the points are borrowed.
        read_status(unsafe { cellfold_hilbert_build(self.0.raw, &points.into().raw, &within.raw()) })
    }

    /// As [`build`](Self::build), but stops at the keys.
    pub fn build_keys<'a, T: Real>(&mut self, points: impl Into<Points<'a, T>>, within: &SimulationBox) -> Result<()> {
        // SAFETY: the points are borrowed.
        read_status(unsafe { cellfold_hilbert_build_keys(self.0.raw, &points.into().raw, &within.raw()) })
    }

    /// The points along the curve: `new[i] = old[order[i]]`.
    pub fn order(&self) -> &[u32] {
        self.array(|view| view.order)
    }

    /// With `keep_inverse`, each point's place in the order.
    pub fn inverse(&self) -> &[u32] {
        self.array(|view| view.inverse)
    }

    /// With `keep_keys` or after [`build_keys`](Self::build_keys), each point's key.
    pub fn keys(&self) -> Keys<'_> {
        match self.view().key_bytes {
            4 => Keys::Narrow(self.array(|view| view.keys.cast())),
            _ => Keys::Wide(self.array(|view| view.keys.cast())),
        }
    }

    fn array<E>(&self, array: fn(&cellfold_hilbert_view) -> *const E) -> &[E] {
        let view = self.view();
        // SAFETY: the callers above give the header's types.
        unsafe { self.0.lend(array(&view), view.count as usize) }
    }

    fn view(&self) -> cellfold_hilbert_view {
        // SAFETY: the handle's own view.
        unsafe { self.0.view(cellfold_hilbert_get_view) }
    }
}
