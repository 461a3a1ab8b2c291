"""What every call into C needs: structs that know their size, and statuses as exceptions."""

import ctypes
from typing import Any, TypeVar

from . import _header as c

Struct = TypeVar("Struct", bound=ctypes.Structure)

SCALARS = {
    "f4": c.CELLFOLD_F32,
    "f8": c.CELLFOLD_F64,
    "u4": c.CELLFOLD_U32,
    "i4": c.CELLFOLD_I32,
    "u8": c.CELLFOLD_U64,
    "i8": c.CELLFOLD_I64,
}

_ERRORS: dict[int, type[Exception]] = {
    c.CELLFOLD_ERROR_ARGUMENT: ValueError,
    c.CELLFOLD_ERROR_DATA: ValueError,
    c.CELLFOLD_ERROR_LIMIT: ValueError,
    c.CELLFOLD_ERROR_MEMORY: MemoryError,
}


def check(status: int) -> None:
    if status:
        raise _ERRORS.get(status, RuntimeError)(c.cellfold_last_error().decode())


def sized(struct: type[Struct], **fields: Any) -> Struct:
    return struct(ctypes.sizeof(struct), **fields)
