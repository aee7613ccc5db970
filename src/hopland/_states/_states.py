"""The cells of one data set among their landmarks."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from .._cells import Cells, Times, sample_in_order
from .._numerics import closest, distinct_rows, group_means, nearest
from ._landmarks import Landmarks, n_neighbours

SAMPLE_CELLS = 15_000  # so that a population of 0.5% has cells enough to show its own axis
SAMPLE_TILT = 4.0  # the last stage gives this many times the cells of the first, since states multiply with time


@dataclass(frozen=True)
class States:
    """What pseudotime, terminal states and fates all start from."""

    z: np.ndarray  # cells × dimensions
    times: Times | None
    sample: np.ndarray  # rows of distinct cells, in an order that ignores the order of the rows
    landmarks: Landmarks

    @classmethod
    def of(cls, z: np.ndarray, times: Times | None, order: np.ndarray, landmarks: Landmarks) -> Self:
        """Draw the sample from the rows in the given `order`."""
        stage = np.zeros(len(z), int) if times is None else times.stage
        rows = sample_in_order(order, stage, SAMPLE_CELLS, None, SAMPLE_TILT)
        return cls(z, times, rows[distinct_rows(z[rows], stage[rows])], landmarks)

    @property
    def n_averaged(self) -> int:
        """The number of cells that an average around a landmark takes."""
        return n_neighbours(len(self.sample))

    @cached_property
    def cells(self) -> Cells:
        """The coordinates, for passes in blocks."""
        return Cells.of(self.z)

    @cached_property
    def landmark(self) -> np.ndarray:
        """Each cell's nearest landmark."""
        return self.cells.gather(lambda z: closest(z, self.landmarks.points))

    @cached_property
    def mass(self) -> np.ndarray:
        """The number of cells at each landmark."""
        return np.bincount(self.landmark, minlength=len(self.landmarks.points))

    @cached_property
    def centroids(self) -> np.ndarray:
        """The mean state of each landmark's cells."""
        means = group_means(self.z, self.landmark, len(self.mass))
        return np.where(self.mass[:, None] > 0, means, self.landmarks.points)

    @cached_property
    def stages(self) -> np.ndarray:
        """The stages that have cells."""
        return np.empty(0, int) if self.times is None else np.unique(self.times.stage[self.times.known])

    @cached_property
    def stage_mass(self) -> np.ndarray:
        """Stages × landmarks: the number of cells."""
        if self.times is None:
            return np.zeros((0, len(self.mass)))
        counts = [
            np.bincount(self.landmark[self.times.stage == stage], minlength=len(self.mass)) for stage in self.stages
        ]
        return np.array(counts, float)

    @property
    def gaps(self) -> np.ndarray:
        """The time from each stage to the next."""
        return np.empty(0) if self.times is None else np.diff(self.times.stage_times[self.stages])

    @cached_property
    def mean_stage(self) -> np.ndarray:
        """The mean rank of the stages of the cells around each landmark. Where none has a time, it is the last."""
        if self.times is None:
            return np.zeros(len(self.mass))
        to_come = (len(self.stages) - 1 - np.searchsorted(self.stages, self.times.stage)) * self.times.known
        return len(self.stages) - 1 - self.around_landmarks(to_come) / (self.around_landmarks(self.times.known) + 1e-4)

    @cached_property
    def vicinity(self) -> np.ndarray:
        """Landmarks × the nearest cells, as positions in the sample. Resampling needs more than a landmark averages."""
        return nearest(self.landmarks.points, self.z[self.sample], 3 * self.n_averaged // 2)[1]

    def with_sample(self, rows: np.ndarray) -> Self:
        """Take other rows as the sample. What was worked out from all cells is kept."""
        other = replace(self, sample=rows)
        vars(other).update({name: value for name, value in vars(self).items() if name not in ("sample", "vicinity")})
        return other

    def smooth(self, sampled: np.ndarray, copies: np.ndarray | None = None) -> np.ndarray:
        """Average values of the sampled cells around each landmark, with so many `copies` of each cell."""
        counts = np.ones(self.vicinity.shape, np.float32) if copies is None else copies[self.vicinity]
        weights = np.diff(counts.cumsum(axis=1).clip(max=self.n_averaged), prepend=np.float32(0)) + 1e-9
        weights /= weights.sum(axis=1, keepdims=True)
        pointers = np.arange(len(weights) + 1) * weights.shape[1]
        return sp.csr_array((weights.ravel(), self.vicinity.ravel(), pointers), (len(weights), len(sampled))) @ sampled

    def stage_medians(self, values: np.ndarray) -> np.ndarray:
        """Give the median of the landmarks' `values` over the cells of each stage."""
        return np.array([np.quantile(values, 0.5, weights=mass, method="inverted_cdf") for mass in self.stage_mass])

    def around_landmarks(self, values: np.ndarray) -> np.ndarray:
        """Average a value that every cell has around each landmark."""
        return self.smooth(values[self.sample])

    def redrawn(self, rng: np.random.Generator) -> np.ndarray:
        """Draw positions in the sample with replacement, within their stages."""
        stage = np.zeros(len(self.sample)) if self.times is None else self.times.stage[self.sample]
        drawn = np.empty(len(stage), int)
        for each in np.unique(stage):
            drawn[stage == each] = rng.choice(np.flatnonzero(stage == each), np.count_nonzero(stage == each))
        return drawn

    def bootstrap(self, rng: np.random.Generator) -> np.ndarray:
        """Draw the number of copies of each sampled cell."""
        return rng.poisson(size=len(self.sample)).astype(np.float32)
