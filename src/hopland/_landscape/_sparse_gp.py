"""Sparse Gaussian-process regression from the plane, the likelihood of the GP-LVM."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.spatial.distance import cdist

JITTER = 1e-6  # relative to the kernel's variance


class Bound(NamedTuple):
    """A lower bound on the log marginal likelihood, and its gradients."""

    value: float
    d_points: np.ndarray
    d_inducing: np.ndarray
    d_log_scales: np.ndarray  # variance, length scale, noise


def rbf(a: np.ndarray, b: np.ndarray, length_scale: float) -> np.ndarray:
    """Squared-exponential kernel of unit variance."""
    return np.exp(cdist(a, b, "sqeuclidean") * (-0.5 / length_scale**2))


@dataclass(frozen=True)
class SparseGP:
    """Independent outputs that share an RBF kernel, Gaussian noise and inducing points (Titsias 2009)."""

    inducing: np.ndarray
    variance: float
    length_scale: float
    noise: float

    def weights(self, points: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Solve for the matrix that gives the posterior mean at `p` as ``rbf(p, inducing) @ weights``."""
        cross = rbf(self.inducing, points, self.length_scale)
        precision = cross @ cross.T + self._prior() * (self.noise / self.variance)
        return cho_solve((cholesky(precision, lower=True), True), cross @ y)

    def posterior_variance(self, points: np.ndarray, at: np.ndarray) -> np.ndarray:
        """Give the variance of an output, without noise, at the positions `at` after it was seen at `points`."""
        prior, (cross, new) = self._prior(), (rbf(self.inducing, each, self.length_scale) for each in (points, at))
        precision = prior + cross @ cross.T * (self.variance / self.noise)
        explained = np.linalg.solve(prior, new) - np.linalg.solve(precision, new)
        return self.variance * (1 - np.sum(new * explained, axis=0))

    def bound(self, points: np.ndarray, y: np.ndarray) -> Bound:
        """Σ_d log N(y_d | 0, Q + noise I) − tr(K − Q) / (2 noise), with Q the Nyström approximation of K."""
        (n, d), identity = y.shape, np.eye(len(self.inducing))
        ratio = self.variance / self.noise
        prior, cross = self._prior(), rbf(self.inducing, points, self.length_scale)
        whiten = solve_triangular(cholesky(prior, lower=True), identity, lower=True)
        features = whiten @ cross
        gram = ratio * (features @ features.T)
        root = cholesky(identity + gram, lower=True)
        covariance = cho_solve((root, True), identity)
        mean = ratio * covariance @ (features @ y)
        residual = y - features.T @ mean
        misfit, size = np.sum(residual**2) / self.noise, np.sum(mean**2) / self.variance
        lost = n * ratio - np.trace(gram)
        log_det = n * np.log(2 * np.pi * self.noise) + 2 * np.log(np.diag(root)).sum()
        value = -0.5 * (d * log_det + misfit + size + d * lost)

        # Gradients with respect to the logarithms of the two kernel matrices' entries.
        shrunk = identity - covariance
        weights = whiten.T @ mean
        d_cross = cross * ((d * ratio * whiten.T @ shrunk) @ features + (weights / self.noise) @ residual.T)
        d_prior = 0.5 * prior * (d * whiten.T @ (shrunk - gram) @ whiten - weights @ weights.T / self.variance)
        z, scale = self.inducing, self.length_scale**2
        d_points = (d_cross.T @ z - d_cross.sum(0)[:, None] * points) / scale
        d_inducing = (
            d_cross @ points - d_cross.sum(1)[:, None] * z + 2 * (d_prior @ z - d_prior.sum(1)[:, None] * z)
        ) / scale
        d_variance = 0.5 * (size - d * (np.trace(shrunk) + lost))
        d_length = -np.sum(d_points * points) - np.sum(d_inducing * z)  # scaling all three changes nothing
        d_noise = 0.5 * (misfit - d * (n - np.trace(shrunk) - lost))
        return Bound(float(value), d_points, d_inducing, np.array([d_variance, d_length, d_noise]))

    def _prior(self) -> np.ndarray:
        return rbf(self.inducing, self.inducing, self.length_scale) + JITTER * np.eye(len(self.inducing))
