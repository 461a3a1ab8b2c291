"""The few operations that we need of NumPy, CuPy and PyTorch. A *code* is a kind and a size in bytes, such as "f4"."""

import ctypes
import functools
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from ._dlpack import GpuMemory, Memory, read_address

Array: TypeAlias = Any
"""A NumPy array, a CuPy array or a PyTorch tensor: of the library, and on the device, of the call's first array."""

ArrayLike: TypeAlias = Any
"""An `Array`, or anything that `numpy.asarray` takes."""

_DLPACK_HOSTS = (1, 3)  # plain and pinned
_NATIVE_CODES = {np.dtype(code): code for code in ("f4", "f8", "i4", "u4", "i8", "u8")}
# NumPy's ABI puts the data pointer right after an object's header. Reading it is eight times as fast as `array.ctypes`.
_word_at, _DATA_OFFSET = ctypes.c_size_t.from_address, object.__basicsize__

Plain: TypeAlias = tuple[str, int, Any] | None


class Library:
    """NumPy, and what the others override. There is one instance for each library and device."""

    name = "NumPy"
    module: Any = np
    gpu: int | None = None

    def __str__(self) -> str:
        return f"{self.name} on the CPU" if self.gpu is None else f"{self.name} on GPU {self.gpu}"

    def take(self, name: str, value: ArrayLike) -> Array:
        """The argument as an array of this library, in native byte order and aligned."""
        if type(value) is not np.ndarray:
            value = self._take_other(name, value)
        dtype = value.dtype
        return value if dtype.isnative and value.flags.aligned else value.astype(dtype.newbyteorder("="))

    def _take_other(self, name: str, value: ArrayLike) -> Array:
        found = library_of(name, value)
        if found.gpu is not None:
            raise self._misplaced(name, found)
        if np.ma.is_masked(value):
            raise ValueError(f"{name} has masked elements; fill them or leave them out")
        try:
            if found is not NUMPY:
                return found.take(name, value).numpy()
            only_dlpack = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
            array = np.from_dlpack(value) if only_dlpack else np.asarray(value)
            if isinstance(value, list | tuple) and array.dtype == float and {int} == set(map(type, value)):
                return _past_int64(value)
            return array
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"{name} is not an array: {error}") from None

    def _misplaced(self, name: str, found: "Library") -> ValueError:
        return ValueError(f"{name} is from {found}, but the call's first array is from {self}; move it there")

    def _take_foreign(self, name: str, value: ArrayLike, found: "Library") -> Array:
        """Lists are uploaded. An array on another device is more likely a mistake than a wish for a hidden copy."""
        if found.gpu != self.gpu and not isinstance(value, list | tuple | range) or found.gpu is not None:
            raise self._misplaced(name, found)
        host = np.array(NUMPY.take(name, value), order="C")
        if host.dtype.kind not in "biufc":
            raise TypeError(f"{name} has dtype {host.dtype}, which {self.name} cannot hold")
        return self._upload(host)

    def _upload(self, host: Array) -> Array:
        return self.module.asarray(host)

    def code(self, array: Array) -> str:
        dtype = array.dtype
        return _NATIVE_CODES.get(dtype) or f"{dtype.kind}{dtype.itemsize}"

    def address(self, array: Array) -> int:
        return _word_at(id(array) + _DATA_OFFSET).value if type(array) is np.ndarray else int(array.ctypes.data)

    def plain(self, value: ArrayLike) -> Plain:
        """A time step's shortcut: the code and `layout` of an array that needs no conversion, else None."""
        if type(value) is np.ndarray and (code := _NATIVE_CODES.get(value.dtype)) and value.flags.aligned:
            return code, _word_at(id(value) + _DATA_OFFSET).value, value.strides
        return None

    def layout(self, array: Array) -> tuple[int, Any]:
        """The first element's address, and the byte strides. DLPack's are whole elements, so CuPy rounds a field's."""
        return self.address(array), array.strides

    def packed(self, array: Array, code: str | None = None) -> Array:
        """The array in C order and of this type, with no copy if it is so already."""
        return self.module.ascontiguousarray(array, code).reshape(array.shape)

    def cast(self, array: Array, dtype: Any) -> Array:
        return array.astype(dtype, copy=False)

    def copy(self, array: Array) -> Array:
        return array.copy(order="C")

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        """`dtype` is a code, or that of an array."""
        return self.module.empty(shape, dtype)

    def wrap(self, address: int, shape: tuple[int, ...], code: str, owner: object, writable: bool) -> Array:
        """An array of the library's memory that holds on to `owner`."""
        return np.asarray(Memory(address, shape, code, owner, writable))

    def stream(self) -> tuple[int, object]:
        """The GPU's current stream: its handle, and the object that keeps it alive."""
        raise NotImplementedError

    def wait_for_device(self) -> None:
        raise NotImplementedError


def _past_int64(integers: Sequence[int]) -> Array:
    """NumPy would round these to floats, if some are small."""
    if min(integers) < 0:
        raise ValueError("no integer type holds both its least and its greatest number")
    return np.array(integers, "u8")


