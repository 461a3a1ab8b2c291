"""Cell lists."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from . import _header as c
from ._arguments import choice, flat, index_code, integer, packed_words, real
from ._calls import check
from ._context import Handle
from ._geometry import Periodic, Points, read_box
from ._libraries import Array, ArrayLike, Library, library_of, refuse_gradient
from ._workspace import Reusable, Workspace, once

_OUTSIDE = {"nearest": c.CELLFOLD_OUTSIDE_NEAREST, "bucket": c.CELLFOLD_OUTSIDE_BUCKET}
_MAX_CELLS = 2_000_000_000

# A `cellfold_grid` as words, since ctypes is slow to reach into nested structs.
_Words = ctypes.c_uint32 * (ctypes.sizeof(c.cellfold_grid) // 4)
_LAYOUT, _DIMENSIONS = c.cellfold_grid.layout.offset // 4, c.cellfold_grid.dimensions.offset // 4
_AXIS_WORDS = ctypes.sizeof(c.cellfold_grid_axis) // 4
_X, _Y, _Z = (
    (c.cellfold_grid.axes.offset + c.cellfold_grid_axis.cells.offset) // 4 + _AXIS_WORDS * k for k in range(3)
)


def _shape_of(grid: Any) -> tuple[int, ...] | None:
    return (grid[_X], grid[_Y], grid[_Z])[: grid[_DIMENSIONS]] if grid[_LAYOUT] == c.CELLFOLD_GRID_DENSE else None


@dataclass(slots=True, eq=False)
class Cells:
    """Points grouped by cell. Slot `s` holds the points `index[start[s] : start[s + 1]]`, in ascending order."""

    start: Array
    """An entry for each slot, and one more. There may be more slots than cells; the rest are empty."""
    index: Array
    """The points, slot by slot."""
    slots: Array | None
    """If asked for, each point's slot."""
    positions: Array | None
    """If asked for, the positions in the order of `index`, wrapped into a periodic box."""
    shape: tuple[int, ...] | None
    """The cells along each axis; cell (x, y, z) has slot `x + shape[0] * (y + shape[1] * z)`.

    It is None if cells outnumber the slots and are hashed onto them, for ids, and on a GPU with `wait=False`.
    """


class CellList(Reusable):
    """`cell_list` for time stepping. With `wait=False` a build on a GPU returns at once; see `synchronize`."""

    def __init__(
        self,
        width: float = 0.0,
        *,
        counts: Sequence[int] | None = None,
        slots: bool = False,
        positions: bool = False,
        outside: Literal["nearest", "bucket"] = "nearest",
        threads: int | None = None,
        wait: bool = True,
    ) -> None:
        if counts is not None and not (hasattr(counts, "__len__") and 1 <= len(counts) <= 3):
            raise ValueError(f"counts is {counts!r}; give the number of cells along each axis")
        options = {
            "cell_counts": () if counts is None else tuple(integer("counts", each, 1, _MAX_CELLS) for each in counts),
            "outside": choice("outside", outside, _OUTSIDE),
            "keep_slots": bool(slots),
            "keep_positions": bool(positions),
        }
        self._space = Workspace("cells", threads, (real("width", width),), options)
        self._slots, self._positions, self._wait = bool(slots), bool(positions), wait

    def build(
        self,
        points: ArrayLike,
        box: ArrayLike | None = None,
        periodic: Periodic = False,
        *,
        origin: ArrayLike | None = None,
        copy: bool = True,
    ) -> Cells:
        """Bins the points. With `copy=False` the arrays are views that hold until this object's next call."""
        library, space = library_of("points", points), self._space
        if self._positions:
            refuse_gradient("points", points)
        given = Points(library, "points", points)
        frame = read_box(box, periodic, origin, given.dimensions)
        with space.turn(library):
            handle = space.handle(library)
            check(c.cellfold_cells_build(handle.pointer, given.struct, frame))
            return self._result(library, handle, given, copy)

    def build_from_ids(self, ids: ArrayLike, points: ArrayLike | None = None, *, copy: bool = True) -> Cells:
        """Bins by your own cell ids, below the product of `counts`. `points` is needed only to keep positions."""
        library, space = library_of("ids", ids), self._space
        words = packed_words(library, "ids", flat(library, "ids", ids))
        if self._positions:
            refuse_gradient("points", points)
        given = None if points is None else Points(library, "points", points)
        struct = given and given.struct
        with space.turn(library):
            handle = space.handle(library)
            check(c.cellfold_cells_build_from_ids(handle.pointer, library.address(words), 0, len(words), struct))
            return self._result(library, handle, given, copy)

    def _result(self, library: Library, handle: Handle, given: Points | None, copy: bool) -> Cells:
        view, shape = handle.view(), None
        count = view.count
        code = index_code(count)
        regions = (
            (view.start, view.slot_count + 1, (), code),
            (view.index, count, (), code),
            (view.slot, count, (), index_code(view.slot_count)) if self._slots else None,
            (view.positions, count, (given.dimensions,), given.code) if self._positions and given else None,
        )
        start, index, slots, positions = self._space.arrays(library, copy, regions)
        if library.gpu is None:
            shape = _shape_of(_Words.from_buffer_copy(view.grid[0]))
        elif self._wait:
            check(c.cellfold_download(handle.context, view.grid, ctypes.sizeof(_Words), grid := _Words()))
            shape = _shape_of(grid)
        return Cells(start, index, slots, positions, shape)


def cell_list(
    points: ArrayLike,
    width: float = 0.0,
    box: ArrayLike | None = None,
    periodic: Periodic = False,
    *,
    origin: ArrayLike | None = None,
    counts: Sequence[int] | None = None,
    slots: bool = False,
    positions: bool = False,
    outside: Literal["nearest", "bucket"] = "nearest",
    threads: int | None = None,
) -> Cells:
    """Groups points by the cell that they lie in.

    Args:
        points: Positions of shape (n, 3) or (n, 2).
        width: The least width of a cell. As many cells as fit lie between the faces of the box.
        box: Its lengths, or a matrix with a vector a row. None is open and fitted to the points.
        periodic: One flag, or one for each axis.
        origin: The corner that the box starts from; zero unless given.
        counts: The number of cells along each axis, in place of `width`. Such cells are never hashed.
        slots: Also give each point's slot.
        positions: Also give the positions in cell order.
        outside: Whether a point outside an open box joins the nearest cell, or an extra slot at the end.
        threads: None is `default_threads()`.
    """
    job = CellList(width, counts=counts, slots=slots, positions=positions, outside=outside, threads=threads)
    return once(job).build(points, box, periodic, origin=origin)


def cell_list_from_ids(ids: ArrayLike, cell_count: int, *, threads: int | None = None) -> Cells:
    """Groups particles by your own cell ids, which run from 0 to `cell_count - 1`."""
    counts = (integer("cell_count", cell_count, 1, _MAX_CELLS),)
    return once(CellList(counts=counts, threads=threads)).build_from_ids(ids)
