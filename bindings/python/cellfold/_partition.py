"""Chunks of a system that is too large for a GPU, or for one neighbor list."""

import ctypes
import math
import operator
import types
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _header as c
from ._arguments import integer, real
from ._calls import check, sized
from ._geometry import Periodic, Points, read_box
from ._libraries import NUMPY, Array, ArrayLike, Library, library_of
from ._workspace import Workspace

# The callback resumes a generator, which is its `user`. An ordinary function would meet a pending Ctrl-C before its
# `try`, and ctypes would swallow that.
_RESUME = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(types.GeneratorType.send)


@dataclass(slots=True, eq=False)
class Chunk:
    """A compact part of the points, with all that are near it. Its arrays are NumPy's, and read-only."""

    number: int
    owned: Array
    """The points of this chunk, ascending."""
    halo: Array
    """Every other point and periodic image within the halo distance of an owned one, and some a little further."""
    low: tuple[float, ...]
    """The lower corner of a box along x, y and z that holds the owned points, once they are wrapped."""
    high: tuple[float, ...]
    """Its upper corner."""
    _run_ends: Array
    _run_images: Array

    @property
    def images(self) -> Array:
        """Three integers for each of `halo`, which lies at its position wrapped into the box, plus `image @ box`."""
        return np.repeat(self._run_images, np.diff(self._run_ends, prepend=0), axis=0)


class Partition:
    """The chunks that `partition` has found, by number and in iteration."""

    def __init__(self, space: Workspace, library: Library, points: Points, box: c.cellfold_box | None) -> None:
        self._space, self._library, self._points = space, library, points
        with space.turn(library):
            self._handle = space.handle(library)
            check(c.cellfold_partition_build(self._handle.pointer, points.struct, box))
            view = self._handle.view()
        self._chunk_count: int = view.chunk_count
        self.order: Array = self._array(view.order, (view.count,))
        """Each chunk's owned points in turn."""

    def __len__(self) -> int:
        return self._chunk_count

    def __iter__(self) -> Iterator[Chunk]:
        return (self[number] for number in range(len(self)))

    def __getitem__(self, number: int) -> Chunk:
        chunk, number = sized(c.cellfold_chunk), range(len(self))[operator.index(number)]
        with self._space.turn(self._library):
            check(c.cellfold_partition_get_chunk(self._handle.pointer, number, chunk))
        owned, halo = self._array(chunk.owned, (chunk.owned_count,)), self._array(chunk.halo, (chunk.halo_count,))
        runs = (
            self._array(chunk.run_ends, (chunk.run_count,)),
            self._array(chunk.run_images, (chunk.run_count, 3), "i4"),
        )
        low, high = (tuple(corner[: self._points.dimensions]) for corner in (chunk.low, chunk.high))
        return Chunk(chunk.number, owned, halo, low, high, *runs)

    def _array(self, address: int, shape: tuple[int, ...], code: str = "i8") -> Array:
        # The handle is never built again, so its arrays stay for as long as it does.
        return NUMPY.wrap(address, shape, code, self._handle, False) if shape[0] else NUMPY.empty(shape, code)

    def stream(self, work: Callable[..., Any], *inputs: ArrayLike, out: Array | Sequence[Array] = ()) -> None:
        """Calls `work(chunk, points, *inputs)` for each chunk, and collects its results for the owned points.

        On a GPU, copies to and from the host overlap with the work. An exception stops the stream, and leaves the
        outputs of that chunk and of later ones as they were.

        Args:
            work: Gets arrays of the partition's library, with a row for each owned point and then for each of the
                halo. The points are wrapped and shifted, so use them with no box. It returns an array, or a sequence
                of them, to match `out`, with a row for each owned point.
            inputs: Arrays on the host with a row for each point.
            out: A writable NumPy array in C order with a row for each point, or a sequence of them.
        """
        library, single = self._library, not isinstance(out, Sequence)
        sources = [self._checked(f"inputs[{at}]", NUMPY.take(f"inputs[{at}]", each)) for at, each in enumerate(inputs)]
        sources = [NUMPY.packed(array) for array in sources]
        targets = [self._checked("out", array) for array in ([out] if single else out)]
        if not all(array.flags.carray and array.dtype.isnative for array in targets):
            raise ValueError("out is not writable, aligned, in C order and in native byte order; give one that is")
        moves = [_move("from", array) for array in sources] + [_move("to", array) for array in targets]

        def process(arrays: c.cellfold_chunk_arrays) -> None:
            chunk, points = self[arrays.chunk[0].number], arrays.points[0]
            table = ctypes.c_void_p * len(moves)
            reads, writes = table.from_address(getattr(arrays, "from") or 0), table.from_address(arrays.to or 0)

            def part(address: Any, like: Array) -> Array:
                return library.wrap(address, (points.count, *like.shape[1:]), NUMPY.code(like), None, True)

            # The next chunk reuses this memory, so `work` gets copies that it may keep.
            parts = [part(points.x, self._points.array), *map(part, reads, sources)]
            results = work(chunk, *map(library.copy, parts))
            results = [results] if single else list(results) if targets else []
            if len(results) != len(targets):
                raise ValueError(f"work gave {len(results)} arrays, but out has {len(targets)}")
            for result, address, target in zip(results, writes[len(sources) :], targets):
                result, wanted = library.take("work's result", result), (len(chunk.owned), *target.shape[1:])
                if tuple(result.shape) != wanted:
                    raise ValueError(f"work's result has shape {tuple(result.shape)}; for out it needs {wanted}")
                part(address, target)[: len(result)] = result

        self._run(process, (c.cellfold_array * len(moves))(*moves))

    def _checked(self, name: str, array: Array) -> Array:
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf":
            raise TypeError(f"{name} is not a NumPy array of real numbers")
        if not array.ndim or len(array) != self._points.count or 0 in array.shape[1:]:
            raise ValueError(f"{name} has shape {array.shape}; give a row for each of {self._points.count} points")
        return array

    def _run(self, process: Callable[[c.cellfold_chunk_arrays], None], moves: Any) -> None:
        failures: list[BaseException] = []

        def serve() -> Generator[int, int, None]:
            try:
                while True:
                    process(c.cellfold_chunk_arrays.from_address((yield 0)))
            except GeneratorExit:
                raise
            except BaseException as failure:
                failures.append(failure)
            yield 1

        next(server := serve())
        job = sized(c.cellfold_stream_job, arrays=moves, array_count=len(moves), user=id(server))
        job.process = ctypes.cast(_RESUME, ctypes.c_void_p)
        with self._space.turn(self._library):
            if self._space.handle(self._library) is not self._handle:
                raise RuntimeError("the process forked during a call on this partition; make it again")
            status = c.cellfold_partition_stream(self._handle.pointer, self._points.struct, job, None)
        if failures:
            raise failures.pop()
        check(status)


