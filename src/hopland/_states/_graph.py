"""The neighbour graph of the landmarks, and its spanning tree."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

SHORTEST_EDGE = 1e-9  # sparse graphs lose an edge of length 0


def spanning_tree(points: np.ndarray) -> np.ndarray:
    """Give the ends (2 × edges) of the Euclidean minimum spanning tree."""
    # A dense input would lose its short edges: SciPy takes values near 0 for absent.
    return np.array(minimum_spanning_tree(sp.csr_array(np.triu(cdist(points, points) + SHORTEST_EDGE, 1))).nonzero())


def neighbour_edges(points: np.ndarray, k: int, bridges: np.ndarray) -> np.ndarray:
    """Join each point to its `k` nearest. `bridges`, such as a spanning tree's edges, join any pieces."""
    apart, k = cdist(points, points), min(k, len(points) - 1)
    joined = apart <= np.partition(apart, k, axis=1)[:, k, None]
    joined[*bridges] = True
    return np.array(np.nonzero(np.triu(joined | joined.T, 1)))


def measured(edges: np.ndarray, points: np.ndarray) -> sp.csr_array:
    """Make the symmetric graph whose edges are as long as they are between these `points`."""
    lengths = np.linalg.norm(points[edges[0]] - points[edges[1]], axis=1).astype(float) + SHORTEST_EDGE
    return sp.csr_array((np.r_[lengths, lengths], np.hstack([edges, edges[::-1]])), shape=(len(points),) * 2)
