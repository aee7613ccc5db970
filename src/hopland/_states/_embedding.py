"""The map from expression to the coordinates of a cell's state."""

from dataclasses import dataclass, replace
from functools import partial
from operator import call
from typing import Self

import numpy as np
from scipy.linalg import eigh

from .._numerics import column_sds, in_threads, k_means
from ._axes import signal_axes

_CEILING = 6.0  # in SDs; one burst of a rare gene should not make a state
_LEAST_VARIANCE = 0.6  # of the noise
_FEWEST_GENES = 5  # Fewer have no library size, and no directions to spare as noise.
_MIXING_CELLS = 6000
_FILTER_CELLS = 4000
_FILTER_CLUSTERS = 10


@dataclass(frozen=True)
class Embedding:
    """z = s A + (s / ‖s‖) B − centre, where s is expression above each gene's floor, in SDs.

    These are two views of a cell: its levels s, and its profile s / ‖s‖. Library size is technical in some
    experiments and the signal itself in others. The profile ignores it and the levels do not, so together they
    weaken it without discarding it.
    """

    floor: np.ndarray  # genes
    ceiling: np.ndarray  # genes
    scale: np.ndarray  # genes
    level_axes: np.ndarray  # A, genes × dimensions
    profile_axes: np.ndarray  # B, genes × dimensions
    centre: np.ndarray  # dimensions
    softening: float  # keeps the profile of an empty cell finite

    @classmethod
    def fit(cls, x: np.ndarray) -> Self:
        """Fit to shuffled, distinct cells × genes. They get a total variance of 1."""
        if x.shape[1] < _FEWEST_GENES:
            return cls.given(x)
        mean = x.mean(axis=0)
        sd = column_sds(x, mean)
        scale = np.divide(1, sd, out=np.zeros_like(sd), where=sd > 0)
        ceiling = mean + _CEILING * sd
        bare = replace(cls.linear(np.empty((len(sd), 0))), floor=x.min(axis=0), ceiling=ceiling, scale=scale)
        scaled = bare.scaled(x)
        softening = 1e-3 * float(np.einsum("ij,ij->", scaled, scaled)) / len(x)
        lengths = _lengths(scaled, softening)
        # Pareto scaling lies halfway between raw and unit variance, so neither a few high genes nor many rare decide.
        pareto = np.sqrt(sd / sd.max())
        # A rare state's markers are rarely seen, and stand out in the profile, so only that view is searched locally.
        views = [
            partial(signal_axes, scaled, np.ones_like(lengths), pareto, locally=False),
            partial(signal_axes, scaled, 1 / lengths, np.ones_like(pareto), locally=True),
        ]
        level_axes, profile_axes = in_threads(call, views, "Embedding")
        levels = scaled[:_MIXING_CELLS] @ level_axes
        profiles = scaled[:_MIXING_CELLS] @ profile_axes / lengths[:_MIXING_CELLS]
        balance = np.sqrt(levels.var(axis=0).sum() / max(profiles.var(axis=0).sum(), 1e-6))
        both = np.hstack([levels, balance * profiles]).astype(float)
        mixing = _mixing(both - both.mean(axis=0))
        of_levels, of_profile = np.split(mixing.astype(np.float32), [levels.shape[1]])
        return replace(
            bare,
            level_axes=level_axes @ of_levels,
            profile_axes=balance * profile_axes @ of_profile,
            centre=(both.mean(axis=0) @ mixing).astype(np.float32),
            softening=softening,
        )

    @classmethod
    def given(cls, z: np.ndarray) -> Self:
        """Take coordinates as they are, but for their centre and a total variance of 1."""
        scale = 1 / np.sqrt(z.var(axis=0).sum())
        return replace(cls.linear(np.eye(z.shape[1])), floor=z.mean(axis=0), scale=np.full_like(z[0], scale))

    @classmethod
    def linear(cls, axes: np.ndarray) -> Self:
        """Make the map z = x · axes."""
        axes, zeros = axes.astype(np.float32), np.zeros(len(axes), np.float32)
        return cls(zeros, zeros + np.inf, zeros + 1, axes, 0 * axes, np.zeros(axes.shape[1], np.float32), 1.0)

    def scaled(self, x: np.ndarray) -> np.ndarray:
        """Give s for cells × genes."""
        scaled = np.minimum(x, self.ceiling)
        scaled -= self.floor
        scaled *= self.scale
        return scaled

    def coordinates(self, scaled: np.ndarray) -> np.ndarray:
        """Give z, cells × dimensions."""
        return scaled @ self.level_axes + scaled @ self.profile_axes / _lengths(scaled, self.softening) - self.centre


def _lengths(scaled: np.ndarray, softening: float) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", scaled, scaled) + softening)[:, None]


def _mixing(both: np.ndarray) -> np.ndarray:
    """Make the linear map that merges the two views, filters them, and leaves uncorrelated coordinates."""
    variance, directions = np.linalg.eigh(both.T @ both / (2 * len(both)))
    mixing = directions[:, variance >= min(_LEAST_VARIANCE, variance[-1])] / np.sqrt(2)
    mixing = mixing @ _wiener_filter(both[:_FILTER_CELLS] @ mixing)
    z = both @ mixing
    variance, directions = np.linalg.eigh(z.T @ z / len(z))
    return mixing @ directions[:, ::-1] / np.sqrt(variance.sum())


def _wiener_filter(z: np.ndarray) -> np.ndarray:
    """Shrink what varies within every state, such as the cell cycle. Noise has unit variance in `z`.

    With T the covariance of all cells and E the excess over noise of that within clusters, the filter is I − T⁻¹E.
    The clusters' covariances are averaged geometrically, so a direction that varies in a few of them, as a lineage
    does, is spared.
    """
    mean_log = np.zeros((z.shape[1],) * 2)
    for rows in k_means(z, int(np.clip(len(z) // 20, 2, _FILTER_CLUSTERS))):
        centred = z[rows] - z[rows].mean(axis=0)
        variance, directions = np.linalg.eigh(centred.T @ centred / len(rows))
        mean_log += len(rows) / len(z) * (directions * np.log(np.maximum(variance, 1))) @ directions.T
    variance, directions = np.linalg.eigh(mean_log)
    total = np.atleast_2d(np.cov(z.T)) + 1e-6 * np.eye(len(variance))
    share, directions = eigh((directions * np.expm1(variance)) @ directions.T, total)
    return directions * (1 - share.clip(0, 0.95)) @ np.linalg.inv(directions)
