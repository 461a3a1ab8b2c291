"""Contexts, handles and retained arrays: who may use one when, and how they end.

The C API lets one thread at a time use a context and its handles. That includes releasing an array, which happens on
whichever thread drops it last.
"""

import ctypes
import os
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

from . import _header as c
from ._calls import check, sized
from ._libraries import Library
from ._spares import Spares

_NO_STREAM: tuple[int, object] = (0, None)

_desks: "weakref.WeakSet[Desk]" = weakref.WeakSet()
_shared: dict[int | None, list["Desk"]] = {}


class Context(ctypes.c_void_p):
    """Owns a `cellfold_context`."""

    abandoned = False
    """Set in the child of a fork that interrupted a call. All of it may be half changed, and is left alone."""

    # At exit a daemon thread may still be in a call, and the system frees everything anyway.
    def __del__(self, exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if not exiting() and not self.abandoned:
            c.cellfold_context_destroy(self)
            self.value = None


class Desk:
    """Where threads take turns with a context, which is opened on first use. All but `discard` need the lock."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.context: Context | None = None
        self.spares = Spares()
        self._gpu: int | None = None
        self._threads = 0
        self._stream = _NO_STREAM
        self._discarded: list[tuple[Context, Callable[..., Any], tuple[Any, ...]]] = []
        _desks.add(self)

    def prepare(self, library: Library, threads: int, in_order: bool) -> Context:
        """Moves to the library's device and stream. With `in_order`, work on the last stream ends first."""
        if self._discarded:
            self._sweep()
        gpu, context = library.gpu, self.context
        stream = _NO_STREAM if gpu is None else library.stream()
        if context is None or gpu != self._gpu:
            context = self._open(gpu, stream[0])
        elif stream[0] != self._stream[0]:
            if in_order:
                self.synchronize()
            check(c.cellfold_context_set_stream(context, stream[0]))
        self._stream = stream
        if threads != self._threads:
            check(c.cellfold_context_set_threads(context, threads, None, None))
            self._threads = threads
        return context

    def synchronize(self) -> None:
        if self._gpu is not None and self.context is not None:
            check(c.cellfold_context_synchronize(self.context))

    def _open(self, gpu: int | None, stream: int) -> Context:
        self.synchronize()
        made = ctypes.byref(context := Context())
        check(
            c.cellfold_context_create_cpu(1, made) if gpu is None else c.cellfold_context_create_cuda(gpu, stream, made)
        )
        self.context, self._gpu, self._threads = context, gpu, 1
        return context

    def discard(self, context: Context, free: Callable[..., Any], *arguments: Any) -> None:
        """Frees something now, or at the next call if the desk is busy: a finalizer that waits can deadlock."""
        self._discarded.append((context, free, arguments))
        if self.lock.acquire(blocking=False):
            try:
                self._sweep()
            finally:
                self.lock.release()

    def _sweep(self) -> None:
        while self._discarded:
            context, free, arguments = self._discarded.pop()
            if not context.abandoned:
                free(*arguments)

    def _recover_from_fork(self) -> None:
        if self.lock.acquire(blocking=False):
            self.lock.release()
            return
        if self.context is not None:
            self.context.abandoned = True
        self.lock, self.context, self.spares = threading.RLock(), None, Spares()


class Handle:
    """Owns a `cellfold_<noun>`."""

    is_reserved = False

    def __init__(self, desk: Desk, context: Context, noun: str, arguments: tuple[Any, ...]) -> None:
        self.pointer, self.context, self._desk, self._noun = ctypes.c_void_p(), context, desk, noun
        check(self._function("create")(context, *arguments, ctypes.byref(self.pointer)))
        if view := getattr(c, f"cellfold_{noun}_view", None):
            self._view, self._get_view = sized(view), self._function("get_view")

    def view(self) -> Any:
        """Its `cellfold_<noun>_view`, which the next call of this overwrites."""
        if status := self._get_view(self.pointer, self._view):
            check(status)
        return self._view

    def _function(self, verb: str) -> Any:
        return getattr(c, f"cellfold_{self._noun}_{verb}")

    def bytes_held(self) -> int:
        count = ctypes.c_uint64()
        check(self._function("bytes_held")(self.pointer, ctypes.byref(count)))
        return count.value

    def __del__(self, exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if not exiting():
            pointer, self.pointer = self.pointer, ctypes.c_void_p()
            self._desk.discard(self.context, self._function("destroy"), pointer)


class Retained:
    """Keeps one of a handle's arrays allocated, whatever becomes of the handle."""

    __slots__ = ("__weakref__", "_address", "_context", "_desk")

    def __init__(self, desk: Desk, context: Context, address: int) -> None:
        self._desk, self._context = desk, context
        self._address: int | None = None
        check(c.cellfold_retain(context, address))
        self._address = address

    def __del__(self, exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if not exiting():
            self._desk.discard(self._context, c.cellfold_release, self._context, self._address)


def shared_desk(gpu: int | None) -> Desk:
    """A desk for a one-off call, which so reuses threads and kernels. There are as many as calls have overlapped."""
    known = _shared.setdefault(gpu, [])
    for desk in known:
        if desk.lock.acquire(blocking=False):
            desk.lock.release()
            return desk
    known.append(desk := Desk())
    return desk


def _recover_from_fork() -> None:
    for desk in list(_desks):
        desk._recover_from_fork()


os.register_at_fork(after_in_child=_recover_from_fork)
