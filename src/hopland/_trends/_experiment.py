"""The design of an experiment with several conditions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from .._cells import Times
from .._numerics import indicator
from ._association import crossed, indicators

_HALF_WEIGHT_CELLS = 30  # the variance between cells over that between libraries


@dataclass(frozen=True)
class Experiment:
    """Where each cell comes from, as codes from 0. The same class describes libraries, with a row for each."""

    condition: np.ndarray  # 0 is the control
    sample: np.ndarray  # the unit of replication, which belongs to one condition
    blocks: np.ndarray  # rows × factors that cut across conditions, such as batch and donor
    times: Times

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.condition[rows], self.sample[rows], self.blocks[rows], self.times[rows])

    @property
    def n_conditions(self) -> int:
        """The number of conditions, with the control."""
        return int(self.condition.max()) + 1

    @property
    def sample_conditions(self) -> np.ndarray:
        """The condition of each sample."""
        return self.condition[np.unique(self.sample, return_index=True)[1]]

    @property
    def treated(self) -> np.ndarray:
        """Rows × the conditions other than the control."""
        return (self.condition[:, None] == np.arange(1, self.n_conditions)).astype(float)

    @property
    def offsets(self) -> np.ndarray:
        """Rows × the levels of the blocks."""
        return indicators(len(self.condition), *self.blocks.T).toarray()

    def pooled(self, *factors: np.ndarray) -> tuple[np.ndarray, Self]:
        """Group the rows by sample, blocks and further factors. Give each row's group, and the groups' own design."""
        group = crossed(self.condition, self.sample, *self.blocks.T, *factors)
        return group, self[np.unique(group, return_index=True)[1]]

    def confounded(self) -> np.ndarray:
        """Tell for each condition but the control whether its effect cannot be told from those of the blocks."""
        units = self.pooled()[1]
        design = np.c_[units.treated, np.ones(len(units.condition)), units.offsets]
        return np.diag(np.linalg.pinv(design) @ design)[: self.n_conditions - 1] < 1 - 1e-6

    def replicated(self) -> np.ndarray:
        """Tell for each condition but the control whether it or the control has two samples at some one time."""
        timed = self[self.times.known]
        rows = np.unique(crossed(timed.sample, timed.times.stage), return_index=True)[1]
        counts = np.zeros((self.n_conditions, len(self.times.stage_times)))
        np.add.at(counts, (timed.condition[rows], timed.times.stage[rows]), 1)
        return np.maximum(counts[0], counts[1:]).max(axis=1) > 1


@dataclass(frozen=True)
class Libraries:
    """The cells of one sample at one capture time."""

    of_cell: np.ndarray
    design: Experiment

    @classmethod
    def of(cls, experiment: Experiment) -> Self:
        """Group cells, all of which have a time."""
        return cls(*experiment.pooled(experiment.times.stage))

    @cached_property
    def members(self) -> sp.csr_array:
        """Libraries × cells."""
        return indicator(self.of_cell, len(self.design.condition)).tocsr()

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of cells in each."""
        return np.bincount(self.of_cell)

    @property
    def weights(self) -> np.ndarray:
        """The precision of each one's mean, n / (n + n₀). Beyond n₀ cells, the library's own variance dominates."""
        return self.sizes / (self.sizes + _HALF_WEIGHT_CELLS)

    def means(self, values: np.ndarray) -> np.ndarray:
        """Average values of the cells."""
        return ((self.members @ values).T / self.sizes).T

    def shares(self, fates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the mean fate probabilities (libraries × fates), and how much each says of the final shares.

        Undecided cells have the same probabilities in every condition, and would dilute a difference. So a capture
        time counts by the square of the variance that the probabilities have among its cells.
        """
        shares, stage = self.means(fates), self.design.times.stage
        by_stage = (stage == np.arange(stage.max() + 1)[:, None]) * self.weights
        by_stage /= np.maximum(by_stage.sum(axis=1, keepdims=True), 1e-9)
        variance = by_stage @ self.means(np.square(fates)) - np.square(by_stage @ shares)
        return shares, self.weights[:, None] * np.square(variance[stage].clip(min=1e-6))
