import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cellfold


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])
def test_keys_of_every_type(place, rng, dtype):
    keys = (rng.integers(-100, 100, 3000) * (rng.random(3000) < 0.9)).astype(dtype)
    given, order = place.put(keys), np.argsort(keys, kind="stable")
    assert_array_equal(place.get(cellfold.sort(given)), keys[order], strict=True)
    assert_array_equal(place.get(cellfold.argsort(given)), order)
    assert_array_equal(place.get(given), keys)


@pytest.mark.parametrize(("dtype", "row"), [("i4", ()), ("f8", ()), ("u1", ()), ("f4", (3,))])
def test_values_follow_their_keys(place, rng, dtype, row):
    keys, values = rng.integers(0, 50, 1000), rng.uniform(0, 200, (1000, *row)).astype(dtype)
    new_keys, new_values = cellfold.sort(place.put(keys), place.put(values), descending=True)
    order = np.argsort(-keys, kind="stable")
    assert_array_equal(place.get(new_keys), keys[order])
    assert_array_equal(place.get(new_values), values[order], strict=True)


def test_values_may_be_strings_or_objects():
    assert cellfold.sort([2, 1], ["b", "a"])[1].tolist() == ["a", "b"]
    assert cellfold.sort([2, 1], [None, {}])[1].tolist() == [{}, None]


def test_a_list_of_large_integers_is_not_rounded():
    assert cellfold.sort([2**63 + 1, 1, 2**63]).tolist() == [1, 2**63, 2**63 + 1]
    with pytest.raises(ValueError, match="keys .* no integer type"):
        cellfold.sort([2**63, -1])


def test_segments(place):
    keys = place.put([9, 8, 7, 6, 5, 4])
    assert place.get(cellfold.sort(keys, offsets=[1, 3, 3, 5])).tolist() == [9, 7, 8, 5, 6, 4]
    assert place.get(cellfold.sort(keys, offsets=place.put(np.array([0, 2], "u1")))).tolist() == [8, 9, 7, 6, 5, 4]
    assert place.get(cellfold.argsort(keys, length=3)).tolist() == [2, 1, 0, 5, 4, 3]


def test_strided_and_empty_keys(place):
    keys = place.put([3.0, 0, 2, 0, 1, 0])
    assert [place.get(each).tolist() for each in cellfold.sort(keys[::2], keys[:3])] == [[1, 2, 3], [2, 0, 3]]
    assert [len(each) for each in cellfold.sort(keys[:0], keys[:0])] == [0, 0]


def test_key_bits_are_checked(place):
    assert place.get(cellfold.sort(place.put([3, 1]), key_bits=2)).tolist() == [1, 3]
    with pytest.raises(ValueError, match="key_bits"):
        cellfold.sort(place.put([4, 1]), key_bits=2)


def test_a_sorter_reuses_only_what_it_lent(place):
    sorter = cellfold.Sorter()
    owned = sorter.sort(place.put([2, 1]))
    first = sorter.sort(place.put([4, 3]), copy=False)
    second = sorter.sort(place.put([6, 5]), copy=False)
    assert place.address(first) == place.address(second)
    assert place.get(owned).tolist() == [1, 2] and place.get(second).tolist() == [5, 6]
