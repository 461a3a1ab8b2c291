"""Reads and makes DLPack capsules, in the unversioned form that every release of CuPy and PyTorch takes."""

import ctypes
from typing import Any

import numpy as np

_CUDA = 2


class _Tensor(ctypes.Structure):
    """The `DLTensor` that a capsule's `DLManagedTensor` starts with."""

    _fields_ = [
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    ]


# A prototype of our own leaves ctypes.pythonapi as other packages have set it up.
_contents = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def read_address(capsule: object) -> int:
    """Of the first element. The capsule stays unconsumed, so its producer frees it."""
    tensor = _Tensor.from_address(_contents(capsule, b"dltensor"))
    return int(tensor.data + tensor.byte_offset)


class Memory:
    """A packed array at an address, which keeps its owner alive for as long as any array made from it."""

    __slots__ = ("__array_interface__", "_owner")

    def __init__(self, address: int, shape: tuple[int, ...], code: str, owner: object, writable: bool) -> None:
        self.__array_interface__ = {"version": 3, "data": (address, not writable), "shape": shape, "typestr": code}
        self._owner = owner


class GpuMemory:
    """Offers memory to a `from_dlpack` whose current stream is the one that writes it, so no event is needed."""

    def __init__(self, memory: Memory, device: int) -> None:
        self._memory, self._device = memory, device

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA, self._device

    def __dlpack__(self, **request: Any) -> object:
        # NumPy writes the capsule without reading the array. Its deleter is C, and so is safe on any thread and at
        # exit, as a ctypes callback is not.
        capsule = np.asarray(self._memory).__dlpack__()
        tensor = _Tensor.from_address(_contents(capsule, b"dltensor"))
        tensor.device_type, tensor.device_id = self.__dlpack_device__()
        return capsule
