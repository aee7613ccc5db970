"""A start for the GP-LVM: landmarks, laid flat so as to keep their distances along the data."""

from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path
from scipy.spatial.distance import cdist

from .._numerics import kernel_weights, squared_distances

N_NEIGHBOURS = 4
N_QUICK = 128
N_MEANS_STEPS = 5
N_STRESS_STEPS = 50


def landmarks(points: np.ndarray, n: int) -> np.ndarray:
    """Up to `n` k-means centres, started from far-apart points so that rare states get one and row order is moot."""
    chosen: list[int] = []
    gap = np.sum((points - points.mean(0)) ** 2, axis=1)
    while len(chosen) < n and gap.max() > 0:
        chosen.append(int(gap.argmax()))
        gap = np.minimum(gap if len(chosen) > 1 else np.inf, cdist(points[chosen[-1:]], points, "sqeuclidean")[0])
    centres = points[chosen]
    for _ in range(N_MEANS_STEPS):
        nearest = cdist(points, centres, "sqeuclidean").argmin(1)
        members = np.unique(nearest)[:, None] == nearest
        centres = members @ points / members.sum(1, keepdims=True)
    return centres


def unfold(points: np.ndarray) -> np.ndarray:
    """Positions in the plane (n × 2) whose distances match those along the points' neighbour graph.

    Isomap alone lays a third branch on top of another. Minimising the relative error of the distances
    from several of its views pulls them apart.
    """
    distance = cdist(points, points)
    reach = np.sort(distance, axis=1)[:, min(N_NEIGHBOURS, len(points) - 1), None]
    linked = (distance <= reach) | (minimum_spanning_tree(distance).toarray() > 0)
    geodesic = shortest_path(distance * linked, directed=False)

    centring = np.eye(len(points)) - 1 / len(points)
    variances, axes = np.linalg.eigh(-0.5 * centring @ geodesic**2 @ centring)
    views = (axes * np.sqrt(np.abs(variances)))[:, -3:]
    layouts = [_majorize(views[:, pair], geodesic) for pair in combinations(range(views.shape[1]), 2)]
    return min(layouts, key=lambda fit: fit[1])[0]


def _majorize(layout: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, float]:
    """SMACOF with weights 1 / target²: the layout and its stress."""
    inverse = np.divide(1, target, out=np.zeros_like(target), where=target > 0)
    solve = np.linalg.pinv(np.diag(np.sum(inverse**2, axis=1)) - inverse**2, hermitian=True)
    for _ in range(N_STRESS_STEPS):
        pull = inverse / np.maximum(cdist(layout, layout), 1e-12)
        layout = solve @ (pull.sum(1)[:, None] * layout - pull @ layout)
    return layout, float(np.sum(((cdist(layout, layout) - target) * inverse) ** 2))


def quick_layout(z: np.ndarray) -> np.ndarray:
    """Lay shuffled cells × dimensions flat without a fit: each goes between the unfolded landmarks that it is near."""
    anchors = landmarks(z[:5000], N_QUICK)
    squared = squared_distances(z, anchors)
    spacing = np.sqrt(np.median(squared.min(axis=1)))
    weights = kernel_weights(squared, spacing**2 + 1e-9)
    return weights @ unfold(anchors) / weights.sum(axis=1, keepdims=True) + np.random.default_rng(0).normal(
        0, spacing / 5, (len(z), 2)
    )
