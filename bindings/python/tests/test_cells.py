import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cellfold
from reference import cell_of, cell_order


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_points_are_grouped_by_cell(place, rng, dimensions, dtype):
    points = rng.uniform(-8, 16, (5000, dimensions)).astype(dtype)
    cells = cellfold.cell_list(place.put(points), 1.9, [8] * dimensions, True, slots=True, positions=True)
    ids, order, start = cell_of(points, 8, 4), cell_order(points, 8, 4), place.get(cells.start)
    assert cells.shape == (4,) * dimensions
    assert_array_equal(place.get(cells.index), order)
    assert_array_equal(np.diff(start), np.bincount(ids, minlength=len(start) - 1))
    assert_array_equal(place.get(cells.slots), ids)
    assert_allclose(place.get(cells.positions), points[order] % 8, atol=1e-6)
    assert place.get(cells.positions).dtype == dtype


def test_counts_origin_and_the_outside_bucket(place):
    points = place.put([[1.5, 1.5], [9.0, 1.5], [2.5, 1.5], [1.5, 3.5]])
    cells = cellfold.cell_list(points, box=[2, 3], origin=[1, 1], counts=(2, 3), outside="bucket", slots=True)
    assert place.get(cells.slots).tolist() == [0, 6, 1, 4]
    assert cells.shape == (2, 3) and cells.positions is None and len(cells.start) == 8


def test_hashed_cells_have_no_shape(place):
    cells = cellfold.cell_list(place.put([[0.0, 0, 0], [1e6, 1e6, 1e6]]), 1)
    assert cells.shape is None and sorted(place.get(cells.index)) == [0, 1]


@pytest.mark.parametrize("dtype", ["u1", "i4", "i8"])
def test_ids(place, rng, dtype):
    ids = rng.integers(0, 50, 1000).astype(dtype)
    cells = cellfold.cell_list_from_ids(place.put(ids), 60)
    assert_array_equal(place.get(cells.index), np.argsort(ids, kind="stable"))
    assert_array_equal(np.diff(place.get(cells.start)), np.bincount(ids, minlength=60))


def test_ids_carry_positions(place):
    job = cellfold.CellList(counts=[2], positions=True)
    cells = job.build_from_ids(place.put([1, 0]), place.put([[1.0, 2.0], [3.0, 4.0]]))
    assert place.get(cells.positions).tolist() == [[3, 4], [1, 2]]


def test_an_id_that_would_wrap_is_refused(place):
    with pytest.raises(ValueError, match="ids holds 4294967297"):
        cellfold.cell_list_from_ids(place.put([0, 2**32 + 1]), 4)
