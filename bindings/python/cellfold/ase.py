"""A drop-in for `ase.neighborlist.neighbor_list` with one cutoff. It does not import ASE."""

from typing import Any

import numpy as np

from ._arguments import real
from ._neighbors import neighbors

__all__ = ["neighbor_list"]


def neighbor_list(
    quantities: str, a: Any, cutoff: float, self_interaction: bool = False, max_nbins: float | None = None
) -> Any:
    """Gives ASE's pairs, in ASE's types and ascending by `i`: one array, or a tuple with one for each quantity.

    Args:
        quantities: Any of "i" and "j" (the atoms), "d" (distance), "D" (vector) and "S" (shift in cell vectors).
        a: An `ase.Atoms`.
        cutoff: One number. Cutoffs by atom or by element raise a TypeError.
        self_interaction: List each atom as its own neighbor too.
        max_nbins: Ignored: memory follows the atoms, not the cell's volume.
    """
    if not set(quantities) <= set("ijdDS"):
        raise ValueError(f"quantities is {quantities!r}; give letters of 'ijdDS'")
    cutoff, positions, cell = real("cutoff", cutoff), a.positions, np.asarray(a.get_cell(complete=True))
    # A crystal's shell often lies exactly at the cutoff, where rounding decides. So the search goes a little further,
    # and the pairs in that rim are measured again with ASE's arithmetic.
    rim = 1e-12 * (cutoff + np.abs(positions).max(initial=0, where=np.isfinite(positions))) if cutoff > 0 else 0
    box = cell * np.asarray(a.pbc)[:, None]
    found = neighbors(positions, cutoff + rim, box, a.pbc, images=True, distances=True, vectors="D" in quantities)
    atoms = np.arange(len(positions))
    i, j = np.repeat(atoms, np.diff(found.offsets)), found.indices
    columns: dict[str, Any] = {"i": i, "j": j, "d": found.distances, "D": found.vectors, "S": found.images}

    doubtful = np.flatnonzero(columns["d"] > cutoff - rim)
    vectors = positions[j[doubtful]] - positions[i[doubtful]] + columns["S"][doubtful].dot(cell)
    columns["d"][doubtful] = np.sqrt(np.sum(vectors * vectors, axis=1))
    beyond = doubtful[columns["d"][doubtful] >= cutoff]
    row_starts = found.offsets[:-1] - np.searchsorted(beyond, found.offsets[:-1])

    def finish(quantity: str) -> Any:
        column = columns[quantity]
        if len(beyond):
            column = np.delete(column, beyond, axis=0)
        if self_interaction:
            column = np.insert(column, row_starts, atoms if quantity in "ij" else 0, axis=0)
        return column.astype(float if quantity in "dD" else int, copy=False)

    return finish(quantities) if len(quantities) == 1 else tuple(map(finish, quantities))
