"""Neighbor lists."""

import ctypes
from dataclasses import dataclass
from typing import Any

from . import _header as c
from ._arguments import index_code, integer, real
from ._calls import check, sized
from ._context import Handle
from ._geometry import Periodic, Points, read_box
from ._libraries import Array, ArrayLike, library_of, refuse_gradient
from ._workspace import Reusable, Workspace, once

_Flag = ctypes.c_uint32 * 1


@dataclass(slots=True, eq=False)
class Neighbors:
    """Rows of neighbors. Point `i` has the entries `offsets[i]` up to `offsets[i + 1]` of the other arrays."""

    offsets: Array
    """An int64 for each row, and one more."""
    indices: Array
    """The neighbor `j` of each entry."""
    images: Array | None
    """If asked for, three integers an entry, also in 2D. Its vector is `points[j] - points[i] + image @ box`."""
    vectors: Array | None
    """If asked for, that vector: three of the points' floats an entry, also in 2D."""
    distances: Array | None
    """If asked for, its length."""
    pairs: Array | None
    """If asked for, `i` and `j` of each entry."""
    rebuilt: bool | None
    """False if an update has kept the rows, and None if it has not waited to find out."""


class _Input:
    """The points, box and sets of a call."""

    __slots__ = ("library", "others", "points", "structs")

    def __init__(self, points: Any, box: Any, periodic: Periodic, origin: Any, owned: int | None, others: Any) -> None:
        self.library = library = library_of("points", points)
        self.points = self.others = given = Points(library, "points", points)
        if owned is None and others is None:
            self.structs: tuple[Any, ...] = given.struct, read_box(box, periodic, origin, given.dimensions), None
            return
        sets = sized(c.cellfold_neighbors_sets)
        if owned is not None:
            sets.has_owned_count, sets.owned_count = 1, integer("owned", owned, 0, given.count)
        if others is not None:
            self.others = Points(library, "others", others)
            if self.others.code != given.code:
                self.points = given = Points(library, "points", points, "f8")
                self.others = Points(library, "others", others, "f8")
            sets.others = ctypes.pointer(self.others.struct)
        self.structs = given.struct, read_box(box, periodic, origin, given.dimensions), sets


def _refuse_gradients(points: Any, box: Any, others: Any) -> None:
    refuse_gradient("points", points)
    refuse_gradient("box", box)
    refuse_gradient("others", others)


