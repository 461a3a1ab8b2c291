import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cellfold


def test_arrays_move_by_the_order_and_back(place, rng):
    order, arrays = rng.permutation(500), [rng.random((500, 3)), rng.integers(0, 9, 500, "u1"), np.zeros((500, 0))]
    moved = cellfold.reorder(place.put(order), *map(place.put, arrays))
    for array, new, back in zip(arrays, moved, cellfold.reorder(place.put(order), *moved, inverse=True), strict=True):
        assert_array_equal(place.get(new), array[order], strict=True)
        assert_array_equal(place.get(back), array, strict=True)


def test_a_subset_of_records():
    records = np.array([("a", 1.0), ("bc", 2.0), ("d", 3.0)], [("name", "U2"), ("mass", ">f8")])
    assert cellfold.reorder([2, 2, 0], records).tolist() == [("d", 3), ("d", 3), ("a", 1)]


def test_indices_follow_their_elements(place):
    bonds = place.put([[0, 1], [2, -1]])
    assert place.get(cellfold.renumber(place.put([2, 0, 1]), bonds, none=-1)).tolist() == [[1, 2], [0, -1]]
    assert place.get(cellfold.renumber(place.put([2, 0]), bonds, none=-1, count=3)).tolist() == [[1, -1], [0, -1]]
    assert place.get(bonds).tolist() == [[0, 1], [2, -1]]


def test_an_entry_out_of_range(place):
    with pytest.raises(ValueError, match="order"):
        cellfold.reorder(place.put([0, 2]), place.put([1.0, 2.0]))
