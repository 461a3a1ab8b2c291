"""The handle behind an object or a one-off call, and how its arrays reach Python.

Every array that is not a copy retains its memory. So a one-off result outlives its handle and that handle's scratch, and
a view outlives a build that moves the array.
"""

import contextlib
import weakref
from collections.abc import Iterator
from typing import Any, TypeAlias, TypeVar

from . import _header as c
from ._arguments import integer
from ._calls import sized
from ._context import Desk, Handle, Retained, shared_desk
from ._libraries import Array, Library
from ._spares import Spare
from ._threads import default_threads

Region: TypeAlias = tuple[int | None, int, tuple[int, ...], str]
"""One of a handle's arrays: its address, its length, the shape of a row, and its type."""
Regions: TypeAlias = tuple[Region | None, ...]


class Workspace:
    """Methods other than `turn` are called while holding the lock that it gives."""

    def __init__(
        self, noun: str, threads: int | None, numbers: tuple[float, ...] = (), options: dict[str, Any] | None = None
    ) -> None:
        self._recipe = noun, threads, numbers, options
        self._threads = default_threads() if threads is None else integer("threads", threads, 1, 4096)
        self.once = False
        self.desk = Desk()
        self._handle: Handle | None = None
        # The longest view yet of each array. Making one takes longer than a small build, and slicing it does not.
        self._views: dict[int, tuple[Library, Region, Array]] = {}
        self._lent: tuple[Library, Regions, list[Array]] | None = None
        self._results: list[weakref.ref[Retained]] = []
        self._outputs: tuple[object, list[Array]] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Workspace, self._recipe

    def turn(self, library: Library) -> Any:
        if self.once:
            self.desk = shared_desk(library.gpu)
            if library.gpu is not None:
                return self._turn_with_spare(library)
        return self.desk.lock

    @contextlib.contextmanager
    def _turn_with_spare(self, library: Library) -> Iterator[None]:
        with self.desk.lock:
            if spare := self.desk.spares.take(self._recipe):
                self._handle = spare.handle
                if spare.results:
                    library.wait_for_device()  # any stream may still be reading them
            yield
            if self._handle:
                self.desk.spares.leave(Spare(self._recipe, self._handle, self._handle.bytes_held(), self._results))

    def handle(self, library: Library) -> Handle:
        """The handle, on the library's device and stream."""
        context = self.desk.prepare(library, self._threads, not self.once)
        if self._handle is None or self._handle.context is not context:
            noun, _, numbers, options = self._recipe
            struct = () if options is None else (sized(getattr(c, f"cellfold_{noun}_options"), **options),)
            self._handle, self._views, self._lent = Handle(self.desk, context, noun, numbers + struct), {}, None
        return self._handle

    def arrays(self, library: Library, copy: bool, regions: Regions) -> list[Array]:
        """The handle's result: as arrays that no later call changes, or without `copy` as views."""
        if not copy:
            if not (lent := self._lent) or lent[0] is not library or lent[1] != regions:
                kept = lent if lent and lent[0] is library else None
                views = list(kept[2]) if kept else [None] * len(regions)
                for place, region in enumerate(regions):
                    if not kept or region != kept[1][place]:
                        views[place] = region and self._view(library, place, region)
                lent = self._lent = library, regions, views
            return lent[2]
        self._views, self._lent = {}, None
        arrays = [region and self._wrap(library, region, True) for region in regions]
        return arrays if self.once else [None if array is None else library.copy(array) for array in arrays]

    def _view(self, library: Library, place: int, region: Region) -> Array:
        if known := self._views.get(place):
            maker, longest, view = known
            address, length, row, code = region
            if maker is library and length <= longest[1] and (address, longest[1], row, code) == longest:
                return view if length == longest[1] else view[:length]
        view = self._wrap(library, region, False)
        self._views[place] = library, region, view
        return view

    def _wrap(self, library: Library, region: Region, writable: bool) -> Array:
        address, length, row, code = region
        if not address or not length:
            return library.empty((length, *row), code)
        assert self._handle is not None
        owner = Retained(self.desk, self._handle.context, address)
        if self.once:
            self._results.append(weakref.ref(owner))
        return library.wrap(address, (length, *row), code, owner, writable)

    def outputs(self, library: Library, count: int, codes: tuple[str | None, ...], copy: bool) -> list[Array]:
        """Arrays for a call to fill: new ones, or without `copy` those of the last such call."""
        wanted, kept = (library, count, codes), self._outputs
        if copy or kept is None or kept[0] != wanted:
            kept = wanted, [code and library.empty((count,), code) for code in codes]
            self._outputs = None if copy else kept
        return kept[1]

    def bytes_held(self) -> int:
        return self._handle.bytes_held() if self._handle and self._handle.context is self.desk.context else 0


class Reusable:
    """An object that keeps its scratch and its threads from call to call.

    It follows its arrays to their device and current stream. Threads may share it, and take turns. A copy or a pickle
    of it has the same options and nothing built.
    """

    _space: Workspace

    @property
    def bytes_held(self) -> int:
        """The memory that the object holds on its device: its result and its scratch."""
        with self._space.desk.lock:
            return self._space.bytes_held()

    def synchronize(self) -> None:
        """Waits for the GPU, and raises what calls made with `wait=False` or a `room` have found."""
        with self._space.desk.lock:
            self._space.desk.synchronize()


Job = TypeVar("Job", bound=Reusable)


def once(job: Job) -> Job:
    """Marks a new object as serving one call, so that its result can take over its memory."""
    job._space.once = True
    return job
