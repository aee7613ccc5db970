"""The sparse model of regulation, in which a target follows at most two regulators after a lag.

A target j that follows a regulator r after a lag λ has the profile

    xⱼ(t) = β xᵣ(t − λ) ≈ β xᵣ(t) − β λ xᵣ′(t),   λ > 0,

where xᵣ′ is the recent change of r (see `Profiles.slopes`).

Correlation cannot tell r from the other genes that follow it, but the sign of λ can. Each target is a sum of two such
terms, and each term has a posterior over the regulators, as in SuSiE (Wang et al. 2020). All targets share one prior
over the regulators, which is learnt, so a gene that explains many targets wins the close calls.
"""

from typing import NamedTuple, Self

import numpy as np
from sklearn.utils import gen_batches

from .._flow import Chain
from .._numerics import NEGLIGIBLE
from ._profiles import Profiles

_TERMS = 2
_ROUNDS = 7
_COMPONENTS = 128
_PAIRS_AT_ONCE = 2**15  # of a source and a target; so many stay in the cache
_OBSERVATIONS = 1.5  # independent ones in a profile, for each way in which the genes change
_LEAST_LAG = 0.23  # of the time in which a typical gene changes by its SD
_LEAST_FIT = 0.25  # the R² at which a term is as likely as none
_LEAST_INCLUSION = 0.002  # an edge that is less probable is left out, since its weight only echoes the prior
_MODEL_ERROR = 0.005  # of a profile's variance, so that precise data do not make any model look wrong


class LaggedFit(NamedTuple):
    """The sparse model's estimate."""

    effects: np.ndarray  # sources × targets: the posterior mean of β
    misfit: float  # the residual variance, over what the noise of the targets and of their sources would leave


def fit_lagged(
    profiles: Profiles, chain: Chain, sources: np.ndarray, targets: np.ndarray, allowed: np.ndarray
) -> LaggedFit:
    """Regress `targets` on `sources`. `allowed` is the prior weight of either sign: 2 × sources × targets."""
    x, y = profiles.weighted[:, sources], profiles.weighted[:, targets]
    slopes = profiles.slopes(chain, sources) * np.sqrt(profiles.weight, dtype=np.float32)[:, None]
    variance = np.einsum("ij,ij->j", y, y)
    # Profiles are smooth, so a few principal components hold nearly all of them, and the products are quicker there.
    components = np.linalg.eigh(profiles.weighted @ profiles.weighted.T)[1][:, -_COMPONENTS:].T
    x, slopes, y = components @ x, components @ slopes, components @ y
    beyond = np.maximum(variance - np.einsum("ij,ij->j", y, y), 0)
    terms = _Terms.of(x, slopes, _OBSERVATIONS * profiles.n_signal, profiles.noise)
    with np.errstate(divide="ignore"):
        log_allowed = np.log(allowed)

    popularity, fitted = np.full(len(sources), 1 / len(sources), np.float32), np.zeros((_TERMS, *y.shape), np.float32)
    for _ in range(_ROUNDS):
        effects, inclusion = np.zeros((2, len(sources), len(targets)), np.float32)
        for batch in gen_batches(len(targets), max(_PAIRS_AT_ONCE // len(sources), 64)):
            log_prior = log_allowed[..., batch] + np.log(popularity)[:, None]
            for term in range(_TERMS):
                residual = y[:, batch] - fitted[..., batch].sum(axis=0) + fitted[term, :, batch]
                posterior, beta, fitted[term, :, batch] = terms.fit(residual, beyond[batch], log_prior)
                effects[:, batch] += posterior * beta
                inclusion[:, batch] += posterior
        popularity = inclusion.sum(axis=1) + 1e-12
        popularity /= popularity.sum()

    unexplained = np.square(y - fitted.sum(axis=0)).sum(axis=0) + beyond
    expected = profiles.noise * (1 + np.sum(effects**2 / inclusion, axis=0)) + _MODEL_ERROR * variance
    misfit = np.average(np.log(unexplained / expected + 1e-9), weights=inclusion.sum(axis=0) * variance + 1e-12)
    return LaggedFit(effects * (inclusion >= _LEAST_INCLUSION), float(np.exp(misfit)))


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
        # In other cells the source would have other noise, so what rests on that noise is discounted.
        left += self.noise / 2 * beta**2
        evidence = self.n_observations / 2 * np.log(total * (1 - _LEAST_FIT) / left) + log_lagging
        evidence += np.where(beta > 0, *log_prior)
        best = evidence.max(axis=0, initial=0)  # no term at all has the evidence 0
        posterior = np.exp(np.maximum(evidence - best, NEGLIGIBLE / 2))
        posterior /= posterior.sum(axis=0) + np.exp(np.maximum(-best, NEGLIGIBLE / 2))
        return posterior, beta, self.levels @ (posterior * on_level) + self.slopes @ (posterior * on_slope)
