"""The handles of recent one-off calls on a GPU, where allocating and freeing take several times as long as the work."""

import weakref
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ._context import Handle, Retained

MOST_BYTES = 128 << 20
_MOST_HANDLES = 8


class Spare(NamedTuple):
    recipe: object
    handle: "Handle"
    bytes_held: int
    results: "list[weakref.ref[Retained]]"


class Spares:
    """Oldest first. A result outlives its handle, so any may be dropped."""

    def __init__(self) -> None:
        self._spares: list[Spare] = []

    def take(self, recipe: object) -> Spare | None:
        """One whose results are all gone, since the next build overwrites them."""
        for place, spare in enumerate(self._spares):
            if spare.recipe == recipe and all(result() is None for result in spare.results):
                return self._spares.pop(place)
        return None

    def leave(self, spare: Spare) -> None:
        if spare.bytes_held <= MOST_BYTES:
            self._spares.append(spare)
        while len(self._spares) > _MOST_HANDLES or sum(kept.bytes_held for kept in self._spares) > MOST_BYTES:
            del self._spares[0]
