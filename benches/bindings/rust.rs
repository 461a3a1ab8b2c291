//! Calls through the safe API, beside the same from C. driver.h has the jobs.

use cellfold::*;
use std::ffi::c_char;

struct Handles {
    cells: CellList<f32>,
    neighbors: NeighborList<f32>,
    hilbert: Hilbert,
    sorter: Sorter,
    keys: Vec<f32>,
    order: Vec<u32>,
}

type Call = unsafe extern "C" fn(&mut Handles, i32, *const [f32; 3], i32, f64) -> u32;

#[allow(improper_ctypes)] // C only passes `user` on
unsafe extern "C" {
    fn compare_with_c(language: *const c_char, job: i32, call: Call, user: &mut Handles);
}

unsafe extern "C" fn call(own: &mut Handles, job: i32, xyz: *const [f32; 3], count: i32, side: f64) -> u32 {
    // SAFETY: the driver's contract.
    let points = unsafe { std::slice::from_raw_parts(xyz, count as usize) };
    let cube = SimulationBox::periodic([side; 3]);
    let result = match job {
        0 => own.cells.build(points, &cube).map(|()| own.cells.index()),
        1 => own.neighbors.build(points, &cube).map(|()| own.neighbors.indices()),
        2 => own.hilbert.build(points, &cube).map(|()| own.hilbert.order()),
        _ => {
            points.as_flattened()[..points.len()].clone_into(&mut own.keys);
            own.order.resize(points.len(), 0);
            own.sorter.sort_with_order(&mut own.keys, &mut own.order, Default::default()).map(|()| &own.order[..])
        }
    };
    *result.unwrap().last().unwrap()
}

fn main() -> Result<()> {
    let context = Context::new(1)?;
    let mut own = Handles {
        cells: CellList::new(&context, 1.0, Default::default())?,
        neighbors: NeighborList::new(&context, 1.0, Default::default())?,
        hilbert: Hilbert::new(&context, Default::default())?,
        sorter: Sorter::new(&context)?,
        keys: Vec::new(),
        order: Vec::new(),
    };
    // SAFETY: the driver's contract.
    (0..4).for_each(|job| unsafe { compare_with_c(c"Rust".as_ptr(), job, call, &mut own) });
    Ok(())
}
