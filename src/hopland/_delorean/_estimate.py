"""The outcome of the variational iterations, with the doubt that they leave out put back."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import make_interp_spline

from .._gp import Basis, Regression, Trends
from ._capture import OPT
from ._model import Model
from ._noise import Noise
from ._priors import Priors
from ._warp import Warp, modes


@dataclass(frozen=True)
class Genes:
    """The posterior of the fitted genes."""

    psi: np.ndarray
    omega: np.ndarray
    profiles: np.ndarray  # states × genes
    profile_sd: np.ndarray

    def write_into(self, trends: Trends, columns: np.ndarray, own_grid: np.ndarray, grid: np.ndarray) -> None:
        """Replace the regressions of these genes, which `trends` has at `columns` and on `grid`."""
        trends.psi[columns, 0], trends.omega[columns, 0] = self.psi, self.omega
        for regressed, fitted in ((trends.mean, self.profiles), (trends.sd, self.profile_sd)):
            curves = fitted.T.reshape(len(columns), -1, len(own_grid))
            regressed[columns, -curves.shape[1] :] = make_interp_spline(own_grid, curves, 1, axis=2)(grid)


@dataclass(frozen=True)
class Estimate:
    """A model, with what a sampler needs to carry on from it."""

    model: Model
    basis: Basis
    priors: Priors
    genes: Genes


def with_shared_doubt(model: Model, warp: Warp, fit: Regression) -> Estimate:
    """Add what the mean field misses: the doubt in the warp and in the profiles' slopes, which many cells share."""
    grid, priors, most = model.grid, warp.priors, model.capture.asynchrony.max() ** 2
    shapes = modes(grid, grid[[0, -1]])[0]
    covariance = np.linalg.inv(warp.curvature(fit.psi, model.noise.omega).precision)
    of_warp, of_slopes = np.sum(shapes @ covariance * shapes, axis=1), 0 * grid
    if priors.n_factors:
        # Real profiles are not equally smooth throughout. Where their prior has bent time further from the capture
        # times than chance explains, the bend may be all error.
        bend, by_chance = warp.by_clock_alone(fit.psi, model.noise.omega)
        of_warp += OPT["bend"] * np.maximum(np.square(shapes @ bend) - np.sum(shapes @ by_chance * shapes, axis=1), 0)
        precision, from_error = cell_precision(warp, fit, model.noise, model.overdispersion)
        extra = np.minimum(from_error / precision**2, most - 1 / precision).reshape(-1, len(grid))
        of_slopes = OPT["slopes"] * np.average(extra, axis=0, weights=warp.bins.counts.reshape(extra.shape) + 1e-9)
    profiles, variance = fit.predict(warp.basis(grid))
    slopes = np.array(np.gradient(profiles.reshape(-1, len(grid), len(fit.psi)), grid, axis=1))
    variance += (slopes**2 * np.minimum(of_warp, most)[:, None]).reshape(variance.shape)
    genes = Genes(fit.psi, model.noise.omega / priors.tails, model.mean + profiles, np.sqrt(variance))
    return Estimate(replace(model, shared_variance=np.minimum(of_warp + of_slopes, most)), warp.basis, priors, genes)


def cell_precision(warp: Warp, fit: Regression, noise: Noise, overdispersion: float) -> tuple[np.ndarray, np.ndarray]:
    """Give the posterior precision of a cell in each bin, and how much of it errors in the slopes would supply."""
    rotated = warp.basis.with_slopes(warp.bins.times, warp.bins.lineages)[1] @ fit.rotation
    slopes = rotated @ fit.weights
    precision = np.sum(noise.solve(slopes) * slopes, axis=1) / overdispersion + np.interp(warp.bins.times, warp.capture.stage_times, warp.capture.asynchrony) ** -2
    return precision, np.square(rotated) @ fit.gain.sum(axis=1) / overdispersion
