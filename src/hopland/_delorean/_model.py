"""A fitted DeLorean model: all that it takes to place a cell in time."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace
from scipy.special import ndtri

from .._cells import Cells
from .._numerics import NEGLIGIBLE, Array
from ._axis import Axis
from ._capture import CapturePrior
from ._noise import Noise


class Placement(NamedTuple):
    """The posterior of each cell."""

    pseudotime: np.ndarray
    sd: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    size: np.ndarray


@dataclass(frozen=True)
class Model:
    """Profiles on a grid of pseudotimes. A state is a grid point on a lineage; states run lineage by lineage."""

    grid: np.ndarray  # positions on the axis
    axis: Axis
    capture: CapturePrior
    mean: np.ndarray  # per gene
    features: np.ndarray  # states × functions
    weights: np.ndarray  # functions × genes
    profile_variance: np.ndarray  # per state, the posterior variance of the profiles over ω, summed over genes
    noise: Noise
    size_mean: float
    shared_variance: np.ndarray  # per grid point: what the warp and the profiles' errors add for every cell there

    @cached_property
    def natural_parameters(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A, B and c, such that the log likelihood of the states is (x − mean) A B + c, up to a constant."""
        solved = self.noise.solve(self.weights)
        energy = np.sum(self.features @ (solved @ self.weights.T) * self.features, axis=1) + self.profile_variance
        parts = solved.T, self.features.T, -0.5 * energy
        return parts[0].astype(np.float32), parts[1].astype(np.float32), parts[2].astype(np.float32)

    def posterior(self, centred: Array, log_prior: Array) -> Array:
        """Probability of each state, cells × states, in the array library of the arguments."""
        xp = array_namespace(centred)
        to_weights, to_states, constant = map(xp.asarray, self.natural_parameters)
        log_p = centred @ to_weights @ to_states
        log_p += constant
        log_p += log_prior
        log_p -= xp.max(log_p, axis=1, keepdims=True)
        probability = xp.exp(xp.maximum(log_p, xp.asarray(NEGLIGIBLE, dtype=log_p.dtype)))
        probability /= xp.sum(probability, axis=1, keepdims=True)
        return probability

    def place(self, cells: Cells, captured: np.ndarray, lineages: np.ndarray, level: float) -> Placement:
        """Summarise the posterior of cells, from their expression, capture times and prior lineage probabilities."""
        return Placement(*cells.gather(partial(self._place_block, level), captured, lineages))

    def prior_interval(self, captured: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Give the times between which a share `level` of the cells lie that are no strays."""
        position = self.axis.to_position(captured)
        margin = ndtri((1 + level) / 2) * self.capture.sd(position)
        return self.axis.to_time(position - margin), self.axis.to_time(position + margin)

    def lead_in_sigmas(self, captured: np.ndarray, pseudotime: np.ndarray) -> np.ndarray:
        """Measure how far cells are ahead of their capture times, in units of their stage's asynchrony."""
        position = self.axis.to_position(captured)
        return (self.axis.to_position(pseudotime) - position) / self.capture.sd(position)

    def by_stage(self) -> dict[str, np.ndarray]:
        """Give each stage's time, its asynchrony in the same units, and its shares of strays."""
        position, sd, strays = self.capture.stage_times, self.capture.asynchrony, self.capture.strays
        return {
            "time": self.axis.to_time(position),
            "sigma_tau": (self.axis.to_time(position + sd) - self.axis.to_time(position - sd)) / 2,
            "behind": np.tril(strays).sum(axis=1),
            "ahead": np.triu(strays).sum(axis=1),
        }

    def _place_block(self, level: float, x: np.ndarray, captured: np.ndarray, lineages: np.ndarray) -> Placement:
        centred = x - self.mean.astype(np.float32)
        states = self.posterior(centred, self.capture.over_states(self.grid, self.axis.to_position(captured), lineages))
        to_size = self.noise.to_scores[:, 0] * self.noise.loadings[0, 0]
        expected = self.features @ (self.weights @ to_size)
        size = self.size_mean + centred @ to_size.astype(np.float32) - states @ expected.astype(np.float32)

        probability = states if lineages.shape[1] == 1 else states.reshape(len(x), -1, len(self.grid)).sum(axis=1)
        if self.capture.period is not None:
            probability[np.isnan(captured)] = self.capture.one_turn(self.grid, probability[np.isnan(captured)])
        step = self.grid[1] - self.grid[0]
        times, stretch = self.axis.to_time(self.grid) - self.axis.times[0], self.axis.slope(self.grid) ** 2
        values = np.c_[self.grid, self.shared_variance, times, times**2, stretch, stretch * self.shared_variance]
        expected = probability @ values / probability.sum(axis=1, keepdims=True, dtype=float)
        mean, shared, first, second, stretch, shared_in_time = expected.T
        sd = np.sqrt(np.maximum(second - first**2, stretch * step**2 / 12) + shared_in_time)

        cumulative = np.cumsum(probability, axis=1)
        tail = (1 - level) / 2
        below, above = (self.grid[0] + step * _quantile(cumulative, probability, p) - mean for p in (tail, 1 - tail))
        margin = -ndtri(tail) * np.sqrt(shared)
        lower, upper = mean - np.hypot(np.minimum(below, 0), margin), mean + np.hypot(np.maximum(above, 0), margin)
        time, lower, upper = self.axis.times[0] + first, self.axis.to_time(lower), self.axis.to_time(upper)
        return Placement(time, sd, np.minimum(lower, time), np.maximum(upper, time), size)


def _quantile(cumulative: np.ndarray, probability: np.ndarray, p: float) -> np.ndarray:
    """Find a quantile in grid steps, with each point's probability spread over its step."""
    rows, target = np.arange(len(cumulative)), p * cumulative[:, -1:]
    index = np.argmax(cumulative >= target, axis=1)
    return index + 0.5 - (cumulative[rows, index] - target[:, 0]) / probability[rows, index]