class NeighborList(Reusable):
    """`neighbors` for time stepping.

    With a `skin` it lists the pairs closer than `cutoff + skin`, and `update` keeps the rows while no point has moved
    by half the skin.

    `room` fixes the most entries; more raise a MemoryError. A call on a GPU then returns at once; see `synchronize`.
    The host does not learn the count there, so arrays span the whole room, and are undefined from `offsets[-1]` on.

    The other options are those of `neighbors`.
    """

    def __init__(
        self,
        cutoff: float,
        *,
        skin: float = 0.0,
        room: int | None = None,
        half: bool = False,
        images: bool = False,
        vectors: bool = False,
        distances: bool = False,
        pairs: bool = False,
        sorted: bool = False,
        threads: int | None = None,
    ) -> None:
        self._room = None if room is None else integer("room", room, 0, 2**62)
        self._images, self._vectors, self._distances, self._pairs = map(bool, (images, vectors, distances, pairs))
        self._measures = self._vectors or self._distances
        options = {
            "skin": real("skin", skin),
            "half": bool(half),
            "sorted": bool(sorted),
            "keep_images": self._images,
            "keep_vectors": self._vectors,
            "keep_distances": self._distances,
            "keep_pairs": self._pairs,
        }
        self._space = Workspace("neighbors", threads, (real("cutoff", cutoff),), options)

    def build(
        self,
        points: ArrayLike,
        box: ArrayLike | None = None,
        periodic: Periodic = False,
        *,
        origin: ArrayLike | None = None,
        owned: int | None = None,
        others: ArrayLike | None = None,
        copy: bool = True,
    ) -> Neighbors:
        """Finds the pairs. With `copy=False` the arrays are views that hold until this object's next call."""
        if self._measures:
            _refuse_gradients(points, box, others)
        given = _Input(points, box, periodic, origin, owned, others)
        with self._space.turn(given.library):
            handle = self._handle(given)
            check(c.cellfold_neighbors_build(handle.pointer, *given.structs))
            return self._result(handle, given, True, copy)

    def update(
        self,
        points: ArrayLike,
        box: ArrayLike | None = None,
        periodic: Periodic = False,
        *,
        origin: ArrayLike | None = None,
        owned: int | None = None,
        others: ArrayLike | None = None,
        copy: bool = True,
    ) -> Neighbors:
        """As `build`, but keeps the rows if they surely still hold every pair within the cutoff.

        Images, vectors and distances are those of the present positions either way.
        """
        if self._measures:
            _refuse_gradients(points, box, others)
        given = _Input(points, box, periodic, origin, owned, others)
        with self._space.turn(given.library):
            handle, rebuilt, waits = self._handle(given), _Flag(), self._room is None or given.library.gpu is None
            check(c.cellfold_neighbors_update(handle.pointer, *given.structs, rebuilt if waits else None))
            return self._result(handle, given, rebuilt[0] == 1 if waits else None, copy)

    def is_stale(
        self,
        points: ArrayLike,
        box: ArrayLike | None = None,
        periodic: Periodic = False,
        *,
        origin: ArrayLike | None = None,
        owned: int | None = None,
        others: ArrayLike | None = None,
    ) -> bool:
        """Whether `update` would rebuild. It changes nothing, so MPI ranks can decide together."""
        given = _Input(points, box, periodic, origin, owned, others)
        with self._space.turn(given.library):
            handle, stale = self._handle(given), ctypes.c_uint32()
            check(c.cellfold_neighbors_check(handle.pointer, *given.structs, ctypes.byref(stale)))
            return bool(stale)

    def _handle(self, given: _Input) -> Handle:
        handle = self._space.handle(given.library)
        if self._room is not None and not handle.is_reserved:
            check(
                c.cellfold_neighbors_reserve(handle.pointer, given.points.count, given.points.struct.scalar, self._room)
            )
            handle.is_reserved = True
        return handle

    def _result(self, handle: Handle, given: _Input, rebuilt: bool | None, copy: bool) -> Neighbors:
        view, floats = handle.view(), given.points.code
        count = view.pair_count if self._room is None or given.library.gpu is None else self._room
        code = index_code(max(given.points.count, given.others.count))
        regions = (
            (view.offsets, view.row_count + 1, (), "i8"),
            (view.indices, count, (), code),
            (view.images, count, (3,), "i4") if self._images else None,
            (view.vectors, count, (3,), floats) if self._vectors else None,
            (view.distances, count, (), floats) if self._distances else None,
            (view.pairs, count, (2,), code) if self._pairs else None,
        )
        offsets, indices, images, vectors, distances, pairs = self._space.arrays(given.library, copy, regions)
        # A list that has grown is still being written. One that is kept has been waited for.
        if self._room is None and rebuilt:
            self._space.desk.synchronize()
        return Neighbors(offsets, indices, images, vectors, distances, pairs, rebuilt)


def neighbors(
    points: ArrayLike,
    cutoff: float,
    box: ArrayLike | None = None,
    periodic: Periodic = False,
    half: bool = False,
    images: bool = False,
    *,
    vectors: bool = False,
    distances: bool = False,
    pairs: bool = False,
    sorted: bool = False,
    origin: ArrayLike | None = None,
    owned: int | None = None,
    others: ArrayLike | None = None,
    threads: int | None = None,
) -> Neighbors:
    """Lists, for each point, the others that are strictly closer than the cutoff.

    Args:
        points: Positions of shape (n, 3) or (n, 2). They may lie outside the box.
        cutoff: It may exceed a periodic box; a neighbor then appears once for each image.
        box: Its lengths, or a matrix with a vector a row. None is open.
        periodic: One flag, or one for each axis.
        half: List each pair once, in the row of its lower index.
        images: Also give each entry's periodic image.
        vectors: Also give each entry's vector.
        distances: Also give each entry's distance.
        pairs: Also give `i` and `j` of each entry.
        sorted: Have each row ascend by index.
        origin: The corner that the box starts from; zero unless given.
        owned: Only this many of the first points get rows. The rest are ghosts, which can be neighbors.
        others: A second set of positions that all neighbors come from. Not for a half list.
        threads: None is `default_threads()`.
    """
    job = NeighborList(
        cutoff,
        half=half,
        images=images,
        vectors=vectors,
        distances=distances,
        pairs=pairs,
        sorted=sorted,
        threads=threads,
    )
    return once(job).build(points, box, periodic, origin=origin, owned=owned, others=others)
