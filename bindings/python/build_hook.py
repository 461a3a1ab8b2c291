"""Builds the library for pip, and puts it and its declarations in the package."""

import subprocess
import sys
import sysconfig
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class LibraryHook(BuildHookInterface):
    def initialize(self, version, build_data):
        root = Path(self.root)
        subprocess.run(["make", "all"], cwd=root, check=True)
        subprocess.run([sys.executable, root / "bindings/python/generate.py"], check=True)
        # The library is loaded through ctypes, so one wheel serves every version of Python.
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")
