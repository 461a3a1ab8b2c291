"""Checks numbers and integer arrays. ctypes would silently wrap a number that does not fit."""

import math
import operator
from typing import Any, TypeVar

from ._libraries import Array, ArrayLike, Library

MAX_COUNT = 4_000_000_000

Choice = TypeVar("Choice")


def integer(name: str, value: Any, low: int, high: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} is {value!r}; give an integer") from None
    if not low <= number <= high:
        raise ValueError(f"{name} is {number}; give {low} to {high}")
    return number


def real(name: str, value: Any) -> float:
    if not hasattr(value, "__float__") or len(getattr(value, "shape", ())):
        raise TypeError(f"{name} is a {type(value).__name__}; give one number")
    return float(value)


def choice(name: str, value: str, choices: dict[str, Choice]) -> Choice:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}; give {' or '.join(map(repr, choices))}")
    return choices[value]


def index_code(count: int) -> str:
    """The type of indices up to `count`. Signed ones index a tensor, and survive a subtraction."""
    return "i4" if count < 2**31 else "u4"


def flat(library: Library, name: str, value: ArrayLike) -> Array:
    array = library.take(name, value)
    if array.ndim != 1:
        raise ValueError(f"{name} has shape {tuple(array.shape)}; give one dimension")
    return array


def integer_code(library: Library, name: str, array: Array) -> str:
    """The narrowest type of the C API that holds these integers. An empty list is float, but passes."""
    code = library.code(array)
    if code[0] not in "iu":
        if math.prod(array.shape):
            raise TypeError(f"{name} has dtype {array.dtype}; give integers")
        return "i4"
    return code if code[1] in "48" else "i4"


def packed_integers(library: Library, name: str, array: Array) -> tuple[Array, str]:
    code = integer_code(library, name, array)
    return library.packed(array, code), code


def packed_words(library: Library, name: str, array: Array) -> Array:
    """The integers in 32 bits each. The C API then checks their range."""
    array, code = packed_integers(library, name, array)
    if code[1] == "4":
        return array
    array = library.packed(array, "i8")
    if len(outside := array[(array < 0) | (array >= 2**32)]):
        raise ValueError(f"{name} holds {int(outside[0])}, which is out of range")
    return library.packed(array, "i4")
