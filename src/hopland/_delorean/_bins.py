"""Cells summed at the points of the profiles where they sit: all that the profiles need to know of them."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from .._gp import Normal, Regression


class Level(NamedTuple):
    """The posterior of each profile's level."""

    mean: np.ndarray
    variance: np.ndarray
    precision: np.ndarray  # from the data alone
    trade: np.ndarray  # axes × genes: how far the weights fall as the level rises by 1


@dataclass(frozen=True)
class Bins:
    """Sufficient statistics, with one bin for each pseudotime on each lineage."""

    times: np.ndarray
    lineages: np.ndarray
    counts: np.ndarray
    sums: np.ndarray  # bins × genes, centred
    squares: np.ndarray  # per gene, over all cells
    captured: np.ndarray  # the distinct capture times, with NaN for none
    by_capture: np.ndarray  # the counts, as capture times × bins

    def regress(self, features: np.ndarray, psi: np.ndarray, omega: np.ndarray) -> Regression:
        """Regress on the basis functions at the bins."""
        weighted = features * np.sqrt(self.counts)[:, None]
        return Regression.of(weighted.T @ weighted, features.T @ self.sums, self.squares, self.counts.sum(), psi, omega)

    def reproject(self, features: np.ndarray, fit: Regression) -> Regression:
        """Regress as `fit` did on other sums in the same bins, reusing its eigendecomposition."""
        return replace(fit, projections=fit.rotation.T @ (features.T @ self.sums), squares=self.squares)

    def centred(self, features: np.ndarray) -> np.ndarray:
        """Take from each function its mean over the cells."""
        return features - self.counts @ features / self.counts.sum()

    def level(self, features: np.ndarray, fit: Regression, prior: Normal) -> Level:
        """Find the posterior of a constant added to each profile, with the profile integrated out."""
        rotated = self.counts @ features @ fit.rotation
        precision = (self.counts.sum() - rotated**2 @ fit.gain) / fit.omega
        gradient = (self.sums.sum(axis=0) - rotated @ fit.weights) / fit.omega
        variance = 1 / (precision + prior.sd**-2)
        return Level(variance * (gradient + prior.mean / prior.sd**2), variance, precision, fit.gain * rotated[:, None])

    def less(self, offset: np.ndarray) -> Self:
        """Take a constant from each gene."""
        squares = self.squares - 2 * offset * self.sums.sum(axis=0) + self.counts.sum() * offset**2
        return replace(self, sums=self.sums - self.counts[:, None] * offset, squares=squares)