class _CuPy(Library):
    name = "CuPy"

    def __init__(self, module: ModuleType, gpu: int) -> None:
        self.module, self.gpu, self._current_gpu = module, gpu, module.cuda.runtime.getDevice

    def take(self, name: str, value: ArrayLike) -> Array:
        found = library_of(name, value)
        if (current := self._current_gpu()) != self.gpu:
            raise ValueError(f"{name} is on GPU {self.gpu}, but CuPy's current device is {current}")
        return value if found is self else self._take_foreign(name, value, found)

    def plain(self, value: ArrayLike) -> Plain:
        is_here = type(value) is self.module.ndarray and value.data.device_id == self.gpu == self._current_gpu()
        if is_here and (code := _NATIVE_CODES.get(value.dtype)):
            return code, value.data.ptr, value.strides
        return None

    def address(self, array: Array) -> int:
        if not array.size or array.dtype.kind == "V":  # DLPack has no records
            return int(array.data.ptr)
        # -1 asks for no event, as we go on in CuPy's own stream.
        return read_address(array.__dlpack__(stream=-1))

    def wrap(self, address: int, shape: tuple[int, ...], code: str, owner: object, writable: bool) -> Array:
        assert self.gpu is not None
        return self.module.from_dlpack(GpuMemory(Memory(address, shape, code, owner, True), self.gpu))

    def stream(self) -> tuple[int, object]:
        stream = self.module.cuda.get_current_stream()
        return stream.ptr, stream

    def wait_for_device(self) -> None:
        self.module.cuda.runtime.deviceSynchronize()


def _in_bytes(strides: Sequence[int], size: int) -> list[int]:
    return [size * stride for stride in strides]


class _PyTorch(Library):
    name = "PyTorch"

    def __init__(self, module: ModuleType, gpu: int | None) -> None:
        self.module, self.gpu, self._dense = module, gpu, module.strided
        self._device = module.device("cpu") if gpu is None else module.device("cuda", gpu)
        codes = ("b1", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8")
        names = {code: np.dtype(code).name for code in codes}
        self._dtypes = {code: getattr(module, name) for code, name in names.items() if hasattr(module, name)}
        self._codes = {dtype: code for code, dtype in self._dtypes.items()} | {module.bfloat16: "f2"}

    def take(self, name: str, value: ArrayLike) -> Array:
        found = library_of(name, value)
        if found is not self:
            return self._take_foreign(name, value, found)
        if value.layout is not self._dense:
            raise TypeError(f"{name} has layout {value.layout}; give a dense tensor")
        if value.requires_grad or value.is_conj() or value.is_neg():
            return value.detach().resolve_conj().resolve_neg()
        return value

    def _upload(self, host: Array) -> Array:
        return self.module.from_numpy(host).to(self._device)

    def code(self, array: Array) -> str:
        return self._codes.get(array.dtype) or f"V{array.element_size()}"

    def plain(self, value: ArrayLike) -> Plain:
        if type(value) is not self.module.Tensor or value.device != self._device or value.layout is not self._dense:
            return None
        code = self._codes.get(value.dtype)
        if code and code[1] in "48" and not value.is_neg():
            return code, value.data_ptr(), _in_bytes(value.stride(), int(code[1]))
        return None

    def address(self, array: Array) -> int:
        # Unlike __dlpack__, this works whichever device is current, and records no event.
        return read_address(self.module.to_dlpack(array))

    def layout(self, array: Array) -> tuple[int, Any]:
        return self.address(array), _in_bytes(array.stride(), array.element_size())

    def packed(self, array: Array, code: str | None = None) -> Array:
        if code and array.dtype is not (dtype := self._dtypes[code]):
            array = array.to(dtype)
        return array.contiguous()

    def cast(self, array: Array, dtype: Any) -> Array:
        return array.to(dtype)

    def copy(self, array: Array) -> Array:
        return array.clone(memory_format=self.module.contiguous_format)

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        return self.module.empty(shape, dtype=self._dtypes.get(dtype, dtype), device=self._device)

    def wrap(self, address: int, shape: tuple[int, ...], code: str, owner: object, writable: bool) -> Array:
        memory = Memory(address, shape, code, owner, True)
        return self.module.from_dlpack(np.asarray(memory) if self.gpu is None else GpuMemory(memory, self.gpu))

    def stream(self) -> tuple[int, object]:
        # PyTorch never destroys a stream. Its public call makes an object, which takes as long as a launch.
        if raw_stream := getattr(self.module._C, "_cuda_getCurrentRawStream", None):
            return raw_stream(self.gpu), None
        return self.module.cuda.current_stream(self._device).cuda_stream, None

    def wait_for_device(self) -> None:
        self.module.cuda.synchronize(self._device)


NUMPY = Library()
_cupy_on, _pytorch_on = functools.cache(_CuPy), functools.cache(_PyTorch)


def library_of(name: str, value: ArrayLike) -> Library:
    """Whose array this is. It imports nothing: whoever has such an array has imported its library."""
    if type(value) is np.ndarray:
        return NUMPY
    if (cupy := sys.modules.get("cupy")) and isinstance(value, cupy.ndarray):
        return _cupy_on(cupy, value.device.id)
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        if not (value.is_cuda or value.is_cpu):
            raise ValueError(f"{name} is on the device {value.device}; move it to the CPU or a CUDA device")
        return _pytorch_on(torch, value.get_device() if value.is_cuda else None)
    if hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] not in _DLPACK_HOSTS:
        raise TypeError(f"{name} is a {type(value).__name__} on a GPU; pass it through cupy or torch.from_dlpack")
    return NUMPY


def refuse_gradient(name: str, value: ArrayLike) -> None:
    """For a call whose floats follow from the argument's: autograd would silently miss their part."""
    if getattr(value, "requires_grad", False) and sys.modules["torch"].is_grad_enabled():
        raise ValueError(f"{name} requires grad, which the result would lose; index it yourself, or detach it")
