"""Profiles of any genes along a given pseudotime.

    x = (covariates) + f(τ) + ε,    f ~ GP(0, ψK),    ε ~ N(0, ω / weight).

The covariates are regressed out first. Each gene's ψ and ω are their posterior modes under wide log-normal priors.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.interpolate import make_interp_spline

from .._cells import Cells
from ._kernel import Basis
from ._regression import Normal, Regression
from ._sums import Sums, weighted_sums

_GRID_POINTS = 200
_STORED_VALUES = 7_500_000  # with their SDs they take 60 MB
_FEWEST_POINTS = 28  # a basis has at least as many knots, so a spline through them restores the profile
_TAIL_SHARE, _TAIL_CELLS = 0.01, 20  # the cells at each end that are too few to carry a profile: the fewer of the two
_GENES_AT_ONCE = 8_000
_TUNING_STEPS = 12
_PRIOR_SD = 3.0  # of log ψ and log ω about the gene's variance; under a flat prior, ψ falls to 0 and the band closes


@dataclass(frozen=True)
class Trends:
    """Posterior profiles, for each set of weights on the cells."""

    mean: np.ndarray  # genes × sets × grid
    sd: np.ndarray
    psi: np.ndarray  # genes × sets
    omega: np.ndarray


def profile_grid(times: np.ndarray, period: float | None, n_profiles: int = 1, n_knots: int = 0) -> np.ndarray:
    """Give the times at which profiles are reported: the range of `times`, or one period around their middle.

    There are 200, or fewer if so many profiles would swamp the file, but one for each of the basis's knots.
    """
    n_points = min(max(_STORED_VALUES // n_profiles, _FEWEST_POINTS, n_knots), _GRID_POINTS)
    if period is None:
        return np.linspace(np.nanmin(times), np.nanmax(times), n_points)
    return (np.nanmin(times) + np.nanmax(times)) / 2 + period * np.linspace(-0.5, 0.5, n_points)


def refined(grid: np.ndarray, inside: np.ndarray, curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut curves (… × grid) to the points `inside`, and restore the full resolution by a cubic spline."""
    if len(grid) >= _GRID_POINTS:
        return grid[inside], curves[..., inside]
    fine = np.linspace(grid[0], grid[-1], _GRID_POINTS)
    fine = fine[np.interp(fine, grid, inside) > 0.5]
    return fine, curves @ make_interp_spline(grid, np.eye(len(grid)))(fine).T.astype(curves.dtype)


def support(grid: np.ndarray, times: np.ndarray, weights: np.ndarray, period: float | None) -> np.ndarray:
    """Tell for each column of `weights` which grid points lie between its earliest and latest cells."""
    if period is not None:
        return np.ones((weights.shape[1], len(grid)), bool)
    point = np.searchsorted(grid, times).clip(max=len(grid) - 1)
    mass = np.array([np.bincount(point, column, len(grid)) for column in weights.T])
    after = np.cumsum(mass, axis=1)
    tail = np.minimum(_TAIL_SHARE * after[:, -1:], _TAIL_CELLS)
    return (after > tail) & (after - mass < after[:, -1:] - tail)


def smooth(
    cells: Cells,
    times: np.ndarray,
    weights: np.ndarray,
    covariates: np.ndarray,
    basis: Basis,
    grid: np.ndarray,
    batches: sp.csr_array | None = None,
) -> Trends:
    """Regress each gene on `times`, once for each column of `weights`, at the average of `covariates` and `batches`."""
    parts = [_smooth(sums, basis(grid)) for sums in weighted_sums(cells, basis, times, weights, covariates, batches)]
    return Trends(*(np.stack(part, axis=1) for part in zip(*parts, strict=True)))


def smooth_sample(cells: Cells, rows: np.ndarray, *design: Any) -> Trends:
    """Run `smooth` on some rows alone, to which the `design` belongs."""
    chunks = np.array_split(np.arange(cells.n_genes), -(-cells.n_genes // _GENES_AT_ONCE))
    parts = [vars(smooth(Cells.of(cells.genes(genes).take(rows)), *design)).values() for genes in chunks]
    return Trends(*map(np.concatenate, zip(*parts, strict=True)))


def _smooth(sums: Sums, features: np.ndarray) -> tuple[np.ndarray, ...]:
    features = features - sums.gram[0, -features.shape[1] :] / sums.n_cells
    sums = sums.without(len(sums.gram) - features.shape[1])
    varies = sums.squares > 0
    variance = np.where(varies, sums.squares / sums.n_cells, 1)
    n_cells, prior = max(sums.n_cells - sums.n_removed, 1), Normal(np.log(variance), _PRIOR_SD)
    # The slight excess keeps ω above rounding error for a gene that follows time exactly.
    fit = Regression.of(sums.gram, sums.projections, variance * sums.n_cells * (1 + 1e-6), n_cells, variance, variance)
    fit = fit.tuned(prior, prior, _TUNING_STEPS)
    mean, posterior_variance = fit.predict(features)
    sd = np.sqrt(posterior_variance + fit.omega / sums.n_cells)
    profiles = ((sums.mean + mean * varies).T.astype(np.float32), (sd * varies).T.astype(np.float32))
    return *profiles, fit.psi * varies, fit.omega * varies
