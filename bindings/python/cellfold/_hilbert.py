"""Hilbert and Morton keys and orders."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from . import _header as c
from ._arguments import choice, flat, index_code, integer, packed_integers, packed_words
from ._calls import check
from ._geometry import Periodic, Points, read_box
from ._libraries import Array, ArrayLike, Library, library_of
from ._workspace import Reusable, Workspace, once

Curve: TypeAlias = Literal["hilbert", "morton"]

_CURVES = {"hilbert": c.CELLFOLD_CURVE_HILBERT, "morton": c.CELLFOLD_CURVE_MORTON}


class HilbertCurve(Reusable):
    """`hilbert_order` and `hilbert_keys` for time stepping.

    With `wait=False` a call on a GPU returns at once; see `synchronize`.
    """

    def __init__(
        self,
        *,
        inverse: bool = False,
        curve: Curve = "hilbert",
        key_bits: int | None = None,
        stretch: bool = False,
        threads: int | None = None,
        wait: bool = True,
    ) -> None:
        bits = 0 if key_bits is None else integer("key_bits", key_bits, 3, 64)
        self._inverse, self._key_code, self._wait = bool(inverse), "u4" if 0 < bits <= 32 else "u8", wait
        options = {
            "curve": choice("curve", curve, _CURVES),
            "key_bits": bits,
            "stretch": bool(stretch),
            "keep_inverse": self._inverse,
        }
        self._space = Workspace("hilbert", threads, (), options)

    def order(
        self,
        points: ArrayLike,
        box: ArrayLike | None = None,
        periodic: Periodic = False,
        *,
        origin: ArrayLike | None = None,
        copy: bool = True,
    ) -> Array:
        """The points' order. With `copy=False` it is a view that holds until this object's next call."""
        return self._build(False, points, box, periodic, origin, copy)

    def keys(
        self,
        points: ArrayLike,
        box: ArrayLike | None = None,
        periodic: Periodic = False,
        *,
        origin: ArrayLike | None = None,
        copy: bool = True,
    ) -> Array:
        """Each point's key. With `copy=False` it is a view that holds until this object's next call."""
        return self._build(True, points, box, periodic, origin, copy)

    def _build(self, only_keys: bool, points: Any, box: Any, periodic: Periodic, origin: Any, copy: bool) -> Array:
        library, space = library_of("points", points), self._space
        given = Points(library, "points", points)
        frame = read_box(box, periodic, origin, given.dimensions)
        with space.turn(library):
            handle = space.handle(library)
            build = c.cellfold_hilbert_build_keys if only_keys else c.cellfold_hilbert_build
            check(build(handle.pointer, given.struct, frame))
            view = handle.view()
            address = view.keys if only_keys else view.inverse if self._inverse else view.order
            code = self._key_code if only_keys else index_code(given.count)
            result = space.arrays(library, copy, ((address, given.count, (), code),))[0]
            if self._wait:
                space.desk.synchronize()
            return result

    def _convert(self, call: Callable[..., int], library: Library, dimensions: int, given: Array, new: Array) -> Array:
        with self._space.turn(library):
            handle = self._space.handle(library)
            check(call(handle.pointer, dimensions, len(given), library.address(given), library.address(new)))
            self._space.desk.synchronize()
        return new


def hilbert_order(
    points: ArrayLike,
    box: ArrayLike | None = None,
    periodic: Periodic = False,
    *,
    origin: ArrayLike | None = None,
    inverse: bool = False,
    curve: Curve = "hilbert",
    key_bits: int | None = None,
    stretch: bool = False,
    threads: int | None = None,
) -> Array:
    """Gives the order that puts points along a Hilbert curve: in `points[order]`, neighbors lie near each other.

    Args:
        points: Positions of shape (n, 3) or (n, 2).
        box: Its lengths, or a matrix with a vector a row. None is open and fitted to the points.
        periodic: One flag, or one for each axis.
        origin: The corner that the box starts from; zero unless given.
        inverse: Give each point's place in the order instead.
        curve: "morton" takes the Z curve.
        key_bits: 3 to 64; the order is then the stable sort of such keys. None goes on wherever many points share one.
        stretch: Cut every axis into equally many cells, rather than into cubes.
        threads: None is `default_threads()`.
    """
    job = HilbertCurve(inverse=inverse, curve=curve, key_bits=key_bits, stretch=stretch, threads=threads)
    return once(job).order(points, box, periodic, origin=origin)


def hilbert_keys(
    points: ArrayLike,
    box: ArrayLike | None = None,
    periodic: Periodic = False,
    *,
    origin: ArrayLike | None = None,
    curve: Curve = "hilbert",
    key_bits: int = 64,
    stretch: bool = False,
    threads: int | None = None,
) -> Array:
    """Gives each point's key: uint32 up to 32 `key_bits`, else uint64. The arguments are those of `hilbert_order`."""
    job = HilbertCurve(curve=curve, key_bits=key_bits, stretch=stretch, threads=threads)
    return once(job).keys(points, box, periodic, origin=origin)


def _codec(dimensions: int, levels: int, curve: Curve, threads: int | None) -> HilbertCurve:
    bits = dimensions * integer("levels", levels, 1, 64 // dimensions)
    return once(HilbertCurve(curve=curve, key_bits=max(bits, 3), threads=threads))


def hilbert_encode(cells: ArrayLike, levels: int, *, curve: Curve = "hilbert", threads: int | None = None) -> Array:
    """Gives the keys of cells: integers of shape (n, 3) or (n, 2) below `2**levels`."""
    library = library_of("cells", cells)
    words = packed_words(library, "cells", library.take("cells", cells))
    if words.ndim != 2 or words.shape[1] not in (2, 3):
        raise ValueError(f"cells has shape {tuple(words.shape)}; give (n, 3) or (n, 2)")
    job = _codec(words.shape[1], levels, curve, threads)
    keys = library.empty((len(words),), job._key_code)
    return job._convert(c.cellfold_hilbert_encode, library, words.shape[1], words, keys)


def hilbert_decode(
    keys: ArrayLike, dimensions: int, levels: int, *, curve: Curve = "hilbert", threads: int | None = None
) -> Array:
    """Undoes `hilbert_encode`."""
    library, dimensions = library_of("keys", keys), integer("dimensions", dimensions, 2, 3)
    job, given = _codec(dimensions, levels, curve, threads), flat(library, "keys", keys)
    if job._key_code == "u4":
        given = packed_words(library, "keys", given)
    else:
        given, code = packed_integers(library, "keys", given)
        given = given if code == "u8" else library.packed(given, "i8")
    cells = library.empty((len(given), dimensions), index_code(2**levels - 1))
    return job._convert(c.cellfold_hilbert_decode, library, dimensions, given, cells)
