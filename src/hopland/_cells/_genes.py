"""Which genes tell most about the state of a cell."""

import numpy as np
from scipy.ndimage import median_filter
from scipy.stats import rankdata

from .._numerics import Axes, column_sds, principal_axes
from ._moments import Moments

_N_AXES = 20
_SIMILAR_GENES = 101


def varying(moments: Moments) -> np.ndarray:
    """Which genes are neither constant nor seen in just one cell."""
    n_cells, mean, variance = moments.counts.sum(), moments.mean, moments.variance
    # With one non-zero value v, the mean is v/n and the variance is v²/n.
    return (variance > 1e-11 * mean**2) & ~np.isclose(variance, n_cells * mean**2, rtol=1e-6, atol=0)


def share_of_time(moments: Moments, stage: np.ndarray) -> np.ndarray:
    """Share of each gene's variance that lies between stages, given the `stage` of each group (−1: none)."""
    return moments.between(stage) / moments.variance if (stage >= 0).any() else np.zeros_like(moments.within)


def most_variable(moments: Moments, stage: np.ndarray, n_genes: int) -> np.ndarray:
    """Make a first cut, from the moments alone, by the best of a gene's ranks in variance, dispersion and time.

    Dispersion is the variance over that of genes with a similar mean. It finds the markers of rare states.
    """
    by_mean, log_variance = np.argsort(moments.mean, kind="stable"), np.log(moments.variance)
    dispersion = np.empty_like(log_variance)
    dispersion[by_mean] = log_variance[by_mean] - median_filter(log_variance[by_mean], _SIMILAR_GENES, mode="nearest")
    # The dispersion of a gene that is seldom seen is itself noisy.
    scores = log_variance, dispersion * np.sqrt(moments.variance), share_of_time(moments, stage)
    rank = rankdata(scores, "min", axis=1).max(axis=0)
    return np.sort(np.lexsort((-log_variance, -rank))[:n_genes])


def main_axes(sample: np.ndarray) -> tuple[Axes, np.ndarray]:
    """Give the principal axes of cells × genes, with each gene in its SDs, and the cells' scores on them."""
    sd = column_sds(sample, sample.mean(axis=0))
    standardised = sample / np.where(sd > 0, sd, 1)
    axes = principal_axes(standardised, _N_AXES)
    return axes, standardised @ axes.loadings - axes.centre @ axes.loadings


def informative_genes(axes: Axes, of_time: np.ndarray | float = 0.0) -> np.ndarray:
    """Rank the genes of the `main_axes`, the best first.

    A gene scores by the share of its variance that it has in common with other genes, plus the share `of_time`.
    Variance alone would favour noisy, highly expressed genes.
    """
    signal = slice(axes.n_signal)
    shared = axes.loadings[:, signal] ** 2 @ np.maximum(axes.variance[signal] - axes.noise, 0)
    return np.argsort(-(shared + of_time), kind="stable")
