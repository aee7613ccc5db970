"""Whether a condition is ahead of the control or behind it, and whether its cells choose other fates.

A library's age is the time at which the control reaches the same mean pseudotime, by isotonic regression. With t the
capture time, two weighted regressions are fitted to the libraries (see `_contrasts`):

    age − t = g(t) + condition · (a + (pace − 1) t),        share of a fate = h(age) + condition · change.

g and h are linear between the control's capture times. In the first, a stage has the weight 1 / v², where v is the
variance of its cells' ages. A stage at which development has nearly stopped has a large v, and its ages are biased
toward the control's in proportion to v, so that this weight is the inverse of the squared bias.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import isotonic_regression

from ._contrasts import contrasts, hats
from ._experiment import Libraries
from ._mixed_model import Estimates

_EXTRAPOLATION_SD = 2.0  # the SD of an age, for each unit of time by which it lies outside the control's
_LEAST_SPREAD = 0.4  # of ages, in gaps between the control's times, so that no synchronous stage takes all the weight
_ONSET_POINTS = 100
_NO_ESTIMATE = np.full((4, 1), np.nan)


@dataclass(frozen=True)
class Ages:
    """The libraries on the control's clock, for the comparison of one condition."""

    libraries: Libraries
    condition: int
    time: np.ndarray  # of capture
    age: np.ndarray
    knots: np.ndarray  # the control's capture times
    weights: np.ndarray

    @classmethod
    def of(
        cls, libraries: Libraries, condition: int, time: np.ndarray, pseudotime: np.ndarray, fates: np.ndarray
    ) -> Self:
        """Read the ages from the cells' capture times, pseudotimes and fate probabilities."""
        design, time = libraries.design, libraries.means(time)
        counted = _common_fates(libraries, condition, fates)
        mean, square = (libraries.means(counted * pseudotime**k) / libraries.means(counted) for k in (1, 2))
        weights, stage = libraries.weights, design.times.stage
        control = weights * (design.condition == 0)
        present = np.flatnonzero(mass := np.bincount(stage, control))
        knots, levels = (np.bincount(stage, control * y)[present] / mass[present] for y in (time, mean))
        sd = np.sqrt(np.maximum(square - mean**2, 0))
        early, age, late = _inverse(knots, levels, mass[present], np.array([mean - sd, mean, mean + sd]))

        beyond = age - age.clip(knots[0], knots[-1])
        variance = np.square((late - early) / 2) + np.square(_EXTRAPOLATION_SD * beyond)
        paired = weights * np.isin(design.condition, (0, condition))
        variance = np.bincount(stage, paired * variance) / np.maximum(np.bincount(stage, paired), 1e-9)
        least = _LEAST_SPREAD * np.diff(knots).mean() if len(knots) > 1 else 1
        return cls(libraries, condition, time, age, knots, weights / np.maximum(variance[stage], least**2) ** 2)

    def pace(self) -> Estimates:
        """Estimate the ratio of the condition's speed to the control's, and test it against 1."""
        treated = self.libraries.design.treated
        slopes = contrasts(self._lag, treated * self._centred, np.c_[treated, self._shared], self.weights, self._sample)
        own = np.array(slopes)[:, [self.condition - 1]]
        estimate, lower, upper, pvalue = own if len(self.knots) > 1 else _NO_ESTIMATE
        return Estimates(1 + estimate, 1 + lower, 1 + upper, pvalue)

    def lags(self) -> tuple[np.ndarray, Estimates]:
        """Give the condition's stages, and how far it is ahead of the control at each."""
        design = self.libraries.design
        groups, group = np.unique(np.c_[design.condition, design.times.stage], axis=0, return_inverse=True)
        columns, own = group.reshape(-1, 1) == np.arange(len(groups)), groups[:, 0] == self.condition
        others = np.c_[columns[:, ~own & (groups[:, 0] > 0)], self._shared]
        return groups[own, 1], contrasts(self._lag, columns[:, own], others, self.weights, self._sample)

    def onset(self) -> float:
        """Give the time from which a lag that grows steadily fits the condition's libraries best."""
        own = self.libraries.design.condition == self.condition
        if len(times := np.unique(self.time[own])) < 2:
            return np.nan
        starts = np.linspace(times[0], times[-2], _ONSET_POINTS)
        ramps, weights = np.maximum(self.time[own] - starts[:, None], 0), self.weights[own]
        return float(starts[np.argmax(np.square(ramps @ (weights * self._lag[own])) / (np.square(ramps) @ weights))])

    def changes(self, shares: np.ndarray, weights: np.ndarray) -> Estimates:
        """Estimate the change in each fate's share at the same age, from those of the libraries and their weights."""
        design = self.libraries.design
        others = np.c_[hats(self.age, self.knots), design.offsets]
        changes = [
            np.array(contrasts(share, design.treated, others, weight, self._sample))[:, self.condition - 1]
            for share, weight in zip(shares.T, weights.T, strict=True)
        ]
        return Estimates(*np.transpose(changes))

    @property
    def _sample(self) -> np.ndarray:
        return self.libraries.design.sample

    @property
    def _lag(self) -> np.ndarray:
        return self.age - self.time

    @property
    def _centred(self) -> np.ndarray:
        return (self.time - self.time.mean())[:, None]

    @property
    def _shared(self) -> np.ndarray:
        """The errors of the control's clock, and a lag and a pace for each batch and donor."""
        offsets = self.libraries.design.offsets
        return np.c_[hats(self.time, self.knots), offsets, offsets * self._centred]


def _common_fates(libraries: Libraries, condition: int, fates: np.ndarray) -> np.ndarray:
    """Weigh the cells so that the condition and the control have the same mix of fates at each time.

    Lineages reach different pseudotimes, so a change of fate would otherwise pass for a change of pace.
    """
    design, totals = libraries.design, libraries.members @ fates
    shares = np.zeros((design.n_conditions, len(design.times.stage_times), fates.shape[1]))
    np.add.at(shares, (design.condition, design.times.stage), totals)
    for own in shares:
        if len(present := np.flatnonzero(own.any(axis=1))):
            mix = own[present] / own[present].sum(axis=1, keepdims=True)
            own[:] = hats(design.times.stage_times, design.times.stage_times[present]) @ mix
    kept = np.minimum(np.minimum(shares[0], shares[condition]) / np.maximum(shares, 1e-9), 1)
    return np.einsum("ik,ik->i", fates, kept[design.condition, design.times.stage][libraries.of_cell]) + 1e-6


def _inverse(knots: np.ndarray, means: np.ndarray, mass: np.ndarray, pseudotime: np.ndarray) -> np.ndarray:
    """Give the times at which the control reaches `pseudotime`. Beyond its range it keeps its mean speed."""
    rising = isotonic_regression(means, weights=mass)
    starts = rising.blocks[:-1]
    levels, times = rising.x[starts], np.add.reduceat(knots, starts) / np.diff(rising.blocks)
    slowness = np.ptp(times) / np.ptp(levels) if np.ptp(levels) > 0 else 1
    return np.interp(pseudotime, levels, times) + slowness * (pseudotime - pseudotime.clip(levels[0], levels[-1]))
