"""Find the edges of a spanning tree that cross empty space."""

import numpy as np

_CLOSE_NEIGHBOUR = 5
_WIDE, _NOTABLE = 1.25, 0.5  # in neighbourhood diameters
_SEPARATED = 5.5  # in SDs of the cells along the edge


def find_gaps(tree: np.ndarray, landmarks: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Mark each edge that is wider than a neighbourhood, or whose two sides stay far apart along it.

    `neighbours` is landmarks × nearest cells × dimensions, nearest first. The first test finds even a small group.
    The second sees through noise in other dimensions, which inflates a neighbourhood.
    """
    radii = np.linalg.norm(neighbours - neighbours[:, :1], axis=2)
    radius = np.maximum(np.sort(radii, axis=1)[:, : _CLOSE_NEIGHBOUR + 1].max(axis=1), np.median(radii.max(axis=1)))
    steps = landmarks[tree[0]] - landmarks[tree[1]]
    width, diameter = np.linalg.norm(steps, axis=1), radius[tree].sum(axis=0)
    gap = width > _WIDE * diameter
    for edge in np.flatnonzero(~gap & (width > _NOTABLE * diameter)):
        along = neighbours[tree[:, edge]] @ (steps[edge] / width[edge])
        allowance = 1 + 3 / neighbours.shape[1]  # an SD from a few cells may be small by chance
        gap[edge] = width[edge] > _SEPARATED * allowance * along.std(axis=1, ddof=1).mean()
    return gap
