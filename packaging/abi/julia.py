"""Checks the Julia example's structs, which are written by hand, where there is no Julia to run it."""

import re
from collections.abc import Iterator

from header import Header


def size_of(kind: str) -> int:
    if repeated := re.fullmatch(r"NTuple\{(\d+),(.*)\}", kind):
        return int(repeated[1]) * size_of(repeated[2])
    return 4 if kind in ("UInt32", "Int32", "Float32") else 8


def mismatches(header: Header, source: str) -> Iterator[str]:
    """No struct has padding, so the fields' sizes add up. One field may stand for several that go unused."""
    for name, body in re.findall(r"^struct (\w+)\n(.*?)^end", source, re.MULTILINE | re.DOTALL):
        struct, offset = "cellfold" + re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name), 0
        for field, kind in re.findall(r"(\w+)::(\S+)", body):
            if header.offsets.get(f"{struct}.{field}", offset) != offset:
                yield f"{name}.{field} is not at the offset of {struct}.{field}"
            offset += size_of(kind)
        if offset != header.sizes[struct]:
            yield f"{name} has {offset} bytes, but {struct} has {header.sizes[struct]}"
