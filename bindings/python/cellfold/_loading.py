"""Loads the library that lies beside this file. ctypes releases the GIL during each call."""

import ctypes
from collections.abc import Callable
from pathlib import Path
from typing import Any

_library = ctypes.CDLL(str(Path(__file__).with_name("libcellfold.so")))


def function(name: str, result: Any, parameters: list[Any]) -> Callable[..., Any]:
    found = _library[name]
    found.restype, found.argtypes = result, parameters
    return found
