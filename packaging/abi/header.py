"""Reads the declarations of cellfold.h, which cbindgen writes in a few fixed forms. Any other form is an error."""

import os
import re
import shlex
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Variable:
    """A field or a parameter."""

    name: str
    type: str
    shape: list[int]


@dataclass
class Function:
    result: str
    parameters: list[Variable]

    def signature(self) -> str:
        return f"{self.result} ({', '.join(each.type for each in self.parameters)})"


@dataclass
class Header:
    aliases: dict[str, str] = field(default_factory=dict)
    callbacks: dict[str, Function] = field(default_factory=dict)
    handles: list[str] = field(default_factory=list)
    structs: dict[str, list[Variable]] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)
    # These come from the C compiler. Offsets are by "struct.field".
    constants: dict[str, int] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    offsets: dict[str, int] = field(default_factory=dict)


def read_variable(text: str) -> Variable:
    if found := re.fullmatch(r"([\w *]+)\(\*(\w+)\)\((.*)\)", text.strip()):
        return Variable(found[2], read_function(found[1], found[3]).signature(), [])
    found = re.fullmatch(r"([\w *]+[ *])(\w+)((?:\[\d+\])*)", text.strip())
    if not found:
        raise SystemExit(f"cannot read `{text.strip()}` in the header")
    return Variable(found[2], found[1].replace("struct ", "").strip(), [int(n) for n in re.findall(r"\d+", found[3])])


def read_function(result: str, parameters: str) -> Function:
    return Function(result.strip(), [read_variable(each) for each in parameters.split(",") if each != "void"])


def read(path: Path) -> Header:
    header = Header()
    text = re.sub(r"/\*.*?\*/|#ifdef __cplusplus.*?#endif[^\n]*", "", path.read_text(), flags=re.DOTALL)
    constants = re.findall(r"^#define (CELLFOLD_(?!VERSION_)\w+) ", text, flags=re.MULTILINE)
    text = " ".join(re.sub(r"^#.*", "", text, flags=re.MULTILINE).split())
    for statement in re.findall(r" ?((?:[^;{]|\{.*?\})+);", text):
        if found := re.fullmatch(r"typedef struct (\w+) \{(.*); \} \1", statement):
            header.structs[found[1]] = [read_variable(each) for each in found[2].split(";")]
        elif found := re.fullmatch(r"typedef struct (\w+) \1", statement):
            header.handles.append(found[1])
        elif found := re.fullmatch(r"typedef (\w+) (\w+)", statement):
            header.aliases[found[2]] = found[1]
        elif found := re.fullmatch(r"typedef ([\w *]+)\(\*(\w+)\)\((.*)\)", statement):
            header.callbacks[found[2]] = read_function(found[1], found[3])
        elif found := re.fullmatch(r"([\w *]+[ *])(cellfold_\w+)\((.*)\)", statement):
            header.functions[found[2]] = read_function(found[1], found[3])
        else:
            raise SystemExit(f"cannot read `{statement}` in the header")

    offsets = {f"{s}.{f.name}": f"offsetof({s}, {f.name})" for s, fields in header.structs.items() for f in fields}
    values = iter(evaluate(path, [*constants, *(f"sizeof({name})" for name in header.structs), *offsets.values()]))
    for table, names in (header.constants, constants), (header.sizes, header.structs), (header.offsets, offsets):
        table.update((name, next(values)) for name in names)
    return header


def evaluate(path: Path, expressions: list[str]) -> list[int]:
    lines = "".join(f'printf("%lld\\n", (long long)({each}));' for each in expressions)
    with tempfile.TemporaryDirectory() as folder:
        compiler = [*shlex.split(os.environ.get("CC", "cc")), "-include", path, "-xc", "-", "-o", f"{folder}/probe"]
        subprocess.run(compiler, input=f"#include <stdio.h>\nint main(void) {{{lines}}}", text=True, check=True)
        return [int(value) for value in subprocess.check_output(f"{folder}/probe").split()]
