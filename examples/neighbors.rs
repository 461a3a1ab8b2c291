//! Counts the neighbors in a crystal, from positions in the program's own structs.

use cellfold::{Context, NeighborList, NeighborOptions, Points, SimulationBox};

struct Atom {
    charge: f32,
    position: [f64; 3],
}

fn main() -> cellfold::Result<()> {
    const SIDE: usize = 10;
    let rock_salt = (0..SIDE.pow(3)).map(|site| {
        let place = [site % SIDE, site / SIDE % SIDE, site / SIDE / SIDE];
        Atom { charge: [1.0, -1.0][place.iter().sum::<usize>() % 2], position: place.map(|step| step as f64) }
    });
    let atoms: Vec<Atom> = rock_salt.collect();

    let mut list = NeighborList::new(&Context::new(2)?, 1.1, NeighborOptions::default())?;
    list.build(Points::from_field(&atoms, |atom| &atom.position)?, &SimulationBox::periodic([SIDE as f64; 3]))?;

    for (atom, row) in atoms.iter().zip(list.rows()) {
        assert_eq!(row.iter().map(|&other| atoms[other as usize].charge).sum::<f32>(), -6.0 * atom.charge);
    }
    println!("{} atoms have {} neighbors, each of the opposite charge", atoms.len(), list.indices().len());
    Ok(())
}
