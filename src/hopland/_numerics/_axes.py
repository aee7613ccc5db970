"""Principal axes, and how many of them stand out from noise."""

from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.utils.extmath import randomized_svd

_ROWS_AT_ONCE = 128


@dataclass(frozen=True)
class Axes:
    """The leading principal axes of a matrix of cells × genes."""

    centre: np.ndarray  # genes
    loadings: np.ndarray  # genes × axes, orthonormal
    variance: np.ndarray  # along each axis
    noise: float  # variance per gene that the signal axes leave
    n_signal: int  # axes above the Marchenko–Pastur edge of that noise; at least 1

    def scores(self, x: np.ndarray) -> np.ndarray:
        """Coordinates of cells along the axes."""
        return (x - self.centre) @ self.loadings


def noise_edge(n_dimensions: int, n_cells: float) -> float:
    """Give the largest variance in any direction that unit white noise shows by chance (Marchenko–Pastur)."""
    return float((1 + np.sqrt(n_dimensions / n_cells)) ** 2)


def leading_axes(centred: np.ndarray, n_axes: int) -> tuple[np.ndarray, np.ndarray]:
    """Variances and loadings (genes × axes) of centred cells, by a randomised SVD that is the same on every run."""
    with config_context(assume_finite=True):
        _, singular, directions = randomized_svd(centred, n_axes, n_iter=3, random_state=0)
    return singular**2 / len(centred), directions.T


def principal_axes(x: np.ndarray, n_axes: int) -> Axes:
    """Find up to `n_axes` axes of `x`. The result is the same on every run."""
    n_cells, n_genes = x.shape
    n_axes = max(1, min(n_axes, n_cells - 1, n_genes))
    centre = x.mean(axis=0)
    centred = x - centre
    variance, loadings = leading_axes(centred, n_axes)
    total = float(np.einsum("ij,ij->", centred, centred)) / n_cells
    # Each axis is held against the noise left after it; half of all directions always count as noise.
    rank = np.arange(1, max(1, min(n_axes, min(n_cells, n_genes) // 2)) + 1)
    noise = np.maximum(total - np.cumsum(variance)[rank - 1], 1e-6 * total) / np.maximum(n_genes - rank, 1)
    n_signal = max(1, int(np.cumprod(variance[rank - 1] > noise_edge(n_genes, n_cells) * noise).sum()))
    return Axes(centre, loadings, variance, float(noise[n_signal - 1]), n_signal)


def column_sds(x: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Give `x.std(axis=0)`, a few rows at a time. A centred copy of all rows would take three times as long."""
    squares = np.zeros(x.shape[1])
    for start in range(0, len(x), _ROWS_AT_ONCE):
        centred = x[start : start + _ROWS_AT_ONCE] - mean
        squares += np.einsum("ij,ij->j", centred, centred)
    return np.sqrt(squares / len(x)).astype(x.dtype)
