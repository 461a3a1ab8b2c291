"""What users pass as positions and boxes, and what they are told when it is wrong."""

import tracemalloc

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

import cellfold
from reference import cell_order


def field(points, record):
    records = np.zeros(len(points), record)
    records["position"] = points
    return records["position"]


def read_only(points):
    points.flags.writeable = False
    return points


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


IN_PLACE = {
    "packed": lambda points: points,
    "float32": lambda points: points.astype("f4"),
    "fortran": np.asfortranarray,
    "every_other": lambda points: points[::2],
    "reversed": lambda points: points[::-1, ::-1],
    "float4": lambda points: np.pad(points, ((0, 0), (0, 1)))[:, :3],
    "xz": lambda points: points[:, ::2],
    "field": lambda points: field(points, [("id", "i8"), ("position", "f8", 3)]),
    "diagonal": lambda points: np.broadcast_to(points[:, :1], points.shape),
    "read_only": read_only,
}
CONVERTED = {
    "list": lambda points: points.tolist(),
    "rows": lambda points: tuple(points),
    "int8": lambda points: points.astype("i1"),
    "uint64": lambda points: points.astype("u8"),
    "float16": lambda points: points.astype("f2"),
    "long_double": lambda points: points.astype(np.longdouble),
    "objects": lambda points: points.astype(object),
    "swapped": lambda points: points.astype(points.dtype.newbyteorder()),
    "unaligned": lambda points: field(points, [("id", "u1"), ("position", "f4", 3)]),
    "one_row_repeated": lambda points: np.broadcast_to(points[0], points.shape),
    "windows": lambda points: sliding_window_view(points.ravel(), 3),
    "one_point": lambda points: points[:1],
    "one_fortran_point": lambda points: np.asfortranarray(points)[:1],
    "memoryview": memoryview,
    "nothing_masked": np.ma.array,
}


@pytest.mark.parametrize("form", IN_PLACE | CONVERTED)
def test_every_form_of_positions(rng, form):
    given = (IN_PLACE | CONVERTED)[form](rng.uniform(0, 8, (300, 3)))
    cells, plain = cellfold.cell_list(given, 2, 8, True, positions=True), np.array(given, float)
    assert_array_equal(cells.index, cell_order(plain, 8, 4))
    assert_array_equal(cells.positions, plain[cells.index] % 8)


