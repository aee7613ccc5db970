"""Find the edges of a spanning tree that cross empty space."""

import numpy as np

_WIDE = 1.25  # in neighbourhood diameters
_SEPARATED = 5.5  # in SDs of the cells along the edge


def find_gaps(tree: np.ndarray, landmarks: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Mark each edge that is wider than a neighbourhood, or whose two sides stay far apart along it.

    `neighbours` is landmarks × nearest cells × dimensions, nearest first. The first test finds even a small group.
    The second sees through noise in other dimensions, which inflates a neighbourhood.
    """
    diameter = 2 * np.median(np.linalg.norm(neighbours - neighbours[:, :1], axis=2).max(axis=1))
    steps = landmarks[tree[0]] - landmarks[tree[1]]
    width = np.linalg.norm(steps, axis=1)
    along = np.einsum("sekd,ed->sek", neighbours[tree], steps / (width[:, None] + 1e-12))
    allowance = 1 + 3 / neighbours.shape[1]  # an SD from a few cells may be small by chance
    return width > np.minimum(_WIDE * diameter, _SEPARATED * allowance * along.std(axis=2, ddof=1).mean(axis=0))
