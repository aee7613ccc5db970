"""Lay landmarks flat so as to keep their geodesic distances, by stress majorization (SMACOF; de Leeuw 1977).

The stress is Σ (‖xᵢ − xⱼ‖ − dᵢⱼ)² / dᵢⱼ², where d is the distance along a neighbour graph.
"""

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path
from scipy.spatial.distance import cdist

from .._numerics import kernel_weights, squared_distances

_N_NEIGHBOURS = 4
_N_MEANS_STEPS = 5
_N_STRESS_STEPS = 30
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
    layout, with that circle cut open opposite the furthest point.
    """
    geodesic, root = _geodesic_distances(points), pseudotime.argmin()
    free, radius = _free_layout(geodesic), geodesic[root]
    offset = (free - free[root]) @ [1, 1j]
    angle = np.angle(offset * offset[radius.argmax()].conjugate())
    y = -radius.max() * (pseudotime - pseudotime.min()) / (np.ptp(pseudotime) or 1)
    # Only the part of a distance that does not lead away from the root is sideways, so an unbranched path is vertical.
    sideways = np.maximum(geodesic**2 - (radius - radius[:, None]) ** 2, 0)
    return _least_stress(np.column_stack([angle * radius, y]), np.sqrt(sideways + (y - y[:, None]) ** 2), n_free=1)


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
    """Start from the first two Isomap axes (Tenenbaum et al. 2000)."""
    centring = np.eye(len(geodesic)) - 1 / len(geodesic)
    variances, axes = np.linalg.eigh(-0.5 * centring @ geodesic**2 @ centring)
    return _least_stress((axes * np.sqrt(np.abs(variances)))[:, -2:], geodesic, n_free=2)


def _least_stress(layout: np.ndarray, target: np.ndarray, n_free: int) -> np.ndarray:
    """Improve the first `n_free` coordinates of a layout, in place."""
    inverse = np.divide(1, target, out=np.zeros_like(target), where=target > 0)
    inverse_laplacian = np.linalg.pinv(np.diag(np.sum(inverse**2, axis=1)) - inverse**2, hermitian=True)
    free = layout[:, :n_free]
    for _ in range(_N_STRESS_STEPS):
        weights = inverse / np.maximum(cdist(layout, layout), 1e-12)
        free[:] = inverse_laplacian @ (weights.sum(1)[:, None] * free - weights @ free)
    return layout
