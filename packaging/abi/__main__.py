"""Keeps the record of the ABI and the Fortran declarations in step with cellfold.h."""

import argparse
from pathlib import Path

import fortran
import julia
from header import Header, read

ROOT = Path(__file__).parents[2]
RECORD = Path(__file__).with_name("record.txt")
FORTRAN = ROOT / "bindings/fortran/c_api.f90"
JULIA = ROOT / "bindings/julia/neighbors.jl"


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["write", "check", "fortran-layout-test"])
    parser.add_argument("--header", type=Path, default=ROOT / "include/cellfold.h")
    arguments = parser.parse_args()
    header = read(arguments.header)
    if arguments.action == "fortran-layout-test":
        return print(fortran.module(header), fortran.layout_test(header))

    lines = facts(header)
    if lost := [line for line in RECORD.read_text().splitlines() if line not in lines]:
        remedy = f"To break the ABI on purpose, delete these lines from {RECORD} and run `make abi`."
        raise SystemExit("\n".join(["These parts of the ABI have changed or gone:", *lost, remedy]))
    for path, text in (RECORD, "\n".join([*lines, ""])), (FORTRAN, fortran.module(header)):
        if arguments.action == "write":
            path.write_text(text)
        elif path.read_text() != text:
            raise SystemExit(f"{path} is behind the header; run `make abi`")
    if wrong := list(julia.mismatches(header, JULIA.read_text())):
        raise SystemExit("\n".join([f"{JULIA} is behind the header:", *wrong]))


main()
