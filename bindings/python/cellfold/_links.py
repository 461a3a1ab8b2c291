"""Linked lists of indices to arrays, and back."""

import ctypes
from typing import Any, NamedTuple

from . import _header as c
from ._arguments import MAX_COUNT, flat, index_code, integer, integer_code, packed_words
from ._calls import SCALARS, check, sized
from ._libraries import Array, ArrayLike, Library, library_of
from ._workspace import Reusable, Workspace, once


class FlatLists(NamedTuple):
    """List `l` has the nodes `nodes[offsets[l] : offsets[l + 1]]`, from head to tail."""

    offsets: Array
    """They count from 0 whatever the base, as slices do."""
    nodes: Array
    """Numbered as in `next`: from the base."""


class RankedLists(NamedTuple):
    """Where each node of the pool is. Both count from the base, and are -1 for a node that no head reaches."""

    lists: Array
    ranks: Array


class Links(NamedTuple):
    """Linked lists, as `flatten_lists` takes them."""

    next: Array
    heads: Array


def _end_as(code: str, end: int) -> int:
    """How an array of this type spells `end`, as an int64: in an unsigned type, -1 is the largest value."""
    if end < 0 and code[0] == "u":
        end %= 256 ** int(code[1])
    return end - 2**64 if end >= 2**63 else end


def _column(library: Library, array: Array) -> tuple[Array, int, int]:
    """An array to keep alive, its address and its stride."""
    address, (stride,) = library.layout(array)
    if len(array) <= 1:
        # No heads at all must not pass as NULL, which means "find them".
        return array, address or 8, 0
    return (array, address, stride) if stride else _column(library, library.copy(array))


def _convert_heads(library: Library, heads: Array, ends: tuple[int, int], nodes: range, code: str) -> Array:
    """Heads in the type of `next`. `ends` is the end as each of the two spells it."""
    wide = library.copy(library.packed(heads, "i8"))
    is_end = (wide == ends[0]) | (wide == ends[1])
    # Narrowing must not turn a wild head into a node.
    if len(wild := wide[~is_end & ((wide < nodes.start) | (wide >= nodes.stop))]):
        raise ValueError(f"heads holds {int(wild[0])}, which is neither a node ({nodes}) nor the end")
    wide[is_end] = ends[1]
    return library.packed(wide, code)


def _read_plain_links(library: Library, next: Any, heads: Any, base: int, end: int) -> c.cellfold_links | None:
    """A time step's shortcut, for arrays of one integer type that can be read as they are."""
    plain = library.plain(next)
    if not plain or plain[0][0] == "f" or len(plain[2]) != 1 or not plain[2][0]:
        return None
    links = sized(c.cellfold_links)
    code, links.next, (links.next_stride,) = plain
    if heads is not None:
        plain = library.plain(heads)
        if not plain or plain[0] != code or len(plain[2]) != 1 or not plain[2][0] or heads.shape[0] == 0:
            return None
        links.heads, links.heads_stride, links.list_count = plain[1], plain[2][0], heads.shape[0]
    links.scalar, links.count, links.end, links.index_base = SCALARS[code], next.shape[0], _end_as(code, end), base
    return links if links.count > 1 else None


def _read_links(
    library: Library, next: ArrayLike, heads: ArrayLike | None, base: int, end: int
) -> tuple[c.cellfold_links, object]:
    """The struct, and the arrays that it points to."""
    base, end = integer("base", base, 0, 1), integer("end", end, -(2**63), 2**64 - 1)
    if plain := _read_plain_links(library, next, heads, base, end):
        return plain, (next, heads)
    next = flat(library, "next", next)
    given, code = library.code(next), integer_code(library, "next", next)
    links = sized(c.cellfold_links, scalar=SCALARS[code], count=len(next), end=_end_as(given, end), index_base=base)
    next, links.next, links.next_stride = _column(library, next if given == code else library.packed(next, code))
    if heads is not None:
        heads = flat(library, "heads", heads)
        if (theirs := library.code(heads)) != code or given != code:
            integer_code(library, "heads", heads)
            ends = _end_as(theirs, end), links.end
            heads = _convert_heads(library, heads, ends, range(base, base + len(next)), code)
        heads, links.heads, links.heads_stride = _column(library, heads)
        links.list_count = len(heads)
    return links, (next, heads)


