"""The outcome of the variational iterations, with the posterior variance that they leave out put back."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import make_interp_spline

from .._gp import Basis, Regression, Trends
from ._model import Model
from ._noise import Noise
from ._priors import Priors
from ._warp import Modes, Warp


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
    inflation: np.ndarray  # per gene, t κ: the noise variance that the model assumes, over the one that is reported
    modes: Modes


def with_shared_variance(model: Model, warp: Warp, fit: Regression, overdispersion: float) -> Estimate:
    """Add what the mean field misses: the variance of the warp and of the profiles' slopes, which many cells share."""
    grid, priors = model.grid, warp.priors
    shapes, most = warp.modes(grid)[0], model.capture.sd(grid) ** 2
    covariance = np.linalg.inv(warp.curvature(fit.psi, model.noise.omega).precision)
    of_warp, of_slopes = np.sum(shapes @ covariance * shapes, axis=1), 0 * grid
    if not priors.published:
        # Where genes change little, most of the fitted slope is noise, which would pass for information.
        precision, from_error = cell_precision(warp, fit, model.noise)
        extra = np.minimum(from_error / precision**2, model.capture.sd(warp.bins.times) ** 2 - 1 / precision)
        times, extra, counts = (
            v.reshape(warp.basis.n_lineages, -1) for v in (warp.bins.times, extra, warp.bins.counts)
        )
        of_slopes = np.interp(grid, times[0], np.average(extra, axis=0, weights=counts + 1e-9))
    profiles, variance = fit.predict(warp.basis(grid))
    slopes = np.array(np.gradient(profiles.reshape(-1, len(grid), len(fit.psi)), grid, axis=1))
    variance += (slopes**2 * np.minimum(of_warp, most)[:, None]).reshape(variance.shape)
    inflation = overdispersion * priors.tails
    genes = Genes(fit.psi, model.noise.omega / inflation, model.mean + profiles, np.sqrt(variance))
    model = replace(model, shared_variance=np.minimum(of_warp + of_slopes, most))
    return Estimate(model, warp.basis, priors, genes, inflation, warp.modes)


def cell_precision(warp: Warp, fit: Regression, noise: Noise) -> tuple[np.ndarray, np.ndarray]:
    """Give the posterior precision of a cell in each bin, and how much of it errors in the slopes would supply."""
    rotated = warp.basis.with_slopes(warp.bins.times, warp.bins.lineages)[1] @ fit.rotation
    slopes = rotated @ fit.weights
    precision = np.sum(noise.solve(slopes) * slopes, axis=1) + warp.capture.sd(warp.bins.times) ** -2
    return precision, np.square(rotated) @ fit.gain.sum(axis=1)
