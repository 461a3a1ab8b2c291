"""Results own their memory, and views never dangle."""

import copy
import mmap
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cellfold
from reference import all_pairs, listed_pairs


def chain(points):
    """A link for each point, all to the end."""
    return np.full(len(points), -1)


# How to make an object, what it takes of some points, and how to get one of its arrays.
JOBS = {
    "cells": (lambda: cellfold.CellList(0.1), np.asarray, lambda job, x, **how: job.build(x, **how).index),
    "neighbors": (
        lambda: cellfold.NeighborList(0.01, skin=0.001),
        np.asarray,
        lambda job, x, **how: job.update(x, **how).offsets,
    ),
    "hilbert": (cellfold.HilbertCurve, np.asarray, lambda job, x, **how: job.order(x, **how)),
    "sort": (cellfold.Sorter, lambda points: points[:, 0], lambda job, x, **how: job.argsort(x, **how)),
    "lists": (cellfold.ListFlattener, chain, lambda job, x, **how: job.flatten(x, **how).nodes),
}


@pytest.fixture(params=JOBS)
def job(request, place, rng):
    """A maker of objects, and a call of one on so many new points."""
    make, convert, call = JOBS[request.param]
    return make, lambda made, count, **how: call(made, place.put(convert(rng.random((count, 3)))), **how)


def test_a_result_outlasts_later_calls(place, job):
    make, call = job
    made = make()
    result = call(made, 5000)
    before = place.get(result).copy()
    for count in (5000, 3000, 9000):
        call(made, count, copy=False)
    del made
    assert_array_equal(place.get(result), before)
    result[0] = 1


def test_a_view_stays_readable_when_its_object_grows_or_goes(place, job):
    make, call = job
    made = make()
    # Arrays over 2 MB are mapped, so reading a freed one would crash.
    view = call(made, 540_000, copy=False)[1:]
    before = place.get(view).copy()
    later = call(made, 700_000, copy=False)
    assert_array_equal(place.get(view), before)
    expected = place.get(later).copy()
    del made
    assert_array_equal(place.get(later), expected)


def test_a_loop_of_views_settles_on_its_memory(place, job):
    make, call = job
    made, addresses = make(), []
    for _ in range(6):
        view = call(made, 2000, copy=False)
        addresses.append(place.address(view))
    assert len(set(addresses)) == 1 and made.bytes_held > 0


def test_a_denser_rebuild_spares_a_view(place, rng):
    job, points = cellfold.NeighborList(0.06, skin=0.01), rng.random((25_000, 3))
    view = job.update(place.put(points), copy=False).indices
    before = place.get(view).copy()
    denser = job.update(place.put(points * 0.8), copy=False).indices
    assert len(denser) > 1.5 * len(view) > 2**19 and place.address(denser) != place.address(view)
    # A GPU tries the old array before it knows that the list has outgrown it.
    assert 0 < place.get(view).max() < len(points) if place.is_gpu else np.array_equal(place.get(view), before)


def test_views_are_read_only():
    with pytest.raises(ValueError, match="read-only"):
        cellfold.CellList(1).build([[0, 0]], copy=False).index[0] = 1


def test_a_result_holds_its_own_memory_and_no_scratch(rng):
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

    points = rng.random((2_000_000, 3), "f4")
    size = cellfold.hilbert_order(points).nbytes
    before = resident()
    orders = [cellfold.hilbert_order(points) for _ in range(8)]
    assert 7 * size < resident() - before < 12 * size
    del orders
    assert resident() - before < 2 * size


def test_views_of_changing_length(place, rng):
    job = cellfold.NeighborList(0.3, pairs=True)
    for count in (50, 30, 0, 40, 50, 80):
        points = rng.random((count, 3))
        result = job.build(place.put(points), copy=False)
        assert listed_pairs(result, place.get) == all_pairs(points, 0.3)
        assert result.pairs.shape == (len(result.indices), 2)


def test_one_off_results_are_separate_and_writable(place, rng):
    first, second = (cellfold.neighbors(place.put(rng.random((3000, 3))), 0.2).indices for _ in range(2))
    before = place.get(first).copy()
    second[:] = 0
    assert_array_equal(place.get(first), before)


def test_an_object_works_after_an_error(place):
    job = cellfold.NeighborList(1, skin=0.2)
    view = job.update(place.put([[0, 0], [0.5, 0]]), copy=False)
    with pytest.raises(ValueError, match="point 1 "):
        job.update(place.put([[0, 0], [np.inf, 0]]), copy=False)
    assert place.get(view.indices).shape == (2,)
    assert place.get(job.update(place.put([[0, 0], [0.5, 0]])).indices).tolist() == [1, 0]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_objects_and_results_can_be_copied(duplicate):
    job, points = cellfold.NeighborList(1, half=True), [[0, 0], [0.5, 0]]
    result = job.build(points, copy=False)
    assert duplicate(result).indices.tolist() == duplicate(job).build(points).indices.tolist() == [1]
