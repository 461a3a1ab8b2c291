"""The declarations match the header, and the package describes itself."""

import ctypes
import inspect
import os
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

import cellfold
from cellfold import _header
from cellfold._dlpack import GpuMemory, Memory, read_address
from cellfold._libraries import NUMPY

ROOT = Path(__file__).resolve().parents[3]


def test_the_compiler_agrees_with_every_struct_and_constant():
    claims = []
    for name, value in vars(_header).items():
        if name.startswith("CELLFOLD_"):
            claims.append(f"{name} == {value}ull")
        elif isinstance(value, type):
            claims.append(f"sizeof({name}) == {ctypes.sizeof(value)}")
            for field, kind in value._fields_:
                claims.append(f"offsetof({name}, {field}) == {getattr(value, field).offset}")
                claims.append(f"sizeof((({name} *)0)->{field}) == {ctypes.sizeof(kind)}")
    assert len(claims) > 300
    source = "#include <cellfold.h>\n" + "".join(f'_Static_assert({claim}, "");\n' for claim in claims)
    command = [*shlex.split(os.environ.get("CC", "cc")), "-fsyntax-only", "-I", ROOT / "include", "-xc", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def test_the_version_is_the_crates():
    assert cellfold.__version__ == re.search(r'(?m)^version = "(.*)"', (ROOT / "Cargo.toml").read_text())[1]


def test_everything_public_is_typed_and_documented():
    assert Path(cellfold.__file__).with_name("py.typed").exists()
    manual = (ROOT / "docs/python.md").read_text()
    for name in cellfold.__all__:
        assert name in manual and inspect.getdoc(getattr(cellfold, name)), name


def test_capsules_are_read_and_made():
    array = np.arange(24.0).reshape(6, 4)
    for view in (array, array[::-2, 1:], array.T):
        assert read_address(view.__dlpack__()) == NUMPY.address(view) == view.ctypes.data
    offered = GpuMemory(Memory(4096, (5, 3), "i4", None, True), 7)
    assert offered.__dlpack_device__() == (2, 7) and read_address(offered.__dlpack__(stream=1)) == 4096


def test_the_manuals_examples_run():
    pytest.importorskip("ase")
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL):
        exec(example, names)
    assert names["counts"].sum() == 2 * len(cellfold.neighbors(names["points"], 2.5, 50, True, half=True).indices)
    assert len(names["row"]) > 20 and not names["found"].rebuilt and len(names["i"]) == 64 * 12
