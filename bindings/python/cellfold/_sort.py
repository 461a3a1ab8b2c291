"""Stable sorts of whole arrays and of segments."""

from . import _header as c
from ._arguments import MAX_COUNT, flat, index_code, integer, packed_integers
from ._calls import SCALARS, check, sized
from ._libraries import Array, ArrayLike, Library, library_of, refuse_gradient
from ._workspace import Reusable, Workspace, once

# Narrow keys are sorted as the type that holds them all.
_KEY_CODES = {code: code for code in SCALARS} | {"f2": "f4"} | dict.fromkeys(("b1", "i1", "u1", "i2", "u2"), "i4")


class Sorter(Reusable):
    """`sort` and `argsort` for time stepping. With `wait=False` a call on a GPU returns at once; see `synchronize`."""

    def __init__(
        self, *, descending: bool = False, key_bits: int | None = None, threads: int | None = None, wait: bool = True
    ) -> None:
        self._descending, self._wait = bool(descending), wait
        self._key_bits = None if key_bits is None else integer("key_bits", key_bits, 0, 64)
        self._space = Workspace("sorter", threads)

    def sort(
        self,
        keys: ArrayLike,
        values: ArrayLike | None = None,
        offsets: ArrayLike | None = None,
        *,
        length: int | None = None,
        copy: bool = True,
    ) -> Array:
        """The sorted keys, or keys and values. With `copy=False` they hold until this object's next call."""
        refuse_gradient("keys", keys)
        library = library_of("keys", keys)
        keys = flat(library, "keys", keys)
        if values is not None:
            refuse_gradient("values", values)
            values = library.take("values", values)
            if not values.ndim or len(values) != len(keys):
                raise ValueError(f"values has shape {tuple(values.shape)}; give one for each of {len(keys)} keys")
        # The sort itself moves numbers of 4 or 8 bytes. Anything else follows by the order.
        moves = values is not None and values.ndim == 1 and library.code(values) in SCALARS
        by_order = values is not None and not moves
        new_keys, others = self._run(library, keys, values if moves else None, by_order, True, offsets, length, copy)
        new_keys = library.cast(new_keys, keys.dtype)
        return new_keys if values is None else (new_keys, values[others] if by_order else others)

    def argsort(
        self, keys: ArrayLike, offsets: ArrayLike | None = None, *, length: int | None = None, copy: bool = True
    ) -> Array:
        """The order that sorts the keys. With `copy=False` it holds until this object's next call."""
        library = library_of("keys", keys)
        return self._run(library, flat(library, "keys", keys), None, True, False, offsets, length, copy)[1]

    def _run(
        self,
        library: Library,
        keys: Array,
        values: Array | None,
        gives_order: bool,
        gives_keys: bool,
        offsets: ArrayLike | None,
        length: int | None,
        copy: bool,
    ) -> tuple[Array, Array]:
        """The sorted keys, and the values or the order."""
        code, count, space = _KEY_CODES.get(library.code(keys)), len(keys), self._space
        if code is None:
            raise TypeError(f"keys has dtype {keys.dtype}; give integers or floats of up to 64 bits")
        keys = library.packed(keys, code)
        job = sized(c.cellfold_sort, key_type=SCALARS[code], count=count, keys=library.address(keys))
        job.descending = self._descending
        if self._key_bits is not None:
            job.has_key_bits, job.key_bits = 1, self._key_bits
        other_code = index_code(count) if gives_order else None
        if values is not None:
            values, other_code = library.packed(values), library.code(values)
            job.values, job.value_bytes = library.address(values), int(other_code[1])
        segments, offsets = _read_segments(library, offsets, length)
        with space.turn(library):
            handle = space.handle(library)
            new_keys, others = space.outputs(library, count, (code if gives_keys else None, other_code), copy)
            if gives_keys:
                job.sorted_keys = library.address(new_keys)
            if other_code:
                setattr(job, "order" if gives_order else "sorted_values", library.address(others))
            check(c.cellfold_sorter_sort(handle.pointer, job, segments))
            if self._wait:
                space.desk.synchronize()
        return new_keys, others


def _read_segments(
    library: Library, offsets: ArrayLike | None, length: int | None
) -> tuple[c.cellfold_segments | None, Array]:
    """The struct, and the array that it points to."""
    if length is not None:
        if offsets is not None:
            raise ValueError("offsets and length are both given; give one")
        return sized(c.cellfold_segments, length=integer("length", length, 1, MAX_COUNT)), None
    if offsets is None:
        return None, None
    array, code = packed_integers(library, "offsets", flat(library, "offsets", offsets))
    if not len(array):
        raise ValueError("offsets is empty; give one for each segment, and one more")
    fields = {"offset_type": SCALARS[code], "count": len(array) - 1, "offsets": library.address(array)}
    return sized(c.cellfold_segments, **fields), array


def sort(
    keys: ArrayLike,
    values: ArrayLike | None = None,
    offsets: ArrayLike | None = None,
    *,
    length: int | None = None,
    descending: bool = False,
    key_bits: int | None = None,
    threads: int | None = None,
) -> Array:
    """Gives new sorted keys, or keys and values. Equal keys keep their order.

    Args:
        keys: Integers or floats in one dimension. Floats follow IEEE total order: -NaN, -inf, -0, +0, inf, +NaN.
        values: An element or a row for each key, of any type.
        offsets: Sort each `keys[offsets[s] : offsets[s + 1]]` on its own. Keys outside all segments stay.
        length: Sort each run of this many keys on its own.
        descending: Put the greatest key first.
        key_bits: Promises that every key is an integer from 0 to `2**key_bits - 1`, which saves a GPU work.
        threads: None is `default_threads()`.
    """
    job = Sorter(descending=descending, key_bits=key_bits, threads=threads)
    return once(job).sort(keys, values, offsets, length=length)


def argsort(
    keys: ArrayLike,
    offsets: ArrayLike | None = None,
    *,
    length: int | None = None,
    descending: bool = False,
    key_bits: int | None = None,
    threads: int | None = None,
) -> Array:
    """Gives the order in which `keys[order]` is what `sort` gives. It counts in the whole array, also with segments."""
    return once(Sorter(descending=descending, key_bits=key_bits, threads=threads)).argsort(keys, offsets, length=length)
