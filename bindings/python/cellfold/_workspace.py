"""The handle behind an object or a one-off call, and the rules by which its arrays reach Python.

A handle moves its arrays when it grows. So a call that may grow never runs on a handle of which a view still exists: it
takes another, and the first lives on until its last view is gone.
"""

import math
from typing import Any, TypeAlias, TypeVar

from . import _header as c
from ._arguments import MAX_COUNT, integer
from ._calls import check, sized
from ._context import Context, Handle, shared_context
from ._libraries import Array, Library
from ._threads import default_threads

Region: TypeAlias = tuple[int | None, tuple[int, ...], str] | None
"""The address, shape and type of one of a handle's arrays, or None if it was not asked for."""

# A one-off result keeps its handle, scratch and all, unless that takes more than this many times its own size. Then it
# is copied, which costs little beside a call that has used so much more memory.
_MOST_OVERHEAD = 4


class Workspace:
    """Methods other than `turn` are called while holding the lock that it gives."""

    def __init__(
        self, noun: str, threads: int | None, numbers: tuple[float, ...] = (), options: dict[str, Any] | None = None
    ) -> None:
        self._recipe = noun, threads, numbers, options
        self._threads = default_threads() if threads is None else integer("threads", threads, 1, 4096)
        self.once = False
        self.context = Context()
        self._handle: Handle | None = None
        self._spare: Handle | None = None
        self._room: tuple[tuple[int, ...], tuple[int, ...]] | None = None
        self._views: tuple[Library, tuple[Region, ...], list[Array]] | None = None
        self._outputs: tuple[object, list[Array]] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Workspace, self._recipe

    def turn(self, library: Library) -> Any:
        if self.once:
            self.context = shared_context(library.gpu)
        return self.context.lock

    def handle(self, library: Library) -> Handle:
        """The present handle, for a call that moves none of its arrays."""
        context = self.context
        context.prepare(library, self._threads, not self.once)
        if self._handle is None or self._handle.made_from is not context.pointer:
            self._views = self._room = self._spare = self._handle = None
            self._handle = self._create()
        return self._handle

    def free_handle(self, library: Library) -> Handle:
        """A handle that may move its arrays. A loop that holds each result until the next alternates between two."""
        handle = self.handle(library)
        self._views = None
        if handle.is_lent():
            spare = self._spare
            self._handle, self._spare = spare if spare and not spare.is_lent() else self._create(), handle
            return self._handle
        return handle

    def handle_with_room(self, library: Library, counts: tuple[int, ...], kind: tuple[int, ...] = ()) -> Handle:
        """A handle on which `reserve(*counts, *kind)` has been called, so that the next call moves nothing."""
        handle, room = self.handle(library), self._room
        if self.once or room == (counts, kind):
            return handle
        if room and room[1] == kind:
            # A count of 0 can have a meaning of its own.
            pairs = list(zip(counts, room[0], strict=True))
            if all(0 < wanted <= held or wanted == held for wanted, held in pairs):
                return handle
            # A count that creeps up must not take a new handle at every step.
            counts = tuple(wanted and max(wanted, min(held + held // 8, MAX_COUNT)) for wanted, held in pairs)
        self._room = None
        handle, self._spare = self.free_handle(library), None
        check(handle.function("reserve")(handle.pointer, *counts, *kind))
        self._room = counts, kind
        return handle

    def arrays(self, library: Library, copy: bool, regions: tuple[Region, ...]) -> list[Array]:
        """The handle's result: as arrays that no later call changes, or without `copy` as views."""
        handle, views = self._handle, self._views
        assert handle is not None
        if not copy:
            if views is None or views[0] is not library or views[1] != regions:
                self._views = views = library, regions, _wrap(library, handle, regions, False)
            return views[2]
        arrays = _wrap(library, handle, regions, True)
        if self.once:
            size = sum(math.prod(region[1]) * int(region[2][1:]) for region in regions if region)
            if handle.bytes_held() <= _MOST_OVERHEAD * size:
                return arrays
        return [None if array is None else library.copy(array) for array in arrays]

    def outputs(self, library: Library, count: int, codes: tuple[str | None, ...], copy: bool) -> list[Array]:
        """Arrays for a call to fill: new ones, or without `copy` those of the last such call."""
        wanted, kept = (library, count, codes), self._outputs
        if copy or kept is None or kept[0] != wanted:
            kept = wanted, [code and library.empty((count,), code) for code in codes]
            self._outputs = None if copy else kept
        return kept[1]

    def bytes_held(self) -> int:
        handles = (self._handle, self._spare)
        return sum(handle.bytes_held() for handle in handles if handle and handle.made_from is self.context.pointer)

    def _create(self) -> Handle:
        noun, _, numbers, options = self._recipe
        struct = () if options is None else (sized(getattr(c, f"cellfold_{noun}_options"), **options),)
        return Handle(self.context, noun, numbers + struct)


def _wrap(library: Library, handle: Handle, regions: tuple[Region, ...], writable: bool) -> list[Array]:
    lease = handle.lease()
    arrays: list[Array] = []
    for region in regions:
        if region is None:
            arrays.append(None)
        elif region[0] and region[1][0]:
            arrays.append(library.wrap(region[0], region[1], region[2], lease, writable))
        else:
            arrays.append(library.empty(region[1], region[2]))
    return arrays


class Reusable:
    """An object that keeps its scratch and its threads from call to call.

    It follows its arrays to their device and current stream. Threads may share it, and take turns. A copy or a pickle
    of it has the same options and nothing built.
    """

    _space: Workspace

    @property
    def bytes_held(self) -> int:
        """The memory that the object holds on its device: its result and its scratch."""
        with self._space.context.lock:
            return self._space.bytes_held()

    def synchronize(self) -> None:
        """Waits for the GPU, and raises what calls made with `wait=False` have found."""
        with self._space.context.lock:
            self._space.context.synchronize()


Job = TypeVar("Job", bound=Reusable)


def once(job: Job) -> Job:
    """Marks a new object as serving one call, so that its result can take over its memory."""
    job._space.once = True
    return job
