import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cellfold


@pytest.mark.parametrize("dimensions", [2, 3])
def test_a_lattice_is_walked_in_unit_steps(place, rng, dimensions):
    points = rng.permutation(list(itertools.product(range(8), repeat=dimensions))) + 0.5
    given = place.put(points)
    order = cellfold.hilbert_order(given, [8] * dimensions)
    assert (np.abs(np.diff(place.get(given[order]), axis=0)).sum(axis=1) == 1).all()
    inverse = cellfold.hilbert_order(given, [8] * dimensions, inverse=True)
    assert_array_equal(place.get(inverse), np.argsort(place.get(order)))


@pytest.mark.parametrize(("key_bits", "dtype"), [(12, "u4"), (64, "u8")])
def test_the_order_sorts_the_keys(place, rng, key_bits, dtype):
    points = place.put(rng.random((3000, 3), "f4"))
    keys = place.get(cellfold.hilbert_keys(points, key_bits=key_bits))
    assert keys.dtype == dtype
    assert_array_equal(place.get(cellfold.hilbert_order(points, key_bits=key_bits)), np.argsort(keys, kind="stable"))


def test_known_keys(place):
    assert place.get(cellfold.hilbert_encode(place.put([[5, 10, 20]]), 5)).tolist() == [7865]
    assert place.get(cellfold.hilbert_decode(place.put([7865]), 3, 5)).tolist() == [[5, 10, 20]]
    assert place.get(cellfold.hilbert_encode(place.put([[1, 0], [2, 3]]), 2, curve="morton")).tolist() == [2, 13]


@pytest.mark.parametrize(("dimensions", "levels"), [(2, 1), (2, 16), (2, 32), (3, 10), (3, 21)])
def test_decoding_undoes_encoding(place, rng, dimensions, levels):
    cells = rng.integers(0, 2**levels, (200, dimensions))
    keys = cellfold.hilbert_encode(place.put(cells), levels)
    assert_array_equal(place.get(cellfold.hilbert_decode(keys, dimensions, levels)), cells)
