"""The posterior over expression at each place on the map, and the energy that it leads one to expect."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._numerics import thinned
from ._chart import Decoder
from ._sparse_gp import SparseGP, rbf

_PROBED_CELLS = 256
_LEAST_NOISE = 0.01  # as a share of the variance


@dataclass(frozen=True)
class Posterior:
    """Gaussian-process regression of each gene on position. A gene's prior variance is its variance over the cells."""

    decoder: Decoder  # the posterior mean
    gp: SparseGP  # for a gene of variance 1
    points: np.ndarray
    sd: np.ndarray  # genes

    @classmethod
    def fit(cls, gp: SparseGP, points: np.ndarray, expression: np.ndarray, *, with_trend: bool) -> Self:
        """Keep the kernel's length scale and inducing points, and estimate the noise from the residuals.

        `with_trend` makes the prior mean linear in y, so that empty ground keeps to the level of the cells beside it.
        """
        centre, level = expression.mean(axis=0, dtype=float), points[:, 1].mean()
        y, sd = points[:, 1] - level, expression.std(axis=0, dtype=float)
        slope = y @ expression / (y @ y + 1e-12) * with_trend
        detrended = expression - centre - np.outer(y, slope)
        residual = detrended - rbf(points, gp.inducing, gp.length_scale) @ gp.weights(points, detrended)
        gp = replace(gp, variance=1.0, noise=max(np.mean(residual**2) / np.mean(sd**2), _LEAST_NOISE))
        decoder = Decoder(gp.inducing, gp.length_scale, gp.weights(points, detrended), centre - level * slope, slope)
        return cls(decoder, gp, points, sd)

    def expected_energy(
        self, energy: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Give the function E(m(p)) + κ v(p) of positions p, which approximates the posterior mean of the energy.

        m is the posterior mean. v is the posterior variance over the prior's: near 0 among cells, and 1 far from them.
        κ is the mean rise in energy under noise of the prior's variance. The result is exact for a quadratic energy.
        """
        mean = self.decoder(thinned(self.points, _PROBED_CELLS))
        noise = self.sd * rng.standard_normal(mean.shape)
        rise = max(np.mean(energy(mean + noise) + energy(mean - noise) - 2 * energy(mean)) / 2, 0)
        return lambda at: energy(self.decoder(at)) + rise * self.gp.posterior_variance(self.points, at)