@pytest.mark.parametrize("form", IN_PLACE)
def test_floats_are_read_in_place(rng, form):
    given = IN_PLACE[form](rng.uniform(0, 8, (50_000, 3)))
    tracemalloc.start()
    cellfold.CellList(2).build(given, copy=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < given.nbytes / 10


def test_strided_arrays_of_each_library(place, rng):
    points = rng.uniform(0, 8, (300, 4))
    given = place.put(points)
    assert_array_equal(place.get(cellfold.cell_list(given[5::2, 1:], 2, 8).index), cell_order(points[5::2, 1:], 8, 4))
    columns = place.put(np.ascontiguousarray(points.T))
    assert_array_equal(place.get(cellfold.cell_list(columns[:3].T, 2, 8).index), cell_order(points[:, :3], 8, 4))
    for dtype in ("i8", "f2"):
        coarse = points[:, :3].astype(dtype)
        assert_array_equal(place.get(cellfold.cell_list(place.put(coarse), 2, 8, True).index), cell_order(coarse, 8, 4))


def test_a_box_of_each_library(place, rng):
    points = rng.uniform(-8, 8, (300, 3))
    cells = cellfold.cell_list(place.put(points), 2, place.put(8 * np.eye(3)), place.put([True] * 3))
    assert_array_equal(place.get(cells.index), cell_order(points, 8, 4))


def test_an_array_that_speaks_only_dlpack(rng):
    points = rng.uniform(0, 8, (300, 3))
    assert_array_equal(cellfold.cell_list(OnlyDLPack(points), 2, 8).index, cell_order(points, 8, 4))


def test_pandas(rng):
    pandas = pytest.importorskip("pandas")
    points = rng.uniform(0, 8, (300, 3))
    frame = pandas.DataFrame(points, columns=list("xyz"), index=np.arange(300)[::-1]).assign(name="a")
    for columns in (frame[["x", "y", "z"]], frame[["x", "y", "z"]].astype("Float64")):
        assert_array_equal(cellfold.cell_list(columns, 2, 8).index, cell_order(points, 8, 4))
    assert_array_equal(cellfold.sort(frame["x"], frame["y"])[1], points[np.argsort(points[:, 0]), 1])
    with pytest.raises(TypeError, match="points"):
        cellfold.cell_list(frame[["x", "name"]], 2)


def test_an_empty_list():
    assert cellfold.neighbors([], 1).offsets.tolist() == [0]
    assert cellfold.neighbors([], 1, [3, 3, 3], True).offsets.tolist() == [0]
    assert len(cellfold.cell_list([], 1).index) == len(cellfold.hilbert_order([])) == len(cellfold.sort([])) == 0


def test_tensors_with_gradients(tensors, rng):
    points = rng.uniform(0, 8, (300, 3))
    given = tensors.put(points).requires_grad_()
    assert_array_equal(tensors.get(cellfold.cell_list(given, 2, 8).index), cell_order(points, 8, 4))
    with pytest.raises(ValueError, match="points requires grad"):
        cellfold.neighbors(given, 1, distances=True)
    with tensors.torch.no_grad():
        assert_array_equal(tensors.get(cellfold.sort(given[:, 0])), np.sort(points[:, 0]))


def test_bfloat16(tensors):
    keys = tensors.put([3.0, -1.0, 2.0]).bfloat16()
    assert cellfold.sort(keys).dtype == keys.dtype and cellfold.sort(keys).tolist() == [-1, 2, 3]


class OtherGpuArray:
    def __dlpack_device__(self):
        return 2, 0


P = np.zeros((4, 3))
MISTAKES = [
    (ValueError, r"points has shape \(3, 4\).*points\.T", lambda: cellfold.neighbors(P.T, 1)),
    (ValueError, "points has shape", lambda: cellfold.cell_list(P[0], 1)),
    (ValueError, "points has shape", lambda: cellfold.hilbert_order(None)),
    (ValueError, "points is not an array", lambda: cellfold.cell_list([[1, 2], [3]], 1)),
    (ValueError, "points has masked", lambda: cellfold.cell_list(np.ma.masked_equal(P, 0), 1)),
    (ValueError, "point 1 ", lambda: cellfold.neighbors([[0, 0], [0, np.nan]], 1)),
    (TypeError, "points has dtype complex128", lambda: cellfold.cell_list(P + 1j, 1)),
    (TypeError, "points has dtype <U1", lambda: cellfold.cell_list([["1", "2"]], 1)),
    (TypeError, "points is a OtherGpuArray on a GPU", lambda: cellfold.cell_list(OtherGpuArray(), 1)),
    (ValueError, "width", lambda: cellfold.cell_list(P)),
    (TypeError, "width", lambda: cellfold.cell_list(P, "1")),
    (ValueError, "cutoff", lambda: cellfold.neighbors(P, -1)),
    (TypeError, "cutoff", lambda: cellfold.neighbors(P, np.ones(4))),
    (MemoryError, "cutoff", lambda: cellfold.neighbors(np.zeros((1000, 3)), 900, 1, True)),
    (ValueError, r"box has shape \(2,\)", lambda: cellfold.neighbors(P, 1, [1, 2])),
    (TypeError, "box has dtype", lambda: cellfold.neighbors(P, 1, "big")),
    (ValueError, "box is singular", lambda: cellfold.neighbors(P, 1, np.ones((3, 3)), True)),
    (ValueError, "periodic needs a box", lambda: cellfold.neighbors(P, 1, periodic=True)),
    (ValueError, "periodic has shape", lambda: cellfold.neighbors(P, 1, 5, [True, True])),
    (TypeError, "periodic has dtype", lambda: cellfold.neighbors(P, 1, 5, "xy")),
    (ValueError, "origin has shape", lambda: cellfold.neighbors(P, 1, 5, origin=[0, 0])),
    (ValueError, "owned is -1", lambda: cellfold.neighbors(P, 1, owned=-1)),
    (ValueError, "others", lambda: cellfold.neighbors(P, 1, others=P[:, :2])),
    (ValueError, "counts is 4294967297", lambda: cellfold.cell_list(P, box=1, counts=[2**32 + 1])),
    (ValueError, "threads is 0", lambda: cellfold.cell_list(P, 1, threads=0)),
    (ValueError, "curve is 'peano'", lambda: cellfold.hilbert_order(P, curve="peano")),
    (ValueError, "keys has shape", lambda: cellfold.sort(P)),
    (TypeError, "keys has dtype", lambda: cellfold.sort(["b", "a"])),
    (ValueError, "values has shape", lambda: cellfold.sort([1, 2], [1])),
    (TypeError, "offsets has dtype", lambda: cellfold.sort([1, 2], offsets=[0.0, 2.0])),
    (ValueError, "offsets", lambda: cellfold.sort([1, 2], offsets=[0, 3])),
    (TypeError, "next has dtype", lambda: cellfold.flatten_lists([1.0, -1.0])),
    (TypeError, "heads has dtype", lambda: cellfold.flatten_lists([1, -1], [0.0])),
    (ValueError, "base is 2", lambda: cellfold.flatten_lists([-1], base=2)),
    (TypeError, r"arrays\[0\] has dtype object", lambda: cellfold.reorder([0], [None])),
    (ValueError, r"arrays\[1\] has shape", lambda: cellfold.reorder([0], [1], [1, 2])),
    (ValueError, "order has 1 entries", lambda: cellfold.reorder([0], [])),
]


@pytest.mark.parametrize(("error", "words", "call"), MISTAKES, ids=[words for _, words, _ in MISTAKES])
def test_a_mistake_is_named(error, words, call):
    with pytest.raises(error, match=words):
        call()
