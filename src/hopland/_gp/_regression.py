"""Gaussian process regression of many genes on the same times, with one eigendecomposition for all.

This is the weight-space view of Rasmussen and Williams (2006, section 2.1).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np


class Normal(NamedTuple):
    """A normal prior."""

    mean: float | np.ndarray
    sd: float


@dataclass(frozen=True)
class Regression:
    """The posterior of w in x = Φw + ε, with w ~ N(0, ψI) and ε ~ N(0, ωI), for each gene.

    The functions are rotated to make ΦᵀΦ diagonal, and so the posterior covariance is diagonal for every gene.
    """

    rotation: np.ndarray  # functions × axes
    spectrum: np.ndarray  # axes × 1: the diagonal of ΦᵀΦ
    projections: np.ndarray  # axes × genes: Φᵀx
    squares: np.ndarray  # xᵀx
    n_cells: float
    psi: np.ndarray
    omega: np.ndarray

    @classmethod
    def of(
        cls,
        gram: np.ndarray,
        projections: np.ndarray,
        squares: np.ndarray,
        n_cells: float,
        psi: np.ndarray,
        omega: np.ndarray,
    ) -> Self:
        """Start from ΦᵀΦ, Φᵀx and xᵀx."""
        spectrum, rotation = np.linalg.eigh(gram)
        return cls(rotation, np.maximum(spectrum, 0)[:, None], rotation.T @ projections, squares, n_cells, psi, omega)

    @cached_property
    def gain(self) -> np.ndarray:
        """Posterior mean of w per unit of Φᵀx, which is also its posterior variance over ω."""
        return 1 / (self.spectrum + self.omega / self.psi)

    @cached_property
    def weights(self) -> np.ndarray:
        """Posterior mean of w, axes × genes."""
        return self.gain * self.projections

    @cached_property
    def freedom(self) -> np.ndarray:
        """How far the data, rather than the prior, decide each weight: 0 to 1."""
        return self.spectrum * self.gain

    @cached_property
    def _misfit(self) -> np.ndarray:
        """The quadratic form xᵀΣ⁻¹x, with Σ = ψΦΦᵀ + ωI."""
        return (self.squares - np.einsum("rg,rg->g", self.projections, self.weights)) / self.omega

    def log_likelihood(self) -> np.ndarray:
        """Log density of each gene under N(0, Σ)."""
        log_volume = np.log1p(self.spectrum * (self.psi / self.omega)).sum(axis=0)
        return -0.5 * (self.n_cells * np.log(2 * np.pi * self.omega) + log_volume + self._misfit)

    def score(self) -> tuple[np.ndarray, np.ndarray]:
        """Differentiate the log likelihood in log ψ and in log ω."""
        by_psi = 0.5 * (np.einsum("rg,rg->g", self.weights, self.weights) / self.psi - self.freedom.sum(axis=0))
        return by_psi, 0.5 * (self._misfit - self.n_cells) - by_psi

    def information(self) -> tuple[np.ndarray, np.ndarray]:
        """Fisher information on log ψ and on log ω."""
        on_psi = 0.5 * np.square(self.freedom).sum(axis=0)
        return on_psi, np.maximum(0.5 * self.n_cells - self.freedom.sum(axis=0) + on_psi, 0)

    def tuned(self, log_psi: Normal, log_omega: Normal | None, steps: int) -> Self:
        """Move ψ, and ω if it has a prior, towards their posterior modes by Fisher scoring."""
        for _ in range(steps):
            scores, information = self.score(), self.information()
            psi = _scoring_step(self.psi, scores[0], information[0], log_psi)
            omega = self.omega if log_omega is None else _scoring_step(self.omega, scores[1], information[1], log_omega)
            self = replace(self, psi=psi, omega=omega)
        return self

    def predict(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Posterior mean and variance of the profiles, times × genes."""
        rotated = features @ self.rotation
        return rotated @ self.weights, np.square(rotated) @ self.gain * self.omega

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Draw w, as functions × genes."""
        return self.rotation @ (self.weights + np.sqrt(self.gain * self.omega) * rng.standard_normal(self.gain.shape))

    def without_factors(self, loadings: np.ndarray, rng: np.random.Generator | None = None) -> Self:
        """Take from Φᵀx what unit normal factors with these `loadings` explain: its mean, or a draw."""
        weighted = loadings.T * (self.gain / self.psi)[:, None]
        precision = np.eye(loadings.shape[1]) + weighted @ loadings
        shift = weighted @ self.projections[..., None]
        if rng is not None:
            noise = rng.standard_normal(shift.shape)
            shift += np.sqrt(self.spectrum[..., None]) * np.linalg.cholesky(precision) @ noise
        return replace(self, projections=self.projections - np.linalg.solve(precision, shift)[..., 0] @ loadings.T)


def _scoring_step(value: np.ndarray, score: np.ndarray, information: np.ndarray, prior: Normal) -> np.ndarray:
    step = (score - (np.log(value) - prior.mean) / prior.sd**2) / (information + prior.sd**-2)
    # Upwards, the scoring step in a variance is exact on the plain scale; on the log scale it would overshoot.
    return value * np.where(step > 0, 1 + step, np.exp(np.clip(step, -2, 0)))
