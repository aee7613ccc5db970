"""Landmarks: denoised states that cover the cells, joined into a graph."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import kmeans_plusplus

from .._numerics import closest, group_means, nearest
from ._gaps import find_gaps
from ._graph import measured, neighbour_edges, spanning_tree

_FEWEST_LANDMARKS, _MOST_LANDMARKS = 256, 512
_CELLS_PER_LANDMARK = 20
_EDGES = 1.3  # per landmark, over the square root of their number
_SHIFTS = 2
_LEAST_NEIGHBOURS, _RAREST = 25, 0.003
_CLOCK_STRETCH = 10.0  # With capture times, most of a path's length is the time that it takes.


@dataclass(frozen=True)
class Landmarks:
    """Points in the state space, and the graph among them."""

    points: np.ndarray  # landmarks × dimensions
    has_clock: bool  # whether the last dimension is the clock
    edges: np.ndarray  # 2 × edges
    tree: np.ndarray  # 2 × edges of the minimum spanning tree
    gap: np.ndarray  # for each edge of the tree, whether it crosses empty space
    noise: float  # typical squared distance from a cell to its nearest landmark
    radius: float  # typical radius of the cells that a landmark averages, without the clock

    @classmethod
    def fit(cls, z: np.ndarray, *, has_clock: bool) -> Self:
        """Cover distinct cells × dimensions.

        The seeds come from k-means++ (Arthur and Vassilvitskii 2007), which favours cells far from all earlier seeds,
        and so rare states. Mean shift (Fukunaga and Hostetler 1975) then takes off the noise that would make a path
        zigzag.
        """
        points = z
        n_landmarks = int(np.clip(len(z) // _CELLS_PER_LANDMARK, _FEWEST_LANDMARKS, _MOST_LANDMARKS))
        if len(z) > n_landmarks:
            # scikit-learn would convert float32 again for each seed.
            seeds = kmeans_plusplus(z.astype(float, order="F"), n_landmarks, random_state=0, n_local_trials=1)[1]
            seed = closest(z, z[seeds])
            points = group_means(z, seed, n_landmarks)[np.unique(seed)]
        for _ in range(_SHIFTS):
            neighbours = z[nearest(points, z, n_neighbours(len(z)))[1]]
            points = neighbours.mean(axis=1)
        tree = spanning_tree(points)
        # A neighbourhood spans the same share of the cells however many landmarks stand for them.
        n_edges = int(_EDGES * len(points) / np.sqrt(min(len(z), _MOST_LANDMARKS)))
        stretched = _stretched(points, _CLOCK_STRETCH if has_clock else 1)
        edges = neighbour_edges(stretched, n_edges, spanning_tree(stretched) if has_clock else tree)
        unlabelled = slice(z.shape[1] - has_clock)
        gap = find_gaps(tree, points[:, unlabelled], neighbours[..., unlabelled])
        noise = float(np.median(np.square(z - points[closest(z, points)]).sum(axis=1)))
        radius = np.median(np.square(neighbours - points[:, None])[..., unlabelled].sum(axis=2).mean(axis=1)) ** 0.5
        return cls(points, has_clock, edges, tree, gap, max(noise, 1e-4), max(float(radius), 1e-3))

    @property
    def n_dimensions(self) -> int:
        """Dimensions without the clock."""
        return self.points.shape[1] - self.has_clock

    @property
    def terrain(self) -> np.ndarray:
        """The points in the space in which paths are measured, which has the clock stretched."""
        return _stretched(self.points, _CLOCK_STRETCH if self.has_clock else 1)

    def graph(self, height: np.ndarray | None = None) -> sp.csr_array:
        """Measure the edges, over ground of the given `height` at each landmark.

        Height does not choose the edges, or unrelated states of equal height would become neighbours.
        """
        return measured(self.edges, self.terrain if height is None else np.column_stack([self.terrain, height]))

    def beyond_gaps(self, sources: np.ndarray) -> np.ndarray:
        """Which landmarks the `sources` cannot reach without crossing a gap."""
        piece = connected_components(measured(self.tree[:, ~self.gap], self.points), directed=False)[1]
        return ~np.isin(piece, piece[sources])


def n_neighbours(n_cells: int) -> int:
    """Count the cells that a landmark averages: about 0.6 √n, but no more than the rarest population to be kept."""
    return int(min(1.5 + 0.6 * np.sqrt(n_cells), max(_LEAST_NEIGHBOURS, _RAREST * n_cells)))


def _stretched(points: np.ndarray, factor: float) -> np.ndarray:
    return np.column_stack([points[:, :-1], factor * points[:, -1]]).astype(float)