class ListFlattener(Reusable):
    """`flatten_lists` for time stepping."""

    def __init__(self, *, threads: int | None = None) -> None:
        self._space = Workspace("lists", threads, (), {})

    def flatten(
        self, next: ArrayLike, heads: ArrayLike | None = None, base: int = 0, end: int = -1, *, copy: bool = True
    ) -> FlatLists:
        """Turns the lists into arrays. With `copy=False` they are views that hold until this object's next call."""
        offsets, nodes = _flatten(self._space, next, heads, base, end, False, copy)
        return FlatLists(offsets - 1 if base else offsets, nodes)


class _ListRanker(Reusable):
    def __init__(self, threads: int | None) -> None:
        self._space = Workspace("lists", threads, (), {"keep_lists": 1, "keep_ranks": 1})


def _flatten(
    space: Workspace, next: ArrayLike, heads: ArrayLike | None, base: int, end: int, ranks: bool, copy: bool
) -> list[Array]:
    library = library_of("next", next)
    links, _arrays = _read_links(library, next, heads, base, end)
    lists, listed = ctypes.c_uint64(), ctypes.c_uint64()
    with space.turn(library):
        handle = space.handle(library)
        check(c.cellfold_lists_flatten(handle.pointer, links))
        check(c.cellfold_lists_get_counts(handle.pointer, ctypes.byref(lists), ctypes.byref(listed)))
        view = handle.view()
        code = index_code(max(links.count, lists.value) + 1)
        if ranks:
            return space.arrays(library, copy, ((view.list, view.count, (), code), (view.rank, view.count, (), code)))
        regions = (view.start, lists.value + 1, (), code), (view.order, listed.value, (), code)
        return space.arrays(library, copy, regions)


def flatten_lists(
    next: ArrayLike, heads: ArrayLike | None = None, base: int = 0, end: int = -1, *, threads: int | None = None
) -> FlatLists:
    """Turns linked lists into offsets and nodes. A cycle, a shared tail or a wild link raises a ValueError.

    Args:
        next: Each node's successor, of any integer type.
        heads: Each list's first node, or `end` for an empty one. Nodes that no head reaches are left out. With None,
            every node that no link names is a head.
        base: 0 or 1: the number of the first node.
        end: The link that ends a list. In an unsigned type, -1 is the largest value.
        threads: None is `default_threads()`.
    """
    return once(ListFlattener(threads=threads)).flatten(next, heads, base, end)


def rank_lists(
    next: ArrayLike, heads: ArrayLike | None = None, base: int = 0, end: int = -1, *, threads: int | None = None
) -> RankedLists:
    """Gives each node's list, and its place in that list. The arguments are those of `flatten_lists`."""
    return RankedLists(*_flatten(once(_ListRanker(threads))._space, next, heads, base, end, True, True))


def link_lists(
    offsets: ArrayLike,
    nodes: ArrayLike,
    base: int = 0,
    end: int = -1,
    *,
    count: int | None = None,
    threads: int | None = None,
) -> Links:
    """Undoes `flatten_lists`; a cell list's `start` and `index` fit too.

    `count` is the size of the pool, by default `len(nodes)`. A node in no list gets `end`.
    """
    library, space = library_of("offsets", offsets), once(ListFlattener(threads=threads))._space
    base, end = integer("base", base, 0, 1), integer("end", end, -(2**63), 2**63 - 1)
    start = packed_words(library, "offsets", flat(library, "offsets", offsets))
    order = packed_words(library, "nodes", flat(library, "nodes", nodes))
    if not len(start):
        raise ValueError("offsets is empty; give one for each list, and one more")
    count = len(order) if count is None else integer("count", count, 0, MAX_COUNT)
    start = library.packed(start, "i4") + 1 if base else start
    code = "i4" if max(count, abs(end)) < 2**31 else "i8"
    result = Links(library.empty((count,), code), library.empty((len(start) - 1,), code))
    result.next[:] = end
    links, _ = _read_links(library, *result, base, end)
    with space.turn(library):
        handle = space.handle(library)
        check(c.cellfold_lists_link(handle.pointer, library.address(start), library.address(order), len(order), links))
        space.desk.synchronize()
    return result
