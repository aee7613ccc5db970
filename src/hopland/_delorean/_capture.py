"""The prior that ties pseudotimes to capture times.

A cell that was captured at k, in stage s, has the pseudotime

    τ ~ (1 − Σⱼ πₛⱼ) N(k, σₛ²) + Σⱼ πₛⱼ N(kⱼ, σ₀²),

where πₛⱼ is the share of the stage's cells that are strays from stage j, and σ₀ is half the gap between stages.
A cell without a capture time is equally likely to be from each stage. With π = 0 and one σ, this is the prior of
Reid and Wernisch (2016).
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit
from scipy.stats import gmean

from .._cells import Times
from .._numerics import NEGLIGIBLE

_PRIOR_CELLS = 40  # what each prior on σ and π is worth, in cells
_STRAY_SHARE = 0.001  # under the prior; with none, EM could never find any
_FIRST_GUESS = 0.1  # the share of a later stage that has not left the first
_MIN_ASYNCHRONY = 0.05  # of σ₀; a narrower prior could fall between the points of the grid
_LEVELS = 256  # capture times that are closer than this share of their range count as one while fitting


class Labels(NamedTuple):
    """The distinct capture times of some cells, with NaN for those that have none."""

    values: np.ndarray
    of_cell: np.ndarray

    @classmethod
    def of(cls, times: Times) -> Self:
        """Group the cells."""
        level = np.round(_LEVELS * (times.values - times.stage_times[0]) / np.ptp(times.stage_times))
        group = np.unique(level, return_inverse=True)[1]
        return cls(np.bincount(group, times.values) / np.bincount(group), group)


@dataclass(frozen=True)
class CapturePrior:
    """The prior of the module's docstring. All times are positions on the model's axis."""

    stage_times: np.ndarray
    asynchrony: np.ndarray  # σₛ
    strays: np.ndarray  # πₛⱼ, stages × stages
    stray_sd: float  # σ₀
    period: float | None

    @classmethod
    def normal(cls, stage_times: np.ndarray, sd: float, period: float | None) -> Self:
        """Give the published prior."""
        n_stages = len(stage_times)
        return cls(stage_times, np.full(n_stages, float(sd)), np.zeros((n_stages, n_stages)), sd, period)

    def with_stem_cells(self) -> Self:
        """Start with some cells that never left the first stage. Otherwise a factor would come to explain them."""
        strays = np.zeros_like(self.strays)
        strays[2:, 0] = _FIRST_GUESS * (self.period is None)
        return replace(self, strays=strays)

    def stage_of(self, captured: np.ndarray) -> np.ndarray:
        """Find the stage that is nearest to each capture time."""
        return np.searchsorted((self.stage_times[1:] + self.stage_times[:-1]) / 2, captured)

    def sd(self, captured: np.ndarray) -> np.ndarray:
        """Give σ for each capture time."""
        return self.asynchrony[self.stage_of(captured)]

    def log_density(self, times: np.ndarray, captured: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the log density at `times` for each capture time (or NaN), and its slope, as captured × times."""
        own, (stray, slope) = self._log_in_step(times, captured), self._log_strays(times)[:, self._row(captured)]
        value = np.logaddexp(own, stray)
        share = np.exp(own - value)
        gradient = np.nan_to_num(captured[:, None] - times) / self.sd(captured)[:, None] ** 2
        return value, share * gradient + (1 - share) * slope

    def over_states(self, grid: np.ndarray, captured: np.ndarray, lineages: np.ndarray) -> np.ndarray:
        """Give the log prior as cells × states, from capture times (or NaN) and probabilities of the lineages."""
        distinct, of_cell = np.unique(captured, return_inverse=True)
        own = self._log_in_step(grid, distinct).astype(np.float32)
        stray = self._log_strays(grid)[0].astype(np.float32)[self._row(distinct)]
        # This is `np.logaddexp`, which would take most of the time of placing cells with continuous capture times.
        log_prior = (np.maximum(own, stray) + np.log(1 + np.exp(np.maximum(-np.abs(own - stray), NEGLIGIBLE))))[of_cell]
        if lineages.shape[1] == 1:
            return log_prior
        with np.errstate(divide="ignore"):
            return (np.log(lineages, dtype=np.float32)[:, :, None] + log_prior[:, None]).reshape(len(lineages), -1)

    def in_step(self, times: np.ndarray, captured: np.ndarray) -> np.ndarray:
        """Give the probability that a cell at each of `times` is no stray, as captured × times."""
        return expit(self._log_in_step(times, captured) - self._log_strays(times)[0, self._row(captured)])

    def information(self, times: np.ndarray, captured: np.ndarray) -> np.ndarray:
        """Give how firmly the prior holds a cell at each of `times`, as captured × times.

        That is 1/σ² for a cell that is in step, and the squared score for the mixture of the strays.
        """
        in_step, slope = self.in_step(times, captured), self._log_strays(times)[1, self._row(captured)]
        return in_step / self.sd(captured)[:, None] ** 2 + (1 - in_step) * slope**2

    def refitted(self, times: np.ndarray, labels: Labels, counts: np.ndarray, moments: np.ndarray) -> Self:
        """Take a step toward the σ and π that make the data most probable (empirical Bayes).

        `counts` are the cells of each label at `times`. `moments` has, for each cell, the posterior expectations of
        1, τ − k and (τ − k)², with strays counting as 0.
        """
        n_stages = len(self.stage_times)
        member = (self.stage_of(labels.values)[:, None] == np.arange(n_stages)) & ~np.isnan(labels.values)[:, None]
        weight, first, second = moments.T
        explained = first**2 / np.maximum(weight, 1e-9)
        in_step, signal, total = (np.bincount(labels.of_cell, v) @ member for v in (weight, explained, second))
        # MacKay's (1992) fixed point counts only the cells' worth of pseudotimes that expression has determined.
        # It converges in a few steps where EM takes hundreds.
        determined = np.maximum(in_step - (total - signal) / self.asynchrony**2, 0)
        # The pooled variance is shrunk on the log scale, so that it can fall far below σ₀² where captures are dense.
        estimates = [(signal.sum() + self.asynchrony.min() ** 2) / (determined.sum() + 1), self.stray_sd**2]
        pooled = gmean(estimates, weights=[determined.sum(), _PRIOR_CELLS])
        asynchrony = np.sqrt((signal + _PRIOR_CELLS * pooled) / (determined + _PRIOR_CELLS))

        cohorts = np.exp(-0.5 * np.square((times - self.stage_times[:, None]) / self.stray_sd)) / self.stray_sd
        per_density = counts * np.exp(-np.maximum(self.log_density(times, labels.values)[0], -600))
        strays = self.strays * (member.T @ per_density @ cohorts.T)
        if self.period is None:  # on a cycle, a stray would be a turn early or late
            strays += _PRIOR_CELLS * _STRAY_SHARE * (1 - np.eye(n_stages)) / n_stages
        strays /= (strays.sum(axis=1) + in_step + _PRIOR_CELLS)[:, None]
        return replace(self, asynchrony=np.maximum(asynchrony, _MIN_ASYNCHRONY * self.stray_sd), strays=strays)

    def one_turn(self, grid: np.ndarray, probability: np.ndarray) -> np.ndarray:
        """Keep of each row the period around its peak, since expression cannot tell one turn from another."""
        assert self.period is not None
        central = np.abs(grid - grid.mean()) <= self.period / 2
        peak = grid[central][probability[:, central].argmax(axis=1)]
        kept = probability * (np.abs(grid - peak[:, None]) <= self.period / 2)
        return kept / kept.sum(axis=1, keepdims=True)

    def _log_in_step(self, times: np.ndarray, captured: np.ndarray) -> np.ndarray:
        """Give the log of the mixture's first term, as captured × times."""
        stage, sd = self.stage_of(captured), self.sd(captured)[:, None]
        value = (
            np.log(1 - self.strays.sum(axis=1)[stage, None]) - np.log(sd) - ((times - captured[:, None]) / sd) ** 2 / 2
        )
        value[np.isnan(captured)] = -np.inf
        return value

    def _log_strays(self, times: np.ndarray) -> np.ndarray:
        """Give the log of the other terms and its slope, with a row for each stage and a last one for no stage."""
        shares = np.vstack([self.strays, np.full(len(self.strays), 1 / len(self.strays))])
        z = (times - self.stage_times[:, None]) / self.stray_sd
        nearest = np.min(z**2, axis=0)
        cohorts = np.exp((nearest - z**2) / 2) / self.stray_sd
        density = shares @ cohorts
        value = np.log(density, where=density > 0, out=np.full(density.shape, -np.inf)) - nearest / 2
        slope = -(shares @ (cohorts * z)) / (self.stray_sd * np.where(density > 0, density, 1))
        if self.period is not None:  # without a capture time, a cell may be anywhere on the cycle
            value[-1] = slope[-1] = 0
        return np.array([value, slope])

    def _row(self, captured: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(captured), -1, self.stage_of(captured))
