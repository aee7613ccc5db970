"""The energy surface: heights on a grid, and how much of each place the cells cover."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter, label, map_coordinates

_BANDWIDTHS = 0.024, 0.037  # as shares of the grid's width, for many cells and for few
_LEAST_NEAR, _LEAST_OF_MEDIAN = 4, 0.1  # An outlier has fewer cells near it than both, itself included.
_LEAST_SHARE = 0.002  # of the cells, for a population apart from the rest
_LEAST_DENSITY = 0.2  # in large data, ground needs this share of the density of evenly spread cells


@dataclass(frozen=True)
class Surface:
    """Values on an evenly spaced, square grid. Rows follow `y` and columns follow `x`."""

    x: np.ndarray
    y: np.ndarray
    energy: np.ndarray
    support: np.ndarray  # 1 among the cells, falling to 0 away from them

    @classmethod
    def over(cls, cells: np.ndarray, energy: Callable[[np.ndarray], np.ndarray], *, size: int, margin: float) -> Self:
        """Evaluate `energy` on a grid around the cells' positions, with a `margin` relative to their range."""
        low, high = cells.min(axis=0), cells.max(axis=0)
        extent = np.maximum(high - low, 0.25 * np.max(high - low))
        x, y = ((low + high) / 2 + np.linspace(-0.5 - margin, 0.5 + margin, size)[:, None] * extent).T.copy()
        heights = energy(np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)).reshape(size, size)
        bandwidth = float(np.clip(1.3 / np.sqrt(len(cells)), *_BANDWIDTHS))
        surface = cls(x, y, heights, np.ones_like(heights))
        # Outliers say nothing about the ground around them, so they get neither a lobe of it nor an island.
        near = surface._cells_near(cells, bandwidth)[surface.nodes(cells)]
        cells = cells[near >= min(_LEAST_NEAR, _LEAST_OF_MEDIAN * np.median(near))]
        island = label(surface.supported_by(cells, bandwidth).covered)[0][surface.nodes(cells)]
        sizes = np.bincount(island)
        is_kept = sizes >= min(max(3, _LEAST_SHARE * len(cells)), float(sizes.max()))
        return surface.supported_by(cells[is_kept[island]], bandwidth)

    def supported_by(self, cells: np.ndarray, bandwidth: float) -> Self:
        """Set the support from a Gaussian kernel density of the cells. `bandwidth` is relative to the grid's width."""
        cells_near = self._cells_near(cells, bandwidth)
        enough = min(max(1, _LEAST_DENSITY * 2 * np.pi * bandwidth**2 * len(cells)), cells_near.max())
        return replace(self, support=-np.expm1(-2 * cells_near / enough))

    @property
    def points(self) -> np.ndarray:
        """The grid's nodes (nodes × 2), in the order of ``energy.ravel()``."""
        return np.stack(np.meshgrid(self.x, self.y), axis=-1).reshape(-1, 2)

    @property
    def step(self) -> np.ndarray:
        """The grid's spacing in x and y."""
        return np.array([self.x[1] - self.x[0], self.y[1] - self.y[0]])

    @property
    def covered(self) -> np.ndarray:
        """Which nodes have cells near them."""
        return self.support >= 0.5

    @property
    def occupied(self) -> np.ndarray:
        """Which nodes lie among the cells, without the margin that `covered` has."""
        return self.support >= 0.9 * self.support.max()

    def nodes(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Find the row and column of the node nearest to each position."""
        rows, columns = np.rint(self._indices(points)).astype(int).clip(0, len(self.x) - 1)
        return rows, columns

    def height(self, points: np.ndarray) -> np.ndarray:
        """Interpolate the energy at any positions (n × 2)."""
        return self.interpolate(self.energy, points)

    def lifted(self, points: np.ndarray) -> np.ndarray:
        """Add the height to positions (… × 2). The NaN that marks a gap in a line stays one."""
        heights = self.height(np.nan_to_num(points).reshape(-1, 2)).reshape(*points.shape[:-1], 1)
        return np.concatenate([points, np.where(np.isnan(points).any(axis=-1, keepdims=True), np.nan, heights)], -1)

    def interpolate(self, values: np.ndarray, points: np.ndarray, order: int = 3) -> np.ndarray:
        """Evaluate a spline through values on the grid, which is level beyond the edge."""
        return map_coordinates(values, self._indices(points), order=order, mode="nearest")

    def resampled(self, size: int) -> Self:
        """Put the same surface on a grid of another size."""
        x, y = (np.linspace(axis[0], axis[-1], size) for axis in (self.x, self.y))
        points = replace(self, x=x, y=y).points
        energy, support = (self.interpolate(v, points).reshape(size, size) for v in (self.energy, self.support))
        return type(self)(x, y, energy, support.clip(0, 1))

    def _cells_near(self, cells: np.ndarray, bandwidth: float) -> np.ndarray:
        """Count the cells around each node, with a Gaussian weight that is 1 at the node itself."""
        shape = self.energy.shape
        counts = np.bincount(np.ravel_multi_index(self.nodes(cells), shape), minlength=self.energy.size)
        sd = bandwidth * np.sqrt(np.ptp(self.x) * np.ptp(self.y)) / self.step[::-1]
        return 2 * np.pi * sd.prod() * gaussian_filter(counts.reshape(shape).astype(float), sd, mode="constant")

    def _indices(self, points: np.ndarray) -> np.ndarray:
        return ((points - [self.x[0], self.y[0]]) / self.step).T[::-1]
