"""Fate probabilities as a stored function of a cell's state."""

from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np
from scipy.special import entr

from .._numerics import group_means, in_threads, in_tiles, kernel_weights, squared_distances
from .._states import States
from ._chain import Chain
from ._flow import Flow
from ._refits import refit_error

_WIDTH = 0.15
_RESAMPLES = 5
_SAME_FATE = 0.05  # the change in a fate's probabilities, over their mean, up to which it is still the same fate


class Fates(NamedTuple):
    """What a cell is told about its future."""

    probabilities: np.ndarray  # cells × fates; rows sum to 1
    sd: np.ndarray  # cells × fates
    entropy: np.ndarray  # in bits
    unassigned: np.ndarray  # the probability of reaching none of the fates


@dataclass(frozen=True)
class FatePredictor:
    """p(z) = Σ wⱼ Fⱼ / Σ wⱼ, with wⱼ the cells at point j times a Gaussian kernel, and Fⱼ its fate probabilities.

    The variance is that of Fⱼ under the same weights, since the cell's state is uncertain, plus that of Fⱼ between
    bootstrap samples of the cells, plus (τ p (1 − p))² for an error of τ in the log odds between whole refits.
    """

    points: np.ndarray  # points × dimensions
    mass: np.ndarray  # points
    probabilities: np.ndarray  # points × (fates + 1); the last is that of no fate
    draws: np.ndarray  # bootstrap samples × points × (fates + 1)
    noise: float  # typical squared distance from a cell to its nearest point
    width: float  # of the kernel, relative to that
    refit_error: float | None = None  # τ

    @classmethod
    def fit(cls, states: States, flow: Flow, chain: Chain, terminal: np.ndarray, rng: np.random.Generator) -> Self:
        """Solve the chain and its resamples.

        The points are the landmarks. The terminal cells of each landmark get a point of their own, so that states
        can be told apart even where they share a landmark.
        """
        chains = [chain, *map(chain.resampled, rng.spawn(_RESAMPLES))]
        solved = np.array(list(in_threads(attrgetter("fate_probabilities"), chains, "Solving")), np.float32)
        # A side end that the user has named is a fate like any other.
        cells = chain.mass[:, None] * chain.absorption[:, :-1]
        is_named = (flow.side_ends > 0) @ cells > cells.sum(axis=0) / 4
        astray = (flow.side_ends * (1 - solved[0, :, :-1] @ is_named)).astype(np.float32)
        solved *= 1 - astray[:, None]
        solved[..., -1] += astray
        named, n_fates = np.flatnonzero(terminal >= 0), solved.shape[2]
        pairs, pair, sizes = np.unique(
            states.landmark[named] * n_fates + terminal[named], return_inverse=True, return_counts=True
        )
        unnamed = states.mass - np.bincount(states.landmark[named], minlength=len(states.mass))
        points = np.vstack([chain.cell_means[unnamed > 0], group_means(states.z[named], pair, len(pairs))])
        certain = np.tile(np.eye(n_fates, dtype=np.float32)[pairs % n_fates], (len(solved), 1, 1))
        solved = np.hstack([solved[:, unnamed > 0], certain])
        mass = np.r_[unnamed[unnamed > 0], sizes].astype(np.float32)
        return cls(points, mass, solved[0], solved[1:], chain.noise, _WIDTH, refit_error(len(states.sample)))

    def predict(self, z: np.ndarray) -> Fates:
        """Give the fates of cells × dimensions."""
        own = _given_a_fate(self.probabilities)
        resampled = _given_a_fate(self.draws).var(axis=0, ddof=1) if len(self.draws) > 1 else 0
        moments = self._average(z, np.hstack([self.probabilities, own, own**2 + resampled]))
        reached, mean, square = np.split(moments, [own.shape[1] + 1, 2 * own.shape[1] + 1], axis=1)
        probabilities = _given_a_fate(reached.astype(float))
        between_refits = (self.refit_error or 0) * mean * (1 - mean)
        # No probability can have more variance than one that is either 0 or 1.
        sd = np.sqrt(np.clip(square - mean**2 + between_refits**2, 0, 0.25))
        return Fates(probabilities, sd, entr(probabilities).sum(axis=1) / np.log(2), reached[:, -1])

    def resampled(self, z: np.ndarray) -> np.ndarray:
        """Give the probabilities under each bootstrap sample: samples × cells × fates."""
        flat = self._average(z, np.hstack(list(self.draws)))
        return _given_a_fate(flat.reshape(len(z), len(self.draws), -1).swapaxes(0, 1))

    def _average(self, z: np.ndarray, values: np.ndarray) -> np.ndarray:
        weighted = self.mass[:, None] * np.column_stack([values, np.ones_like(self.mass)])

        def sums(tile: np.ndarray) -> np.ndarray:
            return kernel_weights(squared_distances(tile, self.points), self.noise, self.width) @ weighted

        totals = in_tiles(sums, z)
        return totals[:, :-1] / totals[:, -1:]


def merged_into(old: np.ndarray, new: np.ndarray) -> np.ndarray | None:
    """Give the new fate that each old one has become part of, if the new probabilities are just sums of the old."""
    surest = old >= 0.9 * old.max(axis=0)
    whole = (surest.T @ new).argmax(axis=1)
    summed = old @ np.eye(new.shape[1])[whole]
    is_same = np.abs(summed - new).mean(axis=0) < _SAME_FATE * new.mean(axis=0)
    return whole if is_same.all() else None


def _given_a_fate(reached: np.ndarray) -> np.ndarray:
    """Drop the last column, that of no fate. A cell that will probably have none gets a flat row."""
    spread = np.maximum(reached[..., -1:] - 0.5, 0) / (reached.shape[-1] - 1)
    fates = reached[..., :-1] + spread
    return fates / fates.sum(axis=-1, keepdims=True)
