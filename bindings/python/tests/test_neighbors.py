import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cellfold
from reference import all_pairs, listed_pairs

SKEWED = [[4, 0, 0], [1, 3, 0], [-1, 0.5, 5]]


@pytest.mark.parametrize(
    ("box", "periodic", "dimensions"),
    [
        (None, False, 3),
        ([4, 3, 5], True, 3),
        (SKEWED, True, 3),
        (SKEWED, [True, False, True], 3),
        (np.asfortranarray(SKEWED), np.array([False, True, True]), 3),
        (np.array([4, 3, 5], "f4"), (True, False, True), 3),
        ([4, 3, 0], (1, 1, 0), 3),
        ([[4, 0], [1, 3]], True, 2),
    ],
)
def test_pairs_are_those_of_a_plain_search(place, rng, box, periodic, dimensions):
    points = rng.uniform(-1, 5, (100, dimensions))
    result = cellfold.neighbors(place.put(points), 1.4, box, periodic, images=True)
    assert listed_pairs(result, place.get) == all_pairs(points, 1.4, box, periodic)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_half_list_with_every_array(place, rng, dtype):
    points = rng.uniform(0, 3, (80, 3)).astype(dtype)
    wishes = {"vectors": True, "distances": True, "pairs": True, "sorted": True}
    result = cellfold.neighbors(place.put(points), 1.3, SKEWED, True, True, True, **wishes)
    assert listed_pairs(result, place.get) == {
        pair for pair in all_pairs(points, 1.3, SKEWED, True) if pair[0] < pair[1]
    }
    (i, j), vectors = place.get(result.pairs).T, place.get(result.vectors)
    assert_array_equal(j, place.get(result.indices))
    assert (np.diff(i * 80 + j) >= 0).all() and vectors.dtype == dtype
    assert_allclose(vectors, points[j] - points[i] + place.get(result.images) @ np.array(SKEWED), atol=1e-6)
    assert_allclose(place.get(result.distances), np.linalg.norm(vectors, axis=1), atol=1e-6)


def test_ghosts_and_a_second_set(place, rng):
    points, others = rng.random((60, 3), "f4"), rng.random((40, 3))
    result = cellfold.neighbors(place.put(points), 0.3, owned=20)
    assert listed_pairs(result, place.get) == {pair for pair in all_pairs(points, 0.3) if pair[0] < 20}
    result = cellfold.neighbors(place.put(points), 0.3, others=place.put(others))
    assert listed_pairs(result, place.get) == all_pairs(points, 0.3, others=others)


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("periodic", [True, False])
def test_updates_miss_no_pair(place, rng, copy, periodic):
    job, box = cellfold.NeighborList(1.0, skin=0.4, images=periodic), [4, 4, 4]
    points, rebuilds = rng.uniform(0, 4, (60, 3)), 0
    for _ in range(12):
        points += rng.uniform(-0.04, 0.06, points.shape)
        points = points % 4 if periodic else points
        stale = job.is_stale(place.put(points), box, periodic)
        result = job.update(place.put(points), box, periodic, copy=copy)
        assert result.rebuilt == stale
        assert listed_pairs(result, place.get) >= all_pairs(points, 1.0, box, periodic, reach=1)
        rebuilds += result.rebuilt
    assert 1 < rebuilds < 7


def test_a_fixed_room(place, rng):
    job, points = cellfold.NeighborList(0.3, skin=0.01, room=2000), rng.random((100, 3))
    for rebuilds in (True, False):
        result = job.update(place.put(points))
        used = place.get(result.offsets)[-1]
        assert (len(result.indices), result.rebuilt) == ((2000, None) if place.is_gpu else (used, rebuilds))
        result.indices = result.indices[: int(used)]
        assert listed_pairs(result, place.get) == all_pairs(points, 0.31)
    with pytest.raises(MemoryError):
        job.build(place.put(points / 10))
        job.synchronize()


def test_a_kept_view_gets_the_present_distances(place):
    job = cellfold.NeighborList(1.0, skin=1.0, distances=True, half=True)
    first = job.update(place.put([[0, 0], [0.5, 0]]), copy=False)
    second = job.update(place.put([[0, 0], [0.75, 0]]), copy=False)
    assert first.rebuilt and not second.rebuilt and second.images is None
    assert place.get(second.distances).tolist() == [0.75]


@pytest.mark.parametrize("shape", [(0, 3), (0, 2), (1, 3)])
def test_too_few_points_for_a_pair(place, shape):
    result = cellfold.neighbors(place.put(np.zeros(shape)), 1, [5] * shape[1], True, images=True)
    assert place.get(result.offsets).tolist() == [0] * (shape[0] + 1)
    assert place.get(result.indices).shape == (0,) and place.get(result.images).shape == (0, 3)
