"""Geodesic distance from the root, as a stored function of a cell's state."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse.csgraph import dijkstra

from .._numerics import closest, in_tiles, kernel_weights, squared_distances
from .._states import States
from ._stage_order import in_stage_order


@dataclass(frozen=True)
class GeodesicPredictor:
    """d(z) = Σ wⱼ dⱼ / Σ wⱼ, a kernel average of the landmarks' distances dⱼ from the nearest root."""

    landmarks: np.ndarray  # landmarks × dimensions
    distance: np.ndarray  # landmarks
    bridged: np.ndarray  # whether a landmark lies beyond a gap
    roots: np.ndarray  # roots × dimensions
    noise: float  # typical squared distance from a cell to its nearest landmark

    @classmethod
    def fit(cls, states: States, roots: np.ndarray, height: np.ndarray | None = None) -> Self:
        """Measure from the cells `roots` by Dijkstra's algorithm, over ground of the given `height` at each cell."""
        landmarks = states.landmarks
        sources = states.landmark[roots]
        graph = landmarks.graph(None if height is None else states.around_landmarks(height))
        distance = dijkstra(graph, indices=sources, min_only=True).astype(np.float32)
        if starts_in_first_stage(states, roots):
            distance = in_stage_order(distance, states.stage_mass, states.stage_medians)
        return cls(landmarks.points, distance, landmarks.beyond_gaps(sources), states.z[roots], landmarks.noise)

    @property
    def order(self) -> np.ndarray:
        """The landmarks' distances, without ties."""
        return self.distance + np.linspace(1e-7, 2e-7, len(self.distance))

    def predict(self, z: np.ndarray) -> np.ndarray:
        """Each cell's distance from the root."""
        return in_tiles(self._predict, z)

    def is_bridged(self, z: np.ndarray) -> np.ndarray:
        """Whether each cell's path crosses a gap."""
        return self.bridged[closest(z, self.landmarks)] if self.bridged.any() else np.zeros(len(z), bool)

    def _predict(self, z: np.ndarray) -> np.ndarray:
        weights = kernel_weights(squared_distances(z, self.landmarks), self.noise)
        # Averaging alone would leave a root above 0, so the distance falls to 0 within a fraction of the noise.
        root = self.roots[squared_distances(z, self.roots).argmin(axis=1)]
        off_root = np.clip(np.square(z - root).sum(axis=1) / (0.1 * self.noise) - 1e-3, 0, 1)
        return np.einsum("ij,j->i", weights, self.distance) / weights.sum(axis=1) * off_root


def starts_in_first_stage(states: States, roots: np.ndarray) -> bool:
    """Whether there are stages to keep in order. A root from a later stage is a request to meet them in another."""
    return states.times is not None and len(states.stages) > 1 and states.times.stage[roots].min() <= states.stages[0]
