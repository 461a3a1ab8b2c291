"""Keeps the record of the ABI and the Fortran declarations in step with cellfold.h."""

import argparse
import re
from pathlib import Path

import fortran
from header import Header, read

ROOT = Path(__file__).parents[2]
RECORD = Path(__file__).with_name("record.txt")
FORTRAN = ROOT / "bindings/fortran/c_api.f90"


def facts(header: Header) -> list[str]:
    """What a compiled program relies on, a line for each, so that an addition changes no other line."""
    lines = [f"constant {name} = {value}" for name, value in header.constants.items()]
    lines += [f"function {name}: {each.signature()}" for name, each in header.functions.items()]
    lines += [f"type {name}: {each.signature()}" for name, each in header.callbacks.items()]
    lines += [f"type {name}: {meaning}" for name, meaning in header.aliases.items()]
    lines += [f"type {name}: opaque" for name in header.handles]
    lines.sort()
    for name, fields in sorted(header.structs.items()):
        lines.append(f"struct {name}: {header.sizes[name]} bytes")
        for each in fields:
            path, shape = f"{name}.{each.name}", "".join(f"[{length}]" for length in each.shape)
            lines.append(f"field {path}: {each.type}{shape} at {header.offsets[path]}")
    return lines


def has_grown(header: Header, line: str) -> bool:
    """Whether the line is an earlier size of a struct that carries its size, and so may grow at the end."""
    found = re.fullmatch(r"struct (\w+): (\d+) bytes", line)
    if not found or found[1] not in header.structs:
        return False
    return header.structs[found[1]][0].name == "size" and header.sizes[found[1]] > int(found[2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["write", "check", "fortran-layout-test"])
    parser.add_argument("--header", type=Path, default=ROOT / "include/cellfold.h")
    arguments = parser.parse_args()
    header = read(arguments.header)
    if arguments.action == "fortran-layout-test":
        return print(fortran.module(header), fortran.layout_test(header))

    lines = facts(header)
    if lost := [line for line in RECORD.read_text().splitlines() if line not in lines and not has_grown(header, line)]:
        remedy = f"To break the ABI on purpose, delete these lines from {RECORD} and run `make abi`."
        raise SystemExit("\n".join(["These parts of the ABI have changed or gone:", *lost, remedy]))
    for path, text in (RECORD, "\n".join([*lines, ""])), (FORTRAN, fortran.module(header)):
        if arguments.action == "write":
            path.write_text(text)
        elif path.read_text() != text:
            raise SystemExit(f"{path} is behind the header; run `make abi`")


main()
