"""Cell lists, neighbor lists, sorts, Hilbert orders and linked lists as arrays, on CPUs and NVIDIA GPUs.

A call runs where its first array lies, and gives arrays of the same library: NumPy, CuPy or PyTorch. The functions
serve one call each; `CellList`, `NeighborList`, `HilbertCurve`, `Sorter` and `ListFlattener` keep their memory between
time steps. `cellfold.ase` has a drop-in for ASE's `neighbor_list`.
"""

from . import _header
from . import ase as ase  # not in __all__, where it would hide ASE itself
from ._cells import CellList, Cells, cell_list, cell_list_from_ids
from ._hilbert import HilbertCurve, hilbert_decode, hilbert_encode, hilbert_keys, hilbert_order
from ._links import FlatLists, Links, ListFlattener, RankedLists, flatten_lists, link_lists, rank_lists
from ._neighbors import NeighborList, Neighbors, neighbors
from ._partition import Chunk, Partition, partition
from ._reorder import renumber, reorder
from ._sort import Sorter, argsort, sort
from ._threads import default_threads

__version__: str = _header.cellfold_version().decode()


def cuda_version() -> int:
    """The major CUDA version that the kernels were compiled with, or 0 in a build for the CPU alone."""
    return int(_header.cellfold_cuda_version())


__all__ = [
    "CellList",
    "Cells",
    "Chunk",
    "FlatLists",
    "HilbertCurve",
    "Links",
    "ListFlattener",
    "NeighborList",
    "Neighbors",
    "Partition",
    "RankedLists",
    "Sorter",
    "argsort",
    "cell_list",
    "cell_list_from_ids",
    "cuda_version",
    "default_threads",
    "flatten_lists",
    "hilbert_decode",
    "hilbert_encode",
    "hilbert_keys",
    "hilbert_order",
    "link_lists",
    "neighbors",
    "partition",
    "rank_lists",
    "renumber",
    "reorder",
    "sort",
]