def _move(side: str, array: Array) -> c.cellfold_array:
    size = integer("the size of a row", array.itemsize * math.prod(array.shape[1:]), 1, 2**30)
    return sized(c.cellfold_array, element_bytes=size, **{side: NUMPY.address(array)})


def partition(
    points: ArrayLike,
    halo: float,
    box: ArrayLike | None = None,
    periodic: Periodic = False,
    *,
    max_particles: int | None = None,
    max_bytes: int | None = None,
    array_bytes: int = 0,
    scratch_bytes: int = 0,
    origin: ArrayLike | None = None,
    like: Array | None = None,
    threads: int | None = None,
) -> Partition:
    """Splits points on the host, such as a `numpy.memmap`, into compact chunks that each fit a budget with their halo.

    Args:
        points: Positions of shape (n, 3) or (n, 2). They are read again by each stream, so leave them as they are.
        halo: How far around a chunk its halo reaches; 0 is none.
        box: Its lengths, or a matrix with a vector a row. None is open.
        periodic: One flag, or one for each axis.
        max_particles: The most points in a chunk, its halo included. If that is too few, the error says what works.
        max_bytes: The most memory that a stream takes on its device. Give either limit, or both.
        array_bytes: For `max_bytes`: a row of each input and output that you will stream, added up.
        scratch_bytes: For `max_bytes`: what your function allocates for each point of a chunk.
        origin: The corner that the box starts from; zero unless given.
        like: Any array of the library and device that chunks are to be streamed to. None is NumPy.
        threads: None is `default_threads()`.
    """
    if (found := library_of("points", points)).gpu is not None:
        raise ValueError(f"points is from {found}; a partition reads them on the host")
    given = Points(NUMPY, "points", points)
    limits = {"max_particles": max_particles, "max_bytes": max_bytes}
    options = {name: integer(name, most, 1, 2**64 - 1) for name, most in limits.items() if most is not None}
    if not options:
        raise TypeError("partition needs a budget; give max_particles, max_bytes or both")
    options["array_bytes"] = integer("array_bytes", array_bytes, 0, 2**30)
    # A stream also holds the copies that `work` gets, and its results.
    copies = given.dimensions * given.array.itemsize + options["array_bytes"]
    options["scratch_bytes"] = integer("scratch_bytes", scratch_bytes, 0, 2**30) + copies
    space = Workspace("partition", threads, (real("halo", halo),), options)
    return Partition(space, library_of("like", like), given, read_box(box, periodic, origin, given.dimensions))
