import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cellfold
from reference import random_lists


def test_lists_become_arrays_and_back(place, rng):
    next, heads, offsets, nodes = random_lists(rng, 3000, 400)
    flat = cellfold.flatten_lists(place.put(next), place.put(heads))
    assert_array_equal(place.get(flat.offsets), offsets)
    assert_array_equal(place.get(flat.nodes), nodes)
    links = cellfold.link_lists(*flat)
    assert_array_equal(place.get(links.next), next)
    assert_array_equal(place.get(links.heads), heads)


def test_lists_that_count_from_one(place):
    next, heads = place.put([0, 1, 99, 0, 2]), [5, 0, 4]
    offsets, nodes = cellfold.flatten_lists(next, heads, base=1, end=0)
    assert place.get(offsets).tolist() == [0, 3, 3, 4] and place.get(nodes).tolist() == [5, 2, 1, 4]
    lists, ranks = cellfold.rank_lists(next, heads, base=1, end=0)
    assert place.get(lists).tolist() == [1, 1, -1, 3, 1] and place.get(ranks).tolist() == [3, 2, -1, 1, 1]
    links = cellfold.link_lists(offsets, nodes, base=1, end=0, count=5)
    assert place.get(links.next).tolist() == [0, 1, 0, 0, 2] and place.get(links.heads).tolist() == heads


def test_no_heads_differs_from_finding_them(place):
    next = place.put([2, -1, -1])
    assert [place.get(each).tolist() for each in cellfold.flatten_lists(next)] == [[0, 2, 3], [0, 2, 1]]
    assert [place.get(each).tolist() for each in cellfold.flatten_lists(next, [])] == [[0], []]
    assert [place.get(each).tolist() for each in cellfold.flatten_lists(next[:0])] == [[0], []]


TYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]


@pytest.mark.parametrize("next_type", TYPES)
def test_heads_of_any_integer_type(rng, next_type):
    next, heads, offsets, nodes = random_lists(rng, 100, 40)
    for given in [heads.tolist(), *(heads.astype(dtype) for dtype in TYPES)]:
        flat = cellfold.flatten_lists(next.astype(next_type), given)
        assert_array_equal(flat.offsets, offsets)
        assert_array_equal(flat.nodes, nodes)


def test_links_in_a_field_of_a_struct(place):
    records = place.put(np.array([[7, 2], [7, -1], [7, 1]], "i4"))
    assert place.get(cellfold.flatten_lists(records[:, 1], [0]).nodes).tolist() == [0, 2, 1]


def test_a_broadcast_link():
    assert cellfold.flatten_lists(np.broadcast_to(-1, 3)).offsets.tolist() == [0, 1, 2, 3]


def test_bad_lists_are_named(place):
    next = place.put(np.array([1, 0], "i4"))
    with pytest.raises(ValueError, match="cycle"):
        cellfold.flatten_lists(next, [0])
    with pytest.raises(ValueError, match="heads holds 4294967296"):
        cellfold.flatten_lists(next, [2**32])
