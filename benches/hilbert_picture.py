"""Draws docs/hilbert.png: both curves through a corner of granular_discs.f32. Needs NumPy and Matplotlib.

make && CELLFOLD_TEST_DATA=folder python3 benches/hilbert_picture.py
"""

import ctypes
import os

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import EllipseCollection, LineCollection

LEVELS = 16
library = ctypes.CDLL("build/lib/libcellfold.so")
library.cellfold_last_error.restype = ctypes.c_char_p


def check(status):
    if status:
        raise SystemExit(library.cellfold_last_error().decode())


def keys_of(cells, curve):
    context, hilbert, keys = ctypes.c_void_p(), ctypes.c_void_p(), np.empty(len(cells), np.uint32)
    options = (ctypes.c_uint32 * 8)(32, curve, 2 * LEVELS)  # size, curve and key_bits of cellfold_hilbert_options
    check(library.cellfold_context_create_cpu(1, ctypes.byref(context)))
    check(library.cellfold_hilbert_create(context, options, ctypes.byref(hilbert)))
    check(library.cellfold_hilbert_encode(hilbert, 2, ctypes.c_uint64(len(cells)), cells.ctypes, keys.ctypes))
    library.cellfold_hilbert_destroy(hilbert)
    library.cellfold_context_destroy(context)
    return keys


discs = np.fromfile(os.path.join(os.environ["CELLFOLD_TEST_DATA"], "granular_discs.f32"), "<f4").reshape(-1, 3)
low, side = discs[:, :2].min(), 96
discs = discs[(discs[:, :2] < low + side).all(axis=1)]
cells = np.ascontiguousarray((discs[:, :2] - low) / side * 2**LEVELS, np.uint32)
figure, panels = plt.subplots(1, 2, figsize=(10, 5.2), layout="constrained")
for curve, (panel, name) in enumerate(zip(panels, ["Hilbert", "Morton"])):
    path = discs[np.argsort(keys_of(cells, curve), kind="stable"), :2]
    widths = 2 * discs[:, 2]
    panel.add_collection(
        EllipseCollection(
            widths, widths, 0, units="xy", offsets=discs[:, :2], offset_transform=panel.transData, fc="0.88", ec="white"
        )
    )
    panel.add_collection(
        LineCollection(np.stack([path[:-1], path[1:]], 1), array=np.arange(len(path) - 1), cmap="turbo")
    )
    step = np.linalg.norm(np.diff(path, axis=0), axis=1)
    panel.set(title=f"{name}: mean step {step.mean():.1f}, longest {step.max():.0f}", aspect=1, xticks=[], yticks=[])
    panel.set(xlim=(low - 2, low + side + 2), ylim=(low - 2, low + side + 2))
figure.savefig("docs/hilbert.png", dpi=90, bbox_inches="tight")
