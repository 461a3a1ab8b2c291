import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cellfold

ase = pytest.importorskip("ase")
build = pytest.importorskip("ase.build")
theirs = pytest.importorskip("ase.neighborlist").neighbor_list


def scattered(atoms):
    atoms.rattle(3.0, seed=1)
    return atoms


SYSTEMS = {
    "fcc": lambda: build.bulk("Cu", a=3.6),
    "fcc_cubic": lambda: build.bulk("Cu", a=3.6, cubic=True) * (3, 2, 2),
    "hcp": lambda: build.bulk("Mg", a=3.6) * 2,
    "diamond": lambda: build.bulk("Si") * 2,
    "rocksalt": lambda: build.bulk("NaCl", "rocksalt", a=3.6) * (2, 1, 3),
    "unwrapped": lambda: scattered(build.bulk("Fe") * 3),
    "slab": lambda: build.fcc111("Al", (2, 3, 4), a=3.6, vacuum=6),
    "slab_without_vacuum": lambda: build.bcc110("Fe", (2, 2, 3), a=3.6),
    "surface": lambda: build.surface("Au", (2, 1, 1), 4, vacuum=5),
    "graphene": lambda: build.graphene(),
    "nanotube": lambda: build.nanotube(4, 0, length=2),
    "water": lambda: build.molecule("H2O"),
    "fullerene": lambda: build.molecule("C60"),
    "boxed_benzene": lambda: scattered(build.molecule("C6H6", vacuum=1)),
    "periodic_without_a_cell": lambda: ase.Atoms("H", pbc=True),
    "no_atoms": lambda: ase.Atoms(),
}


def canonical(i, j, d, D, S):
    order = np.lexsort((*S.T, j, i))
    return i[order], j[order], d[order], D[order], S[order]


# With a = 3.6, the last two lie exactly on shells.
@pytest.mark.parametrize("cutoff", [0.5, 2.9, 5.1, 3.6, 3.6 / np.sqrt(2)])
@pytest.mark.parametrize("self_interaction", [False, True])
@pytest.mark.parametrize("system", SYSTEMS)
def test_the_pairs_are_those_of_ase(system, self_interaction, cutoff):
    atoms = SYSTEMS[system]()
    ours = cellfold.ase.neighbor_list("ijdDS", atoms, cutoff, self_interaction)
    assert (np.diff(ours[0]) >= 0).all()
    for got, expected in zip(canonical(*ours), canonical(*theirs("ijdDS", atoms, cutoff, self_interaction))):
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        assert_allclose(got, expected, rtol=0, atol=1e-12)


def test_one_quantity_is_not_a_tuple():
    atoms = build.bulk("Cu") * 2
    assert_array_equal(cellfold.ase.neighbor_list("i", atoms, 3), theirs("i", atoms, 3))


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="quantities"):
        cellfold.ase.neighbor_list("ix", build.bulk("Cu"), 3)
    for cutoff in ({("Cu", "Cu"): 3}, [1.5]):
        with pytest.raises(TypeError, match="cutoff"):
            cellfold.ase.neighbor_list("i", build.bulk("Cu"), cutoff)
