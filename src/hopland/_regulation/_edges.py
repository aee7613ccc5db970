"""Which gene follows which.

A target j that follows a regulator r after a lag λ has the profile

    xⱼ(t) = β xᵣ(t − λ) ≈ β xᵣ(t) − β λ xᵣ′(t),   λ > 0,

where xᵣ′ is the recent change of r (see `Profiles.slopes`).

Correlation cannot tell r from the other genes that follow it, but the sign of λ can. Each target is a sum of two such
terms, and each term has a posterior over the regulators, as in SuSiE (Wang et al. 2020). All targets share one prior
over the regulators, which is learnt, so a gene that explains many targets wins the close calls.

Real data often fit no such sparse model, and its choices would then be arbitrary. The result is therefore averaged
with a dense model, by how near the sparse one comes to the noise. That is the limit of ridge regression under a
strong prior: the covariance, weighted toward the genes that vary most.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .._flow import Chain
from .._numerics import NEGLIGIBLE
from ._profiles import Profiles

_TERMS = 2
_ROUNDS = 5
_OBSERVATIONS = 1.5  # independent ones in a profile, for each way in which the genes change
_LEAST_LAG = 0.3  # of the time in which a typical gene changes by its SD
_LEAST_FIT = 0.25  # the R² at which a term is as likely as none
_EVEN_PRIOR = 0.3
_MODEL_ERROR = 0.003  # of a profile's variance, so that more cells do not make any model look wrong
_ACCEPTABLE_MISFIT, _SHARPNESS = 2.3, 12.0  # the residual variance, over the noise, at which both models count alike


class Prior(NamedTuple):
    """Edges that are known."""

    source: np.ndarray  # positions among the genes
    target: np.ndarray
    sign: np.ndarray  # 0 where it is not known
    strength: float  # how far other edges, and the other sign, are held back


class RegulationFit(NamedTuple):
    """The regulation as one set of cells shows it."""

    profiles: Profiles
    chain: Chain
    weights: np.ndarray  # sources × genes: the SDs over the flow by which a target moves when the source moves by one
    trust: float  # the sparse model's share in the weights

    def effects(self, sources: np.ndarray) -> np.ndarray:
        """Give the weights in the units of the profiles."""
        return self.weights * self.profiles.spread / self.profiles.spread[sources, None]


def fit_regulation(
    profiles: Profiles, chain: Chain, sources: np.ndarray, prior: Prior | None, trust: float | None = None
) -> RegulationFit:
    """Regress every gene on the `sources`. A resample is noisier than the cells, so it is given their `trust`."""
    root_weight = np.sqrt(profiles.weight).astype(np.float32)[:, None]
    y, spread = profiles.values * root_weight, profiles.spread
    x, slopes = y[:, sources], profiles.slopes(chain)[:, sources] * root_weight
    allowed = _allowed(sources, y.shape[1], prior)
    sparse, popularity, trust = _sparse_model(x, slopes, y, allowed, profiles, trust)
    sd = spread * profiles.scale
    dense = (x * (popularity * sd[sources] / spread[sources] ** 2)).T @ (y * sd**2)
    dense *= np.where(dense > 0, *allowed)
    predicted = x @ dense
    dense *= np.sum(predicted * y) / (np.sum(predicted**2) + 1e-30)
    weights = (trust * sparse + (1 - trust) * dense) * spread[sources, None] / spread
    return RegulationFit(profiles, chain, weights.astype(np.float32), trust)


def _allowed(sources: np.ndarray, n_genes: int, prior: Prior | None) -> np.ndarray:
    """Give the prior weight of activation and of repression: 2 × sources × genes. No gene regulates itself."""
    allowed = np.full((2, len(sources), n_genes), 1 if prior is None else 1 - prior.strength, np.float32)
    if prior is not None:
        row = np.full(n_genes, -1)
        row[sources] = np.arange(len(sources))
        for side, fits in enumerate((prior.sign >= 0, prior.sign <= 0)):
            listed = fits & (row[prior.source] >= 0)
            allowed[side, row[prior.source[listed]], prior.target[listed]] = 1
    allowed[:, np.arange(len(sources)), sources] = 0
    return allowed


def _sparse_model(
    x: np.ndarray, slopes: np.ndarray, y: np.ndarray, allowed: np.ndarray, profiles: Profiles, given: float | None
) -> tuple[np.ndarray, np.ndarray, float]:
    """Give the posterior mean of β, the prior over the sources, and how far the model can be trusted."""
    n_observations, noise = _OBSERVATIONS * profiles.n_signal, profiles.noise
    # Each source's slope is made orthogonal to its level, and both get length 1, so every fit is two dot products.
    x_length = np.linalg.norm(x, axis=0) + 1e-9
    x = x / x_length
    overlap = np.sum(x * slopes, axis=0)
    slopes = slopes - x * overlap
    slope_length = np.linalg.norm(slopes, axis=0) + 1e-9
    slopes = slopes / slope_length
    least_lag = _LEAST_LAG * np.linalg.norm(x_length) / np.linalg.norm(slope_length)

    popularity, fitted = np.full(x.shape[1], 1 / x.shape[1], np.float32), np.zeros((_TERMS, *y.shape), np.float32)
    for _ in range(_ROUNDS):
        effect, inclusion = np.zeros((2, x.shape[1], y.shape[1]), np.float32)
        for term in range(_TERMS):
            residual = y - fitted.sum(axis=0) + fitted[term]
            total = np.einsum("ij,ij->j", residual, residual) + noise
            on_level, on_slope = x.T @ residual, slopes.T @ residual
            beta = (on_level - on_slope * (overlap / slope_length)[:, None]) / x_length[:, None]
            left = np.maximum(total - on_level**2 - on_slope**2, noise / 2)
            # The z score of the lag over the least lag. The logistic function stands in for the normal CDF.
            excess_lag = -on_slope * np.sign(beta) - least_lag * slope_length[:, None] * np.abs(beta)
            z = excess_lag * np.sqrt(n_observations / left)
            evidence = n_observations / 2 * np.log(total * (1 - _LEAST_FIT) / left) - np.logaddexp(0, -1.7 * z)
            weight = np.where(beta > 0, *allowed) * popularity[:, None]
            best = np.max(evidence, axis=0, where=weight > 0, initial=0)
            posterior = np.exp(np.clip(evidence - best, NEGLIGIBLE / 2, 0)) * weight
            posterior /= posterior.sum(axis=0) + np.exp(np.maximum(-best, NEGLIGIBLE / 2))
            fitted[term] = x @ (posterior * on_level) + slopes @ (posterior * on_slope)
            effect += posterior * beta
            inclusion += posterior
        variance = np.einsum("ij,ij->j", y, y)
        misfits = np.square(y - fitted.sum(axis=0)).sum(axis=0) / (noise + _MODEL_ERROR * variance) + 1e-9
        importance = inclusion.sum(axis=0) * variance + 1e-12
        misfit = float(np.exp(np.average(np.log(misfits), weights=importance)))
        trust = float(expit(_SHARPNESS * np.log(_ACCEPTABLE_MISFIT / misfit))) if given is None else given
        counts = inclusion.sum(axis=1) + 1e-12
        popularity = (trust * counts + (1 - trust + _EVEN_PRIOR) * counts.mean()).astype(np.float32)
        popularity /= popularity.sum()
    return effect, popularity, trust
