"""Tell cells that are unlike any in a reference."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.stats import median_abs_deviation

from .._numerics import closest
from ._states import States

_FALSE_ALARMS = 0.002  # of each score
_LEAST_MARGIN = 3.5  # in robust SDs; a small reference has no cells in the tail to set the limit by
_LARGEST_RESIDUAL = 4.0  # in SDs; one burst of a rare gene does not make a cell foreign


@dataclass(frozen=True)
class Outliers:
    """Three scores that compare a cell with its nearest landmark, and their limits.

    They are its distance from the landmark in the state space, its distance from the landmark's expression, and how
    poorly it correlates with that expression.
    """

    points: np.ndarray  # landmarks × dimensions, without the clock
    profiles: np.ndarray  # landmarks × genes
    scale: np.ndarray  # genes
    limits: np.ndarray  # one a score

    @classmethod
    def fit(cls, states: States, x: np.ndarray) -> Self:
        """Learn from the reference's sampled cells × genes.

        The profiles come from half of them, and the limits from the other half, which is as new to them as a query.
        """
        sd, known = x.std(axis=0), np.arange(len(x)) % 2 == 0
        points = states.landmarks.points[:, : states.landmarks.n_dimensions]
        model = cls(points, states.smooth(x, known * np.float32(2)), 1 / np.maximum(sd, 0.1 * sd.mean()), np.zeros(3))
        scores = model.scores(x[~known], states.z[states.sample[~known]])
        margin = np.median(scores, axis=0) + _LEAST_MARGIN * median_abs_deviation(scores, scale="normal")
        tail = np.quantile(scores, 1 - _FALSE_ALARMS, axis=0, method="higher")
        return replace(model, limits=np.maximum(tail, margin))

    def scores(self, x: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Cells × 3, from the cells' expression and states."""
        z = z[:, : self.points.shape[1]]
        landmark = closest(z, self.points)
        apart = np.square(z - self.points[landmark]).sum(axis=1)
        residual = np.minimum(np.square((x - self.profiles[landmark]) * self.scale), _LARGEST_RESIDUAL**2).sum(axis=1)
        unlike = np.square(_shape(x) - _shape(self.profiles)[landmark]).sum(axis=1)
        # The constant keeps rounding error from counting as distance.
        return np.sqrt(np.column_stack([apart, residual, unlike]) + 1e-3)

    def flags(self, x: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Whether each cell is past any limit."""
        return np.count_nonzero(self.scores(x, z) > self.limits, axis=1) > 0


def _shape(x: np.ndarray) -> np.ndarray:
    """Centre each row and give it length 1, so that squared distance is 2 (1 − correlation)."""
    centred = x - x.mean(axis=1, keepdims=True)
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12)
