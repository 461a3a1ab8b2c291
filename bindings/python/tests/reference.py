"""Plain NumPy answers to compare with."""

import itertools

import numpy as np


def all_pairs(points, cutoff, box=None, periodic=False, others=None, reach=3):
    """The set of (i, j, image) closer than the cutoff, trying images up to `reach` boxes away."""
    points = np.asarray(points, float)
    targets, dimensions = points if others is None else np.asarray(others, float), points.shape[1]
    box = np.zeros(dimensions) if box is None else np.asarray(box, float)
    box = np.diag(box) if box.ndim == 1 else box
    ranges = [range(-reach, reach + 1) if flag else [0] for flag in np.broadcast_to(periodic, dimensions)]
    found = set()
    for image in itertools.product(*ranges):
        near = np.linalg.norm(targets[None] - points[:, None] + np.array(image) @ box, axis=2) < cutoff
        if others is None and not any(image):
            np.fill_diagonal(near, False)
        found |= {(i, j, (*image, 0)[:3]) for i, j in np.argwhere(near).tolist()}
    return found


def listed_pairs(result, get=np.asarray):
    """The same set from a neighbor list, which must hold no entry twice."""
    offsets, indices = get(result.offsets), get(result.indices)
    rows = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    images = np.zeros((len(indices), 3), int) if result.images is None else get(result.images)
    found = set(zip(rows.tolist(), indices.tolist(), map(tuple, images.tolist())))
    assert len(found) == len(indices)
    return found


def cell_of(points, side, cells):
    """Each point's cell in a periodic cube."""
    coordinates = np.floor(np.asarray(points, float) / side * cells).astype(int) % cells
    return coordinates @ cells ** np.arange(coordinates.shape[1])


def cell_order(points, side, cells):
    return np.argsort(cell_of(points, side, cells), kind="stable")


def random_lists(rng, count, list_count):
    """`next` and `heads` from 0 and ending in -1, with the offsets and nodes that they were made from."""
    nodes = rng.permutation(count)
    offsets = np.array([0, *sorted(rng.integers(0, count + 1, list_count - 1)), count])
    next, heads = np.full(count, -1), np.full(list_count, -1)
    for number, members in enumerate(np.split(nodes, offsets[1:-1])):
        if len(members):
            heads[number], next[members[:-1]] = members[0], members[1:]
    return next, heads, offsets, nodes
