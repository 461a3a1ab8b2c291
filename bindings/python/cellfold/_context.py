"""Contexts and handles: who may use one when, and how they end.

The C API lets one thread at a time use a context and its handles, and that includes destroying a handle, which happens
on whichever thread drops its last array.
"""

import ctypes
import os
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

from . import _header as c
from ._calls import check
from ._libraries import Library

_contexts: "weakref.WeakSet[Context]" = weakref.WeakSet()
_shared: dict[int | None, list["Context"]] = {}


class Context:
    """A C context, opened on first use, and the lock for it. All methods but `discard` need the lock."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.pointer: ctypes.c_void_p | None = None
        self.gpu: int | None = None
        self.forks_survived = 0
        """Goes up when a fork interrupts a call. Handles from before may be half changed, and are left alone."""
        self._threads = 0
        self._stream: tuple[int, object] = (0, None)
        self._discarded: list[tuple[Callable[..., Any], ctypes.c_void_p]] = []
        _contexts.add(self)

    def prepare(self, library: Library, threads: int, in_order: bool) -> None:
        """Moves to the library's device and stream. With `in_order`, work on the last stream ends first."""
        if self._discarded:
            self._sweep()
        gpu = library.gpu
        if gpu is None:
            if self.pointer is None or self.gpu is not None:
                self._open(None, c.cellfold_context_create_cpu, threads)
            elif threads != self._threads:
                check(c.cellfold_context_set_threads(self.pointer, threads, None, None))
            self._threads = threads
            return
        stream = library.stream()
        if self.pointer is None or self.gpu != gpu:
            self._open(gpu, c.cellfold_context_create_cuda, gpu, stream[0])
        elif stream[0] != self._stream[0]:
            if in_order:
                self.synchronize()
            check(c.cellfold_context_set_stream(self.pointer, stream[0]))
        self._stream = stream

    def synchronize(self) -> None:
        if self.gpu is not None and self.pointer is not None:
            check(c.cellfold_context_synchronize(self.pointer))

    def _open(self, gpu: int | None, create: Callable[..., Any], *arguments: int) -> None:
        self.synchronize()
        pointer = ctypes.c_void_p()
        check(create(*arguments, ctypes.byref(pointer)))
        old, self.pointer, self.gpu = self.pointer, pointer, gpu
        c.cellfold_context_destroy(old)

    def discard(self, destroy: Callable[..., Any], handle: ctypes.c_void_p) -> None:
        """Destroys the handle now, or at the next call if the context is busy: a finalizer that waits can deadlock."""
        self._discarded.append((destroy, handle))
        if self.lock.acquire(blocking=False):
            try:
                self._sweep()
            finally:
                self.lock.release()

    def _sweep(self) -> None:
        while self._discarded:
            destroy, handle = self._discarded.pop()
            destroy(handle)

    def _recover_from_fork(self) -> None:
        if self.lock.acquire(blocking=False):
            self.lock.release()
        else:
            self.lock, self.pointer, self._discarded = threading.RLock(), None, []
            self.forks_survived += 1

    # At exit a daemon thread may still be in a call, and the system frees everything anyway.
    def __del__(self, exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if not exiting():
            self._sweep()
            pointer, self.pointer = self.pointer, None
            c.cellfold_context_destroy(pointer)


class Handle:
    """Owns a `cellfold_<noun>`."""

    def __init__(self, context: Context, noun: str, arguments: tuple[Any, ...]) -> None:
        self.pointer = ctypes.c_void_p()
        self.made_from = context.pointer
        self._context, self._noun, self._forks_survived = context, noun, context.forks_survived
        self._lease: weakref.ref[_Lease] | None = None
        check(self.function("create")(context.pointer, *arguments, ctypes.byref(self.pointer)))

    def function(self, verb: str) -> Any:
        return getattr(c, f"cellfold_{self._noun}_{verb}")

    def bytes_held(self) -> int:
        count = ctypes.c_uint64()
        check(self.function("bytes_held")(self.pointer, ctypes.byref(count)))
        return count.value

    def lease(self) -> object:
        """What each array of this handle's memory holds on to."""
        lease = self._lease and self._lease()
        if lease is None:
            lease = _Lease(self)
            self._lease = weakref.ref(lease)
        return lease

    def is_lent(self) -> bool:
        """Whether an array of its memory still exists, so that the memory must stay where it is."""
        return self._lease is not None and self._lease() is not None

    def __del__(self, exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if not exiting() and self._forks_survived == self._context.forks_survived:
            pointer, self.pointer, self.made_from = self.pointer, ctypes.c_void_p(), None
            self._context.discard(self.function("destroy"), pointer)


class _Lease:
    __slots__ = ("__weakref__", "handle")

    def __init__(self, handle: Handle) -> None:
        self.handle = handle


def shared_context(gpu: int | None) -> Context:
    """A context for a one-off call, which so reuses threads and kernels. There are as many as calls have overlapped."""
    known = _shared.setdefault(gpu, [])
    for context in known:
        if context.lock.acquire(blocking=False):
            context.lock.release()
            return context
    known.append(context := Context())
    return context


def _recover_from_fork() -> None:
    for context in list(_contexts):
        context._recover_from_fork()


os.register_at_fork(after_in_child=_recover_from_fork)
