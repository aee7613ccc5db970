"""What moves a cell off the profiles: noise in each gene, the cell's size, and factors that many genes share.

    C = κ (diag(t ω) + ΛΛᵀ).

The first column of Λ is the cell size. The others are principal axes of the residuals, as in probabilistic PCA
(Tipping and Bishop 1999), with each variance shrunk by the Marchenko–Pastur edge, so that a factor fades in as the
cells grow in number. A gene's t is its kurtosis over a normal's, and the overdispersion κ is the largest variance that
the factors leave at any stage. The published model has t = κ = 1 and no factor but the size.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._numerics import noise_edge


@dataclass(frozen=True)
class Noise:
    """Normal noise with covariance diag(ω) + ΛΛᵀ. The first column of Λ is the cell size, equal for all genes."""

    omega: np.ndarray
    loadings: np.ndarray  # genes × factors

    @cached_property
    def score_covariance(self) -> np.ndarray:
        """Covariance of a cell's factor scores, given its residual."""
        return np.linalg.inv(np.eye(self.loadings.shape[1]) + self.loadings.T / self.omega @ self.loadings)

    @cached_property
    def to_scores(self) -> np.ndarray:
        """Genes × factors: takes a residual to its expected scores."""
        return self.loadings / self.omega[:, None] @ self.score_covariance

    def solve(self, rows: np.ndarray) -> np.ndarray:
        """Multiply each row by the inverse covariance."""
        return (rows - rows @ self.to_scores @ self.loadings.T) / self.omega

    def scaled(self, overdispersion: float) -> Self:
        """Multiply the covariance by a number."""
        return type(self)(self.omega * overdispersion, self.loadings * np.sqrt(overdispersion))

    def with_factors(self, axes: np.ndarray, variances: np.ndarray, n_cells: float) -> Self:
        """Add a factor for each axis of the residuals, in units of noise, whose variance is more than chance."""
        excess = variances - noise_edge(len(axes), n_cells)
        factors = np.sqrt(self.omega)[:, None] * axes[:, excess > 0] * np.sqrt(excess[excess > 0])
        return replace(self, loadings=np.hstack([self.loadings, factors]))

    def unexplained(self, variance: np.ndarray, with_scores: np.ndarray) -> np.ndarray:
        """Give what the factors leave of a residual's `variance`, from its covariance `with_scores`."""
        second_moment = self.to_scores.T @ with_scores + self.score_covariance
        return variance - np.sum(self.loadings * (2 * with_scores - self.loadings @ second_moment), axis=1)
