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
# size, periodic, origin and vectors. Setting them one by one through ctypes takes longer than a small build.
_BOX_FIELDS = struct.Struct("I3I3d9d")
_ZEROS = [0, 0, 0]


class Points:
    """Positions, in place if they are floats that the C API can describe. It keeps any converted copy alive."""

    __slots__ = ("array", "code", "count", "dimensions", "struct")

    def __init__(self, library: Library, name: str, value: ArrayLike, code: str | None = None) -> None:
        array = library.take(name, value)
        shape = array.shape
        if len(shape) != 2 or shape[1] not in (2, 3):
            if tuple(shape) != (0,):
                advice = f", such as {name}.T" if len(shape) == 2 and shape[0] in (2, 3) else ""
                raise ValueError(f"{name} has shape {tuple(shape)}; give (n, 3) or (n, 2){advice}")
            array = array.reshape(0, 3)
        given = library.code(array)
        if given not in ("f4", "f8") or (code and code != given):
            array = _as_floats(library, name, array, code)
            given = library.code(array)
        count, dimensions = array.shape
        size = 4 if given == "f4" else 8
        x, (stride, across) = library.layout(array)
        if count <= 1:
            # The C API tells 2D from 3D by the pointers, so even none need an address.
            x, stride = x or size, size * dimensions
        elif not (size * dimensions if across == size else size) <= abs(stride) < 2**31:
            array = library.copy(array)  # a broadcast row, a sliding window, or rows gigabytes apart
            x, (stride, across) = library.layout(array)
        z = x + 2 * across if dimensions == 3 else None
        self.struct = c.cellfold_points(_POINTS_SIZE, SCALARS[given], count, x, x + across, z, stride)
        self.array, self.code, self.count, self.dimensions = array, given, count, dimensions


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


def read_box(box: ArrayLike, periodic: Periodic, origin: ArrayLike, dimensions: int) -> c.cellfold_box | None:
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
    _BOX_FIELDS.pack_into(frame := c.cellfold_box(), 0, _BOX_SIZE, *(*flags, False)[:3], *corner[:3], *vectors)
    return frame
