"""The neighbour graph of the landmarks, and its spanning tree."""

import numpy as np
import scipy.sparse as sp

from .._numerics import squared_distances

SHORTEST_EDGE = 1e-9  # sparse graphs lose an edge of length 0


def spanning_tree(points: np.ndarray) -> np.ndarray:
    """Give the ends (2 × edges) of the Euclidean minimum spanning tree, by Prim's algorithm.

    SciPy's would sort the edges between all pairs of points, which takes five times as long.
    """
    apart = squared_distances(points.astype(float), points.astype(float))
    outside = np.ones(len(points), bool)
    reach = np.full(len(points), np.inf)  # from the tree so far
    parent = np.zeros(len(points), int)
    newest = 0
    for _ in range(len(points) - 1):
        outside[newest] = False
        reach[newest] = np.inf
        nearer = outside & (apart[newest] < reach)
        reach[nearer] = apart[newest, nearer]
        parent[nearer] = newest
        newest = int(reach.argmin())
    return np.array([parent[1:], np.arange(1, len(points))])


def neighbour_edges(points: np.ndarray, k: int, bridges: np.ndarray) -> np.ndarray:
    """Join each point to its `k` nearest. `bridges`, such as a spanning tree's edges, join any pieces."""
    apart = squared_distances(points.astype(float), points.astype(float))
    k = min(k, len(points) - 1)
    # Landmarks may coincide, and rounding must not decide between them.
    joined = apart <= np.partition(apart, k, axis=1)[:, k, None] + SHORTEST_EDGE
    joined[*bridges] = True
    return np.array(np.nonzero(np.triu(joined | joined.T, 1)))


def measured(edges: np.ndarray, points: np.ndarray) -> sp.csr_array:
    """Make the symmetric graph whose edges are as long as they are between these `points`."""
    lengths = np.linalg.norm(points[edges[0]] - points[edges[1]], axis=1).astype(float) + SHORTEST_EDGE
    return sp.csr_array((np.r_[lengths, lengths], np.hstack([edges, edges[::-1]])), shape=(len(points),) * 2)
