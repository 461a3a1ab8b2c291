"""Completes the package after `make`: turns cellfold.h into ctypes declarations, and copies the library beside them."""

import re
import shutil
from pathlib import Path

from pycparser import CParser, c_ast

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "bindings/python/cellfold"

INTEGERS = {f"{sign}int{bits}_t": f"c_{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
INTEGERS |= {"size_t": "c_size_t", "ptrdiff_t": "c_ssize_t"}
SCALARS = INTEGERS | {"float": "c_float", "double": "c_double"}

PREAMBLE = '''"""Generated from cellfold.h by generate.py."""

import ctypes

from ._loading import function
'''


class Translator:
    def __init__(self):
        self.types = {name: f"ctypes.{known}" for name, known in SCALARS.items()} | {"void": "None"}
        self.structs = set()

    def spell(self, node):
        """The ctypes type of a field, a parameter or a result."""
        if isinstance(node, c_ast.ArrayDecl):
            return f"({self.spell(node.type)} * {node.dim.value})"
        if not isinstance(node, c_ast.PtrDecl):
            return self.types[type_name(node)]
        target = type_name(node.type)
        if target in self.structs:
            return f"ctypes.POINTER({target})"
        return "ctypes.c_char_p" if target == "char" else "ctypes.c_void_p"

    def declare(self, node):
        """The lines of Python for one declaration."""
        inner = node.type.type
        if isinstance(node.type, c_ast.FuncDecl):
            types = [self.spell(parameter.type) for parameter in node.type.args.params]
            parameters = ", ".join(spelled for spelled in types if spelled != "None")
            yield f'{node.name} = function("{node.name}", {self.spell(inner)}, [{parameters}])'
        elif not isinstance(inner, c_ast.Struct):
            self.types[node.name] = self.spell(node.type)
        elif inner.decls:
            # Without a __dict__, a misspelled field is an error.
            yield f"\n\nclass {node.name}(ctypes.Structure):\n    __slots__ = ()\n    _fields_ = ["
            yield from (f'        ("{field.name}", {self.spell(field.type)}),' for field in inner.decls)
            yield "    ]\n"
            self.types[node.name] = node.name
            self.structs.add(node.name)


def type_name(node):
    """The name of a plain type, or None for a pointer or a function."""
    if not isinstance(node, c_ast.TypeDecl):
        return None
    return node.type.name if isinstance(node.type, c_ast.Struct) else " ".join(node.type.names)


def translate(header):
    yield PREAMBLE
    header = re.sub(r"/\*.*?\*/|//[^\n]*|#ifdef __cplusplus.*?#endif", "", header, flags=re.DOTALL)
    for name, value in re.findall(r"#define (CELLFOLD_\w+) +(\S.*)", header):
        yield f"{name} = {int(value.strip().rstrip('ulUL'), 0)}"
    known = "".join(f"typedef int {name};" for name in INTEGERS)
    translator = Translator()
    for node in CParser().parse(known + re.sub(r"#.*", "", header)).ext[len(INTEGERS) :]:
        yield from translator.declare(node)


if __name__ == "__main__":
    (PACKAGE / "_header.py").write_text("\n".join(translate((ROOT / "include/cellfold.h").read_text())) + "\n")
    # A new file, since a running Python may have the old one mapped.
    (PACKAGE / "libcellfold.so").unlink(missing_ok=True)
    shutil.copy(ROOT / "build/lib/libcellfold.so", PACKAGE)
