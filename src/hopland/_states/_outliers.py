"""Find the cells of a query that are unlike any in a reference.

A cell with state z and expression x is compared with its nearest landmark, whose state is z₀ and whose mean expression
is x₀, by three scores:

    ‖z − z₀‖,    ‖(x − x₀) / s‖,    √(2 − 2 corr(x, x₀)),

where s is each gene's SD. The first finds new states, the second shifts in level or noise, and the third foreign cells
among sparse counts. A score's limit is an upper quantile over held-out cells of the reference, but at least their
median plus a multiple of their median absolute deviation.
"""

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
    """A reference's landmarks, and the limit of each score."""

    points: np.ndarray  # landmarks × dimensions
    profiles: np.ndarray  # landmarks × genes
    sd: np.ndarray  # genes
    limits: np.ndarray

    @classmethod
    def fit(cls, states: States, x: np.ndarray) -> Self:
        """Learn from the reference's sampled cells × genes.

        The profiles come from half of them, and the limits from the other half, which is as new to them as a query.
        """
        known = np.arange(len(x)) % 2 == 0
        profiles = states.smooth(x, known * np.float32(2))  # Each counts twice, so that neighbourhoods keep their size.
        model = cls(states.landmarks.points, profiles, x.std(axis=0) + 1e-6, np.zeros(3))
        scores = model.scores(x[~known], states.z[states.sample[~known]])
        margin = np.median(scores, axis=0) + _LEAST_MARGIN * median_abs_deviation(scores, scale="normal")
        return replace(model, limits=np.maximum(np.quantile(scores, 1 - _FALSE_ALARMS, axis=0), margin))

    def scores(self, x: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Cells × 3, from the cells' expression and states."""
        landmark = closest(z, self.points)
        differences = (
            z - self.points[landmark],
            np.minimum(np.abs(x - self.profiles[landmark]) / self.sd, _LARGEST_RESIDUAL),
            _standardised(x) - _standardised(self.profiles)[landmark],
        )
        return np.column_stack([np.linalg.norm(each, axis=1) for each in differences])

    def flags(self, x: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Whether each cell is past any limit."""
        return np.count_nonzero(self.scores(x, z) > self.limits, axis=1) > 0


def _standardised(x: np.ndarray) -> np.ndarray:
    """Centre each row and give it length 1, so that squared distance is 2 (1 − correlation)."""
    centred = x - x.mean(axis=1, keepdims=True)
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12)
