"""What the shape of a trend says: when it peaks, when it sets in, and which genes have one like it."""

import numpy as np
from sklearn.cluster import KMeans

from .._numerics import indicator

_KERNEL_WIDTH = 0.05  # of the whole range
_FEWEST_CELLS = 5


def peaks(grid: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """Give the time at which each curve (genes × grid) is highest; NaN if it is flat."""
    return np.where(_varies(curves), grid[curves.argmax(axis=1)], np.nan)


def onsets(grid: np.ndarray, curves: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """Give the first time at which each curve is half as far from its `baseline` as it ever gets; NaN if it is flat."""
    size = np.abs(curves - baseline)
    return np.where(_varies(curves), grid[(size >= size.max(axis=1, keepdims=True) / 2).argmax(axis=1)], np.nan)


def scaled(curves: np.ndarray) -> np.ndarray:
    """Stretch each row to run from 0 to 1."""
    curves = curves - curves.min(axis=1, keepdims=True)
    return curves / np.maximum(curves.max(axis=1, keepdims=True), np.finfo(np.float32).tiny)


def modules(curves: np.ndarray, times: np.ndarray, n_modules: int) -> np.ndarray:
    """Cluster scaled curves by k-means. Clusters are numbered from 0, in order of the `times` of their peaks."""
    shapes = scaled(curves)
    n_modules = min(n_modules, len(np.unique(shapes.round(3), axis=0)))
    clusters = KMeans(n_modules, n_init=4, random_state=0).fit(shapes)
    return np.argsort(np.argsort(times[clusters.cluster_centers_.argmax(axis=1)], kind="stable"))[clusters.labels_]


def sample_average(
    x: np.ndarray, times: np.ndarray, weights: np.ndarray, sample: np.ndarray, grid: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Smooth one gene by local linear regression at each time of the `grid`, with a standard error between samples.

    The mean is NaN where there are next to no cells, and the error where they are nearly all of one sample.
    """
    members, width = indicator(sample, sample.max() + 1), _KERNEL_WIDTH * np.ptp(grid)
    mean, error = np.full((2, len(grid)), np.nan)
    for point, time in enumerate(grid):
        kernel = weights * np.exp(-0.5 * np.square((times - time) / width))
        if kernel.sum() < _FEWEST_CELLS:
            continue
        kernel /= kernel.sum()
        centre = kernel @ times
        centred, spread = times - centre, kernel @ np.square(times - centre) + np.square(width / 4)
        influence, slope = kernel * (1 + centred * (time - centre) / spread), (kernel * centred) @ x / spread
        mean[point] = influence @ x
        residuals, concentration = influence * (x - kernel @ x - slope * centred), np.square(members @ kernel).sum()
        if concentration < 0.9:
            # A few samples can agree by chance, so the error is at least that of the cells' own noise.
            between = np.square(members @ residuals).sum() / (1 - concentration)
            error[point] = np.sqrt(max(between, residuals @ residuals))
    return mean, error


def _varies(curves: np.ndarray) -> np.ndarray:
    return np.ptp(curves, axis=1) > 1e-6 * np.abs(curves).max(axis=1)
