"""A test of whether genes change along a pseudotime at all."""

import numpy as np
from scipy.stats import beta

from .._cells import Cells
from .._gp import Sums, weighted_sums

_TEST_FUNCTIONS = 5


def trend_pvalues(
    cells: Cells, times: np.ndarray, weights: np.ndarray, covariates: np.ndarray, period: float | None
) -> np.ndarray:
    """Genes × sets: the p-value of an F test on the smoothest few functions of the times' ranks, or of their phase."""
    if period is None:
        # Ranks within each set: a cell alone in a stretch of its lineage would otherwise decide the test.
        position = np.unique(times, return_inverse=True)[1]
        functions, phase = _cosines, np.pi * np.column_stack([_mid_ranks(position, own) for own in weights.T])
    else:
        functions, phase = _harmonics, 2 * np.pi * times / period
    return np.stack([_pvalues(sums) for sums in weighted_sums(cells, functions, phase, weights, covariates)], axis=1)


def _mid_ranks(position: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give the share of the weight that lies before each cell's position, with half of what lies at it."""
    mass = np.bincount(position, weights)
    return ((np.cumsum(mass) - mass / 2) / mass.sum())[position]


def _cosines(phase: np.ndarray) -> np.ndarray:
    return np.cos(phase[:, None] * np.arange(1, _TEST_FUNCTIONS + 1))


def _harmonics(phase: np.ndarray) -> np.ndarray:
    return np.c_[np.cos(phase), np.sin(phase), np.cos(2 * phase), np.sin(2 * phase)]


def _pvalues(sums: Sums) -> np.ndarray:
    values, vectors = np.linalg.eigh(sums.squared_gram)
    kept = values > 1e-9 * sums.n_cells
    freedom = sums.effective_cells - sums.n_covariates
    if not 0 < kept.sum() < freedom:
        return np.ones_like(sums.squares)
    explained = np.square((vectors[:, kept] / np.sqrt(values[kept])).T @ sums.projections).sum(axis=0)
    total = sums.squares * sums.effective_cells / sums.n_cells
    share = np.divide(explained, total, out=np.zeros_like(total), where=total > 0)
    return beta.sf(share, kept.sum() / 2, (freedom - kept.sum()) / 2)
