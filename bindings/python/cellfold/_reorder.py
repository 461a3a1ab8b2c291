"""Moving arrays by an order, and mending stored indices."""

import math

from . import _header as c
from ._arguments import MAX_COUNT, flat, integer, packed_integers
from ._calls import check, sized
from ._libraries import Array, ArrayLike, Library, library_of, refuse_gradient
from ._workspace import Workspace


def _apply(
    library: Library,
    order: Array,
    source_count: int,
    inverse: bool,
    arrays: list[c.cellfold_array],
    indices: c.cellfold_index_list | None,
    threads: int | None,
) -> None:
    entries, code = packed_integers(library, "order", order)
    if len(entries) and not source_count:
        raise ValueError(f"order has {len(entries)} entries, but there is nothing for them to pick")
    fields = {"entry_bytes": int(code[1]), "count": len(entries), "entries": library.address(entries)}
    struct = sized(c.cellfold_order, source_count=source_count, inverse=bool(inverse), **fields)
    moved, space = (c.cellfold_array * len(arrays))(*arrays), Workspace("reorderer", threads)
    space.once = True
    with space.turn(library):
        handle = space.handle(library)
        check(c.cellfold_reorderer_apply(handle.pointer, struct, moved, len(arrays), indices, indices is not None))
        space.desk.synchronize()


def reorder(order: ArrayLike, *arrays: ArrayLike, inverse: bool = False, threads: int | None = None) -> Array:
    """Gives `array[order]` of one array, or a tuple of those of several, using all threads.

    Args:
        order: Indices from 0, such as a Hilbert order or a cell list's `index`.
        arrays: Equally long arrays of any shape, and of any type but Python objects.
        inverse: Undo the order, which must then be a permutation: `new[order] = old`.
        threads: None is `default_threads()`.
    """
    library = library_of("order", order)
    order, old, new, moves = flat(library, "order", order), [], [], []
    for number, given in enumerate(arrays):
        name = f"arrays[{number}]"
        refuse_gradient(name, given)
        old.append(array := library.packed(library.take(name, given)))
        if getattr(array.dtype, "hasobject", False):
            raise TypeError(f"{name} has dtype {array.dtype}, which cannot be moved as bytes; index it yourself")
        if not array.ndim or len(array) != len(order if inverse else old[0]):
            like = "order" if inverse else "arrays[0]"
            raise ValueError(f"{name} has shape {tuple(array.shape)}; give an array as long as {like}")
        new.append(library.empty((len(order), *array.shape[1:]), array.dtype))
        if size := integer(f"the size of a row of {name}", array.itemsize * math.prod(array.shape[1:]), 0, 2**30):
            places = {"from": library.address(array), "to": library.address(new[-1])}
            moves.append(sized(c.cellfold_array, element_bytes=size, **places))
    if not old:
        raise TypeError("arrays is missing; give at least one after the order")
    _apply(library, order, len(old[0]), inverse, moves, None, threads)
    return new[0] if len(new) == 1 else tuple(new)


def renumber(
    order: ArrayLike,
    indices: ArrayLike,
    *,
    none: int | None = None,
    count: int | None = None,
    threads: int | None = None,
) -> Array:
    """Gives stored indices, such as bonds, as they read once their elements have been moved by the order.

    Args:
        order: Distinct indices from 0.
        indices: Integers of any shape.
        none: A value that points nowhere, such as -1. It stays, and stands for elements that the order leaves out.
        count: The number of elements that the order picks among, by default `len(order)`.
        threads: None is `default_threads()`.
    """
    library = library_of("order", order)
    order = flat(library, "order", order)
    new, code = packed_integers(library, "indices", library.take("indices", indices))
    new = library.copy(new)
    struct = sized(c.cellfold_index_list, index_bytes=int(code[1]), count=math.prod(new.shape))
    struct.indices = library.address(new)
    if none is not None:
        struct.has_none, struct.none = 1, integer("none", none, -(2**63), 2**64 - 1)
    count = len(order) if count is None else integer("count", count, 0, MAX_COUNT)
    _apply(library, order, count, False, [], struct, threads)
    return new
