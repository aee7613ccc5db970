"""Lay landmarks flat so as to keep their geodesic distances, by stress majorization (SMACOF; de Leeuw 1977).

The stress is Σ (‖xᵢ − xⱼ‖ − dᵢⱼ)² / dᵢⱼ², where d is the distance along a neighbour graph.
"""

from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path
from scipy.spatial.distance import cdist

from .._numerics import kernel_weights, squared_distances

_N_NEIGHBOURS = 4
_N_MEANS_STEPS = 5
_N_STRESS_STEPS = 30
_N_CUTS = 8
_QUICK_CELLS, _QUICK_LANDMARKS = 5000, 128


def landmarks(points: np.ndarray, n: int) -> np.ndarray:
    """Find up to `n` k-means centres. Farthest-point seeds give rare states a centre, in any order of the rows."""
    chosen: list[int] = []
    gap = np.sum((points - points.mean(0)) ** 2, axis=1)
    while len(chosen) < n and gap.max() > 0:
        chosen.append(int(gap.argmax()))
        gap = np.minimum(gap if len(chosen) > 1 else np.inf, cdist(points[chosen[-1:]], points, "sqeuclidean")[0])
    centres = points[chosen]
    for _ in range(_N_MEANS_STEPS):
        nearest = cdist(points, centres, "sqeuclidean").argmin(1)
        members = np.unique(nearest)[:, None] == nearest
        centres = members @ points / members.sum(1, keepdims=True)
    return centres


def layered_layout(points: np.ndarray, pseudotime: np.ndarray) -> np.ndarray:
    """Give positions (n × 2) in which y falls with the pseudotime and only x is fitted.

    Branches cannot pass one another along x. So they start in the order in which they surround the root in the free
    layout, and that circle is cut open at several places to find the best.
    """
    geodesic, root = _geodesic_distances(points), pseudotime.argmin()
    free, radius = _free_layout(geodesic), geodesic[root]
    angle = np.angle((free - free[root]) @ [1, 1j])
    y = -radius.max() * (pseudotime - pseudotime.min()) / (np.ptp(pseudotime) or 1)
    cuts = angle[radius.argmax()] + 2 * np.pi * (np.arange(_N_CUTS) + 0.5) / _N_CUTS
    starts = [np.column_stack([((angle - cut) % (2 * np.pi) - np.pi) * radius, y]) for cut in cuts]
    # Only the part of a distance that does not lead away from the root is sideways, so an unbranched path is vertical.
    sideways = np.maximum(geodesic**2 - (radius - radius[:, None]) ** 2, 0)
    return _least_stress(starts, np.sqrt(sideways + (y - y[:, None]) ** 2), n_free=1)


def quick_layout(z: np.ndarray) -> np.ndarray:
    """Lay shuffled cells × dimensions flat without a fit. Each cell goes between the landmarks that it is near."""
    centres = landmarks(z[:_QUICK_CELLS], _QUICK_LANDMARKS)
    squared = squared_distances(z, centres)
    spacing = np.sqrt(np.median(squared.min(axis=1)))
    weights = kernel_weights(squared, spacing**2 + 1e-9)
    jitter = np.random.default_rng(0).normal(0, spacing / 5, (len(z), 2))
    return weights @ _free_layout(_geodesic_distances(centres)) / weights.sum(axis=1, keepdims=True) + jitter


def _geodesic_distances(points: np.ndarray) -> np.ndarray:
    distance = cdist(points, points)
    radius = np.sort(distance, axis=1)[:, min(_N_NEIGHBOURS, len(points) - 1), None]
    linked = (distance <= radius) | (minimum_spanning_tree(distance).toarray() > 0)
    return shortest_path(distance * linked, directed=False)


def _free_layout(geodesic: np.ndarray) -> np.ndarray:
    """Start from each pair of the first three Isomap axes, since the first two may lay one branch on another."""
    centring = np.eye(len(geodesic)) - 1 / len(geodesic)
    variances, axes = np.linalg.eigh(-0.5 * centring @ geodesic**2 @ centring)
    isomap = (axes * np.sqrt(np.abs(variances)))[:, -3:]
    return _least_stress([isomap[:, pair] for pair in combinations(range(isomap.shape[1]), 2)], geodesic, n_free=2)


def _least_stress(starts: list[np.ndarray], target: np.ndarray, n_free: int) -> np.ndarray:
    """Improve the first `n_free` coordinates of each start, in place, and give the best result."""
    inverse = np.divide(1, target, out=np.zeros_like(target), where=target > 0)
    inverse_laplacian = np.linalg.pinv(np.diag(np.sum(inverse**2, axis=1)) - inverse**2, hermitian=True)
    for layout in starts:
        free = layout[:, :n_free]
        for _ in range(_N_STRESS_STEPS):
            weights = inverse / np.maximum(cdist(layout, layout), 1e-12)
            free[:] = inverse_laplacian @ (weights.sum(1)[:, None] * free - weights @ free)
    return min(starts, key=lambda layout: np.sum(((cdist(layout, layout) - target) * inverse) ** 2))
