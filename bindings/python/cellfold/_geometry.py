"""Positions and boxes as the C API takes them."""

import ctypes
import struct
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from . import _header as c
from ._calls import SCALARS
from ._libraries import NUMPY, Array, ArrayLike, Library, library_of

Periodic: TypeAlias = bool | np.bool_ | Sequence[bool] | np.ndarray[Any, Any]

_POINTS_SIZE, _BOX_SIZE = ctypes.sizeof(c.cellfold_points), ctypes.sizeof(c.cellfold_box)
# Setting the fields one by one through ctypes takes longer than a small build.
_pack_points, _make_points = struct.Struct("IIQ3Qq").pack, c.cellfold_points.from_buffer_copy
_pack_box, _make_box = struct.Struct("I3I3d9d").pack, c.cellfold_box.from_buffer_copy
_pack_head, _pack_lengths = struct.Struct("I3I24x").pack, struct.Struct("I3I24xd24xd24xd").pack
_NOT_PLAIN: tuple[str, int, Any] = "", 0, ()
_FLOAT_BYTES = {"f4": 4, "f8": 8}
_NUMBERS, _LISTS = frozenset((float, int, np.float64)), (list, tuple)
_ZEROS = [0, 0, 0]


class Points:
    """Positions, in place if they are floats that the C API can describe. It keeps any converted copy alive."""

    __slots__ = ("array", "code", "count", "dimensions", "struct")

    def __init__(self, library: Library, name: str, value: ArrayLike, code: str | None = None) -> None:
        given, x, strides = library.plain(value) or _NOT_PLAIN
        if given not in _FLOAT_BYTES or len(strides) != 2 or not 1 < value.shape[1] < 4 or (code and code != given):
            value = _as_rows_of_floats(library, name, value, code)
            given, (x, strides) = library.code(value), library.layout(value)
        (count, dimensions), (stride, across), size = value.shape, strides, _FLOAT_BYTES[given]
        if count <= 1:
            # The C API tells 2D from 3D by the pointers, so even none need an address.
            x, stride, across = (x, size * dimensions, across) if count else (size, size * dimensions, size)
        elif not (size * dimensions if across == size else size) <= abs(stride) < 2**31:
            value = library.copy(value)  # a broadcast row, a sliding window, or rows gigabytes apart
            x, (stride, across) = library.layout(value)
        z = x + 2 * across if dimensions == 3 else 0
        self.struct = _make_points(_pack_points(_POINTS_SIZE, SCALARS[given], count, x, x + across, z, stride))
        self.array, self.code, self.count, self.dimensions = value, given, count, dimensions


def _as_rows_of_floats(library: Library, name: str, value: ArrayLike, code: str | None) -> Array:
    array = library.take(name, value)
    shape = array.shape
    if len(shape) != 2 or shape[1] not in (2, 3):
        if tuple(shape) != (0,):
            advice = f", such as {name}.T" if len(shape) == 2 and shape[0] in (2, 3) else ""
            raise ValueError(f"{name} has shape {tuple(shape)}; give (n, 3) or (n, 2){advice}")
        array = array.reshape(0, 3)
    given = library.code(array)
    return array if given in _FLOAT_BYTES and code in (None, given) else _as_floats(library, name, array, code)


def _as_floats(library: Library, name: str, array: Array, code: str | None) -> Array:
    given = library.code(array)
    try:
        # pandas gives objects for nullable or mixed columns.
        if given[0] in "fiuO":
            return library.packed(array, code or ("f4" if given == "f2" else "f8"))
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"{name} holds something other than real numbers: {error}") from None
    raise TypeError(f"{name} has dtype {array.dtype}; give floats or integers")


def _small(name: str, value: ArrayLike, kinds: str, what: str) -> Array:
    """A few numbers on the host, wherever they were."""
    if type(value) is not np.ndarray:
        if library_of(name, value) is not NUMPY:
            value = value.tolist()
        value = NUMPY.take(name, value)
    if value.dtype.kind not in kinds:
        raise TypeError(f"{name} has dtype {value.dtype}; give {what}")
    return value


def _numbers(name: str, value: ArrayLike, shapes: tuple[tuple[int, ...], ...]) -> Any:
    array = _small(name, value, "fiu", "real numbers")
    if array.shape not in shapes:
        raise ValueError(f"{name} has shape {array.shape}; for these points give {' or '.join(map(str, shapes))}")
    return array.tolist()


def _plain_box(box: Any, periodic: Any) -> bytes | None:
    """A time step's shortcut: the usual forms of a box in 3D, packed. Others, and mistakes, give None."""
    if type(periodic) is bool:
        p = q = r = periodic
    else:
        periodic = periodic.tolist() if type(periodic) is np.ndarray else periodic
        if type(periodic) not in _LISTS or len(periodic) != 3:
            return None
        p, q, r = periodic
        if not (type(p) is type(q) is type(r) is bool):
            return None
    if type(box) is np.ndarray:
        if box.shape == (3, 3) and box.dtype.char == "d" and box.dtype.isnative:
            return _pack_head(_BOX_SIZE, p, q, r) + box.tobytes()
        box = box.tolist()
    if type(box) in _LISTS and len(box) == 3:
        x, y, z = box
        if type(x) in _NUMBERS and type(y) in _NUMBERS and type(z) in _NUMBERS:
            return _pack_lengths(_BOX_SIZE, p, q, r, x, y, z)
    return None


def read_box(box: ArrayLike, periodic: Periodic, origin: ArrayLike, dimensions: int) -> c.cellfold_box | None:
    if origin is None and dimensions == 3 and box is not None and (packed := _plain_box(box, periodic)):
        return _make_box(packed)
    flags: tuple[bool, ...]
    if periodic is True or periodic is False:
        flags = (periodic,) * dimensions
    else:
        given = _small("periodic", periodic, "biu", "True or False")
        if given.shape not in ((), (dimensions,)):
            raise ValueError(f"periodic has shape {given.shape}; give one flag, or {dimensions}")
        flags = tuple(map(bool, given.tolist())) if given.ndim else (bool(given),) * dimensions
    if box is None:
        if True in flags or origin is not None:
            raise ValueError(f"{'periodic' if True in flags else 'origin'} needs a box, but box is None")
        return None

    numbers = _numbers("box", box, ((dimensions,), (dimensions, dimensions), ()))
    corner = _ZEROS if origin is None else _numbers("origin", origin, ((dimensions,),)) + [0]
    if type(numbers) is not list:
        numbers = [numbers] * dimensions
    if type(numbers[0]) is not list:
        vectors = [numbers[0], 0, 0, 0, numbers[1], 0, 0, 0, numbers[2] if dimensions == 3 else 0]
    elif dimensions == 3:
        vectors = numbers[0] + numbers[1] + numbers[2]
    else:
        vectors = [*numbers[0], 0, *numbers[1], 0, 0, 0, 0]
    return _make_box(_pack_box(_BOX_SIZE, *(*flags, False)[:3], *corner[:3], *vectors))
