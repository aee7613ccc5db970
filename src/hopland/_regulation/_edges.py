"""Which gene follows which: the average of a sparse model and a dense one.

The sparse model (`_lagged`) reads direction from lags. Real data often do not fit it, or cannot tell its candidates
apart, and its choices would then be arbitrary. The dense model is the limit of ridge regression under a strong prior:
the covariance, weighted toward the genes that vary most.

The sparse model is tried on two halves of the cells. With m its misfit there and a the agreement of the two estimates,
its share in the average is

    1 / (1 + (m / (c a²))ᵏ).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .._flow import Chain
from ._lagged import fit_lagged
from ._profiles import Profiles

_TRIAL_TARGETS = 200
_EVEN_ODDS, _SHARPNESS = 1.8, 12.0  # c and k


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

    def effects(self, sources: np.ndarray) -> np.ndarray:
        """Give the weights in the units of the profiles."""
        return self.weights * self.profiles.spread / self.profiles.spread[sources, None]


def sparse_share(halves: Sequence[Profiles], chain: Chain, sources: np.ndarray, prior: Prior | None) -> float:
    """Judge the sparse model by the targets that change most, in the profiles of two halves of the cells."""
    allowed = _allowed(sources, len(halves[0].scale), prior)
    targets = np.argsort(-halves[0].spread * halves[1].spread * allowed.any(axis=(0, 1)))[:_TRIAL_TARGETS]
    fits = [fit_lagged(half, chain, sources, targets, allowed[..., targets]) for half in halves]
    one, other = (fit.effects * half.spread[sources, None] for fit, half in zip(fits, halves, strict=True))
    agreement = max(float(np.vdot(one, other)) / (float(np.linalg.norm(one) * np.linalg.norm(other)) + 1e-12), 1e-3)
    misfit = np.sqrt(fits[0].misfit * fits[1].misfit)
    # Rounded, so that a model with next to no share need not be fitted, and leaves no trace of edges.
    return round(float(expit(_SHARPNESS * np.log(_EVEN_ODDS * agreement**2 / misfit))), 2)


def fit_regulation(
    profiles: Profiles, chain: Chain, sources: np.ndarray, prior: Prior | None, share: float
) -> RegulationFit:
    """Regress every gene on the `sources`, with the given `share` for the sparse model."""
    spread = profiles.spread
    allowed = _allowed(sources, len(spread), prior)
    sparse = fit_lagged(profiles, chain, sources, np.arange(len(spread)), allowed).effects if share > 0 else 0
    dense = _dense_effects(profiles, sources, allowed) if share < 1 else 0
    weights = (share * sparse + (1 - share) * dense) * spread[sources, None] / spread
    return RegulationFit(profiles, chain, weights.astype(np.float32))


def _dense_effects(profiles: Profiles, sources: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Weigh the covariances by the genes' SDs in the units of the data, and scale them all by least squares."""
    y, sd = profiles.weighted, profiles.spread * profiles.scale
    effects = (y[:, sources] * sd[sources]).T @ (y * sd**2)
    effects *= np.where(effects > 0, *allowed)
    predicted = y[:, sources] @ effects
    return effects * (np.vdot(predicted, y) / (np.vdot(predicted, predicted) + 1e-30))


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
