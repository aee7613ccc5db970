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

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit
from sklearn.utils import gen_batches

from .._flow import Chain
from .._numerics import NEGLIGIBLE
from ._profiles import Profiles

_TERMS = 2
_ROUNDS = 7
_COMPONENTS = 128
_PAIRS_AT_ONCE = 2**15  # of a source and a target; so many stay in the cache
_OBSERVATIONS = 1.5  # independent ones in a profile, for each way in which the genes change
_LEAST_LAG = 0.3  # of the time in which a typical gene changes by its SD
_LEAST_FIT = 0.25  # the R² at which a term is as likely as none
_MODEL_ERROR = 0.012  # of a profile's variance, so that more cells do not make any model look wrong
_ACCEPTABLE_MISFIT, _SHARPNESS = 1.8, 24.0  # the residual variance, over the noise, at which both models count alike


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
    variance = np.einsum("ij,ij->j", y, y)
    # Profiles are smooth, so a few principal components hold nearly all of them, and the products are quicker there.
    components = np.linalg.eigh(y @ y.T)[1][:, -_COMPONENTS:].T
    x, slopes, y = components @ x, components @ slopes, components @ y
    beyond = np.maximum(variance - np.einsum("ij,ij->j", y, y), 0)
    terms = _Terms.of(x, slopes, _OBSERVATIONS * profiles.n_signal, profiles.noise)
    with np.errstate(divide="ignore"):
        log_allowed = np.log(allowed)

    popularity, fitted = np.full(x.shape[1], 1 / x.shape[1], np.float32), np.zeros((_TERMS, *y.shape), np.float32)
    width = max(_PAIRS_AT_ONCE // x.shape[1], 64)
    for _ in range(_ROUNDS):
        effect, inclusion = np.zeros((2, x.shape[1], y.shape[1]), np.float32)
        for targets in gen_batches(y.shape[1], width):
            log_prior = log_allowed[..., targets] + np.log(popularity)[:, None]
            for term in range(_TERMS):
                residual = y[:, targets] - fitted[..., targets].sum(axis=0) + fitted[term, :, targets]
                posterior, beta, fitted[term, :, targets] = terms.fit(residual, beyond[targets], log_prior)
                effect[:, targets] += posterior * beta
                inclusion[:, targets] += posterior
        unexplained = np.square(y - fitted.sum(axis=0)).sum(axis=0) + beyond
        misfits = unexplained / (profiles.noise + _MODEL_ERROR * variance) + 1e-9
        misfit = float(np.exp(np.average(np.log(misfits), weights=inclusion.sum(axis=0) * variance + 1e-12)))
        trust = float(expit(_SHARPNESS * np.log(_ACCEPTABLE_MISFIT / misfit))) if given is None else given
        counts = inclusion.sum(axis=1) + 1e-12
        popularity = (trust * counts + (1 - trust) * counts.mean()).astype(np.float32)
        popularity /= popularity.sum()
    return effect * allowed.any(axis=0), popularity, trust


class _Terms(NamedTuple):
    """The term of each source. Its slope is made orthogonal to its level, so a fit is two dot products."""

    levels: np.ndarray  # components × sources, of length 1
    slopes: np.ndarray  # likewise
    level_length: np.ndarray  # sources × 1, like the next two
    overlap: np.ndarray  # the part of the level that was taken out of the slope
    least_lag: np.ndarray  # in the units of `slopes`
    n_observations: float
    noise: float

    @classmethod
    def of(cls, x: np.ndarray, slopes: np.ndarray, n_observations: float, noise: float) -> Self:
        level_length = np.linalg.norm(x, axis=0) + 1e-9
        levels = x / level_length
        overlap = np.sum(levels * slopes, axis=0)
        slopes = slopes - levels * overlap
        length = np.linalg.norm(slopes, axis=0) + 1e-9
        least_lag = _LEAST_LAG * np.linalg.norm(level_length) / np.linalg.norm(length) * length
        per_source = level_length[:, None], (overlap / length)[:, None], least_lag[:, None]
        return cls(levels, slopes / length, *per_source, n_observations, noise)

    def fit(self, y: np.ndarray, beyond: np.ndarray, log_prior: np.ndarray) -> tuple[np.ndarray, ...]:
        """Explain each target by one term. Give each source's posterior probability and β, and the mean fit."""
        total = np.einsum("ij,ij->j", y, y) + beyond + self.noise
        on_level, on_slope = self.levels.T @ y, self.slopes.T @ y
        beta = (on_level - on_slope * self.overlap) / self.level_length
        left = np.maximum(total - on_level**2 - on_slope**2, self.noise / 2)
        # The z score of the lag over the least lag. The logistic function stands in for the normal CDF.
        z = (-on_slope * np.sign(beta) - self.least_lag * np.abs(beta)) * np.sqrt(self.n_observations / left)
        log_lagging = np.minimum(1.7 * z, 0) - np.log(1 + np.exp(np.maximum(-1.7 * np.abs(z), NEGLIGIBLE)))
        evidence = self.n_observations / 2 * np.log(total * (1 - _LEAST_FIT) / left) + log_lagging
        evidence += np.where(beta > 0, *log_prior)
        best = evidence.max(axis=0, initial=0)  # no term at all has the evidence 0
        posterior = np.exp(np.maximum(evidence - best, NEGLIGIBLE / 2))
        posterior /= posterior.sum(axis=0) + np.exp(np.maximum(-best, NEGLIGIBLE / 2))
        return posterior, beta, self.levels @ (posterior * on_level) + self.slopes @ (posterior * on_slope)
