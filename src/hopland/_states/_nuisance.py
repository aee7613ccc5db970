"""Differences between cells that are not development: their depth of sequencing, and their condition."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._cells import halved_counts, log_unit, size_factors
from .._numerics import closest, group_means, k_means, regress

DEPTH_CELLS = 300
_SAME_DEPTH = 0.01  # the range of the log depths below which there is nothing to correct
_REGIONS = 48
_ROUNDS = 4


@dataclass(frozen=True)
class DepthEffect:
    """z(d) = z − (d − d₀) (b + z M): where a cell of log depth d would lie at the typical depth d₀.

    A shallow cell has more zeros, so normalising does not remove depth. Regressing on it would also remove whatever
    biology goes with it. So b and M come from an experiment: take away half of some cells' reads, and see them move.
    """

    unit: float  # turns the values into natural logs
    depths: np.ndarray  # the lowest, typical and highest log depth
    offset: np.ndarray  # b, dimensions
    slopes: np.ndarray  # M, dimensions × dimensions

    @classmethod
    def fit(cls, x: np.ndarray, embed: Callable[[np.ndarray], np.ndarray]) -> Self | None:
        """Learn from cells × genes, as measured. Values that are not normalised counts do not show their depth."""
        unit = log_unit(x[:50])
        if unit is None:
            return None
        sizes = size_factors(x, unit)
        depths = np.quantile(np.log(sizes[sizes > 0]), [0, 0.5, 1])
        if np.ptp(depths) < _SAME_DEPTH:
            return None
        z = embed(x)
        halved = embed(halved_counts(x, unit))
        slopes, offset = regress(z, (z - halved) / np.log(2, dtype=np.float32))
        return cls(unit, depths, offset, slopes)

    def remove(self, z: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Correct the states `z` of cells whose measured expression is `x`."""
        lowest, typical, highest = self.depths
        excess = np.log(np.clip(size_factors(x, self.unit), np.exp(lowest), np.exp(highest))) - typical
        return z - excess[:, None].astype(np.float32) * (z @ self.slopes + self.offset)


def condition_offsets(z: np.ndarray, condition: np.ndarray, n_conditions: int) -> np.ndarray:
    """Give conditions × dimensions: the shift that lays each condition's states on those of the largest.

    A difference of means would also take away a delay or a change of fate. So cells are matched with the nearest
    region of the largest condition, as in iterative closest point registration (Besl and McKay 1992). The offset is the
    median over the regions, which passes over states that only one side has.
    """
    reference = z[condition == np.bincount(condition).argmax()]
    centres = np.array([reference[rows].mean(axis=0) for rows in k_means(reference, _REGIONS)])
    offsets = np.zeros((n_conditions, z.shape[1]), np.float32)
    present = np.unique(condition)
    for _ in range(_ROUNDS):
        region = closest(z - offsets[condition], centres)
        pair = condition * len(centres) + region
        shifts = group_means(z - centres[region], pair, n_conditions * len(centres))
        shifts[np.bincount(pair, minlength=len(shifts)) == 0] = np.nan
        offsets[present] = np.nanmedian(shifts.reshape(n_conditions, len(centres), -1)[present], axis=1)
    # The positive-part James–Stein factor keeps the noise of a small condition out of its cells.
    noise = np.square(z - offsets[condition] - centres[region]).sum(axis=1).mean()
    chance = np.pi / 2 * noise / np.maximum(np.bincount(condition, minlength=n_conditions), 1)
    shrinkage = np.maximum(1 - 2 * chance / (np.square(offsets).sum(axis=1) + 1e-12), 0)
    return (offsets * shrinkage[:, None]).astype(np.float32)
